"""One play: an API server and its components, on a fork of the cluster."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from extender.simulator.apiserver.server import ApiServer
from extender.simulator.components.autoscaler import NodeAutoscaler
from extender.simulator.components.cloudnative_pg import CloudNativePg
from extender.simulator.components.controllers.manager import Controllers
from extender.simulator.components.kubelet import Kubelets
from extender.simulator.components.node_lifecycle import NodeLifecycle
from extender.simulator.components.scheduler.cycle import Scheduler
from extender.simulator.core.chooser import Chooser, Variant
from extender.simulator.core.clock import Clock
from extender.simulator.core.cluster import Fork
from extender.simulator.core.log import PodEvent
from extender.simulator.core.options import Pool
from extender.simulator.simulator import Simulator

LIKELY_PLAY = Variant()
_SINCE_THE_INPUT = 60  # Seconds, so that a new pod is younger than any in the input.
_PRIME = 7919


class Play:
    def __init__(
        self, simulator: Simulator, fork: Fork, variant: Variant, pools: Sequence[Pool], since: float
    ) -> None:
        self.simulator = simulator
        self.cluster = simulator.cluster
        self.fork = fork
        self.variant = variant
        self._pools = pools
        self.chooser = Chooser(variant)
        self.clock = Clock(self.cluster.now + _SINCE_THE_INPUT + int(since), simulator.pause)
        self.api = ApiServer(self.cluster, simulator.dependencies, simulator.options, self.clock, variant)
        self.log = self.api.log
        simulator.placer.offset = variant.seed * _PRIME  # Each play of a large cluster samples other nodes.
        Controllers(simulator, self.api, self.chooser)
        Scheduler(simulator, self.api, self.chooser, variant)
        Kubelets(simulator, self.api, variant.timing)
        NodeLifecycle(simulator, self.api, self.chooser)
        CloudNativePg(simulator, self.api, self.chooser)
        if simulator.options.pools or pools:
            NodeAutoscaler(simulator, self.api, [*simulator.options.pools, *pools])

    @property
    def last_pod_event(self) -> float:
        """When a pod last changed. Timers that then do nothing may have run the clock on."""
        return next((entry.at for entry in reversed(self.log) if isinstance(entry, PodEvent)), 0)

    @contextmanager
    def branch(self) -> Iterator["Play"]:
        """Another play from here, which is taken back."""
        with playing(self.simulator, self.variant, self._pools, self.clock.now) as play:
            yield play


@contextmanager
def playing(
    simulator: Simulator, variant: Variant = LIKELY_PLAY, pools: Sequence[Pool] = (), since: float = 0
) -> Iterator[Play]:
    simulator.precompute()
    with simulator.cluster.fork() as fork:
        play = Play(simulator, fork, variant, pools, since)
        try:
            yield play
        finally:
            play.clock.stop()
            play.api.close()
