"""The drain command. Without --apply or --undo it only reads."""

import logging
import signal
from collections.abc import Iterator
from typing import NamedTuple

import click

from extender.cache.cluster import Cache
from extender.cli import markdown
from extender.cli.forecast_tables import MOST, cure_lines, styled_verdict
from extender.cli.forecasts import add_cures
from extender.cli.layout import ALL, labelled, table
from extender.cli.loading import empty_cache, load, load_for_forecast
from extender.cli.options import ReportOptions
from extender.cli.output import show
from extender.cli.progress import TERMINAL, hear_interrupts, progress
from extender.cli.what_if_tables import findings, remarks_of, window_of
from extender.forecast.scenario import Scenario
from extender.model.errors import ApiError, InputError
from extender.model.selectors import EVERYTHING, Selector
from extender.model.words import counted, printable
from extender.operations import rights
from extender.operations.drain import LiveDrain, undo
from extender.operations.executor import Executor, Stop
from extender.operations.lease import DrainLease
from extender.operations.live_cluster import LiveCluster
from extender.readers.selectors import parse_selector
from extender.reports.drain import DrainReport, DrainResult, drain_report, workload_named
from extender.reports.impact import how_long
from extender.reports.scenarios import chosen_nodes, scenarios_of
from extender.reports.what_if import WhatIf
from extender.simulator.actions.filters import Consent
from extender.simulator.actions.paced_drain import PacedDrain
from extender.simulator.actions.pacing import DrainSettings


class DrainFlags(NamedTuple):
    nodes: tuple[str, ...]
    selector: Selector | None
    apply: bool
    undo: bool
    allow_outage: tuple[str, ...]
    delete_emptydir_data: bool
    leave_hostpath_data: bool
    force: bool
    pod_selector: str | None
    grace_period: int
    timeout: float


def _action(cache: Cache, flags: DrainFlags) -> PacedDrain:
    nodes = chosen_nodes(cache, flags.nodes, flags.selector)
    settings = DrainSettings(
        consent=Consent(flags.delete_emptydir_data, flags.leave_hostpath_data, flags.force),
        allowed_outages=frozenset(workload_named(cache, nodes, given) for given in flags.allow_outage),
        pod_selector=parse_selector(flags.pod_selector) if flags.pod_selector else EVERYTHING,
    )
    return PacedDrain(tuple(nodes), settings)


def _plan(options: ReportOptions, cache: Cache, action: PacedDrain) -> DrainReport:
    with progress("Playing the drain"):
        what_if = WhatIf(options.simulator(cache), scenarios_of(cache, Scenario(action)), options.access)
        forecast = what_if.verdicts()
    add_cures(what_if, forecast.scenarios[0])
    return drain_report(forecast)


def _plan_lines(report: DrainReport, wide: bool) -> Iterator[str]:
    plan = report.plan
    yield (
        f"drain {printable(plan.name)}: {styled_verdict(plan.verdict)}. "
        f"{printable(window_of('drain', plan))}."
    )
    yield from map(printable, remarks_of(plan))
    moves = sorted(report.moves, key=lambda move: move.how == "evict")[: ALL if wide else 10 * MOST]
    if moves:
        rows = ((move.namespace, move.name, move.node, move.to or "-", move.in_words) for move in moves)
        yield from table(("NAMESPACE", "POD", "FROM", "TO", "HOW"), rows)
    if len(moves) < len(report.moves):
        yield f"{counted(len(report.moves) - len(moves), 'more pod')}: see -o wide"
    dips = [
        workload for workload in plan.workloads if workload.seconds_down != 0 and workload.verdict == "ok"
    ]
    texts = (f"{item.namespace}/{item.workload} is down {how_long(item.seconds_down)}." for item in dips)
    yield from labelled("Dip:", "yellow", texts)
    yield from findings(plan, wide)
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


def _apply(options: ReportOptions, flags: DrainFlags, executor: Executor, lease: DrainLease) -> int:
    live = LiveCluster(executor.api, options.reader, empty_cache(options))
    with progress("Loading the cluster"):
        live.start()
    action = _action(live.cache, flags)
    report = _plan(options, live.cache, action)
    if not report.ok:
        _show(report, options.output)
        return 1
    rights.require(executor.api, rights.to_move_pods({move.namespace for move in report.moves}))
    report.applied = True
    if options.output in (None, "wide"):
        _show(report, options.output)
    grace_period = flags.grace_period if flags.grace_period >= 0 else None
    drain = LiveDrain(executor, live, lease, options.simulator, action, grace_period)
    report.result = drain.result
    status = 0
    try:
        with progress("Draining") as tell:
            drain.run(flags.timeout, tell)
    except (Stop, ApiError, InputError) as reason:
        drain.result.stopped = str(reason)
        status = 1
    except KeyboardInterrupt:
        drain.result.stopped = "interrupted"
        status = 130
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Each step of the clean-up has a deadline.
        drain.clean_up()
    report.ok = status == 0
    _show(report, options.output)
    return status


def _undo(options: ReportOptions, flags: DrainFlags, executor: Executor) -> int:
    cache = load(options, ("replicasets", "deployments"))
    result = undo(executor, cache, chosen_nodes(cache, flags.nodes, flags.selector))
    show(
        result,
        options.output,
        lambda _, wide: [*map(printable, result.cleaning_up())] or ["There is nothing to undo."],
    )
    return int(bool(result.still_released))


def run(options: ReportOptions, flags: DrainFlags) -> int:
    if not (flags.apply or flags.undo):
        cache, _ = load_for_forecast(options)
        report = _plan(options, cache, _action(cache, flags))
        _show(report, options.output)
        return int(not report.ok)
    if options.snapshot:
        raise InputError("--apply and --undo need a cluster, not --snapshot")
    hear_interrupts()
    logging.getLogger("extender.kube").setLevel(logging.ERROR)  # The drain itself says when a watch is down.
    executor = Executor(options.connect(), TERMINAL)
    try:
        rights.require(executor.api, rights.to_drain())
        with DrainLease(executor, flags.timeout) as lease:
            return _undo(options, flags, executor) if flags.undo else _apply(options, flags, executor, lease)
    except (Stop, ApiError) as reason:
        raise InputError(str(reason)) from None
