"""Which pods a drain moves, and what a move costs them. Forecasts and the live drain both go by this."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from extender.model.objects import Pod
from extender.model.words import some
from extender.model.workloads import is_released
from extender.simulator.core.budgets import budget_refusal
from extender.simulator.core.causes import NeedsConsent
from extender.simulator.core.cluster import Cluster


class Consent(NamedTuple):
    """What the user has allowed us to give up."""

    empty_dirs: bool = False
    host_paths: bool = False
    unmanaged_pods: bool = False


CONSENT_FLAGS = {
    "--delete-emptydir-data": "empty_dirs",
    "--leave-hostpath-data": "host_paths",
    "--force": "unmanaged_pods",
}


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


def is_unmanaged(pod: Pod) -> bool:
    return not pod.controller and not is_released(pod)


def missing_consent(pod: Pod, consent: Consent) -> NeedsConsent | None:
    if pod.needs.has_empty_dir and not consent.empty_dirs:
        return NeedsConsent("it has local data (emptyDir)", "--delete-emptydir-data")
    if pod.needs.writable_host_paths and not consent.host_paths:
        paths = some(pod.needs.writable_host_paths)
        return NeedsConsent(
            f"it would leave its local data behind (hostPath {paths})", "--leave-hostpath-data"
        )
    if is_unmanaged(pod) and not consent.unmanaged_pods:
        return NeedsConsent("no controller makes another", "--force")
    return None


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


def kubectl_drain_notes(pod: Pod) -> Iterator[str]:
    if pod.needs.has_empty_dir:
        yield "kubectl drain needs --delete-emptydir-data."
    if not pod.controller:
        yield "kubectl drain needs --force, as the pod has no controller."
    if annotation := pod.annotations.do_not_disrupt:
        yield f"An autoscaler would not evict it, because of {annotation}. kubectl drain does."
