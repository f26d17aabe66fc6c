"""The bind verb: check once more, reserve, and keep the reservation until the server has had its say.

Each Binding names the pod's version. So the rules that were checked are the rules of the pod that is bound,
and one later write to the pod makes sure that a Binding lost on the way can never land.
"""

from functools import partial

from msgspec.structs import replace

from extender.engine.affinity.filtering import judge
from extender.engine.deletion_cost import cost_at_bind, is_others
from extender.lifecycle.bind import offers, partners
from extender.lifecycle.bind.filtering import HELD_BACK, require_settled
from extender.lifecycle.context import Context
from extender.lifecycle.effects import CreateBinding, GetPod, Log, PatchStatus
from extender.lifecycle.events import Bind, Failed, Rejected, RequestOutcome, Undecided
from extender.lifecycle.procedures import Procedure
from extender.lifecycle.records import Why
from extender.lifecycle.states import Accepted, Assumed, Binding, Offered, Record, Reserved, Unsettled
from extender.lifecycle.transitions import MoveCause
from extender.model.errors import ApiError
from extender.model.objects import Pod

_VERSION_TRIES = 4
_RECHECK_ACCEPTED = 30.0
_SETTLE_AGAIN = 0.5
_ILLEGAL = 'the extender made an error about this pod: see its log for "Illegal move"'
_GONE = "the pod is gone, or another pod has its name now"


def bind(context: Context, call: Bind) -> Procedure[None]:
    about: dict[str, object] = {"pod": f"{call.namespace}/{call.name}", "uid": call.uid, "node": call.node}
    record = context.records.get(call.uid)
    before = record.state if record else None
    try:
        yield from _bind(context, call)
    except (Undecided, ApiError) as error:
        # An Assumed pod keeps its place through a failure that was not about the place.
        if record and isinstance(before, Offered) and context.records.is_in(record, before):
            context.records.reset(record, Why.BIND_REFUSED, MoveCause.CHECK_FAILED, context.now, error)
        context.searches.bind_failed(call.node)
        context.emit(Log("warning", f"Not bound: {error}", about))
        raise Undecided(str(error)) from None
    context.emit(Log("info", "Bound", about))


def _is_on(pod: Pod, node: str) -> bool:
    if pod.node and pod.node != node:
        raise Undecided(f"the pod is already bound to {pod.node}")
    return bool(pod.node)


def _is_placed(context: Context, call: Bind) -> bool:
    """Makes a repeated bind harmless."""
    if record := context.records.get(call.uid):
        require_settled(record.state)
    pod = context.cache.pods.get(call.uid)
    return pod is not None and call.uid not in context.records.assumed and _is_on(pod, call.node)


def _newest(context: Context, uid: str) -> Pod | None:
    """The pod as filter last saw it, unless the informer has a later version."""
    seen = context.records.get(uid) or context.records.resets.get(uid)
    cached = context.cache.pods.get(uid)
    if uid in context.records.gone:
        return None
    if cached and (seen is None or cached.version > seen.pod.version > 0):
        return replace(cached, node="")
    return seen.pod if seen else None


def _bind(context: Context, call: Bind) -> Procedure[None]:
    context.require_ready()
    if not call.uid:
        raise Undecided("PodUID is empty, so the pod cannot be told from another of its name")
    if _is_placed(context, call):
        return
    pod = _newest(context, call.uid)
    if not context.live:
        if pod is None:
            raise Undecided("the pod is not in the snapshot and was not filtered, so its rules are unknown")
        record = _reserve(context, pod, call)
        context.cache.put_pod(replace(record.pod, node=call.node))
        context.records.close(pod.uid, context.now)
        return
    if pod is None or not pod.version:
        pod = (yield GetPod(call.namespace, call.name, call.uid)).value()
        if pod is None:
            raise Undecided(_GONE)
    if not pod.node and not context.freshness.caught_up(context.now):
        pod = yield from context.catch_up(pod)
    if not pod.node:
        # The built-in plugin would know of every pod that is older than this one, and so must we.
        yield from context.reach(pod.version)
        yield from context.count_in_steps(pod)
        yield from partners.wait(context, context.decidable(pod), call.node)
    if _is_on(pod, call.node) or _is_placed(context, call):
        return
    yield from _send(context, _reserve(context, pod, call))
    if context.freshness.caught_up(context.now):
        context.freshness.mark_caught_up(context.now)


