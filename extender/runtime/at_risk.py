"""Keeps the gauge of workloads that one failure would take down, with a small share of the processor."""

import logging
import time
from contextlib import suppress

from extender.lifecycle.events import Undecided
from extender.reports.forecasts.resilience import Survey
from extender.runtime.forecasts import UNWATCHED, Forecaster
from extender.runtime.pacing import Pacer, rest_after
from extender.simulator.core.unread import unread_for
from extender.telemetry.metrics import Metrics

log = logging.getLogger(__name__)

MAX_SERIES = 1000
_EVERY = 10.0


class AtRisk:
    def __init__(self, forecaster: Forecaster, metrics: Metrics) -> None:
        self._forecaster = forecaster
        self._metrics = metrics
        self._seen_at = time.monotonic()  # Of the state that the gauge is about.
        self.found: set[tuple[str, str, str]] | None = None  # Namespace, workload and key. None until known.
        self._series: set[tuple[str, str, str]] = set()
        self._unreadable: set[str] = set()
        metrics.resilience_age.set_function(lambda: time.monotonic() - self._seen_at)

    def survey(self) -> None:
        seen_at = time.monotonic()
        simulator = self._forecaster.simulator(UNWATCHED._replace(pause=Pacer().pause))
        # The series stay as they are, and their age grows, for as long as the answer is not known.
        if problem := self._forecaster.problem() or simulator.cache.objects.cut_down:
            raise Undecided(problem)
        if doubts := unread_for(simulator.cache, simulator.cache.pods.values(), evicts=False):
            raise Undecided(doubts[0])
        survey = Survey(simulator)
        found = survey.at_risk()
        unreadable = {
            f"{namespace}: {problem}" for (namespace, _), problem in sorted(survey.unreadable.items())[:20]
        }
        for text in sorted(unreadable - self._unreadable):
            log.warning("Resilience takes a default minimum in %s", text)
        self._unreadable = unreadable
        series = set(sorted(found)[:MAX_SERIES])
        for labels in self._series - series:
            self._metrics.workload_at_risk.remove(*labels)
        for labels in series:
            self._metrics.workload_at_risk.labels(*labels).set(1)
        self._metrics.risks_omitted.set(len(found) - len(series))
        self._series = series
        self.found = found
        self._seen_at = seen_at

    def step(self) -> None:
        if self._forecaster.not_ready():
            time.sleep(0.5)
            return
        used = time.thread_time()
        with suppress(Undecided):
            self.survey()
        time.sleep(rest_after(time.thread_time() - used, _EVERY))
