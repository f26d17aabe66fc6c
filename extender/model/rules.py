"""Terms as they are written, before they belong to a pod."""

from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from extender.model.selectors import Labels
from extender.model.terms import Term


class Template(Struct, frozen=True, gc=False):
    term: Term
    path: str
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()

    def for_owner(self, namespace: str, labels: Labels) -> Term:
        selection = self.term.selection
        if not selection.namespaces and selection.namespace_selector is None:
            selection = replace(selection, namespaces=frozenset({namespace}))
        if selection.selector is not None:
            selector = selection.selector.with_own("In", self.match_label_keys, labels)
            selector = selector.with_own("NotIn", self.mismatch_label_keys, labels)
            selection = replace(selection, selector=selector)
        absent = tuple(key for key in self.match_label_keys if key not in labels)
        return replace(self.term, selection=selection, absent_keys=absent)


class Rules(Struct, frozen=True, cache_hash=True, gc=False):
    templates: tuple[Template, ...] = ()
    problems: tuple[str, ...] = ()
    oversized: bool = False

    def terms(self, namespace: str, labels: Labels) -> tuple[Term, ...]:
        """The terms of a pod that carries these rules. Replicas share one tuple."""
        if not self.templates:
            return ()
        keys = [key for each in self.templates for key in each.match_label_keys + each.mismatch_label_keys]
        used = [(key, labels[key]) for key in keys if key in labels]
        return (_few_terms if self.oversized else _many_terms)(self, namespace, tuple(used))


def _terms(rules: Rules, namespace: str, labels: tuple[tuple[str, str], ...]) -> tuple[Term, ...]:
    own = dict(labels)
    return tuple(template.for_owner(namespace, own) for template in rules.templates)


_many_terms = lru_cache(maxsize=4096)(_terms)
_few_terms = lru_cache(maxsize=8)(_terms)
