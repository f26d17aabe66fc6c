"""The page's long answers. Each is made on a thread of its own, while someone keeps asking for it."""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from math import inf
from typing import NamedTuple

import msgspec

from extender.lifecycle.events import Undecided
from extender.runtime.forecasts import Revision, Watcher

_AT_ONCE = 4  # Each has a copy of the cache.
_LOOKS_EVERY = 0.05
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


class _Turns:
    """A job waits while a smaller one runs, so a small question is never held up by large ones."""

    def __init__(self) -> None:
        self.smallest = inf
        self._sizes: list[float] = []
        self._lock = threading.Lock()

    def enter(self, size: float) -> bool:
        with self._lock:
            if len(self._sizes) >= _AT_ONCE or sum(other <= size for other in self._sizes) >= _AT_ONCE // 2:
                return False
            self._sizes.append(size)
            self.smallest = min(self._sizes)
            return True

    def leave(self, size: float) -> None:
        with self._lock:
            self._sizes.remove(size)
            self.smallest = min(self._sizes, default=inf)


class _Job:
    def __init__(self, revision: Revision, earlier: "_Job | None", turns: _Turns, size: float) -> None:
        self._turns = turns
        self._size = size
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

    def say(self, progress: str) -> None:
        self.pause()
        self.progress = progress

    def _require_reader(self) -> None:
        # A reader that has an answer asks less often.
        patience = _FORGOTTEN_AFTER if self.earlier else _READER_GONE
        if time.monotonic() > self.asked_at + patience:
            raise _Abandoned

    def pause(self) -> None:
        self._require_reader()
        while self._turns.smallest < self._size:
            time.sleep(_LOOKS_EVERY)
            self._require_reader()

    def _make(self, make: Callable[[Watcher], object]) -> bytes:
        while not self._turns.enter(self._size):
            time.sleep(_LOOKS_EVERY)
            self._require_reader()
        try:
            self.started_at = time.monotonic()
            return msgspec.json.encode(make(Watcher(self.say, self.pause)))
        finally:
            self._turns.leave(self._size)

    def run(self, make: Callable[[Watcher], object]) -> None:
        try:
            body = self._make(make)
        except Exception as error:
            self.rests_until = time.monotonic() + (0 if isinstance(error, _Abandoned) else _SHORTEST_REST)
            self.result.set_exception(error)
        else:
            self.rests_until = time.monotonic() + _REST_FOR_WORK * time.thread_time()
            self.result.set_result(body)
            self.earlier = None


class Jobs:
    """An answer is kept for as long as `is_current` says that the revision which it was made from is."""

    def __init__(self, revision: Callable[[], Revision], is_current: Callable[[Revision], bool]) -> None:
        self._revision = revision
        self._is_current = is_current
        self._jobs: dict[Hashable, _Job] = {}
        self._lock = threading.Lock()
        self._turns = _Turns()

    def _stands(self, job: _Job) -> bool:
        """Its revision moves on, so that only later changes are looked at next time."""
        revision = self._revision()
        if not (job.has_answer and self._is_current(job.revision)):
            return False
        job.revision = revision
        return True

    def _job(self, question: Hashable, make: Callable[[Watcher], object], size: float) -> _Job:
        with self._lock:
            now = time.monotonic()
            self._jobs = {
                key: job for key, job in self._jobs.items() if job.asked_at + _FORGOTTEN_AFTER > now
            }
            job = self._jobs.get(question)
            if job is None and len(self._jobs) >= _MOST:
                self._forget_one()
            if job is None or (now > job.rests_until and not self._stands(job)):
                earlier = job if job is None or job.has_answer else job.earlier
                job = _Job(self._revision(), earlier, self._turns, size)
                self._jobs[question] = job
                threading.Thread(target=job.run, args=(make,), name="forecast", daemon=True).start()
            job.asked_at = now
            return job

    def _forget_one(self) -> None:
        finished = [key for key, job in self._jobs.items() if job.result.done()]
        if not finished:
            raise Undecided(f"{_MOST} forecasts are being made already")
        del self._jobs[finished[0]]

    def ask(self, question: Hashable, make: Callable[[Watcher], object], size: float) -> JobReply:
        """`size` is the number of nodes that the question is about."""
        job = self._job(question, make, size)
        earlier = job.earlier
        try:
            body = job.result.result(_QUICK)
        except (TimeoutError, _Abandoned):
            if earlier is None:
                return JobReply(None, progress=job.progress)
            return JobReply(earlier.result.result(), time.monotonic() - earlier.started_at, is_overtaken=True)
        if self._stands(job):
            return JobReply(body)
        return JobReply(body, time.monotonic() - job.started_at, is_overtaken=True)
