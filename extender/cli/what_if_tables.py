"""`what-if` as text for people: the verdict and who notices come first, and -o wide has the rest."""

from collections import Counter
from collections.abc import Callable, Iterator

from extender.cli.forecast_tables import FEW, MOST, cure_lines, down_for, styled_verdict
from extender.cli.layout import ALL, hint_lines, labelled, table
from extender.model.durations import duration_in_words
from extender.model.words import counted, printable, some
from extender.reports.what_if_shapes import Blocker, Forecast, ScenarioReport, WorkloadOutcome

_BY_LUCK = "Ties and races decide this: with luck it goes better, and the case shown is an unlucky one."
_ON_A_SAMPLE = (
    "Too many pods compete to try every order, so this ok rests on a sample, with the bad orders first."
)
_STATES = {
    "returns": "returns",
    "outage": "has an outage",
    "overloaded": "is overloaded",
    "stalled": "does not roll out",
}


def _budgets(workload: WorkloadOutcome) -> str:
    if len(workload.budgets) > 1:
        return ", ".join(f"{budget.name}: {budget.wants}" for budget in workload.budgets)
    return "-" if workload.budget is None else str(workload.budget)


def _is_notable(workload: WorkloadOutcome) -> bool:
    reaches_zero = workload.ready_lowest == 0 < workload.ready_before
    return workload.verdict != "ok" or reaches_zero or bool(workload.spread_lost)


def window_of(action: str, scenario: ScenarioReport) -> str:
    about = f"about {duration_in_words(scenario.seconds)}"
    if scenario.stuck_at and action == "replace":
        done = sum(len(step.nodes) for step in scenario.steps if step.state == "replaced")
        return f"It sticks at {scenario.stuck_at}, after {done} of {counted(len(scenario.nodes), 'node')}"
    if not scenario.finished:
        return "It does not finish"
    if action == "lose" and any(pod.outcome in ("stranded", "lost") for pod in scenario.pods):
        return "It does not recover by itself"
    return f"It settles in {about}" if action == "lose" else f"It takes {about}"


def remarks_of(scenario: ScenarioReport) -> Iterator[str]:
    if scenario.provider:
        yield f"Played with the provider {scenario.provider}."
    if scenario.guarded:
        yield "Played with the guard."
    if scenario.decided_by_timing:
        yield f"Timing decides this: it fails when {scenario.timing}."
    if scenario.decided_by_tie:
        yield _BY_LUCK
    if scenario.rests_on_sample:
        yield _ON_A_SAMPLE


def _headline(action: str, scenario: ScenarioReport) -> str:
    words = {"moves": "moved", "returns": "back on a drained node"}
    outcomes = Counter(words.get(pod.outcome, pod.outcome) for pod in scenario.pods)
    facts = [f"{count} {outcome}" for outcome, count in outcomes.items()] or ["no pods to move"]
    if scenario.nodes_added:
        facts.append(f"{counted(scenario.nodes_added, 'node')} added")
    verdict = f"{action} {printable(scenario.name)}: {styled_verdict(scenario.verdict)} ({', '.join(facts)})"
    return f"{verdict}. {printable(window_of(action, scenario))}."


def _workload_table(action: str, workloads: list[WorkloadOutcome]) -> Iterator[str]:
    columns: dict[str, Callable[[WorkloadOutcome], object]] = {
        "NAMESPACE": lambda workload: workload.namespace,
        "WORKLOAD": lambda workload: workload.workload,
        "READY": lambda workload: f"{workload.ready_before} -> {workload.ready_after}",
        "LOWEST": lambda workload: workload.ready_lowest,
        "EVICTIONS": lambda workload: workload.evictions,
        "BUDGET": _budgets,
        "RESULT": lambda workload: workload.state,
        "DOWN": lambda workload: down_for(workload.seconds_down),
        "WHO": lambda workload: workload.exposure if workload.outage else "-",
    }
    if action != "replace":
        del columns["EVICTIONS"]
    if not any(workload.outage for workload in workloads):
        del columns["WHO"]
    if all(workload.seconds_down == 0 for workload in workloads):
        del columns["DOWN"]
    return table(list(columns), ([cell(workload) for cell in columns.values()] for workload in workloads))


def blocker_in_words(blocker: Blocker) -> str:
    subject = f"{blocker.namespace}/{blocker.workload}"
    state = _STATES.get(blocker.outcome, f"is {blocker.outcome}")
    is_about_pods = blocker.outcome not in ("outage", "overloaded")
    if is_about_pods and len(blocker.pods) == 1:
        subject = f"{blocker.namespace}/{blocker.pods[0]}"
    elif is_about_pods and blocker.pods:
        subject = f"{len(blocker.pods)} pods of {subject} ({some(blocker.pods, 2)})"
        state = "return" if blocker.outcome == "returns" else f"are {blocker.outcome}"
    later = f"Once {blocker.after} is past, " if blocker.after else ""
    return f"{later}{subject} {state}: {blocker.cause}"


