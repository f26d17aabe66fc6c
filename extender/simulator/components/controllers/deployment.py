"""Deployments, and Argo Rollouts as far as they act alike."""

from collections.abc import Iterator

from msgspec.structs import replace

from extender.model.workloads import Workload, rollout_allowances
from extender.simulator.core.cluster import Cluster
from extender.simulator.core.revisions import newest_replica_set, unavailable


def _size(replica_set: Workload) -> int:
    return replica_set.replicas or 0


def _scaled(replica_set: Workload, replicas: int) -> Workload:
    return replace(replica_set, replicas=replicas)


def _new_replica_set(deployment: Workload, older: list[Workload]) -> Workload:
    revision = deployment.revision or "simulated"
    running = [replica_set for replica_set in older if _size(replica_set)] or older
    return Workload(
        "ReplicaSet",
        deployment.namespace,
        f"{deployment.name}-{revision}",
        replicas=0,
        template=deployment.template,
        digest=deployment.digest,
        owner=deployment.kind_and_name,
        revision=revision,
        generation=max((replica_set.generation for replica_set in older), default=0) + 1,
        applied=True,
        previous=(running[-1].previous or running[-1]) if running else None,
    )


def rescale(cluster: Cluster, deployment: Workload) -> Iterator[Workload]:
    """A change of replicas goes to the ReplicaSets that have pods, in proportion, before any rollout."""
    running = [replica_set for replica_set in cluster.replica_sets(deployment) if _size(replica_set)]
    if len(running) == 1:
        yield _scaled(running[0], _size(deployment))
    elif running and deployment.strategy.type == "RollingUpdate":
        total = sum(map(_size, running))
        allowed = _size(deployment) + rollout_allowances(deployment)[0] if _size(deployment) else 0
        largest, *others = sorted(running, key=_size, reverse=True)
        sizes = [round(_size(replica_set) * allowed / total) for replica_set in others]
        yield from map(_scaled, others, sizes)
        yield _scaled(largest, max(0, allowed - sum(sizes)))


def _recreate(
    cluster: Cluster, deployment: Workload, new: Workload, old: list[Workload]
) -> Iterator[Workload]:
    yield from (_scaled(replica_set, 0) for replica_set in old if _size(replica_set))
    has_old_pods = any(cluster.group_for(replica_set).pods for replica_set in old)
    if not has_old_pods and _size(new) != _size(deployment):
        yield _scaled(new, _size(deployment))


def _roll(
    cluster: Cluster, deployment: Workload, new: Workload, old: list[Workload], now: int
) -> Iterator[Workload]:
    def available(replica_set: Workload) -> int:
        group = cluster.group_for(replica_set)
        return len(group.pods) - len(unavailable(deployment, group, now))

    replicas = _size(deployment)
    surge, may_be_away = rollout_allowances(deployment)
    total = _size(new) + sum(map(_size, old))
    wanted = min(replicas, _size(new) + max(0, replicas + surge - total))
    if wanted != _size(new):
        yield _scaled(new, wanted)
        return
    new_ready = available(new)
    if deployment.strategy.all_at_once and new_ready < replicas:
        return
    least = replicas - may_be_away
    may_go = total - least - (_size(new) - new_ready)
    if may_go <= 0:
        return
    spare = new_ready + sum(map(available, old)) - least
    for replica_set in old:  # Pods that are not ready go first, and cost no availability.
        unhealthy = min(may_go, max(0, _size(replica_set) - available(replica_set)))
        may_go -= unhealthy
        healthy = min(max(0, spare), _size(replica_set) - unhealthy)
        spare -= healthy
        if unhealthy + healthy:
            yield _scaled(replica_set, _size(replica_set) - unhealthy - healthy)


def is_at_rest(cluster: Cluster, deployment: Workload) -> bool:
    """Whether no rollout is under way."""
    if deployment.paused:
        return True
    if deployment.applied:
        return False
    replica_sets = cluster.replica_sets(deployment)
    has_revisions = any(replica_set.generation for replica_set in replica_sets)
    in_use = [replica_set for replica_set in replica_sets if _size(replica_set)]
    return not has_revisions or len(in_use) < 2


def reconcile(cluster: Cluster, deployment: Workload, now: int) -> Iterator[Workload]:
    """For one that is not at rest."""
    replica_sets = cluster.replica_sets(deployment)
    new = newest_replica_set(deployment, replica_sets) or _new_replica_set(deployment, replica_sets)
    old = [replica_set for replica_set in replica_sets if replica_set.key != new.key]
    if deployment.strategy.type == "Recreate":
        yield from _recreate(cluster, deployment, new, old)
    else:
        yield from _roll(cluster, deployment, new, old, now)
