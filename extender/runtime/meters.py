"""Connects the life cycle to the metrics."""

from collections.abc import Callable
from functools import partial
from typing import Any

from extender.engine.affinity.reasons import Reason
from extender.lifecycle.context import Context
from extender.lifecycle.effects import Measure
from extender.lifecycle.records import Why
from extender.lifecycle.states import Reserved
from extender.model.kinds import CORE, STORAGE
from extender.telemetry.metrics import Metrics

_WRITES = ("wake", "nominate", "withdraw", "catchup", "fence", "eviction", "deletion_cost", "placeholder")


class Meters:
    """Every series exists from the start, so that a rate over it sees the first increase."""

    def __init__(self, metrics: Metrics, context: Context, clock: Callable[[], float]) -> None:
        resources = {*CORE, *STORAGE}
        series: dict[str, list[tuple[str, ...]]] = {
            "refusals": [(reason.name.lower(),) for reason in Reason],
            "resets": [(reason,) for reason in Why],
            "barrier": [("ended",), ("timeout",)],
            "events": [(resource, result) for resource in resources for result in ("applied", "skipped")],
            "unreadable": [(resource,) for resource in resources],
            "relists": [(resource,) for resource in resources],
            "watch_failures": [(resource,) for resource in resources],
            "writes": [(kind, outcome) for kind in _WRITES for outcome in ("ok", "error")],
        }
        self._series: dict[tuple[str, tuple[str, ...]], Any] = {("illegal_moves", ()): metrics.illegal_moves}
        for name, of_metric in series.items():
            for labels in of_metric:
                self._series[name, labels] = getattr(metrics, name).labels(*labels)
        _export(metrics, context, clock)

    def add(self, measure: Measure) -> None:
        series = self._series[measure.metric, measure.labels]
        (series.observe if measure.metric == "barrier" else series.inc)(measure.value)


def _export(metrics: Metrics, context: Context, clock: Callable[[], float]) -> None:
    """Gauges take no lock: each reads a length, or a copy that is made in one step."""
    cache = context.cache
    records = context.records
    freshness = context.freshness

    def oldest_reservation() -> float:
        states = [record.state for record in records.reserved.copy().values()]
        return max((clock() - state.at for state in states if isinstance(state, Reserved)), default=0)

    def silence(resource: str) -> float:
        return clock() - freshness.watches[resource].heard_at

    metrics.ready.set_function(lambda: not freshness.not_ready(clock()))
    metrics.reservations.set_function(records.reserved.__len__)
    metrics.assumed.set_function(records.assumed.__len__)
    metrics.waiting.set_function(records.refused.__len__)
    metrics.holds.set_function(cache.holds.__len__)
    metrics.oldest_reservation.set_function(oldest_reservation)
    metrics.watch_lag.set_function(lambda: freshness.lag(clock()))
    for resource in freshness.watches:
        metrics.watch_silence.labels(resource).set_function(partial(silence, resource))
    for kind, held in (
        ("pods", cache.pods),
        ("nodes", cache.topology.nodes),
        ("namespaces", cache.namespaces),
        ("terms", cache.owners),
        ("tallies", cache.tallies),
    ):
        metrics.cache_objects.labels(kind).set_function(held.__len__)
