"""Whom to evict so that a node becomes allowed."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec import Struct

from extender.cache.cluster import Cache
from extender.engine.affinity.checks import TooManyCaps, all_checks
from extender.engine.affinity.filtering import judge, refused_by, unjudgeable, without_itself
from extender.engine.affinity.parties import Parties
from extender.engine.budgets import Allowance
from extender.model.objects import Pod

MAX_VICTIMS = 110  # A full node. It bounds both the harm and the search.
ENOUGH_PLANS = 50  # `candidates` puts the likeliest nodes first, so more would rarely find a cheaper one.


class Cost(NamedTuple):
    """Plans are compared by these, in this order."""

    victims: int
    highest_priority: int
    sum_of_priorities: int
    node: str


class Plan(Struct, frozen=True):
    node: str
    victims: tuple[Pod, ...]
    leaving: tuple[Pod, ...]  # Blockers that are terminating already.

    @property
    def cost(self) -> Cost:
        priorities = [victim.priority for victim in self.victims]
        return Cost(len(priorities), max(priorities, default=0), sum(priorities), self.node)


def candidates(cache: Cache, pod: Pod, nodes: Iterable[str], *, whole_domain: bool) -> dict[str, list[str]]:
    """By node, cheapest first, the UIDs of the blockers that are leaving or that the pod may evict."""
    among = set(nodes) & cache.topology.nodes.keys()
    found: dict[str, dict[str, Pod]] = {}
    parties = Parties(cache)
    with without_itself(cache, pod), suppress(TooManyCaps):
        checks = [] if unjudgeable(cache, pod) else all_checks(cache, pod)
        for check in checks:
            if not check.term.anti:
                continue
            domain_of = cache.topology.domain_of(check.term.topology_key)
            for name in refused_by(check, cache.topology, among):
                blockers = parties.blockers(check, domain_of[name])
                if len(blockers) > MAX_VICTIMS:
                    continue
                for blocker in blockers:
                    in_reach = blocker.priority < pod.priority and (whole_domain or blocker.node == name)
                    if in_reach or blocker.deletion_timestamp:
                        found.setdefault(name, {})[blocker.uid] = blocker

    def cost_of_all(name: str) -> Cost:
        victims = tuple(blocker for blocker in found[name].values() if not blocker.deletion_timestamp)
        return Plan(name, victims, ()).cost

    return {name: list(found[name]) for name in sorted(found, key=cost_of_all)}


def plan(
    cache: Cache,
    pod: Pod,
    node: str,
    uids: Iterable[str],
    allowance: Allowance,
    gone: Sequence[Pod] = (),
) -> Plan | None:
    """A set of the blockers whose leaving certainly makes the node allowed, with none to spare."""
    skipped = cache.assumed | {victim.uid for victim in gone}
    blockers = cache.known(uid for uid in uids if uid not in skipped)
    leaving = tuple(blocker for blocker in blockers if blocker.deletion_timestamp)
    evictable = [blocker for blocker in blockers if not blocker.deletion_timestamp]

    def allowed_without(victims: Iterable[Pod]) -> bool:
        with cache.supposing(gone=[*gone, *leaving, *victims]):
            return bool(judge(cache, pod, [node]).allowed)

    def spare(first: Sequence[Pod]) -> Plan:
        victims = list(first)
        for candidate in first:
            if allowed_without(rest := [victim for victim in victims if victim is not candidate]):
                victims = rest
        return Plan(node, tuple(victims), leaving)

    if not allowed_without(evictable):
        return Plan(node, (), leaving) if evictable and allowed_without(()) else None
    # Spared first: those whom a budget protects, then the highest priority.
    evictable.sort(key=lambda victim: (allowance.permits([victim]), -victim.priority, str(victim)))
    plans = [spare(evictable)]
    if len(plans[0].victims) > 1:
        # One owner of a cap can be worth several of the pods that it counts.
        caps = {term for term in cache.terms_selecting(pod) if term.max_per_domain is not None}
        plans.append(spare(sorted(evictable, key=lambda victim: not caps.isdisjoint(victim.terms))))
    return min(plans, key=lambda option: (not allowance.permits([*gone, *option.victims]), option.cost))
