"""The preStop sleep, as a cure for requests that reach a pod after it has stopped."""

from collections.abc import Iterable

from extender.forecast.outcome import is_ok
from extender.forecast.plays import forecast
from extender.forecast.scenario import Scenario
from extender.model.workloads import Target, Workload, WorkloadKey
from extender.planning.changes import Change, Fix, with_fix
from extender.planning.edits import add_pre_stop_sleep
from extender.planning.search import MOST_WORKLOADS
from extender.readers.pods.lifetime import read_lifetime
from extender.readers.pods.templates import template_parts
from extender.simulator.simulator import Simulator

_SAMPLES = 4


def _change(workload: Workload | None) -> Change | None:
    """None where the template is not ours to edit, or has a hook of its own."""
    if workload is None or workload.owner or not workload.template:
        return None
    if workload.kind not in ("Deployment", "StatefulSet") or workload.strategy.type != "RollingUpdate":
        return None
    _, spec = template_parts(workload)
    containers = spec.get("containers") or []
    for container in containers:
        if (container.get("lifecycle") or {}).get("preStop") or "name" not in container:
            return None
    names = [container["name"] for container in containers]
    return add_pre_stop_sleep(Target.of(workload.key), names, read_lifetime(spec).grace_period)


def pre_stop_fix(simulator: Simulator, scenario: Scenario, keys: Iterable[WorkloadKey]) -> Fix:
    """For a scenario that is ok, and stays so. A workload that its own rollout would harm is left out."""
    given = {workload.key: workload for workload in scenario.manifests}
    candidates = {
        key: _change(given.get(key) or simulator.cluster.workload(key)) for key in list(keys)[:MOST_WORKLOADS]
    }
    changes = {key: change for key, change in candidates.items() if change}
    while changes:
        fix = tuple(changes.values())
        outcome = forecast(simulator, with_fix(scenario, fix), explains=False, most_samples=_SAMPLES)
        if is_ok(outcome):
            return fix
        harmed = {*outcome.unprepared, *outcome.not_known_ok}
        if harmed.isdisjoint(changes):
            break
        changes = {key: change for key, change in changes.items() if key not in harmed}
    return ()
