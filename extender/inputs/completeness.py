"""Finds out whether an input lacks objects that its cluster has. No forecast on such an input is ok."""

from collections import Counter

from extender.cache.cluster import Cache
from extender.model.admission import QUOTA
from extender.model.budgets import BUDGET
from extender.model.kinds import RESOURCE_OF
from extender.model.words import some
from extender.model.workloads import Workload, workload_of

_TAKE_ANOTHER = "Take a whole one with `kubectl affinity snapshot`."


def doubt_budgets(cache: Cache, *, there_are_none: bool) -> None:
    """`kubectl get` leaves no trace of a kind that has no objects, so only the user can say."""
    objects = cache.objects
    if objects.knows(BUDGET):
        return
    if there_are_none:
        objects.withheld.pop(BUDGET, None)
        objects.declare(BUDGET)
    elif BUDGET not in objects.withheld:
        objects.withheld[BUDGET] = (
            "the input does not show that budgets were listed. If there are none, give --no-budgets"
        )


class _PodCounts:
    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._pods = Counter((pod.namespace, pod.controller) for pod in cache.pods.values())
        self._unready = {(pod.namespace, pod.controller) for pod in cache.pods.values() if not pod.healthy}
        self._with_quota = {namespace for namespace, _ in cache.objects.of(QUOTA)}

    def _may_be_short(self, workload: Workload) -> bool:
        """Whether something shows why its controller has not made all its pods."""
        waits_for_ordinal = workload.ordered and workload.key in self._unready
        return bool(workload.failure) or waits_for_ordinal or workload.namespace in self._with_quota

    def lacks_pods(self, workload: Workload) -> bool:
        pods = self._pods[workload.key]
        if workload.counted_pods is not None:
            return pods < workload.counted_pods
        return pods < (workload.replicas or 0) and not self._may_be_short(workload)

    def deployments_with_nothing(self) -> list[Workload]:
        objects = self._cache.objects
        present = {
            (replica_set.namespace, replica_set.owner) for replica_set in objects.workloads("ReplicaSet")
        }
        deployments = [item for item in objects.workloads("Deployment") if item.key not in present]
        if deployments:
            present = {(pod.namespace, workload_of(pod)) for pod in self._cache.pods.values()}
        return [item for item in deployments if item.key not in present and self.lacks_pods(item)]


def _workloads_without_pods(cache: Cache) -> list[str]:
    counts = _PodCounts(cache)
    found = counts.deployments_with_nothing()
    owners = cache.objects.workloads("ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet")
    found += filter(counts.lacks_pods, owners)
    return sorted({f"{workload.namespace}/{workload.owner or workload.kind_and_name}" for workload in found})


def missing_pods(cache: Cache) -> str:
    """For a file that does not say how many pods it was written with."""
    if names := _workloads_without_pods(cache):
        return f"The snapshot is cut down: it lacks pods of {some(names)}. {_TAKE_ANOTHER}"
    return ""


def missing_objects(recorded: dict[str, int], found: Counter[str]) -> str:
    """Both are counts by kind."""
    short = [
        f"{found[kind]} of {count} {RESOURCE_OF.get(kind, kind)}"
        for kind, count in recorded.items()
        if found[kind] < count
    ]
    return f"The snapshot is cut down: it has {some(short)}. {_TAKE_ANOTHER}" if short else ""
