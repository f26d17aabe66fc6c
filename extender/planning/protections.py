"""The reasons for which `repair` leaves a pod alone. Each check gives its reason, or nothing."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from extender.engine.fit.chain import Fit
from extender.model.admission import SYSTEM_PRIORITIES
from extender.model.budgets import BUDGET
from extender.model.objects import Pod
from extender.model.workloads import WorkloadKey
from extender.simulator.actions.filters import Consent, missing_consent
from extender.simulator.core.budgets import budget_refusal
from extender.simulator.core.minimum import outage_if_evicted
from extender.simulator.core.owners import Behaviour
from extender.simulator.simulator import Simulator


class Limits(NamedTuple):
    consent: Consent = Consent()
    failed: Collection[WorkloadKey] = ()  # Workloads for which a move did not help.


def _belongs_to_its_node(simulator: Simulator, pod: Pod, limits: Limits) -> str:
    return "it belongs to its node" if simulator.cluster.group_of(pod).belongs_to_nodes else ""


def _has_no_known_owner(simulator: Simulator, pod: Pod, limits: Limits) -> str:
    group = simulator.cluster.group_of(pod)
    if not pod.controller:
        return "no controller makes another"
    if group.owner.behaviour is Behaviour.NEVER:
        return f"a {group.kind} never makes another"
    if group.owner.behaviour is Behaviour.UNKNOWN:
        return f"it is not known whether a {group.kind} makes another; --owner can say so"
    return ""


def _is_system_critical(simulator: Simulator, pod: Pod, limits: Limits) -> str:
    critical = pod.priority >= min(SYSTEM_PRIORITIES.values()) or pod.priority_class in SYSTEM_PRIORITIES
    return "it is system-critical" if critical else ""


def _asks_not_to_be_disrupted(simulator: Simulator, pod: Pod, limits: Limits) -> str:
    """Those that we set are only there to keep autoscalers away."""
    annotation = pod.annotations.do_not_disrupt
    if annotation and not pod.annotations.has_our_do_not_disrupt:
        return f"its annotation {annotation} asks that it is not disrupted"
    return ""


def _is_a_job(simulator: Simulator, pod: Pod, limits: Limits) -> str:
    return "it is a Job's pod, whose work would be lost" if pod.controller.startswith("Job/") else ""


def _has_local_data(simulator: Simulator, pod: Pod, limits: Limits) -> str:
    return str(missing_consent(pod, limits.consent) or "")


def _has_unknown_volumes(simulator: Simulator, pod: Pod, limits: Limits) -> str:
    volumes = Fit(simulator.cache, pod).volumes if pod.claims else None
    if volumes and volumes.not_judged:
        return "it is not known where its volumes let it go"
    return ""


def _failed_before(simulator: Simulator, pod: Pod, limits: Limits) -> str:
    failed = simulator.cluster.group_of(pod).totals.key in limits.failed
    return "an earlier move of this workload did not help" if failed else ""


def _workload_is_unsettled(simulator: Simulator, pod: Pod, limits: Limits) -> str:
    cluster = simulator.cluster
    key = cluster.group_of(pod).totals.key
    groups = cluster.groups_of(key)
    for group in groups:
        for name in group.unhealthy:
            return f"its workload has a pod that is unready or on its way: {name}"
    if sum(group.active for group in groups) < cluster.replicas(key):
        return "its workload has fewer pods than it wants"
    return ""


def _budget_forbids(simulator: Simulator, pod: Pod, limits: Limits) -> str:
    objects = simulator.cache.objects
    if BUDGET in objects.withheld:
        return f"it is not known whether a budget protects it: {objects.withheld[BUDGET]}"
    return str(budget_refusal(simulator.cluster, pod) or "")


def _is_needed_to_stay_up(simulator: Simulator, pod: Pod, limits: Limits) -> str:
    return outage_if_evicted(simulator.cluster, simulator.dependencies, pod)


# A quota, a webhook or an ordinal that would stop the replacement shows in the play that follows.
PROTECTIONS: tuple[Callable[[Simulator, Pod, Limits], str], ...] = (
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
    _is_needed_to_stay_up,
)


def protection(simulator: Simulator, pod: Pod, limits: Limits) -> str:
    return next(filter(None, (check(simulator, pod, limits) for check in PROTECTIONS)), "")
