"""Deployments, and Argo Rollouts as far as they act alike."""

from msgspec.structs import replace

from extender.model.quantities import share_of
from extender.model.workloads import Workload
from extender.readers.digest import same_template
from extender.simulator.cluster import Cluster
from extender.simulator.controllers.writes import Put, Writes


def _size(replica_set: Workload) -> int:
    return replica_set.replicas or 0


def _scaled(replica_set: Workload, replicas: int) -> Put:
    return Put(replace(replica_set, replicas=replicas))


def _allowances(deployment: Workload) -> tuple[int, int]:
    """maxSurge and maxUnavailable."""
    strategy, replicas = deployment.strategy, _size(deployment)
    if strategy.type == "Recreate":
        return 0, 0
    surge = share_of(strategy.surge, replicas, "maxSurge")
    unavailable = share_of(strategy.unavailable, replicas, "maxUnavailable", round_up=False)
    if not surge and not unavailable:
        unavailable = 1
    return surge, min(unavailable, replicas)


def _newest(deployment: Workload, replica_sets: list[Workload]) -> Workload | None:
    """The ReplicaSet of the Deployment's template, if it has one yet."""
    for each in reversed(replica_sets):
        if each.revision == deployment.revision != "" or (each.template and same_template(each, deployment)):
            return each
    if not deployment.revision and replica_sets:  # Its template is what it was.
        newest = replica_sets[-1]
        return newest if newest.template or _size(newest) else _revived(newest, deployment)
    return None


def _revived(replica_set: Workload, deployment: Workload) -> Workload:
    """An empty ReplicaSet is kept without its template."""
    return replace(replica_set, template=deployment.template, revision=replica_set.name.rpartition("-")[2])


def _new_replica_set(deployment: Workload, older: list[Workload]) -> Workload:
    revision = deployment.revision or "simulated"
    running = [each for each in older if _size(each)] or older
    return Workload(
        "ReplicaSet",
        deployment.namespace,
        f"{deployment.name}-{revision}",
        replicas=0,
        template=deployment.template,
        digest=deployment.digest,
        owner=deployment.key[1],
        revision=revision,
        generation=max((each.generation for each in older), default=0) + 1,
        applied=True,
        previous=(running[-1].previous or running[-1]) if running else None,
        edits=deployment.edits,
    )


def rescale(cluster: Cluster, deployment: Workload) -> Writes:
    """A change of replicas goes to the ReplicaSets that have pods, in proportion, before any rollout."""
    running = [each for each in cluster.replica_sets(deployment) if _size(each)]
    if len(running) == 1:
        yield _scaled(running[0], _size(deployment))
    elif running and deployment.strategy.type == "RollingUpdate":
        total = sum(map(_size, running))
        allowed = _size(deployment) + _allowances(deployment)[0] if _size(deployment) else 0
        largest, *others = sorted(running, key=_size, reverse=True)
        sizes = [round(_size(each) * allowed / total) for each in others]
        yield from map(_scaled, others, sizes)
        yield _scaled(largest, max(0, allowed - sum(sizes)))


def _recreate(cluster: Cluster, deployment: Workload, new: Workload, old: list[Workload]) -> Writes:
    yield from (_scaled(each, 0) for each in old if _size(each))
    if not any(cluster.group_for(each).pods for each in old) and _size(new) != _size(deployment):
        yield _scaled(new, _size(deployment))


def _roll(cluster: Cluster, deployment: Workload, new: Workload, old: list[Workload]) -> Writes:
    replicas = _size(deployment)
    surge, unavailable = _allowances(deployment)
    total = _size(new) + sum(map(_size, old))
    wanted = min(replicas, _size(new) + max(0, replicas + surge - total))
    if wanted != _size(new):
        yield _scaled(new, wanted)
        return
    new_ready = cluster.group_for(new).ready
    if deployment.strategy.all_at_once and new_ready < replicas:
        return
    least = replicas - unavailable
    may_go = total - least - (_size(new) - new_ready)
    if may_go <= 0:
        return
    spare = new_ready + sum(cluster.group_for(each).ready for each in old) - least
    for each in old:  # Pods that are not ready go first, and cost no availability.
        unhealthy = min(may_go, max(0, _size(each) - cluster.group_for(each).ready))
        may_go -= unhealthy
        healthy = min(max(0, spare), _size(each) - unhealthy)
        spare -= healthy
        if unhealthy + healthy:
            yield _scaled(each, _size(each) - unhealthy - healthy)


def reconcile(cluster: Cluster, deployment: Workload) -> Writes:
    replica_sets = cluster.replica_sets(deployment)
    if deployment.paused or not (deployment.applied or any(each.generation for each in replica_sets)):
        return
    new = _newest(deployment, replica_sets) or _new_replica_set(deployment, replica_sets)
    old = [each for each in replica_sets if each.key != new.key]
    if deployment.strategy.type == "Recreate":
        yield from _recreate(cluster, deployment, new, old)
    else:
        yield from _roll(cluster, deployment, new, old)


def updated(cluster: Cluster, deployment: Workload) -> Workload | None:
    return _newest(deployment, cluster.replica_sets(deployment))
