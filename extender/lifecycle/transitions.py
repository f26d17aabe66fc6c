"""Every move that a pod's record may make. `Records.move` refuses any other."""

from enum import StrEnum
from typing import NamedTuple, get_args

from extender.lifecycle.events import Outcome, Rejected, Succeeded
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


class Cause(StrEnum):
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
    def of(cls, outcome: Outcome) -> "Cause":
        if isinstance(outcome, Succeeded):
            return cls.SUCCEEDED
        if isinstance(outcome, Rejected):
            return cls.REJECTED
        return cls.UNANSWERED


class Transition(NamedTuple):
    source: str
    cause: Cause
    target: str


_UNRESERVED = (Pending, Offered, Assumed, Refused)

# Each row is: from any of these, for this cause, to any of those. `Refused` stands for all its states.
_TABLE: tuple[tuple[tuple[object, ...], Cause, tuple[type, ...]], ...] = (
    # From filter to bind.
    (_UNRESERVED, Cause.PASSED, (Offered,)),
    (_UNRESERVED, Cause.PASSED_ONE, (Assumed,)),
    ((Offered,), Cause.HELD_BACK, (Pending,)),
    ((Pending,), Cause.ADOPTED, (Offered, Waiting)),
    (_UNRESERVED, Cause.ANNOUNCED, (Assumed,)),
    ((Assumed,), Cause.UNANNOUNCED, (Offered,)),
    ((Offered, Assumed, Refused), Cause.EXPIRED, (Pending,)),
    # The bind. A pod that its volumes tie to a place is Assumed again when its Binding fails.
    (_UNRESERVED, Cause.CHECKED, (Binding,)),
    ((Offered, Assumed), Cause.CHECK_FAILED, (Pending,)),
    ((Binding,), Cause.SUCCEEDED, (Accepted,)),
    ((Binding,), Cause.REJECTED, (Pending, Assumed)),
    ((Binding,), Cause.UNANSWERED, (Unsettled,)),
    ((Binding, Unsettled), Cause.SEEN_BOUND, (Accepted,)),
    ((Binding, Unsettled), Cause.SEEN_UNBOUND, (Pending, Assumed)),
    ((Accepted,), Cause.SEEN_UNBOUND, (Pending,)),
    # Getting a refused pod tried again.
    ((Pending, Offered, Assumed, WakeOwed, Woken, Nominated), Cause.REFUSED, (Waiting,)),
    ((Waiting, WakeOwed, Woken, Nominated), Cause.REVIEWED, (Waking, Nominating)),
    ((Waiting, Woken, Nominated), Cause.REVIEWED, (Withdrawing,)),
    ((Nominated,), Cause.EXPIRED, (Waiting,)),
    ((Refused,), Cause.REVIEWED, (Counting,)),
    ((Counting,), Cause.COUNTED, (Waiting, WakeOwed)),
    ((Waking,), Cause.SUCCEEDED, (Woken, Waiting)),
    ((Nominating,), Cause.SUCCEEDED, (Nominated, Waiting)),
    ((Waking, Nominating), Cause.REJECTED, (WakeOwed,)),
    ((Waking, Nominating), Cause.UNANSWERED, (WakeOwed,)),
    ((Withdrawing,), Cause.SUCCEEDED, (Waiting,)),
    ((Withdrawing,), Cause.REJECTED, (Waiting,)),
    ((Withdrawing,), Cause.UNANSWERED, (Waiting,)),
    # Evicting for it. Once a victim may have gone, the nomination is owed until it is written.
    ((Waiting,), Cause.REVIEWED, (Preempting,)),
    ((Preempting,), Cause.PLANNED, (Evicting, Waiting)),
    ((Evicting,), Cause.SUCCEEDED, (Cleared,)),
    ((Evicting,), Cause.REJECTED, (Cleared, Waiting)),
    ((Evicting, Nominating), Cause.UNANSWERED, (Cleared,)),
    ((Nominating,), Cause.REJECTED, (Cleared,)),
    ((Cleared,), Cause.REVIEWED, (Nominating, WakeOwed)),
    # The end.
    ((*_UNRESERVED, Binding, Unsettled, Accepted), Cause.CLOSED, (Pending,)),
)

ALLOWED: dict[tuple[type, Cause, type], Transition] = {
    (state, cause, target): Transition(getattr(source, "__name__", "Refused"), cause, target.__name__)
    for sources, cause, targets in _TABLE
    for source in sources
    for state in get_args(source) or (source,)
    for target in targets
}


class IllegalMove(Exception):
    """A fault of ours: the life cycle asked for a move that the table lacks."""