def _reserve(context: Context, pod: Pod, call: Bind) -> Record:
    """The check and the reservation are one step. This is what keeps the promise."""
    if (pod.namespace, pod.name) != (call.namespace, call.name):
        raise Undecided("PodUID belongs to a pod of another name")
    records = context.records
    now = context.now
    record = records.open(context.decidable(pod))
    if record is None:
        raise Undecided("the pod is gone, or is being deleted")
    pod = record.pod
    before = record.state
    refusal = ""
    if reason := judge(context.cache, pod, [call.node]).reasons().get(call.node):
        refusal = ": ".join((f"node {call.node} is refused", reason, *pod.problems[:1]))
    # Without a live offer, pods that were filtered since have not taken this one into account.
    if not isinstance(before, Offered | Assumed) and offers.must_wait_for(context, pod, irreversible=False):
        refusal = refusal or HELD_BACK
    if refusal:
        if isinstance(before, Assumed):
            records.reset(record, Why.BIND_REFUSED, MoveCause.CHECK_FAILED, now, refusal)
    elif context.live and partners.awaited(context, pod, call.node):
        refusal = partners.NOT_BOUND_YET
    elif records.suspect.pop(pod.uid, False):
        refusal = _ILLEGAL
    else:
        tied = bool(pod.claims) and isinstance(before, Assumed)
        if records.move(record, Binding(call.node, now, tied), MoveCause.CHECKED, now):
            return record
        refusal = _ILLEGAL
    records.place(record, now)
    raise Undecided(refusal)


def _cost_in_flight(context: Context, pod: Pod) -> int | None:
    record = context.records.reserved.get(pod.uid)
    return record.deletion_cost if record else None


def _send(context: Context, record: Record) -> Procedure[None]:
    state = record.state
    pod = record.pod
    assert isinstance(state, Binding)
    if context.settings.keep_spread:
        record.deletion_cost = cost_at_bind(
            context.cache, replace(pod, node=state.node), partial(_cost_in_flight, context)
        )
    for tries_left in reversed(range(_VERSION_TRIES)):
        cost = None if is_others(pod) else record.deletion_cost
        outcome: RequestOutcome = yield CreateBinding(pod, state.node, cost)
        if not isinstance(outcome, Failed):
            _accept(context, record, state, state.node, MoveCause.SUCCEEDED)
            return
        conflict = outcome.error.status == 409
        if isinstance(outcome, Rejected) and not conflict:
            _give_up(context, record, state, MoveCause.REJECTED, outcome.error)
            raise outcome.error
        node = ""
        try:
            current: Pod | None = (yield GetPod(pod.namespace, pod.name, pod.uid)).value()
            if conflict and tries_left and current and _only_newer(context, current, pod):
                pod = current
                continue
            node = yield from _conclude(context, record, state, current, fence=not conflict)
        except ApiError:
            if context.records.is_in(record, state):
                unsettled = Unsettled(state.node, state.at, state.assumed)
                context.records.move(record, unsettled, MoveCause.UNANSWERED, context.now)
                context.records.schedule(record, context.now + _SETTLE_AGAIN)
        if node != state.node:
            raise outcome.error
        return


def _only_newer(context: Context, current: Pod, checked: Pod) -> bool:
    same_rules = context.cache.with_policy(current).same_rules(checked)
    return same_rules and not current.node and current.version != checked.version


def _conclude(
    context: Context, record: Record, state: Reserved, current: Pod | None, *, fence: bool
) -> Procedure[str]:
    """The pod's node, or "" once it is certain that our Binding will never give it one."""
    if fence and current and not current.node:
        current = (yield from context.patch(PatchStatus(current, "Fence"))).value()
    if current is None or not current.node:
        detail = "the API server shows the pod unbound" if current else _GONE
        _give_up(context, record, state, MoveCause.SEEN_UNBOUND, detail)
        return ""
    _accept(context, record, state, current.node, MoveCause.SEEN_BOUND)
    return current.node


def _accept(context: Context, record: Record, state: Reserved, node: str, cause: MoveCause) -> None:
    if context.records.is_in(record, state):
        recheck_at = context.now + _RECHECK_ACCEPTED
        if isinstance(state, Accepted):
            state.recheck_at = recheck_at
        else:
            context.records.move(record, Accepted(node, context.now, recheck_at), cause, context.now)
        context.records.schedule(record, recheck_at)


def _give_up(context: Context, record: Record, state: Reserved, cause: MoveCause, detail: object) -> None:
    records = context.records
    now = context.now
    if not records.is_in(record, state):
        return
    if not isinstance(state, Accepted) and state.assumed and not record.pod.deletion_timestamp:
        records.note_reset(record.pod, Why.BIND_FAILED, now, detail)
        records.move(record, Assumed(state.node, now + offers.OFFER_LIFETIME, record.pod.version), cause, now)
    else:
        records.reset(record, Why.BIND_FAILED, cause, now, detail)


def settle(context: Context, record: Record, state: Unsettled | Accepted) -> Procedure[None]:
    """Asks the server about a bind that had no answer, or that the informer is slow to show."""
    pod = record.pod
    if isinstance(state, Accepted) and context.now < state.recheck_at:
        context.records.schedule(record, state.recheck_at)
        return
    try:
        current = (yield GetPod(pod.namespace, pod.name, pod.uid)).value()
        yield from _conclude(context, record, state, current, fence=True)
    except ApiError as error:
        context.warn(f"The bind of {pod} is still not settled: {error}")
        context.records.schedule(record, context.now + max(_SETTLE_AGAIN, error.retry_after))
