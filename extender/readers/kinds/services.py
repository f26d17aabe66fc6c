"""Reads Services, Ingresses, HTTPRoutes and APIServices."""

import re
from typing import Any, Literal

from msgspec import Raw, field

from extender.model.selectors import Selector
from extender.model.services import DIRECT_TARGETS, EXTERNAL_POLICY, Route, Service
from extender.readers.parts.decoding import Wire, decode
from extender.readers.parts.metadata import Metadata

_METRICS = re.compile(r"(^|-)metrics?($|-)")
_Policy = Literal["Cluster", "Local"] | None


class _Port(Wire):
    name: Any = None
    protocol: str | None = None
    target_port: Any = None


class _ServiceSpec(Wire):
    type: Literal["ClusterIP", "NodePort", "LoadBalancer", "ExternalName"] | None = None
    ports: list[_Port] | None = None
    internal_traffic_policy: _Policy = None
    external_traffic_policy: _Policy = None
    selector: dict[str, str] | None = None
    external_ips: list[str] | None = field(default=None, name="externalIPs")


class WireService(Wire):
    metadata: Metadata
    spec: _ServiceSpec | None = None


class _Reference(Wire):
    name: str = ""
    namespace: str | None = None
    kind: str | None = None


class _Backend(Wire):
    service: _Reference | None = None


class _Path(Wire):
    backend: _Backend | None = None


class _Http(Wire):
    paths: list[_Path] | None = None


class _Rule(Wire):
    http: _Http | None = None  # Of an Ingress.
    backend_refs: list[_Reference] | None = None  # Of an HTTPRoute.


class _RouteSpec(Wire):
    default_backend: _Backend | None = None
    rules: list[_Rule] | None = None
    service: _Reference | None = None  # Of an APIService.


class WireRoute(Wire):
    metadata: Metadata
    spec: _RouteSpec | None = None


def _serves_metrics(port: _Port) -> bool:
    return port.protocol in (None, "TCP") and bool(_METRICS.search(str(port.name or port.target_port)))


def _targets_pods(metadata: Metadata) -> bool:
    annotations = metadata.annotations or {}
    return any(key in annotations and value in str(annotations[key]) for key, value in DIRECT_TARGETS.items())


def read_service(data: bytes | Raw, namespace: str = "default") -> Service:
    wire = decode(data, WireService)
    spec = wire.spec or _ServiceSpec()
    selector = None
    if spec.selector and spec.type != "ExternalName":
        selector = Selector.equal_to(spec.selector)
    is_external = spec.type in ("LoadBalancer", "NodePort") or bool(spec.external_ips)
    policies = {
        "internalTrafficPolicy": spec.internal_traffic_policy,
        EXTERNAL_POLICY: spec.external_traffic_policy,
    }
    return Service(
        *wire.metadata.key(namespace),
        selector,
        is_external,
        serves_only_metrics=bool(spec.ports) and all(map(_serves_metrics, spec.ports or ())),
        local_policies=tuple(name for name, policy in policies.items() if policy == "Local"),
        targets_pods=_targets_pods(wire.metadata),
    )


def _references(spec: _RouteSpec) -> list[_Reference]:
    backends = [spec.default_backend]
    references = [spec.service]
    for rule in spec.rules or ():
        references += rule.backend_refs or ()
        if rule.http:
            backends += [path.backend for path in rule.http.paths or ()]
    references += [backend.service for backend in backends if backend]
    return [reference for reference in references if reference and reference.kind in (None, "Service")]


def read_route(data: bytes | Raw, namespace: str = "default") -> Route:
    wire = decode(data, WireRoute)
    namespace = wire.metadata.namespace or namespace
    references = _references(wire.spec or _RouteSpec())
    backends = {(reference.namespace or namespace, reference.name) for reference in references}
    return Route(namespace, wire.metadata.name, tuple(sorted(backends)), _targets_pods(wire.metadata))


def read_api_service(data: bytes | Raw, namespace: str = "") -> Route:
    return read_route(data, "")
