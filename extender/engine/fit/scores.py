"""kube-scheduler's default scores besides pod affinity, with their default weights."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache

from extender.cache.cluster import Cache
from extender.cache.index import PADDING
from extender.cache.topology import Topology
from extender.engine.fit import nodes, spread
from extender.model.needs import Spread
from extender.model.objects import HOSTNAME, ZONE, Node, Pod
from extender.model.selectors import Selector
from extender.model.workloads import INDEX_LABEL, NAME_LABEL, REVISION_LABEL

_PER_POD_LABELS = (NAME_LABEL, INDEX_LABEL, REVISION_LABEL)
_SPREAD_BY_DEFAULT = ("ReplicaSet/", "StatefulSet/", "ReplicationController/")
_SMALLEST_IMAGE = 23 * 1024**2
_LARGEST_IMAGE = 1000 * 1024**2
_NOTHING: Mapping[str, int] = {}


def _allocation(cache: Cache, pod: Pod, among: Sequence[Node]) -> list[int]:
    """LeastAllocated, and BalancedAllocation for a pod that requests something."""
    asked = dict(pod.needs.requests)
    padding = dict(pod.needs.padding)
    wanted = [(name, padded, asked.get(name, 0), padding.get(name, 0)) for name, padded in PADDING.items()]
    balances = "cpu" in asked or "memory" in asked
    scores = []
    for node in among:
        requested = cache.requested.get(node.name, _NOTHING)
        if not node.allocatable:
            scores.append(-requested.get("pods", 0))
            continue
        free = 0
        shares = []
        for name, padded, own, own_padding in wanted:
            if size := node.allocatable.get(name):
                used = requested.get(name, 0) + own
                left = size - used - requested.get(padded, 0) - own_padding
                if left > 0:
                    free += left * 100 // size
                shares.append(used / size if used < size else 1)
        score = free // len(shares) if shares else 0
        if balances and shares:
            score += int((1 - abs(shares[0] - shares[-1]) / 2) * 100)
        scores.append(score)
    return scores


@lru_cache(maxsize=8192)
def _default_spread(labels: tuple[tuple[str, str], ...]) -> list[Spread]:
    siblings = Selector.equal_to(dict(labels))
    return [Spread(HOSTNAME, 3, siblings, required=False), Spread(ZONE, 5, siblings, required=False)]


def _spreading(cache: Cache, pod: Pod, among: Sequence[Node]) -> list[int]:
    keys: tuple[str, ...] = ()  # A node that lacks one of these is left out, and gets 0.
    if pod.needs.spread:
        soft = [constraint for constraint in pod.needs.spread if not constraint.required]
        keys = tuple(sorted({constraint.topology_key for constraint in soft}))
    elif pod.controller.startswith(_SPREAD_BY_DEFAULT):
        shared = tuple((key, value) for key, value in pod.labels.items() if key not in _PER_POD_LABELS)
        soft = _default_spread(shared)
    else:
        return []
    scored = [node for node in among if all(key in node.labels for key in keys)] if keys else among
    if not (soft and scored):
        return []
    raw = [0.0] * len(scored)
    is_narrowed = keys or pod.constraints.selects_nodes
    # Both of the default constraints count the same pods, on every node.
    everywhere = None if is_narrowed else cache.tally_once(spread.selection_of(soft[0], pod))
    for constraint in soft:
        key = constraint.topology_key
        if everywhere:
            counts = everywhere.counts(key)
        else:
            counts = spread.Skew(cache, pod, constraint, keys or (key,)).counts
        domains = [node.labels.get(key) for node in scored]
        weight = math.log(len(set(domains)) + 2)
        for position, domain in enumerate(domains):
            if domain is not None:
                raw[position] += counts.get(domain, 0) * weight + constraint.max_skew - 1
    sums = {node.name: int(value + 0.5) for node, value in zip(scored, raw, strict=True)}
    low = min(sums.values())
    high = max(sums.values())
    scale = {value: 100 * (high + low - value) // high if high else 100 for value in set(sums.values())}
    return [scale[sums[node.name]] if node.name in sums else 0 for node in among]


def _scaled(values: list[int]) -> list[int]:
    high = max(values) or 1
    return [100 * value // high for value in values]


def _node_affinity(pod: Pod, among: Sequence[Node]) -> list[int]:
    if not pod.constraints.preferences:
        return []
    return _scaled([nodes.preference(pod.constraints, node) for node in among])


def _taints(pod: Pod, among: Sequence[Node]) -> list[int]:
    if not any(node.taints for node in among):
        return []
    return _scaled([len(nodes.untolerated(pod.constraints, node, ("PreferNoSchedule",))) for node in among])


def _with_tag(image: str) -> str:
    return image if image.rfind(":") > image.rfind("/") else f"{image}:latest"


def _image_locality(topology: Topology, pod: Pod, among: Sequence[Node]) -> list[int]:
    holders = topology.images
    if not holders:
        return []
    images = [_with_tag(container.image) for container in pod.needs.containers]
    if not any(image in holders for image in images):
        return []
    largest = _LARGEST_IMAGE * len(images)
    scores = []
    for node in among:
        sizes = dict(node.images)
        size = sum(int(sizes.get(image, 0) * holders[image] / len(topology.nodes)) for image in images)
        size = min(max(size, _SMALLEST_IMAGE), largest)
        scores.append(100 * (size - _SMALLEST_IMAGE) // (largest - _SMALLEST_IMAGE))
    return scores


def default_scores(cache: Cache, pod: Pod, among: Sequence[Node]) -> list[int]:
    totals = _allocation(cache, pod, among)
    for weight, scores in (
        (2, _spreading(cache, pod, among)),
        (2, _node_affinity(pod, among)),
        (-3, _taints(pod, among)),
        (1, _image_locality(cache.topology, pod, among)),
    ):
        if scores:  # A plugin that has nothing to say gives none.
            totals = [total + weight * score for total, score in zip(totals, scores, strict=True)]
    return totals
