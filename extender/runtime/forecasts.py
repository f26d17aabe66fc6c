"""Forecasts in a serving extender. Each plays on its own copy of the cache, beside the scheduling."""

import dataclasses
import gc
import logging
from collections.abc import Callable
from typing import NamedTuple

from extender.cache.cluster import Cache
from extender.cache.objects import Objects
from extender.cache.replica import apply_changes, everything
from extender.inputs import snapshot
from extender.kube.api import Api
from extender.lifecycle.events import Undecided
from extender.model.errors import InputError
from extender.model.kinds import FOR_FORECASTS, RESOURCE_OF
from extender.model.objects import Pod
from extender.model.selectors import Selector
from extender.reports.resilience import Resilience, Survey
from extender.reports.what_if import Forecast, key_of, mark_unknown, scenarios_of, what_if
from extender.runtime.core import Runtime
from extender.runtime.listing import from_cluster
from extender.simulator.question import Question
from extender.simulator.simulator import Options, Simulator

log = logging.getLogger(__name__)


class Watcher(NamedTuple):
    """Whoever waits for a forecast. `pause` may raise to end it."""

    say: Callable[[str], None]
    pause: Callable[[], None]


class Listed(NamedTuple):
    """The kinds that only forecasts read. They are listed for each, as the commands list them."""

    objects: Objects
    problem: str = ""  # Why they could not be.


def every_pod(pod: Pod) -> bool:
    return True


def free_copies() -> None:
    """After a forecast. Its copy of the cache has cycles, which a server hardly ever collects.

    Every thread waits for the collection, so it runs only once for each forecast.
    """
    gc.collect()


class Forecaster:
    def __init__(self, runtime: Runtime, options: Options, api: Api | None) -> None:
        self._runtime = runtime
        self._options = options
        self._api = api
        self._lacking: list[str] = []
        self.not_ready = runtime.not_ready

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
        return Simulator(cache, self._options, watcher.pause)

    def what_if(self, question: Question, selector: Selector | None, watcher: Watcher) -> Forecast:
        listed = self.list_objects(watcher)
        simulator = self.simulator(listed, watcher)
        scenarios = scenarios_of(simulator.cache, question.nodes, selector, None)
        watcher.say("Playing the forecast")
        report = what_if(simulator, dataclasses.replace(question, key=key_of(selector, None)), scenarios)
        if problem := listed.problem or self._runtime.not_ready():
            mark_unknown(report, problem)
        return report

    def resilience(self, watcher: Watcher) -> Resilience:
        listed = self.list_objects(watcher)
        if listed.problem:
            raise Undecided(listed.problem)
        unreadable: list[InputError] = []
        survey = Survey(self.simulator(listed, watcher), every_pod, unreadable=unreadable.append)
        report = survey.report(lambda done, total: watcher.say(f"Played {done:,} of {total:,} failures"))
        report.not_judged += [f"Not judged: {error}" for error in unreadable[:10]]
        return report
