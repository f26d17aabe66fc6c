"""Fills a cache for a report, from files or from one list of a live cluster."""

import gc
import time
from collections.abc import Sequence

from extender.cache.cluster import Cache
from extender.cli.setup.options import ReportOptions
from extender.cli.text.progress import progress, warn
from extender.inputs import snapshot
from extender.inputs.completeness import doubt_budgets
from extender.inputs.files import Item, load_policy, read_items
from extender.inputs.manifests import Manifests, read_manifests
from extender.inputs.overlay import Overlay
from extender.model.errors import InputError
from extender.model.kinds import CORE, FOR_FORECASTS, RESOURCE_OF, STORAGE, WORKLOAD_KINDS
from extender.operations.listing import from_cluster
from extender.readers.pods.templates import plain_pod
from extender.simulator.simulator import retrying_pending_pods

_MOST_WARNINGS = 20


def _warn_of(warnings: list[str]) -> None:
    for warning in warnings[:_MOST_WARNINGS]:
        warn(warning)
    if len(warnings) > _MOST_WARNINGS:
        warn(f"{len(warnings) - _MOST_WARNINGS} more fields cannot be read")


def empty_cache(options: ReportOptions) -> Cache:
    cache = Cache()
    if options.policy:
        cache.put_policy(load_policy(options.policy))
    return cache


def _fill(options: ReportOptions, also: Sequence[str], *, warns_of_refusals: bool) -> Cache:
    gc.disable()  # Collections would double the time to load.
    cache = empty_cache(options)
    warnings: list[str] = []
    with progress("Reading the snapshot" if options.snapshot else "Loading the cluster") as show:
        if options.snapshot:
            items = read_items(options.snapshot, warnings.append, bundle=True)
        else:
            cache.objects.taken_at = int(time.time())
            items = from_cluster(cache, options.connect(), (*CORE, *STORAGE, *also), show)
        problems = snapshot.fill(cache, items, options.reader, whole=bool(options.snapshot))
    if not cache.topology.nodes:
        if options.snapshot:
            raise InputError(
                f"{', '.join(options.snapshot)}: the snapshot has no nodes; take it with `{snapshot.COMMAND}`"
            )
        raise InputError("the cluster has no nodes")
    warnings += [problem.message for problem in problems]
    refused = [RESOURCE_OF[kind] for kind in cache.objects.withheld if not cache.objects.knows(kind)]
    refused = [resource for resource in refused if resource in also]  # A pod that has volumes says so itself.
    if refused and warns_of_refusals:
        warnings.append(f"{', '.join(refused)} may not be listed, so they are not judged")
    _warn_of(warnings)
    gc.freeze()  # A collection must not walk the cache.
    gc.enable()
    return cache


def load(options: ReportOptions, also: Sequence[str] = (), *, warns_of_refusals: bool = True) -> Cache:
    """`also` names the resources to list besides namespaces, nodes, pods and storage."""
    cache = _fill(options, also, warns_of_refusals=warns_of_refusals)
    if lacking := snapshot.lacking_namespaces(cache):
        warn(lacking)
    return cache


def _read_manifests(options: ReportOptions, *, needs_workloads: bool) -> tuple[list[Item], Manifests]:
    if "-" in options.filename and "-" in options.snapshot:
        raise InputError("standard input can be the snapshot or the manifests, not both")
    if not options.filename:
        return [], Manifests()
    items = list(read_items(options.filename, warn))
    manifests = read_manifests(items, options.default_namespace(), options.reader)
    files = ", ".join(options.filename)
    has_workloads = manifests.workloads or manifests.partial_workloads or manifests.not_judged
    if needs_workloads and not has_workloads:
        raise InputError(f"{files}: none of these kinds found: {', '.join(WORKLOAD_KINDS)}, Rollout")
    if not items:
        raise InputError(f"{files}: no objects found")
    return items, manifests


def load_for_forecast(options: ReportOptions, *, needs_workloads: bool = False) -> tuple[Cache, Manifests]:
    """With what -f gives laid over it. The manifests are read first, so that a slip in them shows at once."""
    items, manifests = _read_manifests(options, needs_workloads=needs_workloads)
    cache = _fill(options, FOR_FORECASTS, warns_of_refusals=True)
    doubt_budgets(cache, there_are_none=options.no_budgets)
    overlay = Overlay(cache, manifests, options.reader, options.default_namespace() if items else "")
    if all(item.kind in WORKLOAD_KINDS for item in items):
        overlay.add(items)
    else:
        with retrying_pending_pods(cache, options.for_simulator()):
            overlay.add(items)
    _warn_of([problem.message for problem in overlay.problems])
    pods = [plain_pod(options.reader, workload) for workload in manifests.workloads if workload.template]
    if lacking := snapshot.lacking_namespaces(cache, pods):
        warn(lacking)
    return cache, manifests
