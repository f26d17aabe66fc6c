"""What movers record for each other, and the Events that tell why a replacement does not start."""

from collections.abc import Set
from typing import NamedTuple, Protocol

from msgspec import Struct

EVENT = "Event"
GUARD = "guard"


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

    evictions: Set[str] = frozenset()
    surges: Set[str] = frozenset()
    by_commands: Set[str] = frozenset()  # The evictions that `drain` or `repair` has judged.

    def evicts(self, pod: _HasUid) -> bool:
        return short_id(pod) in self.evictions

    def is_evicted_by_a_command(self, pod: _HasUid) -> bool:
        return short_id(pod) in self.by_commands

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
