"""The filters in kube-scheduler's order: a node gets the reason of the first that it fails."""

from collections.abc import Sequence

from extender.cache.cluster import Cache
from extender.engine.fit import attachments, nodes, ports, resources, spread
from extender.engine.fit.failed_filter import FailedFilter
from extender.engine.fit.volumes import Volumes
from extender.model.objects import Node, Pod
from extender.model.storage import CSI_NODE


class Fit:
    """For a pod that is not counted on a node. It is good until the next change to the cache."""

    def __init__(self, cache: Cache, pod: Pod) -> None:
        self._cache = cache
        self._pod = pod
        self.volumes = Volumes(cache, pod) if pod.claims else None
        self.nowhere = self.volumes.nowhere if self.volumes else None
        self.bound_volumes = [volume for _, volume in self.volumes.bound] if self.volumes else []
        self.skews = spread.skews(cache, pod) if pod.needs.spread else []
        prepared = (
            ports.prepare(cache, pod),
            resources.prepare(cache, pod),
            attachments.prepare_disks(cache, pod),
            attachments.prepare_drivers(cache, pod),
            attachments.prepare_limits(cache, pod),
            self.volumes.check if self.volumes else None,
            spread.prepare(self.skews),
        )
        self._filters = [prepared_filter for prepared_filter in prepared if prepared_filter]

    def _nominated(self, node: Node) -> Sequence[Pod]:
        uids = self._cache.nominated.get(node.name)
        if not uids:
            return ()
        return [other for other in self._cache.known(uids) if not other.node and other.outranks(self._pod)]

    def failed_filter(self, node: Node) -> FailedFilter | None:
        if found := self.nowhere or nodes.failed_filter(self._pod.constraints, node):
            return found
        nominated = self._nominated(node) if self._cache.nominated else ()
        for check in self._filters:
            if found := check(node, nominated):
                return found
        return None

    def not_judged(self) -> list[str]:
        """What could keep the pod off any node, and is not modelled or not in the input."""
        found = [*self._pod.needs.not_judged]
        if self.volumes:
            found += self.volumes.not_judged
        return list(dict.fromkeys(found))

    def all_not_judged(self) -> list[str]:
        """With what concerns only some nodes."""
        found = self.not_judged()
        if any(volume.driver for volume in self.bound_volumes) and not self._cache.objects.knows(CSI_NODE):
            found.append("Volume attach limits are not judged: csinodes are not in the input.")
        if len(self._pod.needs.requests) > 1:
            unsized = sum(node.allocatable is None for node in self._cache.topology.nodes.values())
            if unsized:
                found.append(f"Resources are not judged on {unsized} node(s) with no status.allocatable.")
        return found
