"""Reads label selectors, and what a pod asks of a node."""

import re
from typing import Any

from extender.model.errors import field_error
from extender.model.selectors import NodeSelectorTerm, Requirement, Selector
from extender.readers.parts.decoding import Wire, convert

_LABEL_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")
_NODE_OPERATORS = (*_LABEL_OPERATORS, "Gt", "Lt")
_NAME = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_SYNTAX = {
    "label key": re.compile(rf"([a-z0-9]([-a-z0-9.]{{0,251}}[a-z0-9])?/)?{_NAME}"),
    "label value": re.compile(f"({_NAME})?"),
    "namespace name": re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"),
}


class Expression(Wire):
    key: str
    operator: str
    values: list[str] | None = None


class LabelSelector(Wire):
    match_labels: dict[str, str] | None = None
    match_expressions: list[Expression] | None = None


class _NodeSelectorTerm(Wire):
    match_expressions: list[Expression] | None = None
    match_fields: list[Expression] | None = None


class _NodeSelector(Wire):
    node_selector_terms: list[_NodeSelectorTerm] | None = None


class _NodePreference(Wire):
    weight: int
    preference: _NodeSelectorTerm


class _NodeAffinity(Wire):
    required_during_scheduling_ignored_during_execution: _NodeSelector | None = None
    preferred_during_scheduling_ignored_during_execution: list[_NodePreference] | None = None


def check_syntax(kind: str, text: str, path: str) -> None:
    """What the API server checks in `spec.affinity`. A name that nothing can have is a silent no-op."""
    if not _SYNTAX[kind].fullmatch(text):
        raise field_error(path, f"{text[:100]!r} is not a valid {kind}")


def _requirements(given: list[Expression] | None, operators: tuple[str, ...], path: str) -> list[Requirement]:
    requirements = []
    for position, expression in enumerate(given or ()):
        operator = expression.operator
        values = expression.values or ()
        where = f"{path}[{position}]"
        if operator not in operators:
            known = ", ".join(operators)
            raise field_error(f"{where}.operator", f"unknown operator {operator[:100]!r} (known: {known})")
        if bool(values) == (operator in ("Exists", "DoesNotExist")):
            raise field_error(f"{where}.values", f"{operator} takes {'no' if values else 'some'} values")
        requirements.append(Requirement(expression.key, operator, tuple(sorted(set(values)))))
    return requirements


def read_selector(given: LabelSelector | None, path: str, *, strict: bool = False) -> Selector | None:
    if given is None:
        return None
    requirements = _requirements(given.match_expressions, _LABEL_OPERATORS, f"{path}.matchExpressions")
    requirements += Selector.equal_to(given.match_labels or {}).requirements
    if strict:
        for requirement in requirements:
            check_syntax("label key", requirement.key, path)
            for value in requirement.values:
                check_syntax("label value", value, path)
    return Selector.of(requirements)


def _node_term(term: _NodeSelectorTerm, path: str) -> NodeSelectorTerm | None:
    """None for an empty term, which matches no node."""
    labels = _requirements(term.match_expressions, _NODE_OPERATORS, f"{path}.matchExpressions")
    fields = _requirements(term.match_fields, _NODE_OPERATORS, f"{path}.matchFields")
    if not labels and not fields:
        return None
    return NodeSelectorTerm(Selector.of(labels), Selector.of(fields))


def read_node_terms(given: Any, path: str) -> tuple[NodeSelectorTerm, ...] | None:
    """The terms of which a node must meet one. None when nothing is required."""
    if given is None:
        return None
    terms = []
    for position, wire in enumerate(convert(given, _NodeSelector, path).node_selector_terms or ()):
        if term := _node_term(wire, f"{path}.nodeSelectorTerms[{position}]"):
            terms.append(term)
    return tuple(terms)


def read_node_affinity(
    given: Any, path: str, *, strict: bool = False
) -> tuple[tuple[NodeSelectorTerm, ...] | None, tuple[tuple[int, NodeSelectorTerm], ...]]:
    """The required terms, and the preferred ones with their weights."""
    affinity = convert({} if given is None else given, _NodeAffinity, path, strict=strict)
    required = read_node_terms(
        affinity.required_during_scheduling_ignored_during_execution,
        f"{path}.requiredDuringSchedulingIgnoredDuringExecution",
    )
    preferred = []
    for wire in affinity.preferred_during_scheduling_ignored_during_execution or ():
        if term := _node_term(wire.preference, f"{path}.preferredDuringSchedulingIgnoredDuringExecution"):
            preferred.append((wire.weight, term))
    return required, tuple(preferred)


_CLAUSE = re.compile(
    r"\s*(?:!\s*([^\s,=!()]+)|([^\s,=!()]+)(?:\s*(==?|!=)\s*([^\s,=!()]*)|\s+(in|notin)\s*\(([^()]*)\))?)\s*(?:,(?=.)|$)"
)


def parse_selector(text: str) -> Selector:
    """As kubectl's -l has it."""
    requirements = list[Requirement]()
    position = 0
    while position < len(text) or not requirements:
        clause = _CLAUSE.match(text, position)
        if not clause:
            raise field_error(
                "selector", f"cannot read {text[:100]!r}; write it like app=web,tier in (a,b),!canary"
            )
        absent, key, sign, value, word, listed = clause.groups()
        values: set[str] = set()
        operator = "DoesNotExist" if absent else "Exists"
        if sign:
            values = {value}
            operator = "NotIn" if sign == "!=" else "In"
        elif word:
            values = {entry.strip() for entry in listed.split(",")}
            operator = "NotIn" if word == "notin" else "In"
        requirements.append(Requirement(absent or key, operator, tuple(sorted(values))))
        position = clause.end()
    return Selector.of(requirements)
