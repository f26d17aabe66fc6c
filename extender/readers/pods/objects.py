"""Reads pods, nodes and namespaces from their JSON, skipping all that decisions do not use.

What replicas have in common is kept as bytes until a cache has been asked, so it is parsed and stored once.
"""

import re
from functools import lru_cache
from math import inf
from sys import intern
from typing import Any, NamedTuple, TypeVar, get_args

import msgspec
from msgspec import Raw, field

from extender.model import objects
from extender.model.durations import parse_duration, seconds_of
from extender.model.errors import InputError, field_error, join
from extender.model.needs import NodeConstraints, Toleration
from extender.model.objects import Annotations, Namespace, Node, Pod, Release, Taint
from extender.model.pod_security import VERDICT
from extender.model.quantities import Quantity, amounts
from extender.model.rules import Rules
from extender.model.selectors import Labels, Selector
from extender.model.terms import ANNOTATION, NAMESPACE_NAME, SPEC
from extender.readers.parts import decoding
from extender.readers.parts.decoding import ABSENT, Wire, decode, decode_any, decode_or, shared
from extender.readers.parts.metadata import OwnerReference, controller_among
from extender.readers.parts.selectors import read_node_affinity
from extender.readers.pods.failures import container_failure
from extender.readers.pods.needs import FitSpec, FitStatus, read_needs, unreadable_needs
from extender.readers.pods.volumes import PodVolume, PodVolumes, Volumes, read_pod_volumes
from extender.readers.rules.terms import read_annotation, read_spec_rules

W = TypeVar("W", bound=Wire)
Problems = tuple[str, ...]


class WireAnnotations(Wire):
    rules: Raw = field(default=ABSENT, name=ANNOTATION)
    mirror: Raw = field(default=ABSENT, name="kubernetes.io/config.mirror")
    do_not_disrupt: Any = field(default=None, name=objects.DO_NOT_DISRUPT)
    safe_to_evict: Any = field(default=None, name=objects.SAFE_TO_EVICT)
    min_ready: Any = field(default=None, name=objects.MIN_READY)
    deletion_cost: Any = field(default=None, name=objects.DELETION_COST)
    our_deletion_cost: Any = field(default=None, name=objects.OUR_DELETION_COST)
    placeholder_for: Any = field(default=None, name=objects.PLACEHOLDER_FOR)
    our_do_not_disrupt: Any = field(default=None, name=objects.OUR_DO_NOT_DISRUPT)
    released: Any = field(default=None, name=objects.RELEASED)
    release: Any = field(default=None, name=objects.RELEASE)
    cordoned: Any = field(default=None, name=objects.CORDONED)
    draining: Any = field(default=None, name=objects.DRAINING)
    ends_at: Any = field(default=None, name=objects.NODE_ENDS_AT)
    index_failures: Any = field(default=None, name=objects.INDEX_FAILURES)
    security_verdict: Any = field(default=None, name=VERDICT)


class _Metadata(Wire):
    name: str | None = None
    namespace: str | None = None
    uid: str | None = None
    resource_version: str | None = None
    creation_timestamp: Any = None
    deletion_timestamp: str | None = None
    labels: Raw = ABSENT
    annotations: WireAnnotations | None = None
    owner_references: list[OwnerReference] | None = None
    finalizers: Any = None


class _Affinity(Wire):
    pod_affinity: Raw = ABSENT
    pod_anti_affinity: Raw = ABSENT
    node_affinity: Raw = ABSENT


class _PodSpec(FitSpec):
    volumes: list[PodVolume] | None = None
    node_name: str | None = None
    scheduler_name: str | None = None
    priority: int | None = None
    priority_class_name: Any = None
    preemption_policy: str | None = None
    affinity: _Affinity | None = None
    node_selector: Raw = ABSENT
    tolerations: Raw = ABSENT
    scheduling_gates: Any = None
    workload_ref: Raw = ABSENT
    scheduling_group: Raw = ABSENT


