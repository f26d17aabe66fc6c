"""How many volumes a node can attach, and disks that two pods of a node cannot share."""

from collections.abc import Iterable, Sequence
from functools import partial

from extender.cache.cluster import Cache
from extender.cache.objects import Objects
from extender.engine.fit.failed_filter import FailedFilter, Filter
from extender.model.objects import Node, Pod
from extender.model.storage import CSI_DRIVER, CSI_NODE, CsiNode

_TOO_MANY = ("node(s) exceed max volume count",)
_DISK_IN_USE = ("node(s) had no available disk",)


def _attachments(objects: Objects, pods: Iterable[Pod]) -> dict[str, set[tuple[str, str]]]:
    """By driver, the claims whose volumes it attaches for these pods."""
    found: dict[str, set[tuple[str, str]]] = {}
    for pod in (pod for pod in pods if pod.claims):
        for claim in objects.claims_of(pod):
            if driver := objects.driver_of(claim):
                found.setdefault(driver, set()).add((pod.namespace, claim.name))
    return found


def missing_driver(objects: Objects, pod: Pod, node: str) -> str:
    """A driver of the pod's volumes that the node's CSINode does not list, or nothing.

    Only bound volumes count, as the provisioner of a class need not be a CSI driver.
    """
    csi_node = objects.of(CSI_NODE).get(("", node))
    if csi_node is None:
        return ""
    for claim in objects.claims_of(pod):
        volume = objects.volume(claim.volume)
        if volume and volume.driver not in ("", *csi_node.drivers) and _is_csi(objects, volume.driver):
            return volume.driver
    return ""


def _is_csi(objects: Objects, driver: str) -> bool:
    """Whether the cluster runs it as a CSI driver, and not as a plugin of the kubelet."""
    if ("", driver) in objects.of(CSI_DRIVER):
        return True
    return any(driver in csi_node.drivers for csi_node in objects.of(CSI_NODE).values())


def prepare_drivers(cache: Cache, pod: Pod) -> Filter | None:
    drivers = cache.objects.of(CSI_DRIVER)
    if not pod.claims or not any(driver.keeps_pods_off for driver in drivers.values()):
        return None

    def check(node: Node, nominated: Sequence[Pod]) -> FailedFilter | None:
        name = missing_driver(cache.objects, pod, node.name)
        driver = drivers.get(("", name))
        if driver and driver.keeps_pods_off:
            reason = f"node(s) lack the CSI driver {name}"
            return FailedFilter("volumeLimits", (reason,), lambda: "its CSINode does not list it")
        return None

    return check


def prepare_limits(cache: Cache, pod: Pod) -> Filter | None:
    csi_nodes: dict[tuple[str, str], CsiNode] = cache.objects.of(CSI_NODE)
    wanted = _attachments(cache.objects, [pod]) if pod.claims and csi_nodes else {}
    if not wanted:
        return None

    def check(node: Node, nominated: Sequence[Pod]) -> FailedFilter | None:
        csi_node = csi_nodes.get(("", node.name))
        if csi_node is None or csi_node.limits.keys().isdisjoint(wanted):
            return None
        attached = _attachments(cache.objects, (*cache.on_node(node.name), *nominated))
        for driver, limit in csi_node.limits.items():
            held = attached.get(driver, set())
            new = wanted.get(driver, set()) - held
            if new and len(held) + len(new) > limit:
                detail = f"its attach limit for {driver} is {limit} volumes"
                return FailedFilter("volumeLimits", _TOO_MANY, partial(str, detail))
        return None

    return check


def prepare_disks(cache: Cache, pod: Pod) -> Filter | None:
    if not pod.needs.disks:
        return None
    read_only = {disk.name: disk.read_only for disk in pod.needs.disks}

    def check(node: Node, nominated: Sequence[Pod]) -> FailedFilter | None:
        for other in (*cache.on_node(node.name), *nominated):
            for disk in other.needs.disks:
                if disk.name in read_only and not (disk.read_only and read_only[disk.name]):
                    detail = f"{disk.name} is used by {other}"
                    return FailedFilter("volumes", _DISK_IN_USE, partial(str, detail), [other])
        return None

    return check
