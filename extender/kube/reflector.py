"""Lists a resource and then follows it, handing what it sees to a sink."""

import logging
import random
import time
from collections.abc import Collection, Iterable, Iterator
from typing import Protocol

from msgspec import Raw

from extender.kube.api import Api, Versioned
from extender.model.errors import ApiError, InputError
from extender.readers.parts.decoding import ABSENT, Wire, decode, version_number
from extender.readers.parts.status import read_status

log = logging.getLogger(__name__)

_MAX_BACKOFF = 5.0
_UNTIL_THE_NEXT_TRY = 15.0


class Sink(Protocol):
    def replace(self, pages: Iterable[tuple[list[Raw], int]]) -> None:
        """The whole truth. The request is made when the first page is asked for, and any page may raise."""

    def apply(self, item: Raw | None, version: int = 0, *, deleted: bool = False, age: float = 0) -> None:
        """With no item, the watch has only been heard from."""

    def failed(self, status: int) -> None: ...


class _Event(Wire):
    type: str
    object: Raw = ABSENT


class Reflector:
    def __init__(
        self, api: Api, resource: str, sink: Sink, max_staleness: float, expected: Collection[int] = ()
    ) -> None:
        """`expected` are the statuses that say that the resource is not to be had, which is no fault."""
        self._expected = expected
        self._api = api
        self._resource = resource
        self._sink = sink
        self._max_staleness = max_staleness
        self._version = ""  # Everything up to here is in the sink. Empty: a list is due.
        self._failures = 0

    def step(self) -> None:
        """One watch, after a list if one is due. Only a fault of our own is raised."""
        try:
            if not self._version:
                self._list()
            self._watch()
        except ApiError as error:
            if error.status in self._expected:
                self._version = ""
                self._back_off(error.status, _UNTIL_THE_NEXT_TRY)
                return
            if error.status == 410 or "ResourceVersionTooLarge" in error.causes:
                self._version = ""
            need = ""
            if error.status == 403:
                need = f" (needs the permission to list and watch {self._resource})"
            log.warning("Cannot follow %s%s: %s", self._resource, need, error)
            self._back_off(error.status, error.retry_after)
        except Exception:
            self._version = ""  # An event may be half applied.
            self._back_off(0, 0)
            raise

    def _back_off(self, status: int, at_least: float) -> None:
        self._sink.failed(status)
        self._failures += 1
        ceiling = min(_MAX_BACKOFF, self._max_staleness / 2, 0.05 * 2 ** min(self._failures, 10))
        time.sleep(max(at_least, random.uniform(ceiling / 2, ceiling)))

    def _list(self) -> None:
        version = ""

        def pages() -> Iterator[tuple[list[Raw], int]]:
            nonlocal version
            for page in self._api.pages(self._resource):
                version = version or page.metadata.resource_version
                yield page.items or [], version_number(version)

        self._sink.replace(pages())
        self._version = version

    def _watch(self) -> None:
        # A watch that the server ends on time proves that a quiet cluster is not a dead connection.
        # After a failure that proof is wanted at once.
        longest = min(self._max_staleness / 3, 300)
        seconds = 1 if self._failures else max(1, int(random.uniform(longest / 2, longest)))
        started = time.monotonic()
        for line in self._api.watch(self._resource, self._version, seconds, seconds + max(2.0, longest / 2)):
            try:
                event = decode(line, _Event)
                version = decode(event.object, Versioned).metadata.resource_version
            except InputError as error:
                if self._failures:  # Not an accident on the way, so only a list gets past it.
                    self._version = ""
                raise ApiError(0, f"an event cannot be read: {error}") from None
            if event.type == "ERROR":
                raise read_status(bytes(event.object))
            item = event.object if event.type in ("ADDED", "MODIFIED", "DELETED") else None
            # The server sends nothing after the watch's end, so what arrives later is at least that late.
            late = max(0.0, time.monotonic() - started - seconds)
            self._sink.apply(item, version_number(version), deleted=event.type == "DELETED", age=late)
            self._version = version or self._version
        if time.monotonic() - started < seconds / 2:
            raise ApiError(0, "the watch was closed early")
        self._sink.apply(None, age=max(0.0, time.monotonic() - started - seconds))
        self._failures = 0