class _Condition(Wire):
    type: str | None = None
    status: str | None = None
    reason: str | None = None
    message: str | None = None
    last_transition_time: Any = None


class _PodStatus(FitStatus):
    phase: str | None = None
    nominated_node_name: str | None = None
    conditions: list[_Condition] | None = None


class _Object(Wire):
    metadata: _Metadata | None = None


class WirePod(_Object):
    spec: _PodSpec | None = None
    status: _PodStatus | None = None


class _NodeSpec(Wire):
    unschedulable: bool | None = None
    taints: list[Toleration] | None = None  # The same fields as a taint, and each may be null.


class _NodeInfo(Wire):
    kubelet_version: Any = None


class _NodeStatus(Wire):
    node_info: _NodeInfo | None = None
    allocatable: Raw = ABSENT
    images: Raw = ABSENT
    conditions: list[_Condition] | None = None


class _Image(Wire):
    names: list[str] | None = None
    size_bytes: int = 0


class WireNode(_Object):
    spec: _NodeSpec | None = None
    status: _NodeStatus | None = None


# No verdict of ours depends on these, so one that cannot be read must not stop its pod.
_ADVISORY = {*FitSpec.__struct_fields__, *FitStatus.__struct_fields__, "volumes", "conditions"}
_NO_ANNOTATIONS = WireAnnotations()
_NO_VOLUMES = (), PodVolumes()
_GANG_LABELS = ("scheduling.x-k8s.io/pod-group", "pod-group.scheduling.sigs.k8s.io")


def _salvage(data: bytes | Raw, kind: type[W], path: str, problems: list[str], notes: list[str]) -> W:
    """Reads field by field, so that a field of the wrong type does not lose the others."""
    given = decode(data, dict[str, Raw], path)
    values = {}
    for wanted in msgspec.structs.fields(kind):
        value = given.get(wanted.encode_name)
        where = join(path, wanted.encode_name)
        if value is None or value == ABSENT:
            continue
        parts = [part for part in get_args(wanted.type) if isinstance(part, type) and issubclass(part, Wire)]
        try:
            if parts:
                values[wanted.name] = _salvage(value, parts[0], where, problems, notes)
            else:
                values[wanted.name] = decode(value, wanted.type, where)
        except InputError as error:
            if wanted.name in _ADVISORY:
                notes.append(str(error))
            else:
                problems.append(str(error))
    return kind(**values)


def _read(data: bytes | Raw, kind: type[W], notes: list[str]) -> tuple[W, Problems]:
    try:
        return decode(data, kind), ()
    except InputError:
        problems: list[str] = []
        return _salvage(data, kind, "", problems, notes), tuple(problems)


@shared
def _labels(data: bytes, path: str = "metadata.labels") -> tuple[Labels, Problems]:
    if data == b"null":
        return {}, ()
    labels = {}
    problems = []
    try:
        return {intern(key): intern(value) for key, value in decode(data, dict[str, str]).items()}, ()
    except InputError:
        pass
    try:
        for key, value in decode(data, dict[str, Raw], path).items():
            try:
                labels[key] = "" if value == ABSENT else decode(value, str, f"{path}.{key}")
            except InputError as error:
                problems.append(str(error))
                literal = bytes(value)
                if not literal.startswith((b"{", b"[", b'"')):
                    labels[key] = literal.decode()  # As typed: 1.10 stays 1.10.
    except InputError as error:
        problems.append(str(error))
    return labels, tuple(problems)


@shared
def _spec_rules(affinity: bytes, anti_affinity: bytes, merge: bool) -> Rules:
    try:
        return read_spec_rules(decode_any(affinity, SPEC), decode_any(anti_affinity, SPEC), merge=merge)
    except InputError as error:
        return Rules(problems=(str(error),))


