"""Turns what a reflector sees into events. Objects are parsed before the lock is taken."""

import logging
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from msgspec import Raw

from extender.lifecycle import informers
from extender.lifecycle.events import Observed, WatchFailed
from extender.model.errors import InputError, field_error
from extender.model.kinds import KIND_OF
from extender.model.objects import Pod
from extender.readers.by_kind import READERS
from extender.readers.objects import PodReader, read_namespace, read_node
from extender.runtime.core import Runtime
from extender.telemetry.metrics import Metrics

log = logging.getLogger(__name__)


class Informer:
    def __init__(self, resource: str, runtime: Runtime, reader: PodReader, metrics: Metrics) -> None:
        self._resource = resource
        self._runtime = runtime
        self._metrics = metrics
        core: dict[str, Callable[..., Any]] = {
            "pods": reader.read,
            "nodes": read_node,
            "namespaces": read_namespace,
        }
        self._read: Callable[..., Any] = core.get(resource) or READERS[KIND_OF[resource]]
        self._synced = False

    def _parsed(self, items: Iterable[Raw | bytes]) -> Iterator[Any]:
        for item in items:
            try:
                value = self._read(item)
                if isinstance(value, Pod) and not value.uid:
                    raise field_error("metadata.uid", f"missing in {value}")
            except InputError as error:
                self._metrics.unreadable.labels(self._resource).inc()
                log.warning("Skipped one of the %s: %s", self._resource, error)
            else:
                yield value

    def apply(self, item: Raw | None, version: int = 0, *, deleted: bool = False, age: float = 0) -> None:
        values = list(self._parsed([bytes(item)])) if item else []
        if deleted:
            event = Observed(self._resource, version, removed=list(map(informers.key_of, values)), age=age)
        else:
            event = Observed(self._resource, version, changed=values, age=age)
        self._runtime.dispatch(event)

    def replace(self, pages: Iterable[tuple[list[Raw], int]]) -> None:
        """Once the cache is in use, all that a list changes becomes visible in one step."""
        runtime = self._runtime
        resource = self._resource
        # Taken before the request: a pod assumed while the list is read may be too new to be in it.
        absent = dict.fromkeys(runtime.read(lambda context: informers.keys(context, resource)))
        changed: list[Any] = []
        version = 0
        for page, version in pages:  # noqa: B007 - every page has the list's version
            values = list(self._parsed(page))
            for value in values:
                absent.pop(informers.key_of(value), None)
            if self._synced:
                changed += runtime.read(partial(informers.changes_among, values))
            runtime.dispatch(Observed(resource, changed=() if self._synced else values, partial=True))
        runtime.dispatch(Observed(resource, version, changed, list(absent), listed=True))
        if self._synced:
            self._metrics.relists.labels(resource).inc()
        self._synced = True

    def failed(self, status: int) -> None:
        self._metrics.watch_failures.labels(self._resource).inc()
        self._runtime.dispatch(WatchFailed(self._resource, status))
