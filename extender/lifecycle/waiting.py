"""Gets refused pods moving again: by a wake-up, a nomination, or as the last resort an eviction."""

from collections.abc import Iterable
from math import inf

from extender.engine.affinity.filtering import Verdict
from extender.engine.affinity.reasons import reasons_in
from extender.engine.affinity.scoring import best_node
from extender.engine.fit.chain import Fit
from extender.lifecycle import eviction, notices
from extender.lifecycle.context import Context
from extender.lifecycle.effects import PatchStatus
from extender.lifecycle.procedures import Procedure
from extender.lifecycle.searches import FORGET_AFTER, SETTLE, refusing_terms
from extender.lifecycle.states import Nominated, Pending, Preempting, Record, Search, Waiting
from extender.model.api_error import ApiError
from extender.model.objects import Pod

MAX_WAITING = 20_000
NOMINATION_BUDGET = 20
_SAMPLED_FROM = 100  # kube-scheduler stops looking only once it has found this many nodes.
_OVER_BUDGET_GAP = 10.0  # Past the budget only a node that has just changed gets a try, and this rarely.
_UNFIT_GAP = 60.0  # Between tries of nodes where we think that the pod does not fit, in case we are wrong.
_STICK_CHECK = 2.0
_NOMINATION_LIFETIME = 30.0  # The scheduler's longest back-off is 10 s, so by then it has tried the node.
_RETRY = 2.0
_CONDITION_WAIT = 1.0
_LIMIT_CHECK = 30.0


def enter(context: Context, record: Record) -> Search:
    """Makes the pod a refused one, with the search that it has or a new one."""
    records, search = context.records, record.search or Search(context.now)
    records.move(record, record.state if record.search else Waiting(search), context.now)
    search.refused_at = context.now
    records.schedule(record, context.now + SETTLE)
    if len(records.refused) > MAX_WAITING:
        records.move(next(iter(records.refused.values())), Pending(), context.now)
    return search


def _turned_down(context: Context, record: Record) -> int:
    state = record.state
    standing = isinstance(state, Nominated) and record.pod.nominated == state.node
    return context.searches.sets.bit(record.pod.nominated) if standing else 0


def refused(context: Context, record: Record, offered: Iterable[str], verdict: Verdict) -> None:
    """Every offered node was refused. Saying so again, with nothing changed, is cheap."""
    search = enter(context, record)
    search.offered = context.searches.sets.mask(offered)
    search.sampled = search.offered.bit_count() >= _SAMPLED_FROM
    search.tried |= _turned_down(context, record)
    if search.outdated or search.allowed & search.offered or not search.terms >= refusing_terms(verdict):
        context.searches.evaluate(record, search)
    context.searches.track(record, search)
    # The cache may hold a newer version of the pod than the one that was refused.
    search.needs_wake, search.retried = bool(search.allowed & search.offered), True


def wait_for(context: Context, record: Record, wake_in: float = inf) -> None:
    """For a pod whose victims we turned down. Filter may never have been asked about it."""
    new = record.search is None
    search = enter(context, record)
    if new:
        context.searches.evaluate(record, search)
        search.needs_wake = False
    search.wake_at = min(search.wake_at, context.now + wake_in)


def _fitting(context: Context, pod: Pod, nodes: int) -> int:
    if not nodes:
        return 0
    sets, fit, known = context.searches.sets, Fit(context.cache, pod), context.cache.topology.nodes
    return sets.mask(name for name in sets.names(nodes) if not fit.misfit(known[name]))


def retry_instead(context: Context, record: Record, full: Iterable[str]) -> bool:
    """The scheduler would preempt on the `full` nodes. True if the pod may get a place with no victims.

    A wake-up or a nomination then follows. Both are limited, so preemption is delayed but never prevented.
    """
    if (search := record.search) is None:
        return False
    if search.outdated:
        context.searches.evaluate(record, search)
    no_room = context.searches.sets.mask(full)
    opened = search.allowed & search.offered & ~no_room  # Since filter refused them.
    tried = search.tried | no_room | _turned_down(context, record)
    may_nominate = search.sampled and search.nominations < NOMINATION_BUDGET
    if not (opened or (may_nominate and _fitting(context, record.pod, search.allowed & ~tried))):
        return False
    search.offered &= ~search.allowed
    search.tried, search.needs_wake, search.retried = tried, True, True
    context.records.schedule(record, context.now + SETTLE)
    return True


def adopt(context: Context, pods: Iterable[Pod]) -> None:
    """Pods that an earlier process refused are woken if a node is allowed, or can be cleared."""
    for pod in pods:
        if (
            reasons_in(pod.message)
            and not context.records.get(pod.uid)
            and (record := context.records.open(pod))
        ):
            search = enter(context, record)
            if pod.nominated:
                context.records.move(record, Nominated(search, pod.nominated), context.now)
            if eviction.may_evict(context, pod):
                search.wake_at = context.now


