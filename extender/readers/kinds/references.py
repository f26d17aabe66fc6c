"""Reads what a pod template names and cannot start without, and the names of such objects."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec import Raw, Struct

from extender.readers.parts.decoding import Wire, convert
from extender.readers.parts.metadata import key_in

MISSING = "affinity-extender/missing"  # On a snapshot's template: the references that were missing.


class Name(Struct, frozen=True, gc=False):
    namespace: str
    name: str


class Reference(NamedTuple):
    kind: str
    name: str


class _Source(Wire):
    name: str | None = None
    secret_name: str | None = None
    optional: Any = None


class _Sources(Wire):
    """A volume, a projection, an envFrom or a valueFrom."""

    config_map: _Source | None = None
    config_map_ref: _Source | None = None
    config_map_key_ref: _Source | None = None
    secret: _Source | None = None
    secret_ref: _Source | None = None
    secret_key_ref: _Source | None = None


class _Projected(Wire):
    sources: list[_Sources] | None = None


class _Volume(_Sources):
    projected: _Projected | None = None


class _Variable(Wire):
    value_from: _Sources | None = None


class _Container(Wire):
    image: Any = None
    image_pull_policy: str | None = None
    env: list[_Variable] | None = None
    env_from: list[_Sources] | None = None


class _Spec(Wire):
    service_account_name: str | None = None
    containers: list[_Container] | None = None
    init_containers: list[_Container] | None = None
    volumes: list[_Volume] | None = None

    @property
    def all_containers(self) -> list[_Container]:
        return [*(self.containers or ()), *(self.init_containers or ())]


def read_name(data: bytes | Raw, namespace: str = "default") -> Name:
    return Name(*key_in(data, namespace))


def _required(sources: _Sources) -> Iterator[Reference]:
    by_kind = {
        "ConfigMap": (sources.config_map, sources.config_map_ref, sources.config_map_key_ref),
        "Secret": (sources.secret, sources.secret_ref, sources.secret_key_ref),
    }
    for kind, candidates in by_kind.items():
        for source in filter(None, candidates):
            name = source.name or source.secret_name
            if name and str(source.optional).lower() != "true":
                yield Reference(kind, name)


def references(given: Any) -> list[Reference]:
    """Of a pod's spec. The default ServiceAccount is left out, as a controller always makes it again."""
    spec = convert(given, _Spec, "spec")
    sources: list[_Sources | None] = []
    for volume in spec.volumes or ():
        sources.append(volume)
        if volume.projected:
            sources += volume.projected.sources or ()
    for container in spec.all_containers:
        sources += container.env_from or ()
        sources += [variable.value_from for variable in container.env or ()]
    found = [reference for each in filter(None, sources) for reference in _required(each)]
    if spec.service_account_name and spec.service_account_name != "default":
        found.append(Reference("ServiceAccount", spec.service_account_name))
    return sorted(set(found))


def recorded_as_missing(metadata: dict[str, Any]) -> list[Reference]:
    recorded = str((metadata.get("annotations") or {}).get(MISSING) or "")
    return [Reference(*each.split("/", 1)) for each in recorded.split(",") if "/" in each]


def never_pulled(given: Any) -> tuple[str, ...]:
    """The images of a pod's spec that must be on the node already."""
    containers = convert(given, _Spec, "spec").all_containers
    return tuple(str(each.image) for each in containers if each.image_pull_policy == "Never")
