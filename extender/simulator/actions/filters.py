"""Which pods a drain moves, and what a move costs them. Forecasts and the live drain both go by this."""

from collections.abc import Iterable, Iterator

from extender.model.objects import Pod, disruption_mark
from extender.model.words import some
from extender.simulator.core.budgets import budget_refusal
from extender.simulator.core.cluster import Cluster
from extender.simulator.mover.goal import Consent
from extender.simulator.mover.protections import is_unmanaged


def must_leave(cluster: Cluster, pod: Pod) -> bool:
    if pod.annotations.placeholder_for:
        return False
    group = cluster.group_of(pod)
    if group.belongs_to_nodes:  # Only a budget keeps an operator's pod from going with its node.
        return not group.built_in and budget_refusal(cluster, pod) is not None
    return True


def pods_to_move(cluster: Cluster, nodes: Iterable[str]) -> list[Pod]:
    pods = [pod for name in nodes for pod in sorted(cluster.cache.on_node(name), key=str)]
    return [pod for pod in pods if must_leave(cluster, pod)]


def consent_needed(pods: list[Pod]) -> Consent:
    return Consent(
        empty_dirs=any(pod.needs.has_empty_dir for pod in pods),
        host_paths=any(pod.needs.writable_host_paths for pod in pods),
        unmanaged_pods=any(map(is_unmanaged, pods)),
    )


def local_data_notes(pod: Pod, *, node_goes: bool) -> Iterator[str]:
    if pod.needs.has_empty_dir:
        yield "The data in its emptyDir is lost."
    if pod.needs.writable_host_paths:
        paths = some(pod.needs.writable_host_paths)
        fate = "is lost with its node" if node_goes else "stays behind on its node"
        yield f"The data in its hostPath {paths} {fate}."


def kubectl_drain_notes(pod: Pod, now: int) -> Iterator[str]:
    if pod.needs.has_empty_dir:
        yield "kubectl drain needs --delete-emptydir-data."
    if not pod.controller:
        yield "kubectl drain needs --force, as the pod has no controller."
    if annotation := disruption_mark(pod, now):
        yield f"An autoscaler would not evict it, because of {annotation}. kubectl drain does."
