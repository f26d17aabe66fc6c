"""The life cycle's one entrance: an event goes in, and effects come out."""

from extender.lifecycle import events, informers
from extender.lifecycle.bind import binding, filtering
from extender.lifecycle.context import Context
from extender.lifecycle.effects import Effect, MoreDue
from extender.lifecycle.preempt import preemption
from extender.lifecycle.records import Why
from extender.lifecycle.requeue import waiting
from extender.lifecycle.states import Accepted, Assumed, Offered, Unsettled
from extender.lifecycle.transitions import MoveCause


def handle(context: Context, event: events.Event, now: float) -> list[Effect]:
    context.now = now
    if not context.adopted and not context.freshness.not_ready(now):
        informers.adopt(context)
    start = context.procedures.start
    match event:
        case events.Observed():
            informers.observe(context, event)
        case events.RequestOutcome():
            context.procedures.resume(event)
        case events.Filter():
            start(filtering.filter_nodes(context, event), event)
        case events.Prioritize():
            start(filtering.prioritize(context, event), event)
        case events.Bind():
            start(binding.bind(context, event), event)
        case events.Preempt():
            start(preemption.preempt(context, event), event)
        case events.Tick():
            _tick(context)
        case events.WatchFailed():
            watch = context.freshness.watches[event.resource]
            watch.failed_at = now
            watch.status = event.status
        case events.PolicyChanged():
            context.cache.put_policy(event.policy)
    context.procedures.release(now)
    effects = context.effects.copy()
    context.effects.clear()
    return effects


def _tick(context: Context) -> None:
    records = context.records
    now = context.now
    if not context.freshness.not_ready(now):
        context.ledger.expire(now)
    record = records.next_due(now)
    if record is None:
        return
    context.emit(MoreDue())
    state = record.state
    if isinstance(state, Offered | Assumed) and state.expires <= now:
        records.reset(record, Why.OFFER_EXPIRED, MoveCause.EXPIRED, now)
        return
    records.place(record, now)
    if isinstance(state, Unsettled | Accepted):
        context.procedures.start(binding.settle(context, record, state))
    elif search := record.search:
        waiting.review(context, record, search)
