"""`--write-cures`: fixes as manifests and patches for Git, in one kustomize component for each release."""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

import yaml
from msgspec import Struct, field

from extender.cache.cluster import Cache
from extender.inputs.files import files_in
from extender.inputs.manifests import EXTRA_NODES, KUSTOMIZE_GROUP, OUR_GROUP
from extender.model.budgets import BUDGET
from extender.model.errors import InputError, naming
from extender.model.kinds import Json, kind_named
from extender.model.objects import ARGO_TRACKING, HELM_RELEASE
from extender.model.words import printable
from extender.model.workloads import Target
from extender.planning.changes import Change, Fix, joined
from extender.planning.edits import AddBudget
from extender.readers.parts.decoding import decode_any
from extender.reports.cures.advisor import sentence
from extender.simulator.actions import writes

_KUSTOMIZATION = "kustomization.yaml"
_COMPONENT = {"apiVersion": f"{KUSTOMIZE_GROUP}/v1alpha1", "kind": "Component"}


class _Release(Struct):
    resources: list[str] = field(default_factory=list)
    patches: list[Json] = field(default_factory=list)


def _file_name(*parts: str) -> str:
    """Names come from the cluster, and must not lead out of the folder."""
    return re.sub(r"[^a-z0-9]+", "-", "-".join(parts).lower()).strip("-")[:200]


def _release_of(cache: Cache, change: Change, target: Target) -> str:
    if isinstance(change, AddBudget):
        target = change.workload
    document = getattr(cache.objects.of(target.kind).get((target.namespace, target.name)), "document", b"")
    metadata = decode_any(document or b"{}").get("metadata") or {}
    labels = metadata.get("labels") or {}
    annotations = metadata.get("annotations") or {}
    tracked_by, _, _ = annotations.get(ARGO_TRACKING, "").partition(":")
    if application := labels.get("argocd.argoproj.io/instance") or tracked_by:
        return _file_name("argocd", application)
    release = annotations.get(HELM_RELEASE) or labels.get("app.kubernetes.io/instance")
    if not release and labels.get("heritage") == "Helm":
        release = labels.get("release")
    if release:
        return _file_name("release", target.namespace, release)
    return _file_name("namespace", target.namespace) if target.namespace else "cluster"


def _manifest(write: writes.OfManifest) -> Json:
    target = write.target
    metadata = {"name": target.name}
    if target.namespace:
        metadata["namespace"] = target.namespace
    head = {"apiVersion": kind_named(target.kind).group_version, "kind": target.kind, "metadata": metadata}
    if isinstance(write, writes.CreateObject):
        return head | {"spec": write.spec}
    if isinstance(write, writes.DeleteObject):
        return head | {"$patch": "delete"}
    if target.kind == BUDGET and "selector" in write.patch["spec"]:
        return head | {"spec": {"selector": {"$patch": "replace"} | write.patch["spec"]["selector"]}}
    return head | write.patch


def _patch_entry(cache: Cache, path: str, target: Target) -> Json:
    """A manifest that gets its namespace from the kustomization is still in `default` when it is patched."""
    selector = {"kind": target.kind, "name": re.escape(target.name).replace(r"\-", "-")}
    if not target.namespace:
        return {"path": path, "target": selector}
    namesakes = {namespace for namespace, name in cache.objects.of(target.kind) if name == target.name}
    if len(namesakes) > 1 and "default" in namesakes:
        return {"path": path}  # kustomize then patches the one object, or fails, and never a namesake.
    namespaces = dict.fromkeys((target.namespace, "default"))
    return {"path": path, "target": selector | {"namespace": "|".join(namespaces)}}


def _as_yaml(comment: str, document: Json) -> str:
    return f"# {printable(comment)}\n{yaml.safe_dump(document, sort_keys=False)}"


def cure_files(cache: Cache, fixes: Iterable[Fix]) -> dict[str, str]:
    """The text of each file, by its path in the folder."""
    files: dict[str, str] = {}
    releases: dict[str, _Release] = {}
    by_hand = []
    for number, change in enumerate(joined(fixes), 1):
        write = change.write
        if isinstance(write, writes.CreateNodes):
            like = [template.like.name for template in write.templates]
            nodes = {"apiVersion": f"{OUR_GROUP}/v1", "kind": EXTRA_NODES, "like": like}
            files["extra-nodes.yaml"] = _as_yaml(f"{sentence(change)} Only -f reads this file.", nodes)
        if not isinstance(write, writes.OfManifest):
            by_hand.append(printable(sentence(change)))
            continue
        target = write.target
        folder = _release_of(cache, change, target)
        name = f"{number:02}-{_file_name(target.kind, target.name)}.yaml"
        files[f"{folder}/{name}"] = _as_yaml(sentence(change), _manifest(write))
        release = releases.setdefault(folder, _Release())
        if isinstance(write, writes.CreateObject):
            release.resources.append(name)
        else:
            release.patches.append(_patch_entry(cache, name, target))
    for folder, release in releases.items():
        component = _COMPONENT | {"resources": release.resources, "patches": release.patches}
        files[f"{folder}/{_KUSTOMIZATION}"] = _as_yaml("List this folder under components.", component)
    files[_KUSTOMIZATION] = _as_yaml("All the cures.", _COMPONENT | {"components": sorted(releases)})
    if by_hand:
        files["by-hand.txt"] = "".join(
            f"{line}\n" for line in ["No manifest can take these steps:", *by_hand]
        )
    return files


def _stamped(text: str) -> str:
    digest = hashlib.sha256(text.encode()).hexdigest()[:12]
    return f"# Written by kubectl affinity --write-cures ({digest}).\n{text}"


def _is_as_written(path: Path) -> bool:
    text = path.read_text(encoding="utf-8", errors="replace")
    return text == _stamped(text.partition("\n")[2])


def earlier_cures(folder: Path) -> list[Path]:
    """The files that an earlier run wrote. Any other file is somebody's work, so it is an error."""
    with naming(f"--write-cures {folder}"):
        if folder.exists() and not folder.is_dir():
            raise InputError("it is not a directory")
        paths = files_in(folder)
        for path in paths:
            if not _is_as_written(path):
                raise InputError(f"{path} is not ours, or was edited. Give a new directory")
    return paths


def write_cures(folder: Path, files: dict[str, str]) -> None:
    stale = set(earlier_cures(folder)) - {folder / name for name in files}
    with naming(f"--write-cures {folder}"):
        for name, text in files.items():
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(_stamped(text), encoding="utf-8")
        for path in stale:
            path.unlink()
