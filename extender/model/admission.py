"""The objects by which the API server changes or refuses a new pod."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from extender.model.quantities import Quantity
from extender.model.selectors import Requirement

QUOTA = "ResourceQuota"
LIMIT_RANGE = "LimitRange"
RUNTIME_CLASS = "RuntimeClass"
PRIORITY_CLASS = "PriorityClass"
SYSTEM_PRIORITIES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}


class Quota(Struct, frozen=True, gc=False):
    namespace: str
    name: str
    hard: Mapping[str, int]
    used: Mapping[str, int]
    scopes: tuple[Requirement, ...]
    owner: str = ""
    document: bytes = b""  # As JSON, for a patch to be applied to.


class Bounds(Struct, frozen=True, gc=False):
    """One entry of a LimitRange."""

    per_pod: bool
    least: Mapping[str, int]
    most: Mapping[str, int]
    ratio: Mapping[str, float]


class LimitRange(Struct, frozen=True, gc=False):
    namespace: str
    name: str
    requests: Mapping[str, Quantity]  # These two are the defaults for a container.
    limits: Mapping[str, Quantity]
    bounds: tuple[Bounds, ...]


class RuntimeClass(Struct, frozen=True, gc=False):
    name: str
    overhead: dict[str, Quantity]
    node_selector: dict[str, str]
    tolerations: list[Any]
    namespace: str = ""


class PriorityClass(Struct, frozen=True, gc=False):
    name: str
    priority: int
    preemption_policy: str | None
    global_default: bool
    namespace: str = ""


def quota_resource(name: str) -> str:
    """The resource in whose units a quota's entry is counted."""
    return name.removeprefix("requests.").removeprefix("limits.")
