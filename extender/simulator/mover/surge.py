"""Whether a pod may run beside its replacement, and whether a released pod may be given back."""

from extender.model.objects import Pod
from extender.model.words import some
from extender.model.workloads import HASH_LABELS, Workload, replica_set_key
from extender.readers.pods.templates import read_only_claims
from extender.simulator.core.causes import Cause, NotYet
from extender.simulator.core.cluster import Cluster
from extender.simulator.mover.pace import Pace
from extender.simulator.simulator import Simulator


def is_rolling_out(cluster: Cluster, deployment: Workload) -> bool:
    return sum(bool(replica_set.replicas) for replica_set in cluster.replica_sets(deployment)) > 1


def written_claims(cluster: Cluster, pod: Pod) -> list[str]:
    """Those that a second pod of its template would write too."""
    own = {f"{pod.name}-{volume.name}" for volume in pod.needs.ephemeral}
    shared = [name for name in pod.claims if name not in own]
    controller = cluster.workload((pod.namespace, pod.controller)) if shared else None
    only_read = read_only_claims(controller) if controller else frozenset()
    return [name for name in shared if name not in only_read]


def _second_writer(cluster: Cluster, pace: Pace, pod: Pod) -> str:
    """What two pods would write at once, although nothing shows that it is made for that."""
    claims = written_claims(cluster, pod)
    for name in claims:
        claim = cluster.cache.objects.claim(pod.namespace, name)
        if claim is None or "ReadWriteMany" not in claim.modes:
            return f"the ReadWriteOnce claim {name}"
    for disk in pod.needs.disks:
        if not disk.read_only:
            return f"the {disk.name}"
    if pace.replicas > 1:
        return ""
    if claims:
        return f"the claim {some(claims)}"
    if pod.needs.writable_host_paths:
        return f"the hostPath {some(pod.needs.writable_host_paths)}"
    return ""


def why_no_surge(simulator: Simulator, pace: Pace, pod: Pod) -> Cause | None:
    """But for whether the replacement has a place."""
    cluster = simulator.cluster
    deployment = cluster.workload(pace.key)
    if deployment is None or deployment.kind != "Deployment":
        return NotYet("only a Deployment's pod can run twice")
    if deployment.strategy.type == "Recreate":
        return NotYet("its strategy is Recreate")
    if not pace.max_surge:
        return NotYet("its maxSurge is 0")
    if is_rolling_out(cluster, deployment):
        return NotYet("it is in the middle of a rollout")
    written = _second_writer(cluster, pace, pod)
    if written and not simulator.may_run_twice(pace.key):
        return NotYet(f"two pods would write {written} (if that is safe, give --trust {'/'.join(pace.key)})")
    return None


def may_be_given_back(cluster: Cluster, pace: Pace, pod: Pod) -> bool:
    """A ReplicaSet that a rollout is emptying would delete the pod, whatever still needs it."""
    replica_set = cluster.workload(replica_set_key(pod))
    deployment = cluster.workload(pace.key)
    if replica_set is None or deployment is None or HASH_LABELS["Deployment"] not in pod.labels:
        return False
    if pace.left_without(pod) >= pace.replicas:
        return True
    return bool(replica_set.replicas) and not is_rolling_out(cluster, deployment)
