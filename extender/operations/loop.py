"""Background work that survives its own mistakes, or else fails /healthz."""

import logging
import threading
import time
from collections.abc import Callable

log = logging.getLogger(__name__)

_MAX_CRASHES = 3


class Loop:
    def __init__(
        self, name: str, step: Callable[[], object], pause: float = 0, *, vital: bool = True
    ) -> None:
        """A restart is no cure for a loop that is not `vital`, and would stop the scheduling."""
        self.vital = vital
        self.name = name
        self._step = step
        self._pause = pause
        self._crashes = 0
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    def start(self) -> None:
        self._thread.start()

    @property
    def healthy(self) -> bool:
        return self._thread.is_alive() and self._crashes < _MAX_CRASHES

    def _run(self) -> None:
        while True:
            try:
                self._step()
                self._crashes = 0
            except Exception:
                log.exception("The %s loop failed, and will go on", self.name)
                self._crashes += 1
                time.sleep(1)
            if self._pause:
                time.sleep(self._pause)
