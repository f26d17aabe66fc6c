"""A workload from a manifest, and the pods that its controller would make."""

import uuid
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec.structs import replace

from extender.model.objects import Pod
from extender.model.read_objects import PodReader
from extender.model.selectors import Selector
from extender.model.storage import Claim

_HASHED = {"Deployment": "pod-template-hash", "Rollout": "rollouts-pod-template-hash"}


def made_up_uid(namespace: str, name: str) -> str:
    """The same on every run, so that results can be compared."""
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"affinity-extender:{namespace}/{name}"))


@dataclass(frozen=True)
class Strategy:
    """How an update replaces pods. The counts may be percentages."""

    surge: int | str = 0
    unavailable: int | str = 0
    all_at_once: bool = False  # No old pod goes until every new one is ready.
    partition: int = 0


@dataclass(frozen=True)
class Workload:
    kind: str
    namespace: str
    name: str
    replicas: int | None  # None when the manifest leaves it to an autoscaler, or to the nodes.
    selector: Selector | None
    strategy: Strategy | None  # None when all old pods go first, or nothing is ever updated.
    metadata: dict[str, Any]  # These two are the pod template's.
    spec: dict[str, Any]
    reader: PodReader
    file: str = ""
    line: int = 0
    first_ordinal: int = 0
    ordered: bool = False
    claims: tuple[Claim, ...] = ()
    hints: tuple[str, ...] = ()

    def _added_labels(self, name: str, ordinal: int, revision: str) -> dict[str, str]:
        if self.kind in _HASHED:
            return {_HASHED[self.kind]: revision}
        if self.kind in ("Job", "CronJob"):
            own = {"job-name": self.name, "controller-uid": f"{self.name}-{revision}"}
            return own | {f"batch.kubernetes.io/{key}": value for key, value in own.items()}
        added = {"controller-revision-hash": f"{self.name}-{revision}"}
        if self.kind == "StatefulSet":
            return added | {
                "statefulset.kubernetes.io/pod-name": name,
                "apps.kubernetes.io/pod-index": str(ordinal),
            }
        return added if self.kind == "DaemonSet" else {}

    def pod(self, ordinal: int = 0, revision: str = "new") -> Pod:
        name, tag = self.name if self.kind == "Pod" else f"{self.name}-{ordinal}", f"simulated-{revision}"
        uid = self.metadata.get("uid") if self.kind == "Pod" else None
        labels = (self.metadata.get("labels") or {}) | self._added_labels(name, ordinal, tag)
        metadata = {
            "name": name,
            "namespace": self.namespace,
            "uid": uid,
            "labels": labels,
            "annotations": self.metadata.get("annotations"),
        }
        pod = self.reader.read(msgspec.json.encode({"metadata": metadata, "spec": self.spec}), exact=True)
        owner = f"ReplicaSet/{self.name}-{tag}" if self.kind in _HASHED else f"{self.kind}/{self.name}"
        return replace(
            pod,
            uid=uid or made_up_uid(self.namespace, f"{self.kind}/{name}/{revision}"),
            controller="" if self.kind == "Pod" else owner,
            claims=(*pod.claims, *(f"{claim.name}-{name}" for claim in self.claims)),
        )

    def owns(self, pod: Pod) -> bool:
        if pod.namespace != self.namespace:
            return False
        if self.kind == "Pod":
            return pod.name == self.name
        if not pod.controller:
            return self.selector is not None and self.selector.matches(pod.labels)
        if self.kind in (*_HASHED, "CronJob"):
            return (
                pod.controller.rpartition("-")[0]
                == f"{'Job' if self.kind == 'CronJob' else 'ReplicaSet'}/{self.name}"
            )
        return pod.controller == f"{self.kind}/{self.name}"
