"""Reads a pod's requests, host ports, topology spread and volumes."""

from collections import Counter
from functools import lru_cache
from sys import intern
from typing import Any

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from extender.model.decoding import ABSENT, InputError, Wire, convert, decode_any, shared
from extender.model.needs import NO_NEEDS, HostPort, Needs, Spread
from extender.model.quantities import Quantity, amounts
from extender.model.read_selectors import LabelSelector, read_selector
from extender.model.storage import Claim, claim_of


class _RawContainer(Wire):
    name: Raw = ABSENT
    resources: Raw = ABSENT
    ports: Raw = ABSENT
    restart_policy: Raw = ABSENT
    allocated_resources: Raw = ABSENT


class _Source(Wire):
    claim_name: str = ""
    volume_claim_template: Raw = ABSENT


class _Volume(Wire):
    name: str = ""
    persistent_volume_claim: _Source | None = None
    ephemeral: _Source | None = None
    empty_dir: Raw = ABSENT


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


class FitStatus(Wire):
    container_statuses: list[_RawContainer] | None = None
    init_container_statuses: list[_RawContainer] | None = None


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

    sidecars: Counter[str] = Counter()
    peak: Counter[str] = Counter()
    for container in spec.init_containers or ():
        if container.restart_policy == "Always":
            sidecars += running(container)
        else:
            peak |= sidecars + _asked(container.resources)
    total = dict(peak | sum(map(running, spec.containers or ()), sidecars))
    if spec.resources:
        total = amounts(spec.resources.limits) | total | amounts(spec.resources.requests)
    return Counter(total) + Counter(amounts(spec.overhead)) + Counter(pods=1)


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
        needs = Needs(
            tuple(sorted((intern(name), value) for name, value in _requests(spec).items())),
            _ports(spec),
            tuple(map(_spread, spec.topology_spread_constraints or ())),
            tuple(ephemeral),
            spec.local_data,
            ("Dynamic resource allocation is not judged.",) if spec.resource_claims else (),
        )
    except InputError as error:
        return unreadable_needs(str(error))
    return _interned(needs) if len(data) < 8192 else needs


def read_needs(
    spec: FitSpec, status: FitStatus, pod_name: str, infeasible: bool
) -> tuple[Needs, tuple[str, ...]]:
    """With the names of the pod's claims. Replicas give the same bytes here, so they are parsed once."""
    claims, ephemeral, local_data = [], [], False
    for volume in spec.volumes or ():
        if volume.persistent_volume_claim:
            claims.append(volume.persistent_volume_claim.claim_name)
        elif volume.ephemeral:
            claims.append(f"{pod_name}-{volume.name}")
            ephemeral.append((volume.name, volume.ephemeral.volume_claim_template))
        elif volume.empty_dir != ABSENT:
            local_data = True
    data = msgspec.json.encode(
        {
            "containers": spec.containers,
            "initContainers": spec.init_containers,
            "statuses": (status.container_statuses or []) + (status.init_container_statuses or []),
            "resizeInfeasible": infeasible,
            "resources": spec.resources,
            "overhead": spec.overhead,
            "hostNetwork": spec.host_network,
            "topologySpreadConstraints": spec.topology_spread_constraints,
            "resourceClaims": spec.resource_claims,
            "ephemeral": ephemeral,
            "localData": local_data,
        }
    )
    return _needs(data), tuple(claims)
