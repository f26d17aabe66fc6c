"""Reads the end of a run: what became of each pod and workload, and whether that is ok."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Literal

from extender.model.budgets import Budget
from extender.model.objects import Pod
from extender.model.workloads import WorkloadKey
from extender.simulator.actions.apply import Applied, progress, why_incomplete
from extender.simulator.autoscaler import Model
from extender.simulator.causes import (
    Cause,
    Crashes,
    Final,
    MultiAttach,
    NeverEvicted,
    NodeIsDown,
    OverQuota,
    Refused,
    Returns,
    StaysTerminating,
)
from extender.simulator.diagnosis import why_not_ready
from extender.simulator.disruption import Standing, budgets_of, standing
from extender.simulator.run import Run
from extender.simulator.trace import Course, Displaced, Trace

Verdict = Literal["ok", "not ok", "unknown"]
PodOutcome = Literal["moves", "stranded", "blocked", "lost", "returns", "unknown"]


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    order: list[Verdict] = ["ok", "unknown", "not ok"]
    return max(verdicts, key=order.index, default=order[0])


@dataclass(slots=True)
class Fate:
    pod: Pod
    outcome: PodOutcome
    to: str | None = None
    cause: Cause | None = None
    preempted_by: Pod | None = None


@dataclass(slots=True)
class Rollout:
    """How far an applied workload got."""

    applied: Applied
    wanted: int
    placements: Counter[str]
    is_complete: bool
    old_pods: int
    cause: Cause | None


@dataclass(slots=True)
class Result:
    """For one workload."""

    key: WorkloadKey
    replicas: int
    ready_before: int
    ready_after: int
    ready_lowest: int
    evictions: int
    fates: list[Fate]
    doubts: list[str]
    notes: list[str]
    budgets: list[tuple[Budget, Standing]] = field(default_factory=list)
    rollout: Rollout | None = None
    falls_short: bool = False
    has_outage: bool = False

    @property
    def verdict(self) -> Verdict:
        if self.has_outage:
            return "not ok"
        if self.doubts:
            return "unknown"
        return "not ok" if self.falls_short else "ok"

    @property
    def causes(self) -> list[Cause]:
        found = [fate.cause for fate in self.fates if fate.outcome != "moves"]
        if self.rollout:
            found.append(self.rollout.cause)
        return list(filter(None, found))


@dataclass(slots=True)
class Outcome:
    seed: int
    finished: bool
    results: dict[WorkloadKey, Result]
    trace: Trace
    had_choice: bool
    added_nodes: list[Model]
    unprepared: dict[WorkloadKey, Cause | None] = field(default_factory=dict)  # A change left these short.
    luckier: "Outcome | None" = None  # Another play that ends better.

    @property
    def verdict(self) -> Verdict:
        verdict = worst(each.verdict for each in self.results.values())
        if self.unprepared or (verdict == "ok" and not self.finished):
            return "not ok"
        return verdict


def _unreplaced(run: Run, displaced: Displaced) -> Fate:
    pod = displaced.pod
    cause = run.trace.held_back.get(run.cluster.group_of(pod))
    if isinstance(cause, Final):
        return Fate(pod, "lost", cause=cause)
    still_here = run.cluster.group_of(pod).unhealthy.get(pod.name)
    if still_here and still_here.deletion_timestamp and not isinstance(cause, OverQuota | Refused):
        cause = StaysTerminating(still_here)
    return Fate(pod, "stranded", cause=cause or Final("its controller makes no other pod now"))


def _fate(run: Run, displaced: Displaced, drained: Collection[str]) -> Fate:
    pod = displaced.pod
    if displaced.stuck:
        return Fate(
            pod, "stranded" if isinstance(displaced.stuck, NeverEvicted) else "blocked", None, displaced.stuck
        )
    if (successor := run.cluster.cache.pods.get(displaced.successor)) is None:
        return _unreplaced(run, displaced)
    if successor.node in drained:
        return Fate(pod, "returns", cause=Returns(successor.node))
    cause = why_not_ready(run, successor)
    if not successor.node or (cause and not isinstance(cause, Crashes)):
        return Fate(pod, "stranded", cause=cause)
    return Fate(pod, "moves", successor.node, cause)


def read_rollout(run: Run, applied: Applied) -> Rollout:
    state = progress(run, applied)
    cause = None if state.is_complete else why_incomplete(run, state)
    placements = Counter(pod.node for pod in state.running)
    return Rollout(applied, state.wanted, placements, state.is_complete, len(state.old), cause)


def _falls_short(result: Result, course: Course) -> bool:
    outcomes = {fate.outcome for fate in result.fates}
    if outcomes & {"blocked", "lost", "returns"} or (result.rollout and not result.rollout.is_complete):
        return True
    if result.rollout and not result.fates:
        return False
    # A rollout under way may have more pods than it will keep.
    if result.ready_after < min(result.ready_before, result.replicas):
        return True
    dead = sum(isinstance(fate.cause, NeverEvicted | NodeIsDown | MultiAttach) for fate in result.fates)
    return "stranded" in outcomes and course.totals.placed - dead < min(course.placed_before, result.replicas)


def _result(run: Run, course: Course, drained: Collection[str], applied: Applied | None) -> Result:
    cluster, key = run.cluster, course.totals.key
    fates = [_fate(run, each, drained) for each in course.displaced]
    for fate, displaced in zip(fates, course.displaced, strict=True):
        fate.preempted_by = displaced.preempted_by
    result = Result(
        key,
        cluster.replicas(key),
        course.ready_before,
        course.totals.ready,
        course.ready_lowest,
        course.evictions,
        fates,
        list(course.doubts),
        list(course.notes),
    )
    if applied:
        result.rollout = read_rollout(run, applied)
        result.notes += applied.notes
    if fates:
        result.budgets = [(each, standing(cluster, each)) for each in budgets_of(cluster, fates[0].pod)]
    result.falls_short = _falls_short(result, course)
    is_service = not key[1].startswith("Job/") and result.replicas > 1
    result.has_outage = bool(fates) and is_service and result.ready_lowest == 0 < result.ready_before
    for fate in fates:
        if result.doubts:
            fate.outcome, fate.to = "unknown", None
        elif fate.outcome == "stranded" and not result.falls_short and course.last_node:
            fate.outcome, fate.to, fate.cause = "moves", course.last_node, None  # A sibling has its place.
    return result


def read_outcome(
    run: Run,
    *,
    finished: bool,
    drained: Collection[str] = (),
    applied: dict[WorkloadKey, Applied] | None = None,
) -> Outcome:
    applied = applied or {}
    for key in applied:
        run.course(run.cluster.namespace(key[0]).totals(key[1]))
    results = {}
    for key, course in sorted(run.trace.courses.items()):
        if course.displaced or key in applied:
            results[key] = _result(run, course, drained, applied.get(key))
    return Outcome(
        run.chooser.seed, finished, results, run.trace, run.chooser.had_choice, run.autoscaler.added
    )
