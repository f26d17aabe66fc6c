"""YAML as data, within limits, and without YAML's guesses at types.

A stock loader reads `rev: 1.10` as 1.1 and `on: yes` as {True: True}. Here every scalar stays the text
that was typed, except in the few fields that really are numbers or booleans.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import msgspec
import yaml
from msgspec import Raw
from yaml import (
    AliasEvent,
    DocumentStartEvent,
    MappingEndEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceEndEvent,
    SequenceStartEvent,
)

from extender.model.errors import InputError
from extender.model.terms import ANNOTATION
from extender.readers.parts.decoding import decode_any

MAX_DEPTH = 100
MAX_ALIAS_EXPANSION = 5_000_000  # Values plus characters that aliases may add to one file.

_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"
_DEPTH_OF_ITEMS = 3  # In a list's `items`, in a document.
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
TEXT_MAPS = frozenset({"labels", "annotations", "matchLabels", "nodeSelector"})
NUMBERS = frozenset(
    {"weight", "priority", "replicas", "parallelism", "completions", "maxSurge", "maxUnavailable"}
    | {"maxPerDomain", "minPerDomain", "hostPort", "containerPort", "maxSkew", "minDomains"}
    | {"partition", "start", "minAvailable", "minReplicas", "maxReplicas", "setWeight", "previewReplicaCount"}
    | {"generation", "observedGeneration", "disruptionsAllowed", "desiredHealthy", "currentHealthy"}
    | {"backoffLimit", "backoffLimitPerIndex", "succeeded", "failed", "count", "sizeBytes", "restartCount"}
    | {"tolerationSeconds", "terminationGracePeriodSeconds", "initialDelaySeconds", "seconds", "runAsUser"}
    | {"minReadySeconds", "active", "currentNumberScheduled", "format", "exitCode"}
)
FLAGS = frozenset(
    {"unschedulable", "controller", "ignoreTerminating", "strict", "enforce", "hostNetwork", "globalDefault"}
    | {"dynamicStableScale", "paused", "suspend", "attachRequired", "storageCapacity", "readOnly"}
    | {"privileged", "allowPrivilegeEscalation", "runAsNonRoot", "hostProcess", "hostPID", "hostIPC"}
    | {"preventPodSchedulingIfMissing", "hostUsers"}
)
_RULE_KEYS = frozenset(
    {"podAffinity", "podAntiAffinity", "nodeAffinity", "topologySpreadConstraints", ANNOTATION}
)
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_INTEGER = re.compile(r"([-+]?(?:0|[1-9][0-9]{0,17}))(?:\.0*)?")


class _Pieces:
    """A text as a stream. Given the text itself, libyaml would keep a second copy of it."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._position = 0

    def read(self, size: int = 16_384) -> str:
        piece = self._text[self._position : self._position + size]
        self._position += size
        return piece


class _Extent(NamedTuple):
    size: int  # Values plus characters.
    height: int


