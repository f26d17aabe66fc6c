"""Which pods a rollout has yet to replace, and which it waits for."""

from msgspec.structs import replace

from extender.model.objects import Pod
from extender.model.workloads import REVISION_LABEL, Workload, ordinal_of
from extender.readers.parts.digest import same_template
from extender.simulator.core.groups import Group


def newest_replica_set(deployment: Workload, replica_sets: list[Workload]) -> Workload | None:
    """The ReplicaSet of the Deployment's template, if it has one yet."""
    for replica_set in reversed(replica_sets):
        if deployment.revision and replica_set.revision == deployment.revision:
            return replica_set
        if replica_set.template and same_template(replica_set, deployment):
            return replica_set
    if deployment.revision or not replica_sets:
        return None
    newest = replica_sets[-1]  # The Deployment's template is what it was.
    if newest.template or newest.replicas:
        return newest
    # An empty ReplicaSet is kept without its template.
    return replace(newest, template=deployment.template, revision=newest.name.rpartition("-")[2])


def is_partitioned_off(stateful_set: Workload, name: str) -> bool:
    return ordinal_of(name) < stateful_set.first_ordinal + stateful_set.strategy.partition


def is_outdated_member(stateful_set: Workload, pod: Pod) -> bool:
    if not stateful_set.revision or is_partitioned_off(stateful_set, pod.name):
        return False
    revision = pod.labels.get(REVISION_LABEL)
    return revision != stateful_set.revision and (revision is not None or stateful_set.is_changed)


def is_outdated_daemon(daemon_set: Workload, pod: Pod) -> bool:
    return daemon_set.is_changed and pod.labels.get(REVISION_LABEL) != daemon_set.revision


def is_available(workload: Workload, pod: Pod, now: int) -> bool:
    """Whether it has been ready for minReadySeconds."""
    seconds = workload.min_ready_seconds
    return pod.healthy and (not seconds or pod.ready_since + seconds <= now)


def unavailable(workload: Workload, group: Group, now: int) -> dict[str, Pod]:
    """By name."""
    if not workload.min_ready_seconds:
        return group.unhealthy
    return {name: pod for name, pod in group.pods.items() if not is_available(workload, pod, now)}
