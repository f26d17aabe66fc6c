"""Reads quotas, LimitRanges, RuntimeClasses and PriorityClasses."""

from typing import Any

from msgspec import Raw, field

from extender.model.admission import Bounds, LimitRange, PriorityClass, Quota, RuntimeClass, quota_resource
from extender.model.quantities import Quantity, amount, amounts
from extender.model.selectors import Requirement
from extender.readers.parts.decoding import Wire, convert, decode_any
from extender.readers.parts.metadata import Metadata, document_of

_Quantities = dict[str, Quantity] | None


class _Limit(Wire):
    type: str = ""
    max: _Quantities = None
    min: _Quantities = None
    default: _Quantities = None
    default_request: _Quantities = None
    max_limit_request_ratio: _Quantities = None


class _Scope(Wire):
    scope_name: str
    operator: str = "Exists"
    values: list[str] | None = None


class _ScopeSelector(Wire):
    match_expressions: list[_Scope] | None = None


class _Spec(Wire):
    limits: list[_Limit] | None = None
    hard: _Quantities = None
    scopes: list[str] | None = None
    scope_selector: _ScopeSelector | None = None


class _Status(Wire):
    used: _Quantities = None


class _Scheduling(Wire):
    node_selector: dict[str, str] | None = None
    tolerations: list[Any] | None = None


class WireAdmission(Wire):
    metadata: Metadata = field(default_factory=Metadata)
    spec: _Spec = field(default_factory=_Spec)
    status: _Status | None = None
    overhead: dict[str, dict[str, Quantity]] | None = None
    scheduling: _Scheduling | None = None
    value: Any = 0
    preemption_policy: str | None = None
    global_default: bool | None = None


def _read(data: bytes | Raw) -> WireAdmission:
    return convert(decode_any(data), WireAdmission, "")


def _quota_amounts(given: _Quantities) -> dict[str, int]:
    return {name: amount(quota_resource(name), value) for name, value in (given or {}).items()}


def read_quota(data: bytes | Raw, namespace: str = "default") -> Quota:
    wire = _read(data)
    scopes = [Requirement(name, "Exists") for name in wire.spec.scopes or ()]
    for expression in (wire.spec.scope_selector or _ScopeSelector()).match_expressions or ():
        values = tuple(sorted(expression.values or ()))
        scopes.append(Requirement(expression.scope_name, expression.operator, values))
    return Quota(
        *wire.metadata.key(namespace),
        _quota_amounts(wire.spec.hard),
        _quota_amounts((wire.status or _Status()).used),
        tuple(scopes),
        wire.metadata.controller,
        document_of(decode_any(data)),
    )


def read_limit_range(data: bytes | Raw, namespace: str = "default") -> LimitRange:
    wire = _read(data)
    requests: dict[str, Quantity] = {}
    limits: dict[str, Quantity] = {}
    bounds = []
    for limit in wire.spec.limits or ():
        if limit.type == "Container":  # The API server fills each of these in from the one before.
            limits |= (limit.max or {}) | (limit.default or {})
            requests |= (limit.min or {}) | limits | (limit.default_request or {})
        if limit.type in ("Container", "Pod"):
            ratios = (limit.max_limit_request_ratio or {}).items()
            ratio = {name: amount("cpu", value) / 1000 for name, value in ratios}
            bounds.append(Bounds(limit.type == "Pod", amounts(limit.min), amounts(limit.max), ratio))
    return LimitRange(*wire.metadata.key(namespace), requests, limits, tuple(bounds))


def read_runtime_class(data: bytes | Raw, namespace: str = "") -> RuntimeClass:
    wire = _read(data)
    scheduling = wire.scheduling or _Scheduling()
    overhead = (wire.overhead or {}).get("podFixed", {})
    return RuntimeClass(
        wire.metadata.name, overhead, scheduling.node_selector or {}, scheduling.tolerations or []
    )


def read_priority_class(data: bytes | Raw, namespace: str = "") -> PriorityClass:
    wire = _read(data)
    value = wire.value
    if str(value).removeprefix("-").isdecimal():  # YAML gives it as text.
        value = int(value)
    priority = convert(value, int, "value")
    return PriorityClass(wire.metadata.name, priority, wire.preemption_policy, bool(wire.global_default))
