"""Finds a replacement that has failed, in the kubelet's or the controller's own words."""

import re
from collections.abc import Iterator
from itertools import chain

from extender.model.moves import EVENT, WarningEvent
from extender.model.objects import Pod
from extender.model.workloads import Workload
from extender.simulator.core.cluster import Cluster
from extender.simulator.mover.pace import Pace

# The kubelet then marks the pod as failed, and its controller makes the next.
_REJECTED = re.compile("OutOf.*|NodeAffinity|NodePorts|UnexpectedAdmissionError|.*Forbidden|Evicted")
_SANDBOX_PATIENCE = 25  # Seconds. A network plugin often fails once while it fetches addresses.


def _keeps_from_starting(warning: WarningEvent, pod: Pod) -> bool:
    """Only an Event tells of these. The pod itself says ContainerCreating."""
    if warning.reason == "FailedMount":
        return bool(
            re.search(r'(configmap|secret) ".*" not found|non-existent|type check failed', warning.message)
        )
    if warning.reason in ("FailedCreatePodSandBox", "NetworkNotReady"):
        return warning.last_seen >= pod.created + _SANDBOX_PATIENCE
    return False


def _failed_pods(pace: Pace, warnings: list[WarningEvent]) -> Iterator[str]:
    for pod in pace.on_its_way:
        if pod.deletion_timestamp or pod.ready:
            continue
        if pod.failure:
            yield f"{pod} does not start on {pod.node}: {pod.failure}"
        for warning in warnings:
            if warning.uid == pod.uid and not pod.started and _keeps_from_starting(warning, pod):
                yield f"{pod} does not start on {pod.node}: {warning}"


def _controllers(cluster: Cluster, pace: Pace) -> list[Workload]:
    """Also a ReplicaSet whose only pod was released."""
    if pace.workload is None:
        return []
    return cluster.replica_sets(pace.workload) if pace.workload.kind == "Deployment" else [pace.workload]


def _refusals(cluster: Cluster, pace: Pace, warnings: list[WarningEvent]) -> Iterator[str]:
    for controller in _controllers(cluster, pace):
        group = cluster.group_for(controller)
        if group.active >= (controller.replicas or 0):
            continue
        messages = [controller.failure] if controller.failure else []
        for warning in warnings:
            if warning.subject == group.controller and warning.reason == "FailedCreate":
                messages.append(warning.message)
        for message in messages:
            # An evicted pod holds its quota until it has stopped.
            if pace.released or "exceeded quota" not in message:
                yield f"{'/'.join(group.key)} cannot make a replacement: {message}"


def _rejections(cluster: Cluster, pace: Pace, warnings: list[WarningEvent]) -> Iterator[str]:
    names = {controller.name for controller in _controllers(cluster, pace)}
    for warning in warnings:
        kind, _, name = warning.subject.partition("/")
        if kind == "Pod" and name.rpartition("-")[0] in names and _REJECTED.fullmatch(warning.reason):
            yield f"the kubelet has turned {warning.namespace}/{name} away: {warning}"


def failure_of(cluster: Cluster, pace: Pace, since: int) -> str:
    """For a workload of which a pod has been released or evicted."""
    namespace, _ = pace.key
    warnings = [each for each in cluster.objects(EVENT, namespace).values() if each.last_seen >= since]
    of_controllers = chain(_refusals(cluster, pace, warnings), _rejections(cluster, pace, warnings))
    return next(chain(_failed_pods(pace, warnings), of_controllers), "")