class _Builder:
    """Makes data of libyaml's events. A scalar stays an event until it is known under which key it stands."""

    def __init__(
        self, text: str, max_expansion: int, warn: Callable[[str], None] | None, *, packs_items: bool
    ) -> None:
        self._next_event: Callable[[], Any] = _LOADER(_Pieces(text)).get_event
        self._warn = warn
        self._packs_items = packs_items
        self._anchors: dict[str, Any] = {}
        self._extents: dict[int, _Extent] = {}  # Of the collections in `_measured`, by their identity.
        self._measured: list[Any] = []
        self._expansion_left = max_expansion
        self._rule_depth = 0

    def documents(self) -> Iterator[tuple[int, Any]]:
        for event in iter(self._next_event, None):
            if not isinstance(event, DocumentStartEvent):
                continue
            self._anchors.clear()
            first = self._next_event()
            document = self._value(first, "", "", 1)
            if document is not None:
                yield first.start_mark.line + 1, document

    def _value(self, event: Any, key: str, parent: str, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise _at(event, _TOO_DEEP)
        kind = type(event)
        value = event
        if kind is MappingStartEvent:
            value = self._mapping(key, depth + 1)
        elif kind is SequenceStartEvent:
            value = self._sequence(key, depth + 1)
        elif kind is AliasEvent:
            value = self._alias(event, depth)
        if event.anchor:
            self._anchors[event.anchor] = value
        if type(value) is ScalarEvent:
            return _scalar(value, key, parent)
        return value

    def _sequence(self, name: str, depth: int) -> list[Any]:
        # As JSON, an object of a cluster's list takes a tenth of the memory.
        packs = self._packs_items and name == "items" and depth == _DEPTH_OF_ITEMS
        entries: list[Any] = []
        while True:
            event = self._next_event()
            if type(event) is SequenceEndEvent:
                return entries
            entry = self._value(event, name, "[]", depth)
            entries.append(Raw(msgspec.json.encode(entry)) if packs else entry)

    def _mapping(self, name: str, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while True:
            event = self._next_event()
            if type(event) is ScalarEvent and not event.anchor:
                key = event.value
            elif type(event) is MappingEndEvent:
                return merged | own if merged else own
            else:
                key = self._unusual_key(event, depth)
            if key in _RULE_KEYS:
                value = self._rule(key, name, depth)
            else:
                value = self._value(self._next_event(), key, name, depth)
            if key in own:
                self._repeated(event, key, own[key], value)
            if key == "<<":
                merged = _to_merge(event, value) | merged
            else:
                own[key] = value

    def _unusual_key(self, event: Any, depth: int) -> str:
        key = self._value(event, "", "labels", depth)
        if not isinstance(key, str):
            raise _at(event, "a key must be text (is this an unrendered template?)")
        return key

    def _rule(self, key: str, parent: str, depth: int) -> Any:
        self._rule_depth += 1
        value = self._value(self._next_event(), key, parent, depth)
        self._rule_depth -= 1
        return value

    def _repeated(self, event: Any, key: str, dropped: Any, kept: Any) -> None:
        """kubectl takes the last. So do we, unless that loses a rule."""
        problem = f"the key {key[:100]!r} is given twice"
        if self._warn is None:
            raise _at(event, problem)
        if self._rule_depth and dropped != kept:
            loses_a_rule = bool(dropped)
        else:
            kept_rules = list(_rules_in({key: kept}))
            loses_a_rule = any(rule not in kept_rules for rule in _rules_in({key: dropped}))
        if loses_a_rule:
            raise _at(event, f"{problem}, which would lose a rule")
        self._warn(str(_at(event, f"{problem}; the last one counts")))

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            raise _at(event, f"the alias *{event.anchor} has no complete anchor before it")
        value = self._anchors[event.anchor]
        extent = self._extent(value)
        self._expansion_left -= extent.size
        if self._expansion_left < 0:
            raise _at(event, "aliases expand beyond the limit")
        if depth + extent.height > MAX_DEPTH:
            raise _at(event, _TOO_DEEP)
        return value

    def _extent(self, value: Any) -> _Extent:
        """A collection is measured once, however often aliases repeat it."""
        if isinstance(value, ScalarEvent):
            value = value.value
        if isinstance(value, str | Raw):
            return _Extent(1 + len(value), 0)
        if not isinstance(value, dict | list) or not value:
            return _Extent(1, 0)
        if id(value) not in self._extents:
            parts = [*value, *value.values()] if isinstance(value, dict) else value
            extents = [self._extent(part) for part in parts]
            size = 1 + sum(extent.size for extent in extents)
            height = 1 + max(extent.height for extent in extents)
            self._extents[id(value)] = _Extent(size, height)
            self._measured.append(value)
        return self._extents[id(value)]


def _to_merge(event: Any, value: Any) -> dict[str, Any]:
    """What stands after `<<`. The first mapping that has a key wins."""
    merged: dict[str, Any] = {}
    sources = value if isinstance(value, list) else [value]
    for source in sources:
        if not isinstance(source, dict):
            raise _at(event, "only mappings can be merged with <<")
        merged = source | merged
    return merged


def _rules_in(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Raw):
        value = decode_any(value)
    if isinstance(value, list):
        for entry in value:
            yield from _rules_in(entry)
    if not isinstance(value, dict):
        return
    for key, inner in value.items():
        if key not in _RULE_KEYS:
            yield from _rules_in(inner)
        elif inner:
            yield key, inner


def _scalar(event: ScalarEvent, key: str, parent: str) -> str | int | bool | None:
    if event.style or event.tag == "tag:yaml.org,2002:str":
        return event.value
    return unquoted(event.value, key, parent)


def unquoted(text: str, key: str, parent: str) -> str | int | bool | None:
    """What a scalar with no quotes means. For an entry of a list, `key` is the list's and `parent` is []."""
    if parent in TEXT_MAPS:
        return text
    if text in _NULLS and (key, parent) != ("values", "[]"):
        return None
    if key in NUMBERS:
        whole = _INTEGER.fullmatch(text)
        return int(whole[1]) if whole else text
    if key in FLAGS:
        return _BOOLEANS.get(text.lower(), text)
    return text


def _at(event: Any, problem: str) -> InputError:
    return InputError(f"line {event.start_mark.line + 1}: {problem}")


class NotYaml(InputError):
    pass


def yaml_documents(
    text: str,
    max_expansion: int = MAX_ALIAS_EXPANSION,
    warn: Callable[[str], None] | None = None,
    *,
    packs_items: bool = False,
) -> Iterator[tuple[int, Any]]:
    """The documents that are not empty, each after its first line's number.

    Without `warn`, every repeated key is an error. With `packs_items`, a list's items are `Raw` JSON.
    """
    try:
        yield from _Builder(text, max_expansion, warn, packs_items=packs_items).documents()
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise NotYaml(f"{line}not valid YAML or JSON: {error.problem}") from None
    except (yaml.YAMLError, UnicodeError) as error:
        raise NotYaml(f"not valid YAML or JSON: {str(error).splitlines()[0]}") from None


def json_or_yaml(text: str, max_expansion: int = MAX_ALIAS_EXPANSION) -> list[Any]:
    """For small texts that are read strictly. YAML goes first because it notices a repeated key."""
    try:
        return [document for _, document in yaml_documents(text, max_expansion)]
    except NotYaml as error:
        try:
            return [decode_any(text.encode(errors="replace"))]  # Not all JSON is YAML: tabs, for one.
        except InputError:
            raise error from None
