"""How a workload is spread, before a change and after it."""

from typing import NamedTuple

from extender.engine.fit import spread
from extender.model.objects import ZONE
from extender.model.words import counted
from extender.model.workloads import WorkloadKey
from extender.simulator.core.cluster import Cluster


class Layout(NamedTuple):
    domains: dict[str, int]  # For each key that matters to it, how many domains hold one of its pods.
    broken: dict[str, str]  # Each spread constraint that does not hold, with its counts.
    placed: int


def _is_broken(skew: spread.Skew) -> bool:
    return max(skew.counts.values(), default=0) - skew.least > skew.spread.max_skew


def layout(cluster: Cluster, key: WorkloadKey) -> Layout:
    cache = cluster.cache
    pods = [pod for pod in cluster.pods_of(key) if cache.counts(pod) and not pod.deletion_timestamp]
    if not pods:
        return Layout({}, {}, 0)
    example = pods[0]
    domains = {}
    for label in sorted({ZONE, *(term.topology_key for term in example.terms if term.anti)}):
        domain_of = cache.topology.domain_of(label)
        domains[label] = len({domain_of.get(pod.node) for pod in pods})
    broken = {}
    for required in (True, False):
        constraints = [constraint for constraint in example.needs.spread if constraint.required == required]
        for skew in spread.skews(cache, example, constraints):
            if _is_broken(skew):
                broken[skew.spread.topology_key] = str(skew)
    return Layout(domains, broken, len(pods))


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
    if not pods or not pods[0].needs.spread:
        return []
    required = [constraint for constraint in pods[0].needs.spread if constraint.required]
    skews = spread.skews(cluster.cache, pods[0], required)
    return [str(skew) for skew in skews if _is_broken(skew)]
