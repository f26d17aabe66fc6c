"""How well a running pod is placed."""

from math import inf
from typing import NamedTuple

from extender.cache.cluster import Cache
from extender.engine.affinity.audit import broken
from extender.engine.affinity.filtering import without_itself
from extender.engine.affinity.scoring import Scoring, contributions, sums
from extender.engine.fit import nodes, spread
from extender.model.objects import Pod

_SOFT_SPREAD_WEIGHT = 100
_PREFERENCES_ONLY = Scoring(hard_pod_affinity_weight=0)


class PlacementCost(NamedTuple):
    """All that depends on where one pod stands. Less is better, and the earlier fields count first."""

    broken_terms: int
    excess_skew: int
    unmet_preferences: int

    @property
    def required(self) -> tuple[int, int]:
        return self.broken_terms, self.excess_skew


def broken_rules(cache: Cache, pod: Pod) -> list[str]:
    """The required rules that would not let a running pod onto its node."""
    terms = [str(term) for term, _ in broken(cache, pod) if not term.trial]
    return terms + [str(skew.spread) for skew in spread.broken(cache, pod)]


def preferences(pod: Pod) -> list[str]:
    found = [str(term) for term in pod.terms if not term.required]
    found += [str(constraint) for constraint in pod.needs.spread if not constraint.required]
    return found + [f"preferred node affinity to {term}" for _, term in pod.constraints.preferences]


def preference_score(cache: Cache, pod: Pod) -> int:
    """What the preferences of the pod, and those about it, make of its node."""
    node = cache.topology.nodes[pod.node]
    with without_itself(cache, pod):
        terms = sums(contributions(cache, pod, _PREFERENCES_ONLY), {pod.node}, [cache.topology])
        crowding = 0
        for skew in spread.skews(cache, pod, required=False):
            domain = node.labels.get(skew.spread.topology_key)
            if domain is not None:
                crowding += skew.counts.get(domain, 0)
            else:  # A node without the key is no empty domain.
                crowding += max(skew.counts.values(), default=0) + 1
    return terms.get(pod.node, 0) + nodes.preference(pod.constraints, node) - _SOFT_SPREAD_WEIGHT * crowding


def best_possible_score(cache: Cache, pod: Pod) -> float:
    """No node gets a higher `preference_score`. Attraction has no such bound."""
    if any(term.weight > 0 for term in (*pod.terms, *cache.terms_selecting(pod))):
        return inf
    return sum(weight for weight, _ in pod.constraints.preferences)


def _owners_in_reach(cache: Cache, pod: Pod, places: tuple[str, ...]) -> set[str]:
    """Those whose required terms select the pod, and can tell these nodes apart."""
    found = set()
    for term in cache.terms_selecting(pod):
        owners = cache.owners[term].uids
        if term.required and term.anti and not term.out_of:
            domain_of = cache.topology.domain_of(term.topology_key)
            near = {domain_of.get(name) for name in places}
            found |= {uid for uid in owners if domain_of.get(cache.pods[uid].node) in near}
        elif term.required:
            found.update(owners)
    return found


def cost(cache: Cache, pod: Pod, places: tuple[str, ...]) -> PlacementCost:
    """To be compared with the cost on another of the `places`."""
    concerned = cache.known(_owners_in_reach(cache, pod, places) | {pod.uid})
    terms = sum(not term.trial for other in concerned for term, _ in broken(cache, other))
    excess = sum(skew.excess(count) for skew in spread.skews(cache, pod) for count in skew.counts.values())
    return PlacementCost(terms, excess, -preference_score(cache, pod))
