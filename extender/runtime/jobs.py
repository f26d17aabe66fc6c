"""The page's long answers. Each is made on a thread of its own, while someone keeps asking for it."""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import NamedTuple

import msgspec

from extender.lifecycle.events import Undecided
from extender.runtime.forecasts import Watcher, free_copies

_AT_ONCE = 2  # Each has a copy of the cache.
_MOST = 16
_QUICK = 0.7  # An answer that is ready by then is given at once.
_READER_GONE = 4.0  # The page asks every second while it waits.
_SHORTEST = 2.0
_REST_FOR_WORK = 20  # An answer is kept this many times as long as it took to make.
_LONGEST = 300.0


class _Abandoned(Exception):
    pass


class Reply(NamedTuple):
    body: bytes | None  # None while it is being made.
    age: float
    progress: str


class _Job:
    def __init__(self) -> None:
        self.result: Future[bytes] = Future()
        self.progress = "Waiting for another forecast"
        self.asked_at = self.started_at = time.monotonic()
        self.expires = float("inf")

    def say(self, progress: str) -> None:
        self.pause()
        self.progress = progress

    def pause(self) -> None:
        if time.monotonic() > self.asked_at + _READER_GONE:
            raise _Abandoned

    def run(self, make: Callable[[Watcher], object], slots: threading.Semaphore) -> None:
        try:
            while not slots.acquire(timeout=0.2):
                self.pause()
            try:
                self.started_at = time.monotonic()
                body = msgspec.json.encode(make(Watcher(self.say, self.pause)))
            finally:
                free_copies()
                slots.release()
        except Exception as error:
            self.expires = time.monotonic() + (0 if isinstance(error, _Abandoned) else _SHORTEST)
            self.result.set_exception(error)
        else:
            self.expires = time.monotonic() + min(
                _LONGEST, max(_SHORTEST, _REST_FOR_WORK * time.thread_time())
            )
            self.result.set_result(body)


class Jobs:
    def __init__(self) -> None:
        self._jobs: dict[Hashable, _Job] = {}
        self._lock = threading.Lock()
        self._slots = threading.Semaphore(_AT_ONCE)

    def _job(self, question: Hashable, make: Callable[[Watcher], object]) -> _Job:
        with self._lock:
            now = time.monotonic()
            self._jobs = {key: job for key, job in self._jobs.items() if job.expires > now}
            if question not in self._jobs:
                if len(self._jobs) >= _MOST:
                    self._forget_one()
                job = self._jobs[question] = _Job()
                threading.Thread(
                    target=job.run, args=(make, self._slots), name="forecast", daemon=True
                ).start()
            self._jobs[question].asked_at = now
            return self._jobs[question]

    def _forget_one(self) -> None:
        finished = [key for key, job in self._jobs.items() if job.result.done()]
        if not finished:
            raise Undecided(f"{_MOST} forecasts are being made already")
        del self._jobs[finished[0]]

    def ask(self, question: Hashable, make: Callable[[Watcher], object]) -> Reply:
        job = self._job(question, make)
        try:
            return Reply(job.result.result(_QUICK), time.monotonic() - job.started_at, "")
        except (TimeoutError, _Abandoned):
            return Reply(None, 0, job.progress)
