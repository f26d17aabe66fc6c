"""Sets of nodes as integers, one bit a node: thousands of waiting pods each keep several."""

from collections.abc import Iterable

from cachetools import LRUCache

from extender.cache.topology import Topology
from extender.engine.fit.nodes import eligible
from extender.model.needs import NodeConstraints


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
        digits = bytearray(b"0" * (len(self._names) + 1))  # The last one takes the unknown names.
        position = self._position.get
        for name in names:
            digits[position(name, -1)] = 49
        return int(b"0" + digits[-2::-1], 2)

    def names(self, mask: int) -> set[str]:
        return {name for name, digit in zip(self._names, bin(mask)[:1:-1], strict=False) if digit == "1"}

    def eligible(self, constraints: NodeConstraints) -> int:
        if constraints not in self._eligible:
            self._eligible[constraints] = self.mask(eligible(constraints, self._topology))
        return self._eligible[constraints]
