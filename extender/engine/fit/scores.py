"""kube-scheduler's default scores besides pod affinity, with their default weights."""

import math
from collections.abc import Sequence
from functools import lru_cache

from extender.cache.cluster import Cache
from extender.engine.fit import nodes, resources, spread
from extender.model.needs import Spread
from extender.model.objects import HOSTNAME, ZONE, Node, Pod
from extender.model.selectors import Selector

# What the scheduler counts for a pod that requests none, so that such pods still spread.
_ASSUMED = {"cpu": 100, "memory": 200 * 1024**2}
_PER_POD_LABELS = (
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
    "controller-revision-hash",
)
_SPREAD_BY_DEFAULT = ("ReplicaSet/", "StatefulSet/", "ReplicationController/")


def _allocation(cache: Cache, asked: dict[str, int], node: Node) -> int:
    """LeastAllocated and BalancedAllocation."""
    if not node.allocatable:
        return -len(cache.by_node.get(node.name, ()))
    used = []
    for resource, assumed in _ASSUMED.items():
        if size := node.allocatable.get(resource):
            taken = size - resources.free(cache, node, resource) or assumed * len(
                cache.by_node.get(node.name, ())
            )
            used.append(min(1.0, (taken + asked.get(resource, assumed)) / size))
    if not used:
        return 0
    balanced = int(100 - 50 * (max(used) - min(used))) if "cpu" in asked or "memory" in asked else 0
    return int(100 - 100 * sum(used) / len(used)) + balanced


def _soft_spread(pod: Pod) -> list[Spread]:
    if pod.needs.spread or not pod.controller.startswith(_SPREAD_BY_DEFAULT):
        return [each for each in pod.needs.spread if not each.required]
    return _default_spread(tuple(each for each in pod.labels.items() if each[0] not in _PER_POD_LABELS))


@lru_cache(maxsize=8192)
def _default_spread(labels: tuple[tuple[str, str], ...]) -> list[Spread]:
    siblings = Selector.equal_to(dict(labels))
    return [Spread(HOSTNAME, 3, siblings, required=False), Spread(ZONE, 5, siblings, required=False)]


def _spreading(cache: Cache, pod: Pod, among: Sequence[Node]) -> list[int]:
    raw, tallies = [0.0] * len(among), {}
    for each in _soft_spread(pod):
        key, selected = each.topology_key, (each.selector, each.match_label_keys)
        if selected not in tallies:
            tallies[selected] = cache.tally((spread.selection_of(each, pod),))
        counts = tallies[selected].counts(key)
        domains = [node.labels.get(key) for node in among]
        weight = math.log(len(set(domains)) + 2)
        for position, domain in enumerate(domains):
            if domain is not None:
                raw[position] += counts.get(domain, 0) * weight + each.max_skew - 1
    sums = [round(value) for value in raw]
    low, high = min(sums), max(sums)
    return [100 * (high + low - value) // high if high else 100 for value in sums]


def _scaled(values: list[int]) -> list[int]:
    high = max(values) or 1
    return [100 * value // high for value in values]


def default_scores(cache: Cache, pod: Pod, among: Sequence[Node]) -> list[int]:
    asked, constraints = dict(pod.needs.requests), pod.constraints
    parts = [(1, [_allocation(cache, asked, node) for node in among]), (2, _spreading(cache, pod, among))]
    if constraints.preferences:
        liked = [
            sum(weight for weight, term in constraints.preferences if term.matches(node.name, node.labels))
            for node in among
        ]
        parts.append((2, _scaled(liked)))
    if any(node.taints for node in among):
        shunned = [len(nodes.untolerated(constraints, node, ("PreferNoSchedule",))) for node in among]
        parts.append((-3, _scaled(shunned)))
    return [
        sum(column)
        for column in zip(*([weight * v for v in values] for weight, values in parts), strict=True)
    ]
