"""Nodes in groups that stay current, so that one node's change does not cost a pass over all of them."""

from bisect import bisect_left, insort
from collections.abc import Callable, Hashable, Iterable

from extender.model.objects import Node


class NodeGroups:
    """`group_of` may read only a node's name and labels. It gives None for a node that is left out."""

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
