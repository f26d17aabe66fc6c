"""Everything that the life cycle can ask of the world."""

from typing import Any, Literal

from msgspec import Struct

from extender.lifecycle.events import Call
from extender.model.objects import Pod


class Effect(Struct, eq=False):
    pass


class Reply(Effect):
    call: Call
    result: Any = None
    error: Exception | None = None


class MoreDue(Effect):
    pass


class Log(Effect):
    level: Literal["info", "warning", "error"]
    message: str
    fields: dict[str, object] = {}
    error: Exception | None = None


class Measure(Effect):
    metric: Literal["refusals", "resets", "barrier", "events", "unreadable", "illegal_moves"]
    labels: tuple[str, ...]
    value: float = 1


class Request(Effect, kw_only=True):
    """Comes back as an Outcome. `call` is the verb that is waiting for it, if one is."""

    call: Call | None = None


class Pause(Request):
    """Asks for nothing: other events get their turn before long work goes on."""


class GetPod(Request):
    """Gives None when the pod is gone or finished, or its name is another pod's."""

    namespace: str
    name: str
    uid: str


class CreateBinding(Request):
    """Binds exactly this version of the pod."""

    pod: Pod
    node: str
    deletion_cost: int | None = None


class PatchStatus(Request):
    """Always makes a new version of the pod, and gives it.

    `nominate=""` withdraws a nomination. A change of nomination applies only to this version of the pod.
    """

    pod: Pod
    reason: Literal["Wake", "Nominate", "Withdraw", "CatchUp", "Fence"]
    nominate: str | None = None


class ListBudgets(Request):
    namespace: str


class Evict(Request):
    victim: Pod


class RecordEvent(Request):
    """With a `count` above 1, it updates the Event that has the same pod, reason and message."""

    pod: Pod
    reason: str
    message: str
    warning: bool = False
    count: int = 1
