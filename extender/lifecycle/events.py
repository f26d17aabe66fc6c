"""Everything that can happen to the life cycle."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from extender.model.errors import ApiError
from extender.model.objects import Node, Pod
from extender.model.policy import Policy


class Undecided(Exception):
    """We cannot know, or may not act. The scheduler is told why, and retries."""


class Event(Struct, eq=False):
    pass


class Call(Event):
    """One of the scheduler's verbs. It ends in exactly one Reply."""


class Filter(Call):
    """The reply is the refused nodes, each with its reason."""

    pod: Pod
    names: Sequence[str]
    nodes: Sequence[Node] = ()  # When whole objects came.


class Prioritize(Call):
    """The reply is scores from 0 to 100. A node that is left out has 0."""

    pod: Pod
    names: Sequence[str]
    nodes: Sequence[Node] = ()


class Bind(Call):
    """The reply is None when the pod is on the node."""

    namespace: str
    name: str
    uid: str
    node: str


class Preempt(Call):
    """From the UIDs of the scheduler's victims by node, to ours. No list in the reply is empty."""

    pod: Pod
    victims: dict[str, list[str]]


class Observed(Event):
    """What an informer has learned, up to `version`. All that a relist changes is one event."""

    resource: str
    version: int = 0
    changed: Sequence[Any] = ()
    removed: Sequence[Any] = ()  # Keys: see `informers.key_of`.
    listed: bool = False  # This completes a list.
    partial: bool = False  # This is a page of a list that goes on.
    age: float = 0  # How old the news is known to be.
    unreadable: Mapping[tuple[str, str], str] = {}  # Why, by namespace and name.


class WatchFailed(Event):
    resource: str
    status: int


class PolicyChanged(Event):
    policy: Policy


class Tick(Event):
    """Time has passed. One due record is looked at, and the effect `MoreDue` asks for another tick."""


class RequestOutcome(Event):
    """How a Request ended."""

    request: object

    def value(self) -> Any:
        raise NotImplementedError


class Succeeded(RequestOutcome):
    result: Any = None

    def value(self) -> Any:
        return self.result


class Failed(RequestOutcome):
    error: ApiError

    def value(self) -> Any:
        raise self.error


class Rejected(Failed):
    """It is certain that nothing was written."""


class Unanswered(Failed):
    """The write may have landed, or may yet land."""


def failure(request: object, error: ApiError) -> Failed:
    if error.certainly_not_applied:
        return Rejected(request, error)
    return Unanswered(request, error)
