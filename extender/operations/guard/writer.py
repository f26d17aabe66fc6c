"""The guard's writes to pods. No answer waits for one."""

import logging
import queue
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial

from cachetools import TTLCache

from extender.cache.cluster import Cache
from extender.kube.api import Api
from extender.model.errors import ApiError
from extender.model.moves import GUARD
from extender.model.objects import Pod, Release
from extender.operations.executor import WAS_GIVEN_BACK, WAS_RELEASED, Executor, Stop, Voice, owners_of
from extender.operations.guard.crowd import Crowd
from extender.operations.ledger import CLAIM_LASTS
from extender.simulator.mover.goal import Decision, Step
from extender.telemetry.metrics import GuardMetrics

log = logging.getLogger(__name__)

_THREADS = 4
_MOST_EVENTS = 50_000
_SAME_EVENT_EVERY = 600


class Writer:
    """It is called from one thread."""

    def __init__(self, api: Api, metrics: GuardMetrics, crowd: Crowd) -> None:
        # Each pod that is not released after all, with the API server's reason if that refused.
        self.unreleased: queue.SimpleQueue[tuple[Pod, str]] = queue.SimpleQueue()
        self._executor = Executor(api, Voice(log.info, log.warning, lambda _: nullcontext(log.debug)))
        self._metrics = metrics
        self._crowd = crowd
        self._steps = ThreadPoolExecutor(_THREADS, "guard-step")
        self._events = ThreadPoolExecutor(1, "guard-event")  # So that no step queues behind an Event.
        self._under_way: set[str] = set()
        self._recorded: TTLCache[tuple[str, str], bool] = TTLCache(_MOST_EVENTS, _SAME_EVENT_EVERY)

    def _record(self, pod: Pod, reason: str, message: str, warning: bool = False) -> None:
        log.log(logging.WARNING if warning else logging.INFO, "%s: %s", pod, message)
        self._events.submit(self._crowd.make_way)
        self._events.submit(self._executor.record, pod, reason, message, warning=warning)

    def record(self, pod: Pod, reason: str, message: str, *, warning: bool = False) -> None:
        """A drainer asks again and again, and that makes one Event."""
        if (pod.uid, reason) not in self._recorded:
            self._recorded[pod.uid, reason] = True
            self._record(pod, reason, message, warning)

    def _write(self, decision: Decision, write: Callable[[], None], too_late: float) -> None:
        pod = decision.pod
        self._crowd.make_way()
        try:
            if time.monotonic() > too_late:
                raise ApiError(409, "its claim is about to lapse")
            write()
        except (ApiError, Stop) as error:
            self._metrics.steps.labels(decision.step, "error").inc()
            log.warning("Cannot %s %s: %s", decision.step, pod, error)
            if isinstance(error, ApiError) and not error.is_worth_another_try:
                self.unreleased.put((pod, f"it cannot be released: {error}"))
        else:
            self._metrics.steps.labels(decision.step, "ok").inc()
            if decision.step is Step.RELEASE:
                self._record(pod, "GuardReleased", WAS_RELEASED)
            else:
                self._record(pod, "GuardTakenBack", WAS_GIVEN_BACK)
                self.unreleased.put((pod, ""))
        finally:
            self._under_way.discard(pod.uid)

    def take(self, cache: Cache, decision: Decision, now: int) -> None:
        """A release, or the giving back of a pod."""
        pod = cache.pods[decision.pod.uid]
        if pod.uid in self._under_way:
            return
        try:
            owners = owners_of(cache, pod)
        except ApiError as error:
            self.unreleased.put((pod, str(error)))
            return
        write = partial(self._executor.give_back, pod, owners)
        if decision.step is Step.RELEASE:
            write = partial(self._executor.release, pod, owners, Release(GUARD, now, decision.available))
        self._under_way.add(pod.uid)
        self._steps.submit(self._write, decision, write, time.monotonic() + CLAIM_LASTS / 2)

    def stop(self) -> None:
        """Another replica makes up for what is left."""
        self._steps.shutdown(cancel_futures=True)
        self._events.shutdown(cancel_futures=True)
