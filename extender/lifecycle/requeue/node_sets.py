"""Sets of nodes as integers, one bit a node: thousands of waiting pods each keep several."""

from collections.abc import Iterable

from cachetools import LRUCache

from extender.cache.topology import Topology
from extender.engine.fit.nodes import eligible
from extender.model.needs import NodeConstraints

_ONE = ord("1")


class NodeSets:
    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        self._position: dict[str, int] = {}
        self._names: list[str] = []
        self._free: list[int] = []
        self._eligible: LRUCache[NodeConstraints, int] = LRUCache(256)
        for name in topology.nodes:
            self.changed(name)

    def changed(self, name: str) -> int:
        """The node's bit. After a removal the bit goes to the next new node, so clear it everywhere."""
        self._eligible.clear()
        if name not in self._position:
            if not self._free:
                self._free.append(len(self._names))
                self._names.append("")
            self._position[name] = self._free.pop()
            self._names[self._position[name]] = name
        bit = self.bit(name)
        if name not in self._topology.nodes:
            self._free.append(self._position.pop(name))
        return bit

    def bit(self, name: str) -> int:
        return 1 << self._position[name] if name in self._position else 0

    def mask(self, names: Iterable[str]) -> int:
        # One binary digit for each node, the lowest first. That is much faster than to set bit after bit.
        digits = bytearray(b"0" * len(self._names))
        for name in names:
            position = self._position.get(name)
            if position is not None:
                digits[position] = _ONE
        digits.reverse()
        return int(digits or b"0", 2)

    def names(self, mask: int) -> set[str]:
        lowest_first = reversed(f"{mask:b}")
        return {name for name, digit in zip(self._names, lowest_first, strict=False) if digit == "1"}

    def eligible(self, constraints: NodeConstraints) -> int:
        if constraints not in self._eligible:
            self._eligible[constraints] = self.mask(eligible(constraints, self._topology))
        return self._eligible[constraints]
