"""The reasons for which no mover touches a pod, whatever its workload's pace. Each check gives its cause."""

from collections.abc import Callable

from extender.model.objects import HOSTNAME, Pod, disruption_mark
from extender.model.words import some
from extender.model.workloads import Workload, is_released, key_of_workload
from extender.simulator.core.causes import Cause, Doubted, NeedsConsent, WaitsForJob
from extender.simulator.core.cluster import Cluster
from extender.simulator.core.unread import unread_for
from extender.simulator.mover.goal import ALLOW_OUTAGE, Goal


def is_unmanaged(pod: Pod) -> bool:
    return not pod.controller and not is_released(pod)


def is_pinned(cluster: Cluster, pod: Pod) -> bool:
    """Whether the pod names its host, or has a volume that does."""
    requirements = list(pod.constraints.node_selector.requirements)
    for term in pod.constraints.node_affinity or ():
        requirements += [*term.labels.requirements, *term.fields.requirements]
    if any(each.key in (HOSTNAME, "metadata.name") and each.operator == "In" for each in requirements):
        return True
    return bool(cluster.cache.objects.local_claims(pod))


def needs_outage(pod: Pod, why: str) -> NeedsConsent:
    return NeedsConsent(why, ALLOW_OUTAGE, key_of_workload(pod))


def _rests_on_what_was_not_read(cluster: Cluster, goal: Goal, pod: Pod, now: int) -> Cause | None:
    doubts = unread_for(cluster.cache, [pod], evicts=True)
    return Doubted(doubts) if doubts else None


def _has_empty_dir(cluster: Cluster, goal: Goal, pod: Pod, now: int) -> Cause | None:
    if pod.needs.has_empty_dir and not goal.consent.empty_dirs:
        return NeedsConsent("it has local data (emptyDir)", "--delete-emptydir-data")
    return None


def _writes_host_path(cluster: Cluster, goal: Goal, pod: Pod, now: int) -> Cause | None:
    if pod.needs.writable_host_paths and not goal.consent.host_paths:
        why = f"it would leave its local data behind (hostPath {some(pod.needs.writable_host_paths)})"
        return NeedsConsent(why, "--leave-hostpath-data")
    return None


def _has_no_controller(cluster: Cluster, goal: Goal, pod: Pod, now: int) -> Cause | None:
    if is_unmanaged(pod) and not goal.consent.unmanaged_pods:
        return NeedsConsent("no controller makes another", "--force")
    return None


def _survives_loss(job: Workload, lost: list[Pod], active: int) -> bool:
    policy = job.job
    if policy.on_disruption == "Ignore":
        return True
    if policy.on_disruption != "Count":
        return False
    limit = policy.failures_per_index
    if limit is not None and any(pod.annotations.index_failures >= limit for pod in lost):
        return False
    not_yet_counted = max(0, (job.counted_pods or 0) - active)
    return len(lost) + not_yet_counted <= policy.failures_left


def _is_work_to_wait_for(cluster: Cluster, goal: Goal, pod: Pod, now: int) -> Cause | None:
    """All of a Job's pods that should go are counted, as each eviction is a failure."""
    group = cluster.group_of(pod)
    if goal.consent.work or not group.is_job:
        return None
    if mark := disruption_mark(pod, now):
        return WaitsForJob(f"it is marked {mark}")
    job = cluster.workload(group.key)
    if job is None:
        return WaitsForJob("it is not known whether its Job would survive its loss")
    lost = [other for other in group.pods.values() if other.uid in goal.pods or other.deletion_timestamp]
    if not _survives_loss(job, lost, len(group.pods)):
        return WaitsForJob("its loss could fail its Job")
    return None


def _asks_not_to_be_disrupted(cluster: Cluster, goal: Goal, pod: Pod, now: int) -> Cause | None:
    mark = disruption_mark(pod, now)
    if not mark or goal.consent.work or goal.consent.accepts_outage_of(key_of_workload(pod)):
        return None
    return needs_outage(pod, f"its annotation {mark} asks that it is not disrupted")


# Whatever would stop the replacement, such as a quota or a webhook, shows when the step is tried.
PROTECTIONS: tuple[Callable[[Cluster, Goal, Pod, int], Cause | None], ...] = (
    _rests_on_what_was_not_read,
    _is_work_to_wait_for,
    _asks_not_to_be_disrupted,
    _has_empty_dir,
    _writes_host_path,
    _has_no_controller,
)


def protection(cluster: Cluster, goal: Goal, pod: Pod, now: int) -> Cause | None:
    for check in PROTECTIONS:
        if cause := check(cluster, goal, pod, now):
            return cause
    return None
