"""Keeps background work to a twentieth of a core, in slices too short to delay a verb."""

import time

_SLICE = 0.001
_REST_FOR_WORK = 19


class Pacer:
    """For one thread."""

    def __init__(self) -> None:
        self._look_at = time.monotonic() + _SLICE
        self._used = time.thread_time()

    def pause(self) -> None:
        if time.monotonic() > self._look_at:
            time.sleep(_REST_FOR_WORK * (time.thread_time() - self._used))
            self._used = time.thread_time()
            self._look_at = time.monotonic() + _SLICE
