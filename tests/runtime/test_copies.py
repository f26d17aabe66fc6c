"""A server's forecasts leave no copy of the cache behind."""

import gc

import pytest

from extender.cache.cluster import Cache
from extender.lifecycle.events import Undecided
from extender.runtime.at_risk import AtRisk
from extender.runtime.forecasts import UNWATCHED
from extender.runtime.jobs import Jobs
from tests.harness.build import READY, deployed, known, nodes, replicas
from tests.harness.in_process import Rig, action_of
from tests.harness.processes import wait_for


def caches():
    return sum(isinstance(each, Cache) for each in gc.get_objects())


@pytest.fixture
def service():
    rig = Rig([*nodes(2), *replicas(0, 0)])
    gc.collect()
    gc.disable()
    yield rig.service
    gc.enable()


def test_after_a_round_of_the_gauge(service):
    before = caches()
    AtRisk(service.forecaster, service.metrics).survey()
    assert caches() == before


def test_after_a_forecast_of_the_page(service):
    before, jobs = caches(), Jobs(lambda: 0, lambda revision: True)
    wait_for(lambda: jobs.ask("resilience", service.forecaster.resilience, 1).body)
    assert caches() == before


@pytest.mark.parametrize("verb", ["drain", "lose", "replace"])
def test_a_forecast_leaves_no_cycle_to_collect(service, verb):
    found = []
    for _ in range(2):  # The first use of a decoder leaves a few of msgspec's own.
        service.forecaster.what_if(action_of(verb, "n0"), None, UNWATCHED)
        found.append(gc.collect())
    assert found[-1] == 0


def test_the_gauge_keeps_its_series_while_workloads_cannot_be_listed(service):
    def series():
        return [sample.labels["key"] for sample in service.metrics.workload_at_risk.collect()[0].samples]

    at_risk = AtRisk(service.forecaster, service.metrics)
    at_risk.survey()
    before = series()
    service.forecaster._first_list_by = 0
    service.forecaster.problem = lambda: "they could not be refreshed"
    with pytest.raises(Undecided):
        at_risk.survey()
    assert series() == before != []


@pytest.mark.parametrize(
    ("labels", "is_current"),
    [({"tick": "1"}, True), ({"app": "elsewhere"}, True), ({"app": "web"}, False), ({"k8s-app": "x"}, False)],
)
def test_only_a_label_that_is_read_outdates_a_forecast(labels, is_current):
    rig = Rig([*nodes(2), *deployed(0, 1), known("other", "other", status=READY, on="n0")])
    forecaster = rig.service.forecaster
    revision = forecaster.revision()
    forecaster.what_if(action_of("drain", "n0"), None, UNWATCHED)
    rig.event(known("other", "other", status=READY, on="n0", labels=labels))
    assert forecaster.is_current(revision) == is_current
    rig.event(known("other", "other", status=READY, on="n1", labels=labels))
    assert not forecaster.is_current(revision)
