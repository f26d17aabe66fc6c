"""Deletion costs that keep a ReplicaSet spread as it shrinks.

A ReplicaSet removes its pods of the lowest cost first. A pod's cost is minus its rank in its domain, so the
fullest domains lose their pods first. Within a domain, the ranks take the domains of the next key in turn.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count
from math import inf

from extender.cache.cluster import Cache
from extender.engine.fit.spread import selection_of
from extender.model.objects import Pod
from extender.model.selectors import Selector
from extender.model.terms import Selection, Term
from extender.model.workloads import HASH_LABELS

_REQUIRED = 0
_PREFERRED = 1
_HOLDS_AT_ANY_SIZE = 2  # One pod to a domain, so it is the last to need a say.
_STEP = 1000  # Between two ranks, where a second key settles ties.
_SEARCHED_FOR_GAPS = 50  # Replicas. Beyond, a bind must not cost as many steps as there are pods.


def _importance(term: Term) -> int:
    if not term.required:
        return _PREFERRED
    return _HOLDS_AT_ANY_SIZE if term.max_per_domain is None else _REQUIRED


def spread_keys(cache: Cache, pod: Pod) -> list[str]:
    """The keys by which a ReplicaSet's pod keeps away from its replicas, by importance and then by width."""
    if not pod.controller.startswith("ReplicaSet/"):
        return []
    ranked = []
    for constraint in pod.needs.spread:
        if cache.selects(selection_of(constraint, pod), pod):
            ranked.append((_REQUIRED if constraint.required else _PREFERRED, constraint.topology_key))
    for term in pod.terms:
        if term.anti and cache.selects(term.selection, pod):
            ranked.append((_importance(term), term.topology_key))
    in_order = sorted((importance, len(cache.topology.domains(key)), key) for importance, key in ranked)
    return list(dict.fromkeys(key for _, _, key in in_order))


def is_others(pod: Pod) -> bool:
    """Whether someone else has set its cost."""
    return pod.annotations.deletion_cost is not None and not pod.annotations.cost_is_ours


def _step(cache: Cache, keys: Sequence[str]) -> int:
    """A second key that is wider than the first can only settle ties between equal ranks."""
    sizes = [len(cache.topology.domains(key)) for key in keys[:2]]
    return _STEP if sizes[-1] < sizes[0] else 1


def _ranked(cache: Cache, pods: Iterable[Pod]) -> list[Pod]:
    """A pod whose owner gave it a negative cost goes first whatever we do, so it takes no rank."""
    placed = (pod for pod in pods if cache.counts(pod) and not pod.deletion_timestamp)
    return [pod for pod in placed if not (is_others(pod) and (pod.annotations.deletion_cost or 0) < 0)]


def _present_rank(pod: Pod, step: int) -> float:
    cost = pod.annotations.deletion_cost
    if is_others(pod):
        return -1
    return inf if cost is None else -cost // step


def _ranks(cache: Cache, pods: list[Pod], keys: Sequence[str], step: int) -> dict[str, int]:
    """For the pods of one domain. As many as can keep the rank that they have."""
    pods = sorted(pods, key=lambda pod: (_present_rank(pod, step), pod.created, pod.name))
    levels: dict[int, list[Pod]] = {}
    groups = cache.by_domain(pods, keys[0]).values() if keys else [[pod] for pod in pods]
    for together in groups:
        inner = _ranks(cache, together, keys[1:], step) if keys[1:] else {}
        for position, pod in enumerate(together):
            levels.setdefault(inner.get(pod.uid, position), []).append(pod)
    ranks: dict[str, int] = {}
    for _, level in sorted(levels.items()):
        free = dict.fromkeys(range(len(ranks), len(ranks) + len(level)))
        moving = []
        for pod in sorted(level, key=lambda pod: _present_rank(pod, step)):
            rank = min(free) if is_others(pod) else _present_rank(pod, step)
            if rank in free:
                ranks[pod.uid] = int(rank)
                del free[int(rank)]
            else:
                moving.append(pod.uid)
        ranks.update(zip(moving, free, strict=True))
    return ranks


def wrong_costs(cache: Cache, replicas: Sequence[Pod]) -> list[tuple[Pod, int]]:
    """The pods of one ReplicaSet whose cost is missing or wrong, each with the right one."""
    pods = _ranked(cache, replicas)
    if not pods:
        return []
    keys = spread_keys(cache, pods[0])
    if not keys:
        return []
    step = _step(cache, keys)
    costs: dict[str, int] = {}
    narrower_keys = keys[1:] if step == 1 else []
    for together in cache.by_domain(pods, keys[0]).values():
        for uid, rank in _ranks(cache, together, narrower_keys, step).items():
            costs[uid] = -rank * step
    if step > 1:
        _settle_ties(cache, pods, keys[1], costs)
    ours = (pod for pod in pods if not is_others(pod))
    return [(pod, costs[pod.uid]) for pod in ours if pod.annotations.deletion_cost != costs[pod.uid]]


def _settle_ties(cache: Cache, pods: list[Pod], key: str, costs: dict[str, int]) -> None:
    """Among pods of one rank, those of the fullest wide domain go first."""
    for together in cache.by_domain(pods, key).values():
        together.sort(key=lambda pod: (-costs[pod.uid], -(pod.annotations.deletion_cost or 0), pod.name))
        for position, pod in enumerate(together):
            costs[pod.uid] -= min(position, _STEP - 1)


def replicas_of(cache: Cache, pod: Pod) -> Iterator[Pod]:
    """The pods of its ReplicaSet that are not terminating, itself included."""
    return (other for other in cache.selected(_replica_selection(pod)) if other.controller == pod.controller)


def _replica_selection(pod: Pod) -> Selection:
    by_hash = {key: pod.labels[key] for key in HASH_LABELS.values() if key in pod.labels}
    return Selection(
        Selector.equal_to(by_hash or pod.labels), frozenset({pod.namespace}), ignore_terminating=True
    )


def cost_at_bind(cache: Cache, pod: Pod, in_flight: Callable[[Pod], int | None]) -> int | None:
    """The best rank that is free where the pod counts. `in_flight` gives costs that no watch has shown."""
    if is_others(pod):
        return None
    keys = spread_keys(cache, pod)
    if not keys:
        return None
    step = _step(cache, keys)
    tally = cache.tally((_replica_selection(pod),))

    def others_beside(key: str) -> int:
        return max(0, tally.counts(key).get(cache.topology.domain_of(key).get(pod.node, ""), 0) - 1)

    rank = others_beside(keys[0])  # Right unless a pod has left a gap, which a later patch then fills.
    if rank and tally.counted <= _SEARCHED_FOR_GAPS:
        rank = _first_gap(cache, pod, keys[0], step, in_flight)
    tie_break = min(others_beside(keys[1]), _STEP - 1) if step > 1 else 0
    return -step * rank - tie_break


def _first_gap(cache: Cache, pod: Pod, key: str, step: int, in_flight: Callable[[Pod], int | None]) -> int:
    domain_of = cache.topology.domain_of(key)
    domain = domain_of.get(pod.node)
    beside = (replica for replica in replicas_of(cache, pod) if domain_of.get(replica.node) == domain)
    taken = set()
    unranked = 0
    for other in _ranked(cache, (replica for replica in beside if replica.uid != pod.uid)):
        cost = in_flight(other)
        rank = _present_rank(other, step) if cost is None else -cost // step
        taken.add(rank)
        if rank in (-1, inf):  # Someone else's cost, or none yet.
            unranked += 1
    return next(rank for rank in count(unranked) if rank not in taken)
