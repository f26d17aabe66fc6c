"""Reads manifests, and makes the pods that their controllers would make."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
from msgspec import Meta, field
from msgspec.structs import replace

from extender.inputs.files import Item
from extender.inputs.snapshot import made_up_uid
from extender.model.decoding import InputError, Wire, convert, decode_any, field_error, join
from extender.model.kinds import WORKLOAD_KINDS
from extender.model.objects import Pod
from extender.model.read_objects import PodReader
from extender.model.read_rules import check_affinity
from extender.model.read_selectors import LabelSelector, read_selector
from extender.model.selectors import Selector

_Count = Annotated[int, Meta(ge=0, le=150_000)]


class _Metadata(Wire):
    name: str | None = None
    generate_name: str | None = None
    namespace: str | None = None
    labels: dict[str, str] | None = None
    annotations: dict[str, Any] | None = None
    uid: str | None = None


class _Template(Wire):
    spec: dict[str, Any]
    metadata: _Metadata | None = None


class _RollingUpdate(Wire):
    max_surge: _Count | str | None = None
    max_unavailable: _Count | str | None = None


class _Strategy(Wire):
    type: str | None = None
    rolling_update: _RollingUpdate | None = None


class _Spec(Wire):
    template: _Template
    selector: LabelSelector | None = None
    replicas: _Count | None = None
    parallelism: _Count | None = None
    completions: Annotated[int, Meta(ge=0)] | None = None
    strategy: _Strategy | None = None
    update_strategy: _Strategy | None = None


class _Controller(Wire):
    spec: _Spec
    metadata: _Metadata = field(default_factory=_Metadata)


@dataclass(frozen=True)
class Workload:
    kind: str
    namespace: str
    name: str
    replicas: int
    selector: Selector | None
    rolling: tuple[int, int] | None  # maxSurge and maxUnavailable, as counts.
    template: _Template
    reader: PodReader

    def pod(self, ordinal: int = 0, revision: str = "new") -> Pod:
        name = self.name if self.kind == "Pod" else f"{self.name}-{ordinal}"
        stamp = f"simulated-{revision}"
        added = {
            "Deployment": {"pod-template-hash": stamp},
            "StatefulSet": {
                "controller-revision-hash": f"{self.name}-{stamp}",
                "statefulset.kubernetes.io/pod-name": name,
                "apps.kubernetes.io/pod-index": str(ordinal),
            },
            "Job": {
                "job-name": self.name,
                "batch.kubernetes.io/job-name": self.name,
                "controller-uid": f"{self.name}-{stamp}",
                "batch.kubernetes.io/controller-uid": f"{self.name}-{stamp}",
            },
        }.get(self.kind, {})
        given = self.template.metadata or _Metadata()
        uid = given.uid if self.kind == "Pod" else None
        metadata = replace(
            given, name=name, namespace=self.namespace, uid=uid, labels=(given.labels or {}) | added
        )
        pod = self.reader.read(msgspec.json.encode(_Template(self.template.spec, metadata)), exact=True)
        return replace(pod, uid=uid or made_up_uid(self.namespace, f"{self.kind}/{name}/{revision}"))

    def owns(self, pod: Pod) -> bool:
        if pod.namespace != self.namespace:
            return False
        if self.kind == "Pod":
            return pod.name == self.name
        if not pod.controller:
            return self.selector is not None and self.selector.matches(pod.labels)
        if self.kind == "Deployment":
            return pod.controller.rpartition("-")[0] == f"ReplicaSet/{self.name}"
        return pod.controller == f"{self.kind}/{self.name}"


def _count(value: int | str | None, default: str, replicas: int, path: str, *, round_up: bool) -> int:
    if isinstance(value, int):
        return value
    if not (share := re.fullmatch(r"([0-9]{1,4})%", value or default)):
        raise field_error(path, "expected a whole number or a percentage")
    return (replicas * int(share[1]) + 99 * round_up) // 100


def _rolling(kind: str, spec: _Spec, replicas: int) -> tuple[int, int] | None:
    name = "strategy" if kind == "Deployment" else "updateStrategy"
    strategy = (spec.strategy if kind == "Deployment" else spec.update_strategy) or _Strategy()
    if kind not in ("Deployment", "StatefulSet") or strategy.type in ("Recreate", "OnDelete"):
        return None
    if strategy.type not in (None, "RollingUpdate"):
        raise field_error(f"spec.{name}.type", f"unknown strategy {strategy.type}")
    if kind == "StatefulSet":
        return 0, 1
    given, path = strategy.rolling_update or _RollingUpdate(), "spec.strategy.rollingUpdate"
    surge = _count(given.max_surge, "25%", replicas, f"{path}.maxSurge", round_up=True)
    unavailable = _count(given.max_unavailable, "25%", replicas, f"{path}.maxUnavailable", round_up=False)
    return surge, unavailable or int(not surge)  # The controller does the same when both are 0.


def _check_pod_spec(spec: dict[str, Any], path: str) -> None:
    for name in spec.keys() - {"affinity"}:
        if difflib.get_close_matches(name, ["affinity", "podAffinity", "podAntiAffinity"], cutoff=0.85):
            raise field_error(join(path, name), f"unknown field (rules belong under {path}.affinity)")
    if spec.get("affinity") is not None:
        check_affinity(spec["affinity"], f"{path}.affinity")


def _workload(kind: str, given: Any, namespace: str, reader: PodReader) -> Workload:
    if kind == "Pod":
        template = convert(given, _Template, "")
        metadata, spec = template.metadata or _Metadata(), _Spec(template)
    else:
        controller = convert(given, _Controller, "")
        metadata, spec = controller.metadata, controller.spec
    if not (name := metadata.name or metadata.generate_name):
        raise field_error("metadata.name", "missing")
    _check_pod_spec(spec.template.spec, "spec" if kind == "Pod" else "spec.template.spec")
    wanted = spec.parallelism if kind == "Job" else spec.replicas
    replicas = 1 if wanted is None else wanted
    if spec.completions is not None:
        replicas = min(replicas, spec.completions)
    selector, rolling = read_selector(spec.selector, "spec.selector"), _rolling(kind, spec, replicas)
    workload = Workload(
        kind, metadata.namespace or namespace, name, replicas, selector, rolling, spec.template, reader
    )
    for problem in workload.pod().problems:
        raise InputError(problem)
    return workload


def read_workloads(items: Iterable[Item], namespace: str, reader: PodReader) -> list[Workload]:
    """Strictly: nothing has validated a manifest yet, and a rule that is ignored would pass for met."""
    workloads = []
    for item in items:
        if item.kind in WORKLOAD_KINDS:
            given = None
            try:
                given = decode_any(item.data)
                workloads.append(_workload(item.kind, given, namespace, reader))
            except InputError as error:
                metadata = given.get("metadata") if isinstance(given, dict) else None
                name = metadata.get("name") if isinstance(metadata, dict) else None
                raise InputError(
                    f"{item.file}: {item.kind} {name or f'(object {item.position})'}: {error}"
                ) from None
    return workloads
