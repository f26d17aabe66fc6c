"""The simulate, what-if and resilience commands. They write nothing to the cluster."""

import gc
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import click
from msgspec.structs import replace

from extender.cli.setup.loading import load_for_forecast
from extender.cli.setup.options import ReportOptions
from extender.cli.setup.workers import on_every_core
from extender.cli.text import findings, forecast_tables, markdown, what_if_tables
from extender.cli.text.output import as_json, show
from extender.cli.text.progress import progress, say
from extender.forecast.scenario import Scenario
from extender.model.errors import InputError
from extender.model.words import counted, printable
from extender.planning.changes import joined
from extender.reports.cures.advisor import Advisor
from extender.reports.cures.files import cure_files, earlier_cures, write_cures
from extender.reports.forecasts import resilience_cures
from extender.reports.forecasts.resilience import FAILING, Survey, apply_for_good
from extender.reports.forecasts.scenarios import base_scenario, chosen_nodes, scenarios_of
from extender.reports.forecasts.simulate import AppliedTogether
from extender.reports.forecasts.what_if import WhatIf, mark_unknown
from extender.reports.forecasts.what_if_shapes import Forecast, ScenarioReport
from extender.reports.subjects import accepted_outage, choosing, require_match, require_namespace
from extender.simulator.mover.goal import Consent
from extender.simulator.simulator import Simulator

_SHORTEST_WAIT = 2.0


class WhatIfOptions(ReportOptions, kw_only=True):
    action: str
    nodes: tuple[str, ...]
    each_key: str | None
    deleted: bool
    guard: bool
    wait: float | None
    fail_on: str
    allow_outage: tuple[str, ...]


def _check_cure_folder(options: ReportOptions) -> None:
    """Before the work, so that none is lost."""
    if options.write_cures is None:
        return
    folder = Path(options.write_cures)
    if any(Path(given).resolve().is_relative_to(folder.resolve()) for given in options.filename):
        raise InputError(
            f"--write-cures {folder}: -f reads it, and its cures would be lost. Give a new directory"
        )
    earlier_cures(folder)


def _write_cures(options: ReportOptions, simulator: Simulator, advisor: Advisor) -> None:
    if options.write_cures is None:
        return
    folder = Path(options.write_cures)
    write_cures(folder, cure_files(simulator.cache, advisor.chosen))
    say(
        f"Wrote {counted(len(joined(advisor.chosen)), 'change')} to {folder}. "
        f"To try them, ask again with -f {folder}"
    )


def _show_findings(found: Iterator[findings.Finding], output: str | None) -> None:
    if output == "sarif":
        click.echo(as_json(findings.sarif(found)))
    else:
        for finding in found:
            click.echo(findings.github(finding))


def run_simulate(options: ReportOptions, fail_on_hints: bool) -> int:
    _check_cure_folder(options)
    cache, manifests = load_for_forecast(options, needs_workloads=True)
    with progress("Placing the replicas"):
        simulator = options.simulator(cache)
        scenario = base_scenario(simulator, manifests)
        release = AppliedTogether(simulator, scenario, manifests.not_judged)
    report = release.report
    advisor = Advisor(simulator, scenario, options.access)

    def find_cures() -> None:
        with progress("Looking for cures"):
            release.add_cures(advisor)

    if not options.is_table:
        find_cures()
    if options.output in ("sarif", "github"):
        _show_findings(findings.of_simulation(report, fail_on_hints), options.output)
    else:
        show(report, options.output, partial(forecast_tables.simulation, add_cures=find_cures))
    _write_cures(options, simulator, advisor)
    has_hints = any(workload.hints for workload in report.workloads)
    return int(not report.ok or (fail_on_hints and has_hints))


