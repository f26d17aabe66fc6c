"""Reads claims, volumes, storage classes and what CSI drivers say of themselves."""

from sys import intern
from typing import Any

from msgspec import Raw

from extender.model.quantities import Quantity, amount
from extender.model.selectors import Requirement, Selector
from extender.model.storage import Claim, CsiDriver, CsiNode, StorageClass, Volume
from extender.readers.parts.containers import Resources
from extender.readers.parts.decoding import Wire, convert, decode_any, version_number
from extender.readers.parts.metadata import Metadata
from extender.readers.parts.selectors import LabelSelector, read_node_terms, read_selector

_SELECTED_NODE = "volume.kubernetes.io/selected-node"
_OLD_CLASS = "volume.beta.kubernetes.io/storage-class"
_IS_DEFAULT = [f"storageclass.{group}kubernetes.io/is-default-class" for group in ("", "beta.")]
ANNOTATIONS = (_SELECTED_NODE, _OLD_CLASS, *_IS_DEFAULT)


class _Allocatable(Wire):
    count: int | None = None


class _Driver(Wire):
    name: str
    allocatable: _Allocatable | None = None


class _Csi(Wire):
    driver: str = ""


class _Spec(Wire):
    storage_class_name: str | None = None
    access_modes: list[str] | None = None
    volume_mode: str | None = None
    resources: Resources | None = None
    selector: LabelSelector | None = None
    volume_name: str | None = None
    capacity: dict[str, Quantity] | None = None
    node_affinity: dict[str, Any] | None = None
    claim_ref: Metadata | None = None
    csi: _Csi | None = None
    aws_elastic_block_store: Wire | None = None
    gce_persistent_disk: Wire | None = None
    azure_disk: Wire | None = None
    persistent_volume_reclaim_policy: str | None = None
    iscsi: Wire | None = None
    fc: Wire | None = None
    rbd: Wire | None = None
    drivers: list[_Driver] | None = None
    attach_required: bool | None = None
    storage_capacity: bool | None = None
    prevent_pod_scheduling_if_missing: bool | None = None


class _Status(Wire):
    phase: str | None = None


class _Domains(Wire):
    key: str
    values: list[str]


class _Topology(Wire):
    match_label_expressions: list[_Domains] | None = None


class WireStorage(Wire):
    metadata: Metadata | None = None
    spec: _Spec | None = None
    status: _Status | None = None
    provisioner: str = ""
    volume_binding_mode: str | None = None
    allowed_topologies: list[_Topology] | None = None


def _parts(given: Any) -> tuple[WireStorage, Metadata, _Spec, dict[str, Any]]:
    wire = convert(given, WireStorage, "")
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


def _driver(spec: _Spec) -> str:
    """The clouds' in-tree disks are served by their CSI drivers."""
    if spec.aws_elastic_block_store is not None:
        return "ebs.csi.aws.com"
    if spec.gce_persistent_disk is not None:
        return "pd.csi.storage.gke.io"
    if spec.azure_disk is not None:
        return "disk.csi.azure.com"
    return intern(spec.csi.driver) if spec.csi else ""


def read_volume(data: bytes | Raw, namespace: str = "") -> Volume:
    wire, metadata, spec, annotations = _parts(decode_any(data))
    phase = (wire.status and wire.status.phase) or "Available"
    owner = spec.claim_ref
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
        _driver(spec),
        is_retained=spec.persistent_volume_reclaim_policy == "Retain",
        is_attached_in_tree=any(source is not None for source in (spec.iscsi, spec.fc, spec.rbd)),
    )


def _topology(term: _Topology) -> Selector:
    domains = term.match_label_expressions or ()
    return Selector.of(Requirement(each.key, "In", tuple(sorted(each.values))) for each in domains)


def read_storage_class(data: bytes | Raw, namespace: str = "") -> StorageClass:
    wire, metadata, _, annotations = _parts(decode_any(data))
    return StorageClass(
        metadata.name,
        wire.volume_binding_mode == "WaitForFirstConsumer",
        wire.provisioner not in ("", "kubernetes.io/no-provisioner"),
        tuple(map(_topology, wire.allowed_topologies or ())),
        "true" in map(annotations.get, _IS_DEFAULT),
        wire.provisioner,
        metadata.creation_timestamp or "",
    )


def read_csi_node(data: bytes | Raw, namespace: str = "") -> CsiNode:
    _, metadata, spec, _ = _parts(decode_any(data))
    limits = {}
    for driver in spec.drivers or ():
        if driver.allocatable and driver.allocatable.count is not None:
            limits[driver.name] = driver.allocatable.count
    return CsiNode(metadata.name, limits, frozenset(driver.name for driver in spec.drivers or ()))


def read_csi_driver(data: bytes | Raw, namespace: str = "") -> CsiDriver:
    _, metadata, spec, _ = _parts(decode_any(data))
    return CsiDriver(
        metadata.name,
        attach_required=spec.attach_required is not False,
        tracks_capacity=bool(spec.storage_capacity),
        keeps_pods_off=bool(spec.prevent_pod_scheduling_if_missing),
    )
