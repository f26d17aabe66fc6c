"""How a workload is spread, before an upgrade and after it."""

from typing import NamedTuple

from extender.engine.fit import spread
from extender.model.objects import ZONE
from extender.model.words import counted
from extender.model.workloads import WorkloadKey
from extender.simulator.cluster import Cluster


class Layout(NamedTuple):
    domains: dict[str, int]  # For each key that matters to it, how many domains hold one of its pods.
    broken: dict[str, str]  # Each spread constraint that does not hold, with its counts.
    placed: int


def layout(cluster: Cluster, key: WorkloadKey) -> Layout:
    cache = cluster.cache
    pods = [pod for group in cluster.namespace(key[0]).totals(key[1]).groups for pod in group.pods.values()]
    pods = [pod for pod in pods if cache.counts(pod) and not pod.deletion_timestamp]
    if not pods:
        return Layout({}, {}, 0)
    model = pods[0]
    keys = {ZONE, *(term.topology_key for term in model.terms if term.anti)}
    domains = {
        each: len({cache.topology.domain_of(each).get(pod.node) for pod in pods}) for each in sorted(keys)
    }
    broken = {}
    for required in (True, False):
        for skew in spread.skews(
            cache, model, [each for each in model.needs.spread if each.required == required]
        ):
            if max(skew.counts.values(), default=0) - skew.least > skew.spread.max_skew:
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
