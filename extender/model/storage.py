"""Claims, volumes, storage classes and CSI drivers."""

from msgspec import Struct

from extender.model.selectors import Labels, NodeSelectorTerm, Selector

CLAIM = "PersistentVolumeClaim"
VOLUME = "PersistentVolume"
STORAGE_CLASS = "StorageClass"
CSI_NODE = "CSINode"
CSI_DRIVER = "CSIDriver"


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
    is_retained: bool = False  # It outlives its claim.
    is_attached_in_tree: bool = False  # To one node at a time, with no CSI driver.
    namespace: str = ""

    @property
    def label_keys(self) -> set[str]:
        """Of the node labels that say where it can be reached."""
        return {key for term in self.node_affinity or () for key in term.labels.keys}

    @property
    def is_local(self) -> bool:
        """Whether it is tied to a host."""
        return any(key.endswith(("/hostname", "/nodename", "/node")) for key in self.label_keys)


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
    drivers: frozenset[str] = frozenset()
    namespace: str = ""


class CsiDriver(Struct, frozen=True, gc=False):
    name: str
    attach_required: bool
    tracks_capacity: bool
    keeps_pods_off: bool = False  # The scheduler refuses a node that lacks the driver.
    namespace: str = ""
