"""Whether more replicas may be offered. Two pods of a program that is made to run once do harm."""

from extender.model.objects import Pod
from extender.model.workloads import Workload, key_of_workload
from extender.simulator.core.budgets import budgets_of
from extender.simulator.core.cluster import Cluster
from extender.simulator.mover.surge import written_claims
from extender.simulator.simulator import Simulator


def _must_not_run_more(cluster: Cluster, workload: Workload, pod: Pod) -> bool:
    """Another pod would be a second writer, or a database that knows nothing of the first."""
    is_single = (workload.replicas or 0) <= 1
    if workload.kind == "StatefulSet" and (is_single or not workload.template):
        return True
    if workload.kind == "DaemonSet" or workload.strategy.type == "Recreate":
        return True
    own = {f"{claim.name}-{pod.name}" for claim in workload.claims}
    if not own.issuperset(written_claims(cluster, pod)):
        return True
    return is_single and bool(pod.needs.writable_host_paths or pod.needs.disks)


def _is_known_to_run_several(cluster: Cluster, workload: Workload, pod: Pod) -> bool:
    autoscaler = cluster.autoscaler_of(workload.key)
    if (workload.replicas or 0) > 1 or (autoscaler and autoscaler.most > 1) or budgets_of(cluster, pod):
        return True
    if any(spread.selector and spread.selector.matches(pod.labels) for spread in pod.needs.spread):
        return True
    # Charts give every workload a preferred term, whether or not it can run twice.
    return any(
        term.required and term.anti and cluster.cache.selects(term.selection, pod) for term in pod.terms
    )


def may_run_more(simulator: Simulator, workload: Workload, pod: Pod) -> bool:
    if _must_not_run_more(simulator.cluster, workload, pod):
        return False
    return simulator.may_run_twice(workload.key) or _is_known_to_run_several(simulator.cluster, workload, pod)


def only_lacks_trust(simulator: Simulator, pod: Pod) -> bool:
    """Whether `--trust` would let more replicas of the pod's workload be offered."""
    workload = simulator.cluster.workload_or_implied(key_of_workload(pod))
    if workload is None or workload.kind != "Deployment" or workload.owner:
        return False
    could_run_more = not _must_not_run_more(simulator.cluster, workload, pod)
    return could_run_more and not may_run_more(simulator, workload, pod)
