"""Objects besides pods, nodes and namespaces. Each kind is optional: RBAC or a snapshot may lack it."""

from typing import Any, Protocol

from extender.model.kinds import CONTROLLER_KINDS
from extender.model.objects import Pod
from extender.model.services import ServiceKey
from extender.model.storage import CLAIM, STORAGE_CLASS, VOLUME, Claim, StorageClass, Volume
from extender.model.workloads import Target, Workload, WorkloadKey

Key = tuple[str, str]


class Named(Protocol):
    @property
    def namespace(self) -> str: ...

    @property
    def name(self) -> str: ...


class Objects:
    def __init__(self) -> None:
        self.by_kind: dict[str, dict[Key, Any]] = {}  # A kind that is absent is unknown, which is not empty.
        self.withheld: dict[str, str] = {}  # Why each of these kinds was asked for, and not got.
        self.unreadable: dict[tuple[str, Key], str] = {}  # The same for single objects, by kind and key.
        self.checked: set[str] = set()  # Kinds that were listed in every namespace, now or for a snapshot.
        self.taken_at = 0  # Of a snapshot that says so, in seconds since 1970.
        self.shows_pod_security = True  # A snapshot of an earlier format has cut that out of its pods.
        self.cut_down = ""  # How the input shows that it lacks objects which the cluster has.
        self.from_manifests: set[tuple[str, Key]] = set()  # Each kind and key that -f has given.
        self.volume_of: dict[Key, Volume] = {}  # By the claim that the volume's claimRef names.
        self.free_volumes: dict[str, Volume] = {}

    def knows(self, kind: str) -> bool:
        return kind in self.by_kind

    def declare(self, kind: str, *, is_whole: bool = False) -> None:
        self.by_kind.setdefault(kind, {})
        if is_whole:
            self.checked.add(kind)

    def forget(self, kind: str) -> None:
        self.by_kind.pop(kind, None)
        self.checked.discard(kind)

    def learn_from(self, other: "Objects") -> None:
        """Takes over what the other knows of its input, and none of its objects."""
        self.withheld = dict(other.withheld)
        self.unreadable = dict(other.unreadable)
        self.checked = set(other.checked)
        self.taken_at = other.taken_at
        self.shows_pod_security = other.shows_pod_security
        self.cut_down = other.cut_down
        for kind in other.by_kind:
            self.declare(kind)

    def lacks(self, kind: str, key: Key) -> bool:
        """Whether the object is known not to exist. A file lists a namespace if it has anything of it."""
        named = self.of(kind)
        if key in named or not self.knows(kind):
            return False
        namespace, _ = key
        return kind in self.checked or any(other == namespace for other, _ in named)

    def workload(self, key: WorkloadKey) -> Workload | None:
        kind, namespace, name = Target.of(key)
        return self.of(kind).get((namespace, name)) if kind in CONTROLLER_KINDS else None

    def workloads(self, *kinds: str) -> list[Workload]:
        return [workload for kind in kinds for workload in self.of(kind).values()]

    def backends(self, *kinds: str) -> set[ServiceKey]:
        """The Services that the routes of these kinds send requests to."""
        routes = (route for kind in kinds for route in self.of(kind).values())
        return {backend for route in routes for backend in route.backends}

    def of(self, kind: str) -> dict[Key, Any]:
        return self.by_kind.get(kind, {})

    def swap(self, kind: str, key: Key, new: Named | None) -> Any:
        """Returns the version that was held. None means no object."""
        held = self.by_kind.setdefault(kind, {})
        old = held.pop(key, None)
        if isinstance(old, Volume):
            self.free_volumes.pop(old.name, None)
            if old.claim and self.volume_of.get(old.claim) is old:
                del self.volume_of[old.claim]
        if new is not None:
            held[key] = new
        if isinstance(new, Volume):
            if new.claim:
                self.volume_of[new.claim] = new
            elif new.available:
                self.free_volumes[new.name] = new
        return old

    def claim(self, namespace: str, name: str) -> Claim | None:
        return self.of(CLAIM).get((namespace, name))

    def volume(self, name: str) -> Volume | None:
        return self.of(VOLUME).get(("", name))

    def claims_of(self, pod: Pod) -> list[Claim]:
        """Those that exist."""
        return list(filter(None, (self.claim(pod.namespace, name) for name in pod.claims)))

    def local_claims(self, pod: Pod) -> list[str]:
        """Those whose volume is tied to a host."""
        volumes = {claim.name: self.volume(claim.volume) for claim in self.claims_of(pod)}
        return [name for name, volume in volumes.items() if volume and volume.is_local]

    def storage_class(self, claim: Claim) -> StorageClass | None:
        classes: dict[Key, StorageClass] = self.of(STORAGE_CLASS)
        if claim.storage_class is None:
            defaults = [each for _, each in sorted(classes.items()) if each.default]
            return max(defaults, key=lambda storage_class: storage_class.created, default=None)
        return classes.get(("", claim.storage_class))

    def driver_of(self, claim: Claim) -> str:
        """The CSI driver of the volume that the claim has or will get."""
        if volume := self.volume(claim.volume):
            return volume.driver
        storage_class = self.storage_class(claim)
        if storage_class and storage_class.provisions:
            return storage_class.provisioner
        return ""
