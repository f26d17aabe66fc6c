"""`-o markdown`: a plan for a change ticket."""

import re
from collections.abc import Iterable, Iterator, Sequence

from extender.cli.forecast_tables import down_for
from extender.cli.what_if_tables import blocker_in_words, notes_of, remarks_of, window_of
from extender.model.durations import duration_in_words
from extender.model.words import printable
from extender.reports.cures import Cure
from extender.reports.drain import DrainReport
from extender.reports.what_if_shapes import Forecast, ScenarioReport


def _text(value: object) -> str:
    """Whatever the cluster says stays text."""
    return re.sub(r"[\\`*_\[\]<>|&#~]", r"\\\g<0>", printable(str(value)))


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    yield f"| {' | '.join(header)} |"
    yield "|---" * len(header) + "|"
    for row in rows:
        yield f"| {' | '.join(map(_text, row))} |"


def _section(title: str, lines: Iterable[str]) -> list[str]:
    return ["", f"### {title}", "", *(list(lines) or ["None."])]


def _bullets(texts: Iterable[str]) -> list[str]:
    return [f"- {_text(text)}" for text in texts]


def _steps_of_cure(cure: Cure, indent: str) -> Iterator[str]:
    for number, step in enumerate(cure.steps, 1):
        yield f"{indent}{number}. {_text(step.text)}"
        if step.command:
            longest_run = max(map(len, re.findall("`+", step.command)), default=0)
            fence = "`" * max(3, longest_run + 1)
            yield from (f"{indent}   {line}" for line in (f"{fence}sh", printable(step.command), fence))


def _outages(scenario: ScenarioReport) -> Iterable[str]:
    workloads = sorted(scenario.workloads, key=lambda workload: workload.rank)
    rows = [
        (
            f"{item.namespace}/{item.workload}",
            item.exposure,
            item.ready_lowest,
            item.minimum,
            down_for(item.seconds_down),
        )
        for item in workloads
        if item.outage or item.seconds_down != 0
    ]
    return _table(("Workload", "Who notices", "Lowest", "Minimum", "Down"), rows) if rows else ()


def _blockers(scenario: ScenarioReport) -> Iterator[str]:
    for blocker in scenario.blockers:
        yield f"- {_text(blocker_in_words(blocker))}" + (". Its cure:" if blocker.cure else "")
        if blocker.cure:
            yield from _steps_of_cure(blocker.cure, "  ")
    yield from _bullets(filter(None, [*scenario.no_cure, scenario.lacks_trust]))


def _head(action: str, scenario: ScenarioReport) -> Iterator[str]:
    yield f"## {action.capitalize()} {_text(scenario.name)}"
    yield ""
    yield f"- **Verdict:** {scenario.verdict}"
    yield f"- **Window:** {_text(window_of(action, scenario))}."
    yield f"- **Users:** {_text(scenario.summary)}"
    yield from _bullets(remarks_of(scenario))
    yield from _section("Outages", _outages(scenario))
    yield from _section("Blockers", _blockers(scenario))
    if scenario.unknown:
        yield from _section("Unknown", _bullets(scenario.unknown))
    if scenario.ok and scenario.remedies:
        yield from _section("Against failed requests", _steps_of_cure(scenario.remedies[0], ""))
    if len(scenario.remedies) > 1:
        yield from _section("Alternative cures", _bullets(map(str, scenario.remedies[1:])))
    if notes := notes_of(scenario, 10):
        yield from _section("Notes", _bullets(notes))


def _steps(scenario: ScenarioReport) -> Iterator[str]:
    for number, step in enumerate(scenario.steps, 1):
        when = f"from {duration_in_words(step.starts_at)} to {duration_in_words(step.ends_at)}"
        yield f"{number}. {_text(', '.join(step.nodes))}: {step.state}, {when}"


def forecast(report: Forecast) -> Iterator[str]:
    for scenario in sorted(report.scenarios, key=lambda scenario: scenario.rank):
        yield from _head(report.action, scenario)
        if scenario.steps:
            yield from _section("Steps", _steps(scenario))
        yield ""
    yield from _bullets(report.not_judged)


def drain(report: DrainReport) -> Iterator[str]:
    yield from _head("drain", report.plan)
    if report.refused:
        yield from _section("Refused in a dry run", _bullets(report.refused))
    counts = [
        (f"{each.namespace}/{each.workload}", each.ready_before, each.ready_lowest)
        for each in report.plan.workloads
    ]
    yield from _section("Pace", _table(("Workload", "Ready", "Lowest"), counts))
    steps = [f"Cordon {', '.join(report.plan.nodes)}."]
    steps += [f"{move.namespace}/{move.name} on {move.node}: {move.in_words}." for move in report.moves]
    yield from _section("Steps", (f"{number}. {_text(step)}" for number, step in enumerate(steps, 1)))
    if report.result:
        rows = [
            (f"{item.namespace}/{item.workload}", item.ready_before, item.ready_lowest)
            for item in report.result.workloads
        ]
        yield from _section(
            "Result",
            [*_bullets(report.result.in_words()), "", *_table(("Workload", "Ready", "Lowest"), rows)],
        )
    yield ""
    yield from _bullets(report.not_judged)
