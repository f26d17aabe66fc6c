"""Jobs. Their pods run for as long as a forecast looks ahead."""

from msgspec import Struct, field

from extender.model.objects import Pod
from extender.model.workloads import Workload
from extender.simulator.components.controllers.writes import CreatePod, DeletePod, Wait, Writes
from extender.simulator.core.causes import Final, StaysTerminating
from extender.simulator.core.groups import Group

_FIRST_BACK_OFF = 10
_LONGEST_BACK_OFF = 600


class Failures(Struct):
    """The disruptions of one Job's pods."""

    count: int = 0
    most_of_an_index: int = 0
    resumes_at: float = 0
    unreplaced: list[int] = field(default_factory=list)  # For each pod to make again, its index's failures.

    def add(self, pod: Pod, now: float) -> float:
        """Returns the back-off."""
        self.count += 1
        self.unreplaced.append(pod.annotations.index_failures + 1)
        self.most_of_an_index = max(self.most_of_an_index, self.unreplaced[-1])
        seconds = min(_FIRST_BACK_OFF << min(self.count - 1, 10), _LONGEST_BACK_OFF)
        self.resumes_at = now + seconds
        return seconds


def doubt(job: Workload, *, jobs_are_known: bool) -> str:
    if not job.template and not jobs_are_known:
        return f"Whether Job {job.name} survives a failed pod is not known: add jobs to the input."
    if not job.job.on_disruption:
        return (
            f"The podFailurePolicy of Job {job.name} goes by the exit code, which is not known. "
            "Put a rule for the condition DisruptionTarget first."
        )
    return ""


def _failure(job: Workload, failures: Failures) -> str:
    policy = job.job
    if not failures.count or policy.on_disruption == "Ignore":
        return ""
    if policy.on_disruption.startswith("Fail"):
        return f"the podFailurePolicy of Job {job.name} fails it on a disruption"
    if failures.count > policy.failures_left:
        return f"this counts as a failure, which takes Job {job.name} past its backoffLimit, so the Job fails"
    if policy.failures_per_index is not None and failures.most_of_an_index > policy.failures_per_index:
        return f"this counts as a failure, which takes an index of Job {job.name} past backoffLimitPerIndex"
    return ""


def reconcile(job: Workload, group: Group, failures: Failures, now: float) -> Writes:
    if failure := _failure(job, failures):
        yield Wait(Final(failure))
        yield from [DeletePod(pod) for pod in group.pods.values() if not pod.deletion_timestamp]
        return
    counted = group.active if job.job.replaces_terminating else len(group.pods)
    if now >= failures.resumes_at:
        for _ in range((job.replicas or 0) - counted):
            yield CreatePod(job, index_failures=failures.unreplaced[-1] if failures.unreplaced else 0)
            del failures.unreplaced[-1:]
    if counted > group.active:
        yield Wait(StaysTerminating(next(pod for pod in group.unhealthy.values() if pod.deletion_timestamp)))
