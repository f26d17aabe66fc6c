"""Results for CI: as SARIF, and as GitHub's workflow commands."""

from collections.abc import Iterator
from pathlib import PurePath
from typing import NamedTuple
from urllib.parse import quote

from extender import __version__
from extender.engine.obstacles import summary
from extender.inputs.files import STDIN
from extender.model.words import printable, some
from extender.reports.forecasts.resilience import FAILING, Resilience
from extender.reports.forecasts.sentences import domain_name
from extender.reports.forecasts.simulate import Simulation, WorkloadReport

_RULES = {
    "does-not-fit": "Not every replica can be placed",
    "rollout-blocked": "An update cannot roll out",
    "hint": "A rule may not do what its author meant",
    "not-judged": "A workload was not judged",
    "unknown": "The verdict rests on something that is not known",
    "harms-others": "Another workload loses pods",
    "overloaded": "A workload is left with less than half of its replicas by one failure domain",
    "down": "A workload goes down with one failure domain",
}


class Finding(NamedTuple):
    rule: str
    level: str
    message: str
    file: str = STDIN
    line: int = 0


def _of_workload(workload: WorkloadReport, fail_on_hints: bool) -> Iterator[tuple[str, str, str]]:
    """The rule, the level and the problem."""
    if workload.verdict == "unknown":
        yield "unknown", "error", " ".join(workload.unknown)
    elif workload.placeable < workload.replicas:
        fit = f"{workload.placeable} of {workload.replicas} replicas fit"
        yield "does-not-fit", "error", f"{fit}: {summary(workload.stopped_by)}"
    elif workload.rollout_blocked:
        yield "rollout-blocked", "error", f"the rollout is blocked: {summary(workload.rollout_stopped_by)}"
    for hint in workload.hints:
        yield "hint", "error" if fail_on_hints else "warning", hint


def of_simulation(report: Simulation, fail_on_hints: bool) -> Iterator[Finding]:
    for workload in report.workloads:
        name = f"{workload.kind} {workload.namespace}/{workload.name}"
        for rule, level, problem in _of_workload(workload, fail_on_hints):
            yield Finding(rule, level, f"{name}: {problem}", workload.file, workload.line)
    for other in report.not_judged:
        message = f"{other.kind} {other.name} is not judged: {other.reason}"
        yield Finding("not-judged", "error", message, other.file, other.line)
    yield from (Finding("harms-others", "error", text) for text in report.harmed)


def of_resilience(report: Resilience) -> Iterator[Finding]:
    yield from (Finding("unknown", "error", text) for text in report.unknown)
    for workload in report.workloads:
        worst = [failure for failure in workload.failures if failure.verdict == workload.verdict]
        if worst and workload.verdict in FAILING:
            domains = some(map(domain_name, worst))
            headline = f"{workload.full_name} is {workload.verdict} with the loss of {domains}."
            parts = (headline, worst[0].reason, *worst[0].cures)
            yield Finding(workload.verdict, "error", " ".join(filter(None, parts)))


def _sarif_result(finding: Finding) -> dict[str, object]:
    path = PurePath("stdin" if finding.file == STDIN else finding.file)
    uri = path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="replace")
    location = {"artifactLocation": {"uri": uri}, "region": {"startLine": max(finding.line, 1)}}
    return {
        "ruleId": finding.rule,
        "level": finding.level,
        "message": {"text": finding.message},
        "locations": [{"physicalLocation": location}],
    }


def sarif(found: Iterator[Finding]) -> dict[str, object]:
    rules = [{"id": rule, "shortDescription": {"text": text}} for rule, text in _RULES.items()]
    driver = {"name": "affinity-extender", "version": __version__, "rules": rules}
    run = {"tool": {"driver": driver}, "results": list(map(_sarif_result, found))}
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}


def github(finding: Finding) -> str:
    def escaped(text: str) -> str:
        return printable(text).replace("%", "%25")

    file = escaped(finding.file).replace(":", "%3A").replace(",", "%2C")
    where = "" if finding.file == STDIN else f"file={file},line={max(finding.line, 1)},"
    return f"::{finding.level} {where}title={_RULES[finding.rule]}::{escaped(finding.message)}"
