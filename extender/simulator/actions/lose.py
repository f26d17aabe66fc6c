"""Nodes fail, and the node controller takes its course."""

from collections.abc import Sequence

from msgspec.structs import replace

from extender.engine.fit.nodes import tolerates
from extender.model.objects import UNREACHABLE, ZONE, Pod, Taint
from extender.simulator.causes import NeverEvicted
from extender.simulator.run import Run

_EVICTING = Taint(UNREACHABLE, effect="NoExecute")
_TAINTS = (Taint(UNREACHABLE, effect="NoSchedule"), _EVICTING)


def _stays_for_ever(pod: Pod) -> bool:
    """The first toleration that matches is the one that counts."""
    first = next((each for each in pod.constraints.tolerations if tolerates(each, _EVICTING)), None)
    return first is not None and first.seconds is None


def lost_zones(run: Run, names: Sequence[str]) -> set[str]:
    topology, lost = run.cluster.cache.topology, set(names)
    zones = {topology.nodes[name].labels.get(ZONE) for name in names}
    return {zone for zone in zones if zone is not None and topology.domains(ZONE)[zone] <= lost}


def lose(run: Run, names: Sequence[str], *, deleted: bool) -> None:
    """With `deleted`, the cloud removes the Node objects."""
    cluster = run.cluster
    run.autoscaler.lost_zones = lost_zones(run, names)
    nodes = [cluster.nodes[name] for name in names]
    run.put_nodes([replace(node, taints=tuple(dict.fromkeys(node.taints + _TAINTS))) for node in nodes])
    pods = [pod for name in names for pod in sorted(cluster.cache.on_node(name), key=str)]
    pods = [pod for pod in pods if not (pod.deletion_timestamp or cluster.group_of(pod).belongs_to_nodes)]
    for pod in pods:
        run.displace(pod)
        run.put(replace(pod, ready=False, unready=True))
    run.settle()
    if not deleted or run.chooser.sometimes(0.5):
        for pod in cluster.cache.known(pod.uid for pod in pods):
            if _stays_for_ever(pod) and not pod.deletion_timestamp:
                run.displace(pod).stuck = NeverEvicted()
            else:
                run.disrupt(pod)
        run.settle()
    if deleted:
        run.delete_nodes(list(names))
        run.settle()
