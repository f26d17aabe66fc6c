"""Finds the selections that may select a pod, through one label that each of them requires."""

from collections.abc import Hashable
from typing import Generic, TypeVar

from extender.model.objects import Pod
from extender.model.terms import Selection

T = TypeVar("T", bound=Hashable)
_Anchor = tuple[str, str] | None  # None: the selector requires no particular label.
_ANY_NAMESPACE = ""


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
                for anchor in (None, *pod.labels.items()):
                    if anchor in shelf:
                        found += shelf[anchor]
        return found

    def _best_places(self, selection: Selection) -> list[tuple[str, _Anchor]]:
        if selection.selector is None:
            return []
        open_ended = selection.namespace_selector is not None
        namespaces = {_ANY_NAMESPACE} if open_ended else selection.namespaces - {_ANY_NAMESPACE}
        options: list[list[tuple[str, _Anchor]]] = [
            [(namespace, (each.key, value)) for namespace in namespaces for value in each.values]
            for each in selection.selector.requirements
            if each.operator == "In"
        ]
        # The least crowded label, or `managed-by: Helm` would put every term on one shelf.
        return min(options, key=self._crowding, default=[(namespace, None) for namespace in namespaces])

    def _crowding(self, places: list[tuple[str, _Anchor]]) -> int:
        return sum(len(self._shelves.get(namespace, {}).get(anchor, ())) for namespace, anchor in places)
