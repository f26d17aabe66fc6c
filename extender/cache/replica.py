"""A second cache that follows the first, so that a report can take its time over a state that stands still.

The two share their immutable objects, so the replica costs only an index.
"""

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

from extender.cache.cluster import Cache
from extender.cache.objects import Key
from extender.model.objects import Namespace, Pod
from extender.model.policy import Policy

_DEFERRED_KEYS = 32  # Each can cost one scan of the pods.


class Changes(NamedTuple):
    by_kind: dict[str, dict[Any, Any]]  # The latest version of each object, or None for one that is gone.
    policy: Policy
    holds: dict[str, Pod]
    kinds: tuple[str, ...]
    withheld: dict[str, str]
    unreadable: dict[tuple[str, Key], str]
    checked: set[str]
    taken_at: int
    shows_pod_security: bool
    cut_down: str


def _changes(source: Cache, by_kind: dict[str, dict[Any, Any]]) -> Changes:
    objects = source.objects
    return Changes(
        by_kind,
        source.policy,
        source.holds.copy(),
        tuple(objects.by_kind),
        objects.withheld,
        dict(objects.unreadable),
        objects.checked,
        objects.taken_at,
        objects.shows_pod_security,
        objects.cut_down,
    )


def everything(source: Cache) -> Changes:
    core: dict[str, Any] = {"Namespace": source.namespaces, "Node": source.topology.nodes, "Pod": source.pods}
    return _changes(source, {kind: held.copy() for kind, held in (core | source.objects.by_kind).items()})


def take_changes(source: Cache) -> Changes:
    """Everything since the last call. Only the first call costs more than a constant."""
    changes = everything(source) if source.journal is None else _changes(source, source.journal)
    source.journal = {"Namespace": {}, "Node": {}, "Pod": {}}
    return changes


def _go_on() -> None:
    """Nobody waits for the processor."""


def apply_changes(replica: Cache, changes: Changes, pause: Callable[[], None] = _go_on) -> None:
    replica.policy = changes.policy
    replica.holds = changes.holds
    replica.objects.withheld = dict(changes.withheld)
    replica.objects.unreadable = dict(changes.unreadable)
    replica.objects.checked = set(changes.checked)
    replica.objects.taken_at = changes.taken_at
    replica.objects.shows_pod_security = changes.shows_pod_security
    replica.objects.cut_down = changes.cut_down
    if not replica.pods:  # The commonest labels are most of an index, and selectors read few of them.
        keys = Counter(key for pod in changes.by_kind["Pod"].values() if pod for key in pod.labels)
        replica.labels.deferred = {key for key, _ in keys.most_common(_DEFERRED_KEYS)}
    for kind in changes.kinds:
        replica.objects.declare(kind)
    for kind, changed in changes.by_kind.items():
        for key, value in changed.items():
            pause()
            if value is None:
                replica.remove(kind, key)
            else:
                replica.put(kind, Namespace(key, value) if kind == "Namespace" else value)
