"""Forecasts in a serving extender. Each plays on its own copy of the cache, beside the scheduling."""

import logging
import threading
import time
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from msgspec.structs import replace

from extender.cache.cluster import Cache
from extender.cache.objects import Objects
from extender.cache.replica import apply_changes, everything
from extender.forecast.scenario import Scenario
from extender.inputs import snapshot
from extender.kube.api import Api
from extender.lifecycle.events import Undecided
from extender.model.errors import InputError
from extender.model.kinds import FOR_FORECASTS, RESOURCE_OF
from extender.model.objects import Pod
from extender.model.selectors import Selector
from extender.operations.listing import from_cluster
from extender.planning.commands import KubectlFlags
from extender.reports.cures import Advisor
from extender.reports.resilience import Resilience, Survey
from extender.reports.resilience_cures import add_cures
from extender.reports.scenarios import scenarios_of
from extender.reports.what_if import WhatIf, mark_unknown
from extender.reports.what_if_shapes import Forecast
from extender.runtime.core import Runtime
from extender.simulator.actions.action import Action
from extender.simulator.actions.drain import Drain
from extender.simulator.actions.upgrade import Upgrade
from extender.simulator.core.options import Options
from extender.simulator.simulator import Simulator

log = logging.getLogger(__name__)


_REST_FOR_LISTING = 10  # While the page is read, the lists take at most a tenth of the time.
_SHORTEST_REST = 1.0
_QUICK_LIST = 0.3  # A reader waits this long for the lists.
_SILENCE = 3.0


class ForecastSettings(NamedTuple):
    """How the server's flags shape the page's forecasts."""

    drain: Drain = Drain()
    upgrade: Upgrade = Upgrade()
    access: KubectlFlags = KubectlFlags()


class Watcher(NamedTuple):
    """Whoever waits for a forecast. `pause` may raise to end it."""

    say: Callable[[str], None]
    pause: Callable[[], None]


class Listed(NamedTuple):
    """The kinds that only forecasts read. They are listed for each, as the commands list them."""

    objects: Objects
    problem: str = ""  # Why they could not be.


def _nothing(*_: object) -> None:
    """Nobody is waiting."""


UNWATCHED = Watcher(_nothing, _nothing)


def _essence(objects: Objects) -> dict[Hashable, Any]:
    """Without the documents, which change with every status."""
    found: dict[Hashable, Any] = dict(objects.withheld.items())
    for kind, values in objects.by_kind.items():
        for key, value in values.items():
            found[kind, key] = replace(value, document=b"") if hasattr(value, "document") else value
    return found


def every_pod(pod: Pod) -> bool:
    return True


class Forecaster:
    def __init__(
        self, runtime: Runtime, options: Options, api: Api | None, settings: ForecastSettings
    ) -> None:
        self.settings = settings
        self.is_live = api is not None
        self.not_ready = runtime.not_ready
        self._runtime = runtime
        self._options = options
        self._api = api
        self._lacking: list[str] = []
        self._lock = threading.Lock()
        self._essence: dict[Hashable, Any] = {}
        self._list_changes = 0
        self._lister: threading.Thread | None = None
        self._list_began = 0.0
        self._list_seconds = 0.0
        self._list_failed = False

    def _list_again(self) -> None:
        listed = self.list_objects(UNWATCHED)
        self._list_failed = bool(listed.problem)
        if not listed.problem:
            self._list_seconds = time.monotonic() - self._list_began

    def _is_listing(self) -> bool:
        return self._lister is not None and self._lister.is_alive()

    def revision(self) -> Hashable:
        """It changes when the cluster does. The kinds that are not watched are listed again for this."""
        with self._lock:
            rest = max(_SHORTEST_REST, _REST_FOR_LISTING * self._list_seconds)
            is_due = time.monotonic() > self._list_began + rest
            if self._api and is_due and not self._is_listing():
                self._list_began = time.monotonic()
                self._lister = threading.Thread(target=self._list_again, name="lists", daemon=True)
                self._lister.start()
        if self._lister:
            self._lister.join(_QUICK_LIST)
        watched = self._runtime.read(lambda context: context.cache.version)
        return watched, self._list_changes, self._list_failed

    def is_out_of_touch(self) -> bool:
        """Whether a watch is down or the API server is silent, well before scheduling stops for that."""
        is_overdue = time.monotonic() > self._list_began + _SILENCE + 3 * self._list_seconds
        if self._is_listing() and is_overdue and self._list_seconds:
            return True
        is_recent = time.monotonic() < self._list_began + 2 * _SILENCE
        if self._list_failed and is_recent:
            return True
        return self._runtime.read(lambda context: context.freshness.has_broken_watch())

    def _note_changes(self, objects: Objects) -> None:
        essence = _essence(objects)
        with self._lock:
            if self._essence and essence != self._essence:
                self._list_changes += 1
            self._essence = essence

    def list_objects(self, watcher: Watcher) -> Listed:
        scratch = Cache()
        if self._api is None:
            return Listed(scratch.objects)
        try:
            items = from_cluster(scratch, self._api, FOR_FORECASTS, watcher.say, patience=2)
            snapshot.fill(scratch, items, self._options.reader, whole=False)
        except InputError as error:
            return Listed(
                scratch.objects, f"Budgets and workloads could not be refreshed ({error}). Try again later."
            )
        self._note_changes(scratch.objects)
        lacking = [RESOURCE_OF[kind] for kind in scratch.objects.withheld if not scratch.objects.knows(kind)]
        if lacking and lacking != self._lacking:
            log.warning("Forecasts lack %s (needs list on them). Scheduling does not", ", ".join(lacking))
        self._lacking = lacking
        return Listed(scratch.objects)

    def simulator(self, listed: Listed, watcher: Watcher) -> Simulator:
        if reason := self._runtime.not_ready():
            raise Undecided(reason)
        watcher.say("Copying the cluster")
        cache = Cache()
        apply_changes(cache, self._runtime.read(lambda context: everything(context.cache)), watcher.pause)
        cache.holds = {}  # The commands cannot see them either.
        cache.objects.by_kind.update(listed.objects.by_kind)
        cache.objects.withheld.update(listed.objects.withheld)
        if self._api:
            cache.objects.cut_down = listed.objects.cut_down
            cache.objects.taken_at = int(time.time())
        return Simulator(cache, self._options, watcher.pause)

    def what_if(self, action: Action, selector: Selector | None, watcher: Watcher) -> Forecast:
        listed = self.list_objects(watcher)
        simulator = self.simulator(listed, watcher)
        scenarios = scenarios_of(simulator.cache, Scenario(action), selector)
        watcher.say("Playing the forecast")
        report = WhatIf(simulator, scenarios, self.settings.access).report()
        if problem := listed.problem or self._runtime.not_ready():
            mark_unknown(report, problem)
        return report

    def resilience(self, watcher: Watcher) -> Resilience:
        listed = self.list_objects(watcher)
        if listed.problem:
            raise Undecided(listed.problem)
        simulator = self.simulator(listed, watcher)
        survey = Survey(simulator, every_pod)
        report = survey.report(lambda done, total: watcher.say(f"Played {done:,} of {total:,} failures"))
        watcher.say("Looking for cures")
        add_cures(survey, Advisor(simulator, Scenario(), self.settings.access))
        return report
