"""Why a pod is not ready, or a controller makes none, at this point of a play."""

from collections.abc import Hashable, Iterable

from msgspec.structs import replace

from extender.engine.obstacles import obstacles
from extender.model.objects import Pod
from extender.simulator.core import log
from extender.simulator.core.causes import Cause, Unschedulable
from extender.simulator.core.daemons import node_of
from extender.simulator.core.groups import Group
from extender.simulator.core.placement import SAMPLE, interleaved
from extender.simulator.core.unschedulable import equivalence_class, is_ruled
from extender.simulator.simulator import Simulator

_SMALL_SAMPLE = 12


class Diagnosis:
    """Without `explains`, nothing is worked out that only a reader needs."""

    def __init__(self, simulator: Simulator, entries: Iterable[log.Entry], *, explains: bool) -> None:
        self.held_back: dict[Group, Cause | None] = {}
        self._simulator = simulator
        self._explains = explains
        self._not_starting: dict[str, Cause] = {}
        self._unschedulable: dict[Hashable, Unschedulable] = {}
        for entry in entries:
            if type(entry) is log.HeldBack:
                self.held_back[entry.group] = entry.cause
            elif type(entry) is log.NotStarting:
                self._not_starting[entry.pod.uid] = entry.cause

    def why_not_ready(self, pod: Pod) -> Cause | None:
        """None for a pod that is ready, or was not before the play either."""
        if pod.ready:
            return None
        if pod.node or pod.uid in self._not_starting:
            return self._not_starting.get(pod.uid)
        if not self._explains:
            return Unschedulable(pod, [])
        key = self._what_decides(pod)
        if key not in self._unschedulable:
            self._unschedulable[key] = self._tally(pod)
        return replace(self._unschedulable[key], pod=pod)

    def _what_decides(self, pod: Pod) -> Hashable:
        """Pods that no rule concerns meet the same obstacles, whatever their workload."""
        if is_ruled(self._simulator.cache, pod) or pod.problems or pod.oversized:
            return equivalence_class(pod)
        return pod.constraints, pod.needs.requests, pod.priority, pod.scheduler, pod.nominated

    def _tally(self, pod: Pod) -> Unschedulable:
        """Of every node, until a forecast has tallied so many that it goes on with samples."""
        simulator = self._simulator
        cache = simulator.cache
        names = interleaved(cache.topology)
        is_sample = len(names) > SAMPLE and simulator.tallies_left < len(names)
        if simulator.cluster.group_of(pod).belongs_to_nodes:  # The other nodes are no obstacle to it.
            names = list(cache.topology.nodes.keys() & {node_of(pod)})
            is_sample = False
        elif is_sample:
            names = names[:: len(names) // _SMALL_SAMPLE | 1]
        simulator.tallies_left -= len(names)
        found = obstacles(cache, pod, stock=simulator.placer.is_stock(pod), among=sorted(names))
        return Unschedulable(pod, found, is_sample)
