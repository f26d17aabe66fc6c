"""What the informers' events and lists do to the cache and to placements."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator
from typing import Generic, TypeVar

from msgspec import Raw

from extender.model.decoding import InputError, field_error
from extender.model.objects import Namespace, Node, Pod
from extender.model.read_objects import PodReader, read_namespace, read_node
from extender.scheduling.placement import Why
from extender.scheduling.state import State

log = logging.getLogger(__name__)

T = TypeVar("T", Pod, Node, Namespace)


class Feed(ABC, Generic[T]):
    """A reflector's sink. Objects are parsed before the lock is taken."""

    resource: str

    def __init__(self, state: State) -> None:
        self._state = state
        self._cache = state.cache
        self._filled = False
        self._unreadable = state.metrics.unreadable.labels(self.resource)
        self._events = {
            True: state.metrics.events.labels(self.resource, "applied"),
            False: state.metrics.events.labels(self.resource, "skipped"),
        }
        state.metrics.relists.labels(self.resource)

    @abstractmethod
    def _read(self, item: Raw) -> T: ...

    @abstractmethod
    def _keys(self) -> Collection[str]: ...

    @abstractmethod
    def _put(self, value: T) -> bool: ...

    @abstractmethod
    def _remove(self, key: str) -> bool: ...

    def _key(self, value: T) -> str:
        return value.name

    def _is_current(self, value: T) -> bool:
        """True spares keeping it until the end of a list."""
        return False

    def _parsed(self, items: Iterable[Raw]) -> Iterator[T]:
        for item in items:
            try:
                yield self._read(item)
            except InputError as error:
                self._unreadable.inc()
                log.warning("Skipped one of the %s: %s", self.resource, error)

    def _store(self, value: T) -> bool:
        changed = self._put(value)
        if changed and value.problems:
            self._unreadable.inc()
            name = value if isinstance(value, Pod) else value.name
            log.warning("Cannot read all of %s %s: %s", self.resource[:-1], name, "; ".join(value.problems))
        return changed

    def apply(self, item: Raw, *, deleted: bool) -> None:
        for value in self._parsed([item]):
            with self._state.lock:
                changed = self._remove(self._key(value)) if deleted else self._store(value)
            self._events[changed].inc()

    def replace(self, pages: Iterable[list[Raw]]) -> None:
        """Once the cache is in use, all that a list changes becomes visible in one step."""
        # Taken before the request: a pod reserved while the list is read may be too new to be in it.
        with self._state.lock:
            absent = dict.fromkeys(self._keys())
        changed: list[T] = []
        for page in pages:
            values = list(self._parsed(page))
            for value in values:
                absent.pop(self._key(value), None)
            with self._state.lock:
                if self._filled:
                    changed += [value for value in values if not self._is_current(value)]
                else:
                    for value in values:
                        self._store(value)
        with self._state.lock:
            for key in absent:
                self._remove(key)
            for value in changed:
                self._store(value)
        self._filled = True

    def progressed(self) -> None:
        pass


class NamespaceFeed(Feed[Namespace]):
    resource = "namespaces"

    def _read(self, item: Raw) -> Namespace:
        return read_namespace(item)

    def _keys(self) -> Collection[str]:
        return self._cache.namespaces

    def _put(self, value: Namespace) -> bool:
        return self._cache.put_namespace(value)

    def _remove(self, key: str) -> bool:
        return self._cache.remove_namespace(key)


class NodeFeed(Feed[Node]):
    resource = "nodes"

    def _read(self, item: Raw) -> Node:
        return read_node(item)

    def _keys(self) -> Collection[str]:
        return self._cache.topology.nodes

    def _put(self, value: Node) -> bool:
        return self._cache.put_node(value)

    def _remove(self, key: str) -> bool:
        return self._cache.remove_node(key)


class PodFeed(Feed[Pod]):
    resource = "pods"

    def __init__(self, state: State, reader: PodReader) -> None:
        super().__init__(state)
        self._reader = reader

    def _read(self, item: Raw) -> Pod:
        pod = self._reader.read(item)
        if not pod.uid:
            raise field_error("metadata.uid", f"missing in {pod}")
        return pod

    def _key(self, value: Pod) -> str:
        return value.uid

    def _keys(self) -> Collection[str]:
        return self._cache.pods

    def _is_current(self, value: Pod) -> bool:
        return value.uid not in self._cache.reserved and self._cache.pods.get(
            value.uid
        ) == self._cache.admitted(value)

    def _put(self, value: Pod) -> bool:
        if value.finished:
            return self._remove(value.uid)
        namesake = self._cache.find(value.namespace, value.name)
        if namesake is not None and namesake.uid != value.uid:
            self._remove(namesake.uid)
        if value.node:
            self._state.placements.shown_bound(value.uid)
            self._cache.unhold(value.uid)
        return self._cache.put_pod(value)

    def _remove(self, key: str) -> bool:
        state, pod = self._state, self._cache.pods.get(key)
        # Another scheduler's pods come and go without a line in our log.
        if pod is None or pod.scheduler in state.schedulers or key in state.placements.reservations:
            state.placements.reset(key, Why.POD_GONE)
        state.waiting.forget(key)
        self._cache.unhold(key)
        self._cache.remove_pod(key)
        return pod is not None

    def progressed(self) -> None:
        with self._state.lock:
            self._state.watch_progressed.notify_all()
