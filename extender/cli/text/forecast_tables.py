"""`simulate` and `resilience` as text for people, and the pieces that every forecast's text shares."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import click

from extender.cli.text.layout import ALL, command_lines, hint_lines, labelled, obstacle_lines, table
from extender.model.durations import duration_in_words
from extender.model.words import counted, printable, some
from extender.reports.cures.advisor import Cure
from extender.reports.forecasts import sentences
from extender.reports.forecasts.resilience import Resilience, WorkloadResilience
from extender.reports.forecasts.simulate import Simulation, WorkloadReport

_COLOURS = {"ok": "green", "not ok": "red", "unknown": "yellow"}
FEW = 6  # So few workloads or scenarios are all shown.
MOST = 20


def styled_verdict(verdict: str) -> str:
    return click.style(verdict, fg=_COLOURS[verdict], bold=True)


def cure_lines(remedies: Sequence[Cure], no_cure: Iterable[str] = ()) -> Iterator[str]:
    """The remedies are alternatives. The steps of one are all needed."""
    for position, cure in enumerate(remedies):
        yield from labelled("Or:" if position else "Cure:", "green", [cure.heading])
        if len(cure.steps) == 1:
            yield from command_lines(cure.commands)
            continue
        for number, step in enumerate(cure.steps, 1):
            yield printable(f"  {number}. {step.text}")
            yield from command_lines(filter(None, [step.command]), indent=5)
    yield from labelled("No cure:", "yellow", no_cure)


def _rollout_state(report: WorkloadReport) -> str:
    if report.verdict == "unknown":
        return "unknown"
    if report.rollout_blocked:
        return "blocked"
    return "ok" if report.ok else "-"


def _simulated(report: WorkloadReport, most: int) -> Iterator[str]:
    yield "\n" + click.style(printable(f"{report.kind}/{report.name}"), bold=True)
    yield from obstacle_lines("next pod", report.stopped_by, most)
    if report.rollout_stopped_by != report.stopped_by:
        yield from obstacle_lines("rollout", report.rollout_stopped_by, most)
    yield from labelled("Unknown:", "yellow", report.unknown)
    yield from hint_lines(report.hints)
    yield from (printable(line) for line in report.not_judged if line not in report.unknown)


def _simulation_row(report: WorkloadReport, most: int) -> tuple[str, ...]:
    nodes = (f"{node} x{count}" if count > 1 else node for node, count in report.placements.items())
    return (
        report.namespace,
        f"{report.kind}/{report.name}",
        "update" if report.update else "new",
        f"{report.placeable}/{report.replicas}",
        _rollout_state(report),
        f"about {duration_in_words(report.seconds)}" if report.ok and report.seconds else "-",
        some(nodes, most),
    )


def simulation(report: Simulation, wide: bool, add_cures: Callable[[], None]) -> Iterator[str]:
    most = ALL if wide else 4
    rows = (
        _simulation_row(workload, most) for workload in sorted(report.workloads, key=lambda item: item.ok)
    )
    yield f"simulate: {styled_verdict(report.verdict)}"
    yield from table(("NAMESPACE", "WORKLOAD", "CHANGE", "FIT", "ROLLOUT", "TAKES", "NODES"), rows)
    for workload in report.workloads:
        if not workload.ok or workload.hints or workload.not_judged:
            yield from _simulated(workload, most)
    ending = [printable(f"{other}.") for other in report.not_judged]
    ending += [printable(text) for text in (report.note, *report.harmed) if text]
    if report.rests_on_sample:
        ending.append("Too many pods compete to try every order, so this ok rests on a sample.")
    add_cures()
    ending += cure_lines(report.remedies, report.no_cure)
    ending += report.not_given
    if ending:
        yield from ("", *ending)


def _resilience_row(workload: WorkloadResilience, most: int) -> dict[str, object]:
    worst = [failure for failure in workload.failures if failure.verdict == workload.verdict]
    return {
        "NAMESPACE": workload.namespace,
        "WORKLOAD": workload.workload,
        "READY": workload.ready,
        "MINIMUM": workload.minimum,
        "LOWEST": min((failure.ready_lowest for failure in worst), default=workload.ready),
        "VERDICT": workload.verdict,
        "RECOVERS": sentences.recovery_of(worst),
        "WITH THE LOSS OF": some(map(sentences.domain_name, worst), most),
    }


def resilience(
    report: Resilience, wide: bool, *, namespace: str | None, add_cures: Callable[[], None]
) -> Iterator[str]:
    """The cures are sought only once the verdicts have been given."""
    judged = [workload for workload in report.workloads if not workload.only_moves]
    yield from map(printable, sentences.resilience_headline(report, namespace))
    yield from labelled("Unknown:", "yellow", report.unknown)
    shown = judged
    if not wide and len(judged) > FEW:
        shown = [workload for workload in judged if workload.verdict != "dip"][: 2 * MOST]
    if rows := [_resilience_row(workload, ALL if wide else 2) for workload in shown]:
        yield from table(list(rows[0]), (row.values() for row in rows))
    if len(shown) < len(judged):
        yield f"{counted(len(judged) - len(shown), 'more workload')}: see -o wide"
    ending = [*map(sentences.worst_reason, shown), sentences.singles_of(report, ALL if wide else 5)]
    yield from map(printable, filter(None, ending))
    add_cures()
    for workload in shown:
        yield from cure_lines(*sentences.cures_of(workload))
    yield from map(printable, report.not_judged)
