"""Finds rules that a manifest has in a place where nothing would read them."""

import difflib
from collections.abc import Iterator
from typing import Any

from extender.model.errors import field_error, join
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
