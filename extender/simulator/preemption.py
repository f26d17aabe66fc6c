"""Whom kube-scheduler would preempt for a pod that fits nowhere."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from extender.engine.fit import nodes
from extender.engine.fit.chain import Fit
from extender.model.objects import Pod
from extender.simulator.cluster import Cluster
from extender.simulator.disruption import budgets_of, standing
from extender.simulator.placement import Placer

_ENOUGH = 10  # Candidates, in a cluster so large that the scheduler too stops at a sample.
_SHIFT = 2**31  # Added to each priority in a sum, so that more victims always cost more.


class Candidate(NamedTuple):
    node: str
    victims: list[Pod]
    broken_budgets: int

    @property
    def cost(self) -> tuple[int, int, int, int]:
        priorities = [victim.priority for victim in self.victims]
        return (
            self.broken_budgets,
            max(priorities),
            sum(priorities) + _SHIFT * len(priorities),
            len(priorities),
        )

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
            if spent[str(budget)] > standing(cluster, budget).allowed:
                found.add(pod.uid)
    return found


def _candidate(cluster: Cluster, placer: Placer, pod: Pod, name: str) -> Candidate | None:
    def fits_without(gone: list[Pod]) -> bool:
        with cluster.cache.supposing(gone=gone):
            return bool(placer.open_among(pod, [name]))

    victims = [each for each in cluster.cache.on_node(name) if each.priority < pod.priority]
    if not victims or not fits_without(victims):
        return None
    victims.sort(key=lambda each: (-each.priority, each.created, each.name))
    protected = _protected(cluster, victims)
    for spared in sorted(victims, key=lambda each: each.uid not in protected):
        rest = [each for each in victims if each is not spared]
        if fits_without(rest):
            victims = rest
    return Candidate(name, victims, sum(each.uid in protected for each in victims)) if victims else None


def may_preempt(cluster: Cluster, pod: Pod) -> bool:
    return pod.may_preempt and pod.priority > min(cluster.cache.priorities, default=pod.priority)


def cheapest(cluster: Cluster, placer: Placer, pod: Pod, fit: Fit, names: Iterable[str]) -> list[Candidate]:
    """The candidates that tie for the best, the likeliest first."""
    found = []
    for name in names:
        node = cluster.nodes[name]
        if nodes.misfit(pod.constraints, node):
            continue
        if not (placer.is_stock(pod) or fit.misfit(node)):
            continue  # The scheduler never preempts on a node that only an extender refuses.
        if candidate := _candidate(cluster, placer, pod, name):
            found.append(candidate)
        if len(found) >= max(_ENOUGH, placer.sample):
            break
    lowest = min((each.cost for each in found), default=None)
    return sorted(
        (each for each in found if each.cost == lowest), key=lambda each: (-each.started, each.node)
    )
