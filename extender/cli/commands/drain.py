"""The drain command. Without --apply or --undo it only reads."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import click

from extender.cache.cluster import Cache
from extender.cli.commands.forecasts import add_cures
from extender.cli.setup.loading import load_for_forecast
from extender.cli.setup.options import ReportOptions
from extender.cli.setup.sessions import moving, supervised
from extender.cli.text import markdown
from extender.cli.text.forecast_tables import MOST, cure_lines, styled_verdict
from extender.cli.text.layout import ALL, labelled, table
from extender.cli.text.output import show
from extender.cli.text.progress import progress
from extender.cli.text.what_if_tables import findings
from extender.forecast.scenario import Scenario
from extender.model.durations import duration_as_flag
from extender.model.errors import InputError
from extender.model.objects import Pod
from extender.model.selectors import EVERYTHING
from extender.model.words import counted, printable
from extender.operations import dry_runs, rights
from extender.operations.drain import LiveDrain, undo
from extender.operations.mover import Session
from extender.readers.parts.selectors import parse_selector
from extender.reports.forecasts.drain import DrainReport, DrainResult, PlannedMove, drain_report
from extender.reports.forecasts.impact import how_long
from extender.reports.forecasts.scenarios import chosen_nodes, scenarios_of
from extender.reports.forecasts.sentences import remarks_of, window_of
from extender.reports.forecasts.what_if import WhatIf
from extender.reports.subjects import accepted_outage
from extender.simulator.actions.paced_drain import PacedDrain
from extender.simulator.mover.goal import Consent

_DEFAULT_TIMEOUT = 15 * 60


class DrainOptions(ReportOptions, kw_only=True):
    nodes: tuple[str, ...]
    apply: bool
    undo: bool
    allow_outage: tuple[str, ...]
    delete_emptydir_data: bool
    leave_hostpath_data: bool
    force: bool
    pod_selector: str | None
    grace_period: int
    timeout: float


def _action(cache: Cache, options: DrainOptions) -> PacedDrain:
    nodes = chosen_nodes(cache, options.nodes, options.selector)
    outages = frozenset(accepted_outage(cache, nodes, given) for given in options.allow_outage)
    consent = Consent(options.delete_emptydir_data, options.leave_hostpath_data, options.force, outages)
    pod_selector = parse_selector(options.pod_selector) if options.pod_selector else EVERYTHING
    return PacedDrain(tuple(nodes), consent, pod_selector=pod_selector)


def _to_repeat(options: DrainOptions) -> Iterator[str]:
    """A command that adds flags to this one keeps these."""
    if options.pod_selector:
        yield f"--pod-selector={options.pod_selector}"
    if options.grace_period >= 0:
        yield f"--grace-period={options.grace_period}"
    if options.timeout != _DEFAULT_TIMEOUT:
        yield f"--timeout={duration_as_flag(options.timeout)}"
    if options.apply:
        yield "--apply"


def _plan(options: DrainOptions, cache: Cache, action: PacedDrain) -> DrainReport:
    access = options.access._replace(own=tuple(_to_repeat(options)))
    with progress("Playing the drain"):
        what_if = WhatIf(options.simulator(cache), scenarios_of(cache, Scenario(action)), access)
        forecast = what_if.verdicts()
    if not (options.apply and forecast.scenarios[0].ok):
        add_cures(what_if, forecast.scenarios[0])
    return drain_report(forecast)


def _workload_rows(report: DrainReport) -> Iterator[tuple[object, ...]]:
    """Those that are blocked, or dip, come first."""
    moves: dict[tuple[str, str], list[PlannedMove]] = {}
    for move in report.moves:
        moves.setdefault((move.namespace, move.workload), []).append(move)
    for workload in sorted(report.plan.workloads, key=lambda each: (each.rank, not each.accepted)):
        own = moves.get(workload.key, [])
        counts = Counter(move.in_words for move in own)
        how = "; ".join(f"{words} ({count})" if len(counts) > 1 else words for words, count in counts.items())
        is_blocked = any(move.how == "blocked" for move in own)
        lowest = "-" if is_blocked else workload.ready_lowest
        yield workload.namespace, workload.workload, len(own), workload.ready_before, lowest, how


def _plan_lines(report: DrainReport, wide: bool) -> Iterator[str]:
    plan = report.plan
    yield from labelled("Refused:", "red", report.refused)
    yield (
        f"drain {printable(plan.name)}: {styled_verdict(plan.verdict)}. "
        f"{printable(window_of('drain', plan))}."
    )
    yield printable(" ".join([plan.summary, *remarks_of(plan)]))
    rows = list(_workload_rows(report))
    shown = rows[: ALL if wide else MOST]
    if shown:
        yield from table(("NAMESPACE", "WORKLOAD", "PODS", "READY", "LOWEST", "HOW"), shown)
    if len(shown) < len(rows):
        yield f"{counted(len(rows) - len(shown), 'more workload')}: see -o wide"
    if wide and report.moves:
        pods = (
            (move.namespace, move.name, move.node, move.to or "-", move.in_words) for move in report.moves
        )
        yield from table(("NAMESPACE", "POD", "FROM", "TO", "HOW"), pods)
    dips = [item for item in plan.workloads if item.seconds_down != 0 and item.verdict == "ok"]
    texts = (f"{item.full_name} is down {how_long(item.seconds_down)}." for item in dips)
    yield from labelled("Dip:", "yellow", texts)
    yield from findings(plan, wide, [])
    yield from cure_lines(plan.remedies, plan.no_cure)
    yield from map(printable, report.not_judged)
    if not report.applied:
        yield "Nothing was changed." + (" --apply carries this out." if report.ok else "")


def _result_lines(result: DrainResult, wide: bool) -> Iterator[str]:
    yield from map(printable, result.in_words())
    if result.workloads:
        rows = (
            (item.namespace, item.workload, f"{item.ready_before} -> {item.ready_after}", item.ready_lowest)
            for item in result.workloads
        )
        yield from table(("NAMESPACE", "WORKLOAD", "READY", "LOWEST"), rows)


def _show(report: DrainReport, output: str | None) -> None:
    if output == "markdown":
        click.echo("\n".join(markdown.drain(report)))
    elif report.result and output in (None, "wide"):
        show(report.result, output, _result_lines)
    else:
        show(report, output, _plan_lines)


def _ask_first(session: Session, report: DrainReport) -> None:
    """A step that the API server would refuse makes the plan not ok."""
    cache = session.watch.cache
    rights.require(
        session.executor.api, "drain", rights.to_move_pods({move.namespace for move in report.moves})
    )

    def pods(*how: str) -> list[Pod]:
        found = (cache.find(move.namespace, move.name) for move in report.moves if move.how in how)
        return list(filter(None, found))

    with progress("Trying the steps as dry runs"):
        report.refused = dry_runs.refusals(session.executor, cache, pods("surge"), pods("evict", "outage"))
    if report.refused:
        report.ok = False
        report.plan.ok = False
        report.plan.verdict = "not ok"
        report.plan.finished = False


def _apply(options: DrainOptions, session: Session) -> int:
    cache = session.watch.cache
    action = _action(cache, options)
    report = _plan(options, cache, action)
    if report.ok:
        _ask_first(session, report)
    if not report.ok:
        _show(report, options.output)
        return 1
    report.applied = True
    if options.is_table:
        _show(report, options.output)
    drain = LiveDrain(session, action, report.plan)
    report.result = drain.result
    status, drain.result.stopped = supervised(partial(drain.run, options.timeout), drain.clean_up)
    status = status or int(bool(drain.result.unplanned))
    report.ok = status == 0
    with suppress(OSError):  # Nobody may be left to read it.
        _show(report, options.output)
    return status


def _undo(options: DrainOptions, session: Session) -> int:
    result = undo(session, chosen_nodes(session.watch.cache, options.nodes, options.selector))
    lines = list(map(printable, result.cleaning_up())) or ["There is nothing to undo."]
    show(result, options.output, lambda _, wide: lines)
    return int(bool(result.still_released))


def run(options: DrainOptions) -> int:
    if not (options.apply or options.undo):
        cache, _ = load_for_forecast(options)
        report = _plan(options, cache, _action(cache, options))
        _show(report, options.output)
        return int(not report.ok)
    if options.snapshot:
        raise InputError("--apply and --undo need a cluster, not --snapshot")
    grace_period = options.grace_period if options.grace_period >= 0 else None
    with moving("drain", options, [rights.TO_CORDON], grace_period) as session:
        return _undo(options, session) if options.undo else _apply(options, session)
