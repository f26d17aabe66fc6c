"""Hands an informer's events to the life cycle, and counts what went wrong."""

import logging
from functools import partial
from typing import Any

from extender.lifecycle import informers
from extender.lifecycle.events import Observed, WatchFailed
from extender.runtime.core import Runtime

log = logging.getLogger(__name__)


class RuntimeStore:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._listed: set[str] = set()

    def dispatch(self, event: Observed | WatchFailed) -> None:
        resource = event.resource
        self._runtime.dispatch(event)
        if isinstance(event, WatchFailed):
            self._runtime.metrics.watch_failures.labels(resource).inc()
            return
        for why in event.unreadable.values():
            self._runtime.metrics.unreadable.labels(resource).inc()
            log.warning("Skipped one of the %s: %s", resource, why)
        if event.listed and resource in self._listed:
            self._runtime.metrics.relists.labels(resource).inc()
        elif event.listed:
            self._listed.add(resource)

    def keys(self, resource: str) -> list[Any]:
        return self._runtime.read(lambda context: informers.keys(context, resource))

    def changes_among(self, values: list[Any]) -> list[Any]:
        return self._runtime.read(partial(informers.changes_among, values))
