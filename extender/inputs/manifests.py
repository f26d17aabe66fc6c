"""Reads manifests strictly: nothing has validated them yet, and a rule that is ignored would pass for met."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os.path import dirname, join, normpath
from typing import Any, NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from extender.inputs.files import Item
from extender.inputs.unread_fields import annotation_hints, check_patch_fields, check_rules
from extender.model.errors import InputError, field_error
from extender.model.kinds import CONTROLLER_KINDS, WORKLOAD_KINDS
from extender.model.objects import Node
from extender.model.workloads import Workload
from extender.readers.kinds.workloads import spec_path, workload_from
from extender.readers.parts.decoding import Wire, convert, decode_any
from extender.readers.patches import is_deletion, patched_workload
from extender.readers.pods.objects import PodReader
from extender.readers.pods.templates import plain_pod, template_parts

OUR_GROUP = "affinity-extender"
EXTRA_NODES = "ExtraNodes"
KUSTOMIZE_GROUP = "kustomize.config.k8s.io"
_ROLLOUT = "Rollout.argoproj.io"


class Unjudged(Wire):
    kind: str
    namespace: str
    name: str
    reason: str
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.kind}/{self.name} is not judged: {self.reason}"


class PartialWorkload(NamedTuple):
    """A patch, if the workload exists."""

    item: Item
    given: dict[str, Any]
    namespace: str
    name: str


class _ExtraNodes(Wire):
    like: list[str]


class _PatchEntry(Wire):
    path: str = ""


class _Kustomization(Wire):
    patches: list[_PatchEntry] | None = None
    patches_strategic_merge: list[str] | None = None


class Manifests(Struct):
    workloads: list[Workload] = field(default_factory=list)
    not_judged: list[Unjudged] = field(default_factory=list)
    partial_workloads: list[PartialWorkload] = field(default_factory=list)
    patch_files: set[str] = field(default_factory=set)  # Those that a kustomization lists as patches.
    new_nodes: list[Node] = field(default_factory=list)
    nodes_like: list[str] = field(default_factory=list)  # For each node to add, the one that it is like.

    def is_patch(self, item: Item) -> bool:
        return normpath(item.file) in self.patch_files

    def not_judged_in_words(self) -> list[str]:
        return [f"{item}. Leave it out of -f." for item in self.not_judged]


def _field(given: Any, *path: str) -> Any:
    for name in path:
        given = given.get(name) if isinstance(given, dict) else None
    return given


@contextmanager
def _naming(item: Item, name: object) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise InputError(f"{item.file}: {item.kind} {name}: nested too deeply") from None
    except InputError as error:
        raise InputError(f"{item.file}: {item.kind} {name or f'(object {item.position})'}: {error}") from None


def _checked(item: Item, given: Any, workload: Workload, reader: PodReader) -> Workload:
    kind = workload.kind
    metadata, spec = template_parts(workload)
    check_rules(given, spec, "spec" if kind == "Pod" else f"{spec_path(kind)}.template.spec")
    hints = list(annotation_hints(kind, given.get("metadata") or {}, metadata))
    if any(_field(given, "spec", "strategy", name, "antiAffinity") for name in ("blueGreen", "canary")):
        hints.append("The antiAffinity that Argo adds for this strategy is not judged.")
    if problems := plain_pod(reader, workload).problems:
        raise InputError(problems[0])
    return replace(workload, file=item.file, line=item.line, hints=tuple(hints))


def _whole_workload(item: Item, given: Any, namespace: str, reader: PodReader) -> Workload:
    kind = item.kind.partition(".")[0]
    # A manifest that was copied from a cluster has a status and an owner, which applying it does not keep.
    workload = workload_from(kind, given | {"status": None}, namespace)
    if not workload.template:
        raise field_error(f"{spec_path(kind)}.template", "missing")
    return _checked(item, given, replace(workload, owner="", digest="", generation=0), reader)


def changed_workload(partial: PartialWorkload, old: Workload | None, reader: PodReader) -> Workload:
    item, given, namespace, name = partial
    with _naming(item, name):
        if old is None and not _field(given, "spec", "template"):
            raise field_error("spec.template", f"missing, and {namespace} has no such workload to patch")
        if old is None:
            return _whole_workload(item, given, namespace, reader)
        if is_deletion(given):
            given = {"spec": {"replicas": 0}}
        if not old.template and _field(given, "spec", "template"):
            return _whole_workload(item, given, namespace, reader)
        check_patch_fields(item.kind, given)
        workload = patched_workload(old, given)
        if not workload.template:
            return replace(workload, file=item.file, line=item.line)
        return _checked(item, given, workload, reader)


def _has_pod_template(value: Any) -> bool:
    if isinstance(value, dict):
        return isinstance(value.get("containers"), list) or any(map(_has_pod_template, value.values()))
    return isinstance(value, list) and any(map(_has_pod_template, value))


def _is_helm_test(given: Any) -> bool:
    hooks = str(_field(given, "metadata", "annotations", "helm.sh/hook") or "")
    return all(hook.strip().startswith("test") for hook in hooks.split(","))


def _patch_files(item: Item, given: Any) -> set[str]:
    kustomization = convert(given, _Kustomization, "")
    paths = [entry.path for entry in kustomization.patches or ()]
    paths += kustomization.patches_strategic_merge or ()
    return {normpath(join(dirname(item.file), path)) for path in paths}


class _Reader:
    def __init__(self, namespace: str, reader: PodReader) -> None:
        self.found = Manifests()
        self.deployments: dict[str, Any] = {}
        self._namespace = namespace
        self._reader = reader

    def _is_partial(self, item: Item, given: Any) -> bool:
        """The API server accepts a Job with no selector, and none of the other kinds."""
        lacks_selector = item.kind != "Job" and _field(given, "spec", "selector") is None
        return item.kind in CONTROLLER_KINDS and (lacks_selector or self.found.is_patch(item))

    def _borrow_template(self, given: Any) -> str:
        """For an Argo Rollout. Returns why it cannot be judged, or nothing."""
        source = _field(given, "spec", "workloadRef", "name")
        if not source:
            return ""
        template = _field(self.deployments.get(str(source)), "spec", "template")
        given["spec"]["template"] = template
        return "" if template else f"its template is in {source}, which is not among the manifests"

    def read(self, item: Item, given: Any) -> None:
        found = self.found
        name = _field(given, "metadata", "name")
        namespace = str(_field(given, "metadata", "namespace") or self._namespace)
        reason = self._borrow_template(given) if item.kind == _ROLLOUT else ""
        if item.kind == f"{EXTRA_NODES}.{OUR_GROUP}":
            found.nodes_like += convert(given, _ExtraNodes, "").like
        elif isinstance(name, str) and self._is_partial(item, given):
            found.partial_workloads.append(PartialWorkload(item, given, namespace, name))
        elif item.kind in (*WORKLOAD_KINDS, _ROLLOUT) and not reason:
            found.workloads.append(_whole_workload(item, given, self._namespace, self._reader))
        elif reason or _has_pod_template(_field(given, "spec")):
            reason = reason or "it has a pod template, but we do not know what its controller does"
            found.not_judged.append(Unjudged(item.kind, namespace, str(name), reason, item.file, item.line))


def read_manifests(items: Iterable[Item], namespace: str, reader: PodReader) -> Manifests:
    reading = _Reader(namespace, reader)
    objects = []
    for item in items:
        with _naming(item, None):
            given = decode_any(item.data)
            if item.kind.endswith(f".{KUSTOMIZE_GROUP}"):
                reading.found.patch_files |= _patch_files(item, given)
        if item.kind == "Deployment":
            reading.deployments[str(_field(given, "metadata", "name"))] = given
        objects.append((item, given))
    for item, given in objects:
        if not _is_helm_test(given):
            with _naming(item, _field(given, "metadata", "name")):
                reading.read(item, given)
    return reading.found
