"""Forecasts in a serving extender. Each plays on its own copy of the cache, beside the scheduling."""

import logging
import threading
import time
from collections.abc import Callable, Hashable
from typing import NamedTuple

from extender.cache.cluster import Cache
from extender.cache.objects import Objects
from extender.cache.replica import apply_changes, everything
from extender.forecast.scenario import Scenario
from extender.kube.api import Api
from extender.lifecycle.events import Undecided
from extender.model.kinds import FOR_FORECASTS
from extender.model.selectors import Selector
from extender.model.words import some
from extender.operations.watch_cache import WatchCache
from extender.reports.cures.advisor import Advisor
from extender.reports.forecasts.resilience import Resilience, Survey
from extender.reports.forecasts.resilience_cures import add_cures
from extender.reports.forecasts.scenarios import ForecastSettings, scenarios_of
from extender.reports.forecasts.what_if import WhatIf, mark_unknown
from extender.reports.forecasts.what_if_shapes import Forecast
from extender.runtime.core import Runtime
from extender.runtime.relabelling import LabelsRead
from extender.simulator.actions.action import Action
from extender.simulator.core.options import Options
from extender.simulator.simulator import Simulator

log = logging.getLogger(__name__)


_FIRST_LIST = 30.0


class Revision(NamedTuple):
    shape: Hashable  # It changes with everything but pods' labels.
    relabelled: int


class Watcher(NamedTuple):
    """Whoever waits for a forecast. `pause` may raise to end it."""

    say: Callable[[str], None]
    pause: Callable[[], None]


UNWATCHED = Watcher(lambda progress: None, lambda: None)


class Forecaster:
    def __init__(
        self, runtime: Runtime, options: Options, api: Api | None, settings: ForecastSettings
    ) -> None:
        self.settings = settings
        self.is_live = api is not None
        self.not_ready = runtime.not_ready
        self._runtime = runtime
        self._options = options
        # Scheduling does not depend on these kinds, so they have a cache and a lock of their own.
        self._kinds = WatchCache(api, options.reader, Cache(), FOR_FORECASTS) if api else None
        self._lock = threading.Lock()
        self._lacking: list[str] = []
        self._labels_read: dict[Hashable, LabelsRead] = {}  # For the latest shape that was copied.
        self._first_list_by = time.monotonic() + _FIRST_LIST

    def start(self) -> None:
        if self._kinds:
            self._kinds.start()

    def catch_up(self) -> None:
        if self._kinds is None:
            return
        with self._lock:
            self._kinds.catch_up()
            lacking = sorted(self._kinds.refused)
            if lacking and lacking != self._lacking:
                log.warning(
                    "Forecasts lack %s (needs list and watch). Scheduling does not", ", ".join(lacking)
                )
            self._lacking = lacking
            if not self._kinds.out_of_date():
                self._first_list_by = 0

    def problem(self) -> str:
        """Why the kinds that only forecasts read are not up to date, if they are not."""
        self.catch_up()
        if self._kinds and (stale := self._kinds.out_of_date()):
            return f"Budgets and workloads could not be refreshed: the watch of {some(stale)} is down."
        return ""

    def revision(self) -> Revision:
        is_stale = bool(self.problem())
        version, relabelled = self._runtime.read(
            lambda context: (context.cache.version, context.cache.relabelled)
        )
        kinds = self._kinds.cache.version if self._kinds else 0
        return Revision((version - relabelled, kinds, tuple(self._lacking), is_stale), relabelled)

    def is_current(self, earlier: Revision) -> bool:
        """Whether nothing has changed since that could change a forecast."""
        now = self.revision()
        labels_read = self._labels_read.get(now.shape)
        if now.shape != earlier.shape or now == earlier or labels_read is None:
            return now == earlier
        relabelled, latest = self._runtime.read(
            lambda context: (context.cache.relabelled, list(context.cache.relabellings))
        )
        count = relabelled - earlier.relabelled
        return count <= len(latest) and not any(map(labels_read.notices, latest[-count:]))

    def is_out_of_touch(self) -> bool:
        """Whether a watch is down or the API server is silent, well before scheduling stops for that."""
        if self.problem() and time.monotonic() > self._first_list_by:
            return True
        return self._runtime.read(lambda context: context.freshness.has_broken_watch())

    def add_kinds(self, objects: Objects) -> None:
        if self._kinds is None:
            return
        with self._lock:
            watched = self._kinds.cache.objects
            objects.by_kind.update({kind: dict(values) for kind, values in watched.by_kind.items()})
            objects.withheld.update(watched.withheld)
            objects.unreadable.update(watched.unreadable)
            objects.checked.update(watched.checked)
            objects.taken_at = self._kinds.now

    def simulator(self, watcher: Watcher) -> Simulator:
        if reason := self._runtime.not_ready():
            raise Undecided(reason)
        while self.problem() and time.monotonic() < self._first_list_by:
            watcher.say("Loading the workloads")
            time.sleep(0.1)
        watcher.say("Copying the cluster")
        shape = self.revision().shape
        cache = Cache()
        apply_changes(cache, self._runtime.read(lambda context: everything(context.cache)), watcher.pause)
        cache.holds = {}  # The commands cannot see them either.
        self.add_kinds(cache.objects)
        if shape not in self._labels_read:
            self._labels_read = {shape: LabelsRead(cache)}
        return Simulator(cache, self._options, watcher.pause)

    def what_if(self, action: Action, selector: Selector | None, watcher: Watcher) -> Forecast:
        simulator = self.simulator(watcher)
        problem = self.problem()
        scenarios = scenarios_of(simulator.cache, Scenario(action), selector)
        watcher.say("Playing the forecast")
        report = WhatIf(simulator, scenarios, self.settings.access).report()
        if problem := problem or self._runtime.not_ready():
            mark_unknown(report, problem)
        return report

    def resilience(self, watcher: Watcher) -> Resilience:
        simulator = self.simulator(watcher)
        if problem := self.problem():
            raise Undecided(problem)
        survey = Survey(simulator)
        report = survey.report(watcher.say)
        watcher.say("Looking for cures")
        add_cures(survey, Advisor(simulator, Scenario(), self.settings.access))
        return report
