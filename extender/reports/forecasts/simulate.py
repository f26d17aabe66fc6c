"""Says whether workloads fit, and whether their updates can roll out."""

from collections.abc import Sequence

from msgspec import field
from msgspec.structs import replace

from extender.engine.obstacles import Obstacle
from extender.forecast.outcome import Outcome, Result, Rollout, Verdict, is_ok, worst
from extender.forecast.plays import forecast
from extender.forecast.scenario import Scenario
from extender.inputs.manifests import Unjudged
from extender.model.words import some
from extender.model.workloads import Workload
from extender.planning.candidates import Candidates
from extender.planning.changes import with_fix
from extender.reports.cures.advisor import Advisor, Cure
from extender.reports.forecasts.impact import how_long, reason_of, whole_seconds, without_their_pods
from extender.reports.forecasts.not_judged import assumed_times, not_given
from extender.reports.shapes import Shape
from extender.simulator.actions.apply import ROLLING_KINDS
from extender.simulator.core.causes import Cause, Unschedulable
from extender.simulator.simulator import Simulator


class WorkloadReport(Shape):
    kind: str
    namespace: str
    name: str
    replicas: int
    placeable: int
    rollout_blocked: bool
    update: bool
    placements: dict[str, int]
    stopped_by: list[Obstacle]
    rollout_stopped_by: list[Obstacle]
    hints: list[str]
    file: str = ""
    line: int = 0
    decided_by_tie: bool = False
    not_judged: list[str] = field(default_factory=list)
    ok: bool = False
    verdict: Verdict = "not ok"
    unknown: list[str] = field(default_factory=list)
    ready_before: int = 0
    ready_lowest: int = 0
    ready_after: int = 0
    seconds: int = 0
    seconds_down: int | None = 0
    decided_by_timing: bool = False


class Simulation(Shape):
    workloads: list[WorkloadReport]
    not_judged: list[Unjudged]
    note: str = ""
    ok: bool = False
    verdict: Verdict = "not ok"
    harmed: list[str] = field(default_factory=list)  # Other workloads, which lose pods to these.
    not_given: list[str] = field(default_factory=list)
    cures: list[str] = field(default_factory=list)
    remedies: list[Cure] = field(default_factory=list)
    no_cure: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    rests_on_sample: bool = False


def _obstacles(cause: Cause | None) -> list[Obstacle]:
    if isinstance(cause, Unschedulable):
        return cause.obstacles
    return [Obstacle(0, str(cause), "")] if cause else []


def _way_out(workload: Workload, stalled: Sequence[Obstacle], update: bool) -> str:
    if workload.strategy.all_at_once:
        return (
            "This strategy needs the old and the new set at once. Use a canary that may scale the old "
            "set down, or add room."
        )
    if update and any(obstacle.existing for obstacle in stalled):
        return (
            "The running pods' own rule repels the new ones, whatever the new template says. "
            "Roll out once with maxUnavailable of 1 or more."
        )
    text = "No new pod fits until an old one goes, and no more old ones may go. Allow a larger maxUnavailable"
    if workload.kind == "Deployment" and any(obstacle.term for obstacle in stalled):
        text += ", or add matchLabelKeys: [pod-template-hash], which helps once the running pods have it"
    return f"{text}."


def _hints(result: Result, rollout: Rollout) -> list[str]:
    workload = rollout.applied.workload
    hints = [*workload.hints, *result.notes]
    if result.verdict == "ok" and result.ready_lowest == 0 < min(result.ready.before, rollout.wanted):
        hints.append(f"Its own strategy takes it to zero: it is down {how_long(result.seconds_down)}.")
    for counts in result.spread_lost:
        hints.append(
            f"It ends with its required spread broken, as the old pods counted for the new ones: {counts}."
        )
    following = result.outlook.next_rollout
    if following and rollout.applied.is_update and not following.is_complete:
        hints.append(f"Its template is unchanged, but its next rollout would be blocked: {following.cause}")
    return hints


