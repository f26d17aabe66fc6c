"""How many pods a selection selects, by node and by domain."""

from collections.abc import Callable, Mapping

from cachetools import LRUCache

from extender.cache.label_index import bump
from extender.cache.topology import Topology
from extender.model.objects import Node
from extender.model.terms import Selection

Selections = tuple[Selection, ...]
_NOWHERE: Mapping[str, int] = {}


class Tally:
    """The pods that every one of some selections selects."""

    __slots__ = ("_by_key", "_topology", "by_node", "counted", "selections", "total", "weight")

    def __init__(self, selections: Selections, topology: Topology, by_node: Mapping[str, int]) -> None:
        self.selections = selections
        self.by_node = {name: count for name, count in by_node.items() if count and name in topology.nodes}
        self.counted = sum(self.by_node.values())
        self.total = sum(by_node.values())  # With pending pods too.
        self.weight = 1 + sum(selection.size for selection in selections) // 8
        self._topology = topology
        self._by_key: dict[str, dict[str, int]] = {}

    def counts(self, key: str) -> Mapping[str, int]:
        """By domain. It is good until the next change to the index."""
        if key in self._by_key:
            return self._by_key[key]
        domain_of = self._topology.domain_of(key)
        if not domain_of:
            return _NOWHERE
        counts: dict[str, int] = {}
        for name, count in self.by_node.items():
            domain = domain_of.get(name)
            if domain is not None:
                counts[domain] = counts.get(domain, 0) + count
        self._by_key[key] = counts
        return counts

    def add(self, node: Node | None, change: int) -> None:
        self.total += change
        if node is not None:
            self.counted += change
            bump(self.by_node, node.name, change)
            for key, counts in self._by_key.items():
                if key in node.labels:
                    bump(counts, node.labels[key], change)


class Tallies(LRUCache[Selections, Tally]):
    """Bounded by the size of the selections, which is what keeping them current costs."""

    def __init__(self, size: int, evicted: Callable[[Tally], None]) -> None:
        super().__init__(size, getsizeof=lambda tally: min(tally.weight, size))
        self._evicted = evicted

    def popitem(self) -> tuple[Selections, Tally]:
        key, tally = super().popitem()
        self._evicted(tally)
        return key, tally
