"""A cache that watches keep up to date. It changes only when its owner asks, so a play sees one state."""

import queue
import threading
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec import Raw

from extender.cache.cluster import Cache
from extender.model.errors import InputError
from extender.model.kinds import KINDS
from extender.model.objects import Pod
from extender.operations.executor import Stop
from extender.readers.by_kind import READERS
from extender.readers.objects import PodReader, read_namespace, read_node

if TYPE_CHECKING:
    from extender.kube.api import Api

_MAX_STALENESS = 15.0  # A watch that lives is heard from within a third of this.
_FIRST_LIST = 300.0


class _Follower:
    """Hears one resource's reflector, on that one's thread, and queues what it must do to the cache."""

    def __init__(self, resource: str, cluster: "LiveCluster", read: Callable[[Raw], Any]) -> None:
        self.resource = resource
        self.kind = KINDS[resource]
        self.heard_at = float("-inf")  # As of the changes that the cache has.
        self.is_absent = False  # The cluster lacks the kind's definition.
        self._cluster = cluster
        self._read = read

    def _hear(self, at: float) -> None:
        self.heard_at = at

    def _values(self, items: Iterable[Raw]) -> list[Any]:
        values = []
        for item in items:
            try:
                values.append(self._read(item))
            except InputError as error:
                self._cluster.later(self._cluster.note_unreadable, self.kind.name, str(error))
        return values

    def replace(self, pages: Iterable[tuple[list[Raw], int]]) -> None:
        values = self._values(item for page, _ in pages for item in page)
        self._cluster.later(self._cluster.replace, self.kind.name, values)
        self._cluster.later(self._hear, time.monotonic())

    def apply(self, item: Raw | None, version: int = 0, *, deleted: bool = False, age: float = 0) -> None:
        for value in self._values([item] if item else []):
            self._cluster.later(self._cluster.remove if deleted else self._cluster.put, self.kind.name, value)
        self._cluster.later(self._hear, time.monotonic() - age)

    def failed(self, status: int) -> None:
        self.is_absent = status == 404 and self.kind.is_custom
        self._cluster.later(self._hear, float("inf") if self.is_absent else float("-inf"))


def _nobody_listens(old: Pod | None, new: Pod | None) -> None:
    """Until someone does."""


class LiveCluster:
    def __init__(self, api: "Api", reader: PodReader, cache: Cache) -> None:
        self.cache = cache
        self.on_pod_change: Callable[[Pod | None, Pod | None], None] = _nobody_listens
        self._api = api
        self._changes: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        readers: dict[str, Callable[..., Any]] = {
            **READERS,
            "Pod": reader.read,
            "Node": read_node,
            "Namespace": read_namespace,
        }
        self._followers = [_Follower(resource, self, readers[kind.name]) for resource, kind in KINDS.items()]
        self._values: dict[str, dict[Any, Any]] = {kind.name: {} for kind in KINDS.values()}

    def later(self, change: Callable[..., None], *arguments: Any) -> None:
        """For other threads."""
        self._changes.put(partial(change, *arguments))

    @staticmethod
    def _key(value: Any) -> Any:
        return value.uid if isinstance(value, Pod) else (getattr(value, "namespace", ""), value.name)

    def put(self, kind: str, value: Any) -> None:
        old = self._values[kind].get(self._key(value))
        self._values[kind][self._key(value)] = value
        if kind == "Pod":
            self.cache.put_pod(value)
            self.on_pod_change(old, value)
        elif kind == "Node":
            self.cache.put_node(value)
        elif kind == "Namespace":
            self.cache.put_namespace(value)
        else:
            self.cache.put_object(kind, self._key(value), value)

    def remove(self, kind: str, value: Any) -> None:
        old = self._values[kind].pop(self._key(value), None)
        if kind == "Pod":
            self.cache.remove_pod(value.uid)
            self.on_pod_change(old, None)
        elif kind == "Node":
            self.cache.remove_node(value.name)
        elif kind == "Namespace":
            self.cache.remove_namespace(value.name)
        else:
            self.cache.put_object(kind, self._key(value), None)

    def replace(self, kind: str, values: list[Any]) -> None:
        for key in self._values[kind].keys() - set(map(self._key, values)):
            self.remove(kind, self._values[kind][key])
        for value in values:
            self.put(kind, value)

    def note_unreadable(self, kind: str, problem: str) -> None:
        self.cache.objects.withheld[kind] = f"a {kind} cannot be read ({problem})"

    def pod(self, uid: str) -> Pod | None:
        """With its latest resourceVersion, which the cache does not keep when nothing else has changed."""
        return self._values["Pod"].get(uid)

    def _follow(self, follower: _Follower) -> None:
        from extender.kube.reflector import Reflector  # The Kubernetes client takes half a second to import.

        reflector = Reflector(self._api, follower.resource, follower, _MAX_STALENESS)
        while not follower.is_absent:
            reflector.step()

    def catch_up(self, seconds: float = 0) -> None:
        """Takes in all that the watches have seen, after waiting this long for them to see anything."""
        try:
            self._changes.get(timeout=seconds)()
        except queue.Empty:
            return
        finally:
            self.cache.objects.taken_at = int(time.time())
        for _ in range(self._changes.qsize()):
            self._changes.get()()

    def wait_until(self, is_so: Callable[[], bool], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not is_so():
            if time.monotonic() > deadline:
                return False
            self.catch_up(0.1)
        return True

    def out_of_date(self) -> list[str]:
        """The resources whose watch is down, or silent."""
        oldest = time.monotonic() - _MAX_STALENESS / 2
        return [follower.resource for follower in self._followers if follower.heard_at < oldest]

    def start(self) -> None:
        for follower in self._followers:
            if follower.kind.name in READERS:
                self.cache.objects.declare(follower.kind.name)
            threading.Thread(
                target=self._follow, args=(follower,), name=follower.resource, daemon=True
            ).start()
        if not self.wait_until(lambda: not self.out_of_date(), _FIRST_LIST):
            raise Stop(f"cannot list {', '.join(self.out_of_date())}. Nothing was changed")
