"""Strategic-merge patches, applied to the objects that keep their document."""

from typing import Any

import msgspec
from msgspec.structs import replace

from extender.model.kinds import Json
from extender.model.workloads import Workload
from extender.readers.by_kind import READERS
from extender.readers.kinds.workloads import workload_from
from extender.readers.parts.decoding import decode_any

# The lists whose entries are merged, and by which field. Any other list is replaced.
_MERGE_KEYS = {
    "containers": "name",
    "initContainers": "name",
    "env": "name",
    "volumes": "name",
    "volumeMounts": "mountPath",
    "ports": "containerPort",
    "topologySpreadConstraints": "topologyKey",
    "webhooks": "name",
}


def is_deletion(patch: Any) -> bool:
    return isinstance(patch, dict) and patch.get("$patch") == "delete"


def _merged_list(original: list[Any], patch: list[Any], key: str) -> list[Any]:
    entries = [entry for entry in patch if isinstance(entry, dict)]
    if any(entry.get("$patch") == "replace" for entry in entries):
        return [entry for entry in entries if "$patch" not in entry]
    result = list(original)
    for entry in entries:
        keys = [old.get(key) if isinstance(old, dict) else None for old in result]
        if entry.get(key) not in keys:
            if not is_deletion(entry):
                result.append(merged({}, entry))
        elif is_deletion(entry):
            del result[keys.index(entry.get(key))]
        else:
            position = keys.index(entry.get(key))
            result[position] = merged(result[position], entry)
    return result


def merged(original: Any, patch: Json) -> Json:
    """Neither argument is changed."""
    result = {}
    if isinstance(original, dict) and patch.get("$patch") != "replace":
        result = dict(original)
    for name, value in patch.items():
        old = result.get(name)
        if name.startswith("$"):
            continue
        if value is None or is_deletion(value):
            result.pop(name, None)
        elif isinstance(value, dict):
            result[name] = merged(old, value)
        elif isinstance(value, list) and isinstance(old, list) and name in _MERGE_KEYS:
            result[name] = _merged_list(old, value, _MERGE_KEYS[name])
        else:
            result[name] = value
    return result


def patched_object(kind: str, old: Any, patch: Json) -> Any:
    """For a budget, an autoscaler, a quota or a webhook configuration."""
    document = merged(decode_any(old.document), patch)
    if kind == "PodDisruptionBudget":
        document.pop("status", None)  # It is about the old spec.
        selector = (patch.get("spec") or {}).get("selector")
        if selector is not None:  # The API replaces a budget's selector whole.
            document["spec"]["selector"] = merged({}, selector)
    return READERS[kind].read(msgspec.json.encode(document), old.namespace)


def whole_document(workload: Workload) -> Json:
    """A workload that the input lacks is known only by its name and its replicas."""
    document: Json = {"metadata": {"name": workload.name}, "spec": {"replicas": workload.replicas}}
    if workload.document:
        document = decode_any(workload.document)
    if workload.template:
        document["spec"]["template"] = decode_any(workload.template)
    return document


def patched_workload(old: Workload, patch: Json) -> Workload:
    new = workload_from(old.kind, merged(whole_document(old), patch), old.namespace)
    # A snapshot's digest stands for the template only while that is unchanged.
    digest = old.digest if new.template == old.template else ""
    return replace(
        new, digest=digest, owner=old.owner, file=old.file, line=old.line, hints=old.hints, is_whole=False
    )
