"""Whom kube-scheduler, or the extender, would preempt for a pod that fits nowhere."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from extender.cache.cluster import Cache
from extender.engine.affinity.checks import TooManyCaps
from extender.engine.affinity.filtering import checks_for
from extender.engine.affinity.parties import Parties
from extender.engine.fit import nodes
from extender.engine.fit.chain import Fit
from extender.model.objects import Node, Pod
from extender.simulator.core.budgets import budget_status, budgets_of
from extender.simulator.core.cluster import Cluster
from extender.simulator.simulator import Simulator

_ENOUGH = 10  # Candidates, in a cluster so large that the scheduler too stops at a sample.
_SHIFT = 2**31  # Added to each priority in a sum, so that more victims always cost more.


class Candidate(NamedTuple):
    node: str
    victims: list[Pod]
    broken_budgets: int

    @property
    def cost(self) -> tuple[int, int, int, int]:
        priorities = [victim.priority for victim in self.victims]
        shifted_sum = sum(priorities) + _SHIFT * len(priorities)
        return self.broken_budgets, max(priorities), shifted_sum, len(priorities)

    @property
    def started(self) -> int:
        """When the first of its most important victims began."""
        highest = max(victim.priority for victim in self.victims)
        return min(victim.created for victim in self.victims if victim.priority == highest)


def _protected(cluster: Cluster, pods: list[Pod]) -> set[str]:
    """The UIDs of those whose removal, in this order, would break a budget."""
    spent = Counter[str]()
    found = set()
    for pod in pods:
        for budget in budgets_of(cluster, pod):
            spent[str(budget)] += 1
            if spent[str(budget)] > budget_status(cluster, budget).allowed:
                found.add(pod.uid)
    return found


def _candidate(simulator: Simulator, pod: Pod, name: str, nearby: list[Pod]) -> Candidate | None:
    """As few of the nearby pods as open the node."""

    def fits_without(gone: list[Pod]) -> bool:
        with simulator.cache.supposing(gone=gone):
            return bool(simulator.placer.open_among(pod, [name]))

    victims = [other for other in nearby if other.priority < pod.priority]
    if not victims or not fits_without(victims):
        return None
    victims.sort(key=lambda victim: (-victim.priority, victim.created, victim.name))
    protected = _protected(simulator.cluster, victims)
    for spared in sorted(victims, key=lambda victim: victim.uid not in protected):
        rest = [victim for victim in victims if victim is not spared]
        if fits_without(rest):
            victims = rest
    if not victims:
        return None
    return Candidate(name, victims, len(_protected(simulator.cluster, victims)))


def _blockers_in_domain(cache: Cache, pod: Pod, node: Node) -> list[Pod]:
    parties = Parties(cache)
    found = {}
    with suppress(TooManyCaps):
        for check in checks_for(cache, pod, stock=False):
            for blocker in parties.blockers(check, node.labels.get(check.term.topology_key)):
                found[blocker.uid] = blocker
    return list(found.values())


def _candidate_through_extender(simulator: Simulator, pod: Pod, fit: Fit, node: Node) -> Candidate | None:
    """The scheduler never preempts on a node that only an extender refuses. `--preemption` does."""
    mode = simulator.options.preemption
    nearby = simulator.cache.on_node(node.name)
    if not fit.failed_filter(node):
        if mode == "off":
            return None
        if mode == "domain":
            nearby = _blockers_in_domain(simulator.cache, pod, node)
    candidate = _candidate(simulator, pod, node.name, nearby)
    if candidate and candidate.broken_budgets and mode != "off":
        return None
    return candidate


def cheapest(simulator: Simulator, pod: Pod, fit: Fit, names: Iterable[str]) -> list[Candidate]:
    """The candidates that tie for the best, the likeliest first."""
    found = []
    for name in names:
        node = simulator.cluster.nodes[name]
        if nodes.failed_filter(pod.constraints, node):
            continue
        if simulator.placer.is_stock(pod):
            candidate = _candidate(simulator, pod, name, simulator.cache.on_node(name))
        else:
            candidate = _candidate_through_extender(simulator, pod, fit, node)
        if candidate:
            found.append(candidate)
        if len(found) >= max(_ENOUGH, simulator.placer.sample):
            break
    lowest = min((candidate.cost for candidate in found), default=None)
    best = [candidate for candidate in found if candidate.cost == lowest]
    return sorted(best, key=lambda candidate: (-candidate.started, candidate.node))
