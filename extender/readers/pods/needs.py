"""Reads a pod's requests, host ports, topology spread and the rest of its needs."""

from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from operator import attrgetter
from sys import intern
from typing import Any, Literal

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from extender.model.errors import InputError
from extender.model.needs import NO_NEEDS, Container, Disk, HostPort, Needs, Spread
from extender.model.pod_security import STANDARDS
from extender.model.quantities import Amounts, Quantity, amounts
from extender.readers.parts.containers import Resources, WireContainer, WithContainers
from extender.readers.parts.decoding import ABSENT, Wire, convert, decode_any, shared
from extender.readers.parts.selectors import LabelSelector, read_selector
from extender.readers.pods.lifetime import read_lifetime
from extender.readers.pods.security import failed_checks
from extender.readers.pods.volumes import PodVolumes
from extender.readers.storage import claim_of

_SCORED_AS = {"cpu": 100, "memory": 200 * 1024**2}  # For a container that requests none.


class _RawContainer(Wire, omit_defaults=True):
    name: Raw = ABSENT
    image: Raw = ABSENT
    resources: Raw = ABSENT
    ports: Raw = ABSENT
    restart_policy: Raw = ABSENT
    security_context: Raw = ABSENT
    readiness_probe: Raw = ABSENT
    startup_probe: Raw = ABSENT
    liveness_probe: Raw = ABSENT
    lifecycle: Raw = ABSENT


class _RawStatus(Wire):
    name: Raw = ABSENT
    resources: Raw = ABSENT
    allocated_resources: Raw = ABSENT
    restart_count: int | None = None
    state: Raw = ABSENT
    last_state: Raw = ABSENT


class FitSpec(Wire):
    """The part of a PodSpec that is read here."""

    containers: list[_RawContainer] | None = None
    init_containers: list[_RawContainer] | None = None
    resources: Raw = ABSENT
    overhead: Raw = ABSENT
    host_network: Raw = ABSENT
    topology_spread_constraints: Raw = ABSENT
    resource_claims: Raw = ABSENT
    active_deadline_seconds: Raw = ABSENT
    termination_grace_period_seconds: Raw = ABSENT
    readiness_gates: Raw = ABSENT
    security_context: Raw = ABSENT
    host_pid: Raw = msgspec.field(default=ABSENT, name="hostPID")
    host_ipc: Raw = msgspec.field(default=ABSENT, name="hostIPC")
    host_users: Raw = ABSENT
    os: Raw = ABSENT


_fit_fields = attrgetter(*FitSpec.__struct_fields__)


class FitStatus(Wire):
    container_statuses: list[_RawStatus] | None = None
    init_container_statuses: list[_RawStatus] | None = None


class _Spread(Wire):
    max_skew: int
    topology_key: str
    when_unsatisfiable: Literal["DoNotSchedule", "ScheduleAnyway"] = "DoNotSchedule"
    label_selector: LabelSelector | None = None
    match_label_keys: list[str] | None = None
    min_domains: int | None = None
    node_affinity_policy: str | None = None
    node_taints_policy: str | None = None


class _Spec(WithContainers):
    statuses: list[WireContainer] | None = None
    resize_infeasible: bool = False
    resources: Resources | None = None
    overhead: dict[str, Quantity] | None = None
    topology_spread_constraints: list[_Spread] | None = None
    resource_claims: list[Any] | None = None
    ephemeral: list[tuple[str, Any]] = []  # noqa: RUF012 - msgspec copies it
    has_empty_dir: bool = False
    writable_host_paths: tuple[str, ...] = ()
    security_verdict: str | None = None
    disks: tuple[Disk, ...] = ()
    active_deadline_seconds: Any = None


def _asked(resources: Resources | None) -> Counter[str]:
    """A limit with no request is the request, as the API server defaults it."""
    return Counter(amounts(resources.limits) | amounts(resources.requests) if resources else {})


