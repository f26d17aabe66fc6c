"""Fills a cache for a report, from files or from one list of a live cluster."""

import gc
from collections.abc import Iterable, Sequence

from extender.cache.cluster import Cache
from extender.cli.options import ReportOptions
from extender.cli.progress import progress, warn
from extender.inputs import snapshot
from extender.inputs.files import Item, load_policy, read_items
from extender.model.errors import InputError
from extender.model.kinds import CORE, RESOURCE_OF, STORAGE, WORKLOAD_KINDS
from extender.model.objects import Pod
from extender.runtime.listing import from_cluster
from extender.simulator.simulator import retrying_pending_pods

_MAX_WARNINGS = 20


def load(
    options: ReportOptions,
    also: Sequence[str] = (),
    manifests: Sequence[Item] = (),
    pods: Iterable[Pod] = (),
    *,
    warns_of_refusals: bool = True,
) -> Cache:
    """`also` names the resources to list besides namespaces, nodes, pods and storage."""
    gc.disable()  # Collections would double the time to load.
    cache, warnings = Cache(), list[str]()
    if options.policy:
        cache.put_policy(load_policy(options.policy))
    with progress("Reading the snapshot" if options.snapshot else "Loading the cluster") as show:
        if options.snapshot:
            items = read_items(options.snapshot, warnings.append, bundle=True)
        else:
            items = from_cluster(cache, options.connect(), (*CORE, *STORAGE, *also), show)
        problems = snapshot.fill(cache, items, options.reader, whole=bool(options.snapshot))
    if any(item.kind not in WORKLOAD_KINDS for item in manifests):
        with retrying_pending_pods(cache, options.for_simulator()):
            problems += snapshot.add_manifests(cache, manifests, options.reader, options.default_namespace())
    if not cache.topology.nodes:
        raise InputError(
            f"{', '.join(options.snapshot)}: the snapshot has no nodes; take it with `{snapshot.COMMAND}`"
            if options.snapshot
            else "the cluster has no nodes"
        )
    warnings += [problem.message for problem in problems]
    refused = [RESOURCE_OF[kind] for kind in cache.objects.withheld if not cache.objects.knows(kind)]
    refused = [each for each in refused if each in also]  # A pod that has volumes says so itself.
    if refused and warns_of_refusals:
        warnings.append(f"{', '.join(refused)} may not be listed, so they are not judged")
    for warning in warnings[:_MAX_WARNINGS]:
        warn(warning)
    if len(warnings) > _MAX_WARNINGS:
        warn(f"{len(warnings) - _MAX_WARNINGS} more fields cannot be read")
    if lacking := snapshot.lacking_namespaces(cache, pods):
        warn(lacking)
    gc.freeze()  # Each run of a forecast leaves cycles behind, and collecting those must not walk the cache.
    gc.set_threshold(100_000)
    gc.enable()
    return cache
