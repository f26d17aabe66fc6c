"""Runs the steps of the life cycle that span several events.

A procedure is a generator. It yields a Request and gets its Outcome.
Anything may have changed by then, so after each yield it checks that its record is still in its state.
"""

from collections.abc import Callable, Generator
from typing import Any, TypeVar

from msgspec import Struct

from extender.lifecycle.effects import Effect, Log, Reply, Request
from extender.lifecycle.events import Call, Outcome

T = TypeVar("T")


class Until(Struct):
    """Gives True once the condition holds, or False at the deadline."""

    deadline: float
    condition: Callable[[], bool] = bool


Procedure = Generator[Request | Until, Any, T]
_Running = tuple[Procedure[Any], Call | None]


class Procedures:
    def __init__(self, emit: Callable[[Effect], None]) -> None:
        self._emit = emit
        self._requests: dict[object, _Running] = {}
        self._parked: list[tuple[Until, _Running]] = []

    def __len__(self) -> int:
        return len(self._requests) + len(self._parked)

    def calls(self) -> list[Call]:
        """The calls that have no reply yet."""
        parked = [running for _, running in self._parked]
        return [call for _, call in (*self._requests.values(), *parked) if call]

    def start(self, procedure: Procedure[Any], call: Call | None = None) -> None:
        self._advance((procedure, call))

    def resume(self, outcome: Outcome) -> None:
        self._advance(self._requests.pop(outcome.request), outcome)

    def release(self, now: float) -> None:
        """Goes on with those whose wait is over."""
        while ended := next(
            (i for i, (until, _) in enumerate(self._parked, 1) if until.deadline <= now or until.condition()),
            0,
        ):
            until, running = self._parked.pop(ended - 1)
            self._advance(running, until.condition())

    def _advance(self, running: _Running, result: Any = None) -> None:
        procedure, call = running
        try:
            step = procedure.send(result)
        except StopIteration as end:
            if call:
                self._emit(Reply(call, end.value))
        except Exception as failure:
            self._emit(Reply(call, error=failure) if call else Log("error", "A step failed", error=failure))
        else:
            if isinstance(step, Until):
                self._parked.append((step, running))
            else:
                step.call = call
                self._requests[step] = running
                self._emit(step)
