"""The page's long answers. Each is made on a thread of its own, while someone keeps asking for it."""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import NamedTuple

import msgspec

from extender.lifecycle.events import Undecided
from extender.runtime.forecasts import Watcher

_LONG_AT_ONCE = 2  # Each has a copy of the cache.
_MOST = 16
_QUICK = 0.7  # An answer that is ready by then is given at once.
_READER_GONE = 4.0  # The page asks every second while it waits.
_SHORTEST_REST = 1.0
_REST_FOR_WORK = 3  # An answer that is overtaken is made again after this many times the work that it took.
_FORGOTTEN_AFTER = 300.0


class _Abandoned(Exception):
    pass


class JobReply(NamedTuple):
    body: bytes | None  # None while the first answer is being made.
    age: float = 0
    progress: str = ""
    is_overtaken: bool = False


class _Job:
    def __init__(self, revision: Hashable, earlier: "_Job | None") -> None:
        self.result: Future[bytes] = Future()
        self.revision = revision  # Of the cluster, taken before the job reads it.
        self.earlier = earlier  # The last one that gave an answer, until this one has.
        self.progress = "Waiting for another forecast"
        self.asked_at = time.monotonic()
        self.started_at = self.asked_at
        self.rests_until = float("inf")

    @property
    def has_answer(self) -> bool:
        return self.result.done() and self.result.exception() is None

    @property
    def last_with_answer(self) -> "_Job | None":
        return self if self.has_answer else self.earlier

    def is_due_again(self, revision: Hashable, now: float) -> bool:
        is_current = self.has_answer and self.revision == revision
        return now > self.rests_until and not is_current

    def say(self, progress: str) -> None:
        self.pause()
        self.progress = progress

    def pause(self) -> None:
        # A reader that has an answer asks less often.
        patience = _FORGOTTEN_AFTER if self.earlier else _READER_GONE
        if time.monotonic() > self.asked_at + patience:
            raise _Abandoned

    def _make(self, make: Callable[[Watcher], object], slots: threading.Semaphore) -> bytes:
        while not slots.acquire(timeout=0.2):
            self.pause()
        try:
            self.started_at = time.monotonic()
            return msgspec.json.encode(make(Watcher(self.say, self.pause)))
        finally:
            slots.release()

    def run(self, make: Callable[[Watcher], object], slots: threading.Semaphore) -> None:
        try:
            body = self._make(make, slots)
        except Exception as error:
            self.rests_until = time.monotonic() + (0 if isinstance(error, _Abandoned) else _SHORTEST_REST)
            self.result.set_exception(error)
        else:
            self.rests_until = time.monotonic() + _REST_FOR_WORK * time.thread_time()
            self.result.set_result(body)
            self.earlier = None


class Jobs:
    """`revision` changes when the cluster does. An answer is kept for as long as it has not."""

    def __init__(self, revision: Callable[[], Hashable]) -> None:
        self._revision = revision
        self._jobs: dict[Hashable, _Job] = {}
        self._lock = threading.Lock()
        # Short forecasts have a slot of their own, so they never wait behind long ones.
        self._slots = {True: threading.Semaphore(1), False: threading.Semaphore(_LONG_AT_ONCE)}

    def _job(
        self, question: Hashable, make: Callable[[Watcher], object], revision: Hashable, is_short: bool
    ) -> _Job:
        with self._lock:
            now = time.monotonic()
            self._jobs = {
                key: job for key, job in self._jobs.items() if job.asked_at + _FORGOTTEN_AFTER > now
            }
            job = self._jobs.get(question)
            if job is None and len(self._jobs) >= _MOST:
                self._forget_one()
            if job is None or job.is_due_again(revision, now):
                job = _Job(revision, job.last_with_answer if job else None)
                self._jobs[question] = job
                threading.Thread(
                    target=job.run, args=(make, self._slots[is_short]), name="forecast", daemon=True
                ).start()
            job.asked_at = now
            return job

    def _forget_one(self) -> None:
        finished = [key for key, job in self._jobs.items() if job.result.done()]
        if not finished:
            raise Undecided(f"{_MOST} forecasts are being made already")
        del self._jobs[finished[0]]

    def ask(
        self, question: Hashable, make: Callable[[Watcher], object], *, is_short: bool = False
    ) -> JobReply:
        job = self._job(question, make, self._revision(), is_short)
        earlier = job.earlier
        try:
            body = job.result.result(_QUICK)
        except (TimeoutError, _Abandoned):
            if earlier is None:
                return JobReply(None, progress=job.progress)
            return JobReply(earlier.result.result(), time.monotonic() - earlier.started_at, is_overtaken=True)
        if job.revision == self._revision():
            return JobReply(body)
        return JobReply(body, time.monotonic() - job.started_at, is_overtaken=True)
