"""Runs the steps of the life cycle that span several events.

A procedure is a generator. It yields a Request and gets its Outcome.
Anything may have changed by then, so after each yield it checks that its record is still in its state.
"""

from collections.abc import Callable, Generator
from typing import Any, NamedTuple, TypeVar

from msgspec import Struct

from extender.lifecycle.effects import Effect, Log, Reply, Request
from extender.lifecycle.events import Call, RequestOutcome

T = TypeVar("T")


class Until(Struct):
    """Gives True once the condition holds, or False at the deadline."""

    deadline: float
    condition: Callable[[], bool] = lambda: False

    def is_over(self, now: float) -> bool:
        return self.deadline <= now or self.condition()


Procedure = Generator[Request | Until, Any, T]


class _Running(NamedTuple):
    procedure: Procedure[Any]
    call: Call | None  # The verb that is answered with the procedure's result, if one is.


class _Parked(NamedTuple):
    until: Until
    running: _Running


class Procedures:
    def __init__(self, emit: Callable[[Effect], None]) -> None:
        self._emit = emit
        self._by_request: dict[object, _Running] = {}
        self._parked: list[_Parked] = []

    def __len__(self) -> int:
        return len(self._by_request) + len(self._parked)

    def calls(self) -> list[Call]:
        """The calls that have no reply yet."""
        under_way = list(self._by_request.values())
        under_way += [parked.running for parked in self._parked]
        return [running.call for running in under_way if running.call]

    def start(self, procedure: Procedure[Any], call: Call | None = None) -> None:
        self._advance(_Running(procedure, call))

    def resume(self, outcome: RequestOutcome) -> None:
        self._advance(self._by_request.pop(outcome.request), outcome)

    def release(self, now: float) -> None:
        """Goes on with those whose wait is over. One that goes on can end the wait of another."""
        while parked := self._unpark_one(now):
            self._advance(parked.running, parked.until.condition())

    def _unpark_one(self, now: float) -> _Parked | None:
        for position, parked in enumerate(self._parked):
            if parked.until.is_over(now):
                return self._parked.pop(position)
        return None

    def _advance(self, running: _Running, result: Any = None) -> None:
        call = running.call
        try:
            step = running.procedure.send(result)
        except StopIteration as end:
            if call:
                self._emit(Reply(call, end.value))
            return
        except Exception as failure:
            if call:
                self._emit(Reply(call, error=failure))
            else:
                self._emit(Log("error", "A step failed", error=failure))
            return
        if isinstance(step, Until):
            self._parked.append(_Parked(step, running))
        else:
            step.call = call
            self._by_request[step] = running
            self._emit(step)
