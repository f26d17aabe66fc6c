"""The nodes that a pod could use, so that a nearly full or cordoned cluster is not searched node by node."""

from msgspec import Struct

from extender.engine.fit import nodes
from extender.model.needs import Toleration
from extender.model.objects import Pod
from extender.model.quantities import Amounts
from extender.simulator.core.cluster import Cluster


class _Usable(Struct):
    names: set[str]
    changes_seen: int


class RoomIndex:
    """It follows the store's changes, so it must not be asked while the cache supposes something."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._usable: dict[tuple[Amounts, tuple[Toleration, ...]], _Usable] = {}

    def has_room(self, name: str, requests: Amounts) -> bool:
        node = self._cluster.nodes.get(name)
        if node is None or node.allocatable is None:
            return node is not None
        requested = self._cluster.cache.requested.get(name, {})
        for resource, asked in requests:
            size = node.allocatable.get(resource)
            if size is None and resource == "pods":
                continue
            if asked > (size or 0) - requested.get(resource, 0):
                return False
        return True

    def _is_usable(self, name: str, pod: Pod) -> bool:
        if not self.has_room(name, pod.needs.requests):
            return False
        return nodes.closed_to(pod.constraints, self._cluster.nodes[name]) is None

    def nodes_for(self, pod: Pod) -> set[str]:
        """Those with room, whose cordon and taints the pod tolerates. Nominated pods are not counted.

        It is good until the next change.
        """
        changes = self._cluster.room_changes
        key = pod.needs.requests, pod.constraints.tolerations
        usable = self._usable.get(key)
        if usable is None or len(changes) - usable.changes_seen > 4 * len(self._cluster.nodes):
            usable = _Usable(set(), len(changes))
            self._usable[key] = usable
            changed = set(self._cluster.nodes)
        else:
            changed = set(changes[usable.changes_seen :])
            usable.changes_seen = len(changes)
        for name in changed:
            if self._is_usable(name, pod):
                usable.names.add(name)
            else:
                usable.names.discard(name)
        return usable.names
