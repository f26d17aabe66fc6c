"""How a workload is spread, before a change and after it."""

from typing import NamedTuple

from extender.cache.cluster import Cache
from extender.engine.fit import spread
from extender.model.objects import ZONE, Pod
from extender.model.words import counted
from extender.model.workloads import WorkloadKey
from extender.simulator.core.cluster import Cluster


class Layout(NamedTuple):
    domains: dict[str, int]  # For each key that matters to it, how many domains hold one of its pods.
    broken: dict[str, str]  # Each spread constraint that does not hold, with its counts.
    placed: int


def _broken(cache: Cache, pod: Pod, *, required: bool) -> list[spread.Skew]:
    skews = spread.skews(cache, pod, required=required)
    return [skew for skew in skews if any(map(skew.excess, skew.counts.values()))]


def layout(cluster: Cluster, key: WorkloadKey) -> Layout:
    cache = cluster.cache
    pods = [pod for pod in cluster.pods_of(key) if cache.counts(pod) and not pod.deletion_timestamp]
    if not pods:
        return Layout({}, {}, 0)
    example = pods[0]
    domains = {}
    for label in sorted({ZONE, *(term.topology_key for term in example.terms if term.anti)}):
        domains[label] = len(cache.by_domain(pods, label))
    broken = [*_broken(cache, example, required=True), *_broken(cache, example, required=False)]
    return Layout(domains, {skew.spread.topology_key: skew.in_words for skew in broken}, len(pods))


def between(before: Layout, after: Layout) -> list[str]:
    lost = [counts for key, counts in after.broken.items() if key not in before.broken]
    for key, count in after.domains.items():
        if key not in after.broken and count < min(before.domains.get(key, 0), after.placed):
            lost.append(
                f"its pods are in {counted(count, 'domain')} of {key}, and were in {before.domains[key]}"
            )
    return lost


def broken_required_spread(cluster: Cluster, key: WorkloadKey) -> list[str]:
    """Each required constraint of the workload's own that its pods no longer meet, with the counts."""
    pods = [pod for pod in cluster.pods_of(key) if pod.node and not pod.deletion_timestamp]
    if not pods:
        return []
    return [skew.in_words for skew in _broken(cluster.cache, pods[0], required=True)]
