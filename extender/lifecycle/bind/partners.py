"""A partner that is only on its way may never arrive, so no Binding may depend on one."""

from msgspec.structs import replace

from extender.engine.affinity.checks import affinity_groups, own_checks
from extender.engine.affinity.filtering import refused_by, unjudgeable, without_itself
from extender.engine.affinity.reasons import Reason
from extender.lifecycle.context import Context
from extender.lifecycle.procedures import Procedure, Until
from extender.lifecycle.states import Accepted, Assumed, Record
from extender.model.objects import Pod

NOT_BOUND_YET = "a pod that this one's required affinity depends on is not bound yet"
_PATIENCE = 3.0  # Below kube-scheduler's default of 5 s.


def _in_flight(context: Context, pod: Pod) -> list[Record]:
    """The pods that count on a node, may yet fail to get there, and meet one of this pod's terms."""
    cache = context.cache
    records = context.records
    selections = [term.selection for group in affinity_groups(pod) for term in group]
    if not selections:
        return []
    return [
        record
        for record in (*records.assumed.values(), *records.reserved.values())
        if record.pod.uid != pod.uid
        and not isinstance(record.state, Accepted)
        and any(cache.selects(selection, cache.pods[record.pod.uid]) for selection in selections)
    ]


def awaited(context: Context, pod: Pod, node: str) -> list[Record]:
    """The pods whose binds must end before this pod's affinity is known to hold on the node."""
    cache = context.cache
    in_flight = _in_flight(context, pod)
    if not in_flight or unjudgeable(cache, pod):
        return []
    unplaced = [replace(cache.pods[arriving.pod.uid], node="") for arriving in in_flight]
    with without_itself(cache, pod), cache.supposing(present=unplaced):
        checks = [check for check in own_checks(cache, pod) if not check.term.anti]
        if any(refused_by(check, cache.topology, {node}) for check in checks):
            return in_flight
    if all(check.reason is Reason.AFFINITY and check.domains is not None for check in checks):
        return []  # It has a bound partner, and no arrival can change that.
    # It starts a group or needs a count, which a Binding in flight could upset. An Assumed pod's bind is
    # still to be checked, and will be checked against this one.
    return [arriving for arriving in in_flight if not isinstance(arriving.state, Assumed)]


def wait(context: Context, pod: Pod, node: str) -> Procedure[None]:
    """Ends when nothing is awaited, or patience runs out."""
    deadline = context.now + _PATIENCE
    while context.now < deadline:
        records = awaited(context, pod, node)
        if not records:
            return
        yield _until_one_moves(records, deadline)


def _until_one_moves(records: list[Record], deadline: float) -> Until:
    states = [(record, record.state) for record in records]
    return Until(deadline, lambda: any(record.state is not state for record, state in states))
