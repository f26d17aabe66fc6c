"""Reads PodDisruptionBudgets."""

from typing import Literal

from msgspec import Raw, field

from extender.model.budgets import Budget
from extender.readers.parts.decoding import Wire, convert, decode_any
from extender.readers.parts.metadata import Metadata, document_of
from extender.readers.parts.selectors import LabelSelector, read_selector


class _Spec(Wire):
    selector: LabelSelector | None = None
    min_available: int | str | None = None
    max_unavailable: int | str | None = None
    unhealthy_pod_eviction_policy: Literal["IfHealthyBudget", "AlwaysAllow"] | None = None


class _Condition(Wire):
    reason: str | None = None


class _Status(Wire):
    conditions: list[_Condition] | None = None
    current_healthy: int = 0
    observed_generation: int = 0
    disruptions_allowed: int | None = None
    desired_healthy: int = 0
    disrupted_pods: dict[str, object] | None = None


class WireBudget(Wire):
    metadata: Metadata
    spec: _Spec = field(default_factory=_Spec)
    status: _Status | None = None


def read_budget(data: bytes | Raw, namespace: str = "default") -> Budget:
    given = decode_any(data)
    wire = convert(given, WireBudget, "")
    spec = wire.spec
    status = wire.status or _Status()
    budget = Budget(
        *wire.metadata.key(namespace),
        read_selector(spec.selector, "spec.selector"),
        status.disruptions_allowed if status.observed_generation >= wire.metadata.generation else None,
        status.desired_healthy,
        frozenset(status.disrupted_pods or ()),
        spec.min_available,
        spec.max_unavailable,
        spec.unhealthy_pod_eviction_policy == "AlwaysAllow",
        status.current_healthy,
        any(condition.reason == "SyncFailed" for condition in status.conditions or ()),
        wire.metadata.controller,
        document_of(given),
    )
    budget.desired_of(1)  # Raises for a share that cannot be read.
    return budget
