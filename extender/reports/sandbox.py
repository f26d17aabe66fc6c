"""Changes to a cache that can all be taken back."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from extender.cache.cluster import Cache
from extender.cache.objects import Key, Named
from extender.model.objects import Node, Pod


class Sandbox:
    def __init__(self, cache: Cache) -> None:
        self.cache = cache
        self._undo: list[Callable[[], object]] = []
        self._pods: dict[str, Pod | None] = {}  # As they were when the current trial began.

    @contextmanager
    def trial(self) -> Iterator[None]:
        outer, self._undo, self._pods = (self._undo, self._pods), [], {}
        try:
            yield
        finally:
            for uid, pod in self._pods.items():
                self.cache.swap(uid, pod)
            for undo in reversed(self._undo):
                undo()
            self._undo, self._pods = outer

    def put(self, pod: Pod) -> Pod:
        self._pods.setdefault(pod.uid, self.cache.swap(pod.uid, pod))
        return pod

    def remove(self, pod: Pod) -> None:
        self._pods.setdefault(pod.uid, self.cache.swap(pod.uid, None))

    def put_node(self, node: Node) -> None:
        old = self.cache.topology.nodes.get(node.name)
        self._undo.append(
            partial(self.cache.put_node, old) if old else partial(self.cache.remove_node, node.name)
        )
        self.cache.put_node(node)

    def put_object(self, kind: str, key: Key, new: Named | None) -> None:
        """A kind that the input lacks stays unknown."""
        if self.cache.objects.knows(kind):
            self._undo.append(
                partial(self.cache.objects.swap, kind, key, self.cache.objects.swap(kind, key, new))
            )
