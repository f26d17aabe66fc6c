"""Reads the policy file."""

import re
from typing import Annotated, Any

from msgspec import Meta
from msgspec.structs import replace

from extender.model.errors import InputError, field_error
from extender.model.min_ready import min_ready
from extender.model.policy import MinReadyEntry, Policy, PolicyEntry
from extender.model.rules import Rules
from extender.model.selectors import EVERYTHING
from extender.model.terms import Selection
from extender.readers.parts.decoding import Wire, convert
from extender.readers.parts.selectors import LabelSelector, read_selector
from extender.readers.parts.yaml_text import json_or_yaml
from extender.readers.rules.terms import read_wide_rules

MAX_POLICY_BYTES = 1024 * 1024
_EXPECTED = (
    "expected a list of {name, namespaceSelector, podSelector, rules}, or the sections rules and minReady; "
    "write [] for none"
)


class _Entry(Wire):
    name: Annotated[str, Meta(min_length=1, max_length=253)]
    rules: Any
    namespace_selector: LabelSelector | None = None
    pod_selector: LabelSelector | None = None
    enforce: bool = True


class _Minimum(Wire):
    min_ready: int | str
    namespace: str | None = None
    workload: str | None = None
    namespace_selector: LabelSelector | None = None
    pod_selector: LabelSelector | None = None


class _Sections(Wire):
    rules: list[Any] | None = None
    min_ready: list[Any] | None = None


def _sections(document: Any) -> _Sections:
    if isinstance(document, list):
        return _Sections(rules=document)
    has_a_list = isinstance(document, dict) and any(isinstance(value, list) for value in document.values())
    if not has_a_list or "name" in document:
        raise InputError(_EXPECTED)
    return convert(document, _Sections, "", strict=True)


def _selection(entry: _Entry | _Minimum, path: str) -> Selection:
    pods = read_selector(entry.pod_selector, f"{path}.podSelector", strict=True)
    namespaces = read_selector(entry.namespace_selector, f"{path}.namespaceSelector", strict=True)
    return Selection(pods or EVERYTHING, namespace_selector=namespaces or EVERYTHING)


def _entries(listed: list[Any]) -> tuple[PolicyEntry, ...]:
    entries: dict[str, PolicyEntry] = {}
    for position, given in enumerate(listed):
        entry = convert(given, _Entry, f"[{position}]", strict=True)
        path = f"[{entry.name}]"
        if entry.name in entries:
            raise field_error(f"[{position}].name", f"{entry.name} is given twice")
        selection = _selection(entry, path)
        rules = read_wide_rules(entry.rules, f"policy {entry.name}", f"{path}.rules")
        if not entry.enforce:
            on_trial = [replace(rule, term=replace(rule.term, trial=True)) for rule in rules.templates]
            rules = Rules(tuple(on_trial))
        entries[entry.name] = PolicyEntry(entry.name, entry.enforce, selection, rules)
    return tuple(entries.values())


def _minimum(given: Any, path: str) -> MinReadyEntry:
    entry = convert(given, _Minimum, path, strict=True)
    selection = _selection(entry, path)
    if entry.namespace and entry.namespace_selector:
        raise field_error(path, "give namespace or namespaceSelector, not both")
    if entry.namespace:
        selection = Selection(selection.selector, frozenset({entry.namespace}))
    if entry.workload and not re.fullmatch("[A-Z][A-Za-z0-9]*/[^/]+", entry.workload):
        raise field_error(f"{path}.workload", "expected Kind/name, such as Deployment/web")
    if not (entry.workload or entry.namespace or entry.pod_selector or entry.namespace_selector):
        raise field_error(path, "name a workload, a namespace, a podSelector or a namespaceSelector")
    min_ready(str(entry.min_ready), 1, f"{path}.minReady")  # Raises for one that cannot be read.
    return MinReadyEntry(selection, entry.workload or "", str(entry.min_ready))


def read_policy(text: str) -> Policy:
    if len(text.encode()) > MAX_POLICY_BYTES:
        raise InputError(f"larger than {MAX_POLICY_BYTES // 1024**2} MiB")
    documents = json_or_yaml(text, max_expansion=MAX_POLICY_BYTES)
    # An empty file is what a reader sees in the middle of a write, so it must not lift every rule.
    if not documents:
        raise InputError(_EXPECTED)
    rules = []
    minimums = []
    for sections in map(_sections, documents):
        rules += sections.rules or []
        minimums += sections.min_ready or []
    return Policy(
        _entries(rules),
        tuple(_minimum(given, f"minReady[{position}]") for position, given in enumerate(minimums)),
    )
