"""The repair command. Without --apply it only reads."""

from contextlib import suppress
from typing import NamedTuple

from extender.cache.cluster import Cache
from extender.cli.setup.loading import load
from extender.cli.setup.options import ReportOptions
from extender.cli.setup.sessions import moving
from extender.cli.text import tables
from extender.cli.text.output import show
from extender.cli.text.progress import ignore_interrupts, progress, warn
from extender.kube.api import Api
from extender.model.errors import ApiError, InputError
from extender.model.kinds import FOR_FORECASTS
from extender.model.objects import Pod
from extender.model.selectors import Selector
from extender.operations.repair import DID_NOT_HELP, Repairer
from extender.planning.repair import Scope, plan_repair
from extender.reports.pods.repair import Repair
from extender.reports.subjects import choosing, require_match, require_namespace
from extender.simulator.mover.goal import Consent


class RepairFlags(NamedTuple):
    all_namespaces: bool
    selector: Selector | None
    pods: tuple[str, ...]
    preferred: bool
    max_evictions: int | None
    delete_emptydir_data: bool
    leave_hostpath_data: bool
    apply: bool
    timeout: float


def _failed_before(api: Api, namespace: str | None) -> set[tuple[str, str]]:
    with suppress(ApiError):
        return {(event.namespace, event.message) for event in api.warnings(namespace, DID_NOT_HELP)}
    warn("events may not be listed, so a move that did not help in an earlier run may be tried again")
    return set()


def _scope(options: ReportOptions, flags: RepairFlags, cache: Cache) -> Scope:
    namespace = None if flags.all_namespaces else options.default_namespace()
    if namespace:
        require_namespace(cache, options.namespace)
    require_match(cache.pods.values(), namespace, flags.selector)
    is_chosen = choosing(namespace, flags.selector)
    named = {pod.uid: pod.name for pod in cache.pods.values() if pod.name in flags.pods and is_chosen(pod)}
    for name in flags.pods:
        if name not in named.values():
            raise InputError(f"--pod {name}: there is no such pod")

    def selects(pod: Pod) -> bool:
        return pod.uid in named if flags.pods else is_chosen(pod)

    failed = () if options.snapshot else _failed_before(options.connect(), namespace)
    consent = Consent(flags.delete_emptydir_data, flags.leave_hostpath_data)
    return Scope(selects, flags.preferred, flags.max_evictions, consent, failed)


def _apply(options: ReportOptions, flags: RepairFlags) -> tuple[Repair, int]:
    with moving("repair", options) as session:
        repairer = Repairer(session, _scope(options, flags, session.watch.cache), flags.timeout)
        try:
            status = repairer.run()
        finally:
            ignore_interrupts()  # Each step of the clean-up has a deadline.
            repairer.clean_up()
    return repairer.report, status


def run(options: ReportOptions, flags: RepairFlags) -> int:
    if flags.apply and options.snapshot:
        raise InputError("--apply needs a cluster, not --snapshot")
    if flags.apply:
        report, status = _apply(options, flags)
    else:
        cache = load(options, FOR_FORECASTS)
        with progress("Planning"):
            report = Repair.of(plan_repair(options.simulator(cache), _scope(options, flags, cache)))
        status = int(bool(report.unmendable))
    show(report, options.output, tables.repair)
    return status