@shared
def _constraints(selector: bytes, affinity: bytes, tolerations: bytes) -> NodeConstraints:
    """These are kube-scheduler's to enforce, so ones that cannot be read rule nothing out."""
    labels, _ = _labels(selector, "spec.nodeSelector")
    try:
        required, preferred = read_node_affinity(decode_any(affinity, SPEC), f"{SPEC}.nodeAffinity")
        return NodeConstraints(
            Selector.equal_to(labels),
            required,
            decoding.convert(decode_any(tolerations) or (), tuple[Toleration, ...], "spec.tolerations"),
            preferred,
        )
    except InputError:
        return NodeConstraints(Selector.equal_to(labels), tolerations=(Toleration(operator="Exists"),))


def _mirror_controller(metadata: _Metadata) -> str:
    """The kubelet names a mirror pod after its manifest and its node."""
    if metadata.namespace == "kube-system":
        for component in objects.COMPONENTS:
            if (metadata.name or "").startswith(f"{component}-"):
                return f"{objects.CONTROL_PLANE}/{component}"
    return "Node/mirror"


def _controller(metadata: _Metadata) -> tuple[str, str]:
    """Kind/name, and the API group."""
    if metadata.annotations and metadata.annotations.mirror != ABSENT:
        return _mirror_controller(metadata), ""
    if owner := controller_among(metadata.owner_references or ()):
        return intern(f"{owner.kind}/{owner.name}"), intern(owner.api_version.rpartition("/")[0])
    return "", ""


@lru_cache(maxsize=4096)
def _shared_annotations(annotations: Annotations) -> Annotations:
    return annotations


def _do_not_disrupt_for(given: WireAnnotations) -> float:
    """A value that is neither false nor a duration holds for ever."""
    value = str(given.do_not_disrupt).lower()
    if given.do_not_disrupt is None or value == "false":
        return 0
    try:
        return parse_duration(value) if value.endswith(("s", "m", "h")) else inf
    except InputError:
        return inf


def _annotations(given: WireAnnotations | None) -> Annotations:
    if given is None or given == _NO_ANNOTATIONS:
        return objects.NO_ANNOTATIONS
    cost = None if given.deletion_cost is None else decoding.whole_number(given.deletion_cost)
    ours = objects.POD_MARKS.before(given.our_do_not_disrupt)
    annotations = Annotations(
        do_not_disrupt_for=0 if objects.DO_NOT_DISRUPT in ours else _do_not_disrupt_for(given),
        is_unsafe_to_evict=objects.SAFE_TO_EVICT not in ours and str(given.safe_to_evict).lower() == "false",
        min_ready=None if given.min_ready is None else str(given.min_ready)[:100],
        deletion_cost=cost,
        cost_is_ours=cost is not None and given.deletion_cost == given.our_deletion_cost,
        placeholder_for=str(given.placeholder_for or ""),
        has_our_do_not_disrupt=given.our_do_not_disrupt is not None,
        released_from=str(given.released or ""),
        release=decode_or(None, str(given.release).encode(), Release) if given.release else None,
        index_failures=decoding.whole_number(given.index_failures),
    )
    return _shared_annotations(annotations)


def _finalizers(metadata: _Metadata) -> tuple[str, ...]:
    if not isinstance(metadata.finalizers, list):
        return ()
    return tuple(str(name) for name in metadata.finalizers if name != objects.JOB_FINALIZER)


def _startup(scheduled: _Condition | None, ready_since: int) -> int | None:
    scheduled_at = seconds_of(str(scheduled.last_transition_time)) if scheduled else 0
    return ready_since - scheduled_at if 0 < scheduled_at <= ready_since else None


def _pod_volumes(spec: _PodSpec, name: str, data: bytes | Raw, notes: list[str]) -> Volumes:
    if not spec.volumes:
        return _NO_VOLUMES
    try:
        return read_pod_volumes(spec.volumes, name, data)
    except InputError as error:
        notes.append(str(error))
        return _NO_VOLUMES


