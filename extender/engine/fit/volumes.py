"""Claims, and the volumes that they have or could get."""

from collections.abc import Sequence

from msgspec.structs import replace

from extender.cache.cluster import Cache
from extender.engine.fit.failed_filter import FailedFilter
from extender.model.objects import Node, Pod
from extender.model.storage import CLAIM, CSI_DRIVER, STORAGE_CLASS, VOLUME, Claim, StorageClass, Volume

VOLUME_ELSEWHERE = "node(s) didn't match PersistentVolume's node affinity"
_NO_VOLUME = "node(s) didn't find available persistent volumes to bind"
_NO_ZONE = "node(s) had no available volume zone"
_IN_USE = (
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by "
    "another pod"
)
_MISSING_VOLUME = "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)"
_MADE_EARLY = (
    "The zone of claim {} is not judged, as its volume is made before its pod is placed. "
    "Use a class with volumeBindingMode: WaitForFirstConsumer."
)
_ZONE_LABELS = {
    f"{prefix}/{name}": f"topology.kubernetes.io/{name}"
    for prefix in ("topology.kubernetes.io", "failure-domain.beta.kubernetes.io")
    for name in ("zone", "region")
}


def reaches(node: Node, volume: Volume) -> bool:
    terms = volume.node_affinity
    return terms is None or any(term.labels.matches(node.labels) for term in terms)


def _wrong_zone(node: Node, volume: Volume) -> str:
    if not volume.labels or not any(key in node.labels for key in _ZONE_LABELS):
        return ""
    for key, newer in _ZONE_LABELS.items():
        if key not in volume.labels:
            continue
        zones = volume.labels[key].split("__")
        if node.labels.get(key, node.labels.get(newer)) not in zones:
            return f"{key}={volume.labels[key]}"
    return ""


def _suits(volume: Volume, claim: Claim, storage_class: str) -> bool:
    return (
        (volume.storage_class, volume.volume_mode) == (storage_class, claim.volume_mode)
        and volume.size >= claim.size
        and set(claim.modes) <= set(volume.modes)
        and (claim.selector is None or claim.selector.matches(volume.labels))
    )


def _is_choosy(pod: Pod) -> bool:
    """Whether it matters to the pod in which zone its volume is made."""
    has_rules = bool(pod.needs.required_spread) or any(term.required for term in pod.terms)
    return has_rules or pod.constraints.selects_nodes


def _whereabouts(claim: Claim, volume: Volume) -> str:
    where = " or ".join(map(str, volume.node_affinity or ()))
    if volume.is_local:
        return f"the local volume {volume.name} of claim {claim.name} is on {where}"
    return f"the volume of claim {claim.name} is in {where}"


def _why_no_volume(claim: Claim) -> str:
    if claim.selected_node:
        return f"claim {claim.name} is being provisioned for {claim.selected_node}"
    return f"no volume for claim {claim.name} is free there, or can be made there"


