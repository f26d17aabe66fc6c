"""YAML as data, within limits, and without YAML's guesses at types.

A stock loader reads `rev: 1.10` as 1.1 and `on: yes` as {True: True}. Here every scalar stays the text
that was typed, except in the few fields that really are numbers or booleans.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

import yaml

from extender.model.errors import InputError
from extender.model.terms import ANNOTATION
from extender.readers.decoding import decode_any

MAX_DEPTH = 100
MAX_ALIAS_EXPANSION = 5_000_000  # Values plus characters that aliases may add to one file.

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
TEXT_MAPS = frozenset({"labels", "annotations", "matchLabels", "nodeSelector"})
NUMBERS = frozenset(
    {"weight", "priority", "replicas", "parallelism", "completions", "maxSurge", "maxUnavailable"}
    | {"maxPerDomain", "minPerDomain", "hostPort", "containerPort", "maxSkew", "minDomains"}
    | {"partition", "start", "minAvailable", "minReplicas", "maxReplicas", "setWeight", "previewReplicaCount"}
    | {"generation", "observedGeneration", "disruptionsAllowed", "desiredHealthy", "currentHealthy"}
    | {"backoffLimit", "backoffLimitPerIndex", "succeeded", "failed", "count", "sizeBytes", "restartCount"}
    | {"tolerationSeconds", "terminationGracePeriodSeconds", "initialDelaySeconds", "seconds", "runAsUser"}
    | {"minReadySeconds", "active", "currentNumberScheduled", "format"}
)
FLAGS = frozenset(
    {"unschedulable", "controller", "ignoreTerminating", "strict", "enforce", "hostNetwork", "globalDefault"}
    | {"dynamicStableScale", "paused", "suspend", "attachRequired", "storageCapacity", "readOnly"}
    | {"privileged", "allowPrivilegeEscalation", "runAsNonRoot", "hostProcess", "hostPID", "hostIPC"}
    | {"preventPodSchedulingIfMissing"}
)
_RULE_KEYS = frozenset(
    {"podAffinity", "podAntiAffinity", "nodeAffinity", "topologySpreadConstraints", ANNOTATION}
)
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_INTEGER = re.compile(r"([-+]?(?:0|[1-9][0-9]{0,17}))(?:\.0*)?")


class _Builder:
    def __init__(self, text: str, max_expansion: int, warn: Callable[[str], None] | None) -> None:
        self._warn = warn
        self._rule_depth = 0
        self._events: Iterator[Any] = yaml.parse(text, Loader=_LOADER)
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._size = 0
        self._deepest = 0
        self._expansion_left = max_expansion

    def documents(self) -> Iterator[Any]:
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                self._anchors.clear()
                if (document := self._value(first := next(self._events), "", "", 1)) is not None:
                    yield first.start_mark.line + 1, document

    def _value(self, event: Any, key: str, parent: str, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            value = self._alias(event, depth)
        else:
            size_before = self._size
            deepest_before = self._deepest
            self._deepest = 0
            self._grow(event, 1 + len(getattr(event, "value", "")), depth)
            if isinstance(event, yaml.MappingStartEvent):
                value = self._mapping(key, depth + 1)
            elif isinstance(event, yaml.SequenceStartEvent):
                value = [self._value(item, key, "[]", depth + 1) for item in self._children()]
            else:
                value = event
            if event.anchor:
                self._anchors[event.anchor] = (value, self._size - size_before, self._deepest - depth)
            self._deepest = max(self._deepest, deepest_before)
        return _scalar(value, key, parent) if isinstance(value, yaml.ScalarEvent) else value

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, name: str, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for event in self._children():
            key = self._value(event, "", "labels", depth)
            if not isinstance(key, str):
                raise _at(event, "a key must be text (is this an unrendered template?)")
            self._rule_depth += key in _RULE_KEYS
            value = self._value(next(self._events), key, name, depth)
            self._rule_depth -= key in _RULE_KEYS
            if key in own:
                self._repeated(event, key, own[key], value)
            if key != "<<":
                own[key] = value
                continue
            for source in value if isinstance(value, list) else [value]:
                if not isinstance(source, dict):
                    raise _at(event, "only mappings can be merged with <<")
                merged = source | merged
        return merged | own if merged else own

    def _repeated(self, event: Any, key: str, dropped: Any, kept: Any) -> None:
        """kubectl takes the last. So do we, unless that loses a rule."""
        problem = f"the key {key[:100]!r} is given twice"
        rules = list(_rules_in({key: kept}))
        lost = (
            [dropped]
            if self._rule_depth and dropped != kept
            else [rule for rule in _rules_in({key: dropped}) if rule not in rules]
        )
        if self._warn is None or any(lost):
            raise _at(event, f"{problem}, which would lose a rule" if self._warn else problem)
        self._warn(str(_at(event, f"{problem}; the last one counts")))

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            raise _at(event, f"the alias *{event.anchor} has no complete anchor before it")
        value, size, height = self._anchors[event.anchor]
        self._expansion_left -= size
        if self._expansion_left < 0:
            raise _at(event, "aliases expand beyond the limit")
        self._grow(event, size, depth + height)
        return value

    def _grow(self, event: Any, size: int, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise _at(event, f"nested more than {MAX_DEPTH} levels deep")
        self._size += size
        self._deepest = max(self._deepest, depth)


def _rules_in(value: Any) -> Iterator[tuple[str, Any]]:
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


def _scalar(event: yaml.ScalarEvent, key: str, parent: str) -> str | int | bool | None:
    text = event.value
    if event.style or event.tag == "tag:yaml.org,2002:str" or parent in TEXT_MAPS:
        return text
    if text in _NULLS and (key, parent) != ("values", "[]"):
        return None
    if key in NUMBERS and (whole := _INTEGER.fullmatch(text)):
        return int(whole[1])
    return _BOOLEANS.get(text.lower(), text) if key in FLAGS else text


def _at(event: Any, problem: str) -> InputError:
    return InputError(f"line {event.start_mark.line + 1}: {problem}")


class NotYaml(InputError):
    pass


def yaml_documents(
    text: str, max_expansion: int = MAX_ALIAS_EXPANSION, warn: Callable[[str], None] | None = None
) -> Iterator[Any]:
    """The documents that are not empty, each after its first line's number.

    Without `warn`, every repeated key is an error."""
    try:
        yield from _Builder(text, max_expansion, warn).documents()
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