def _pending(metadata: _Metadata, spec: _PodSpec, status: _PodStatus, labels: Labels) -> dict[str, Any]:
    """The fields of Pod that only a pod with no node has."""
    conditions = {condition.type: condition for condition in status.conditions or ()}
    scheduled = conditions.get("PodScheduled")
    our_nomination = conditions.get(objects.NOMINATED)
    failed = scheduled if scheduled and scheduled.status == "False" else _Condition()
    gates = spec.scheduling_gates if isinstance(spec.scheduling_gates, list) else ()
    references = (spec.workload_ref, spec.scheduling_group)
    groups = [bytes(reference).decode(errors="replace") for reference in references if reference != ABSENT]
    groups += [labels[key] for key in _GANG_LABELS if key in labels]
    return {
        "version": decoding.version_number(metadata.resource_version),
        "nominated": status.nominated_node_name or "",
        "nominated_by_extender": our_nomination is not None
        and our_nomination.message == status.nominated_node_name,
        "message": failed.message or "",
        "unschedulable": failed.reason == "Unschedulable",
        "gates": tuple(str(gate.get("name")) for gate in gates if isinstance(gate, dict)),
        "gang": "".join(groups[0].split()) if groups else "",
    }


class Decoded(NamedTuple):
    data: bytes | Raw
    wire: WirePod
    problems: Problems  # Of fields that could not be read.
    notes: list[str]  # The same, of fields that no verdict of ours depends on.


class PodReader:
    def __init__(self, *, allow_cross_namespace_rules: bool = False) -> None:
        self._cross_namespace = allow_cross_namespace_rules

    def read(self, data: bytes | Raw, *, namespace: str = "default", exact: bool = False) -> Pod:
        """What cannot be read goes into `Pod.problems`. With `exact`, only the rules may be unreadable."""
        notes: list[str] = []
        wire, problems = _read(data, WirePod, notes)
        return self._pod_of(Decoded(data, wire, problems, notes), namespace, exact=exact)

    def _pod_of(self, decoded: Decoded, namespace: str, *, exact: bool) -> Pod:
        data, wire, problems, notes = decoded
        metadata = wire.metadata or _Metadata()
        spec = wire.spec or _PodSpec()
        status = wire.status or _PodStatus()
        affinity = spec.affinity or _Affinity()
        annotations = metadata.annotations or _NO_ANNOTATIONS
        namespace = intern(metadata.namespace or namespace)
        labels, label_problems = _labels(bytes(metadata.labels))
        problems += label_problems
        if exact and problems:
            raise InputError(problems[0])

        # A pod with a UID has been through the API server, which merged its matchLabelKeys.
        rules = _spec_rules(bytes(affinity.pod_affinity), bytes(affinity.pod_anti_affinity), not metadata.uid)
        terms = rules.terms(namespace, labels)
        oversized = rules.oversized
        problems += rules.problems
        if annotations.rules != ABSENT:
            rules = self._annotation(annotations.rules, namespace)
            terms += rules.terms(namespace, labels)
            problems += rules.problems
        constraints = _constraints(
            bytes(spec.node_selector), bytes(affinity.node_affinity), bytes(spec.tolerations)
        )
        conditions = {condition.type: condition for condition in status.conditions or ()}
        ready = conditions.get("Ready")
        is_ready = ready is not None and ready.status == "True"
        ready_since = seconds_of(str(ready.last_transition_time)) if ready else 0
        restarts = max((held.restart_count or 0 for held in status.container_statuses or ()), default=0)
        startup = None
        if is_ready and not restarts:
            startup = _startup(conditions.get("PodScheduled"), ready_since)
        resize = conditions.get("PodResizePending")
        infeasible = resize is not None and resize.reason == "Infeasible"
        claims, volumes = _pod_volumes(spec, metadata.name or "", data, notes)
        needs = read_needs(spec, status, volumes, infeasible, annotations.security_verdict)
        controller, controller_group = _controller(metadata)
        return Pod(
            uid=metadata.uid or "",
            namespace=namespace,
            name=metadata.name or "",
            labels=labels,
            node=intern(spec.node_name or ""),
            terms=terms,
            constraints=constraints,
            priority=spec.priority or 0,
            scheduler=intern(spec.scheduler_name or objects.DEFAULT_SCHEDULER),
            controller=controller,
            controller_group=controller_group,
            priority_class=intern(str(spec.priority_class_name or "")),
            annotations=_annotations(metadata.annotations),
            created=seconds_of(str(metadata.creation_timestamp)),
            ready_since=ready_since,
            restarts=restarts,
            startup=startup,
            failure="" if is_ready else container_failure(status),
            finalizers=_finalizers(metadata),
            unready=ready.status != "True" if ready else status.phase == "Pending",
            deletion_timestamp=metadata.deletion_timestamp or "",
            finished=status.phase in ("Succeeded", "Failed"),
            problems=problems,
            oversized=oversized,
            needs=unreadable_needs(notes[0]) if notes else needs,
            claims=claims,
            started=status.phase not in (None, "Pending"),
            ready=is_ready,
            may_preempt=spec.preemption_policy != "Never",
            **({} if spec.node_name else _pending(metadata, spec, status, labels)),
        )

    def _annotation(self, data: Raw, namespace: str) -> Rules:
        try:
            text = decode(data, str, f"annotation {ANNOTATION}")
        except InputError as error:
            return Rules(problems=(f"{error} (in YAML, start the value with |)",))
        return read_annotation(text, namespace, cross_namespace=self._cross_namespace)


