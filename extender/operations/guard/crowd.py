"""When a pool is drained at once, requests come first: the API server holds a seat for each."""

import time
from math import inf

_LASTS = 0.05
_LONGEST_PAUSE = 0.1


class Crowd:
    def __init__(self) -> None:
        self._seen_at = -inf

    def note(self) -> None:
        self._seen_at = time.monotonic()

    @property
    def is_there(self) -> bool:
        return time.monotonic() < self._seen_at + _LASTS

    def make_way(self) -> None:
        """For work that no request waits for. It is slowed, and never stopped."""
        if self.is_there:
            time.sleep(_LONGEST_PAUSE)
