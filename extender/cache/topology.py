"""Nodes by label, so that whole domains are judged with set operations."""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Set
from typing import Any

from cachetools import LRUCache

from extender.cache.label_index import bump
from extender.model.objects import Node, Taint


class _Groups:
    """Kept current, so that one node's change does not cost a pass over all of them.

    `group_of` may read only a node's name and labels. It gives None for a node that is left out.
    """

    def __init__(self, group_of: Callable[[Node], Hashable], nodes: Iterable[Node]) -> None:
        self.names: dict[Hashable, list[str]] = {}  # Each list is sorted, and none is empty.
        self._group_of = group_of
        for node in sorted(nodes, key=lambda node: node.name):
            self.add(node)

    def add(self, node: Node) -> None:
        group = self._group_of(node)
        if group is not None:
            insort(self.names.setdefault(group, []), node.name)

    def remove(self, node: Node) -> None:
        group = self._group_of(node)
        if group is None:
            return
        names = self.names[group]
        del names[bisect_left(names, node.name)]
        if not names:
            del self.names[group]


class Topology:
    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        self._members: dict[str, dict[str, set[str]]] = {}  # key -> domain -> nodes
        self._domain_of: dict[str, dict[str, str]] = {}  # key -> node -> domain
        self.tainted: dict[tuple[Taint, ...], set[str]] = {}  # The nodes that have just these taints.
        self.down: set[str] = set()  # The nodes that no kubelet acts for.
        self.images: Counter[str] = Counter()  # How many nodes hold each.
        self._groups: LRUCache[Hashable, _Groups] = LRUCache(64)
        # For results that depend only on nodes' labels, or on taints too. Changes empty them.
        self.by_labels: LRUCache[Hashable, Any] = LRUCache(64)
        self.by_taints: LRUCache[Hashable, Any] = LRUCache(64)

    def _note_taints(self, name: str, old: tuple[Taint, ...], new: tuple[Taint, ...]) -> None:
        if old == new:
            return
        self.by_taints.clear()
        if old:
            self.tainted[old].remove(name)
            if not self.tainted[old]:
                del self.tainted[old]
        if new:
            self.tainted.setdefault(new, set()).add(name)

    def put(self, node: Node) -> None:
        old = self.nodes.get(node.name)
        if old and old.labels == node.labels and old.images == node.images:
            self._note_taints(node.name, old.taints, node.taints)
        else:
            self.remove(node.name)
            self._add(node)
        self.nodes[node.name] = node
        if node.is_down:
            self.down.add(node.name)
        else:
            self.down.discard(node.name)

    def _add(self, node: Node) -> None:
        self._note_taints(node.name, (), node.taints)
        for key, value in node.labels.items():
            self._members.setdefault(key, {}).setdefault(value, set()).add(node.name)
            self._domain_of.setdefault(key, {})[node.name] = value
        self.images.update(image for image, _ in node.images)
        for groups in self._groups.values():
            groups.add(node)

    def remove(self, name: str) -> None:
        for memo in (self.by_labels, self.by_taints):
            if memo:  # Clearing an empty one is not free, and a list of nodes comes here for each.
                memo.clear()
        node = self.nodes.pop(name, None)
        if node is None:
            return
        self._note_taints(name, node.taints, ())
        self.down.discard(name)
        for key, value in node.labels.items():
            domains = self._members[key]
            domains[value].remove(name)
            del self._domain_of[key][name]
            if not domains[value]:
                del domains[value]
            if not domains:
                del self._members[key], self._domain_of[key]
        for image, _ in node.images:
            bump(self.images, image, -1)
        for groups in self._groups.values():
            groups.remove(node)

    def grouped(self, question: Hashable, group_of: Callable[[Node], Hashable]) -> list[list[str]]:
        """Sorted names, good until the next change. The same question must come with the same `group_of`."""
        if question not in self._groups:
            self._groups[question] = _Groups(group_of, self.nodes.values())
        return sorted(self._groups[question].names.values())

    def label_keys(self) -> Collection[str]:
        return self._members.keys()

    def domains(self, key: str) -> Mapping[str, Set[str]]:
        return self._members.get(key, {})

    def members_in_order(self, key: str, domain: str) -> list[str]:
        members = self._members[key][domain]
        if len(members) < 32:
            return sorted(members)
        if (key, domain) not in self.by_labels:
            self.by_labels[key, domain] = sorted(members)
        ordered: list[str] = self.by_labels[key, domain]
        return ordered

    def domain_of(self, key: str) -> Mapping[str, str]:
        return self._domain_of.get(key, {})

    def within(self, key: str, domains: Collection[str] | None, among: set[str]) -> set[str]:
        """Those of `among` that stand in one of the domains. None means any domain of this key."""
        domain_of = self.domain_of(key)
        if domains is None:
            return domain_of.keys() & among
        if len(domains) * 3 > len(among):
            return {name for name in among if domain_of.get(name) in domains}
        members = self.domains(key)
        found: set[str] = set()
        for domain in domains:
            if domain in members:
                found |= among & members[domain]
        return found