def _requests(spec: _Spec) -> dict[str, int]:
    statuses = {status.name: status for status in spec.statuses or () if status.resources}

    def running(container: WireContainer) -> Counter[str]:
        status = statuses.get(container.name)
        if status is None or status.resources is None:
            return _asked(container.resources)
        held = Counter(amounts(status.resources.requests)) | Counter(amounts(status.allocated_resources))
        return held if spec.resize_infeasible else held | _asked(container.resources)

    total = _total(spec, running)
    if spec.resources:
        total = amounts(spec.resources.limits) | total | amounts(spec.resources.requests)
    return Counter(total) + Counter(amounts(spec.overhead)) + Counter(pods=1)


def _total(spec: _Spec, of: Callable[[WireContainer], Counter[str]]) -> dict[str, int]:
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


def _limited(container: WireContainer) -> Counter[str]:
    return Counter(amounts((container.resources or Resources()).limits))


def _limits(spec: _Spec) -> dict[str, int]:
    total = _total(spec, _limited) | amounts((spec.resources or Resources()).limits)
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


def _container(given: WireContainer) -> Container:
    return Container(
        intern(str(given.image or "")), _sorted(_asked(given.resources)), _sorted(_limited(given))
    )


def _ports(spec: _Spec) -> tuple[HostPort, ...]:
    sidecars = [container for container in spec.init_containers or () if container.restart_policy == "Always"]
    ports = []
    for container in (*sidecars, *(spec.containers or ())):
        for port in container.ports or ():
            number = port.host_port
            if spec.host_network and not number:
                number = port.container_port
            if number:
                ports.append(HostPort(number, port.protocol or "TCP", port.host_ip or "0.0.0.0"))
    return tuple(ports)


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


def _failed_security_checks(spec: _Spec, given: Any) -> tuple[str, ...]:
    """A snapshot keeps the verdict in place of the fields that give it."""
    if spec.security_verdict is None:
        return failed_checks(given)
    return tuple(check for check in spec.security_verdict.split(",") if check in STANDARDS)


@shared
def _needs(data: bytes) -> Needs:
    try:
        of_spec, of_volumes, of_status = decode_any(data)
        given = of_spec | of_volumes | of_status
        spec = convert(given, _Spec, "spec")
        ephemeral = [replace(claim_of(template or {}), name=name) for name, template in spec.ephemeral]
        requests = _requests(spec)
        needs = Needs(
            requests=_sorted(requests),
            ports=_ports(spec),
            spread=tuple(map(_spread, spec.topology_spread_constraints or ())),
            ephemeral=tuple(ephemeral),
            has_empty_dir=spec.has_empty_dir,
            not_judged=("Dynamic resource allocation is not judged.",) if spec.resource_claims else (),
            limits=_sorted(_limits(spec)),
            padding=_sorted(_padding(spec, requests)),
            containers=tuple(map(_container, spec.all_containers)),
            disks=spec.disks,
            has_deadline=spec.active_deadline_seconds is not None,
            writable_host_paths=spec.writable_host_paths,
            lifetime=read_lifetime(given),
            failed_security_checks=_failed_security_checks(spec, given),
        )
    except InputError as error:
        return unreadable_needs(str(error))
    return _interned(needs) if len(data) < 8192 else needs


def read_needs(
    spec: FitSpec, status: FitStatus, volumes: PodVolumes, infeasible: bool, security_verdict: str | None
) -> Needs:
    """Replicas give the same bytes here, so they are parsed once."""
    statuses = [
        {"name": held.name, "resources": held.resources, "allocatedResources": held.allocated_resources}
        for held in (*(status.container_statuses or ()), *(status.init_container_statuses or ()))
        if held.resources != ABSENT
    ]
    of_spec = FitSpec(*_fit_fields(spec))
    of_status = {"statuses": statuses, "resizeInfeasible": infeasible, "securityVerdict": security_verdict}
    return _needs(msgspec.json.encode((of_spec, volumes, of_status)))
