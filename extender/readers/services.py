"""Reads Services, Ingresses, HTTPRoutes and APIServices."""

from msgspec import Raw, field

from extender.model.selectors import Selector
from extender.model.services import Route, Service
from extender.readers.decoding import Wire, decode
from extender.readers.metadata import Metadata


class _ServiceSpec(Wire):
    type: str | None = None
    selector: dict[str, str] | None = None
    external_ips: list[str] | None = field(default=None, name="externalIPs")


class _Service(Wire):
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


class _Route(Wire):
    metadata: Metadata
    spec: _RouteSpec | None = None


def read_service(data: bytes | Raw, namespace: str = "default") -> Service:
    wire = decode(data, _Service)
    spec = wire.spec or _ServiceSpec()
    selector = None
    if spec.selector and spec.type != "ExternalName":
        selector = Selector.equal_to(spec.selector)
    is_external = spec.type in ("LoadBalancer", "NodePort") or bool(spec.external_ips)
    return Service(wire.metadata.namespace or namespace, wire.metadata.name, selector, is_external)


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
    wire = decode(data, _Route)
    namespace = wire.metadata.namespace or namespace
    references = _references(wire.spec or _RouteSpec())
    backends = {(reference.namespace or namespace, reference.name) for reference in references}
    return Route(namespace, wire.metadata.name, tuple(sorted(backends)))


def read_api_service(data: bytes | Raw, namespace: str = "") -> Route:
    return read_route(data, "")
