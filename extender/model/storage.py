"""Claims, volumes, storage classes and CSI drivers."""

from msgspec import Struct

from extender.model.selectors import Labels, NodeSelectorTerm, Selector

CLAIM, VOLUME, STORAGE_CLASS = "PersistentVolumeClaim", "PersistentVolume", "StorageClass"
CSI_NODE, CSI_DRIVER = "CSINode", "CSIDriver"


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
    driver: str = ""  # Of a volume that is attached to its node.
    namespace: str = ""


class StorageClass(Struct, frozen=True, gc=False):
    name: str
    waits_for_consumer: bool
    provisions: bool
    topologies: tuple[Selector, ...]
    default: bool
    provisioner: str = ""
    created: str = ""
    namespace: str = ""


class CsiNode(Struct, frozen=True, gc=False):
    name: str
    limits: dict[str, int]  # The most volumes that each driver can attach.
    namespace: str = ""


class CsiDriver(Struct, frozen=True, gc=False):
    name: str
    attach_required: bool
    tracks_capacity: bool
    namespace: str = ""
