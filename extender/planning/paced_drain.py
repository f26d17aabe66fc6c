"""Finds out whether the mover would cure a drain or an upgrade: as the guard, or as our own drain."""

from extender.forecast.outcome import Outcome, is_ok
from extender.forecast.plays import forecast
from extender.forecast.scenario import Scenario
from extender.planning.changes import Fix, with_fix
from extender.planning.edits import add_new_pool
from extender.planning.procedures import DrainWithoutDowntime, InstallGuard
from extender.planning.search import Solution
from extender.simulator.actions.drain import Drain
from extender.simulator.actions.filters import consent_needed, pods_to_move
from extender.simulator.actions.upgrade import Upgrade
from extender.simulator.core.causes import BudgetShort, NotInjected, WebhookDown
from extender.simulator.core.node_templates import NodeTemplate
from extender.simulator.mover.goal import Consent
from extender.simulator.simulator import Simulator

_MOST_PODS = 500
_SAMPLES = 4


def _could_help(outcome: Outcome) -> bool:
    if any(result.has_outage for result in outcome.results.values()):
        return True
    return any(isinstance(cause, BudgetShort | WebhookDown | NotInjected) for cause in outcome.causes)


def _fix(simulator: Simulator, action: Drain | Upgrade, consent: Consent) -> Fix:
    drain = DrainWithoutDowntime(action.nodes, consent, isinstance(action, Upgrade))
    if isinstance(action, Drain):
        return (drain,)
    if action.new_pool:
        templates = [NodeTemplate(node) for node in action.new_pool]
    else:
        templates = [simulator.node_templates.of(name).edited(action.node_edit) for name in action.nodes]
    return add_new_pool(tuple(templates)), drain


def paced_drain_cure(simulator: Simulator, scenario: Scenario, outcome: Outcome) -> Solution | None:
    """For an upgrade, the whole new pool comes first. It accepts only outages that the question has too."""
    action = scenario.action
    if not isinstance(action, Drain | Upgrade) or scenario.manifests or not _could_help(outcome):
        return None
    pods = pods_to_move(simulator.cluster, action.nodes)
    if len(pods) > _MOST_PODS or not set(action.nodes) <= simulator.cluster.nodes.keys():
        return None
    # The drain that was asked about gives up this local data too. Only a pod with no owner is kept.
    consent = consent_needed(pods)._replace(unmanaged_pods=False, outages=action.consent.outages)
    fix = _fix(simulator, action, consent)
    paced = forecast(simulator, with_fix(scenario, fix), explains=False, most_samples=_SAMPLES)
    failing = set(outcome.with_verdict("not ok"))
    down = {key for key in failing if outcome.results[key].has_outage}
    uncured = {
        asked.workload for result in paced.results.values() for asked in result.consents if asked.workload
    }
    if uncured and uncured <= down:
        fix = _fix(simulator, action, consent._replace(outages=consent.outages | uncured))
        paced = forecast(simulator, with_fix(scenario, fix), explains=False, most_samples=_SAMPLES)
    is_pinned = any(fate.stays_down for result in paced.results.values() for fate in result.fates)
    if not is_ok(paced) or is_pinned or failing <= uncured:
        return None
    return Solution.of(fix, failing, uncured)


def guard_cure(simulator: Simulator, scenario: Scenario, outcome: Outcome) -> Solution | None:
    action = scenario.action
    if not isinstance(action, Upgrade) or action.guard or simulator.dependencies.has_guard():
        return None
    if not _could_help(outcome) or len(pods_to_move(simulator.cluster, action.nodes)) > _MOST_PODS:
        return None
    fix = (InstallGuard(),)
    guarded = forecast(simulator, with_fix(scenario, fix), explains=False)
    failing = set(outcome.not_known_ok)
    uncured = set(guarded.not_known_ok)
    cures_some_and_harms_none = uncured < failing
    has_new_doubts = not set(guarded.doubts) <= set(outcome.doubts)
    runs_through = guarded.ending.finished and not guarded.unprepared
    if has_new_doubts or not (cures_some_and_harms_none and runs_through):
        return None
    return Solution.of(fix, failing, uncured)
