"""What draining, losing or replacing some nodes would do."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence

from msgspec import field

from extender.cache.cluster import Cache
from extender.model.errors import InputError
from extender.model.selectors import Selector
from extender.model.words import some
from extender.model.workloads import WorkloadKey
from extender.planning.cures import Search
from extender.reports import lost_spread
from extender.reports.cures import Remedy
from extender.reports.gaps import gaps
from extender.reports.shapes import Shape
from extender.simulator import outcome as simulated
from extender.simulator.outcome import Fate, Outcome, Result, Verdict
from extender.simulator.question import Action, Question, forecast
from extender.simulator.run import Run
from extender.simulator.simulator import Simulator

_MAX_CURED = 20  # Scenarios.


class PodOutcome(Shape):
    namespace: str
    name: str
    node: str
    to: str | None
    reason: str
    outcome: simulated.PodOutcome
    workload: str


class BudgetFigure(Shape):
    name: str
    wants: int
    has: int


class WorkloadOutcome(Shape):
    namespace: str
    workload: str
    ready_before: int
    ready_after: int
    budget: int | None  # The most ready pods that one of its budgets wants.
    under_budget: bool
    reason: str
    ready_lowest: int
    verdict: Verdict
    outage: bool
    evictions: int
    budgets: list[BudgetFigure]
    notes: list[str]
    spread_lost: list[str]


class Step(Shape):
    nodes: list[str]
    ready_lowest: int
    ready_after: int
    state: str


class Scenario(Shape):
    name: str
    nodes: list[str]
    ok: bool
    pods: list[PodOutcome]
    workloads: list[WorkloadOutcome]
    verdict: Verdict
    finished: bool
    unknown: list[str]
    decided_by_tie: bool
    nodes_added: int
    steps: list[Step]
    stuck_at: str | None
    cures: list[str] = field(default_factory=list)
    remedies: list[Remedy] = field(default_factory=list)


class Forecast(Shape):
    action: Action
    scenarios: list[Scenario]
    not_judged: list[str]


def scenarios_of(
    cache: Cache, names: Sequence[str], selector: Selector | None, each: str | None
) -> dict[str, list[str]]:
    nodes = cache.topology.nodes
    if unknown := [name for name in names if name not in nodes]:
        raise InputError(f"there is no node {some(unknown)}")
    chosen = set(names)
    if selector is not None:
        if not (matching := [name for name, node in nodes.items() if selector.matches(node.labels)]):
            raise InputError(f"no node matches the selector {selector}")
        chosen.update(matching)
    ordered = sorted(chosen or nodes)
    if each is None:
        return {some(ordered): ordered}
    groups: dict[str, list[str]] = {}
    for name in ordered:
        if each in nodes[name].labels:
            groups.setdefault(f"{each}={nodes[name].labels[each]}", []).append(name)
    if not groups:
        raise InputError(f"none of the nodes has the label {each}")
    return dict(sorted(groups.items()))


def key_of(selector: Selector | None, each: str | None) -> str:
    """The label that names the failure domain, if one does."""
    requirements = selector.requirements if selector else ()
    if len(requirements) == 1 and requirements[0].operator == "In" and len(requirements[0].values) == 1:
        return each or requirements[0].key
    return each or ""


def _pod_reason(fate: Fate, result: Result) -> str:
    parts = [f"preempted by {fate.preempted_by}"] if fate.preempted_by else []
    if fate.outcome == "unknown":
        parts.append(result.doubts[0])
    elif fate.cause:
        parts.append(str(fate.cause))
    return "; ".join(parts)


def reason_of(result: Result) -> str:
    """Why a workload is not ok, or not known to be."""
    if result.verdict == "unknown":
        return f"{result.key[1]} is unknown: {result.doubts[0]}"
    if result.verdict == "ok":
        return ""
    failing = [fate for fate in result.fates if fate.outcome not in ("moves", "unknown")]
    if fate := min(failing, key=lambda each: each.outcome != "stranded", default=None):
        state = "returns" if fate.outcome == "returns" else f"is {fate.outcome}"
        return f"{fate.pod.name} {state}: {_pod_reason(fate, result)}"
    if result.rollout and not result.rollout.is_complete:
        return f"{result.key[1]} does not roll out: {result.rollout.cause or 'it is paused'}"
    if result.has_outage:
        return f"{result.key[1]} has an outage: for a while none of its pods is ready"
    cause = next(filter(None, (fate.cause for fate in result.fates)), "")
    return f"{result.key[1]} ends with fewer ready pods: {cause}".removesuffix(": ")


def _workload(result: Result, spread_lost: list[str]) -> WorkloadOutcome:
    budgets = [BudgetFigure(budget.name, each.desired, each.healthy) for budget, each in result.budgets]
    return WorkloadOutcome(
        *result.key,
        ready_before=result.ready_before,
        ready_after=result.ready_after,
        budget=max((each.wants for each in budgets), default=None),
        under_budget=result.falls_short and any(each.has < each.wants for each in budgets),
        reason=reason_of(result),
        ready_lowest=result.ready_lowest,
        verdict=result.verdict,
        outage=result.has_outage,
        evictions=result.evictions,
        budgets=budgets,
        notes=result.notes,
        spread_lost=spread_lost,
    )


def _pods(outcome: Outcome) -> list[PodOutcome]:
    found = []
    for result in outcome.results.values():
        for fate in result.fates:
            pod, reason = fate.pod, _pod_reason(fate, result)
            found.append(
                PodOutcome(pod.namespace, pod.name, pod.node, fate.to, reason, fate.outcome, result.key[1])
            )
    return sorted(found, key=lambda each: (each.node, each.namespace, each.name))


def _scenario(simulator: Simulator, name: str, question: Question) -> tuple[Scenario, Outcome]:
    spread_after: dict[WorkloadKey, lost_spread.Layout] = {}

    def note_spread(run: Run, outcome: Outcome) -> None:
        spread_after.update({key: lost_spread.layout(run.cluster, key) for key in outcome.results})

    watched = (
        dataclasses.replace(question, afterwards=note_spread) if question.action == "replace" else question
    )
    outcome = forecast(simulator, watched)
    results = outcome.results.values()
    workloads = []
    for result in results:
        lost = []
        if result.key in spread_after:
            lost = lost_spread.between(
                lost_spread.layout(simulator.cluster, result.key), spread_after[result.key]
            )
        workloads.append(_workload(result, lost))
    ready = sum(result.ready_before for result in results)
    steps = [
        Step(each.nodes, ready + each.ready_lowest, ready + each.ready_after, each.state)
        for each in outcome.trace.steps
    ]
    pods = _pods(outcome)
    scenario = Scenario(
        name,
        list(question.nodes),
        outcome.verdict == "ok",
        pods,
        workloads,
        outcome.verdict,
        outcome.finished,
        unknown=list(dict.fromkeys(doubt for result in results for doubt in result.doubts)),
        decided_by_tie=outcome.luckier is not None,
        nodes_added=len(outcome.added_nodes),
        steps=steps,
        stuck_at=outcome.trace.stuck_at or None,
    )
    return scenario, outcome


def _ignore(done: int, total: int) -> None:
    """Nobody is watching."""


def what_if(
    simulator: Simulator,
    question: Question,
    scenarios: Mapping[str, list[str]],
    progress: Callable[[int, int], None] = _ignore,
) -> Forecast:
    """Each scenario puts the question about its own nodes, and starts from today's state."""
    assert question.action is not None
    cache = simulator.cache
    simulator.expect(sum(len(cache.by_node.get(name, ())) for nodes in scenarios.values() for name in nodes))
    played: list[Scenario] = []
    examples = {}  # A pod for each way in which the input could fall short.
    cured = 0
    for name, nodes in scenarios.items():
        own = dataclasses.replace(question, nodes=nodes)
        scenario, outcome = _scenario(simulator, name, own)
        if outcome.verdict == "not ok" and cured < _MAX_CURED:
            cured += 1
            scenario.remedies = [Remedy.of(each) for each in Search(simulator, own, outcome).cures()]
            scenario.cures = [str(each) for each in scenario.remedies]
        for result in outcome.results.values():
            for fate in result.fates[:1]:
                examples[fate.pod.controller.partition("/")[0], bool(fate.pod.claims)] = fate.pod
        played.append(scenario)
        progress(len(played), len(scenarios))
    return Forecast(question.action, played, gaps(cache, examples.values(), evicts=question.action != "lose"))


def mark_unknown(report: Forecast, why: str) -> None:
    """No verdict stands on input that is stale, or not understood."""
    for scenario in report.scenarios:
        scenario.ok = False
        scenario.verdict = "unknown"
        scenario.unknown.insert(0, why)
        scenario.cures = []
        scenario.remedies = []
        for pod in scenario.pods:
            pod.outcome, pod.to, pod.reason = "unknown", None, why
        for workload in scenario.workloads:
            workload.verdict = "unknown"
