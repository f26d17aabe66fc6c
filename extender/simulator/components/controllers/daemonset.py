"""DaemonSets: one pod for each node that the template admits."""

from collections import deque

from msgspec import Struct, field

from extender.model.objects import Pod
from extender.model.quantities import share_of
from extender.model.workloads import Workload
from extender.simulator.components.controllers.writes import CreatePod, DeletePod, Writes
from extender.simulator.core.cluster import Cluster
from extender.simulator.core.daemons import node_of, runs_on
from extender.simulator.core.groups import Group
from extender.simulator.core.revisions import is_available, is_outdated_daemon


class WorkList(Struct):
    """The controller's work list, so that a step costs its own nodes and not all of them."""

    wanted: int = 0
    to_update: deque[str] = field(default_factory=deque)
    under_way: dict[str, None] = field(default_factory=dict)
    pods: dict[str, list[str]] = field(default_factory=dict)  # UIDs by node.


def begin(cluster: Cluster, workload: Workload, group: Group, template: Pod) -> tuple[WorkList, list[Pod]]:
    """For a DaemonSet that has just been applied. With the pods on nodes that it no longer wants."""
    progress = WorkList()
    for pod in group.pods.values():
        progress.pods.setdefault(node_of(pod), []).append(pod.uid)
    eligible = sorted(name for name, node in cluster.nodes.items() if runs_on(template, node))
    progress.wanted = len(eligible)
    for name in eligible:
        pods = cluster.cache.known(progress.pods.get(name, ()))
        if any(pod.unready or not pod.node for pod in pods) or not pods:
            progress.under_way[name] = None
        elif any(is_outdated_daemon(workload, pod) for pod in pods):
            progress.to_update.append(name)
    unwanted = progress.pods.keys() - set(eligible)
    return progress, [pod for name in sorted(unwanted) for pod in cluster.cache.known(progress.pods[name])]


def _advance(
    cluster: Cluster, workload: Workload, progress: WorkList, name: str, surges: bool, now: int
) -> Writes:
    if name not in cluster.nodes:
        del progress.under_way[name]
        return
    pods = cluster.cache.known(progress.pods.get(name, ()))
    new = [pod for pod in pods if not is_outdated_daemon(workload, pod)]
    old = [pod for pod in pods if is_outdated_daemon(workload, pod)]
    is_ready = any(is_available(workload, pod, now) for pod in new)
    if is_ready or not surges:
        yield from (DeletePod(pod) for pod in old if not pod.deletion_timestamp)
    if not new and (surges or not old):
        yield CreatePod(workload, node=name)
    if is_ready:
        del progress.under_way[name]


def reconcile(cluster: Cluster, workload: Workload, progress: WorkList, now: int) -> Writes:
    surge = share_of(workload.strategy.surge, progress.wanted, "maxSurge")
    at_once = surge or max(1, share_of(workload.strategy.unavailable, progress.wanted, "maxUnavailable"))
    if workload.strategy.type == "OnDelete":
        at_once = progress.wanted  # We play the deletions that people would make.
    for name in list(progress.under_way):
        yield from _advance(cluster, workload, progress, name, bool(surge), now)
    while progress.to_update and len(progress.under_way) < at_once:
        name = progress.to_update.popleft()
        progress.under_way[name] = None
        yield from _advance(cluster, workload, progress, name, bool(surge), now)
