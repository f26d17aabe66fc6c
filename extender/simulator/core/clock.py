"""One heap of timers. Time is in seconds since the play began."""

import heapq
from collections.abc import Callable, Iterator
from enum import IntEnum
from itertools import count
from math import inf

Callback = Callable[[], object]


class Phase(IntEnum):
    """Who goes first at one moment. The scheduler waits, so that it sees all the pods that race."""

    CONTROLLERS = 0
    SCHEDULER = 1
    AUTOSCALER = 2


class Clock:
    def __init__(self, epoch: int, pause: Callable[[], None]) -> None:
        self.now = 0.0
        self._epoch = epoch
        self._pause = pause
        self._timers: list[tuple[float, Phase, int, Callback]] = []
        self._serial = count()
        self._retries: list[tuple[Iterator[float], Callback]] = []

    @property
    def wall_time(self) -> int:
        """Seconds since 1970, to compare with the timestamps of objects."""
        return self._epoch + int(self.now)

    def after(self, seconds: float, callback: Callback, phase: Phase = Phase.CONTROLLERS) -> None:
        heapq.heappush(self._timers, (self.now + seconds, phase, next(self._serial), callback))

    def retry(self, times: Iterator[float], callback: Callback) -> None:
        """Calls back at the first of these times that follows a change.

        A try before any change would fail as the last one did. So a retry never keeps a play from ending.
        """
        self._retries.append((times, callback))

    def every(self, seconds: float) -> Iterator[float]:
        return count(self.now + seconds, seconds)

    def changed(self) -> None:
        """Something was written that may let a retry succeed."""
        if not self._retries:
            return
        retries = self._retries
        self._retries = []
        for times, callback in retries:
            due = next(time for time in times if time >= self.now)
            self.after(due - self.now, callback)

    def _run_one_moment(self) -> None:
        timers = self._timers
        self.now = max(self.now, timers[0][0])
        while timers and timers[0][0] <= self.now:
            heapq.heappop(timers)[-1]()
            self._pause()

    def wait_until(self, condition: Callable[[], bool], deadline: float = inf) -> bool:
        """False if the deadline comes first, or if nothing is left that could make the condition true."""
        while not condition():
            if not self._timers or self._timers[0][0] > deadline:
                if deadline < inf:
                    self.now = max(self.now, deadline)
                return False
            self._run_one_moment()
        return True

    def sleep(self, seconds: float) -> None:
        self.wait_until(lambda: False, self.now + seconds)

    def settle(self) -> None:
        """Until nothing more happens."""
        self.wait_until(lambda: False)

    def stop(self) -> None:
        self._timers.clear()
        self._retries.clear()


def back_off(now: float, first: float = 0.005, longest: float = 1000) -> Iterator[float]:
    """The times at which a controller's work queue tries a failed item again."""
    delay = first
    while True:
        now += delay
        yield now
        delay = min(2 * delay, longest)
