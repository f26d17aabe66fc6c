"""Claims, volumes and storage classes, and how they are read."""

from sys import intern
from typing import Any

from msgspec import Raw, Struct

from extender.model.decoding import Wire, convert, decode_any, version_number
from extender.model.quantities import Quantity, amount
from extender.model.read_selectors import LabelSelector, read_node_terms, read_selector
from extender.model.selectors import Labels, NodeSelectorTerm, Requirement, Selector

CLAIM, VOLUME, STORAGE_CLASS = "PersistentVolumeClaim", "PersistentVolume", "StorageClass"
_SELECTED_NODE = "volume.kubernetes.io/selected-node"
_OLD_CLASS = "volume.beta.kubernetes.io/storage-class"


class Claim(Struct, frozen=True, gc=False):
    namespace: str = ""
    name: str = ""
    storage_class: str | None = None  # None asks for the default class.
    size: int = 0
    modes: tuple[str, ...] = ()
    volume_mode: str = "Filesystem"
    selector: Selector | None = None
    volume: str = ""
    selected_node: str = ""
    terminating: bool = False
    version: int = 0
    planned: bool = False  # It comes from a manifest or a template, and does not exist yet.


class Volume(Struct, frozen=True, gc=False):
    name: str
    labels: Labels
    storage_class: str = ""
    size: int = 0
    modes: tuple[str, ...] = ()
    volume_mode: str = "Filesystem"
    node_affinity: tuple[NodeSelectorTerm, ...] | None = None
    claim: tuple[str, str] | None = None
    available: bool = True
    version: int = 0
    namespace: str = ""


class StorageClass(Struct, frozen=True, gc=False):
    name: str
    waits_for_consumer: bool
    provisions: bool
    topologies: tuple[Selector, ...]
    default: bool
    namespace: str = ""


class Metadata(Wire):
    name: str = ""
    namespace: str | None = None
    resource_version: str | None = None
    deletion_timestamp: str | None = None
    labels: dict[str, str] | None = None
    annotations: dict[str, Any] | None = None


class _Resources(Wire):
    requests: dict[str, Quantity] | None = None


class _Spec(Wire):
    storage_class_name: str | None = None
    access_modes: list[str] | None = None
    volume_mode: str | None = None
    resources: _Resources | None = None
    selector: LabelSelector | None = None
    volume_name: str | None = None
    capacity: dict[str, Quantity] | None = None
    node_affinity: dict[str, Any] | None = None
    claim_ref: Metadata | None = None


class _Status(Wire):
    phase: str | None = None


class _Domains(Wire):
    key: str
    values: list[str]


class _Topology(Wire):
    match_label_expressions: list[_Domains] | None = None


class _Object(Wire):
    metadata: Metadata | None = None
    spec: _Spec | None = None
    status: _Status | None = None
    provisioner: str = ""
    volume_binding_mode: str | None = None
    allowed_topologies: list[_Topology] | None = None


def _parts(given: Any) -> tuple[_Object, Metadata, _Spec, dict[str, Any]]:
    wire = convert(given, _Object, "")
    metadata = wire.metadata or Metadata()
    return wire, metadata, wire.spec or _Spec(), metadata.annotations or {}


def claim_of(given: Any, namespace: str = "default") -> Claim:
    """Also for a template, which has no name."""
    _, metadata, spec, annotations = _parts(given)
    storage_class = annotations.get(_OLD_CLASS, spec.storage_class_name)
    return Claim(
        intern(metadata.namespace or namespace),
        metadata.name,
        None if storage_class is None else intern(str(storage_class)),
        amount("storage", ((spec.resources and spec.resources.requests) or {}).get("storage", 0)),
        tuple(map(intern, spec.access_modes or ())),
        intern(spec.volume_mode or "Filesystem"),
        read_selector(spec.selector, "spec.selector"),
        spec.volume_name or "",
        intern(str(annotations.get(_SELECTED_NODE) or "")),
        bool(metadata.deletion_timestamp),
        version_number(metadata.resource_version),
    )


def read_claim(data: bytes | Raw, namespace: str = "default") -> Claim:
    return claim_of(decode_any(data), namespace)


def read_volume(data: bytes | Raw, namespace: str = "") -> Volume:
    wire, metadata, spec, annotations = _parts(decode_any(data))
    phase, owner = (wire.status and wire.status.phase) or "Available", spec.claim_ref
    return Volume(
        metadata.name,
        metadata.labels or {},
        intern(str(annotations.get(_OLD_CLASS, spec.storage_class_name) or "")),
        amount("storage", (spec.capacity or {}).get("storage", 0)),
        tuple(map(intern, spec.access_modes or ())),
        intern(spec.volume_mode or "Filesystem"),
        read_node_terms((spec.node_affinity or {}).get("required"), "spec.nodeAffinity.required"),
        (owner.namespace or "default", owner.name) if owner else None,
        phase == "Available" and not metadata.deletion_timestamp,
        version_number(metadata.resource_version),
    )


def read_storage_class(data: bytes | Raw, namespace: str = "") -> StorageClass:
    wire, metadata, _, annotations = _parts(decode_any(data))
    return StorageClass(
        metadata.name,
        wire.volume_binding_mode == "WaitForFirstConsumer",
        wire.provisioner not in ("", "kubernetes.io/no-provisioner"),
        tuple(
            Selector.of(
                Requirement(each.key, "In", tuple(sorted(each.values)))
                for each in term.match_label_expressions or ()
            )
            for term in wire.allowed_topologies or ()
        ),
        any(
            annotations.get(f"storageclass.{group}kubernetes.io/is-default-class") == "true"
            for group in ("", "beta.")
        ),
    )
