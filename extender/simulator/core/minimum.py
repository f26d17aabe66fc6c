"""How many ready pods a workload needs. Every command, the gauge and the page go by this."""

from collections.abc import Callable, Sequence
from enum import StrEnum, auto
from typing import NamedTuple

from extender.model.budgets import BUDGET
from extender.model.errors import InputError
from extender.model.min_ready import majority, min_ready
from extender.model.objects import CONTROL_PLANE, Pod
from extender.model.services import SERVICE
from extender.model.workloads import INDEX_LABEL, NAME_LABEL
from extender.simulator.core.budgets import budget_status, budgets_of
from extender.simulator.core.cluster import Cluster
from extender.simulator.core.dependencies import Dependencies, members_needed
from extender.simulator.core.groups import Covered, Group, Totals
from extender.simulator.core.owners import Behaviour

_SMALLEST_QUORUM = 3
_IDENTITY_LABELS = {NAME_LABEL, INDEX_LABEL, "strimzi.io/pod-name"}


class Source(StrEnum):
    ANNOTATION = auto()
    POLICY = auto()
    INFERRED = auto()
    DEFAULT = auto()


class Minimum(NamedTuple):
    ready: int
    source: Source = Source.DEFAULT
    problem: str = ""  # Why a minimum that was stated cannot be read. The default stands in for it.
    possible_quorum: int = 0  # Its majority, for a set that has no budget to show that it needs one.
    budgets_are_unknown: bool = False

    @property
    def is_stated(self) -> bool:
        return self.source in (Source.ANNOTATION, Source.POLICY)

    @property
    def accepts_dip(self) -> bool:
        return self.is_stated and self.ready == 0


def is_for_one_member(cluster: Cluster, covered: Covered, totals: Totals) -> bool:
    """A Service that names one member of a set is meant to be away with that member."""
    return not _IDENTITY_LABELS.isdisjoint(covered.selector.keys) and cluster.replicas(totals.key) > 1


def endpoint_sets(cluster: Cluster, pod: Pod) -> list[Covered]:
    """The pods behind each of its Services that must keep a ready one."""
    totals = cluster.group_of(pod).totals
    served = [covered for covered in cluster.covering(pod) if covered.services]
    return [covered for covered in served if not is_for_one_member(cluster, covered, totals)]


def _annotated(cluster: Cluster, group: Group, pods: Sequence[Pod]) -> set[str]:
    values = {pod.annotations.min_ready for pod in pods} | group.totals.min_ready.keys()
    if workload := cluster.workload(group.totals.key):
        values.add(workload.min_ready)
    return {value for value in values if value is not None}


def _from_policy(cluster: Cluster, group: Group, pod: Pod) -> set[str]:
    """An entry that names the workload outranks those that only select it."""
    entries = [
        entry for entry in cluster.cache.policy.minimums if cluster.cache.selects(entry.applies_to, pod)
    ]
    named = {entry.min_ready for entry in entries if entry.workload == group.totals.workload}
    return named or {entry.min_ready for entry in entries if not entry.workload}


def _is_a_set(group: Group, replicas: int) -> bool:
    """A StatefulSet, or an operator's pods that may have identities."""
    has_members = group.owner.behaviour in (Behaviour.RECREATES, Behaviour.UNKNOWN)
    return has_members and replicas >= _SMALLEST_QUORUM


def _is_missed(cluster: Cluster, dependencies: Dependencies, group: Group, pod: Pod) -> bool:
    """For a single replica. Behind a Service that others serve too, only the Service's own count matters."""
    if pod.needs.ports or not cluster.cache.objects.knows(SERVICE):
        return True
    if any(covered.workloads() <= {group.totals} for covered in endpoint_sets(cluster, pod)):
        return True
    return dependencies.is_needed(group.totals, [])


def _half(cluster: Cluster, pod: Pod, replicas: int) -> int:
    """Fewer would be overloaded, unless a budget shows that its owner accepts fewer."""
    needed = replicas // 2
    if needed > 1:
        statuses = [budget_status(cluster, budget) for budget in budgets_of(cluster, pod)]
        needed = min(needed, max((status.desired for status in statuses if not status.fault), default=needed))
    return max(1, needed)


def _default(cluster: Cluster, dependencies: Dependencies, group: Group, pod: Pod, replicas: int) -> Minimum:
    if group.kind == CONTROL_PLANE:
        return Minimum(members_needed(group))
    if group.belongs_to_nodes or group.kind == "Job":
        return Minimum(0)
    if _is_a_set(group, replicas):
        members = (pod, *group.originals[:_SMALLEST_QUORUM])
        if any(budgets_of(cluster, member) for member in members):
            return Minimum(majority(replicas), Source.INFERRED)
        are_unknown = BUDGET in cluster.cache.objects.withheld
        return Minimum(
            _half(cluster, pod, replicas), possible_quorum=majority(replicas), budgets_are_unknown=are_unknown
        )
    if replicas > 1:
        return Minimum(_half(cluster, pod, replicas))
    return Minimum(int(_is_missed(cluster, dependencies, group, pod)))


def minimum_of(cluster: Cluster, dependencies: Dependencies, pods: Sequence[Pod]) -> Minimum:
    """`pods` are some of one workload's, which may be gone.

    Where several values are stated, the highest counts.
    """
    pod = pods[0]
    group = cluster.group_of(pod)
    replicas = cluster.replicas(group.totals.key)
    source = Source.ANNOTATION
    stated = _annotated(cluster, group, pods)
    if not stated and cluster.cache.policy.minimums:
        source = Source.POLICY
        stated = _from_policy(cluster, group, pod)
    if not stated:
        return _default(cluster, dependencies, group, pod, replicas)
    try:
        return Minimum(max(min_ready(text, replicas) for text in sorted(stated)), source)
    except InputError as error:
        problem = f"The minimum of {group.totals.workload} is not known. Mend its {error}."
        return _default(cluster, dependencies, group, pod, replicas)._replace(problem=problem)


def _has_another(covered: Covered, pod: Pod, counts: Callable[[Pod], bool]) -> bool:
    others = (other for group, pods in covered.groups.items() if pods for other in group.pods.values())
    return any(
        other.uid != pod.uid and counts(other) and covered.selector.matches(other.labels) for other in others
    )


def services_left_empty(cluster: Cluster, pod: Pod, counts: Callable[[Pod], bool]) -> list[str]:
    """The names of the pod's Services that have no other pod that counts."""
    alone = [covered for covered in endpoint_sets(cluster, pod) if not _has_another(covered, pod, counts)]
    return sorted(name for covered in alone for name in covered.services)
