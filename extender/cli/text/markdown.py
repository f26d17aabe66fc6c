"""`-o markdown`: a plan for a change ticket."""

import re
from collections.abc import Iterable, Iterator, Sequence

from extender.model.durations import duration_in_words
from extender.model.words import printable
from extender.reports.forecasts.drain import DrainReport, Lowest
from extender.reports.forecasts.sentences import blocker_in_words, down_for, notes_of, remarks_of, window_of
from extender.reports.forecasts.what_if_shapes import Forecast, ScenarioReport, WorkloadOutcome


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


def _cures(scenario: ScenarioReport) -> Iterator[str]:
    for position, cure in enumerate(scenario.remedies):
        yield f"- **{'Or' if position else 'Cure'}:** {_text(cure.heading)}"
        for number, step in enumerate(cure.steps, 1):
            if len(cure.steps) > 1:
                yield f"  {number}. {_text(step.text)}"
            if step.command:
                fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", step.command))])
                indent = " " * (5 if len(cure.steps) > 1 else 2)
                yield from (indent + line for line in (f"{fence}sh", printable(step.command), fence))
    yield from _bullets(filter(None, [*scenario.no_cure, scenario.lacks_trust]))


def _outages(scenario: ScenarioReport) -> Iterable[str]:
    rows = []
    for item in sorted(scenario.workloads, key=lambda workload: workload.rank):
        if item.outage or item.seconds_down != 0:
            down = down_for(item.seconds_down)
            rows.append((item.full_name, item.exposure, item.ready_lowest, item.minimum, down))
    return _table(("Workload", "Who notices", "Lowest", "Minimum", "Down"), rows) if rows else ()


def _head(action: str, scenario: ScenarioReport) -> Iterator[str]:
    yield f"## {action.capitalize()} {_text(scenario.name)}"
    yield ""
    yield f"- **Verdict:** {scenario.verdict}"
    yield f"- **Window:** {_text(window_of(action, scenario))}."
    yield f"- **Users:** {_text(scenario.summary)}"
    yield from _bullets(remarks_of(scenario))
    yield from _section("Outages", _outages(scenario))
    yield from _section("Blockers", _bullets(map(blocker_in_words, scenario.blockers)))
    if scenario.unknown:
        yield from _section("Unknown", _bullets(scenario.unknown))
    if cures := list(_cures(scenario)):
        yield from _section("Against failed requests" if scenario.ok else "Cures", cures)
    if notes := notes_of(scenario, 10):
        yield from _section("Notes", _bullets(notes))


def _steps(scenario: ScenarioReport) -> Iterator[str]:
    for number, step in enumerate(scenario.steps, 1):
        when = f"from {duration_in_words(step.starts_at)} to {duration_in_words(step.ends_at)}"
        state = f"{step.state}, timed out" if step.timed_out else step.state
        yield f"{number}. {_text(', '.join(step.nodes))}: {state}, {when}"


def forecast(report: Forecast) -> Iterator[str]:
    for scenario in sorted(report.scenarios, key=lambda scenario: scenario.rank):
        yield from _head(report.action, scenario)
        if scenario.steps:
            yield from _section("Steps", _steps(scenario))
        yield ""
    yield from _bullets(report.not_judged)


def _counts(workloads: Iterable[WorkloadOutcome | Lowest]) -> Iterator[str]:
    rows = [(each.full_name, each.ready_before, each.ready_lowest) for each in workloads]
    return _table(("Workload", "Ready", "Lowest"), rows)


def drain(report: DrainReport) -> Iterator[str]:
    yield from _head("drain", report.plan)
    if report.refused:
        yield from _section("Refused in a dry run", _bullets(report.refused))
    yield from _section("Pace", _counts(report.plan.workloads))
    steps = [f"Cordon {', '.join(report.plan.nodes)}."]
    steps += [f"{move.namespace}/{move.name} on {move.node}: {move.in_words}." for move in report.moves]
    yield from _section("Steps", (f"{number}. {_text(step)}" for number, step in enumerate(steps, 1)))
    if result := report.result:
        yield from _section("Result", [*_bullets(result.in_words()), "", *_counts(result.workloads)])
    yield ""
    yield from _bullets(report.not_judged)
