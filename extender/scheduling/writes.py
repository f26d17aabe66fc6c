"""Writes to a pod's status, and what one of them can prove: that our watch has caught up."""

import logging
from math import inf

from extender.kube.api import Api
from extender.kube.transport import ApiError
from extender.model.objects import Pod
from extender.scheduling.state import State, Undecided

log = logging.getLogger(__name__)

# Shorter than a scheduler needs to give up its Lease, restart and win it back.
IDLE_AFTER = 3.0
_CATCH_UP_TIMEOUT = 3.0  # Below kube-scheduler's default patience of 5 s.
NO_LONGER_PENDING = (404, 409, 422)  # Answers to a write when the pod is gone, replaced or bound.


class StatusWriter:
    def __init__(self, state: State, api: Api) -> None:
        self._state = state
        self._api = api
        self._current_at = -inf

    def stamp(self, pod: Pod, reason: str, nominate: str | None = None) -> Pod:
        """`reason` is a metric label too."""
        try:
            written = self._api.stamp(pod, reason, nominate)
        except ApiError as error:
            self._state.metrics.writes.labels(reason.lower(), "error").inc()
            level = logging.DEBUG if error.status in NO_LONGER_PENDING else logging.WARNING
            log.log(level, "Cannot write to the status of %s (needs patch on pods/status): %s", pod, error)
            raise
        self._state.metrics.writes.labels(reason.lower(), "ok").inc()
        return written

    @property
    def caught_up(self) -> bool:
        """Whether we alone have been binding, with a working watch, since we last made sure."""
        since = self._current_at
        return self._state.clock() - since < IDLE_AFTER and since > self._state.watches["pods"].failed_at

    def still_binding(self) -> None:
        if self.caught_up:
            self._current_at = self._state.clock()

    def catch_up(self, pod: Pod) -> Pod:
        """Returns once the cache shows all that happened before this call, with the pod's new version."""
        state, watch = self._state, self._state.watches["pods"]
        written = self.stamp(pod, "CatchUp")
        if written.node:
            return written
        with state.lock:
            if not state.watch_progressed.wait_for(
                lambda: watch.version >= written.version, _CATCH_UP_TIMEOUT
            ):
                raise Undecided("the cache has not caught up with the API server yet")
        self._current_at = state.clock()
        return written
