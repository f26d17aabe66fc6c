"""Reads `spec.affinity`, and the wider form of it that the annotation and the policy file use."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Annotated, Any, Literal

from msgspec import Meta
from msgspec.structs import replace

from extender.model.errors import InputError, field_error, join
from extender.model.rules import Rules, Template
from extender.model.terms import ANNOTATION, MAX_POD_SELECTOR_SIZE, MAX_POD_TERMS, SPEC, Selection, Term
from extender.readers.parts.decoding import Wire, convert
from extender.readers.parts.selectors import LabelSelector, check_syntax, read_node_affinity, read_selector
from extender.readers.parts.yaml_text import json_or_yaml

MAX_ANNOTATION_BYTES = 16 * 1024
MAX_TERMS = 32
ANNOTATION_PATH = f"annotation {ANNOTATION}"

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_SHARE = re.compile(r"([1-9][0-9]{0,2})(?:%|/([1-9][0-9]{0,2}))")


class _Term(Wire):
    topology_key: Annotated[str, Meta(min_length=1)]
    label_selector: LabelSelector | None = None
    namespaces: list[str] | None = None
    namespace_selector: LabelSelector | None = None
    match_label_keys: list[str] | None = None
    mismatch_label_keys: list[str] | None = None


class _WideTerm(_Term):
    ignore_terminating: bool = False
    max_per_domain: Annotated[int, Meta(ge=0)] | str | None = None
    min_per_domain: Annotated[int, Meta(ge=1)] | None = None
    match: Literal["any", "all"] | None = None


class _Weighted(Wire):
    weight: Annotated[int, Meta(ge=1, le=100)]
    pod_affinity_term: Any


class _WideWeighted(_Weighted):
    strict: bool = False


class _Section(Wire, rename={"required": _REQUIRED, "preferred": _PREFERRED}):
    required: list[Any] | None = None
    preferred: list[Any] | None = None


class _Sections(Wire):
    pod_affinity: Any = None
    pod_anti_affinity: Any = None


class _Affinity(_Sections):
    node_affinity: Any = None


class _Reader:
    def __init__(self, source: str, *, strict: bool, merge: bool) -> None:
        self._source = source
        self._wide = source != SPEC
        self._strict = strict
        self._merge = merge
        self._problems: list[str] = []

    def rules(self, sections: _Sections, path: str) -> Rules:
        templates = (
            *self._section(sections.pod_affinity, join(path, "podAffinity"), anti=False),
            *self._section(sections.pod_anti_affinity, join(path, "podAntiAffinity"), anti=True),
        )
        if self._strict and self._problems:
            raise InputError(self._problems[0])
        return Rules(templates, tuple(self._problems))

    def _section(self, given: Any, path: str, *, anti: bool) -> Iterator[Template]:
        """A term that cannot be read is left out, and the others are kept."""
        if given is None:
            return
        if not isinstance(given, dict) or self._strict:
            try:
                convert(given, _Section, path, strict=True)
            except InputError as error:
                self._problems.append(str(error))
                return
        for name, read in ((_REQUIRED, self._template), (_PREFERRED, self._preferred)):
            entries = given.get(name)
            if not isinstance(entries, list | None):
                self._problems.append(f"{path}.{name}: expected a list")
                continue
            for position, entry in enumerate(entries or ()):
                try:
                    yield read(entry, f"{path}.{name}[{position}]", anti)
                except InputError as error:
                    self._problems.append(str(error))

    def _preferred(self, given: Any, path: str, anti: bool) -> Template:
        entry = convert(given, _WideWeighted if self._wide else _Weighted, path, strict=self._strict)
        template = self._template(entry.pod_affinity_term, f"{path}.podAffinityTerm", anti, required=False)
        weight = -entry.weight if anti else entry.weight
        strict = isinstance(entry, _WideWeighted) and entry.strict
        return replace(template, term=replace(template.term, weight=weight, strict=strict))

    def _template(self, given: Any, path: str, anti: bool, *, required: bool = True) -> Template:
        entry = convert(given, _WideTerm if self._wide else _Term, path, strict=self._strict)
        selection = Selection(
            read_selector(entry.label_selector, f"{path}.labelSelector", strict=self._strict),
            frozenset(entry.namespaces or ()),
            read_selector(entry.namespace_selector, f"{path}.namespaceSelector", strict=self._strict),
        )
        term = Term(selection, entry.topology_key, anti, required, self._source)
        if isinstance(entry, _WideTerm):
            term = _widened(term, entry, path)
        if self._strict:
            _check_names(entry, path)
        if not self._merge:
            return Template(term, path)
        return Template(
            term, path, tuple(entry.match_label_keys or ()), tuple(entry.mismatch_label_keys or ())
        )


def _check_names(entry: _Term, path: str) -> None:
    check_syntax("label key", entry.topology_key, f"{path}.topologyKey")
    for namespace in entry.namespaces or ():
        check_syntax("namespace name", namespace, f"{path}.namespaces")
    for key in entry.match_label_keys or ():
        check_syntax("label key", key, f"{path}.matchLabelKeys")
    for key in entry.mismatch_label_keys or ():
        check_syntax("label key", key, f"{path}.mismatchLabelKeys")
        if key in (entry.match_label_keys or ()):
            raise field_error(f"{path}.mismatchLabelKeys", f"{key} is in matchLabelKeys too")


def _widened(term: Term, entry: _WideTerm, path: str) -> Term:
    for field, value, anti in (
        ("maxPerDomain", entry.max_per_domain, True),
        ("minPerDomain", entry.min_per_domain, False),
        ("match", entry.match, False),
    ):
        if value is not None and not (term.required and term.anti == anti):
            kind = "anti-affinity" if anti else "affinity"
            raise field_error(f"{path}.{field}", f"belongs on a required {kind} term")
    limit = entry.max_per_domain
    out_of = 0
    if isinstance(limit, str):
        share = _SHARE.fullmatch(limit.replace(" ", ""))
        if share is None or int(share[1]) > int(share[2] or 100):
            problem = 'expected a whole number, a share from "1%" to "100%", or a fraction such as "1/3"'
            raise field_error(f"{path}.maxPerDomain", problem)
        limit = int(share[1])
        out_of = int(share[2] or 100)
    return replace(
        term,
        selection=replace(term.selection, ignore_terminating=entry.ignore_terminating),
        max_per_domain=limit,
        out_of=out_of,
        min_per_domain=entry.min_per_domain,
        match_all=entry.match == "all",
    )


def read_spec_rules(pod_affinity: Any, pod_anti_affinity: Any, *, merge: bool) -> Rules:
    """Never raises. `merge` is for a pod whose matchLabelKeys the API server has not merged."""
    rules = _Reader(SPEC, strict=False, merge=merge).rules(_Sections(pod_affinity, pod_anti_affinity), SPEC)
    size = sum(template.term.selection.size for template in rules.templates)
    if len(rules.templates) <= MAX_POD_TERMS and size <= MAX_POD_SELECTOR_SIZE:
        return rules
    binding = tuple(template for template in rules.templates if template.term.required and template.term.anti)
    return Rules(binding, rules.problems[:1], oversized=True)


def check_affinity(given: Any, path: str) -> None:
    """Refuses a manifest's `affinity` that has anything in it that would not become a rule."""
    affinity = convert(given, _Affinity, path, strict=True)
    read_node_affinity(affinity.node_affinity, f"{path}.nodeAffinity", strict=True)
    _Reader(SPEC, strict=True, merge=True).rules(affinity, path)


