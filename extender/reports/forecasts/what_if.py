"""What draining, losing or replacing some nodes would do."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial

from extender.forecast import lost_spread
from extender.forecast.outcome import Outcome, Result
from extender.forecast.plays import forecast
from extender.forecast.scenario import Scenario
from extender.model.workloads import WorkloadKey
from extender.planning.commands import KubectlFlags
from extender.planning.search import WORK_FOR_EXTRAS
from extender.reports.cures.advisor import Advisor
from extender.reports.forecasts import impact
from extender.reports.forecasts import what_if_shapes as shapes
from extender.reports.forecasts.not_judged import assumed_times, not_given
from extender.reports.forecasts.reachability import NO_PRE_STOP, request_risks, risks_in_words
from extender.reports.forecasts.timeline import dips_of, steps_of
from extender.reports.forecasts.what_if_shapes import Blocker, Forecast, ScenarioReport
from extender.simulator.actions.upgrade import Upgrade
from extender.simulator.simulator import Simulator

_MOST_CURED = 20  # Scenarios.
_MOST_PODS_FOR_EXTRAS = 500
_SMALL_CLUSTER = 30  # In a larger one, a few seconds of searching end the cures of further scenarios.

Mapper = Callable[[Callable[[str], ScenarioReport], Iterable[str]], Iterable[ScenarioReport]]


def _state(result: Result, is_under_budget: bool) -> str:
    if result.verdict == "ok" and result.has_accepted_outage:
        return "accepted outage"
    if result.verdict != "not ok":
        return result.verdict
    if result.ready.before and not result.ready.after:
        return "goes to zero"
    if result.is_down:
        return "overloaded" if result.is_overloaded else "outage"
    if result.impairments:
        return "harmed"
    if is_under_budget:
        return "under its budget"
    return "held up" if result.ready.after >= result.ready.before else "degraded"


def _workload(simulator: Simulator, result: Result, outcome: Outcome) -> shapes.WorkloadOutcome:
    budgets = [
        shapes.BudgetFigure(budget.name, status.desired, status.healthy) for budget, status in result.budgets
    ]
    is_under_budget = result.falls_short and any(budget.has < budget.wants for budget in budgets)
    spread_lost = []
    if result.key in outcome.layouts:
        before = lost_spread.layout(simulator.cluster, result.key)
        spread_lost = lost_spread.between(before, outcome.layouts[result.key])
    return shapes.WorkloadOutcome(
        namespace=result.namespace,
        workload=result.workload,
        ready_before=result.ready.before,
        ready_after=result.ready.after,
        budget=max((budget.wants for budget in budgets), default=None),
        under_budget=is_under_budget,
        reason=impact.reason_of(result),
        ready_lowest=result.ready_lowest,
        verdict=result.verdict,
        outage=result.is_down,
        evictions=result.evictions,
        budgets=budgets,
        notes=[*result.notes, *impact.quorum_hints(result)],
        spread_lost=spread_lost,
        seconds_down=impact.whole_seconds(result.seconds_down),
        minimum=result.minimum.ready,
        minimum_source=result.minimum.source.value,
        exposure=impact.exposure_of(simulator, result),
        services_down=sorted({service.name for service in result.services_down}),
        state=_state(result, is_under_budget),
        dips=dips_of(result),
        keeps_data=result.keeps_data,
        accepted=result.has_accepted_outage,
    )


def _pods(outcome: Outcome) -> list[shapes.PodOutcome]:
    found = []
    for result in outcome.results.values():
        for fate in result.fates:
            pod = fate.pod
            reason = impact.pod_reason(fate, result)
            found.append(
                shapes.PodOutcome(
                    pod.namespace,
                    pod.name,
                    pod.node,
                    fate.to,
                    reason,
                    fate.outcome,
                    result.workload,
                    fate.was_released,
                    fate.is_awaited,
                )
            )
    return sorted(found, key=lambda pod: (pod.node, pod.namespace, pod.name))


def _blockers(result: Result) -> list[Blocker]:
    """Pods of one fate and one kind of cause are told together."""
    blocker = partial(Blocker, result.namespace, result.workload, after=result.comes_after or None)
    found: dict[object, Blocker] = {}
    for fate in result.fates:
        if not fate.is_failure:
            continue
        budgets = fate.cause.budget_names if fate.cause else []
        key = fate.outcome, type(fate.cause), tuple(budgets), bool(fate.preempted_by), fate.comes_after
        if key not in found:
            found[key] = blocker(
                fate.outcome, impact.pod_reason(fate, result), [], budgets, after=fate.comes_after or None
            )
        found[key].pods.append(fate.pod.name)
    others = []
    if result.rollout and not result.rollout.is_complete:
        others.append(blocker("stalled", str(result.rollout.cause or "it is paused"), [], []))
    if result.impairments:
        others.append(blocker("harmed", str(result.impairments[0]), [], []))
    is_explained = impact.seconds_down_of(result) is None and bool(found)
    if result.has_outage and not is_explained:
        pods = [fate.pod.name for fate in result.fates]
        outcome = "overloaded" if result.is_overloaded else "outage"
        others.append(blocker(outcome, impact.outage_in_words(result), pods, []))
    if not (found or others):
        others.append(blocker("degraded", impact.reason_of(result), [], []))
    return [*found.values(), *others]


def _summary(simulator: Simulator, outcome: Outcome, risks: list[shapes.RequestRisk]) -> str:
    if outage := impact.what_users_see(simulator, outcome):
        return outage
    if outcome.verdict == "ok" and not risks:
        return "Nobody notices."
    return "Every workload keeps its minimum."


def scenario_report(simulator: Simulator, name: str, scenario: Scenario, outcome: Outcome) -> ScenarioReport:
    action = scenario.action
    assert action is not None
    workloads = [_workload(simulator, result, outcome) for result in outcome.results.values()]
    blockers = []
    for key, cause in outcome.unprepared.items():
        why = str(cause or "what -f gives leaves it with too few ready pods")
        blockers.append(Blocker(*key, "harmed", why, [], [], None))
    for workload in sorted(workloads, key=lambda workload: workload.rank):
        if workload.verdict == "not ok":
            blockers += _blockers(outcome.results[workload.key])
    blockers.sort(key=lambda blocker: blocker.after is not None)
    risks = request_risks(simulator, outcome.results.values(), evicts=action.evicts)
    return ScenarioReport(
        name=name,
        nodes=list(action.nodes),
        ok=outcome.verdict == "ok",
        pods=_pods(outcome),
        workloads=workloads,
        verdict=outcome.verdict,
        finished=outcome.ending.finished,
        unknown=outcome.all_doubts,
        decided_by_tie=outcome.decided_by_tie,
        nodes_added=len(outcome.provisioned),
        steps=list(steps_of(outcome)),
        stuck_at=outcome.ending.stuck_at or None,
        seconds=round(outcome.ending.seconds),
        summary=f"{_summary(simulator, outcome, risks)} {risks_in_words(risks)}".rstrip(),
        requests_may_fail=risks,
        provider=", ".join(action.providers(simulator.cluster)) or None,
        decided_by_timing=outcome.decided_by_timing,
        timing=str(outcome.variant.timing) if outcome.decided_by_timing else "",
        rests_on_sample=outcome.rests_on_sample,
        blockers=blockers,
        guarded=action.meets_guard and (bool(action.guard) or simulator.dependencies.has_guard()),
    )


class WhatIf:
    """Each scenario starts from today's state. The verdicts come first, as cures take longer."""

    def __init__(self, simulator: Simulator, scenarios: Mapping[str, Scenario], access: KubectlFlags) -> None:
        self._simulator = simulator
        self._scenarios = scenarios
        self._first = next(iter(scenarios.values()))
        self.advisor = Advisor(simulator, self._first, access)
        self._failing: dict[str, Outcome] = {}
        self._cured = 0
        self._offered_pre_stop: set[WorkloadKey] = set()
        self._work_for_cures = 0
        self._patience = 1 if len(simulator.cache.topology.nodes) > _SMALL_CLUSTER else _MOST_CURED
        cache = simulator.cache
        nodes = [name for scenario in scenarios.values() if scenario.action for name in scenario.action.nodes]
        self._pods = [pod for name in nodes for pod in cache.on_node(name)]
        simulator.expect(len(self._pods) + len(scenarios) * self._first.replicas, len(scenarios))
        simulator.precompute()

    def _outcome(self, name: str) -> Outcome:
        self._simulator.reset_spare_work()
        return forecast(self._simulator, self._scenarios[name])

    def _play(self, name: str) -> ScenarioReport:
        outcome = self._outcome(name)
        if outcome.verdict == "not ok" and len(self._failing) < _MOST_CURED:
            self._failing[name] = outcome
        return scenario_report(self._simulator, name, self._scenarios[name], outcome)

    def verdicts(self, progress: Callable[[str], None] = lambda text: None, mapper: Mapper = map) -> Forecast:
        action = self._first.action
        assert action is not None
        reports = []
        for report in mapper(self._play, self._scenarios):
            reports.append(report)
            progress(f"Played {len(reports):,} of {len(self._scenarios):,} scenarios")
        not_judged = not_given(self._simulator.cache, self._pods, evicts=action.evicts)
        not_judged += assumed_times(self._simulator, self._pods, adds_nodes=isinstance(action, Upgrade))
        return Forecast(action.verb, reports, not_judged)

    def _add_pre_stop(self, report: ScenarioReport) -> None:
        """It is offered once for each workload, however many scenarios move that."""
        risky = [risk.key for risk in report.requests_may_fail if NO_PRE_STOP in risk.reasons]
        keys = [key for key in risky if key not in self._offered_pre_stop]
        if keys and len(self._offered_pre_stop) < _MOST_CURED and len(report.pods) <= _MOST_PODS_FOR_EXTRAS:
            self._offered_pre_stop.update(keys)
            report.remedies = self.advisor.against_failed_requests(self._scenarios[report.name], keys)
            report.cures = [str(cure) for cure in report.remedies]

    def add_cures(self, report: ScenarioReport) -> None:
        if report.verdict == "ok":
            self._add_pre_stop(report)
        if report.verdict != "not ok":
            return
        self._cured += 1
        if self._cured > _MOST_CURED or self._work_for_cures > WORK_FOR_EXTRAS * self._patience:
            report.no_cure = ["The search for cures stopped at its limit. Ask about this scenario alone."]
            return
        outcome = self._failing.pop(report.name, None) or self._outcome(report.name)
        work_before = self._simulator.placer.work
        advice = self.advisor.advise(self._scenarios[report.name], outcome)
        self._work_for_cures += self._simulator.placer.work - work_before
        report.remedies = advice.remedies
        report.cures = [str(cure) for cure in advice.remedies]
        report.no_cure = advice.no_cure
        report.lacks_trust = advice.lacks_trust
        for blocker in report.blockers:
            blocker.cure = advice.by_workload.get(blocker.key)

    def report(self) -> Forecast:
        report = self.verdicts()
        for scenario in report.scenarios:
            self.add_cures(scenario)
        return report


def mark_unknown(report: Forecast, why: str) -> None:
    """No verdict stands on input that is stale, or not understood."""
    for scenario in report.scenarios:
        scenario.ok = False
        scenario.verdict = "unknown"
        scenario.summary = "What users will see is not known."
        scenario.unknown.insert(0, why)
        scenario.cures = []
        scenario.remedies = []
        scenario.blockers = []
        for pod in scenario.pods:
            pod.outcome = "unknown"
            pod.to = None
            pod.reason = why
        for workload in scenario.workloads:
            workload.verdict = "unknown"
            workload.state = "unknown"
