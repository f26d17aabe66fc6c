"""Reads a pod's requests, host ports, topology spread and volumes."""

from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from sys import intern
from typing import Any

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from extender.model.errors import InputError
from extender.model.needs import NO_NEEDS, Container, Disk, HostPort, Needs, Spread
from extender.model.quantities import Amounts, Quantity, amounts
from extender.model.storage import Claim
from extender.readers.decoding import ABSENT, Wire, convert, decode_any, shared
from extender.readers.selectors import LabelSelector, read_selector
from extender.readers.storage import claim_of

_SCORED_AS = {"cpu": 100, "memory": 200 * 1024**2}  # For a container that requests none.


class _RawContainer(Wire):
    name: Raw = ABSENT
    image: Raw = ABSENT
    resources: Raw = ABSENT
    ports: Raw = ABSENT
    restart_policy: Raw = ABSENT


class _RawStatus(Wire):
    name: Raw = ABSENT
    resources: Raw = ABSENT
    allocated_resources: Raw = ABSENT
    restart_count: int | None = None


class _Source(Wire):
    claim_name: str = ""
    volume_claim_template: Raw = ABSENT


class _Volume(Wire):
    name: str = ""
    persistent_volume_claim: _Source | None = None
    ephemeral: _Source | None = None
    empty_dir: Raw = ABSENT
    gce_persistent_disk: dict[str, Any] | None = None
    aws_elastic_block_store: dict[str, Any] | None = None
    iscsi: dict[str, Any] | None = None
    rbd: dict[str, Any] | None = None


class FitSpec(Wire):
    """The part of a PodSpec that is read here."""

    containers: list[_RawContainer] | None = None
    init_containers: list[_RawContainer] | None = None
    volumes: list[_Volume] | None = None
    resources: Raw = ABSENT
    overhead: Raw = ABSENT
    host_network: Raw = ABSENT
    topology_spread_constraints: Raw = ABSENT
    resource_claims: Raw = ABSENT
    active_deadline_seconds: Raw = ABSENT


class FitStatus(Wire):
    container_statuses: list[_RawStatus] | None = None
    init_container_statuses: list[_RawStatus] | None = None


class _Resources(Wire):
    requests: dict[str, Quantity] | None = None
    limits: dict[str, Quantity] | None = None


class _Port(Wire):
    host_port: int | None = None
    container_port: int | None = None
    protocol: str | None = None
    host_ip: str | None = msgspec.field(default=None, name="hostIP")


class _Container(Wire):
    name: str | None = None
    image: Any = None
    resources: _Resources | None = None
    ports: list[_Port] | None = None
    restart_policy: str | None = None
    allocated_resources: dict[str, Quantity] | None = None


class _Spread(Wire):
    max_skew: int
    topology_key: str
    when_unsatisfiable: str = "DoNotSchedule"
    label_selector: LabelSelector | None = None
    match_label_keys: list[str] | None = None
    min_domains: int | None = None
    node_affinity_policy: str | None = None
    node_taints_policy: str | None = None


class _Spec(Wire):
    containers: list[_Container] | None = None
    init_containers: list[_Container] | None = None
    statuses: list[_Container] | None = None
    resize_infeasible: bool = False
    resources: _Resources | None = None
    overhead: dict[str, Quantity] | None = None
    host_network: bool | None = None
    topology_spread_constraints: list[_Spread] | None = None
    resource_claims: list[Any] | None = None
    ephemeral: list[tuple[str, Any]] = []  # noqa: RUF012 - msgspec copies it
    local_data: bool = False
    disks: tuple[Disk, ...] = ()
    has_deadline: bool = False


def _asked(resources: _Resources | None) -> Counter[str]:
    """A limit with no request is the request, as the API server defaults it."""
    return Counter(amounts(resources.limits) | amounts(resources.requests) if resources else {})


def _requests(spec: _Spec) -> dict[str, int]:
    statuses = {each.name: each for each in spec.statuses or () if each.resources}

    def running(container: _Container) -> Counter[str]:
        if (status := statuses.get(container.name)) is None or status.resources is None:
            return _asked(container.resources)
        held = Counter(amounts(status.resources.requests)) | Counter(amounts(status.allocated_resources))
        return held if spec.resize_infeasible else held | _asked(container.resources)

    total = _total(spec, running)
    if spec.resources:
        total = amounts(spec.resources.limits) | total | amounts(spec.resources.requests)
    return Counter(total) + Counter(amounts(spec.overhead)) + Counter(pods=1)


def _total(spec: _Spec, of: Callable[[_Container], Counter[str]]) -> dict[str, int]:
    """The most that the containers hold at any one time."""
    running: Counter[str] = Counter()
    peak: Counter[str] = Counter()
    for container in spec.init_containers or ():
        if container.restart_policy == "Always":
            running.update(of(container))
        else:
            peak |= running + of(container)
    for container in spec.containers or ():
        running.update(of(container))
    return dict(peak | running)


