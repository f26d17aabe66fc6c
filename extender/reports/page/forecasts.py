"""The forecasts as the page gets them, with every sentence made. None of this JSON is public."""

from msgspec.structs import replace

from extender.model.kinds import Json
from extender.model.objects import HOSTNAME
from extender.reports.forecasts import sentences
from extender.reports.forecasts.resilience import FAILING, Failure, Resilience, WorkloadResilience
from extender.reports.forecasts.what_if_shapes import Forecast

_MOST_COLUMNS = 10


def what_if(report: Forecast) -> Json:
    (scenario,) = report.scenarios
    workloads = sorted(scenario.workloads, key=lambda workload: workload.rank)
    sticking = [
        blocker for blocker in scenario.blockers if blocker.outcome == "blocked" and not blocker.after
    ]
    others = [blocker for blocker in scenario.blockers if blocker not in sticking]
    return {
        "scenario": replace(scenario, workloads=workloads, blockers=[], cures=[]),
        "headline": f"{scenario.verdict.capitalize()} {sentences.facts_of(report.action, scenario)}",
        "summary": " ".join([scenario.summary, *sentences.remarks_of(scenario)]),
        "sticks": list(sentences.causes_of(sticking, ())),
        "causes": [*sentences.causes_of(others, workloads), *sentences.lost_spread_of(workloads)],
        "notes": sentences.notes_of(scenario, 3),
        "down": [sentences.down_for(workload.seconds_down) for workload in workloads],
        "budgets": list(map(sentences.budgets_of, workloads)),
        "notJudged": report.not_judged,
    }


def _cell(failure: Failure | None) -> Json | None:
    if failure is None:
        return None
    return {"failure": replace(failure, cures=[], remedies=[]), "recovers": sentences.recovery_of([failure])}


def _row(workload: WorkloadResilience, columns: list[tuple[str, str]]) -> Json:
    by_domain = {(failure.key, failure.domain): failure for failure in workload.failures}
    worst_node = next((failure for failure in workload.failures if failure.key == HOSTNAME), None)
    remedies, no_cure = sentences.cures_of(workload)
    return {
        "workload": replace(workload, failures=[]),
        "cells": [_cell(worst_node), *(_cell(by_domain.get(column)) for column in columns)],
        "reason": sentences.worst_reason(workload),
        "remedies": remedies,
        "noCure": no_cure,
    }


def resilience(report: Resilience) -> Json:
    """For each workload its worst node, and the domains of the other keys, those that do harm first."""
    judged = [workload for workload in report.workloads if not workload.only_moves]
    failures = [failure for workload in judged for failure in workload.failures if failure.key != HOSTNAME]
    harmful = {(failure.key, failure.domain) for failure in failures if failure.verdict in FAILING}
    domains = sorted(
        {(each.key, each.domain) for each in failures}, key=lambda each: (each not in harmful, each)
    )
    columns = sorted(domains[:_MOST_COLUMNS])
    return {
        "headline": " ".join(sentences.resilience_headline(report)),
        "isFailing": any(workload.verdict in FAILING for workload in judged),
        "domainCount": len(domains),
        "domains": [domain for _, domain in columns],
        "rows": [_row(workload, columns) for workload in judged],
        "singles": sentences.singles_of(report, 5),
        "allSingles": sentences.singles_of(report, len(report.workloads)),
        "notJudged": report.not_judged,
        "unknown": report.unknown,
    }
