"""A pod is available once it has been ready for its workload's minReadySeconds. Rollouts wait for that."""

from extender.model.objects import Pod
from extender.model.workloads import Workload
from extender.simulator.core.groups import Group


def is_available(workload: Workload, pod: Pod, now: int) -> bool:
    return pod.healthy and (
        not workload.min_ready_seconds or pod.ready_since + workload.min_ready_seconds <= now
    )


def unavailable(workload: Workload, group: Group, now: int) -> dict[str, Pod]:
    """By name."""
    if not workload.min_ready_seconds:
        return group.unhealthy
    return {name: pod for name, pod in group.pods.items() if not is_available(workload, pod, now)}
