"""Tells a change of a pod's labels that no forecast could notice."""

from collections.abc import Iterator

from extender.cache.cluster import Cache, Relabelling
from extender.model.selectors import Selector

# The keys that the simulator itself reads contain one of these.
_KNOWN = ("kubernetes.io/", "cnpg.io/", "strimzi.io/", "affinity-extender/", "-hash", "k8s-app", "role")


def _selectors(cache: Cache) -> Iterator[Selector | None]:
    kinds = {(pod.terms, pod.needs.spread) for pod in cache.pods.values()}
    for terms, spreads in kinds:
        yield from (term.selection.selector for term in terms)
        yield from (spread.selector for spread in spreads)
    yield from (entry.applies_to.selector for entry in cache.policy.entries)
    yield from (entry.applies_to.selector for entry in cache.policy.minimums)
    for objects in cache.objects.by_kind.values():
        for value in objects.values():
            yield getattr(value, "selector", None)
            yield from (webhook.object_selector for webhook in getattr(value, "webhooks", ()))


class LabelsRead:
    def __init__(self, cache: Cache) -> None:
        self._values: dict[str, set[str]] = {}
        self._any_value = {
            key for pod in cache.pods.values() for each in pod.needs.spread for key in each.match_label_keys
        }
        for selector in filter(None, _selectors(cache)):
            for requirement in selector.requirements:
                if requirement.operator in ("In", "NotIn"):
                    self._values.setdefault(requirement.key, set()).update(requirement.values)
                else:
                    self._any_value.add(requirement.key)

    def notices(self, relabelling: Relabelling) -> bool:
        for key, value in relabelling:
            is_selected_by = key in self._any_value or value in self._values.get(key, ())
            if is_selected_by or any(part in key for part in _KNOWN):
                return True
        return False
