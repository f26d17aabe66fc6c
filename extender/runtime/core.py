"""The life cycle behind its lock. Effects are carried out after the lock is released."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from extender.kube.api import Api
from extender.lifecycle.context import Context
from extender.lifecycle.effects import Effect, Log, Measure, MoreDue, PatchStatus, Reply, Request
from extender.lifecycle.events import Bind, Call, Event, Tick, Undecided
from extender.lifecycle.machine import handle
from extender.operations.loop import Loop
from extender.runtime.meters import Meters
from extender.runtime.requests import perform
from extender.telemetry.metrics import Metrics

log = logging.getLogger(__name__)

T = TypeVar("T")
MAX_BINDS = 192  # The server has more threads than this, so slow binds cannot starve filter.
WRITES_PER_SECOND = 50
_BACKGROUND_THREADS = 12
_LEVELS = {"info": logging.INFO, "warning": logging.WARNING, "error": logging.ERROR}


class Runtime:
    def __init__(self, context: Context, api: Api | None, clock: Callable[[], float]) -> None:
        self.clock = clock
        self.metrics = Metrics()
        self._context = context
        self._perform = partial(perform, api, self.metrics)
        self._meters = Meters(self.metrics, context, clock)
        self._lock = threading.Lock()
        self._inboxes: dict[Call, SimpleQueue[Reply | Request]] = {}
        self._background: SimpleQueue[Request] = SimpleQueue()
        self._paced: SimpleQueue[Request] = SimpleQueue()
        self._bind_slots = threading.BoundedSemaphore(MAX_BINDS)

    def read(self, question: Callable[[Context], T]) -> T:
        """The question must be quick, and its answer must share nothing that changes."""
        with self._lock:
            self._context.now = self.clock()
            return question(self._context)

    def not_ready(self) -> str:
        """Takes no lock, so probes never wait for one."""
        return self._context.freshness.not_ready(self.clock())

    def should_hand_over(self) -> str:
        return self._context.freshness.should_hand_over(self.clock())

    def dispatch(self, event: Event) -> bool:
        """Says whether more records may be due."""
        with self._lock:
            effects = handle(self._context, event, self.clock())
        for effect in effects:
            self._carry_out(effect)
        return any(isinstance(effect, MoreDue) for effect in effects)

    def _carry_out(self, effect: Effect) -> None:
        match effect:
            case Reply() | Request() if effect.call:
                self._inboxes[effect.call].put(effect)
            case Measure():
                self._meters.add(effect)
            case Log():
                level = _LEVELS[effect.level]
                log.log(level, "%s", effect.message, exc_info=effect.error, extra={"fields": effect.fields})
            case PatchStatus(reason="Wake" | "Nominate" | "Withdraw"):
                self._paced.put(effect)
            case Request():
                self._background.put(effect)

    def call(self, call: Call) -> Any:
        """A verb's requests are made on the verb's own thread, which spares a hand-over for each."""
        binds = isinstance(call, Bind)
        if binds and not self._bind_slots.acquire(blocking=False):
            log.warning("Not bound: %s binds are in flight already", MAX_BINDS)
            raise Undecided(f"the API server is slow: {MAX_BINDS} binds are in flight already")
        inbox: SimpleQueue[Reply | Request] = SimpleQueue()
        self._inboxes[call] = inbox
        try:
            self.dispatch(call)
            effect = inbox.get()
            while not isinstance(effect, Reply):
                self.dispatch(self._perform(effect))
                effect = inbox.get()
        finally:
            del self._inboxes[call]
            if binds:
                self._bind_slots.release()
        if effect.error:
            raise effect.error
        return effect.result

    def tick(self) -> None:
        self._context.epoch = time.time() - self.clock()
        while self.dispatch(Tick()):
            time.sleep(0)  # The lock is not fair, and filter may be waiting for it.

    def _perform_next(self, queue: SimpleQueue[Request]) -> None:
        self.dispatch(self._perform(queue.get()))

    def loops(self) -> Iterator[Loop]:
        yield Loop("timers", self.tick, 0.05)
        yield Loop("wake", partial(self._perform_next, self._paced), 1 / WRITES_PER_SECOND)
        for number in range(_BACKGROUND_THREADS):
            yield Loop(f"requests-{number}", partial(self._perform_next, self._background))
