"""What every filter answers with."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from extender.model.objects import Node, Pod


class FailedFilter(Struct, gc=False):
    """Why a node fails a filter. `reasons` are kube-scheduler's own words."""

    filter: str
    reasons: tuple[str, ...]
    detail: Callable[[], str]  # Figures and names, worked out only for a report.
    holders: Sequence[Pod] = ()


# Takes a node and the nominated pods that count there. A module gives None if it has nothing to check.
Filter = Callable[[Node, Sequence[Pod]], FailedFilter | None]
