"""What movers record for each other, and the Events that tell why a replacement does not start."""

from typing import NamedTuple, Protocol

from msgspec import Struct

EVENT = "Event"


class _HasUid(Protocol):
    @property
    def uid(self) -> str: ...


class Release(Struct, frozen=True, gc=False):
    """It stands on a released pod."""

    by: str  # drain, repair or guard.
    at: int  # In seconds since 1970.
    available: int  # How many pods its workload had available before.


def short_id(pod: _HasUid) -> str:
    """The random end of its UID, so that thousands fit in one annotation."""
    return pod.uid[-12:]


class Claims(NamedTuple):
    """The steps that movers have announced. They count before any watch shows them."""

    evictions: frozenset[str] = frozenset()
    surges: frozenset[str] = frozenset()

    def evicts(self, pod: _HasUid) -> bool:
        return short_id(pod) in self.evictions

    def releases(self, pod: _HasUid) -> bool:
        return short_id(pod) in self.surges


NO_CLAIMS = Claims()


class WarningEvent(Struct, frozen=True, gc=False):
    namespace: str
    name: str
    subject: str  # Kind/name
    uid: str  # Of the subject.
    reason: str
    message: str
    last_seen: int

    def __str__(self) -> str:
        return f"{self.reason}: {self.message}"
