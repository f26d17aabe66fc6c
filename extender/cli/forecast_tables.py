"""The forecasts as text for people: the verdict and what fails come first, and -o wide has the rest."""

from collections import Counter
from collections.abc import Iterable, Iterator

import click

from extender.cli.layout import ALL, hint_lines, obstacle_lines, table
from extender.model.objects import HOSTNAME
from extender.model.words import counted, some
from extender.reports.cures import Remedy
from extender.reports.resilience import Failure, Resilience, WorkloadResilience
from extender.reports.simulate import Simulation, WorkloadReport
from extender.reports.what_if import Forecast, Scenario, WorkloadOutcome
from extender.telemetry.logs import printable

_COLOURS = {"ok": "green", "not ok": "red", "unknown": "yellow"}
_FEW = 6  # So few workloads or scenarios are all shown.
_MOST = 20
_BY_LUCK = "Ties and races decide this: with luck it is ok, and the case shown is an unlucky one."


def _verdict(verdict: str) -> str:
    return click.style(verdict, fg=_COLOURS[verdict], bold=True)


def _labelled(label: str, colour: str, texts: Iterable[str]) -> Iterator[str]:
    return (f"{click.style(label, fg=colour)} {printable(text)}" for text in texts)


def _cures(remedies: Iterable[Remedy]) -> Iterator[str]:
    for remedy in remedies:
        yield from _labelled("Cure:", "green", [remedy.text])
        yield from (printable(f"    {command}") for command in remedy.commands)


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
    yield from _labelled("Unknown:", "yellow", report.unknown)
    yield from hint_lines(report.hints)
    yield from (printable(each) for each in report.not_judged if each not in report.unknown)


def simulation(report: Simulation, wide: bool) -> Iterator[str]:
    most = ALL if wide else 4
    rows = (
        (
            each.namespace,
            f"{each.kind}/{each.name}",
            "update" if each.update else "new",
            f"{each.placeable}/{each.replicas}",
            _rollout_state(each),
            some((f"{node} x{n}" if n > 1 else node for node, n in each.placements.items()), most),
        )
        for each in sorted(report.workloads, key=lambda each: each.ok)
    )
    yield f"simulate: {_verdict(report.verdict)}"
    yield from table(("NAMESPACE", "WORKLOAD", "CHANGE", "FIT", "ROLLOUT", "NODES"), rows)
    for each in report.workloads:
        if not each.ok or each.hints or each.not_judged:
            yield from _simulated(each, most)
    ending = [
        printable(f"{each.kind}/{each.name} is not judged: {each.reason}.") for each in report.not_judged
    ]
    ending += [printable(text) for text in (report.note, *report.harmed) if text]
    ending += _cures(report.remedies)
    ending += report.not_given
    if ending:
        yield from ("", *ending)


def _state(workload: WorkloadOutcome) -> str:
    if workload.verdict != "not ok":
        return workload.verdict
    if workload.ready_before and not workload.ready_after:
        return "goes to zero"
    if workload.outage:
        return "outage"
    if workload.under_budget:
        return "under its budget"
    return "held up" if workload.ready_after >= workload.ready_before else "degraded"


def _budgets(workload: WorkloadOutcome) -> str:
    if len(workload.budgets) > 1:
        return ", ".join(f"{each.name}: {each.wants}" for each in workload.budgets)
    return "-" if workload.budget is None else str(workload.budget)


def _is_notable(workload: WorkloadOutcome) -> bool:
    return (
        workload.verdict != "ok"
        or workload.ready_lowest == 0 < workload.ready_before
        or bool(workload.spread_lost)
    )


def _headline(action: str, scenario: Scenario) -> str:
    words = {"moves": "moved", "returns": "back on a drained node"}
    outcomes = Counter(words.get(pod.outcome, pod.outcome) for pod in scenario.pods)
    facts = [f"{count} {outcome}" for outcome, count in outcomes.items()] or ["no pods to move"]
    if scenario.nodes_added:
        facts.append(f"{counted(scenario.nodes_added, 'node')} added")
    line = f"{action} {printable(scenario.name)}: {_verdict(scenario.verdict)} ({', '.join(facts)})"
    if action == "replace" and scenario.stuck_at:
        done = sum(len(step.nodes) for step in scenario.steps if step.state == "replaced")
        line += printable(
            f". It sticks at {scenario.stuck_at}, after {done} of {counted(len(scenario.nodes), 'node')}"
        )
    return line


def _workload_table(action: str, workloads: list[WorkloadOutcome]) -> Iterator[str]:
    header = ["NAMESPACE", "WORKLOAD", "READY", "LOWEST", "BUDGET", "RESULT"]
    rows: list[list[object]] = []
    for each in workloads:
        ready = f"{each.ready_before} -> {each.ready_after}"
        rows.append([each.namespace, each.workload, ready, each.ready_lowest, _budgets(each), _state(each)])
    if action == "replace":
        header.insert(4, "EVICTIONS")
        for row, each in zip(rows, workloads, strict=True):
            row.insert(4, each.evictions)
    return table(header, rows)