def notes_of(scenario: ScenarioReport, most: int) -> list[str]:
    by_note: dict[str, list[str]] = {}
    for workload in scenario.workloads:
        for note in workload.notes:
            by_note.setdefault(note, []).append(workload.workload)
    return [f"{some(names, most)}: {note}" for note, names in by_note.items()]


def _causes(scenario: ScenarioReport, in_table: list[WorkloadOutcome]) -> Iterator[str]:
    """Workloads with the same cause share a line. An outage whose row says it all gets none."""
    at_zero = {(each.namespace, each.workload) for each in in_table if not each.ready_lowest}
    alike: dict[tuple[object, ...], list[Blocker]] = {}
    for blocker in scenario.blockers:
        if (
            blocker.outcome != "outage"
            or blocker.after
            or (blocker.namespace, blocker.workload) not in at_zero
        ):
            alike.setdefault((blocker.outcome, blocker.cause, blocker.after), []).append(blocker)
    for first, *others in alike.values():
        if not others or first.outcome not in ("stranded", "blocked", "lost"):
            yield from map(blocker_in_words, (first, *others))
            continue
        pods = sum(len(blocker.pods) for blocker in (first, *others))
        workloads = some(f"{blocker.namespace}/{blocker.workload}" for blocker in (first, *others))
        later = f"Once {first.after} is past, " if first.after else ""
        yield f"{later}{pods} pods of {workloads} are {first.outcome}: {first.cause}"


def findings(scenario: ScenarioReport, wide: bool, in_table: list[WorkloadOutcome]) -> Iterator[str]:
    most = ALL if wide else 2 * MOST
    causes = list(map(blocker_in_words, scenario.blockers) if wide else _causes(scenario, in_table))
    yield from map(printable, causes[:most])
    if len(causes) > most:
        yield f"{counted(len(causes) - most, 'more cause')}: see -o wide"
    yield from labelled("Unknown:", "yellow", scenario.unknown[:most])
    yield from labelled("Note:", "yellow", notes_of(scenario, ALL if wide else 3))


def _verdict_lines(action: str, scenario: ScenarioReport, wide: bool) -> Iterator[str]:
    yield _headline(action, scenario)
    if scenario.pods:
        yield printable(" ".join([scenario.summary, *remarks_of(scenario)]))
    workloads = sorted(scenario.workloads, key=lambda workload: workload.rank)
    shown = workloads
    if not wide and len(workloads) > FEW:
        failing = [workload for workload in workloads if workload.verdict != "ok"]
        shown = (failing if len(failing) > FEW else list(filter(_is_notable, workloads)))[:MOST]
    if shown:
        yield from _workload_table(action, shown)
    if rest := [workload for workload in workloads if workload not in shown]:
        fine = sum(workload.verdict == "ok" for workload in rest)
        yield f"{counted(len(rest), 'more workload')}, of which {fine} ok: see -o wide"
    yield from findings(scenario, wide, shown)
    for workload in shown:
        yield from (
            printable(f"{workload.workload} loses its spread: {lost}") for lost in workload.spread_lost
        )
    for pod in scenario.pods:
        if wide and pod.to:
            yield printable(f"{pod.namespace}/{pod.name} moves from {pod.node} to {pod.to}")


def _has_its_cures(scenario: ScenarioReport) -> None:
    """There is nothing to add."""


def forecast(
    report: Forecast, wide: bool, add_cures: Callable[[ScenarioReport], None] = _has_its_cures
) -> Iterator[str]:
    """A scenario's cures are sought only once its verdict has been given."""
    scenarios = report.scenarios
    failing = [scenario for scenario in scenarios if not scenario.ok]
    shown = sorted(scenarios, key=lambda scenario: scenario.rank)
    if not wide and len(scenarios) >= FEW:
        shown = shown[: min(len(failing), MOST)]
    if len(scenarios) > 1:
        rest = " See -o wide for all." if len(shown) < len(scenarios) else ""
        yield f"{len(scenarios) - len(failing)} of {len(scenarios)} scenarios are ok.{rest}"
    has_asked_for_trust = False
    for scenario in shown:
        if len(scenarios) > 1:
            yield ""
        yield from _verdict_lines(report.action, scenario, wide)
        add_cures(scenario)
        yield from cure_lines(scenario.remedies, scenario.no_cure)
        if scenario.lacks_trust and not has_asked_for_trust:
            has_asked_for_trust = True
            yield from hint_lines([scenario.lacks_trust])
    yield from map(printable, report.not_judged)
