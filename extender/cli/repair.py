"""The repair command. With --apply it makes one move, sees how that ended, and plans again."""

import gc
import signal
import time
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from extender.cache.cluster import Cache
from extender.cli import tables
from extender.cli.evicting import DID_NOT_HELP, Evictor, Stop, within
from extender.cli.loading import load
from extender.cli.options import ReportOptions
from extender.cli.output import show
from extender.cli.progress import progress, warn
from extender.cli.reports import choosing, require_match
from extender.model.errors import ApiError, InputError
from extender.model.kinds import FOR_FORECASTS
from extender.model.selectors import Selector
from extender.planning.protections import Limits
from extender.planning.repair import Scope, plan_repair
from extender.planning.standing import cost
from extender.reports.repair import Move, Repair

if TYPE_CHECKING:
    from extender.kube.api import Api


def _failed_before(api: "Api", namespace: str | None) -> set[tuple[str, str]]:
    with suppress(ApiError):
        return set(api.event_messages(namespace, DID_NOT_HELP))
    warn("events may not be listed, so a move that did not help in an earlier run may be tried again")
    return set()


def _plan(options: ReportOptions, cache: Cache, scope: Scope) -> Repair:
    with progress("Planning"):
        return Repair.of(plan_repair(options.simulator(cache), scope))


class _Repairer:
    def __init__(self, options: ReportOptions, cache: Cache, timeout: float, load_time: float) -> None:
        self.report = Repair([], [], applied=True)
        self._options = options
        self._cache = cache
        self._timeout = timeout
        self._load_time = load_time
        self._evictor = Evictor(options.connect(), options.reader, timeout)

    def _reload(self) -> None:
        gc.unfreeze()
        gc.collect()
        self._cache = within(self._timeout + self._load_time, partial(load, self._options, FOR_FORECASTS))

    def _make(self, move: Move) -> None:
        before = self._cache
        pod = before.pods[move.pod.uid]
        group = self._options.simulator(before).cluster.group_of(pod)
        new = self._evictor.move(
            pod, [each for one in group.totals.groups for each in one.pods.values()], move, self.report.moves
        )
        places = (pod.node, new.node)
        cost_before = cost(before, pod, places)
        self._reload()
        now = self._cache.pods.get(new.uid)
        if now and self._cache.counts(now) and cost(self._cache, now, places) >= cost_before:
            raise self._evictor.did_not_help(
                pod, f"the move did not help: the replacement of {pod} is on {new.node}"
            )

    def run(self, scope: Scope) -> int:
        report = self.report
        try:
            while True:
                plan = _plan(self._options, self._cache, scope._replace(max_evictions=1))
                report.unmendable = plan.unmendable
                if not plan.moves or len(report.moves) == scope.max_evictions:
                    return int(bool(plan.unmendable))
                self._make(plan.moves[0])
        except (Stop, ApiError, InputError) as reason:
            report.stopped = str(reason)
            return 1
        except KeyboardInterrupt:
            report.stopped = "interrupted; a pod that was evicted is replaced by its controller as usual"
            with suppress(KeyboardInterrupt):
                self._evictor.look_once_more()
            return 130


def run(
    options: ReportOptions,
    all_namespaces: bool,
    selector: Selector | None,
    *,
    preferred: bool,
    max_evictions: int | None,
    delete_emptydir_data: bool,
    apply: bool,
    timeout: float,
) -> int:
    if apply and options.snapshot:
        raise InputError("--apply needs a cluster, not --snapshot")
    namespace = None if all_namespaces else options.default_namespace()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell starts background jobs deaf to it.
    started = time.monotonic()
    cache = load(options, FOR_FORECASTS)
    load_time = 2 * (time.monotonic() - started)
    require_match(cache.pods.values(), namespace, selector)
    failed = () if options.snapshot else _failed_before(options.connect(), namespace)
    scope = Scope(
        choosing(namespace, selector), preferred, max_evictions, Limits(delete_emptydir_data, failed)
    )
    if apply:
        repairer = _Repairer(options, cache, timeout, load_time)
        status, report = repairer.run(scope), repairer.report
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # All that is left is to say what was done.
    else:
        report = _plan(options, cache, scope)
        status = int(bool(report.unmendable))
    show(report, options.output, tables.repair)
    return status
