"""The pods that `repair` does not ask the mover for, as better placement is not worth it."""

from collections.abc import Collection

from extender.engine.fit.chain import Fit
from extender.model.admission import SYSTEM_PRIORITIES
from extender.model.objects import Pod
from extender.model.workloads import WorkloadKey, is_released, key_of_workload
from extender.simulator.core.cluster import Cluster
from extender.simulator.core.owners import Behaviour
from extender.simulator.simulator import Simulator


def _because_of_its_owner(cluster: Cluster, pod: Pod) -> str:
    group = cluster.group_of(pod)
    if group.belongs_to_nodes:
        return "it belongs to its node"
    if group.is_job:
        return "it is a Job's pod, whose work would be lost"
    if is_released(pod):
        return "it is being moved already"
    if not pod.controller:
        return "no controller makes another"
    if group.owner.behaviour is Behaviour.NEVER:
        return f"a {group.kind} never makes another"
    if group.owner.behaviour is Behaviour.UNKNOWN:
        return f"it is not known whether a {group.kind} makes another; --owner can say so"
    return ""


def _because_it_is_unsettled(cluster: Cluster, key: WorkloadKey) -> str:
    groups = cluster.groups_of(key)
    for group in groups:
        for name in group.unhealthy:
            return f"its workload has a pod that is unready or on its way: {name}"
    if sum(group.active for group in groups) < cluster.replicas(key):
        return "its workload has fewer pods than it wants"
    return ""


def why_left_alone(simulator: Simulator, pod: Pod, failed: Collection[WorkloadKey]) -> str:
    if why := _because_of_its_owner(simulator.cluster, pod):
        return why
    if pod.priority >= min(SYSTEM_PRIORITIES.values()) or pod.priority_class in SYSTEM_PRIORITIES:
        return "it is system-critical"
    volumes = Fit(simulator.cache, pod).volumes if pod.claims else None
    if volumes and volumes.not_judged:
        return "it is not known where its volumes let it go"
    if key_of_workload(pod) in failed:
        return "an earlier move of this workload did not help"
    return _because_it_is_unsettled(simulator.cluster, key_of_workload(pod))
