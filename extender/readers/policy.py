"""Reads the policy file."""

from typing import Annotated, Any

from msgspec import Meta
from msgspec.structs import replace

from extender.model.errors import InputError, field_error
from extender.model.policy import Policy, PolicyEntry
from extender.model.rules import Rules
from extender.model.selectors import EVERYTHING
from extender.model.terms import Selection
from extender.readers.decoding import Wire, convert
from extender.readers.rules import read_wide_rules
from extender.readers.selectors import LabelSelector, read_selector
from extender.readers.yaml_text import json_or_yaml

MAX_POLICY_BYTES = 1024 * 1024


class _Entry(Wire):
    name: Annotated[str, Meta(min_length=1, max_length=253)]
    rules: Any
    namespace_selector: LabelSelector | None = None
    pod_selector: LabelSelector | None = None
    enforce: bool = True


def read_policy(text: str) -> Policy:
    if len(text.encode()) > MAX_POLICY_BYTES:
        raise InputError(f"larger than {MAX_POLICY_BYTES // 1024**2} MiB")
    documents = json_or_yaml(text, max_expansion=MAX_POLICY_BYTES)
    # An empty file is what a reader sees in the middle of a write, so it must not lift every rule.
    if not documents or not all(isinstance(document, list) for document in documents):
        raise InputError(
            "expected a list of {name, namespaceSelector, podSelector, rules}; write [] for none"
        )
    entries: dict[str, PolicyEntry] = {}
    for position, given in enumerate(entry for document in documents for entry in document):
        entry = convert(given, _Entry, f"[{position}]", strict=True)
        path = f"[{entry.name}]"
        if entry.name in entries:
            raise field_error(f"[{position}].name", f"{entry.name} is given twice")
        pods = read_selector(entry.pod_selector, f"{path}.podSelector", strict=True)
        namespaces = read_selector(entry.namespace_selector, f"{path}.namespaceSelector", strict=True)
        rules = read_wide_rules(entry.rules, f"policy {entry.name}", f"{path}.rules")
        if not entry.enforce:
            rules = Rules(
                tuple(replace(each, term=replace(each.term, trial=True)) for each in rules.templates)
            )
        entries[entry.name] = PolicyEntry(
            entry.name,
            entry.enforce,
            Selection(pods or EVERYTHING, namespace_selector=namespaces or EVERYTHING),
            rules,
        )
    return tuple(entries.values())
