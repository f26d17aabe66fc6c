"""Finds the selections that may select a pod, through one label that each of them requires."""

from collections.abc import Hashable
from typing import Generic, TypeVar

from extender.model.objects import Pod
from extender.model.terms import Selection

T = TypeVar("T", bound=Hashable)
# A namespace, a label's key and its value. None stands for a key or a value that is not required.
_Place = tuple[str, str | None, str | None]
_ANY_NAMESPACE = ""
_MAX_PLACES = 64  # For each of namespaces and values, so that an item never costs their product.


class SelectionIndex(Generic[T]):
    def __init__(self) -> None:
        self._shelves: dict[str, dict[str | None, dict[str | None, dict[T, None]]]] = {}
        self._places: dict[T, list[_Place]] = {}

    def add(self, item: T, selection: Selection) -> None:
        places = self._best_places(selection)
        self._places[item] = places
        for namespace, key, value in places:
            by_value = self._shelves.setdefault(namespace, {}).setdefault(key, {})
            by_value.setdefault(value, {})[item] = None

    def remove(self, item: T) -> None:
        for namespace, key, value in self._places.pop(item):
            by_key = self._shelves[namespace]
            del by_key[key][value][item]
            if not by_key[key][value]:
                del by_key[key][value]
            if not by_key[key]:
                del by_key[key]
            if not by_key:
                del self._shelves[namespace]

    def candidates(self, pod: Pod) -> list[T]:
        """Every item whose selection selects the pod, once each, among some that do not."""
        found: list[T] = []
        for namespace in (pod.namespace, _ANY_NAMESPACE):
            if by_key := self._shelves.get(namespace):
                if None in by_key:
                    found += by_key[None][None]
                for key in pod.labels:
                    if by_value := by_key.get(key):
                        found += by_value.get(None, ())
                        found += by_value.get(pod.labels[key], ())
        return found

    def _best_places(self, selection: Selection) -> list[_Place]:
        if selection.selector is None:
            return []
        open_ended = selection.namespace_selector is not None or len(selection.namespaces) > _MAX_PLACES
        namespaces = {_ANY_NAMESPACE} if open_ended else selection.namespaces - {_ANY_NAMESPACE}
        required = [each for each in selection.selector.requirements if each.operator in ("In", "Exists")]
        required.sort(key=lambda requirement: requirement.operator == "Exists")
        options: list[list[_Place]] = []
        for requirement in required[:8]:
            values = requirement.values if 0 < len(requirement.values) <= _MAX_PLACES else (None,)
            options.append(
                [(namespace, requirement.key, value) for namespace in namespaces for value in values]
            )
        # The least crowded label, or `managed-by: Helm` would put every term on one shelf.
        return min(options, key=self._crowding, default=[(namespace, None, None) for namespace in namespaces])

    def _crowding(self, places: list[_Place]) -> int:
        shelves = self._shelves
        return sum(
            len(shelves.get(namespace, {}).get(key, {}).get(value, ())) for namespace, key, value in places
        )
