"""Finds the selections that may select a pod, through one label that each of them requires."""

from collections.abc import Hashable
from typing import Generic, TypeVar

from extender.model.objects import Pod
from extender.model.terms import Selection

T = TypeVar("T", bound=Hashable)
_Anchor = tuple[str, str] | str | None  # A label, a label key, or None when the selector requires neither.
_ANY_NAMESPACE = ""
_MAX_PLACES = 64  # For each of namespaces and values, so that an item never costs their product.


class SelectionIndex(Generic[T]):
    def __init__(self) -> None:
        self._shelves: dict[str, dict[_Anchor, dict[T, None]]] = {}
        self._places: dict[T, list[tuple[str, _Anchor]]] = {}

    def add(self, item: T, selection: Selection) -> None:
        places = self._places[item] = self._best_places(selection)
        for namespace, anchor in places:
            self._shelves.setdefault(namespace, {}).setdefault(anchor, {})[item] = None

    def remove(self, item: T) -> None:
        for namespace, anchor in self._places.pop(item):
            shelf = self._shelves[namespace]
            del shelf[anchor][item]
            if not shelf[anchor]:
                del shelf[anchor]
            if not shelf:
                del self._shelves[namespace]

    def candidates(self, pod: Pod) -> list[T]:
        """Every item whose selection selects the pod, once each, among some that do not."""
        found: list[T] = []
        for namespace in (pod.namespace, _ANY_NAMESPACE):
            if shelf := self._shelves.get(namespace):
                for anchor in (None, *pod.labels, *pod.labels.items()):
                    if anchor in shelf:
                        found += shelf[anchor]
        return found

    def _best_places(self, selection: Selection) -> list[tuple[str, _Anchor]]:
        if selection.selector is None:
            return []
        open_ended = selection.namespace_selector is not None or len(selection.namespaces) > _MAX_PLACES
        namespaces = {_ANY_NAMESPACE} if open_ended else selection.namespaces - {_ANY_NAMESPACE}
        required = [each for each in selection.selector.requirements if each.operator in ("In", "Exists")]
        required.sort(key=lambda each: each.operator == "Exists")
        options: list[list[tuple[str, _Anchor]]] = [
            [(namespace, (each.key, value)) for namespace in namespaces for value in each.values]
            if 0 < len(each.values) <= _MAX_PLACES
            else [(namespace, each.key) for namespace in namespaces]
            for each in required[:8]
        ]
        # The least crowded label, or `managed-by: Helm` would put every term on one shelf.
        return min(options, key=self._crowding, default=[(namespace, None) for namespace in namespaces])

    def _crowding(self, places: list[tuple[str, _Anchor]]) -> int:
        return sum(len(self._shelves.get(namespace, {}).get(anchor, ())) for namespace, anchor in places)
