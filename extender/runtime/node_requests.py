"""`--ask-for-nodes`: makes and deletes the placeholders. All that it knows of them is in the cluster."""

import logging
import threading
import time
from contextlib import suppress
from typing import Any, NamedTuple

from cachetools import TTLCache

from extender.cache.cluster import Cache
from extender.kube.api import Api
from extender.lifecycle.events import Undecided
from extender.model.errors import ApiError
from extender.model.objects import Pod
from extender.planning.placeholders import PlaceholderPlan, placeholders, plan_placeholders
from extender.runtime.core import Runtime
from extender.runtime.do_not_disrupt import set_mark
from extender.runtime.inspection import Inspector
from extender.runtime.pacing import Pacer
from extender.simulator.core.options import Options
from extender.simulator.placeholders import PRIORITY_CLASS
from extender.simulator.simulator import Simulator

log = logging.getLogger(__name__)

_RETRY = 30.0  # After a refusal.
_AT_EXIT = 2.0


class Placeholders(NamedTuple):
    image: str
    most: int


def _delete(api: Api, placeholder: Pod, timeout: float = 10) -> None:
    try:
        try:
            api.delete_pod(placeholder, timeout)
        except ApiError as error:
            if error.status != 403:
                raise
            api.evict(placeholder)  # The right to delete goes with the flag. That to evict may be left.
    except ApiError as error:
        if error.status not in (404, 409):
            log.warning("Cannot delete the placeholder %s (needs delete on pods): %s", placeholder, error)


class Leftovers:
    """For a server without the flag. It looks once, so that it never fights a replica that has the flag."""

    def __init__(self, runtime: Runtime, api: Api) -> None:
        self._runtime = runtime
        self._api = api
        self._has_looked = False

    def step(self) -> None:
        if self._has_looked or self._runtime.not_ready():
            return
        self._has_looked = True
        for placeholder in self._runtime.read(lambda context: placeholders(context.cache)):
            _delete(self._api, placeholder)
        for pod in self._runtime.read(lambda context: list(context.cache.pods.values())):
            if pod.annotations.has_our_do_not_disrupt:
                set_mark(self._api, pod, is_wanted=False)


class NodeRequests:
    def __init__(self, inspector: Inspector, api: Api, options: Options, settings: Placeholders) -> None:
        self._runtime = inspector.runtime
        self._inspector = inspector
        self._api = api
        self._options = options
        self._image = settings.image
        self._most = settings.most
        self._resting: TTLCache[str, bool] = TTLCache(10_000, _RETRY)
        self._unseen: TTLCache[str, bool] = TTLCache(10_000, _RETRY)  # Made, and not shown by the watch yet.
        self._ending = threading.Event()

    def _plan(self, cache: Cache) -> PlaceholderPlan:
        existing = placeholders(cache)
        for placeholder in existing:
            self._unseen.pop(placeholder.annotations.placeholder_for, None)
        self._runtime.metrics.placeholders.set(len(existing))
        plan = plan_placeholders(Simulator(cache, self._options), self._image, self._most, self._resting)
        room = self._most - len(existing) - len(self._unseen)
        wanted = [(pod, manifest) for pod, manifest in plan.create if pod.uid not in self._unseen]
        plan.create = wanted[: max(0, room)]
        return plan

    def _make(self, manifest: dict[str, Any]) -> None:
        try:
            self._api.create("pods", manifest)
        except ApiError as error:
            if "no PriorityClass" not in str(error):
                raise
            with suppress(ApiError):  # The chart makes it. Elsewhere we may have the right to.
                self._api.create("priorityclasses", PRIORITY_CLASS)
            self._api.create("pods", manifest)

    def _create(self, pod: Pod, manifest: dict[str, Any]) -> None:
        try:
            self._make(manifest)
        except ApiError as error:
            if error.status == 409:  # Another replica was quicker.
                return
            self._runtime.metrics.writes.labels("placeholder", "error").inc()
            self._resting[pod.uid] = True
            log.warning("Cannot ask for a node for %s (needs create on pods): %s", pod, error)
            with suppress(ApiError):
                self._api.record_event(
                    pod, "PlaceholderRefused", f"No node can be asked for: {error}"[:1000], True
                )
        else:
            self._runtime.metrics.writes.labels("placeholder", "ok").inc()
            self._unseen[pod.uid] = True

    def step(self) -> None:
        pacer = Pacer()
        try:
            plan = self._inspector.view(self._plan)
        except Undecided:
            return
        for placeholder in plan.delete:
            _delete(self._api, placeholder)
        for pod, manifest in plan.create:
            if not self._ending.is_set():
                self._create(pod, manifest)
        pacer.pause()

    def withdraw_all(self) -> None:
        """At exit. A replica that goes on makes again those that are needed."""
        self._ending.set()
        deadline = time.monotonic() + _AT_EXIT
        for placeholder in self._runtime.read(lambda context: placeholders(context.cache)):
            if time.monotonic() < deadline:
                _delete(self._api, placeholder, _AT_EXIT)
