"""Judges one play by its history and by the state that it ends in."""

from collections import Counter
from collections.abc import Collection, Mapping

from extender.forecast.history import Displaced, History, WorkloadHistory
from extender.forecast.outcome import Fate, Result, Rollout
from extender.model.budgets import BUDGET
from extender.model.objects import Pod
from extender.model.services import Service
from extender.model.workloads import WorkloadKey, is_released
from extender.simulator.actions.apply import Applied, progress, why_incomplete
from extender.simulator.core import causes
from extender.simulator.core.budgets import budget_status, budgets_of
from extender.simulator.core.causes import Final, NotRunning, OverQuota, Refused
from extender.simulator.core.daemons import node_of
from extender.simulator.core.groups import Totals
from extender.simulator.core.minimum import Minimum, is_for_one_member
from extender.simulator.core.owners import Behaviour
from extender.simulator.diagnosis import Diagnosis
from extender.simulator.simulator import Simulator

_REFUSALS = OverQuota | Refused | causes.WebhookDown | causes.BreaksPodSecurity | NotRunning
_ON_A_LOST_NODE = causes.NotEvicted | NotRunning
# A stranded pod, or its replacement, then stands on a node where it will never be ready.
_ON_A_NODE = (
    _ON_A_LOST_NODE | causes.NodeIsDown | causes.MultiAttach | causes.DriverMissing | causes.CannotStart
)


def read_rollout(simulator: Simulator, diagnosis: Diagnosis, applied: Applied) -> Rollout:
    state = progress(simulator, applied)
    cause = None if state.is_complete else why_incomplete(diagnosis, state)
    placements = Counter(pod.node for pod in state.running)
    return Rollout(applied, state.wanted, placements, state.is_complete, len(state.old), cause)


