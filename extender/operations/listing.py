"""Fills a cache from one list of each kind."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from extender.cache.cluster import Cache
from extender.inputs.files import Item
from extender.inputs.snapshot import withhold
from extender.kube.api import Api
from extender.model.errors import ApiError, InputError
from extender.model.kinds import ALL_KINDS, CORE, KIND_OF, NAMED


class Forbidden(InputError):
    """The user may not list what every verdict needs."""

    def __init__(self, resources: Sequence[str], cause: ApiError) -> None:
        self.missing = f"the right to list {', '.join(resources)} in the whole cluster"
        super().__init__(f"cannot list the cluster: {cause}. This needs {self.missing}")


def listed(api: Api, resource: str, namespace: str | None = None, patience: float = 60) -> Iterator[Item]:
    items = (data for page in api.pages(resource, namespace, patience) for data in page.items or ())
    return (Item(KIND_OF[resource], data, "the cluster", count) for count, data in enumerate(items, 1))


def from_cluster(
    cache: Cache, api: Api, resources: Iterable[str], show: Callable[[str], None], patience: float = 60
) -> Iterator[Item]:
    """The cache is told which kinds were listed, and which were refused. The core kinds must come first."""
    refusals: dict[str, ApiError] = {}
    for resource in resources:
        if refusals and resource not in CORE:
            raise Forbidden(list(refusals), next(iter(refusals.values())))
        try:
            for item in listed(api, resource, patience=patience):
                if item.position % 500 == 1:
                    show(f"Loading {resource}: {item.position - 1:,}")
                yield item
            if resource not in CORE:
                cache.objects.declare(KIND_OF[resource], is_whole=True)
        except ApiError as error:
            if error.status == 403 and resource in CORE:
                refusals[resource] = error
            elif error.status == 404 and ALL_KINDS[resource].is_custom:
                cache.objects.declare(KIND_OF[resource])
            elif resource in CORE or error.status not in (403, 404):
                raise InputError(f"cannot list the cluster: {error}") from None
            elif resource not in NAMED:
                withhold(cache, resource)
