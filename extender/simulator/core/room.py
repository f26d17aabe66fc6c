"""The nodes that have room for some requests, so that a nearly full cluster is not searched node by node."""

from dataclasses import dataclass

from extender.model.quantities import Amounts
from extender.simulator.core.cluster import Cluster


@dataclass(slots=True)
class _Roomy:
    names: set[str]
    changes_seen: int


class RoomIndex:
    """It follows the store's changes, so it must not be asked while the cache supposes something."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._by_requests: dict[Amounts, _Roomy] = {}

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

    def nodes_for(self, requests: Amounts) -> set[str]:
        """It is good until the next change. Nominated pods are not counted."""
        changes = self._cluster.room_changes
        roomy = self._by_requests.get(requests)
        if roomy is None or len(changes) - roomy.changes_seen > 4 * len(self._cluster.nodes):
            roomy = _Roomy(set(), len(changes))
            self._by_requests[requests] = roomy
            changed = set(self._cluster.nodes)
        else:
            changed = set(changes[roomy.changes_seen :])
            roomy.changes_seen = len(changes)
        for name in changed:
            if self.has_room(name, requests):
                roomy.names.add(name)
            else:
                roomy.names.discard(name)
        return roomy.names
