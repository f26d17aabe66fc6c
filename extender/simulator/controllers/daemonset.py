"""DaemonSets: one pod for each node that the template admits."""

from collections import deque
from dataclasses import dataclass, field

from msgspec.structs import replace

from extender.engine.fit import nodes
from extender.model.needs import NodeConstraints, Toleration
from extender.model.objects import Node, Pod
from extender.model.quantities import share_of
from extender.model.selectors import EVERYTHING, NodeSelectorTerm, Selector
from extender.model.workloads import REVISION_LABEL, Workload
from extender.simulator.cluster import Cluster
from extender.simulator.controllers.writes import Create, Delete, Writes
from extender.simulator.groups import Group

_TOLERATED = {
    "NoExecute": ("not-ready", "unreachable"),
    "NoSchedule": (
        "disk-pressure",
        "memory-pressure",
        "pid-pressure",
        "unschedulable",
        "network-unavailable",
    ),
}
_TOLERATIONS = tuple(
    Toleration(f"node.kubernetes.io/{key}", "Exists", effect=effect)
    for effect, keys in _TOLERATED.items()
    for key in keys
)


def _tolerant(pod: Pod) -> NodeConstraints:
    return replace(pod.constraints, tolerations=pod.constraints.tolerations + _TOLERATIONS)


def runs_on(pod: Pod, node: Node) -> bool:
    """`pod` is the template's."""
    return pod.node in ("", node.name) and not nodes.misfit(_tolerant(pod), node)


def pinned(pod: Pod, node: str) -> Pod:
    only = NodeSelectorTerm(EVERYTHING, Selector.equal_to({"metadata.name": node}))
    return replace(pod, node="", constraints=replace(_tolerant(pod), node_affinity=(only,)))


def node_of(pod: Pod) -> str:
    """The node that a daemon is on, or waits for."""
    terms = pod.constraints.node_affinity or ()
    names = (each.values[0] for term in terms for each in term.fields.requirements if each.values)
    return pod.node or next(names, "")


@dataclass(slots=True)
class Progress:
    """The controller's work list, so that a step costs its own nodes and not all of them."""

    wanted: int = 0
    to_update: deque[str] = field(default_factory=deque)
    under_way: dict[str, None] = field(default_factory=dict)
    pods: dict[str, list[str]] = field(default_factory=dict)  # UIDs by node.


def is_outdated(workload: Workload, pod: Pod) -> bool:
    return (
        workload.applied and bool(workload.revision) and pod.labels.get(REVISION_LABEL) != workload.revision
    )


def begin(cluster: Cluster, workload: Workload, group: Group, template: Pod) -> tuple[Progress, list[Pod]]:
    """For a DaemonSet that has just been applied. With the pods on nodes that it no longer wants."""
    progress = Progress()
    for pod in group.pods.values():
        progress.pods.setdefault(node_of(pod), []).append(pod.uid)
    eligible = sorted(name for name, node in cluster.nodes.items() if runs_on(template, node))
    progress.wanted = len(eligible)
    for name in eligible:
        pods = cluster.cache.known(progress.pods.get(name, ()))
        if any(pod.unready or not pod.node for pod in pods) or not pods:
            progress.under_way[name] = None
        elif any(is_outdated(workload, pod) for pod in pods):
            progress.to_update.append(name)
    unwanted = progress.pods.keys() - set(eligible)
    return progress, [pod for name in sorted(unwanted) for pod in cluster.cache.known(progress.pods[name])]


def _advance(cluster: Cluster, workload: Workload, progress: Progress, name: str, surges: bool) -> Writes:
    pods = cluster.cache.known(progress.pods.get(name, ()))
    new = [pod for pod in pods if not is_outdated(workload, pod)]
    old = [pod for pod in pods if is_outdated(workload, pod)]
    is_ready = any(pod.healthy for pod in new)
    if is_ready or not surges:
        yield from (Delete(pod) for pod in old if not pod.deletion_timestamp)
    if not new and (surges or not old):
        yield Create(workload, node=name)
    if is_ready or name not in cluster.nodes:
        del progress.under_way[name]


def reconcile(cluster: Cluster, workload: Workload, progress: Progress) -> Writes:
    surge = share_of(workload.strategy.surge, progress.wanted, "maxSurge")
    at_once = surge or max(1, share_of(workload.strategy.unavailable, progress.wanted, "maxUnavailable"))
    if workload.strategy.type == "OnDelete":
        at_once = progress.wanted  # We play the deletions that people would make.
    for name in list(progress.under_way):
        yield from _advance(cluster, workload, progress, name, bool(surge))
    while progress.to_update and len(progress.under_way) < at_once:
        name = progress.to_update.popleft()
        progress.under_way[name] = None
        yield from _advance(cluster, workload, progress, name, bool(surge))
