"""Fills a cache for a report, from files or from one list of a live cluster."""

import gc
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from extender.cache.cluster import Cache
from extender.cli.options import ReportOptions
from extender.cli.progress import progress, warn
from extender.inputs import snapshot
from extender.inputs.files import Item, load_policy, read_items
from extender.model.api_error import ApiError
from extender.model.decoding import InputError
from extender.model.kinds import CORE, KIND_OF, STORAGE
from extender.model.objects import Pod

if TYPE_CHECKING:
    from extender.kube.api import Api

_MAX_WARNINGS = 20


class Forbidden(InputError):
    """The user may not list what every verdict needs."""

    def __init__(self, resources: Sequence[str], cause: ApiError) -> None:
        self.missing = f"the right to list {', '.join(resources)} in the whole cluster"
        super().__init__(f"cannot list the cluster: {cause}. This needs {self.missing}")


def listed(api: "Api", resource: str, namespace: str | None = None) -> Iterator[Item]:
    items = (data for page in api.pages(resource, namespace) for data in page.items or ())
    return (Item(KIND_OF[resource], data, "the cluster", count) for count, data in enumerate(items, 1))


def _from_cluster(
    cache: Cache, api: "Api", resources: Iterable[str], show: Callable[[str], None]
) -> Iterator[Item]:
    refusals: dict[str, ApiError] = {}
    for resource in resources:
        if refusals and resource not in CORE:
            raise Forbidden(list(refusals), next(iter(refusals.values())))
        try:
            for item in listed(api, resource):
                if item.position % 500 == 1:
                    show(f"Loading {resource}: {item.position - 1:,}")
                yield item
            if resource not in CORE:
                cache.objects.declare(KIND_OF[resource])
        except ApiError as error:
            if error.status == 403 and resource in CORE:
                refusals[resource] = error
            elif resource in CORE or error.status not in (403, 404):
                raise InputError(f"cannot list the cluster: {error}") from None
            elif resource not in STORAGE:  # A pod that has volumes says so itself.
                warn(f"{resource} may not be listed, so they are not judged")


def load(
    options: ReportOptions, also: Sequence[str] = (), manifests: Sequence[Item] = (), pods: Iterable[Pod] = ()
) -> Cache:
    """`also` names the resources to list besides namespaces, nodes, pods and storage."""
    gc.disable()  # The process is short-lived, and collections would double the time to load.
    cache, warnings = Cache(), list[str]()
    if options.policy:
        cache.put_policy(load_policy(options.policy))
    with progress("Reading the snapshot" if options.snapshot else "Loading the cluster") as show:
        if options.snapshot:
            items = read_items(options.snapshot, warnings.append)
        else:
            items = _from_cluster(cache, options.connect(), (*CORE, *STORAGE, *also), show)
        problems = snapshot.fill(cache, items, options.reader, whole=bool(options.snapshot))
    if manifests:
        problems += snapshot.add_manifests(cache, manifests, options.reader, options.default_namespace())
    if not cache.topology.nodes:
        raise InputError(
            f"{', '.join(options.snapshot)}: the snapshot has no nodes; take it with `{snapshot.COMMAND}`"
            if options.snapshot
            else "the cluster has no nodes"
        )
    warnings += [problem.message for problem in problems]
    for warning in warnings[:_MAX_WARNINGS]:
        warn(warning)
    if len(warnings) > _MAX_WARNINGS:
        warn(f"{len(warnings) - _MAX_WARNINGS} more fields cannot be read")
    if lacking := snapshot.lacking_namespaces(cache, pods):
        warn(lacking)
    return cache
