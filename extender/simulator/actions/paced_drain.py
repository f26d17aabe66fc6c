"""`kubectl affinity drain`: cordons every node, and moves each pod once that is safe."""

from collections.abc import Iterator
from dataclasses import dataclass

from extender.model.workloads import WorkloadKey
from extender.simulator.actions.action import Action, Ending
from extender.simulator.actions.evictions import announce, cordon, log_stuck, why_it_stays
from extender.simulator.actions.filters import local_data_notes
from extender.simulator.actions.pacing import DrainSettings, PodStep, carry_out, next_steps, pods_to_drain
from extender.simulator.core import log
from extender.simulator.core.causes import Cause, NotYet
from extender.simulator.play import Play

_LOOKS_EVERY = 1


@dataclass(frozen=True)
class PacedDrain(Action):
    settings: DrainSettings = DrainSettings()

    verb = "drain"
    leaves_nodes_empty = True

    def accepts_outage_of(self, key: WorkloadKey) -> bool:
        return key in self.settings.allowed_outages

    def accepts_loss_of(self, key: WorkloadKey) -> bool:
        _, workload = key
        return self.settings.consent.unmanaged_pods and workload.startswith("Pod/")

    def _take_steps(self, play: Play, waits: dict[str, Cause | None]) -> None:
        waits.clear()
        for decision in next_steps(play, self.nodes, self.settings):
            carry_out(play, decision)
            if decision.step is not PodStep.EVICT:
                waits[decision.pod.uid] = decision.cause
        if waits:
            play.clock.retry(play.clock.every(_LOOKS_EVERY), lambda: self._take_steps(play, waits))

    def perform(self, play: Play) -> Iterator[Ending]:
        clock = play.clock
        cordon(play, self.nodes)
        pods = pods_to_drain(play, self.nodes, self.settings)
        for pod in pods:
            announce(play, pod)
            for note in local_data_notes(pod, node_goes=False):
                play.api.note(pod, note)
        waits: dict[str, Cause | None] = {}
        self._take_steps(play, waits)
        clock.settle()
        left = play.cluster.cache.known(pod.uid for pod in pods)
        for pod in left:
            cause = waits.get(pod.uid) or why_it_stays(play, pod)
            log_stuck(play, pod, cause or NotYet("its replacement is not ready"))
        play.log.append(log.NodeStep(clock.now, 0, list(self.nodes), "stuck" if left else "drained"))
        yield Ending(not left, clock.now, left[0].node if left else "")
