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
from extender.reports.forecasts.simulate import Simulation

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


def of_simulation(report: Simulation, fail_on_hints: bool) -> Iterator[Finding]:
    for workload in report.workloads:
        name = f"{workload.kind} {workload.namespace}/{workload.name}"
        where = (workload.file, workload.line)
        if workload.verdict == "unknown":
            yield Finding("unknown", "error", f"{name}: {' '.join(workload.unknown)}", *where)
        elif workload.placeable < workload.replicas:
            yield Finding(
                "does-not-fit",
                "error",
                f"{name}: {workload.placeable} of {workload.replicas} replicas "
                f"fit: {summary(workload.stopped_by)}",
                *where,
            )
        elif workload.rollout_blocked:
            yield Finding(
                "rollout-blocked",
                "error",
                f"{name}: the rollout is blocked: {summary(workload.rollout_stopped_by)}",
                *where,
            )
        for hint in workload.hints:
            yield Finding("hint", "error" if fail_on_hints else "warning", f"{name}: {hint}", *where)
    for other in report.not_judged:
        yield Finding(
            "not-judged",
            "error",
            f"{other.kind} {other.name} is not judged: {other.reason}",
            other.file,
            other.line,
        )
    yield from (Finding("harms-others", "error", text) for text in report.harmed)


def of_resilience(report: Resilience) -> Iterator[Finding]:
    yield from (Finding("unknown", "error", text) for text in report.unknown)
    for workload in report.workloads:
        worst = [failure for failure in workload.failures if failure.verdict == workload.verdict]
        if worst and workload.verdict in FAILING:
            domains = some(map(domain_name, worst))
            headline = (
                f"{workload.namespace}/{workload.workload} is {workload.verdict} with the loss of {domains}."
            )
            parts = (headline, worst[0].reason, *worst[0].cures)
            yield Finding(workload.verdict, "error", " ".join(filter(None, parts)))


def sarif(found: Iterator[Finding]) -> dict[str, object]:
    def location(finding: Finding) -> dict[str, object]:
        path = PurePath("stdin" if finding.file == STDIN else finding.file)
        uri = path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="replace")
        return {
            "physicalLocation": {
                "artifactLocation": {"uri": uri},
                "region": {"startLine": max(finding.line, 1)},
            }
        }

    rules = [{"id": rule, "shortDescription": {"text": text}} for rule, text in _RULES.items()]
    results = [
        {
            "ruleId": finding.rule,
            "level": finding.level,
            "message": {"text": finding.message},
            "locations": [location(finding)],
        }
        for finding in found
    ]
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [
            {
                "tool": {"driver": {"name": "affinity-extender", "version": __version__, "rules": rules}},
                "results": results,
            }
        ],
    }


def github(finding: Finding) -> str:
    def escaped(text: str) -> str:
        return printable(text).replace("%", "%25")

    file = escaped(finding.file).replace(":", "%3A").replace(",", "%2C")
    where = "" if finding.file == STDIN else f"file={file},line={max(finding.line, 1)},"
    return f"::{finding.level} {where}title={_RULES[finding.rule]}::{escaped(finding.message)}"
