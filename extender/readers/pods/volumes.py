"""Reads a pod's volumes: its claims, its disks, and the data that it keeps on its node."""

from typing import Any

import msgspec
from msgspec import Raw

from extender.model.needs import Disk
from extender.readers.parts.decoding import ABSENT, Wire, decode

_NOT_DATA = ("Socket", "CharDevice")


class _Source(Wire):
    claim_name: str = ""
    read_only: bool | None = None
    volume_claim_template: Raw = ABSENT


class _HostPath(Wire):
    path: str = ""
    type: str | None = None


class PodVolume(Wire):
    name: str = ""
    persistent_volume_claim: _Source | None = None
    ephemeral: _Source | None = None
    empty_dir: Raw = ABSENT
    host_path: _HostPath | None = None
    gce_persistent_disk: dict[str, Any] | None = None
    aws_elastic_block_store: dict[str, Any] | None = None
    iscsi: dict[str, Any] | None = None
    rbd: dict[str, Any] | None = None
    # The other types that the `restricted` level of Pod Security allows.
    projected: Raw = ABSENT
    config_map: Raw = ABSENT
    secret: Raw = ABSENT
    downward_api: Raw = msgspec.field(default=ABSENT, name="downwardAPI")
    csi: Raw = ABSENT
    image: Raw = ABSENT


class _Mount(Wire):
    name: str = ""
    read_only: bool | None = None


class _Container(Wire):
    volume_mounts: list[_Mount] | None = None


class _Spec(Wire):
    containers: list[_Container] | None = None
    init_containers: list[_Container] | None = None
    volumes: list[PodVolume] | None = None


class _Pod(Wire):
    spec: _Spec


class PodVolumes(Wire):
    """It leaves out the claims, so it is the same for all replicas."""

    ephemeral: tuple[tuple[str, Raw], ...] = ()  # Each volume's name and claim template.
    disks: tuple[Disk, ...] = ()
    writable_host_paths: tuple[str, ...] = ()
    has_empty_dir: bool = False
    has_host_path: bool = False
    has_restricted_volume: bool = False


Volumes = tuple[tuple[str, ...], PodVolumes]  # The names of the claims come first.


def _disk(volume: PodVolume) -> Disk | None:
    if source := volume.aws_elastic_block_store:
        return Disk(f"EBS volume {source.get('volumeID')}", read_only=False)  # It is never shared.
    if source := volume.gce_persistent_disk:
        name = f"GCE disk {source.get('pdName')}"
    elif source := volume.iscsi:
        name = f"iSCSI target {source.get('iqn')}"
    elif source := volume.rbd:
        name = f"RBD image {source.get('pool') or 'rbd'}/{source.get('image')}"
    else:
        return None
    return Disk(name, source.get("readOnly") is True)


def _is_read_only(name: str, pod: bytes | Raw) -> bool:
    """A volume whose mounts the input does not show may be written."""
    spec = decode(pod, _Pod).spec
    containers = [*(spec.containers or ()), *(spec.init_containers or ())]
    mounts = [mount for container in containers for mount in container.volume_mounts or ()]
    own = [mount for mount in mounts if mount.name == name]
    return bool(own) and all(mount.read_only for mount in own)


def claims_only_read(pod: bytes) -> frozenset[str]:
    """For the JSON of a pod or a template."""
    read = set()
    written = set()
    for volume in decode(pod, _Pod).spec.volumes or ():
        source = volume.persistent_volume_claim
        if source and (source.read_only or _is_read_only(volume.name, pod)):
            read.add(source.claim_name)
        elif source:
            written.add(source.claim_name)
    return frozenset(read - written)


def _is_harmless(volume: PodVolume) -> bool:
    sources = (volume.config_map, volume.secret, volume.downward_api, volume.csi, volume.image)
    return any(source != ABSENT for source in sources)


def read_pod_volumes(volumes: list[PodVolume], pod_name: str, pod: bytes | Raw) -> Volumes:
    """`pod` is the whole JSON. Only a pod with a hostPath has its mounts read from it."""
    claims = []
    found = PodVolumes()
    for volume in volumes:
        if volume.projected != ABSENT:
            continue
        if volume.persistent_volume_claim:
            claims.append(volume.persistent_volume_claim.claim_name)
        elif volume.ephemeral:
            claims.append(f"{pod_name}-{volume.name}")
            found.ephemeral += ((volume.name, volume.ephemeral.volume_claim_template),)
        elif volume.empty_dir != ABSENT:
            found.has_empty_dir = True
        elif volume.host_path:
            found.has_host_path = True
            if volume.host_path.type not in _NOT_DATA and not _is_read_only(volume.name, pod):
                found.writable_host_paths += (volume.host_path.path,)
        elif not _is_harmless(volume):
            found.has_restricted_volume = True
            if disk := _disk(volume):
                found.disks += (disk,)
    return tuple(claims), found