def review(context: Context, record: Record, search: Search) -> None:
    """Decides the one thing to do next for a refused pod."""
    records, now, state = context.records, context.now, record.state
    if isinstance(state, Preempting):
        return
    if now >= search.refused_at + FORGET_AFTER:
        records.move(record, Pending(), now)
        return
    records.schedule(record, search.refused_at + FORGET_AFTER)
    if not context.writes or search.busy:
        return
    if context.freshness.not_ready(now):
        records.schedule(record, now + _RETRY)
        return
    if search.outdated and context.untallied(record.pod):
        context.procedures.start(_recount(context, record, search))
        return
    if search.outdated:
        context.searches.evaluate(record, search)
    if not search.allowed and not search.terms and not (record.pod.problems or record.pod.oversized):
        search.outdated = True  # No term says when other pods' rules are within the limits again.
        records.schedule(record, now + _LIMIT_CHECK)
    if search.wake_at <= now:
        search.needs_wake, search.wake_at = True, inf
    records.schedule(record, search.wake_at)
    if write := _next_write(context, record, search):
        context.procedures.start(_write(context, record, search, write))
    elif not search.allowed:
        notices.report_refusal(context, record, search)


def _recount(context: Context, record: Record, search: Search) -> Procedure[None]:
    search.busy = True
    yield from context.count_in_steps(record.pod)
    search.busy = False
    if record.search is search:
        context.searches.evaluate(record, search)
        context.records.schedule(record, context.now)


def _next_write(context: Context, record: Record, search: Search) -> PatchStatus | None:
    records, now, pod, state = context.records, context.now, record.pod, record.state
    if search.needs_nomination and record.hold and (held := context.searches.sets.bit(record.hold.node)):
        return _nominate(context, record, search, held)
    standing = hopeful = False
    if isinstance(state, Nominated):
        standing, bit = pod.nominated == state.node, context.searches.sets.bit(state.node)
        if standing and now > search.nominated_at + _NOMINATION_LIFETIME and not search.retried:
            search.tried, search.retried = search.tried | bit, True
        hopeful = bool(bit & search.allowed & ~search.tried)
        unseen = not standing and now < search.nominated_at + _STICK_CHECK
        if hopeful and not search.retried and (standing or unseen):  # The scheduler has yet to try the node.
            records.schedule(record, now + _STICK_CHECK if standing else search.nominated_at + _STICK_CHECK)
            return None
    preempting = eviction.scheduler_is_preempting(context, record)
    pool = 0 if search.needs_wake and search.allowed & search.offered else _pool(context, record, search)
    if pool and not preempting:
        scheduler_will_write = not pod.message or (standing and pod.may_preempt)
        if scheduler_will_write and now - search.refused_at < _CONDITION_WAIT:
            records.schedule(record, now + SETTLE)  # Its write would wipe ours.
            return None
        return _nominate(context, record, search, pool)
    if search.needs_wake:
        search.needs_wake = search.retried = False
        return PatchStatus(pod, "Wake")
    if pool or (standing and (preempting or eviction.is_clearing(context, record))):
        records.schedule(record, now + _RETRY)
    elif standing and not hopeful:
        return PatchStatus(pod, "Withdraw", "")  # Left standing, it would keep other pods off that node.
    elif search.retried and not search.allowed & search.offered:
        eviction.consider(context, record, search)
    return None


def _pool(context: Context, record: Record, search: Search) -> int:
    """The allowed nodes that sampling may have hidden, and that are worth a nomination now."""
    hidden = search.allowed & ~search.tried if search.sampled else 0
    if search.nominations >= NOMINATION_BUDGET:
        pool, not_before = (
            _fitting(context, record.pod, hidden & search.freed),
            search.nominated_at + _OVER_BUDGET_GAP,
        )
    elif pool := _fitting(context, record.pod, hidden):
        return pool
    else:
        pool, not_before = hidden, max(search.since, search.nominated_at) + _UNFIT_GAP
    if pool and context.now < not_before:
        context.records.schedule(record, not_before)
        return 0
    return pool


def _nominate(context: Context, record: Record, search: Search, pool: int) -> PatchStatus:
    sets = context.searches.sets
    names = sets.names(pool & search.freed or pool)
    if record.hold and sets.bit(record.hold.node) & pool:
        names = {record.hold.node}
    # The informer may not show our other nominations yet.
    taken = {
        each.state.node
        for each in context.records.nominated.values()
        if each is not record and isinstance(each.state, Nominated)
    }
    node = best_node(context.cache, record.pod, names - taken or names, context.settings.scoring)
    context.records.move(record, Nominated(search, node), context.now)
    search.nominated_at = context.now
    search.nominations += 1
    search.freed &= ~sets.bit(node)
    search.needs_wake = search.needs_nomination = search.retried = False
    return PatchStatus(record.pod, "Nominate", node)


def _write(context: Context, record: Record, search: Search, write: PatchStatus) -> Procedure[None]:
    """A write that fails leaves the record so that the next review makes it again."""
    records, pause = context.records, SETTLE
    search.busy = True
    try:
        written = yield from context.patch(write)
    except ApiError as error:
        pause = max(_RETRY, error.retry_after)
        if error.no_longer_pending and record.search is search:
            records.close(record.pod.uid, context.now)
        elif write.reason != "Withdraw":
            search.wake_at, search.retried = context.now + pause, True
            search.nominations -= write.reason == "Nominate"
    else:
        if write.reason == "Withdraw" and record.search is search and not written.node:
            records.move(record, Waiting(search), context.now)
        elif write.reason == "Nominate":
            search.nominated_at = context.now  # It may have queued behind other writes.
    search.busy = False
    if record.search is search:
        records.schedule(record, context.now + pause)
