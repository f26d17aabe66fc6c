"""ReplicaSets, ReplicationControllers, and the operators that act as they do."""

from collections import Counter

from extender.model.objects import Pod
from extender.model.workloads import Workload
from extender.simulator.components.controllers.writes import CreatePod, DeletePod, Writes
from extender.simulator.core.chooser import Chooser
from extender.simulator.core.cluster import Cluster
from extender.simulator.core.groups import Group


def _active(group: Group) -> list[Pod]:
    return [pod for pod in group.pods.values() if not pod.deletion_timestamp]


def scale_down_order(cluster: Cluster, group: Group, now: int, chooser: Chooser) -> list[Pod]:
    """The first to go comes first. Times are compared by powers of two, and UIDs settle the rest."""
    related = Counter(pod.node for other in cluster.groups_of(group.totals.key) for pod in _active(other))

    def age(since: int) -> int:
        return (max(now - since, 0) * 10**9).bit_length()

    def rank(pod: Pod) -> tuple[int, ...]:
        return (
            bool(pod.node),
            pod.started,
            pod.ready,
            pod.annotations.deletion_cost or 0,
            -related[pod.node],
            age(pod.ready_since) if pod.ready else 0,
            -pod.restarts,
            age(pod.created),
        )

    return sorted(chooser.ordered(sorted(_active(group), key=lambda pod: pod.uid)), key=rank)


def reconcile(cluster: Cluster, workload: Workload, group: Group, now: int, chooser: Chooser) -> Writes:
    missing = (workload.replicas or 0) - group.active
    for _ in range(missing):
        yield CreatePod(workload)
    if missing < 0:
        chooser.had_choice = True
        yield from map(DeletePod, scale_down_order(cluster, group, now, chooser)[:-missing])
