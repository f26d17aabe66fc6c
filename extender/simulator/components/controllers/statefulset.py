"""StatefulSets, and the operators that make a pod again under its old name."""

from msgspec.structs import replace

from extender.model.objects import Pod
from extender.model.quantities import share_of
from extender.model.workloads import Workload, ordinal_of
from extender.simulator.components.controllers.writes import CreatePod, DeletePod, Wait, Writes
from extender.simulator.core.causes import StaysTerminating, WaitsForOrdinal
from extender.simulator.core.groups import Group
from extender.simulator.core.revisions import is_outdated_member, is_partitioned_off, unavailable


def _in_order(name: str) -> tuple[int, str]:
    return ordinal_of(name), name


def wanted_names(workload: Workload, group: Group) -> set[str]:
    if not workload.template:
        return {pod.name for pod in group.originals}
    ordinals = range(workload.first_ordinal, workload.first_ordinal + (workload.replicas or 0))
    return {f"{workload.name}-{ordinal}" for ordinal in ordinals}


def _source(workload: Workload, group: Group, name: str) -> Workload:
    """Below the partition, a pod is made as it was."""
    if not is_partitioned_off(workload, name) or not group.originals:
        return workload
    if workload.previous and workload.previous.template:
        return workload.previous
    if any(pod.name == name for pod in group.originals):
        return replace(workload, template=b"", revision="", applied=False, previous=None)
    return workload


def _update(workload: Workload, group: Group, away: dict[str, Pod]) -> Writes:
    at_once = share_of(
        workload.strategy.unavailable, workload.replicas or 0, "maxUnavailable", round_up=False
    )
    if workload.strategy.type == "OnDelete":
        at_once = len(group.pods) if workload.applied else 0  # We play the deletions that people would make.
    else:
        at_once = max(1, at_once)
    outdated = [pod for pod in group.pods.values() if is_outdated_member(workload, pod)]
    if not outdated or not at_once:
        return
    outdated.sort(key=lambda pod: _in_order(pod.name), reverse=True)
    if at_once > 1:
        going = outdated[: max(0, at_once - len(away))]
        yield from (DeletePod(pod) for pod in going if not pod.deletion_timestamp)
        return
    # From the highest ordinal down, it stops at the first pod that is outdated or not healthy.
    pod = outdated[0]
    if not pod.deletion_timestamp and all(_in_order(name) <= _in_order(pod.name) for name in away):
        yield DeletePod(pod)


def reconcile(workload: Workload, group: Group, wanted: set[str], now: int) -> Writes:
    away = unavailable(workload, group, now)
    missing = sorted(wanted - group.pods.keys(), key=_in_order)
    unhealthy = sorted(away.keys() & wanted, key=_in_order)
    next_is_missing = missing and unhealthy and _in_order(missing[0]) < _in_order(unhealthy[0])
    if workload.ordered and unhealthy and not next_is_missing:
        pod = group.pods[unhealthy[0]]
        yield Wait(StaysTerminating(pod) if pod.deletion_timestamp else WaitsForOrdinal(pod.name))
        return
    at_once = 1 if workload.ordered else None
    for name in missing[:at_once]:
        yield CreatePod(_source(workload, group, name), name)
    if missing:
        return
    surplus = sorted(group.pods.keys() - wanted, key=_in_order, reverse=True) if workload.template else []
    for name in surplus[:at_once]:
        if not group.pods[name].deletion_timestamp:
            yield DeletePod(group.pods[name])
    if not (surplus and workload.ordered) and workload.revision:
        yield from _update(workload, group, away)
