"""A server's forecasts leave no copy of the cache behind."""

import gc

import pytest

from extender.cache.cluster import Cache
from extender.runtime.at_risk import AtRisk
from extender.runtime.jobs import Jobs
from tests.harness.build import nodes, replicas
from tests.harness.in_process import Rig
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
    before, jobs = caches(), Jobs(lambda: 0)
    wait_for(lambda: jobs.ask("resilience", service.forecaster.resilience).body)
    assert caches() == before
