"""The repair command. Without --apply it only reads."""

from contextlib import suppress

from extender.cache.cluster import Cache
from extender.cli.setup.loading import load
from extender.cli.setup.options import ReportOptions
from extender.cli.setup.sessions import INTERRUPTED, moving, supervised
from extender.cli.text import tables
from extender.cli.text.output import show
from extender.cli.text.progress import progress, warn
from extender.kube.api import Api
from extender.model.errors import ApiError, InputError
from extender.model.kinds import FOR_FORECASTS
from extender.model.objects import Pod
from extender.operations.repair import DID_NOT_HELP, Repairer
from extender.planning.repair import Scope, plan_repair
from extender.reports.pods.repair import Repair
from extender.reports.subjects import choosing, require_match, require_namespace
from extender.simulator.mover.goal import Consent


class RepairOptions(ReportOptions, kw_only=True):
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


def _scope(options: RepairOptions, cache: Cache) -> Scope:
    namespace = options.chosen_namespace()
    if namespace:
        require_namespace(cache, options.namespace)
    require_match(cache.pods.values(), namespace, options.selector)
    is_chosen = choosing(namespace, options.selector)
    named = {pod.uid: pod.name for pod in cache.pods.values() if pod.name in options.pods and is_chosen(pod)}
    for name in options.pods:
        if name not in named.values():
            raise InputError(f"--pod {name}: there is no such pod")

    def selects(pod: Pod) -> bool:
        return pod.uid in named if options.pods else is_chosen(pod)

    failed = () if options.snapshot else _failed_before(options.connect(), namespace)
    consent = Consent(options.delete_emptydir_data, options.leave_hostpath_data)
    return Scope(selects, options.preferred, options.max_evictions, consent, failed)


def run(options: RepairOptions) -> int:
    if options.apply and options.snapshot:
        raise InputError("--apply needs a cluster, not --snapshot")
    status = 0
    if options.apply:
        with moving("repair", options) as session:
            repairer = Repairer(session, _scope(options, session.watch.cache), options.timeout)
            report = repairer.report
            status, report.stopped = supervised(repairer.run, repairer.clean_up)
            if status == INTERRUPTED:
                report.stopped += "; a pod that was evicted is replaced by its controller as usual"
    else:
        cache = load(options, FOR_FORECASTS)
        with progress("Planning"):
            report = Repair.of(plan_repair(options.simulator(cache), _scope(options, cache)))
    show(report, options.output, tables.repair)
    return status or int(bool(report.unmendable))