def _report(result: Result, rollout: Rollout, outcome: Outcome) -> WorkloadReport:
    applied = rollout.applied
    workload = applied.workload
    outlook = result.outlook
    fitted = outlook.afresh or rollout
    stalled = rollout
    if outlook.next_rollout and not applied.is_update:
        stalled = outlook.next_rollout
    is_blocked = workload.kind in ROLLING_KINDS and not stalled.is_complete
    hints = _hints(result, rollout)
    if is_blocked and fitted.is_complete and isinstance(stalled.cause, Unschedulable):
        hints.append(_way_out(workload, stalled.cause.obstacles, applied.is_update))
    hints += outlook.hints
    is_by_tie = outcome.decided_by_tie and result.verdict != "ok"
    if is_by_tie:
        hints.append("A tie between nodes, or a race, decides this. With other choices it rolls out.")
    doubts = [*result.doubts, *outcome.doubts]
    verdict = worst([result.verdict, "unknown" if doubts else "ok"])
    if is_blocked and result.verdict == "ok":
        verdict = "not ok"
    return WorkloadReport(
        kind=workload.kind,
        namespace=workload.namespace,
        name=workload.name,
        replicas=rollout.wanted,
        placeable=fitted.placements.total(),
        rollout_blocked=is_blocked,
        update=applied.is_update,
        placements=dict(sorted(fitted.placements.items())),
        stopped_by=_obstacles(fitted.cause),
        rollout_stopped_by=_obstacles(stalled.cause) if is_blocked else [],
        hints=hints,
        file=workload.file,
        line=workload.line,
        decided_by_tie=is_by_tie,
        not_judged=list(dict.fromkeys(outlook.not_judged + doubts)),
        ok=verdict == "ok",
        verdict=verdict,
        unknown=doubts,
        ready_before=result.ready.before,
        ready_lowest=result.ready_lowest,
        ready_after=result.ready.after,
        seconds=round(rollout.seconds),
        seconds_down=whole_seconds(result.seconds_down),
        decided_by_timing=outcome.decided_by_timing and result.verdict != "ok",
    )


def _is_ok_and_spread(outcome: Outcome) -> bool:
    return is_ok(outcome) and not any(result.spread_lost for result in outcome.results.values())


def _show_lost_spread(simulator: Simulator, scenario: Scenario, outcome: Outcome) -> None:
    """Which old pod goes first is a matter of luck, so the likely play may keep a spread that others lose."""
    examples = [result.example for result in outcome.results.values() if result.rollout and result.example]
    if not any(pod.needs.required_spread for pod in examples):
        return
    unlucky = forecast(simulator, scenario, _is_ok_and_spread, explains=False)
    for key, result in unlucky.results.items():
        if key in outcome.results:
            outcome.results[key].spread_lost = outcome.results[key].spread_lost or result.spread_lost


def _spread_cures(simulator: Simulator, scenario: Scenario, outcome: Outcome, advisor: Advisor) -> list[Cure]:
    broken = [result for result in outcome.results.values() if result.spread_lost]
    fix = tuple(
        change for result in broken for change in Candidates(simulator, scenario, result).for_lost_spread()
    )
    fixed = with_fix(scenario, fix)
    if not fix or not _is_ok_and_spread(forecast(simulator, fixed, _is_ok_and_spread, explains=False)):
        return []
    advisor.chosen.append(fix)
    return [advisor.cure(fix, None, complete=True)]


def _simulation(
    simulator: Simulator, scenario: Scenario, outcome: Outcome, not_judged: list[Unjudged]
) -> Simulation:
    simulation = Simulation([], not_judged, unknown=outcome.doubts, rests_on_sample=outcome.rests_on_sample)
    for key in dict.fromkeys(workload.key for workload in scenario.manifests):
        result = outcome.results.get(key)
        if result and result.rollout:
            simulation.workloads.append(_report(result, result.rollout, outcome))
    simulation.harmed = [reason_of(result) for result in outcome.not_known_ok.values() if not result.rollout]
    simulation.harmed += without_their_pods(outcome)
    verdicts = [outcome.verdict, *(report.verdict for report in simulation.workloads)]
    if not_judged:
        verdicts.append("unknown")
    simulation.verdict = worst(verdicts)
    simulation.ok = simulation.verdict == "ok"
    if outcome.preempted:
        simulation.note = f"These pods would be preempted: {some(outcome.preempted, 10)}."
    blueprints = filter(None, map(simulator.templates.blueprint, scenario.manifests))
    pods = [replace(blueprint.pod, controller="") for blueprint in blueprints]
    simulation.not_given = not_given(simulator.cache, pods, evicts=False)
    simulation.not_given += assumed_times(simulator, outcome.examples)
    return simulation


class AppliedTogether:
    """The workloads share the cluster, as after one `kubectl apply`.

    The verdict comes first, as cures take longer.
    """

    def __init__(self, simulator: Simulator, scenario: Scenario, not_judged: list[Unjudged]) -> None:
        self._simulator = simulator
        self._scenario = scenario
        simulator.expect(scenario.replicas)
        self._outcome = forecast(simulator, scenario)
        if self._outcome.verdict == "ok":
            _show_lost_spread(simulator, scenario, self._outcome)
        self.report = _simulation(simulator, scenario, self._outcome, not_judged)

    def add_cures(self, advisor: Advisor) -> None:
        report = self.report
        if self._outcome.verdict == "not ok":
            advice = advisor.advise(self._scenario, self._outcome)
            report.remedies = advice.remedies
            report.no_cure = advice.no_cure
        else:
            report.remedies = _spread_cures(self._simulator, self._scenario, self._outcome, advisor)
        report.cures = [str(cure) for cure in report.remedies]
