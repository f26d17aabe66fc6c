"""Cuts API objects down to the fields that the answers read, for a snapshot that is safe to hand on."""

from typing import Any

import msgspec

from extender.inputs import scrubbing
from extender.model import objects
from extender.model.guard import PATIENCE
from extender.model.kinds import CONTROLLER_KINDS, Kind
from extender.model.services import DIRECT_TARGETS
from extender.model.terms import ANNOTATION
from extender.model.webhooks import MUTATING, VALIDATING
from extender.readers.kinds.workloads import DIGEST, REVISION
from extender.readers.parts.digest import template_digest

# A field maps to the fields that are kept of it, or to None if all of it is. A list stands for each entry.
Fields = dict[str, Any]


def _whole(names: str, **parts: Fields) -> Fields:
    return dict.fromkeys(names.split()) | parts


_ANNOTATIONS = (
    ANNOTATION,
    REVISION,
    PATIENCE,
    objects.MIN_READY,
    objects.DELETION_COST,
    objects.OUR_DELETION_COST,
    objects.PLACEHOLDER_FOR,
    objects.DO_NOT_DISRUPT,
    objects.SAFE_TO_EVICT,
    objects.OUR_DO_NOT_DISRUPT,
    objects.RELEASED,
    objects.RELEASE,
    objects.DRAINING,
    objects.CORDONED,
    objects.INDEX_FAILURES,
    objects.HELM_RELEASE,
    objects.ARGO_TRACKING,
    *DIRECT_TARGETS,
    "kubernetes.io/config.mirror",
    "volume.kubernetes.io/selected-node",
    "volume.beta.kubernetes.io/storage-class",
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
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
_CONTAINER_STATUS = _whole("name resources allocatedResources restartCount")
_WORKLOAD = {
    "spec": _whole(
        "replicas selector paused strategy updateStrategy ordinals "
        "podManagementPolicy parallelism minReadySeconds "
        "completions suspend backoffLimit backoffLimitPerIndex podFailurePolicy podReplacementPolicy",
        template={"metadata": _METADATA, "spec": _POD_SPEC},
        volumeClaimTemplates=_CLAIM,
    ),
    "status": _whole(
        "updateRevision succeeded failed replicas currentNumberScheduled", conditions=_CONDITIONS
    ),
}
_BACKEND = {"service": _whole("name")}
_WEBHOOKS = {
    "webhooks": _whole(
        "name rules failurePolicy namespaceSelector objectSelector",
        clientConfig={"service": _whole("namespace name")},
        matchConditions=_whole("name expression"),
    )
}
_BY_KIND: dict[str, Fields] = {
    "Namespace": {},
    "Node": {
        "spec": _whole("unschedulable taints"),
        "status": _whole(
            "allocatable images", conditions=_whole("type status"), nodeInfo=_whole("kubeletVersion")
        ),
    },
    "Pod": {
        "spec": _POD_SPEC,
        "status": _whole(
            "phase nominatedNodeName",
            conditions=_CONDITIONS,
            containerStatuses=_CONTAINER_STATUS,
            initContainerStatuses=_CONTAINER_STATUS,
        ),
    },
    "PersistentVolumeClaim": _CLAIM,
    "PersistentVolume": {
        "spec": _whole(
            "storageClassName capacity accessModes volumeMode nodeAffinity persistentVolumeReclaimPolicy",
            claimRef=_whole("namespace name"),
            csi=_whole("driver"),
            awsElasticBlockStore={},
            gcePersistentDisk={},
            azureDisk={},
            iscsi={},
            fc={},
            rbd={},
            local={},
            hostPath={},
        ),
        "status": _whole("phase"),
    },
    "StorageClass": _whole("provisioner volumeBindingMode allowedTopologies"),
    "CSINode": {"spec": {"drivers": _whole("name allocatable")}},
    "CSIDriver": {"spec": _whole("attachRequired storageCapacity")},
    "PodDisruptionBudget": _whole(
        "spec",
        status=_whole(
            "observedGeneration disruptionsAllowed desiredHealthy currentHealthy disruptedPods",
            conditions=_CONDITIONS,
        ),
    ),
    "HorizontalPodAutoscaler": {"spec": _whole("scaleTargetRef minReplicas maxReplicas")},
    "ResourceQuota": _whole("spec", status=_whole("used")),
    "LimitRange": _whole("spec"),
    "RuntimeClass": _whole("overhead scheduling"),
    "PriorityClass": _whole("value preemptionPolicy globalDefault"),
    "Service": {
        "spec": _whole(
            "type selector externalIPs internalTrafficPolicy externalTrafficPolicy",
            ports=_whole("name protocol targetPort"),
        )
    },
    "Ingress": {"spec": {"defaultBackend": _BACKEND, "rules": {"http": {"paths": {"backend": _BACKEND}}}}},
    "HTTPRoute": {"spec": {"rules": {"backendRefs": _whole("kind namespace name")}}},
    "APIService": {"spec": {"service": _whole("namespace name")}},
    MUTATING: _WEBHOOKS,
    VALIDATING: _WEBHOOKS,
    **dict.fromkeys(CONTROLLER_KINDS, _WORKLOAD),
}


def _kept(value: Any, fields: Fields | None) -> Any:
    if fields is None:
        return value
    if isinstance(value, list):
        return [_kept(entry, fields) for entry in value]
    if isinstance(value, dict):
        return {name: _kept(inner, fields[name]) for name, inner in value.items() if name in fields}
    return None


def cut_down(kind: Kind, given: dict[str, Any]) -> dict[str, Any]:
    kept: dict[str, Any] = _kept(given, {"metadata": _METADATA} | _BY_KIND[kind.name])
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
        kept["metadata"]["annotations"] = annotations | {
            DIGEST: template_digest(msgspec.json.encode(template))
        }
    return {"apiVersion": kind.group_version, "kind": kind.name} | kept
