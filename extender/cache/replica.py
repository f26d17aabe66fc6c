"""A second cache that follows the first, so that a report can take its time over a state that stands still.

The two share their immutable objects, so the replica costs only an index.
"""

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

from extender.cache.cluster import Cache
from extender.cache.objects import Objects
from extender.model.objects import Namespace, Pod
from extender.model.policy import Policy

_DEFERRED_KEYS = 32  # Each can cost one scan of the pods.


class Changes(NamedTuple):
    by_kind: dict[str, dict[Any, Any]]  # The latest version of each object, or None for one that is gone.
    policy: Policy
    holds: dict[str, Pod]
    objects: Objects  # It is empty, and says what the source knows of its input.


def _changes(source: Cache, by_kind: dict[str, dict[Any, Any]]) -> Changes:
    objects = Objects()
    objects.learn_from(source.objects)
    return Changes(by_kind, source.policy, source.holds.copy(), objects)


def everything(source: Cache) -> Changes:
    core: dict[str, Any] = {"Namespace": source.namespaces, "Node": source.topology.nodes, "Pod": source.pods}
    return _changes(source, {kind: held.copy() for kind, held in (core | source.objects.by_kind).items()})


def take_changes(source: Cache) -> Changes:
    """Everything since the last call. Only the first call costs more than a constant."""
    changes = everything(source) if source.journal is None else _changes(source, source.journal)
    source.journal = {"Namespace": {}, "Node": {}, "Pod": {}}
    return changes


def apply_changes(replica: Cache, changes: Changes, pause: Callable[[], None] = lambda: None) -> None:
    replica.policy = changes.policy
    replica.holds = changes.holds
    replica.objects.learn_from(changes.objects)
    if not replica.pods:  # The commonest labels are most of an index, and selectors read few of them.
        keys = Counter(key for pod in changes.by_kind["Pod"].values() if pod for key in pod.labels)
        replica.labels.deferred = {key for key, _ in keys.most_common(_DEFERRED_KEYS)}
    for kind, changed in changes.by_kind.items():
        for key, value in changed.items():
            pause()
            if value is None:
                replica.remove(kind, key)
            else:
                replica.put(kind, Namespace(key, value) if kind == "Namespace" else value)
