"""Reads manifests strictly: nothing has validated them yet, and a rule that is ignored would pass for met."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Annotated, Any

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from extender.inputs.files import Item
from extender.inputs.placement_errors import annotation_hints, check_rules
from extender.model.decoding import InputError, Wire, convert, decode_any, field_error, share_of
from extender.model.kinds import WORKLOAD_KINDS
from extender.model.read_objects import PodReader
from extender.model.read_selectors import LabelSelector, read_selector
from extender.model.storage import claim_of
from extender.model.workloads import Strategy, Workload

_Count = Annotated[int, Meta(ge=0, le=150_000)]
_ROLLOUT = "Rollout.argoproj.io"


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


class _Step(Wire):
    set_weight: int | None = None


class _Rolling(Wire):
    max_surge: _Count | str | None = None
    max_unavailable: _Count | str | None = None
    partition: _Count | None = None
    steps: list[_Step] | None = None
    traffic_routing: Any = None
    dynamic_stable_scale: bool | None = None
    anti_affinity: Any = None


class _Strategy(Wire):
    type: str | None = None
    rolling_update: _Rolling | None = None
    blue_green: _Rolling | None = None
    canary: _Rolling | None = None


class _Ordinals(Wire):
    start: Annotated[int, Meta(ge=0)] = 0


class _Spec(Wire):
    template: _Template
    selector: dict[str, Any] | None = None
    replicas: _Count | None = None
    parallelism: _Count | None = None
    completions: Annotated[int, Meta(ge=0)] | None = None
    strategy: _Strategy | None = None
    update_strategy: _Strategy | None = None
    ordinals: _Ordinals | None = None
    pod_management_policy: str | None = None
    volume_claim_templates: list[Any] | None = None


class _Object(Wire):
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)
    spec: dict[str, Any] | None = None


class Unjudged(Wire):
    kind: str
    namespace: str
    name: str
    reason: str
    file: str
    line: int


@dataclass
class Manifests:
    workloads: list[Workload] = field(default_factory=list)
    not_judged: list[Unjudged] = field(default_factory=list)


def _counts(given: _Rolling, surge: int | str, unavailable: int | str, path: str) -> Strategy:
    surge = surge if given.max_surge is None else given.max_surge
    unavailable = unavailable if given.max_unavailable is None else given.max_unavailable
    share_of(surge, 1, f"{path}.maxSurge")
    share_of(unavailable, 1, f"{path}.maxUnavailable")
    return Strategy(surge, unavailable, partition=given.partition or 0)


def _argo_strategy(strategy: _Strategy) -> Strategy:
    canary = strategy.canary or _Rolling()
    if strategy.blue_green or (canary.traffic_routing is not None and not canary.dynamic_stable_scale):
        return Strategy("100%", 0, all_at_once=True)
    if canary.traffic_routing is None:
        return _counts(canary, "25%", "25%", "spec.strategy.canary")
    weights = [0, *(step.set_weight for step in canary.steps or () if step.set_weight is not None), 100]
    return Strategy(f"{min(100, max(after - before for before, after in pairwise(weights)))}%", 0)


def _strategy(kind: str, spec: _Spec) -> Strategy | None:
    if kind == "Rollout":
        return _argo_strategy(spec.strategy or _Strategy())
    name = "strategy" if kind == "Deployment" else "updateStrategy"
    strategy = (spec.strategy if kind == "Deployment" else spec.update_strategy) or _Strategy()
    if kind not in ("Deployment", "StatefulSet", "DaemonSet") or strategy.type in ("Recreate", "OnDelete"):
        return None
    if strategy.type not in (None, "RollingUpdate"):
        raise field_error(f"spec.{name}.type", f"unknown strategy {strategy.type}")
    surge, unavailable = ("25%", "25%") if kind == "Deployment" else (0, 1)
    return _counts(strategy.rolling_update or _Rolling(), surge, unavailable, f"spec.{name}.rollingUpdate")


def _workload(item: Item, given: Any, namespace: str, reader: PodReader) -> Workload:
    kind, whole, path = item.kind.partition(".")[0], convert(given, _Object, ""), "spec"
    if not (name := whole.metadata.name or whole.metadata.generate_name):
        raise field_error("metadata.name", "missing")
    if kind == "Pod":
        spec = _Spec(convert(given, _Template, ""), replicas=1)
    else:
        body = whole.spec
        if kind == "CronJob":
            path, body = (
                "spec.jobTemplate.spec",
                convert((body or {}).get("jobTemplate"), _Object, "spec.jobTemplate").spec,
            )
        spec, path = convert(body, _Spec, path), f"{path}.template.spec"
    check_rules(given, spec.template.spec, path)
    replicas = spec.replicas
    if kind in ("Job", "CronJob"):
        replicas = 1 if spec.parallelism is None else spec.parallelism
        replicas = replicas if spec.completions is None else min(replicas, spec.completions)
    selector = (
        {"matchLabels": spec.selector} if kind == "ReplicationController" and spec.selector else spec.selector
    )
    metadata, namespace = (
        msgspec.to_builtins(spec.template.metadata or _Metadata()),
        whole.metadata.namespace or namespace,
    )
    hints = list(annotation_hints(kind, msgspec.to_builtins(whole.metadata), metadata))
    if spec.strategy and any(
        each and each.anti_affinity for each in (spec.strategy.blue_green, spec.strategy.canary)
    ):
        hints.append("The antiAffinity that Argo adds for this strategy is not judged.")
    workload = Workload(
        kind,
        namespace,
        name,
        replicas,
        None
        if selector is None
        else read_selector(convert(selector, LabelSelector, "spec.selector"), "spec.selector"),
        _strategy(kind, spec),
        metadata,
        spec.template.spec,
        reader,
        item.file,
        item.line,
        spec.ordinals.start if spec.ordinals else 0,
        kind == "StatefulSet" and spec.pod_management_policy != "Parallel",
        tuple(
            replace(claim_of(each), namespace=namespace, planned=True)
            for each in spec.volume_claim_templates or ()
        ),
        tuple(hints),
    )
    for problem in workload.pod().problems:
        raise InputError(problem)
    return workload


def _field(given: Any, *path: str) -> Any:
    for name in path:
        given = given.get(name) if isinstance(given, dict) else None
    return given


def _has_pod_template(value: Any) -> bool:
    if isinstance(value, dict):
        return isinstance(value.get("containers"), list) or any(map(_has_pod_template, value.values()))
    return isinstance(value, list) and any(map(_has_pod_template, value))


def _is_helm_test(given: Any) -> bool:
    hooks = str(_field(given, "metadata", "annotations", "helm.sh/hook") or "")
    return all(hook.strip().startswith("test") for hook in hooks.split(","))


def read_manifests(items: Iterable[Item], namespace: str, reader: PodReader) -> Manifests:
    found, objects = Manifests(), []
    for item in items:
        try:
            objects.append((item, decode_any(item.data)))
        except InputError as error:
            raise InputError(f"{item.file}: {item.kind} (object {item.position}): {error}") from None
    deployments = {
        _field(given, "metadata", "name"): given
        for item, given in objects
        if item.kind == "Deployment" and isinstance(_field(given, "metadata", "name"), str)
    }
    for item, given in objects:
        name, reason = _field(given, "metadata", "name"), ""
        if _is_helm_test(given):
            continue
        try:
            if item.kind == _ROLLOUT and (source := _field(given, "spec", "workloadRef", "name")):
                template = _field(deployments.get(str(source)), "spec", "template")
                given["spec"]["template"], reason = (
                    template,
                    "" if template else f"its template is in {source}, which is not among the manifests",
                )
            if item.kind in (*WORKLOAD_KINDS, _ROLLOUT) and not reason:
                found.workloads.append(_workload(item, given, namespace, reader))
            elif reason or _has_pod_template(_field(given, "spec")):
                where = str(_field(given, "metadata", "namespace") or namespace)
                reason = reason or "it has a pod template, but we do not know what its controller does"
                found.not_judged.append(Unjudged(item.kind, where, str(name), reason, item.file, item.line))
        except RecursionError:
            raise InputError(f"{item.file}: {item.kind} {name}: nested too deeply") from None
        except InputError as error:
            raise InputError(
                f"{item.file}: {item.kind} {name or f'(object {item.position})'}: {error}"
            ) from None
    return found
