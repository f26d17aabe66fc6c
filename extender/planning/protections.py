"""The reasons for which `repair` leaves a pod alone. Each check gives its reason, or nothing."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from extender.engine.fit.chain import Fit
from extender.model.admission import SYSTEM_PRIORITIES
from extender.model.budgets import BUDGET
from extender.model.objects import Pod
from extender.model.workloads import WorkloadKey
from extender.simulator.cluster import Cluster
from extender.simulator.disruption import eviction_refusal
from extender.simulator.owners import Behaviour


class Limits(NamedTuple):
    may_lose_local_data: bool = False
    failed: Collection[WorkloadKey] = ()  # Workloads for which a move did not help.


def _belongs_to_its_node(cluster: Cluster, pod: Pod, limits: Limits) -> str:
    return "it belongs to its node" if cluster.group_of(pod).belongs_to_nodes else ""


def _has_no_known_owner(cluster: Cluster, pod: Pod, limits: Limits) -> str:
    group = cluster.group_of(pod)
    if not pod.controller:
        return "no controller makes another"
    if group.owner.behaviour is Behaviour.NEVER:
        return f"a {group.kind} never makes another"
    if group.owner.behaviour is Behaviour.UNKNOWN:
        return f"it is not known whether a {group.kind} makes another; --owner can say so"
    return ""


def _is_system_critical(cluster: Cluster, pod: Pod, limits: Limits) -> str:
    critical = pod.priority >= min(SYSTEM_PRIORITIES.values()) or pod.priority_class in SYSTEM_PRIORITIES
    return "it is system-critical" if critical else ""


def _asks_not_to_be_disrupted(cluster: Cluster, pod: Pod, limits: Limits) -> str:
    annotation = pod.annotations.do_not_disrupt
    return f"its annotation {annotation} asks that it is not disrupted" if annotation else ""


def _is_a_job(cluster: Cluster, pod: Pod, limits: Limits) -> str:
    return "it is a Job's pod, whose work would be lost" if pod.controller.startswith("Job/") else ""


def _has_local_data(cluster: Cluster, pod: Pod, limits: Limits) -> str:
    if pod.needs.local_data and not limits.may_lose_local_data:
        return "it has local data (emptyDir); --delete-emptydir-data allows the move"
    return ""


def _has_unknown_volumes(cluster: Cluster, pod: Pod, limits: Limits) -> str:
    if pod.claims and (volumes := Fit(cluster.cache, pod).volumes) and volumes.not_judged:
        return "it is not known where its volumes let it go"
    return ""


def _failed_before(cluster: Cluster, pod: Pod, limits: Limits) -> str:
    failed = cluster.group_of(pod).totals.key in limits.failed
    return "an earlier move of this workload did not help" if failed else ""


def _workload_is_unsettled(cluster: Cluster, pod: Pod, limits: Limits) -> str:
    totals = cluster.group_of(pod).totals
    for group in totals.groups:
        if other := next(iter(group.unhealthy.values()), None):
            return f"its workload has a pod that is unready or on its way: {other.name}"
    if sum(group.active for group in totals.groups) < cluster.replicas(totals.key):
        return "its workload has fewer pods than it wants"
    return ""


def _budget_forbids(cluster: Cluster, pod: Pod, limits: Limits) -> str:
    if why := cluster.cache.objects.withheld.get(BUDGET):
        return f"it is not known whether a budget protects it: {why}"
    return str(eviction_refusal(cluster, pod) or "")


# A quota, a LimitRange or an ordinal that would stop the replacement shows in the run that follows.
PROTECTIONS: tuple[Callable[[Cluster, Pod, Limits], str], ...] = (
    _belongs_to_its_node,
    _has_no_known_owner,
    _is_system_critical,
    _asks_not_to_be_disrupted,
    _is_a_job,
    _has_local_data,
    _has_unknown_volumes,
    _failed_before,
    _workload_is_unsettled,
    _budget_forbids,
)


def protection(cluster: Cluster, pod: Pod, limits: Limits) -> str:
    return next(filter(None, (check(cluster, pod, limits) for check in PROTECTIONS)), "")
