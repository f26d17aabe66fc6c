"""Topology spread constraints."""

from collections.abc import Collection, Mapping, Sequence, Set
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from extender.cache.cluster import Cache
from extender.cache.differences import Difference
from extender.cache.label_index import bump
from extender.cache.tallies import Tally
from extender.cache.topology import Topology
from extender.engine.fit import nodes
from extender.engine.fit.failed_filter import FailedFilter, Filter
from extender.model.needs import NodeConstraints, Spread
from extender.model.objects import Node, Pod
from extender.model.terms import Selection
from extender.model.words import some

REASON = "node(s) didn't match pod topology spread constraints"
_MAX_DOMAINS_SHOWN = 6


def selection_of(spread: Spread, pod: Pod) -> Selection:
    """Merging matchLabelKeys once more changes nothing where the API server has done it."""
    selector = spread.selector
    if selector is not None and spread.match_label_keys:
        selector = selector.with_own("In", spread.match_label_keys, pod.labels)
    return Selection(selector, frozenset({pod.namespace}), ignore_terminating=True)


class _Members(NamedTuple):
    """The nodes that form a constraint's domains."""

    names: Set[str]
    domains: Set[str]
    left_out: Set[str]  # The other nodes that have its key.


def _members_among(topology: Topology, key: str, names: Set[str]) -> _Members:
    domain_of = topology.domain_of(key)
    return _Members(names, set(map(domain_of.__getitem__, names)), domain_of.keys() - names)


def _members_by_labels(
    topology: Topology, spread: Spread, constraints: NodeConstraints, keys: tuple[str, ...]
) -> _Members:
    key = spread.topology_key
    selects_nodes = spread.honour_affinity and constraints.selects_nodes
    if keys == (key,) and not selects_nodes:
        return _Members(topology.domain_of(key).keys(), topology.domains(key).keys(), frozenset())
    affinity = (constraints.node_selector, constraints.node_affinity) if selects_nodes else None
    memo_key = "members", key, keys, affinity
    if memo_key not in topology.by_labels:
        names = set(topology.nodes)
        if selects_nodes:
            names = set(chain.from_iterable(nodes.admitted(constraints, topology)))
        for needed in keys:
            names &= topology.domain_of(needed).keys()
        topology.by_labels[memo_key] = _members_among(topology, key, names)
    found: _Members = topology.by_labels[memo_key]
    return found


def _members(
    topology: Topology, spread: Spread, constraints: NodeConstraints, keys: tuple[str, ...]
) -> _Members:
    members = _members_by_labels(topology, spread, constraints, keys)
    if not (spread.honour_taints and topology.tainted):
        return members
    memo_key = "members", spread, constraints, keys
    if memo_key not in topology.by_taints:
        names = members.names - nodes.tainted_against(constraints, topology)
        topology.by_taints[memo_key] = _members_among(topology, spread.topology_key, names)
    found: _Members = topology.by_taints[memo_key]
    return found


def _counts(tally: Tally | Difference, key: str, members: _Members, topology: Topology) -> Mapping[str, int]:
    """By domain, the pods that stand on members."""
    everywhere = tally.counts(key)
    if not members.left_out:
        return everywhere
    counts = dict(everywhere)
    by_node = tally.by_node
    domain_of = topology.domain_of(key)
    for name in by_node.keys() & members.left_out:
        bump(counts, domain_of[name], -by_node[name])
    return counts


class Skew:
    """One constraint's counts. It is good until the next change to the cache."""

    def __init__(self, cache: Cache, pod: Pod, spread: Spread, keys: tuple[str, ...]) -> None:
        self.spread = spread
        self.selection = selection_of(spread, pod)
        self._cache = cache
        selector = self.selection.selector
        members = _members(cache.topology, spread, pod.constraints, keys)
        self.domains: Collection[str] = members.domains
        self.itself = int(selector is not None and selector.matches(pod.labels))
        self.counts: Mapping[str, int] = {}
        self._counts_pods = selector is not None and bool(selector.requirements)
        if self._counts_pods:
            tally = cache.tally((self.selection,))
            self.counts = _counts(tally, spread.topology_key, members, cache.topology)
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

    def excess(self, count: int) -> int:
        """By how many pods a domain that has so many is over maxSkew."""
        return max(0, count - self.least - self.spread.max_skew)

    def refuses(self, node: Node, nominated: Sequence[Pod] = ()) -> bool:
        domain = node.labels.get(self.spread.topology_key)
        return domain is None or self.of(domain, nominated) > self.spread.max_skew

    def refusal_of(self, node: Node) -> FailedFilter:
        key = self.spread.topology_key
        if key not in node.labels:
            return FailedFilter("spread", (f"{REASON} (missing required label)",), lambda: f"no label {key}")
        return FailedFilter("spread", (REASON,), lambda: self.in_words)

    @cached_property
    def in_words(self) -> str:
        """Thousands of nodes may be refused with the same words."""
        ordered = sorted(self.domains, key=lambda domain: (self.counts.get(domain, 0), domain))
        counts = (f"{domain}: {self.counts.get(domain, 0)}" for domain in ordered)
        text = f"{self.spread}: {some(counts, _MAX_DOMAINS_SHOWN)}"
        if len(ordered) < self.spread.min_domains:
            text += f", fewer domains than minDomains {self.spread.min_domains}"
        return text


def broken(cache: Cache, pod: Pod) -> list[Skew]:
    """The required constraints of a running pod whose domain has more than maxSkew over the emptiest."""
    if not pod.needs.spread or not cache.counts(pod) or pod.deletion_timestamp:
        return []
    labels = cache.topology.nodes[pod.node].labels
    domains = ((skew, labels.get(skew.spread.topology_key, "")) for skew in skews(cache, pod))
    return [skew for skew, domain in domains if skew.excess(skew.counts.get(domain, 0))]


def skews(cache: Cache, pod: Pod, *, required: bool = True) -> list[Skew]:
    constraints = [constraint for constraint in pod.needs.spread if constraint.required == required]
    keys = tuple(sorted({constraint.topology_key for constraint in constraints}))
    return [Skew(cache, pod, constraint, keys) for constraint in constraints]


def prepare(found: list[Skew]) -> Filter | None:
    if not found:
        return None

    def check(node: Node, nominated: Sequence[Pod]) -> FailedFilter | None:
        for skew in found:
            if skew.refuses(node, nominated):
                return skew.refusal_of(node)
        return None

    return check
