"""The repair command. With --apply it makes one move, sees how that ended, and plans again."""

import gc
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from extender.cache.cluster import Cache
from extender.cli import tables
from extender.cli.loading import listed, load
from extender.cli.options import ReportOptions
from extender.cli.output import show
from extender.cli.progress import progress, say, warn
from extender.cli.reports import DISRUPTION
from extender.model.api_error import ApiError
from extender.model.controllers import workload_of
from extender.model.decoding import InputError
from extender.model.objects import Pod
from extender.reports.repair import Move, Repair, Scope, cost, plan_repair

if TYPE_CHECKING:
    from extender.kube.api import Api

_DID_NOT_HELP = "RepairDidNotHelp"
_POLL = 1.0
_BUDGET_PATIENCE = 30.0  # The disruption controller counts a replacement a moment after it is ready.


class _Stop(Exception):
    pass


class _Repairer:
    def __init__(self, options: ReportOptions, api: "Api", timeout: float) -> None:
        self._options, self._api, self._timeout = options, api, timeout

    def _siblings(self, pod: Pod) -> list[Pod]:
        pods = (self._options.reader.read(item.data) for item in listed(self._api, "pods", pod.namespace))
        return [each for each in pods if each.controller == pod.controller]

    def _evict(self, pod: Pod) -> None:
        deadline = time.monotonic() + _BUDGET_PATIENCE
        while True:
            try:
                return self._api.evict(pod)
            except ApiError as error:
                if error.status != 429 or time.monotonic() > deadline:
                    raise _Stop(f"{pod} cannot be evicted: {error}") from None
            time.sleep(_POLL)

    def _record(self, pod: Pod, reason: str, message: str, *, warning: bool = False) -> None:
        try:
            self._api.record_event(pod, reason, message, warning)
        except ApiError as error:
            warn(f"cannot record an Event on {pod}: {error}")

    def _did_not_help(self, pod: Pod, why: str) -> _Stop:
        """The Event keeps later runs away from the workload for as long as the cluster keeps it."""
        self._record(pod, _DID_NOT_HELP, workload_of(pod), warning=True)
        return _Stop(why)

    def _replacement(self, pod: Pod, earlier: set[str]) -> Pod:
        deadline = time.monotonic() + self._timeout
        with progress(f"Waiting for the replacement of {pod}"):
            while True:
                pods = self._siblings(pod)
                new = next((each for each in pods if each.uid not in earlier), None)
                if new and new.healthy and all(each.uid != pod.uid for each in pods):
                    return new
                if time.monotonic() > deadline:
                    state = (
                        "none was made"
                        if new is None
                        else new.message or "it is not ready, or the old pod has not gone"
                    )
                    raise self._did_not_help(
                        pod, f"no replacement of {pod} was ready within {self._timeout:g} s: {state}"
                    )
                time.sleep(_POLL)

    def make(self, cache: Cache, move: Move, made: Callable[[Move], None]) -> Cache:
        """Returns the cluster as it is after the move."""
        pod = cache.pods[move.pod.uid]
        before, siblings = cost(cache, pod), self._siblings(pod)
        if any(each.deletion_timestamp for each in siblings):
            raise _Stop(
                f"a pod of {workload_of(pod)} in {pod.namespace} is terminating; run again when it has gone"
            )
        self._evict(pod)
        made(move)
        say(f"Evicted {pod} from {pod.node}")
        self._record(pod, "Repair", f"Evicted from {pod.node} to mend: {'; '.join(move.mends)}"[:1000])
        new = self._replacement(pod, {each.uid for each in siblings})
        move.to = new.node
        say(f"{new} is ready on {new.node}")
        gc.collect()
        cache = load(self._options, DISRUPTION)
        if new.uid in cache.pods and cache.counts(new) and cost(cache, cache.pods[new.uid]) >= before:
            raise self._did_not_help(pod, f"the move did not help: the replacement of {pod} is on {new.node}")
        return cache


def _failed_before(api: "Api", namespace: str | None) -> set[tuple[str, str]]:
    with suppress(ApiError):
        return set(api.event_messages(namespace, _DID_NOT_HELP))
    warn("events may not be listed, so a move that did not help in an earlier run may be tried again")
    return set()


def _apply(options: ReportOptions, cache: Cache, scope: Scope, repairer: _Repairer) -> tuple[Repair, int]:
    report = Repair([], [], applied=True)
    try:
        while True:
            with progress("Planning"):
                plan = plan_repair(cache, options.scoring, scope._replace(max_evictions=1))
            report.unmendable = plan.unmendable
            if not plan.moves or len(report.moves) == scope.max_evictions:
                return report, int(bool(plan.unmendable))
            cache = repairer.make(cache, plan.moves[0], report.moves.append)
    except (_Stop, ApiError, InputError) as reason:
        report.stopped = str(reason)
        return report, 1
    except KeyboardInterrupt:
        report.stopped = "interrupted; a pod that was evicted is replaced by its controller as usual"
        return report, 130


def run(
    options: ReportOptions,
    namespace: str | None,
    selector: object,
    scope: Scope,
    *,
    apply: bool,
    timeout: float,
) -> int:
    if apply and options.snapshot:
        raise InputError("--apply needs a cluster, not --snapshot")
    cache = load(options, DISRUPTION)
    if not options.snapshot:
        scope = scope._replace(failed=_failed_before(options.connect(), namespace))
    if selector is not None and not any(map(scope.selects, cache.pods.values())):
        raise InputError(
            f"no pod matches the selector {selector}{f' in namespace {namespace}' * bool(namespace)}"
        )
    if apply:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        report, status = _apply(options, cache, scope, _Repairer(options, options.connect(), timeout))
    else:
        with progress("Planning"):
            report = plan_repair(cache, options.scoring, scope)
        status = int(bool(report.unmendable))
    show(report, options.output, tables.repair)
    return status