def _limited(container: _Container) -> Counter[str]:
    return Counter(amounts((container.resources or _Resources()).limits))


def _limits(spec: _Spec) -> dict[str, int]:
    total = _total(spec, _limited) | amounts((spec.resources or _Resources()).limits)
    overhead = amounts(spec.overhead)
    return {name: value + overhead.get(name, 0) for name, value in total.items()}


def _padding(spec: _Spec, requests: dict[str, int]) -> dict[str, int]:
    scored = _total(spec, lambda container: Counter(_SCORED_AS | _asked(container.resources)))
    missing = {name: scored.get(name, 0) - requests.get(name, 0) for name in _SCORED_AS}
    return {name: value for name, value in missing.items() if value > 0}


@lru_cache(maxsize=4096)
def _shared_amounts(given: Amounts) -> Amounts:
    return tuple((intern(name), value) for name, value in given)


def _sorted(given: dict[str, int]) -> Amounts:
    return _shared_amounts(tuple(sorted(given.items())))


def _container(given: _Container) -> Container:
    return Container(
        intern(str(given.image or "")), _sorted(_asked(given.resources)), _sorted(_limited(given))
    )


def _ports(spec: _Spec) -> tuple[HostPort, ...]:
    sidecars = [each for each in spec.init_containers or () if each.restart_policy == "Always"]
    return tuple(
        HostPort(number, port.protocol or "TCP", port.host_ip or "0.0.0.0")
        for container in (*sidecars, *(spec.containers or ()))
        for port in container.ports or ()
        if (number := port.host_port or (port.container_port if spec.host_network else 0))
    )


def _spread(given: _Spread) -> Spread:
    return Spread(
        given.topology_key,
        given.max_skew,
        read_selector(given.label_selector, "spec.topologySpreadConstraints.labelSelector"),
        given.when_unsatisfiable == "DoNotSchedule",
        tuple(given.match_label_keys or ()),
        given.min_domains or 1,
        given.node_affinity_policy != "Ignore",
        given.node_taints_policy == "Honor",
    )


@lru_cache(maxsize=4096)
def _interned(needs: Needs) -> Needs:
    return needs


def unreadable_needs(problem: str) -> Needs:
    return replace(NO_NEEDS, not_judged=(f"Resources, ports and topology spread cannot be read: {problem}",))


@shared
def _needs(data: bytes) -> Needs:
    try:
        spec = convert(decode_any(data), _Spec, "spec")
        ephemeral: list[Claim] = [replace(claim_of(given or {}), name=name) for name, given in spec.ephemeral]
        requests = _requests(spec)
        needs = Needs(
            _sorted(requests),
            _ports(spec),
            tuple(map(_spread, spec.topology_spread_constraints or ())),
            tuple(ephemeral),
            spec.local_data,
            ("Dynamic resource allocation is not judged.",) if spec.resource_claims else (),
            _sorted(_limits(spec)),
            _sorted(_padding(spec, requests)),
            tuple(map(_container, (*(spec.containers or ()), *(spec.init_containers or ())))),
            spec.disks,
            spec.has_deadline,
        )
    except InputError as error:
        return unreadable_needs(str(error))
    return _interned(needs) if len(data) < 8192 else needs


def _disk(volume: _Volume) -> Disk | None:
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


def read_needs(
    spec: FitSpec, status: FitStatus, pod_name: str, infeasible: bool
) -> tuple[Needs, tuple[str, ...]]:
    """With the names of the pod's claims. Replicas give the same bytes here, so they are parsed once."""
    claims = []
    ephemeral = []
    disks = []
    local_data = False
    for volume in spec.volumes or ():
        if volume.persistent_volume_claim:
            claims.append(volume.persistent_volume_claim.claim_name)
        elif volume.ephemeral:
            claims.append(f"{pod_name}-{volume.name}")
            ephemeral.append((volume.name, volume.ephemeral.volume_claim_template))
        elif volume.empty_dir != ABSENT:
            local_data = True
        elif disk := _disk(volume):
            disks.append(disk)
    statuses = [
        {"name": each.name, "resources": each.resources, "allocatedResources": each.allocated_resources}
        for each in (*(status.container_statuses or ()), *(status.init_container_statuses or ()))
        if each.resources != ABSENT
    ]
    data = msgspec.json.encode(
        {
            "containers": spec.containers,
            "initContainers": spec.init_containers,
            "statuses": statuses,
            "resizeInfeasible": infeasible,
            "resources": spec.resources,
            "overhead": spec.overhead,
            "hostNetwork": spec.host_network,
            "topologySpreadConstraints": spec.topology_spread_constraints,
            "resourceClaims": spec.resource_claims,
            "ephemeral": ephemeral,
            "localData": local_data,
            "disks": disks,
            "hasDeadline": spec.active_deadline_seconds != ABSENT,
        }
    )
    return _needs(data), tuple(claims)
