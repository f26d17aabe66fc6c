"""Cuts API objects down to the fields that the answers read, for a snapshot that is safe to hand on."""

from functools import cache
from typing import Any, get_args

import msgspec

from extender.inputs import scrubbing
from extender.model import objects
from extender.model.guard import PATIENCE
from extender.model.kinds import CONTROLLER_KINDS, Kind
from extender.model.services import DIRECT_TARGETS
from extender.model.webhooks import MUTATING, VALIDATING
from extender.readers import storage
from extender.readers.by_kind import READERS
from extender.readers.kinds.workloads import DIGEST, REVISION
from extender.readers.parts.decoding import Wire
from extender.readers.parts.digest import template_digest
from extender.readers.pods.objects import WireAnnotations, WireNode

# A field maps to the fields that are kept of it, or to None if all of it is. A list stands for each entry.
Fields = dict[str, Any]


def _whole(names: str, **parts: Fields) -> Fields:
    return dict.fromkeys(names.split()) | parts


_ANNOTATIONS = (
    *WireAnnotations.__struct_encode_fields__,
    *storage.ANNOTATIONS,
    *DIRECT_TARGETS,
    REVISION,
    PATIENCE,
    objects.HELM_RELEASE,
    objects.ARGO_TRACKING,
)
_METADATA = _whole(
    "name namespace uid generation creationTimestamp deletionTimestamp "
    "deletionGracePeriodSeconds labels finalizers",
    annotations=dict.fromkeys(_ANNOTATIONS),
    ownerReferences=_whole("apiVersion kind name controller"),
)
_CLAIM = {
    "metadata": _METADATA,
    "spec": _whole("storageClassName accessModes volumeMode resources selector volumeName"),
}
_CONTAINER = _whole(
    "name image imagePullPolicy resources restartPolicy",
    ports=_whole("hostPort containerPort protocol hostIP"),
    readinessProbe=_whole("initialDelaySeconds"),
    startupProbe=_whole("initialDelaySeconds"),
    volumeMounts=_whole("name readOnly"),
)
_POD_SPEC = _whole(
    "nodeName schedulerName priority priorityClassName preemptionPolicy runtimeClassName affinity "
    "nodeSelector tolerations topologySpreadConstraints schedulingGates workloadRef schedulingGroup "
    "resources overhead hostNetwork activeDeadlineSeconds terminationGracePeriodSeconds readinessGates",
    containers=_CONTAINER,
    initContainers=_CONTAINER,
    resourceClaims=_whole("name"),
    volumes=_whole(
        "name emptyDir hostPath",
        persistentVolumeClaim=_whole("claimName readOnly"),
        ephemeral={"volumeClaimTemplate": _CLAIM},
        awsElasticBlockStore=_whole("volumeID"),
        gcePersistentDisk=_whole("pdName readOnly"),
        iscsi=_whole("iqn readOnly"),
        rbd=_whole("pool image readOnly"),
    ),
)
_CONDITIONS = _whole("type status reason message lastTransitionTime")
_STATE = {"waiting": _whole("reason"), "terminated": _whole("reason exitCode")}
_CONTAINER_STATUS = _whole("name resources allocatedResources restartCount", state=_STATE, lastState=_STATE)
_POD_STATUS = _whole(
    "phase nominatedNodeName",
    conditions=_CONDITIONS,
    containerStatuses=_CONTAINER_STATUS,
    initContainerStatuses=_CONTAINER_STATUS,
)
# The readers take these whole, and they can hold free text. So what is kept of them is listed by hand.
_BY_HAND = {
    "metadata": _METADATA,
    "claimRef": _whole("namespace name"),
    "conditions": _CONDITIONS,
    "template": {"metadata": _METADATA, "spec": _POD_SPEC},
    "volumeClaimTemplates": _CLAIM,
}
_LEFT_OUT = ("url",)  # A webhook's can hold a token.


def _read_by(wire: Any) -> Fields | None:
    """For a reader's struct, or a list or a union that has one. None for any other type."""
    if isinstance(wire, type) and issubclass(wire, Wire):
        types = {field.encode_name: field.type for field in msgspec.structs.fields(wire)}
        return {name: _BY_HAND.get(name) or _read_by(types[name]) for name in types.keys() - _LEFT_OUT}
    return next((fields for fields in map(_read_by, get_args(wire)) if fields is not None), None)


@cache
def _fields_of(kind: str) -> Fields | None:
    if kind == "Pod":
        return {"metadata": _METADATA, "spec": _POD_SPEC, "status": _POD_STATUS}
    if kind == "Namespace":
        return {"metadata": _METADATA}
    return _read_by(WireNode if kind == "Node" else READERS[kind].wire)


def _kept(value: Any, fields: Fields | None) -> Any:
    if fields is None:
        return value
    if isinstance(value, list):
        return [_kept(entry, fields) for entry in value]
    if isinstance(value, dict):
        return {name: _kept(inner, fields[name]) for name, inner in value.items() if name in fields}
    return None


def cut_down(kind: Kind, given: dict[str, Any]) -> dict[str, Any]:
    kept: dict[str, Any] = _kept(given, _fields_of(kind.name))
    for condition in (kept.get("status") or {}).get("conditions") or ():
        if condition.get("type") == "ReplicaFailure":
            condition["message"] = scrubbing.refusal_without_free_text(condition)
        elif condition.get("type") != "PodScheduled":  # Others can quote a container's output.
            condition.pop("message", None)
    if kind.name == "Pod":
        scrubbing.add_pod_facts(kept, given)
    if kind.name in (MUTATING, VALIDATING):
        scrubbing.blank_match_conditions(kept)
    template = (given.get("spec") or {}).get("template")
    if template and kind.name in CONTROLLER_KINDS:
        scrubbing.add_pod_facts(kept["spec"]["template"], template)
        annotations = kept["metadata"].get("annotations") or {}
        annotations[DIGEST] = template_digest(msgspec.json.encode(template))
        kept["metadata"]["annotations"] = annotations
    return {"apiVersion": kind.group_version, "kind": kind.name} | kept
