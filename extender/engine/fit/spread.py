"""Topology spread constraints."""

from collections.abc import Collection, Mapping, Sequence

from extender.cache.cluster import Cache
from extender.cache.topology import Topology
from extender.engine.fit import nodes
from extender.engine.fit.failed_filter import FailedFilter, Filter
from extender.model.needs import NodeConstraints, Spread
from extender.model.objects import Node, Pod
from extender.model.selectors import Requirement, Selector
from extender.model.terms import Selection

REASON = "node(s) didn't match pod topology spread constraints"
_MAX_DOMAINS_SHOWN = 6


def selection_of(spread: Spread, pod: Pod) -> Selection:
    """Merging matchLabelKeys once more changes nothing where the API server has done it."""
    selector = spread.selector
    if selector is not None and spread.match_label_keys:
        own = [
            Requirement(key, "In", (pod.labels[key],)) for key in spread.match_label_keys if key in pod.labels
        ]
        selector = Selector.of([*selector.requirements, *own])
    return Selection(selector, frozenset({pod.namespace}), ignore_terminating=True)


def _is_member(node: Node, spread: Spread, constraints: NodeConstraints, keys: tuple[str, ...]) -> bool:
    if spread.honour_affinity and not nodes.matches(constraints, node):
        return False
    if spread.honour_taints and nodes.untolerated(constraints, node):
        return False
    return all(key in node.labels for key in keys)


def _members(
    topology: Topology, spread: Spread, constraints: NodeConstraints, keys: tuple[str, ...]
) -> tuple[set[str], set[str]]:
    """The nodes that form domains, and those domains."""
    affinity = (constraints.node_selector, constraints.node_affinity) if spread.honour_affinity else None
    tolerations = constraints.tolerations if spread.honour_taints else None
    memo = topology.by_taints if spread.honour_taints else topology.by_labels
    key = spread.topology_key, keys, affinity, tolerations
    if key not in memo:
        names = {name for name, node in topology.nodes.items() if _is_member(node, spread, constraints, keys)}
        domain_of = topology.domain_of(spread.topology_key)
        memo[key] = names, {domain_of[name] for name in names}
    found: tuple[set[str], set[str]] = memo[key]
    return found


class Skew:
    """One constraint's counts. It is good until the next change to the cache."""

    def __init__(self, cache: Cache, pod: Pod, spread: Spread, keys: tuple[str, ...]) -> None:
        self.spread = spread
        self.selection = selection_of(spread, pod)
        self._cache = cache
        selector = self.selection.selector
        domain_of = cache.topology.domain_of(spread.topology_key)
        names, domains = _members(cache.topology, spread, pod.constraints, keys)
        self.domains: Collection[str] = domains
        self.itself = int(selector is not None and selector.matches(pod.labels))
        self.counts: Mapping[str, int] = {}
        self._counts_pods = selector is not None and bool(selector.requirements)
        if self._counts_pods and len(names) == len(domain_of):
            self.counts = cache.tally((self.selection,)).counts(spread.topology_key)
        elif self._counts_pods:
            counts: dict[str, int] = {}
            self.counts = counts
            for name, count in cache.tally((self.selection,)).by_node.items():
                if name in names:
                    counts[domain_of[name]] = counts.get(domain_of[name], 0) + count
        self.least = self._least(self.counts)

    def _least(self, counts: Mapping[str, int]) -> int:
        if len(counts) < len(self.domains) or len(self.domains) < self.spread.min_domains:
            return 0
        return min(counts.values(), default=0)

    def of(self, domain: str, nominated: Sequence[Pod] = ()) -> int:
        count = self.counts.get(domain, 0)
        skew = count + self.itself - self.least
        if not (nominated and self._counts_pods):
            return skew
        # The scheduler judges a node both with and without the pods that are nominated to it.
        extra = sum(self._cache.selects(self.selection, nominee) for nominee in nominated)
        if not extra:
            return skew
        count += extra
        least = self._least({**self.counts, domain: count})
        return max(skew, count + self.itself - least)

    def refuses(self, node: Node, nominated: Sequence[Pod] = ()) -> bool:
        domain = node.labels.get(self.spread.topology_key)
        return domain is None or self.of(domain, nominated) > self.spread.max_skew

    def __str__(self) -> str:
        ordered = sorted(self.domains, key=lambda domain: (self.counts.get(domain, 0), domain))
        shown = [f"{domain}: {self.counts.get(domain, 0)}" for domain in ordered[:_MAX_DOMAINS_SHOWN]]
        text = f"{self.spread}: {', '.join(shown)}"
        if len(ordered) > len(shown):
            text += f" and {len(ordered) - len(shown)} more"
        if len(ordered) < self.spread.min_domains:
            text += f", fewer domains than minDomains {self.spread.min_domains}"
        return text


def broken(cache: Cache, pod: Pod) -> list[Skew]:
    """The required constraints of a running pod whose domain has more than maxSkew over the emptiest."""
    if not pod.needs.spread or not cache.counts(pod) or pod.deletion_timestamp:
        return []
    labels = cache.topology.nodes[pod.node].labels
    found = []
    for skew in skews(cache, pod, [constraint for constraint in pod.needs.spread if constraint.required]):
        if skew.counts.get(labels.get(skew.spread.topology_key, ""), 0) - skew.least > skew.spread.max_skew:
            found.append(skew)
    return found


def skews(cache: Cache, pod: Pod, constraints: Sequence[Spread]) -> list[Skew]:
    keys = tuple(sorted({constraint.topology_key for constraint in constraints}))
    return [Skew(cache, pod, constraint, keys) for constraint in constraints]


def prepare(cache: Cache, pod: Pod) -> Filter | None:
    required = [constraint for constraint in pod.needs.spread if constraint.required]
    if not required:
        return None
    found = skews(cache, pod, required)
    described: dict[Skew, str] = {}

    def describe(skew: Skew) -> str:
        """Thousands of nodes may be refused with the same words."""
        if skew not in described:
            described[skew] = str(skew)
        return described[skew]

    def failed_filter(skew: Skew, domain: str | None) -> FailedFilter:
        if domain is None:
            label = skew.spread.topology_key
            return FailedFilter(
                "spread", (f"{REASON} (missing required label)",), lambda: f"no label {label}"
            )
        return FailedFilter("spread", (REASON,), lambda: describe(skew))

    def check(node: Node, nominated: Sequence[Pod]) -> FailedFilter | None:
        for skew in found:
            if skew.refuses(node, nominated):
                return failed_filter(skew, node.labels.get(skew.spread.topology_key))
        return None

    return check
