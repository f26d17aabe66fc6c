"""`what-if` as text for people: the verdict and who notices come first, and -o wide has the rest."""

from collections.abc import Callable, Iterator

from extender.cli.text.forecast_tables import FEW, MOST, cure_lines, styled_verdict
from extender.cli.text.layout import ALL, hint_lines, labelled, table
from extender.model.words import counted, printable
from extender.reports.forecasts import sentences
from extender.reports.forecasts.what_if_shapes import Forecast, ScenarioReport, WorkloadOutcome


def _is_notable(workload: WorkloadOutcome) -> bool:
    reaches_zero = workload.ready_lowest == 0 < workload.ready_before
    return workload.verdict != "ok" or reaches_zero or bool(workload.spread_lost)


def _workload_table(action: str, workloads: list[WorkloadOutcome]) -> Iterator[str]:
    columns: dict[str, Callable[[WorkloadOutcome], object]] = {
        "NAMESPACE": lambda workload: workload.namespace,
        "WORKLOAD": lambda workload: workload.workload,
        "READY": lambda workload: f"{workload.ready_before} -> {workload.ready_after}",
        "LOWEST": lambda workload: workload.ready_lowest,
        "EVICTIONS": lambda workload: workload.evictions,
        "BUDGET": sentences.budgets_of,
        "RESULT": lambda workload: workload.state,
        "DOWN": lambda workload: sentences.down_for(workload.seconds_down),
        "WHO": lambda workload: workload.exposure if workload.outage else "-",
    }
    if action != "replace":
        del columns["EVICTIONS"]
    if not any(workload.outage for workload in workloads):
        del columns["WHO"]
    if all(workload.seconds_down == 0 for workload in workloads):
        del columns["DOWN"]
    return table(list(columns), ([cell(workload) for cell in columns.values()] for workload in workloads))


def findings(scenario: ScenarioReport, wide: bool, in_table: list[WorkloadOutcome]) -> Iterator[str]:
    most = ALL if wide else 2 * MOST
    if wide:
        causes = list(map(sentences.blocker_in_words, scenario.blockers))
    else:
        causes = list(sentences.causes_of(scenario.blockers, in_table))
    yield from map(printable, causes[:most])
    if len(causes) > most:
        yield f"{counted(len(causes) - most, 'more cause')}: see -o wide"
    yield from labelled("Unknown:", "yellow", scenario.unknown[:most])
    yield from labelled("Note:", "yellow", sentences.notes_of(scenario, ALL if wide else 3))


def _verdict_lines(action: str, scenario: ScenarioReport, wide: bool) -> Iterator[str]:
    verdict = styled_verdict(scenario.verdict)
    yield f"{action} {printable(scenario.name)}: {verdict} {printable(sentences.facts_of(action, scenario))}"
    if scenario.pods:
        yield printable(" ".join([scenario.summary, *sentences.remarks_of(scenario)]))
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
    yield from map(printable, sentences.lost_spread_of(shown))
    for pod in scenario.pods:
        if wide and pod.to:
            yield printable(f"{pod.namespace}/{pod.name} moves from {pod.node} to {pod.to}")


def forecast(
    report: Forecast, wide: bool, add_cures: Callable[[ScenarioReport], None] = lambda scenario: None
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
