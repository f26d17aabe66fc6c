"""Jobs. Their pods run for as long as a forecast looks ahead."""

from extender.model.workloads import Workload
from extender.simulator.causes import Final, StaysTerminating
from extender.simulator.controllers.writes import Create, Delete, Wait, Writes
from extender.simulator.groups import Group


def _failure(job: Workload, disruptions: int) -> str:
    action = job.job.on_disruption
    if not disruptions or action == "Ignore":
        return ""
    if action.startswith("Fail"):
        return f"the podFailurePolicy of Job {job.name} fails it on a disruption"
    if disruptions > job.job.failures_left:
        return f"this counts as a failure, which takes Job {job.name} past its backoffLimit, so the Job fails"
    return ""


def reconcile(job: Workload, group: Group, disruptions: int) -> Writes:
    if failure := _failure(job, disruptions):
        yield Wait(Final(failure))
        yield from [Delete(pod) for pod in group.pods.values() if not pod.deletion_timestamp]
        return
    counted = group.active if job.job.replaces_terminating else len(group.pods)
    for _ in range((job.replicas or 0) - counted):
        yield Create(job)
    if counted > group.active:
        yield Wait(StaysTerminating(next(pod for pod in group.unhealthy.values() if pod.deletion_timestamp)))
