"""What movers record for each other, and the Events that tell why a replacement does not start."""

from collections.abc import Set
from typing import NamedTuple

from msgspec import Struct

from extender.model.objects import Pod

EVENT = "Event"
GUARD = "guard"


def short_id(pod: Pod) -> str:
    """The random end of its UID, so that thousands fit in one annotation."""
    return pod.uid[-12:]


class Claims(NamedTuple):
    """The steps that movers have announced. They count before any watch shows them."""

    evictions: Set[str] = frozenset()
    surges: Set[str] = frozenset()
    by_commands: Set[str] = frozenset()  # The evictions that `drain` or `repair` has judged.

    def evicts(self, pod: Pod) -> bool:
        return short_id(pod) in self.evictions

    def is_evicted_by_a_command(self, pod: Pod) -> bool:
        return short_id(pod) in self.by_commands

    def releases(self, pod: Pod) -> bool:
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
