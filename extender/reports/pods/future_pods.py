"""Explains a pod that does not exist: one of a manifest, or one that its controller could not make."""

from collections.abc import Sequence

from msgspec.structs import replace

from extender.model.errors import InputError
from extender.model.storage import CLAIM
from extender.model.words import some
from extender.model.workloads import Workload
from extender.planning.commands import KubectlFlags
from extender.reports.pods.explain import Explanation, explain
from extender.reports.pods.unmade import shortfalls
from extender.reports.subjects import Subject
from extender.simulator.apiserver import admission
from extender.simulator.simulator import Simulator


def _held_up(report: Explanation, why: str) -> None:
    report.holdup = why
    report.hints.insert(0, why)


def _the_one(workloads: Sequence[Workload], name: str | None) -> Workload:
    chosen = [workload for workload in workloads if name is None or name.rpartition("/")[2] == workload.name]
    if len(chosen) != 1:
        raise InputError(
            f"name one workload to explain: {some((workload.name for workload in workloads), 10)}"
        )
    return chosen[0]


def _next_pod_name(simulator: Simulator, workload: Workload) -> str:
    if workload.kind == "Pod":
        return workload.name
    ordinal = workload.first_ordinal
    while workload.claims and simulator.cache.find(workload.namespace, f"{workload.name}-{ordinal}"):
        ordinal += 1  # One more replica has claims of its own.
    return f"{workload.name}-{ordinal}"


def explain_one_more(
    simulator: Simulator, workloads: Sequence[Workload], name: str | None, access: KubectlFlags
) -> Explanation:
    workload = replace(_the_one(workloads, name), revision="simulated-new")
    pod_name = _next_pod_name(simulator, workload)
    blueprint = simulator.templates.blueprint(workload, pod_name)
    if blueprint is None:
        raise InputError(f"{workload.file}: {workload.kind} {workload.name}: spec.template: missing")
    for claim in workload.claims:
        claim_name = f"{claim.name}-{pod_name}"
        key = workload.namespace, claim_name
        if simulator.cache.objects.claim(*key) is None:
            simulator.cluster.put_object(CLAIM, key, replace(claim, name=claim_name))
    report = explain(simulator.cache, blueprint.pod, simulator.options, access)
    report.hints += workload.hints
    if refusal := blueprint.refusal or admission.refusal(simulator.cluster, blueprint.pod):
        _held_up(report, f"One more such pod would not be made: {refusal}.")
    return report


def explain_never_made(simulator: Simulator, subject: Subject, access: KubectlFlags) -> Explanation | None:
    """For a workload that is short of replicas, and has no pending pod to show for it."""
    if any(map(subject.owns, simulator.cache.on_node(""))):
        return None
    for shortfall, pod in shortfalls(simulator, subject.namespace):
        if pod and (shortfall.workload == f"{subject.kind}/{subject.name}" or subject.owns(pod)):
            report = explain(simulator.cache, pod, simulator.options, access)
            _held_up(report, f"{shortfall}.")
            return report
    return None
