"""Nodes fail. Their pods stop serving at once, and the rest is up to the node lifecycle controller."""

from collections.abc import Iterator

from msgspec.structs import replace

from extender.model.objects import UNREACHABLE, Taint
from extender.simulator.actions.action import Action, Ending
from extender.simulator.actions.filters import local_data_notes
from extender.simulator.core import log
from extender.simulator.play import Play

_UNREACHABLE = Taint(UNREACHABLE, effect="NoSchedule")
# The cloud's controller waits for the node to be unready, and the garbage collector 40 s more for its pods.
_DELETED_AFTER = 100
_DELETED_LATE = 900


class Lose(Action, frozen=True):
    deleted: bool = False  # The Node objects are removed too.

    verb = "lose"
    evicts = False

    def _fail(self, play: Play, name: str) -> None:
        cluster = play.cluster
        node = cluster.nodes[name]
        taints = node.taints if _UNREACHABLE in node.taints else (*node.taints, _UNREACHABLE)
        play.api.put_node(replace(node, taints=taints, unready=True))
        for pod in sorted(cluster.cache.on_node(name), key=str):
            if pod.deletion_timestamp:
                continue
            group = cluster.group_of(pod)
            if not group.belongs_to_nodes:
                play.log.append(log.MustLeave(play.clock.now, group, pod))
                play.api.note(pod, *local_data_notes(pod, node_goes=self.deleted))
            play.api.update(replace(pod, ready=False, unready=True))

    def perform(self, play: Play) -> Iterator[Ending]:
        clock = play.clock
        for name in self.nodes:
            self._fail(play, name)
        if self.deleted:
            clock.sleep(_DELETED_LATE if play.chooser.sometimes(0.5) else _DELETED_AFTER)
            if not play.simulator.dependencies.control_plane_away("kube-controller-manager"):
                for name in self.nodes:
                    play.api.delete_node(name)
        clock.settle()
        yield Ending(True, play.last_pod_event)
