"""A pod reader for the server, which meets one pending pod in the watch, in filter, and again once bound."""

from typing import NamedTuple

from msgspec.structs import replace

from extender.model.objects import Pod
from extender.readers.pods.objects import Decoded, PodReader, WirePod

_MOST_PODS = 2048
_MOST_BYTES = 16 * 1024


class _Seen(NamedTuple):
    wire: WirePod
    pod: Pod


def _is_only_bound(before: WirePod, now: WirePod) -> bool:
    """Whether the pod has changed by nothing but its Binding."""
    if not (before.metadata and before.status and now.metadata and now.spec and now.status):
        return False
    if any(condition.type != "PodScheduled" for condition in before.status.conditions or ()):
        return False
    if any(condition.type != "PodScheduled" for condition in now.status.conditions or ()):
        return False
    unbound = WirePod(
        replace(now.metadata, resource_version=before.metadata.resource_version),
        replace(now.spec, node_name=None),
        replace(now.status, conditions=before.status.conditions),
    )
    return bool(now.spec.node_name) and unbound == before


class RememberingReader(PodReader):
    """It compares every field that a placement depends on, so no claimed version can mislead it."""

    def __init__(self, *, allow_cross_namespace_rules: bool = False) -> None:
        super().__init__(allow_cross_namespace_rules=allow_cross_namespace_rules)
        self._pending: dict[str, _Seen] = {}  # By UID. Threads share it, so each use is a single step.

    def _pod_of(self, decoded: Decoded, namespace: str, *, exact: bool) -> Pod:
        wire = decoded.wire
        if decoded.problems or decoded.notes or not (wire.metadata and wire.metadata.namespace):
            return super()._pod_of(decoded, namespace, exact=exact)
        uid = wire.metadata.uid or ""
        if seen := self._pending.pop(uid, None):
            if seen.wire == wire:
                self._pending[uid] = seen
                return seen.pod
            if wire.spec and _is_only_bound(seen.wire, wire):
                return seen.pod.bound_to(wire.spec.node_name or "")
        pod = super()._pod_of(decoded, namespace, exact=exact)
        # An item of a list is `Raw`, and would keep its whole page in memory.
        is_small = isinstance(decoded.data, bytes) and len(decoded.data) <= _MOST_BYTES
        if uid and is_small and not pod.node and not pod.problems:
            if len(self._pending) >= _MOST_PODS:
                self._pending.clear()
            self._pending[uid] = _Seen(wire, pod)
        return pod