class Judge:
    """`emptied` are the nodes that pods should have left."""

    def __init__(
        self, simulator: Simulator, history: History, diagnosis: Diagnosis, emptied: Collection[str] = ()
    ) -> None:
        self._simulator = simulator
        self._cluster = simulator.cluster
        self._history = history
        self._diagnosis = diagnosis
        self._emptied = emptied
        self._services_down = self._find_services_down()

    def _find_services_down(self) -> dict[Totals, list[Service]]:
        found: dict[Totals, list[Service]] = {}
        for covered, service in self._history.services.items():
            if service.ready.lowest > 0 or service.ready.before == 0:
                continue
            for totals in service.workloads:
                if not is_for_one_member(self._cluster, covered, totals):
                    found.setdefault(totals, []).extend(covered.services.values())
        return found

    def results(self, applied: Mapping[WorkloadKey, Applied]) -> dict[WorkloadKey, Result]:
        for key in applied:
            totals = self._cluster.totals(key)
            if totals not in self._history.workloads:
                self._history.of(totals).ready.end_at(totals.ready)
        results = {}
        for totals, workload in self._history.workloads.items():
            own = applied.get(totals.key)
            if own or workload.displaced or workload.impairments:
                results[totals.key] = self._result(workload, own)
            elif self._belongs_to_nodes(workload):
                result = self._result(workload, None)
                if result.verdict != "ok":
                    results[totals.key] = result
        return dict(sorted(results.items()))

    def _belongs_to_nodes(self, workload: WorkloadHistory) -> bool:
        return workload.example is not None and self._cluster.group_of(workload.example).belongs_to_nodes

    def _unreplaced(self, pod: Pod) -> Fate:
        group = self._cluster.group_of(pod)
        if is_released(pod):  # An earlier drain has started its replacement.
            siblings = [other for other in self._cluster.pods_of(group.totals.key) if other.healthy]
            if siblings:
                return Fate(pod, "moves", max(siblings, key=lambda other: other.created).node)
        cause = self._diagnosis.held_back.get(group)
        if isinstance(cause, Final):
            return Fate(pod, "lost", cause=cause)
        namesake = group.unhealthy.get(pod.name)
        if namesake and namesake.deletion_timestamp and not isinstance(cause, _REFUSALS):
            cause = causes.StaysTerminating(namesake)
        return Fate(pod, "stranded", cause=cause or Final("its controller makes no other pod now"))

    def _fate(self, displaced: Displaced) -> Fate:
        pod = displaced.pod
        if displaced.stuck:
            is_on_lost_node = isinstance(displaced.stuck, _ON_A_LOST_NODE) and not self._emptied
            return Fate(pod, "stranded" if is_on_lost_node else "blocked", None, displaced.stuck)
        if displaced.ends:
            return Fate(pod, "ends", is_awaited=displaced.is_awaited)
        successor = self._cluster.cache.pods.get(displaced.successor)
        if successor is None:
            return self._unreplaced(pod)
        if successor.node in self._emptied:
            return Fate(pod, "returns", cause=causes.Returns(successor.node))
        cause = self._diagnosis.why_not_ready(successor)
        if not successor.node or (cause and not isinstance(cause, causes.Crashes)):
            return Fate(pod, "stranded", cause=cause)
        return Fate(pod, "moves", successor.node, cause)

    def _fates(self, workload: WorkloadHistory) -> list[Fate]:
        fates = []
        for displaced in workload.displaced:
            fate = self._fate(displaced)
            fate.preempted_by = displaced.preempted_by
            fate.was_released = displaced.was_released or is_released(displaced.pod)
            fate.stays_down = displaced.stays_down
            fates.append(fate)
        return fates

    def _fates_of_daemons(self, workload: WorkloadHistory) -> list[Fate]:
        """Those that a new node does not get, unless the old nodes were short of as many."""
        assert workload.example is not None
        group = self._cluster.group_of(workload.example)
        new = self._cluster.cache.known(workload.created)
        waiting = [pod for pod in new if not pod.node and node_of(pod) in self._cluster.nodes]
        excused = sum(not pod.node for pod in group.originals)
        fates = [Fate(pod, "stranded", cause=self._diagnosis.why_not_ready(pod)) for pod in waiting[excused:]]
        refusal = self._diagnosis.held_back.get(group)
        if isinstance(refusal, _REFUSALS) and group.originals:
            fates.append(Fate(group.originals[0], "stranded", cause=refusal))
        return fates

    def _result(self, workload: WorkloadHistory, applied: Applied | None) -> Result:
        cluster = self._cluster
        key = workload.totals.key
        is_daemon = applied is None and self._belongs_to_nodes(workload) and not workload.displaced
        fates = self._fates_of_daemons(workload) if is_daemon else self._fates(workload)
        pods = [displaced.pod for displaced in workload.displaced]
        example = pods[0] if pods else workload.example
        minimum = self._simulator.minimum(example, *pods) if example else Minimum(0)
        ready = workload.ready
        result = Result(
            key=key,
            example=example,
            replicas=cluster.replicas(key),
            minimum=minimum,
            ready=ready,
            ready_lowest=ready.lowest,
            seconds_down=ready.seconds_below(min(max(minimum.ready, 1), ready.before)),
            evictions=workload.evictions,
            fates=fates,
            doubts=list(workload.doubts),
            notes=list(workload.notes),
            impairments=workload.impairments,
            consents=workload.consents,
        )
        if applied:
            result.rollout = read_rollout(self._simulator, self._diagnosis, applied)
            result.rollout.seconds = max((count.at for count in ready.counts()), default=0)
            result.notes += applied.notes
        if pods:
            result.budgets = [
                (budget, budget_status(cluster, budget)) for budget in budgets_of(cluster, pods[0])
            ]
        result.falls_short = bool(fates) if is_daemon else self._falls_short(result, workload)
        self._judge_outage(result, workload)
        _settle_fates(result, workload)
        return result

    def _falls_short(self, result: Result, workload: WorkloadHistory) -> bool:
        outcomes = {fate.outcome for fate in result.fates}
        if outcomes & {"blocked", "lost", "returns"} or (result.rollout and not result.rollout.is_complete):
            return True
        if result.rollout and not result.fates:
            return False
        # A rollout under way may have more pods than it will keep.
        accepted = sum(fate.stays_down for fate in result.fates)
        if result.ready.after + accepted < min(result.ready.before, result.replicas):
            return True
        if not any(fate.is_failure for fate in result.fates):
            return False
        dead = sum(fate.outcome == "stranded" and isinstance(fate.cause, _ON_A_NODE) for fate in result.fates)
        placed = workload.totals.placed
        return placed - dead < min(placed - workload.placed_change, result.replicas)

    def _judge_outage(self, result: Result, workload: WorkloadHistory) -> None:
        minimum = result.minimum
        ready = result.ready
        if ready.lowest == ready.before and workload.totals not in self._services_down:
            return
        if minimum.problem:
            result.doubts.append(minimum.problem)
        if result.rollout and not result.fates and not minimum.is_stated:
            return  # A dip that an update's own strategy asks for is its owner's choice.
        services_down = self._services_down.get(workload.totals, [])
        if minimum.accepts_dip or not result.replicas:
            result.has_accepted_outage = bool(services_down and result.replicas)
        else:
            result.services_down = services_down
        is_below = ready.lowest < min(minimum.ready, ready.before, result.replicas)
        result.has_outage = is_below or bool(result.services_down)
        if result.replicas <= 1 and self._may_surge_by_itself(result):
            result.has_outage = False
        if minimum.budgets_are_unknown and ready.lowest < minimum.possible_quorum and not result.has_outage:
            why = self._cluster.cache.objects.withheld[BUDGET]
            result.doubts.append(f"With a budget, {result.workload} would need its majority, and {why}.")

    def _may_surge_by_itself(self, result: Result) -> bool:
        """An owner that we do not know may start the new pod before the old one goes."""
        if result.example is None or not any(fate.outcome == "moves" for fate in result.fates):
            return False
        owner = self._cluster.group_of(result.example).owner
        return owner.behaviour is Behaviour.UNKNOWN and bool(result.doubts)


def _settle_fates(result: Result, workload: WorkloadHistory) -> None:
    for fate in result.fates:
        if result.doubts:
            fate.outcome = "unknown"
            fate.to = None
        elif fate.is_failure and fate.outcome == "stranded" and not result.falls_short and workload.last_node:
            fate.outcome = "moves"  # A sibling has its place.
            fate.to = workload.last_node
            fate.cause = None
