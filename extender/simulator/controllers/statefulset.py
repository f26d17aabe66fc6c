"""StatefulSets, and the operators that make a pod again under its old name."""

from msgspec.structs import replace

from extender.model.objects import Pod
from extender.model.quantities import share_of
from extender.model.workloads import REVISION_LABEL, Workload, ordinal_of
from extender.simulator.causes import Cause, StaysTerminating, WaitsForOrdinal
from extender.simulator.controllers.writes import Create, Delete, Wait, Writes
from extender.simulator.groups import Group


def _in_order(name: str) -> tuple[int, str]:
    return ordinal_of(name), name


def wanted_names(workload: Workload, group: Group) -> set[str]:
    if not workload.template:
        return {pod.name for pod in group.originals}
    ordinals = range(workload.first_ordinal, workload.first_ordinal + (workload.replicas or 0))
    return {f"{workload.name}-{ordinal}" for ordinal in ordinals}


def _is_partitioned_off(workload: Workload, name: str) -> bool:
    return ordinal_of(name) < workload.first_ordinal + workload.strategy.partition


def is_outdated(workload: Workload, pod: Pod) -> bool:
    if not workload.revision or _is_partitioned_off(workload, pod.name):
        return False
    revision = pod.labels.get(REVISION_LABEL)
    return revision != workload.revision and (revision is not None or workload.applied)


def _source(workload: Workload, group: Group, name: str) -> Workload:
    """Below the partition, a pod is made as it was."""
    if not _is_partitioned_off(workload, name) or not group.originals:
        return workload
    if workload.previous and workload.previous.template:
        return workload.previous
    if any(pod.name == name for pod in group.originals):
        return replace(workload, template=b"", revision="", applied=False, previous=None, edits=())
    return workload


def _waiting_for(pod: Pod) -> Cause:
    return StaysTerminating(pod) if pod.deletion_timestamp else WaitsForOrdinal(pod.name)


def _update(workload: Workload, group: Group) -> Writes:
    at_once = share_of(
        workload.strategy.unavailable, workload.replicas or 0, "maxUnavailable", round_up=False
    )
    if workload.strategy.type == "OnDelete":
        at_once = len(group.pods) if workload.applied else 0  # We play the deletions that people would make.
    else:
        at_once = max(1, at_once)
    outdated = [pod for pod in group.pods.values() if is_outdated(workload, pod)]
    if not outdated or not at_once:
        return
    outdated.sort(key=lambda pod: _in_order(pod.name), reverse=True)
    if at_once > 1:
        going = outdated[: max(0, at_once - len(group.unhealthy))]
        yield from (Delete(pod) for pod in going if not pod.deletion_timestamp)
        return
    # From the highest ordinal down, it stops at the first pod that is outdated or not healthy.
    pod = outdated[0]
    if not pod.deletion_timestamp and all(_in_order(name) <= _in_order(pod.name) for name in group.unhealthy):
        yield Delete(pod)


def reconcile(workload: Workload, group: Group, wanted: set[str]) -> Writes:
    missing = sorted(wanted - group.pods.keys(), key=_in_order)
    unhealthy = sorted(group.unhealthy.keys() & wanted, key=_in_order)
    if workload.ordered and unhealthy and not (missing and _in_order(missing[0]) < _in_order(unhealthy[0])):
        yield Wait(_waiting_for(group.pods[unhealthy[0]]))
        return
    for name in missing[:1] if workload.ordered else missing:
        yield Create(_source(workload, group, name), name)
    if missing:
        return
    surplus = sorted(group.pods.keys() - wanted, key=_in_order, reverse=True) if workload.template else []
    for name in surplus[:1] if workload.ordered else surplus:
        if not group.pods[name].deletion_timestamp:
            yield Delete(group.pods[name])
    if not (surplus and workload.ordered) and workload.revision:
        yield from _update(workload, group)