def _notes(workloads: list[WorkloadOutcome], most: int) -> Iterator[str]:
    by_note: dict[str, list[str]] = {}
    for each in workloads:
        for note in each.notes:
            by_note.setdefault(note, []).append(each.workload)
    return _labelled("Note:", "yellow", (f"{some(names, most)}: {note}" for note, names in by_note.items()))


def _scenario(action: str, scenario: Scenario, wide: bool) -> Iterator[str]:
    yield _headline(action, scenario)
    if scenario.decided_by_tie:
        yield _BY_LUCK
    workloads = sorted(
        scenario.workloads,
        key=lambda each: (each.verdict == "ok", each.ready_after > 0, each.ready_lowest > 0),
    )
    shown = workloads
    if not wide and len(workloads) > _FEW:
        shown = list(filter(_is_notable, workloads))[:_MOST]
    if shown:
        yield from _workload_table(action, shown)
    if rest := [each for each in workloads if each not in shown]:
        fine = sum(each.verdict == "ok" for each in rest)
        yield f"{counted(len(rest), 'more workload')}, of which {fine} ok: see -o wide"
    yield from (printable(each.reason) for each in shown if each.verdict == "not ok")
    yield from _labelled("Unknown:", "yellow", scenario.unknown[: ALL if wide else _MOST])
    for each in shown:
        yield from (printable(f"{each.workload} loses its spread: {lost}") for lost in each.spread_lost)
    yield from _notes(workloads, ALL if wide else 3)
    for pod in scenario.pods if wide else ():
        if pod.to:
            yield printable(f"{pod.namespace}/{pod.name} moves from {pod.node} to {pod.to}")
    yield from _cures(scenario.remedies)


def forecast(report: Forecast, wide: bool) -> Iterator[str]:
    scenarios = report.scenarios
    failing = [each for each in scenarios if not each.ok]
    shown = sorted(scenarios, key=lambda each: each.ok) if wide or len(scenarios) < _FEW else failing[:_MOST]
    if len(scenarios) > 1:
        rest = " See -o wide for all." if len(shown) < len(scenarios) else ""
        yield f"{len(scenarios) - len(failing)} of {len(scenarios)} scenarios are ok.{rest}"
    for scenario in shown:
        if len(scenarios) > 1:
            yield ""
        yield from _scenario(report.action, scenario, wide)
    yield from map(printable, report.not_judged)


def domain_name(failure: Failure) -> str:
    return (
        f"node {failure.domain}"
        if failure.key == HOSTNAME
        else f"{failure.key.rpartition('/')[2]} {failure.domain}"
    )


def _resilience_row(workload: WorkloadResilience, most: int) -> tuple[object, ...]:
    worst = [each for each in workload.failures if each.verdict == workload.verdict]
    answers = {each.recovers for each in worst}
    recovers = "yes"
    if False in answers:
        recovers = "no"
    elif None in answers:
        recovers = "unknown"
    lowest = min((each.ready_lowest for each in worst), default=workload.ready)
    domains = some(map(domain_name, worst), most)
    return (
        workload.namespace,
        workload.workload,
        workload.ready,
        workload.minimum,
        lowest,
        workload.verdict,
        recovers,
        domains,
    )


def resilience(report: Resilience, namespace: str | None, wide: bool) -> Iterator[str]:
    singles = [each for each in report.workloads if each.single_replica and not each.minimum]
    judged = [each for each in report.workloads if each.minimum or not each.single_replica]
    verdicts = Counter(each.verdict for each in judged)
    where = f" in namespace {namespace}" if namespace else ""
    unknown = f", and {verdicts['unknown']} unknown" if verdicts["unknown"] else ""
    yield printable(
        f"{verdicts['down']} of {counted(len(judged), 'workload')}{where} "
        f"would go down with one failure{unknown}."
    )
    shown = (
        judged
        if wide or len(judged) <= _FEW
        else [each for each in judged if each.verdict != "dip"][: 2 * _MOST]
    )
    if shown:
        header = (
            "NAMESPACE",
            "WORKLOAD",
            "READY",
            "MINIMUM",
            "LOWEST",
            "VERDICT",
            "RECOVERS",
            "WITH THE LOSS OF",
        )
        yield from table(header, (_resilience_row(each, ALL if wide else 2) for each in shown))
    if len(shown) < len(judged):
        yield f"{counted(len(judged) - len(shown), 'more workload')}: see -o wide"
    for each in shown:
        if each.verdict in ("down", "unknown") and (reason := each.failures[0].reason):
            yield printable(f"{each.workload}, with the loss of {domain_name(each.failures[0])}: {reason}")
        yield from _cures({one.text: one for failure in each.failures for one in failure.remedies}.values())
    if singles:
        names = some((f"{each.namespace}/{each.workload}" for each in singles), ALL if wide else 5)
        yield printable(f"With one replica, and so away whenever its node is: {names}")
    yield from map(printable, report.not_judged)
