"""Keeps background work to a twentieth of a core, in slices too short to delay a verb."""

import time

_SLICE = 0.001
_REST_FOR_WORK = 19
_REST_FOR_A_ROUND = 200
_LONGEST_REST = 600.0


def rest_after(seconds_of_work: float, at_least: float) -> float:
    """Between two surveys of the whole cluster, so that a large one is not surveyed all the time."""
    return min(max(at_least, _REST_FOR_A_ROUND * seconds_of_work), _LONGEST_REST)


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
