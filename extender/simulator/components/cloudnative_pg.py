"""CloudNativePG's switch-over and failover, as its documentation describes them.

When the primary's node is cordoned or lost, the operator promotes a ready replica on a schedulable node. The
primary's budget and the -rw Service select by role, so they follow.
"""

from functools import partial

from msgspec.structs import replace

from extender.model.objects import Pod
from extender.simulator.apiserver.server import ApiServer
from extender.simulator.core import log
from extender.simulator.core.chooser import Chooser
from extender.simulator.core.groups import Group
from extender.simulator.core.owners import ROLE_LABELS, is_primary
from extender.simulator.simulator import Simulator

_SWITCH_OVER = 10  # Seconds. The documentation gives no figure.
_FAILOVER = 60  # The node must first be seen to be lost.
_RETRY = 5


def _in_role(pod: Pod, role: str) -> Pod:
    labels = {key: role if key in ROLE_LABELS else value for key, value in pod.labels.items()}
    return replace(pod, labels=labels)


class CloudNativePg:
    def __init__(self, simulator: Simulator, api: ApiServer, chooser: Chooser) -> None:
        self._dependencies = simulator.dependencies
        self._api = api
        self._clock = api.clock
        self._cluster = api.cluster
        self._chooser = chooser
        api.watch(log.NodeEvent, self._node_changed)
        api.watch(log.Created, self._created)

    def _node_changed(self, event: log.NodeEvent) -> None:
        node = event.new
        if node is None or not (node.cordoned or node.is_down):
            return
        for pod in self._cluster.cache.on_node(node.name):
            if is_primary(pod):
                seconds = _FAILOVER if node.is_down else _SWITCH_OVER
                self._clock.after(seconds, partial(self._switch_over, self._cluster.group_of(pod)))

    def _created(self, event: log.Created) -> None:
        """A former primary comes back as a replica."""
        if is_primary(event.pod) and sum(map(is_primary, event.group.pods.values())) > 1:
            self._api.update(_in_role(event.pod, "replica"))

    def _can_serve(self, pod: Pod) -> bool:
        node = self._cluster.nodes.get(pod.node)
        return pod.healthy and node is not None and not node.cordoned

    def _switch_over(self, group: Group) -> None:
        pods = sorted(group.pods.values(), key=str)
        primaries = list(filter(is_primary, pods))
        if any(map(self._can_serve, primaries)):
            return
        replicas = list(filter(self._can_serve, pods))
        away = self._dependencies.operator_away(group) or self._dependencies.control_plane_away("")
        if away or not replicas:
            self._clock.retry(self._clock.every(_RETRY), partial(self._switch_over, group))
            return
        successor = self._chooser.pick(replicas)
        self._api.update(_in_role(successor, "primary"))
        for primary in primaries:
            self._api.update(_in_role(primary, "replica"))
        self._api.note(successor, "CloudNativePG switches the primary over, which cuts its connections.")
