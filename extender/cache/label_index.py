"""Finds the pods that a selection may select, through its rarest label or its namespaces."""

from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from typing import TypeVar

from extender.model.objects import Pod
from extender.model.selectors import Labels
from extender.model.terms import Selection

K = TypeVar("K")
# A dict with string keys takes a third of a set's memory.
Uids = dict[str, None]
_OPTIONS_WEIGHED = 8


def enter(postings: dict[K, Uids], key: K, uid: str) -> None:
    if key in postings:
        postings[key][uid] = None
    else:
        postings[key] = {uid: None}


def leave(postings: dict[K, Uids], key: K, uid: str) -> None:
    uids = postings[key]
    del uids[uid]
    if not uids:
        del postings[key]


def bump(counts: dict[K, int], key: K, change: int) -> None:
    """No zero stays, so the keys are the places that hold something."""
    if count := counts.get(key, 0) + change:
        counts[key] = count
    else:
        counts.pop(key, None)


def _size(postings: list[Uids]) -> int:
    return sum(map(len, postings))


class LabelIndex:
    def __init__(self, pods: Mapping[str, Pod], namespace_labels: Callable[[str], Labels]) -> None:
        self.deferred: set[str] = set()  # Keys that take no memory until a selector asks for them.
        self._pods = pods
        self.by_namespace: dict[str, Uids] = {}
        self._by_label: dict[str, dict[str, Uids]] = {}
        self._namespace_labels = namespace_labels

    def add(self, pod: Pod) -> None:
        enter(self.by_namespace, pod.namespace, pod.uid)
        for key, value in pod.labels.items():
            if key not in self.deferred:
                enter(self._by_label.setdefault(key, {}), value, pod.uid)

    def remove(self, pod: Pod) -> None:
        leave(self.by_namespace, pod.namespace, pod.uid)
        for key, value in pod.labels.items():
            if key not in self.deferred:
                leave(self._by_label[key], value, pod.uid)
                if not self._by_label[key]:
                    del self._by_label[key]

    def _by_value(self, key: str) -> dict[str, Uids]:
        if key in self.deferred:
            self.deferred.remove(key)
            for uid, pod in self._pods.items():
                if key in pod.labels:
                    enter(self._by_label.setdefault(key, {}), pod.labels[key], uid)
        return self._by_label.get(key, {})

    def _in_covered_namespaces(self, selection: Selection) -> list[Uids]:
        covered = (name for name in self.by_namespace if selection.covers(name, self._namespace_labels(name)))
        return [self.by_namespace[name] for name in covered]

    def candidates(self, selections: Iterable[Selection]) -> Iterable[str]:
        """Every pod that all the selections select, once each, among some that they do not."""
        options: list[list[Uids]] = []
        for selection in selections:
            if selection.selector is None:
                return ()
            for requirement in selection.selector.requirements:
                if requirement.operator == "In":
                    by_value = self._by_value(requirement.key)
                    options.append([by_value.get(value, {}) for value in requirement.values])
                elif requirement.operator == "Exists":
                    options.append(list(self._by_value(requirement.key).values()))
            if selection.namespace_selector is None:
                options.append([self.by_namespace.get(name, {}) for name in selection.namespaces])
                continue
            # To match every namespace pays only if the labels leave more pods than there are namespaces.
            if all(_size(postings) > len(self.by_namespace) for postings in options[-_OPTIONS_WEIGHED:]):
                options.append(self._in_covered_namespaces(selection))
        return chain.from_iterable(min(options, key=_size))