def _named(wire: _Object) -> tuple[str, Labels, Problems]:
    if not wire.metadata or not wire.metadata.name:
        raise field_error("metadata.name", "missing, or not text")
    return intern(wire.metadata.name), *_labels(bytes(wire.metadata.labels))


@shared
def _allocatable(data: bytes) -> dict[str, int] | None:
    try:
        return amounts(decode(data, dict[str, Quantity])) or None
    except InputError:
        return None


@lru_cache(maxsize=8192)
def _image(name: str, size: int) -> tuple[str, int]:
    """Nodes share these."""
    return name, size


def _images(data: Raw) -> tuple[tuple[str, int], ...]:
    images = decode_or((), data, list[_Image])
    return tuple(_image(name, image.size_bytes) for image in images for name in image.names or ())


def read_node(data: bytes | Raw) -> Node:
    wire, problems = _read(data, WireNode, [])
    name, labels, label_problems = _named(wire)
    spec = wire.spec or _NodeSpec()
    status = wire.status or _NodeStatus()
    annotations = (wire.metadata or _Metadata()).annotations or _NO_ANNOTATIONS
    taints = [Taint(taint.key or "", taint.value or "", taint.effect or "") for taint in spec.taints or ()]
    conditions = {condition.type: condition.status for condition in status.conditions or ()}
    version = re.match(r"v1\.([0-9]{1,4})", str((status.node_info or _NodeInfo()).kubelet_version))
    ours = objects.NODE_MARKS.before(annotations.draining)
    return Node(
        name=name,
        labels=labels,
        taints=tuple(taints),
        cordoned=bool(spec.unschedulable),
        allocatable=_allocatable(bytes(status.allocatable)),
        problems=problems + label_problems,
        images=_images(status.images),
        unready=conditions.get("Ready", "True") != "True",
        do_not_disrupt=bool(_do_not_disrupt_for(annotations)) and objects.DO_NOT_DISRUPT not in ours,
        minor_version=int(version[1]) if version else 0,
        ends_at=seconds_of(str(annotations.ends_at)),
        is_marked_by_drain=annotations.draining is not None,
        cordoned_by_drain=bool(spec.unschedulable) and annotations.cordoned is not None,
    )


def read_namespace(data: bytes | Raw) -> Namespace:
    wire, problems = _read(data, _Object, [])
    name, labels, label_problems = _named(wire)
    return Namespace(name, {**labels, NAMESPACE_NAME: name}, problems + label_problems)
