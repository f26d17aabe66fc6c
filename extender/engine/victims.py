"""Whom to evict so that a node becomes allowed."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from extender.cache.cluster import Cache
from extender.engine.affinity.checks import TooManyCaps, all_checks
from extender.engine.affinity.filtering import judge, refused_by, unjudgeable, without_itself
from extender.engine.affinity.parties import Parties
from extender.engine.budgets import Allowance
from extender.engine.fit.resources import shortages
from extender.model.objects import Pod

MAX_VICTIMS = 110  # A full node. It bounds both the harm and the search.
_NEVER_IGNORED = ("cpu", "memory", "pods")  # A scheduler can be told to ignore extended resources.
ENOUGH_PLANS = 50  # `candidates` puts the likeliest nodes first, so more would rarely find a cheaper one.


class PreemptionCost(NamedTuple):
    """Plans are compared by these, in this order."""

    victims: int
    highest_priority: int
    sum_of_priorities: int
    node: str


class PreemptionPlan(Struct, frozen=True):
    node: str
    victims: tuple[Pod, ...]
    leaving: tuple[Pod, ...]  # Blockers that are terminating already.

    @property
    def cost(self) -> PreemptionCost:
        priorities = [victim.priority for victim in self.victims]
        return PreemptionCost(len(priorities), max(priorities, default=0), sum(priorities), self.node)


def _blockers_by_node(cache: Cache, pod: Pod, nodes: set[str]) -> Iterator[tuple[str, Pod]]:
    """Each node that an anti-affinity rule refuses, with each pod that causes it."""
    if unjudgeable(cache, pod):
        return
    try:
        checks = all_checks(cache, pod)
    except TooManyCaps:
        return
    parties = Parties(cache)
    for check in checks:
        if not check.term.anti:
            continue
        domain_of = cache.topology.domain_of(check.term.topology_key)
        for node in refused_by(check, cache.topology, nodes):
            blockers = parties.blockers(check, domain_of[node])
            if len(blockers) <= MAX_VICTIMS:
                yield from ((node, blocker) for blocker in blockers)


def _lacks_room(cache: Cache, pod: Pod, name: str) -> bool:
    short = shortages(cache, pod, cache.topology.nodes[name])
    return any(resource in _NEVER_IGNORED for resource, _, _ in short)


def is_too_full(cache: Cache, pod: Pod, name: str) -> bool:
    """Whether the node would lack room for the pod even without the pods of a lower priority."""
    if name not in cache.topology.nodes or not _lacks_room(cache, pod, name):
        return False
    may_go = [other for other in cache.on_node(name) if other.priority < pod.priority]
    with cache.supposing(gone=may_go):
        return _lacks_room(cache, pod, name)


def candidates(cache: Cache, pod: Pod, nodes: Iterable[str], *, whole_domain: bool) -> dict[str, list[str]]:
    """By node, cheapest first, the UIDs of the blockers that are leaving or that the pod may evict."""
    known_nodes = set(nodes) & cache.topology.nodes.keys()
    found: dict[str, dict[str, Pod]] = {}
    with without_itself(cache, pod):
        for node, blocker in _blockers_by_node(cache, pod, known_nodes):
            is_in_reach = whole_domain or blocker.node == node
            may_be_evicted = is_in_reach and blocker.priority < pod.priority
            if may_be_evicted or blocker.deletion_timestamp:
                found.setdefault(node, {})[blocker.uid] = blocker

    def cost_of_all(node: str) -> PreemptionCost:
        victims = tuple(blocker for blocker in found[node].values() if not blocker.deletion_timestamp)
        return PreemptionPlan(node, victims, ()).cost

    return {node: list(found[node]) for node in sorted(found, key=cost_of_all)}


def plan(
    cache: Cache,
    pod: Pod,
    node: str,
    uids: Iterable[str],
    allowance: Allowance,
    gone: Sequence[Pod] = (),
) -> PreemptionPlan | None:
    """A set of the blockers whose leaving certainly makes the node allowed, with none to spare."""
    skipped = cache.assumed | {victim.uid for victim in gone}
    blockers = cache.known(uid for uid in uids if uid not in skipped)
    leaving = tuple(blocker for blocker in blockers if blocker.deletion_timestamp)
    evictable = [blocker for blocker in blockers if not blocker.deletion_timestamp]

    def allowed_without(victims: Iterable[Pod]) -> bool:
        with cache.supposing(gone=[*gone, *leaving, *victims]):
            return bool(judge(cache, pod, [node]).allowed)

    def with_none_to_spare(in_order: Sequence[Pod]) -> PreemptionPlan:
        """Spares each victim in turn, if the node is allowed all the same."""
        victims = list(in_order)
        for spared in in_order:
            others = [victim for victim in victims if victim is not spared]
            if allowed_without(others):
                victims = others
        return PreemptionPlan(node, tuple(victims), leaving)

    def protected_and_important_first(victim: Pod) -> tuple[bool, int, str]:
        return allowance.permits([victim]), -victim.priority, str(victim)

    def permitted_and_cheap_first(option: PreemptionPlan) -> tuple[bool, PreemptionCost]:
        return not allowance.permits([*gone, *option.victims]), option.cost

    if not allowed_without(evictable):
        # A blocker can also be the partner that the pod needs.
        if evictable and allowed_without(()):
            return PreemptionPlan(node, (), leaving)
        return None
    evictable.sort(key=protected_and_important_first)
    first = with_none_to_spare(evictable)
    if len(first.victims) <= 1:
        return first
    # One owner of a cap can be worth several of the pods that it counts, so try with owners spared last.
    caps = {term for term in cache.terms_selecting(pod) if term.max_per_domain is not None}
    owners_last = sorted(evictable, key=lambda victim: not caps.isdisjoint(victim.terms))
    return min(first, with_none_to_spare(owners_last), key=permitted_and_cheap_first)
