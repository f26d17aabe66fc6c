"""Finds out whether `kubectl affinity drain` would do what a drain or an upgrade does not."""

from extender.forecast.outcome import Outcome, is_ok
from extender.forecast.plays import forecast
from extender.forecast.scenario import Scenario
from extender.planning.changes import AddNewPool, Fix, with_fix
from extender.planning.procedures import DrainWithoutDowntime
from extender.simulator.actions.drain import Drain
from extender.simulator.actions.filters import consent_needed, pods_to_move
from extender.simulator.actions.pacing import DrainSettings
from extender.simulator.actions.upgrade import Upgrade
from extender.simulator.core.causes import BudgetShort, NotInjected, Unschedulable, WebhookDown
from extender.simulator.core.node_templates import NodeTemplate
from extender.simulator.simulator import Simulator

_MOST_PODS = 500


def _could_help(outcome: Outcome) -> bool:
    results = outcome.results.values()
    causes = (cause for result in results for cause in result.causes)
    has_outage = any(result.has_outage for result in results)
    return has_outage or any(isinstance(cause, BudgetShort | WebhookDown | NotInjected) for cause in causes)


def _lacks_a_node(outcome: Outcome) -> bool:
    """No pace finds a pod a node that no order finds it."""
    causes = (cause for result in outcome.results.values() for cause in result.causes)
    is_by_luck = outcome.decided_by_tie or outcome.decided_by_timing
    return not is_by_luck and any(isinstance(cause, Unschedulable) for cause in causes)


def paced_drain_fix(simulator: Simulator, scenario: Scenario, outcome: Outcome) -> Fix:
    """Nothing unless it ends ok. For an upgrade, the whole new pool comes first."""
    action = scenario.action
    if not isinstance(action, Drain | Upgrade) or scenario.manifests or not _could_help(outcome):
        return ()
    if isinstance(action, Drain) and _lacks_a_node(outcome):
        return ()
    pods = pods_to_move(simulator.cluster, action.nodes)
    if len(pods) > _MOST_PODS or not set(action.nodes) <= simulator.cluster.nodes.keys():
        return ()
    # The drain that was asked about gives up this local data too. Only a pod with no owner is kept.
    settings = DrainSettings(consent_needed(pods)._replace(unmanaged_pods=False))
    fix: Fix = (DrainWithoutDowntime(action.nodes, settings, isinstance(action, Upgrade)),)
    if isinstance(action, Upgrade):
        if action.new_pool:
            templates = [NodeTemplate(node) for node in action.new_pool]
        else:
            templates = [simulator.node_templates.of(name).edited(action.node_edit) for name in action.nodes]
        fix = (AddNewPool(tuple(templates)), *fix)
    return fix if is_ok(forecast(simulator, with_fix(scenario, fix), explains=False, most_samples=4)) else ()
