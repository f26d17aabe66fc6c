"""Every move that a pod's record may make. `Records.move` refuses any other."""

from enum import StrEnum
from typing import NamedTuple, get_args

from extender.lifecycle.events import Rejected, RequestOutcome, Succeeded
from extender.lifecycle.states import (
    Accepted,
    Assumed,
    Binding,
    Cleared,
    Counting,
    Evicting,
    Nominated,
    Nominating,
    Offered,
    Pending,
    Preempting,
    Refused,
    Unsettled,
    Waiting,
    WakeOwed,
    Waking,
    Withdrawing,
    Woken,
)


class MoveCause(StrEnum):
    PASSED = "filter passes"
    PASSED_ONE = "filter passes one node"
    HELD_BACK = "filter holds it back"
    REFUSED = "no node passes"
    ADOPTED = "found at the start"
    ANNOUNCED = "its node is announced"
    UNANNOUNCED = "provisioning fails"
    EXPIRED = "time runs out"
    CHECKED = "bind's check passes"
    CHECK_FAILED = "bind's check fails"
    SEEN_BOUND = "the server shows it bound"
    SEEN_UNBOUND = "the server shows it unbound"
    REVIEWED = "a review"
    COUNTED = "the count ends"
    PLANNED = "the plan is made"
    SUCCEEDED = "the write succeeds"
    REJECTED = "the write is refused"
    UNANSWERED = "no answer"
    CLOSED = "bound or deleted"

    @classmethod
    def of(cls, outcome: RequestOutcome) -> "MoveCause":
        if isinstance(outcome, Succeeded):
            return cls.SUCCEEDED
        if isinstance(outcome, Rejected):
            return cls.REJECTED
        return cls.UNANSWERED


class Transition(NamedTuple):
    source: str
    cause: MoveCause
    target: str


_UNRESERVED = (Pending, Offered, Assumed, Refused)

# Each row is: from any of these, for this cause, to any of those. `Refused` stands for all its states.
_TABLE: tuple[tuple[tuple[object, ...], MoveCause, tuple[type, ...]], ...] = (
    # From filter to bind.
    (_UNRESERVED, MoveCause.PASSED, (Offered,)),
    (_UNRESERVED, MoveCause.PASSED_ONE, (Assumed,)),
    ((Offered,), MoveCause.HELD_BACK, (Pending,)),
    ((Pending,), MoveCause.ADOPTED, (Offered, Waiting)),
    (_UNRESERVED, MoveCause.ANNOUNCED, (Assumed,)),
    ((Assumed,), MoveCause.UNANNOUNCED, (Offered,)),
    ((Offered, Assumed, Refused), MoveCause.EXPIRED, (Pending,)),
    # The bind. A pod that its volumes tie to a place is Assumed again when its Binding fails.
    (_UNRESERVED, MoveCause.CHECKED, (Binding,)),
    ((Offered, Assumed), MoveCause.CHECK_FAILED, (Pending,)),
    ((Binding,), MoveCause.SUCCEEDED, (Accepted,)),
    ((Binding,), MoveCause.REJECTED, (Pending, Assumed)),
    ((Binding,), MoveCause.UNANSWERED, (Unsettled,)),
    ((Binding, Unsettled), MoveCause.SEEN_BOUND, (Accepted,)),
    ((Binding, Unsettled), MoveCause.SEEN_UNBOUND, (Pending, Assumed)),
    ((Accepted,), MoveCause.SEEN_UNBOUND, (Pending,)),
    # Getting a refused pod tried again.
    ((Pending, Offered, Assumed, WakeOwed, Woken, Nominated), MoveCause.REFUSED, (Waiting,)),
    ((Waiting, WakeOwed, Woken, Nominated), MoveCause.REVIEWED, (Waking, Nominating)),
    ((Waiting, Woken, Nominated), MoveCause.REVIEWED, (Withdrawing,)),
    ((Nominated,), MoveCause.EXPIRED, (Waiting,)),
    ((Refused,), MoveCause.REVIEWED, (Counting,)),
    ((Counting,), MoveCause.COUNTED, (Waiting, WakeOwed)),
    ((Waking,), MoveCause.SUCCEEDED, (Woken, Waiting)),
    ((Nominating,), MoveCause.SUCCEEDED, (Nominated, Waiting)),
    ((Waking, Nominating), MoveCause.REJECTED, (WakeOwed,)),
    ((Waking, Nominating), MoveCause.UNANSWERED, (WakeOwed,)),
    ((Withdrawing,), MoveCause.SUCCEEDED, (Waiting,)),
    ((Withdrawing,), MoveCause.REJECTED, (Waiting,)),
    ((Withdrawing,), MoveCause.UNANSWERED, (Waiting,)),
    # Evicting for it. Once a victim may have gone, the nomination is owed until it is written.
    ((Waiting,), MoveCause.REVIEWED, (Preempting,)),
    ((Preempting,), MoveCause.PLANNED, (Evicting, Waiting)),
    ((Evicting,), MoveCause.SUCCEEDED, (Cleared,)),
    ((Evicting,), MoveCause.REJECTED, (Cleared, Waiting)),
    ((Evicting, Nominating), MoveCause.UNANSWERED, (Cleared,)),
    ((Nominating,), MoveCause.REJECTED, (Cleared,)),
    ((Cleared,), MoveCause.REVIEWED, (Nominating, WakeOwed)),
    # The end.
    ((*_UNRESERVED, Binding, Unsettled, Accepted), MoveCause.CLOSED, (Pending,)),
)


def _name_of(source: object) -> str:
    return source.__name__ if isinstance(source, type) else "Refused"


ALLOWED: dict[tuple[type, MoveCause, type], Transition] = {
    (state, cause, target): Transition(_name_of(source), cause, target.__name__)
    for sources, cause, targets in _TABLE
    for source in sources
    for state in get_args(source) or (source,)
    for target in targets
}


class IllegalMove(Exception):
    """A fault of ours: the life cycle asked for a move that the table lacks."""
