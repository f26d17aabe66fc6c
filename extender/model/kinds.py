"""The kinds that we read, and where the API server keeps each."""

from typing import Any, NamedTuple

Json = dict[str, Any]  # An API object, or a part of one.


class Kind(NamedTuple):
    name: str
    group_version: str
    namespaced: bool
    is_custom: bool = False  # A cluster that lacks its definition has no such objects.

    @property
    def group(self) -> str:
        return self.group_version.rpartition("/")[0]

    @property
    def prefix(self) -> str:
        return "/api/v1" if self.group_version == "v1" else f"/apis/{self.group_version}"


_ADMISSION = "admissionregistration.k8s.io/v1"
KINDS = {
    "namespaces": Kind("Namespace", "v1", False),
    "nodes": Kind("Node", "v1", False),
    "pods": Kind("Pod", "v1", True),
    "persistentvolumeclaims": Kind("PersistentVolumeClaim", "v1", True),
    "persistentvolumes": Kind("PersistentVolume", "v1", False),
    "storageclasses": Kind("StorageClass", "storage.k8s.io/v1", False),
    "csinodes": Kind("CSINode", "storage.k8s.io/v1", False),
    "csidrivers": Kind("CSIDriver", "storage.k8s.io/v1", False),
    "poddisruptionbudgets": Kind("PodDisruptionBudget", "policy/v1", True),
    "deployments": Kind("Deployment", "apps/v1", True),
    "replicasets": Kind("ReplicaSet", "apps/v1", True),
    "statefulsets": Kind("StatefulSet", "apps/v1", True),
    "daemonsets": Kind("DaemonSet", "apps/v1", True),
    "replicationcontrollers": Kind("ReplicationController", "v1", True),
    "jobs": Kind("Job", "batch/v1", True),
    "horizontalpodautoscalers": Kind("HorizontalPodAutoscaler", "autoscaling/v2", True),
    "resourcequotas": Kind("ResourceQuota", "v1", True),
    "limitranges": Kind("LimitRange", "v1", True),
    "runtimeclasses": Kind("RuntimeClass", "node.k8s.io/v1", False),
    "priorityclasses": Kind("PriorityClass", "scheduling.k8s.io/v1", False),
    "services": Kind("Service", "v1", True),
    "ingresses": Kind("Ingress", "networking.k8s.io/v1", True),
    "httproutes": Kind("HTTPRoute", "gateway.networking.k8s.io/v1", True, is_custom=True),
    "mutatingwebhookconfigurations": Kind("MutatingWebhookConfiguration", _ADMISSION, False),
    "validatingwebhookconfigurations": Kind("ValidatingWebhookConfiguration", _ADMISSION, False),
    "apiservices": Kind("APIService", "apiregistration.k8s.io/v1", False),
}
# Only the names of these are read, and only where the caller may. No snapshot holds them.
NAMED = {
    "serviceaccounts": Kind("ServiceAccount", "v1", True),
    "configmaps": Kind("ConfigMap", "v1", True),
    "secrets": Kind("Secret", "v1", True),
}
FOR_MOVERS = {**KINDS, **NAMED, "events": Kind("Event", "v1", True)}
ALL_KINDS = {**FOR_MOVERS, "nodeclaims": Kind("NodeClaim", "karpenter.sh/v1", False, is_custom=True)}
KIND_OF = {resource: kind.name for resource, kind in ALL_KINDS.items()}
RESOURCE_OF = {kind: resource for resource, kind in KIND_OF.items()}
CORE = ("namespaces", "nodes", "pods")
STORAGE = ("persistentvolumeclaims", "persistentvolumes", "storageclasses")
FOR_FORECASTS = tuple(resource for resource in (*KINDS, *NAMED) if resource not in (*CORE, *STORAGE))
CONTROLLER_KINDS = ("Deployment", "StatefulSet", "ReplicaSet", "Job", "DaemonSet", "ReplicationController")
WORKLOAD_KINDS = ("Pod", *CONTROLLER_KINDS, "CronJob")
_SHORT_NAMES = {
    "Pod": "po",
    "Deployment": "deploy",
    "StatefulSet": "sts",
    "DaemonSet": "ds",
    "ReplicaSet": "rs",
    "ReplicationController": "rc",
    "Job": "job",
    "CronJob": "cj",
    "Rollout": "ro",
}
_KIND_CALLED = {
    name: kind for kind, short in _SHORT_NAMES.items() for name in (short, kind.lower(), f"{kind.lower()}s")
}


def kind_called(word: str) -> str | None:
    """By any of the names that kubectl takes for it."""
    return _KIND_CALLED.get(word.partition(".")[0].lower())


def kind_named(name: str) -> Kind:
    return ALL_KINDS[RESOURCE_OF[name]]
