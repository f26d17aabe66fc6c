"""Counts "all but these" as a difference, so that selectors which exclude different pods share one scan."""

from collections.abc import Mapping
from functools import lru_cache

from msgspec.structs import replace

from extender.cache.label_index import bump
from extender.cache.tallies import Selections, Tally
from extender.model.selectors import EVERYTHING, Requirement, Selector
from extender.model.terms import NAMESPACE_NAME, Selection

_OPPOSITE = {"NotIn": "In", "DoesNotExist": "Exists"}
_MAX_NEGATIONS = 4


def _excluded_namespaces(selection: Selection) -> frozenset[str]:
    requirements = (selection.namespace_selector or EVERYTHING).requirements
    if any((each.key, each.operator) != (NAMESPACE_NAME, "NotIn") for each in requirements):
        return frozenset()
    return frozenset(name for each in requirements for name in each.values) - selection.namespaces


@lru_cache(maxsize=4096)
def split(selections: Selections) -> tuple[Selections, ...]:
    """A wider selection, and then disjoint parts of it that together are all that it selects too many."""
    selection = selections[0]
    if len(selections) > 1 or selection.selector is None:
        return (selections,)
    requirements = selection.selector.requirements
    negations = [requirement for requirement in requirements if requirement.operator in _OPPOSITE]
    kept = [requirement for requirement in requirements if requirement.operator not in _OPPOSITE]
    if len(negations) > _MAX_NEGATIONS or any(requirement.operator == "In" for requirement in kept):
        return (selections,)
    wide = replace(selection, selector=Selector.of(kept))
    parts = [wide]
    if excluded := _excluded_namespaces(selection):
        parts = [
            replace(wide, namespaces=frozenset(), namespace_selector=EVERYTHING),
            replace(wide, namespaces=excluded, namespace_selector=None),
        ]
    for negation in negations:
        opposite = Requirement(negation.key, _OPPOSITE[negation.operator], negation.values)
        parts.append(replace(selection, selector=Selector.of([*kept, opposite])))
        kept.append(negation)
    return tuple((part,) for part in parts)


def _less(whole: Mapping[str, int], parts: list[Mapping[str, int]]) -> Mapping[str, int]:
    if not any(parts):
        return whole
    rest = dict(whole)
    for part in parts:
        for key, count in part.items():
            bump(rest, key, -count)
    return rest


class Difference:
    """Reads like a Tally."""

    def __init__(self, whole: Tally, parts: list[Tally]) -> None:
        self._whole = whole
        self._parts = parts
        self.counted = whole.counted - sum(part.counted for part in parts)
        self.total = whole.total - sum(part.total for part in parts)

    @property
    def by_node(self) -> Mapping[str, int]:
        return _less(self._whole.by_node, [part.by_node for part in self._parts])

    def counts(self, key: str) -> Mapping[str, int]:
        return _less(self._whole.counts(key), [part.counts(key) for part in self._parts])