def read_wide_rules(given: Any, source: str, path: str) -> Rules:
    """All of it, or an InputError."""
    rules = _Reader(source, strict=True, merge=True).rules(convert(given, _Sections, path, strict=True), path)
    if len(rules.templates) > MAX_TERMS:
        raise field_error(path, f"more than {MAX_TERMS} terms")
    return rules


@lru_cache(maxsize=1024)
def _annotation(text: str, namespace: str, cross_namespace: bool) -> Rules:
    documents = json_or_yaml(text, max_expansion=MAX_ANNOTATION_BYTES)
    if len(documents) > 1:
        raise InputError("expected one YAML document")
    rules = read_wide_rules(documents[0] if documents else {}, ANNOTATION, "")
    if cross_namespace:
        return rules
    for template in rules.templates:
        selection = template.term.selection
        if selection.namespace_selector is not None or selection.namespaces - {namespace}:
            field = "namespaces" if selection.namespace_selector is None else "namespaceSelector"
            problem = "reaches beyond the pod's namespace, which needs --allow-cross-namespace-rules"
            raise field_error(f"{template.path}.{field}", problem)
    return rules


def read_annotation(text: str, namespace: str, *, cross_namespace: bool) -> Rules:
    """Never raises. A bad annotation gives no terms at all: half of it could mean something else."""
    try:
        if len(text.encode()) > MAX_ANNOTATION_BYTES:
            raise InputError(f"larger than {MAX_ANNOTATION_BYTES // 1024} KiB")
        return _annotation(text, namespace, cross_namespace)
    except InputError as error:
        return Rules(problems=(f"{ANNOTATION_PATH}: {error}",))