class Volumes:
    """One pod's claims. It is good until the next change to the cache."""

    def __init__(self, cache: Cache, pod: Pod) -> None:
        self.not_judged: list[str] = []
        self.nowhere: FailedFilter | None = None  # Decided before any node is looked at.
        self.bound: list[tuple[Claim, Volume]] = []
        self.unbound: list[Claim] = []
        objects = cache.objects
        self._objects = objects
        self._choices: dict[str, list[Volume]] = {}
        self._everywhere: FailedFilter | None = None
        templates = {f"{pod.name}-{ephemeral.name}": ephemeral for ephemeral in pod.needs.ephemeral}
        for name in dict.fromkeys(pod.claims):
            claim = objects.claim(pod.namespace, name)
            if claim is None and name in templates:
                claim = replace(templates[name], namespace=pod.namespace, name=name, planned=True)
            if claim is not None:
                self._add(cache, pod, claim)
            elif objects.knows(CLAIM):
                self._refuse(f'persistentvolumeclaim "{name}" not found', f"there is no claim {name}")
            else:
                self._lacks("persistentvolumeclaims")
        self.unbound.sort(key=lambda unbound: unbound.size)

    def _lacks(self, resource: str) -> None:
        self.not_judged.append(
            f"Volumes are not judged: {resource} are not in the snapshot, or may not be listed."
        )

    def _refuse(self, reason: str, detail: str) -> None:
        self.nowhere = self.nowhere or FailedFilter("volumes", (reason,), lambda: detail)

    def _add(self, cache: Cache, pod: Pod, claim: Claim) -> None:
        name = claim.name
        if claim.terminating:
            self._refuse(f'persistentvolumeclaim "{name}" is being deleted', f"claim {name} is being deleted")
        if "ReadWriteOncePod" in claim.modes:
            self._refuse_if_in_use(cache, pod, name)
        if claim.volume:
            self._add_bound(claim)
            return
        if not self._objects.knows(STORAGE_CLASS):
            self._lacks("storageclasses")
            return
        storage_class = self._objects.storage_class(claim)
        if storage_class and storage_class.waits_for_consumer:
            self._add_waiting(claim, storage_class)
        else:
            self._add_immediate(pod, claim, storage_class)

    def _refuse_if_in_use(self, cache: Cache, pod: Pod, name: str) -> None:
        mounting = cache.users_of(pod.namespace, name)
        users = [user for user in mounting if user.node and user.uid != pod.uid]
        if users:
            detail = f"claim {name} is used by {users[0]}"
            self._everywhere = FailedFilter("volumes", (_IN_USE,), lambda: detail, users)

    def _add_bound(self, claim: Claim) -> None:
        if volume := self._objects.volume(claim.volume):
            self.bound.append((claim, volume))
        elif self._objects.knows(VOLUME):
            detail = f"claim {claim.name} is bound to {claim.volume}, which does not exist"
            self._refuse(_MISSING_VOLUME, detail)
        else:
            self._lacks("persistentvolumes")

    def _add_immediate(self, pod: Pod, claim: Claim, storage_class: StorageClass | None) -> None:
        """For a claim that must be bound before its pod is placed."""
        can_get_a_volume = storage_class.provisions if storage_class else self._objects.free_volumes
        if claim.planned and can_get_a_volume:
            if _is_choosy(pod):
                self.not_judged.append(_MADE_EARLY.format(claim.name))
            return
        why = f"its class {storage_class.name} binds at once" if storage_class else "it has no known class"
        detail = f"claim {claim.name} is unbound, and {why}"
        self._refuse("pod has unbound immediate PersistentVolumeClaims", detail)

    def _add_waiting(self, claim: Claim, storage_class: StorageClass) -> None:
        """For a claim that gets its volume once its pod has a node."""
        objects = self._objects
        if not (storage_class.provisions or objects.knows(VOLUME)):
            self._lacks("persistentvolumes")
            return
        self.unbound.append(claim)
        driver = objects.of(CSI_DRIVER).get(("", storage_class.provisioner))
        if driver and driver.tracks_capacity:
            self.not_judged.append(f"The storage capacity that {driver.name} reports is not judged.")
        meant = objects.volume_of.get((claim.namespace, claim.name))
        choices = [meant] if meant else objects.free_volumes.values()
        suitable = (choice for choice in choices if _suits(choice, claim, storage_class.name))
        self._choices[claim.name] = sorted(suitable, key=lambda choice: (choice.size, choice.name))

    def _can_be_made_for(self, claim: Claim, node: Node) -> bool:
        storage_class = self._objects.storage_class(claim)
        if storage_class is None or not storage_class.provisions:
            return False
        if not storage_class.topologies:
            return True
        return any(topology.matches(node.labels) for topology in storage_class.topologies)

    def bindings(self, node: Node) -> dict[str, Volume | None] | Claim:
        """Each unbound claim's volume, or None where one would be made. Else the claim that gets none."""
        found: dict[str, Volume | None] = {}
        for claim in self.unbound:
            if claim.selected_node not in ("", node.name):
                return claim
            choices = () if claim.selected_node else self._choices[claim.name]
            usable = (choice for choice in choices if reaches(node, choice) and choice not in found.values())
            volume = next(usable, None)
            if volume is None and not self._can_be_made_for(claim, node):
                return claim
            found[claim.name] = volume
        return found

    def check(self, node: Node, _nominated: Sequence[Pod]) -> FailedFilter | None:
        if self._everywhere:
            return self._everywhere
        found: dict[str, str] = {}
        for claim, volume in self.bound:
            if not reaches(node, volume):
                found.setdefault(VOLUME_ELSEWHERE, _whereabouts(claim, volume))
        bindings = self.bindings(node)
        if isinstance(bindings, Claim):
            found[_NO_VOLUME] = _why_no_volume(bindings)
        if not found:
            for claim, volume in self.bound:
                if zone := _wrong_zone(node, volume):
                    found[_NO_ZONE] = f"the volume of claim {claim.name} is in {zone}"
        if not found:
            return None
        return FailedFilter("volumes", tuple(found), lambda: "; ".join(found.values()))
