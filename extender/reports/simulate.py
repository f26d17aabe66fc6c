"""Says whether workloads fit, and whether their updates can roll out."""

from collections.abc import Sequence

from msgspec import field
from msgspec.structs import replace

from extender.engine.fit.chain import Fit
from extender.engine.obstacles import Obstacle
from extender.inputs.manifests import Manifests, Unjudged
from extender.model.words import some
from extender.model.workloads import Workload, WorkloadKey
from extender.planning.cures import Search
from extender.readers.workloads import MAX_REPLICAS
from extender.reports import hints
from extender.reports.cures import Remedy
from extender.reports.gaps import gaps
from extender.reports.shapes import Shape
from extender.reports.what_if import reason_of
from extender.simulator.actions.apply import ROLLING_KINDS, Applied, autoscaler_of, submit, withdraw
from extender.simulator.causes import Cause, Unschedulable
from extender.simulator.outcome import Outcome, Result, Rollout, Verdict, read_rollout, worst
from extender.simulator.question import Question, forecast
from extender.simulator.run import Run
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


class Simulation(Shape):
    workloads: list[WorkloadReport]
    not_judged: list[Unjudged]
    note: str = ""
    ok: bool = False
    verdict: Verdict = "not ok"
    harmed: list[str] = field(default_factory=list)  # Other workloads, which lose pods to these.
    not_given: list[str] = field(default_factory=list)
    cures: list[str] = field(default_factory=list)
    remedies: list[Remedy] = field(default_factory=list)


def _obstacles(cause: Cause | None) -> list[Obstacle]:
    if isinstance(cause, Unschedulable):
        return cause.obstacles
    return [Obstacle(0, str(cause), "")] if cause else []


def _afresh(run: Run, applied: Applied, replicas: int | None) -> Rollout:
    """How far it would get with no old pod in the way."""
    with run.branch() as branch:
        withdraw(branch, applied)
        again = submit(branch, replace(applied.workload, replicas=replicas), restart=True)
        branch.settle()
        return read_rollout(branch, again)


def _next_rollout(run: Run, applied: Applied) -> Rollout:
    with run.branch() as branch:
        again = submit(branch, applied.workload, restart=True)
        branch.settle()
        return read_rollout(branch, again)


def _way_out(workload: Workload, stalled: Sequence[Obstacle], update: bool) -> str:
    if workload.strategy.all_at_once:
        return (
            "This strategy needs the old and the new set at once. Use a canary that may scale the old "
            "set down, or add room."
        )
    if update and any(each.existing for each in stalled):
        return (
            "The running pods' own rule repels the new ones, whatever the new template says. "
            "Roll out once with maxUnavailable of 1 or more."
        )
    text = "No new pod fits until an old one goes, and no more old ones may go. Allow a larger maxUnavailable"
    if workload.kind == "Deployment" and any(each.term for each in stalled):
        text += ", or add matchLabelKeys: [pod-template-hash], which helps once the running pods have it"
    return f"{text}."


def _autoscaler_hints(run: Run, rollout: Rollout) -> list[str]:
    scaler = autoscaler_of(run.cluster, rollout.applied.workload.key)
    if scaler is None or scaler.most <= rollout.wanted:
        return []
    fitting = _afresh(run, rollout.applied, min(scaler.most, MAX_REPLICAS)).placements.total()
    if fitting >= scaler.most:
        return []
    return [f"Its autoscaler may ask for {scaler.most} replicas, and only {fitting} fit."]


def _report(run: Run, result: Result, rollout: Rollout) -> WorkloadReport:
    applied, cache = rollout.applied, run.cluster.cache
    workload = applied.workload
    rolls = workload.kind in ROLLING_KINDS
    advice = [*workload.hints, *result.notes]
    fitted = stalled = rollout
    if rollout.old_pods:
        fitted = _afresh(run, applied, workload.replicas)
    elif rollout.is_complete and rolls and not (applied.is_update and applied.rolls_out):
        following = _next_rollout(run, applied)
        if not applied.is_update:
            stalled = following
        elif not following.is_complete:
            advice.append(
                f"Its template is unchanged, but its next rollout would be blocked: {following.cause}"
            )
    blocked = rolls and not stalled.is_complete
    if blocked and fitted.is_complete and isinstance(stalled.cause, Unschedulable):
        advice.append(_way_out(workload, stalled.cause.obstacles, applied.is_update))
    caveats = []
    first_name = f"{workload.name}-{workload.first_ordinal}" if workload.kind == "StatefulSet" else ""
    if blueprint := run.simulator.templates.blueprint(workload, first_name):
        advice += hints.about_rules(cache, blueprint.pod)
        caveats = Fit(cache, blueprint.pod).caveats()
    verdict = "not ok" if blocked and result.verdict == "ok" else result.verdict
    return WorkloadReport(
        kind=workload.kind,
        namespace=workload.namespace,
        name=workload.name,
        replicas=rollout.wanted,
        placeable=fitted.placements.total(),
        rollout_blocked=blocked,
        update=applied.is_update,
        placements=dict(sorted(fitted.placements.items())),
        stopped_by=_obstacles(fitted.cause),
        rollout_stopped_by=_obstacles(stalled.cause) if blocked else [],
        hints=advice + _autoscaler_hints(run, rollout),
        file=workload.file,
        line=workload.line,
        not_judged=list(dict.fromkeys(caveats + result.doubts)),
        ok=verdict == "ok",
        verdict=verdict,
        unknown=result.doubts,
        ready_before=result.ready_before,
        ready_lowest=result.ready_lowest,
        ready_after=result.ready_after,
    )


def simulate(simulator: Simulator, manifests: Manifests) -> Simulation:
    """The workloads share the cluster, as after one `kubectl apply`."""
    reports: dict[WorkloadKey, WorkloadReport] = {}

    def describe(run: Run, outcome: Outcome) -> None:
        for key, result in outcome.results.items():
            if result.rollout:
                reports[key] = _report(run, result, result.rollout)

    simulator.expect(sum(each.replicas or 1 for each in manifests.workloads))
    question = Question(manifests=manifests.workloads, afterwards=describe)
    outcome = forecast(simulator, question)
    for key, report in reports.items():
        if outcome.luckier and outcome.results[key].verdict != "ok":
            report.decided_by_tie = True
            report.hints.append(
                "A tie between nodes, or a race, decides this. With other choices it rolls out."
            )
    in_file_order = dict.fromkeys(each.key for each in manifests.workloads if each.key in reports)
    simulation = Simulation([reports[key] for key in in_file_order], manifests.not_judged)
    simulation.harmed = [
        reason_of(each) for each in outcome.results.values() if not each.rollout and reason_of(each)
    ]
    verdicts = [outcome.verdict, *(each.verdict for each in reports.values())]
    if manifests.not_judged:
        verdicts.append("unknown")
    simulation.verdict = worst(verdicts)
    simulation.ok = simulation.verdict == "ok"
    if outcome.trace.preempted:
        simulation.note = f"These pods would be preempted: {some(outcome.trace.preempted, 10)}."
    models = filter(None, map(simulator.templates.blueprint, manifests.workloads))
    simulation.not_given = gaps(
        simulator.cache, [replace(each.pod, controller="") for each in models], evicts=False
    )
    if outcome.verdict == "not ok":
        simulation.remedies = [Remedy.of(each) for each in Search(simulator, question, outcome).cures()]
        simulation.cures = [str(each) for each in simulation.remedies]
    return simulation
