"""The kinds that we read, and where the API server keeps each."""

from collections.abc import Callable
from typing import Any, NamedTuple

from msgspec import Raw

from extender.model.budgets import BUDGET, read_budget
from extender.model.controllers import (
    AUTOSCALER,
    LIMIT_RANGE,
    PRIORITY_CLASS,
    RUNTIME_CLASS,
    controller_reader,
    read_autoscaler,
    read_class,
    read_limit_range,
)
from extender.model.storage import CLAIM, STORAGE_CLASS, VOLUME, read_claim, read_storage_class, read_volume


class Kind(NamedTuple):
    name: str
    group_version: str
    namespaced: bool
    read: Callable[[bytes | Raw, str], Any] | None = None  # Takes the namespace for an object that has none.

    @property
    def prefix(self) -> str:
        return "/api/v1" if self.group_version == "v1" else f"/apis/{self.group_version}"


KINDS = {
    "namespaces": Kind("Namespace", "v1", False),
    "nodes": Kind("Node", "v1", False),
    "pods": Kind("Pod", "v1", True),
    "persistentvolumeclaims": Kind(CLAIM, "v1", True, read_claim),
    "persistentvolumes": Kind(VOLUME, "v1", False, read_volume),
    "storageclasses": Kind(STORAGE_CLASS, "storage.k8s.io/v1", False, read_storage_class),
    "poddisruptionbudgets": Kind(BUDGET, "policy/v1", True, read_budget),
    "deployments": Kind("Deployment", "apps/v1", True, controller_reader(stateful=False)),
    "replicasets": Kind("ReplicaSet", "apps/v1", True, controller_reader(stateful=False)),
    "statefulsets": Kind("StatefulSet", "apps/v1", True, controller_reader(stateful=True)),
    "horizontalpodautoscalers": Kind(AUTOSCALER, "autoscaling/v2", True, read_autoscaler),
    "limitranges": Kind(LIMIT_RANGE, "v1", True, read_limit_range),
    "runtimeclasses": Kind(RUNTIME_CLASS, "node.k8s.io/v1", False, read_class),
    "priorityclasses": Kind(PRIORITY_CLASS, "scheduling.k8s.io/v1", False, read_class),
}
KIND_OF = {resource: kind.name for resource, kind in KINDS.items()}
CORE = ("namespaces", "nodes", "pods")
STORAGE = ("persistentvolumeclaims", "persistentvolumes", "storageclasses")
WORKLOAD_KINDS = (
    "Pod",
    "Deployment",
    "StatefulSet",
    "ReplicaSet",
    "Job",
    "DaemonSet",
    "CronJob",
    "ReplicationController",
)
ADMISSION = ("limitranges", "runtimeclasses", "priorityclasses")
CONTROLLERS = ("deployments", "replicasets", "statefulsets")
