"""Reads manifests strictly: nothing has validated them yet, and a rule that is ignored would pass for met."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from extender.inputs.files import Item
from extender.inputs.placement_errors import annotation_hints, check_rules
from extender.model.errors import InputError, field_error
from extender.model.kinds import WORKLOAD_KINDS
from extender.model.workloads import Workload
from extender.readers.decoding import Wire, decode_any
from extender.readers.objects import PodReader
from extender.readers.templates import plain_pod, template_parts
from extender.readers.workloads import spec_path, workload_from

_ROLLOUT = "Rollout.argoproj.io"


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


def _workload(item: Item, given: Any, namespace: str, reader: PodReader) -> Workload:
    kind = item.kind.partition(".")[0]
    # A manifest that was copied from a cluster has a status and an owner, which applying it does not keep.
    workload = workload_from(kind, given | {"status": None}, namespace)
    if not workload.template:
        raise field_error(f"{spec_path(kind)}.template", "missing")
    metadata, spec = template_parts(workload)
    check_rules(given, spec, "spec" if kind == "Pod" else f"{spec_path(kind)}.template.spec")
    hints = list(annotation_hints(kind, given.get("metadata") or {}, metadata))
    if any(_field(given, "spec", "strategy", each, "antiAffinity") for each in ("blueGreen", "canary")):
        hints.append("The antiAffinity that Argo adds for this strategy is not judged.")
    for problem in plain_pod(reader, workload).problems:
        raise InputError(problem)
    return replace(
        workload, owner="", digest="", generation=0, file=item.file, line=item.line, hints=tuple(hints)
    )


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
