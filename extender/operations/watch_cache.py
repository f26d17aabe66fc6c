"""A cache that informers keep up to date. It changes only when its owner asks, so a play sees one state."""

import queue
import time
from collections.abc import Callable, Iterable
from math import inf
from typing import Any

from extender.cache.cluster import Cache
from extender.inputs.snapshot import withhold
from extender.kube.api import Api
from extender.kube.reflector import Reflector
from extender.lifecycle import informers
from extender.lifecycle.events import Observed, WatchFailed
from extender.model.kinds import ALL_KINDS, CORE, KIND_OF, NAMED
from extender.operations.informer import Informer
from extender.operations.loop import Loop
from extender.readers.pods.objects import PodReader

_MAX_STALENESS = 15.0  # A watch that lives is heard from within a third of this.
_LACKING = (403, 404)
_SKEW = 2.0  # The server tells its time in whole seconds.


class WatchCache:
    """The informers' threads only queue their events. All else is for one thread at a time."""

    def __init__(self, api: Api, reader: PodReader, cache: Cache, resources: Iterable[str]) -> None:
        self.cache = cache
        self.refused: dict[str, int] = {}  # The resources that we may not follow, each with the status.
        self._api = api
        self._reader = reader
        self._events: queue.SimpleQueue[tuple[Observed | WatchFailed, float]] = queue.SimpleQueue()
        self._heard_at = dict.fromkeys(resources, -inf)  # As of the events that the cache has.
        self._keys: dict[str, set[Any]] = {resource: set() for resource in self._heard_at}
        self._clock_offset = 0.0

    def dispatch(self, event: Observed | WatchFailed) -> None:
        if isinstance(event, Observed):
            self._keys[event.resource].difference_update(event.removed)
            self._keys[event.resource].update(map(informers.key_of, event.changed))
        self._events.put((event, time.monotonic()))

    def keys(self, resource: str) -> list[Any]:
        return list(self._keys[resource])

    def changes_among(self, values: list[Any]) -> list[Any]:
        return values

    def start(self) -> None:
        for resource in self._heard_at:
            informer = Informer(resource, self, self._reader)
            expected = () if resource in CORE else _LACKING
            reflector = Reflector(self._api, resource, informer, _MAX_STALENESS, expected)
            Loop(f"watch-{resource}", reflector.step).start()

    def set_clock(self) -> None:
        """Pods' times are the cluster's, and this machine's clock may be off."""
        offset = self._api.server_time() - time.time()
        self._clock_offset = offset if abs(offset) > _SKEW else 0

    @property
    def now(self) -> int:
        return int(time.time() + self._clock_offset)

    @property
    def as_of(self) -> int:
        """The time up to which the pods are known. A pod counts as having stayed ready only so long."""
        silence = min(max(0, time.monotonic() - self._heard_at["pods"]), _MAX_STALENESS)
        return int(time.time() + self._clock_offset - silence)

    def _failed(self, resource: str, status: int) -> None:
        objects = self.cache.objects
        self._heard_at[resource] = inf if status in _LACKING else -inf
        if status == 404 and ALL_KINDS[resource].is_custom:
            objects.declare(KIND_OF[resource])
        elif status in _LACKING and resource in NAMED:
            objects.forget(KIND_OF[resource])
        elif status in (401, *_LACKING):
            self.refused[resource] = status
            withhold(self.cache, resource, "list and watch")

    def _observe(self, event: Observed, at: float) -> None:
        kind = KIND_OF[event.resource]
        for key in event.removed:
            self.cache.remove(kind, key)
        for value in event.changed:
            self.cache.put(kind, value)
        informers.note_unreadable(self.cache, event)
        if event.listed and event.resource not in CORE:
            self.cache.objects.declare(kind, is_whole=True)
        if not event.partial:
            self._heard_at[event.resource] = at - event.age
        if not (event.partial or event.listed) and event.resource in self.refused:
            del self.refused[event.resource]
            del self.cache.objects.withheld[kind]

    def catch_up(self, seconds: float = 0) -> None:
        """Takes in all that the watches have seen, after waiting this long for them to see anything."""
        try:
            events = [self._events.get(timeout=seconds)]
        except queue.Empty:
            events = []
        events += [self._events.get() for _ in range(self._events.qsize())]
        for event, at in events:
            if isinstance(event, WatchFailed):
                self._failed(event.resource, event.status)
            else:
                self._observe(event, at)
        self.cache.objects.taken_at = self.now

    def wait_until(self, is_so: Callable[[], bool], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        self.catch_up()
        while not is_so():
            if time.monotonic() > deadline:
                return False
            self.catch_up(0.1)
        return True

    def out_of_date(self) -> list[str]:
        """The resources whose watch is down, or silent."""
        oldest = time.monotonic() - _MAX_STALENESS / 2
        return [resource for resource, heard_at in self._heard_at.items() if heard_at < oldest]
