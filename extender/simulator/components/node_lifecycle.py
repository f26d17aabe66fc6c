"""The node lifecycle and taint eviction controllers, with kube-controller-manager's defaults."""

from collections import deque
from functools import partial

from msgspec.structs import replace

from extender.engine.fit.nodes import tolerates
from extender.model.objects import UNREACHABLE, ZONE, Node, Pod, Taint
from extender.simulator.apiserver.server import ApiServer
from extender.simulator.core import log
from extender.simulator.core.causes import Cause, EvictionsSuspended, NeverEvicted
from extender.simulator.core.chooser import Chooser
from extender.simulator.simulator import Simulator

NOTICED_AFTER = 50
_DEFAULT_TOLERATION = 300  # Admission gives it to every pod that states none.
_BETWEEN_TAINTS = 10
_BETWEEN_TAINTS_WHEN_DISRUPTED = 100
_LARGE_ZONE = 50
_FEW_UNREADY = 2  # So many never count as the disruption of a zone.
_UNHEALTHY_SHARE = 0.55
_MONITOR_PERIOD = 5
_EXCLUDED = "node.kubernetes.io/exclude-disruption"
_EVICTING = Taint(UNREACHABLE, effect="NoExecute")


def _tolerated_for(pod: Pod) -> int | None:
    """None is for ever. The first toleration that matches is the one that counts."""
    for toleration in pod.constraints.tolerations:
        if tolerates(toleration, _EVICTING):
            return toleration.seconds
    return _DEFAULT_TOLERATION


class NodeLifecycle:
    def __init__(self, simulator: Simulator, api: ApiServer, chooser: Chooser) -> None:
        self._dependencies = simulator.dependencies
        self._api = api
        self._clock = api.clock
        self._cluster = api.cluster
        self._chooser = chooser
        self._untainted: dict[str | None, deque[str]] = {}  # The lost nodes of each zone.
        self._counts: dict[str | None, tuple[int, int]] = {}  # Each zone's unready nodes, and all its nodes.
        api.watch(log.NodeEvent, self._node_changed)

    def _node_changed(self, event: log.NodeEvent) -> None:
        old = event.old
        new = event.new
        if old and new and old.is_down == new.is_down:
            return
        self._counts.clear()
        if old and new and new.is_down:
            zone = new.labels.get(ZONE)
            if not self._untainted.get(zone):
                self._clock.after(NOTICED_AFTER, partial(self._notice, zone))
            self._untainted.setdefault(zone, deque()).append(new.name)

    def _notice(self, zone: str | None) -> None:
        self._untainted[zone] = deque(self._chooser.ordered(list(self._untainted[zone])))
        self._taint_next(zone)

    def _count(self, zone: str | None) -> tuple[int, int]:
        if zone not in self._counts:
            nodes = self._cluster.nodes
            if zone is None:
                names = nodes.keys() - self._cluster.cache.topology.domain_of(ZONE).keys()
            else:
                names = set(self._cluster.cache.topology.domains(ZONE).get(zone, ()))
            counted = [nodes[name] for name in names if _EXCLUDED not in nodes[name].labels]
            self._counts[zone] = sum(node.is_down for node in counted), len(counted)
        return self._counts[zone]

    def _seconds_between_taints(self, zone: str | None) -> int | Cause:
        """Or why no node of the zone is tainted."""
        if away := self._dependencies.control_plane_away("kube-controller-manager"):
            return away
        down = len(self._cluster.cache.topology.down)
        if down == len(self._cluster.nodes):
            return EvictionsSuspended("every node is unready")
        if down <= _FEW_UNREADY:
            return _BETWEEN_TAINTS
        unready, size = self._count(zone)
        if unready <= _FEW_UNREADY or unready == size or unready < _UNHEALTHY_SHARE * size:
            return _BETWEEN_TAINTS
        if size > _LARGE_ZONE:
            return _BETWEEN_TAINTS_WHEN_DISRUPTED
        where = f"zone {zone}" if zone else "the cluster"
        return EvictionsSuspended(f"{unready} of the {size} nodes of {where} are unready")

    def _taint_next(self, zone: str | None) -> None:
        waiting = self._untainted[zone]
        while waiting and waiting[0] not in self._cluster.nodes:
            waiting.popleft()
        if not waiting:
            return
        seconds = self._seconds_between_taints(zone)
        if isinstance(seconds, Cause):
            for name in waiting:
                self._leave(self._cluster.cache.on_node(name), seconds)
            self._clock.retry(self._clock.every(_MONITOR_PERIOD), partial(self._taint_next, zone))
            return
        self._taint(self._cluster.nodes[waiting.popleft()])
        if waiting:
            self._clock.after(seconds, partial(self._taint_next, zone))

    def _leave(self, pods: list[Pod], cause: Cause) -> None:
        for pod in pods:
            group = self._cluster.group_of(pod)
            if not (group.belongs_to_nodes or pod.deletion_timestamp):
                self._api.log.append(log.Stuck(self._clock.now, group, pod, cause))

    def _taint(self, node: Node) -> None:
        if _EVICTING not in node.taints:
            self._api.put_node(replace(node, taints=(*node.taints, _EVICTING)))
        by_delay: dict[int, list[str]] = {}
        for pod in sorted(self._cluster.cache.on_node(node.name), key=str):
            seconds = _tolerated_for(pod)
            if seconds is None:
                self._leave([pod], NeverEvicted())
            elif not self._cluster.group_of(pod).belongs_to_nodes:
                by_delay.setdefault(max(seconds, 0), []).append(pod.uid)
        for seconds, uids in by_delay.items():
            self._clock.after(seconds, partial(self._evict, uids))

    def _evict(self, uids: list[str]) -> None:
        for pod in self._cluster.cache.known(uids):
            self._api.delete(pod, is_disruption=True)
