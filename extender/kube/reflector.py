"""Lists a resource and then follows it, handing what it sees to a sink."""

import logging
import random
import time
from collections.abc import Iterable, Iterator
from typing import Protocol

from msgspec import Raw

from extender.kube.api import Api
from extender.kube.transport import ApiError
from extender.model.decoding import ABSENT, InputError, Wire, decode
from extender.model.read_objects import version_number
from extender.telemetry.metrics import Metrics

log = logging.getLogger(__name__)

MIN_STALENESS = 2.0  # The shortest watch lasts a second, so a quiet one cannot be heard from any sooner.
_MAX_BACKOFF = 5.0


class Sink(Protocol):
    def replace(self, pages: Iterable[list[Raw]]) -> None:
        """The whole truth. The request is made when the first page is asked for, and any page may raise."""

    def apply(self, item: Raw, *, deleted: bool) -> None: ...

    def progressed(self) -> None:
        """`version` has moved."""


class _Event(Wire):
    type: str
    object: Raw = ABSENT


class _Version(Wire):
    resource_version: str = ""


class _Body(Wire):
    metadata: _Version | None = None
    code: int = 0
    message: str = ""


class Reflector:
    def __init__(self, api: Api, resource: str, sink: Sink, max_staleness: float, metrics: Metrics) -> None:
        self.resource = resource
        self.synced = False
        self.failed_at = 0.0
        self._api = api
        self._sink = sink
        self._max_staleness = max(max_staleness, MIN_STALENESS)
        self._metrics = metrics
        self._version = ""  # Everything up to here is in the sink. Empty: a list is due.
        self._heard_at = time.monotonic()
        self._failures = 0

    @property
    def version(self) -> int:
        return version_number(self._version)

    def silence(self) -> float:
        return time.monotonic() - self._heard_at

    @property
    def stale(self) -> bool:
        return self.silence() > self._max_staleness

    def step(self) -> None:
        """One watch, after a list if one is due. Only a fault of our own is raised."""
        try:
            if not self._version:
                self._list()
            self._watch()
        except ApiError as error:
            if error.status == 410 or "Too large resource version" in str(error):
                self._version = ""
            need = f" (needs the permission to list and watch {self.resource})" * (error.status == 403)
            log.warning("Cannot follow %s%s: %s", self.resource, need, error)
            self._back_off(error.retry_after)
        except Exception:
            self._version = ""  # An event may be half applied.
            self._back_off(0)
            raise

    def _back_off(self, at_least: float) -> None:
        self.failed_at = time.monotonic()
        self._failures += 1
        self._metrics.watch_failures.labels(self.resource).inc()
        ceiling = min(_MAX_BACKOFF, self._max_staleness / 2, 0.05 * 2 ** min(self._failures, 10))
        time.sleep(max(at_least, random.uniform(ceiling / 2, ceiling)))

    def _list(self) -> None:
        version = ""

        def pages() -> Iterator[list[Raw]]:
            nonlocal version
            for page in self._api.pages(self.resource):
                version = version or page.metadata.resource_version
                yield page.items or []

        self._sink.replace(pages())
        if self.synced:
            self._metrics.relists.labels(self.resource).inc()
        self._heard(version)
        self.synced = True

    def _watch(self) -> None:
        # A watch that the server ends on time proves that a quiet cluster is not a dead connection.
        # After a failure that proof is wanted at once.
        longest = min(self._max_staleness / 3, 300)
        seconds = 1 if self._failures else max(1, int(random.uniform(longest / 2, longest)))
        started = time.monotonic()
        for line in self._api.watch(self.resource, self._version, seconds, seconds + max(2.0, longest / 2)):
            try:
                event = decode(line, _Event)
                body = decode(event.object, _Body)
            except InputError as error:
                if self._failures:  # Not an accident on the way, so only a list gets past it.
                    self._version = ""
                raise ApiError(0, f"an event cannot be read: {error}") from None
            if event.type == "ERROR":
                raise ApiError(body.code, body.message)
            if event.type in ("ADDED", "MODIFIED", "DELETED"):
                self._sink.apply(event.object, deleted=event.type == "DELETED")
            self._heard(body.metadata.resource_version if body.metadata else "")
        if time.monotonic() - started < seconds / 2:
            raise ApiError(0, "the watch was closed early")
        self._heard("")
        self._failures = 0

    def _heard(self, version: str) -> None:
        self._heard_at = time.monotonic()
        if version:
            self._version = version
            self._sink.progressed()