def _ask(options: WhatIfOptions) -> tuple[Simulator, WhatIf, Forecast]:
    action = options.forecast_settings.action(options.action, options.nodes, options.deleted, options.guard)
    cache, manifests = load_for_forecast(options)
    with progress("Playing the scenarios") as tell:
        simulator = options.simulator(cache)
        nodes = chosen_nodes(cache, options.nodes, options.selector)
        outages = frozenset(accepted_outage(cache, nodes, given) for given in options.allow_outage)
        base = base_scenario(simulator, manifests, replace(action, consent=Consent(outages=outages)))
        what_if = WhatIf(
            simulator, scenarios_of(cache, base, options.selector, options.each_key), options.access
        )
        report = what_if.verdicts(tell, on_every_core)
    for why in manifests.not_judged_in_words():
        mark_unknown(report, why)
    return simulator, what_if, report


def _ask_until_it_passes(options: WhatIfOptions) -> tuple[Simulator, WhatIf, Forecast]:
    if options.wait is not None and (options.snapshot or "-" in options.filename):
        raise InputError("--wait asks again and again, so it needs a cluster, and no --snapshot or -f -")
    deadline = time.monotonic() + (options.wait or 0)
    said = ""
    while True:
        began = time.monotonic()
        simulator, what_if, report = _ask(options)
        now = time.monotonic()
        if report.passes(options.fail_on) or now >= deadline:
            return simulator, what_if, report
        reasons = (workload.reason for scenario in report.scenarios for workload in scenario.workloads)
        reason = next(filter(None, reasons), "it is not ok")
        if reason != said:
            said = reason
            say(f"Waiting: {reason}")
        gc.unfreeze()
        gc.collect()
        time.sleep(min(deadline - now, max(_SHORTEST_WAIT, 3 * (now - began))))


def add_cures(what_if: WhatIf, scenario: ScenarioReport) -> None:
    if scenario.verdict != "unknown" and not (scenario.remedies or scenario.no_cure):
        with progress("Looking for cures"):
            what_if.add_cures(scenario)


def run_what_if(options: WhatIfOptions) -> int:
    _check_cure_folder(options)
    simulator, what_if, report = _ask_until_it_passes(options)
    if options.is_table:
        show(report, options.output, partial(what_if_tables.forecast, add_cures=partial(add_cures, what_if)))
    if not options.is_table or options.write_cures:
        for scenario in report.scenarios:
            add_cures(what_if, scenario)
    if options.output == "markdown":
        click.echo("\n".join(markdown.forecast(report)))
    elif not options.is_table:
        show(report, options.output, what_if_tables.forecast)
    _write_cures(options, simulator, what_if.advisor)
    return int(not report.passes(options.fail_on))


def run_resilience(options: ReportOptions, keys: Sequence[str]) -> int:
    _check_cure_folder(options)
    namespace = options.chosen_namespace()
    cache, manifests = load_for_forecast(options)
    with progress("Playing the failures") as tell:
        simulator = options.simulator(cache)
        problems = apply_for_good(simulator, base_scenario(simulator, manifests))
        require_namespace(cache, namespace)
        require_match(cache.pods.values(), namespace, options.selector)
        survey = Survey(simulator, choosing(namespace, options.selector), keys)
        report = survey.report(tell, on_every_core)
    report.unknown += problems + manifests.not_judged_in_words()
    advisor = Advisor(simulator, Scenario(), options.access)

    def find_cures() -> None:
        with progress("Looking for cures"):
            resilience_cures.add_cures(survey, advisor)

    if not options.is_table and (options.output != "name" or options.write_cures):
        find_cures()
    if options.output in ("sarif", "github"):
        _show_findings(findings.of_resilience(report), options.output)
    elif options.output == "name":
        for workload in report.workloads:
            if workload.verdict in FAILING:
                kind, _, name = workload.workload.partition("/")
                prefix = f"{workload.namespace}/" if options.all_namespaces else ""
                click.echo(printable(f"{prefix}{kind.lower()}/{name}"))
    else:
        as_table = partial(forecast_tables.resilience, namespace=namespace, add_cures=find_cures)
        show(report, options.output, as_table)
    _write_cures(options, simulator, advisor)
    return int(not report.ok)
