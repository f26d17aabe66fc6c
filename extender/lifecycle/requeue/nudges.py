"""The three status writes that are made for a refused pod, and where each outcome leaves it."""

from math import inf

from extender.engine.affinity.scoring import best_node
from extender.lifecycle import states
from extender.lifecycle.context import Context
from extender.lifecycle.effects import PatchStatus
from extender.lifecycle.events import Failed, Rejected, RequestOutcome
from extender.lifecycle.procedures import Procedure
from extender.lifecycle.requeue.searches import SETTLE
from extender.lifecycle.states import Cleared, Record, Refused, Search, Waiting, WakeOwed
from extender.lifecycle.transitions import MoveCause

_RETRY = 2.0
_AFTER_CONFLICT = 0.4  # The informer needs a moment to show the version that got there first.


def _best_of(context: Context, record: Record, search: Search, pool: int) -> str:
    sets = context.searches.sets
    freed = pool & search.nodes.freed
    names = sets.names(freed or pool)
    if record.hold and sets.bit(record.hold.node) & pool:
        names = {record.hold.node}
    # The informer may not show our other nominations yet.
    taken = {other.nominee for other in context.records.nominating.values() if other is not record}
    untaken = names - taken
    return best_node(context.cache, record.pod, untaken or names, context.settings.scoring)


def _write(
    context: Context, record: Record, state: Refused, patch: PatchStatus
) -> Procedure[RequestOutcome | None]:
    """None if the outcome no longer matters, because the pod has moved on."""
    records = context.records
    if not records.move(record, state, MoveCause.REVIEWED, context.now):
        return None
    outcome = yield from context.patch(patch)
    if not records.is_in(record, state):
        return None
    if isinstance(outcome, Failed) and outcome.error.no_longer_pending:
        records.close(record.pod.uid, context.now)
        return None
    return outcome


def _next_review(context: Context, outcome: RequestOutcome) -> float:
    if not isinstance(outcome, Failed):
        return context.now + SETTLE
    if outcome.error.status == 409:
        return context.now + _AFTER_CONFLICT
    return context.now + max(_RETRY, outcome.error.retry_after)


def _finish(context: Context, record: Record, state: Refused, outcome: RequestOutcome) -> None:
    context.records.move(record, state, MoveCause.of(outcome), context.now)
    context.records.schedule(record, _next_review(context, outcome))


def _clear_wake(context: Context, search: Search) -> None:
    """Any write to the pod brings the scheduler back."""
    search.nodes.opened = 0
    if search.wake_at <= context.now:
        search.wake_at = inf


def wake(context: Context, record: Record, search: Search) -> Procedure[None]:
    attempts = search.attempts
    _clear_wake(context, search)
    outcome = yield from _write(context, record, states.Waking(search), PatchStatus(record.pod, "Wake"))
    if outcome is None:
        return
    if isinstance(outcome, Failed):
        _finish(context, record, WakeOwed(search, _next_review(context, outcome)), outcome)
    else:
        then = states.Woken if search.attempts == attempts else Waiting
        _finish(context, record, then(search), outcome)


def nominate(context: Context, record: Record, search: Search, pool: int) -> Procedure[None]:
    node = _best_of(context, record, search, pool)
    attempts = search.attempts
    earlier = record.nominee
    cleared = isinstance(record.state, Cleared)
    freed = search.nodes.freed & context.searches.sets.bit(node)
    search.nodes.freed &= ~freed
    _clear_wake(context, search)
    record.nominee = node
    patch = PatchStatus(record.pod, "Nominate", node)
    outcome = yield from _write(context, record, states.Nominating(search), patch)
    if outcome is None:
        return
    if isinstance(outcome, Rejected):
        record.nominee = earlier
    if isinstance(outcome, Failed):
        search.nodes.freed |= freed
        owed = Cleared if cleared else WakeOwed
        _finish(context, record, owed(search, _next_review(context, outcome)), outcome)
        return
    search.nominations.count += 1
    search.nominations.last_at = context.now
    then = states.Nominated if search.attempts == attempts else Waiting
    _finish(context, record, then(search), outcome)


def withdraw(context: Context, record: Record, search: Search) -> Procedure[None]:
    patch = PatchStatus(record.pod, "Withdraw", "")
    outcome = yield from _write(context, record, states.Withdrawing(search), patch)
    if outcome is None:
        return
    # After a failure the nomination is still known as ours, so the next review withdraws it again.
    if not isinstance(outcome, Failed):
        record.nominee = ""
    _finish(context, record, Waiting(search), outcome)
