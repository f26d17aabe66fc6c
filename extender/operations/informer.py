"""Turns what a reflector sees into events. The server and the commands all follow a cluster this way."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol

from msgspec import Raw

from extender.lifecycle.events import Observed, WatchFailed
from extender.lifecycle.informers import key_of
from extender.model.errors import InputError, field_error
from extender.model.kinds import KIND_OF
from extender.model.objects import Pod
from extender.readers.by_kind import reader_of
from extender.readers.parts.metadata import key_in, unreadable_in_words
from extender.readers.pods.objects import PodReader

Unreadable = dict[tuple[str, str], str]


class Store(Protocol):
    """It is called on the informer's thread, once the objects are parsed."""

    def dispatch(self, event: Observed | WatchFailed) -> None: ...

    def keys(self, resource: str) -> list[Any]: ...

    def changes_among(self, values: list[Any]) -> list[Any]: ...


class Informer:
    def __init__(self, resource: str, store: Store, reader: PodReader) -> None:
        self._resource = resource
        self._store = store
        self._read: Callable[..., Any] = reader_of(KIND_OF[resource], reader)
        self._synced = False

    def _parsed(self, items: Iterable[Raw | bytes], unreadable: Unreadable) -> list[Any]:
        values = []
        for item in items:
            try:
                value = self._read(item)
                if isinstance(value, Pod) and not value.uid:
                    raise field_error("metadata.uid", f"missing in {value}")
            except InputError as error:
                key = key_in(item)
                unreadable[key] = unreadable_in_words(KIND_OF[self._resource], key, error)
            else:
                values.append(value)
        return values

    def apply(self, item: Raw | None, version: int = 0, *, deleted: bool = False, age: float = 0) -> None:
        unreadable: Unreadable = {}
        values = self._parsed([bytes(item)], unreadable) if item else []
        if deleted:
            event = Observed(self._resource, version, removed=[*map(key_of, values), *unreadable], age=age)
        else:
            event = Observed(self._resource, version, changed=values, age=age, unreadable=unreadable)
        self._store.dispatch(event)

    def replace(self, pages: Iterable[tuple[list[Raw], int]]) -> None:
        """Once the cache is in use, all that a list changes becomes visible in one step."""
        store = self._store
        resource = self._resource
        # Taken before the request: a pod assumed while the list is read may be too new to be in it.
        absent = dict.fromkeys(store.keys(resource))
        changed: list[Any] = []
        unreadable: Unreadable = {}
        version = 0
        for page, version in pages:  # noqa: B007 - every page has the list's version
            values = self._parsed(page, unreadable)
            for value in values:
                absent.pop(key_of(value), None)
            if self._synced:
                changed += store.changes_among(values)
            store.dispatch(Observed(resource, changed=() if self._synced else values, partial=True))
        store.dispatch(Observed(resource, version, changed, list(absent), listed=True, unreadable=unreadable))
        self._synced = True

    def failed(self, status: int) -> None:
        self._store.dispatch(WatchFailed(self._resource, status))
