"""Finds the fields of a manifest or a patch that nothing would read."""

import difflib
import re
from collections.abc import Iterator
from typing import Any

from extender.model.errors import field_error, join
from extender.model.kinds import kind_named
from extender.model.terms import ANNOTATION
from extender.readers.rules.terms import check_affinity

_RULE_FIELDS = ("affinity", "podAffinity", "podAntiAffinity", "nodeAffinity", "topologySpreadConstraints")
_FREE_TEXT = (
    "labels",
    "annotations",
    "matchLabels",
    "nodeSelector",
    "selector",
    "managedFields",
    "strategy",
    "options",
    "volumeAttributes",
)


def _misplaced(value: Any, path: str, pod_spec: str) -> Iterator[str]:
    if isinstance(value, list):
        for position, item in enumerate(value):
            yield from _misplaced(item, f"{path}[{position}]", pod_spec)
    if not isinstance(value, dict):
        return
    for key, inner in value.items():
        if path == pod_spec and key in ("affinity", "topologySpreadConstraints"):
            continue
        is_misspelt = path == pod_spec and difflib.get_close_matches(key[:100], _RULE_FIELDS, cutoff=0.85)
        if key in _RULE_FIELDS or is_misspelt:
            yield join(path, key)
        elif key not in _FREE_TEXT:
            yield from _misplaced(inner, join(path, key), pod_spec)


def check_rules(manifest: Any, spec: dict[str, Any], path: str) -> None:
    """Refuses what the API server's strict validation would. `path` is that of the pod's spec."""
    if found := next(_misplaced(manifest, "", path), None):
        raise field_error(found, f"unknown field (rules belong under {path}.affinity)")
    if spec.get("affinity") is not None:
        check_affinity(spec["affinity"], f"{path}.affinity")


def annotation_hints(kind: str, own: dict[str, Any], template: dict[str, Any]) -> Iterator[str]:
    """Takes the metadata of the workload and of its pods."""
    is_on_workload = kind != "Pod" and ANNOTATION in (own.get("annotations") or ())
    is_on_template = ANNOTATION in (template.get("annotations") or ())
    if is_on_workload and not is_on_template:
        yield (
            f"The annotation {ANNOTATION} is on the {kind}, where nothing reads it. Move it to the pod "
            "template."
        )
    if ANNOTATION in (template.get("labels") or ()):
        yield f"{ANNOTATION} is a label here, where nothing reads it. Make it an annotation."
    for key in template.get("annotations") or ():
        if key != ANNOTATION and difflib.get_close_matches(key[:100], [ANNOTATION], cutoff=0.8):
            yield f"Nothing reads the annotation {key}. Did you mean {ANNOTATION}?"


def _check_fields(value: Any, type_name: str, path: str) -> None:
    from kubernetes import client  # It takes half a second to import.

    element = re.fullmatch(r"[Ll]ist\[(.*)\]", type_name)
    if element and isinstance(value, list):
        for position, entry in enumerate(value):
            _check_fields(entry, element[1], f"{path}[{position}]")
    model = getattr(client, type_name, None)
    if model is None or not isinstance(value, dict):
        return
    types = {name: model.openapi_types[attribute] for attribute, name in model.attribute_map.items()}
    for name, inner in value.items():
        if name in types:
            _check_fields(inner, types[name], join(path, name))
        elif not name.startswith("$"):
            hint = "".join(f" (did you mean {meant}?)" for meant in difflib.get_close_matches(name, types, 1))
            raise field_error(join(path, name), f"unknown field{hint}")


def check_patch_fields(kind: str, patch: Any) -> None:
    """A field that its kind does not have would change nothing, in silence."""
    version = kind_named(kind).group_version.rpartition("/")[2]
    _check_fields(patch, f"{version.upper()}{kind}", "")
