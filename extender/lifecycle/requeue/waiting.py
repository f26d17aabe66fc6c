"""Gets refused pods moving again: by a wake-up, a nomination, or as the last resort an eviction."""

from collections.abc import Iterable
from math import inf

from extender.engine.affinity.filtering import Verdict
from extender.engine.affinity.reasons import reasons_in
from extender.engine.fit.chain import Fit
from extender.lifecycle import states
from extender.lifecycle.context import Context
from extender.lifecycle.preempt import eviction
from extender.lifecycle.procedures import Procedure
from extender.lifecycle.requeue import notices, nudges
from extender.lifecycle.requeue.searches import FORGET_AFTER, SETTLE, refusing_terms
from extender.lifecycle.states import Cleared, Record, Search, Waiting, WakeOwed
from extender.lifecycle.transitions import MoveCause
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


def _enter(context: Context, record: Record, cause: MoveCause = MoveCause.REFUSED) -> Search:
    """Makes the pod a refused one, with the search that it has or a new one."""
    records = context.records
    search = record.search
    if search is None:
        search = Search(context.now)
        records.move(record, Waiting(search), cause, context.now)
    # The pods that the scheduler has left alone for longest are the first to be forgotten.
    records.refused[record.pod.uid] = records.refused.pop(record.pod.uid)
    search.refused_at = context.now
    records.schedule(record, context.now + SETTLE)
    if len(records.refused) > MAX_WAITING:
        records.move(next(iter(records.refused.values())), states.Pending(), MoveCause.EXPIRED, context.now)
    return search


def _note_attempt(context: Context, record: Record, search: Search) -> None:
    search.attempts += 1
    if isinstance(record.state, WakeOwed | states.Woken | states.Nominated):
        context.records.move(record, Waiting(search), MoveCause.REFUSED, context.now)


def _is_standing(record: Record) -> bool:
    """Whether the pod's nomination is ours."""
    return bool(record.nominee) and record.pod.nominated == record.nominee


def _turned_down(context: Context, record: Record) -> int:
    return context.searches.sets.bit(record.nominee) if _is_standing(record) else 0


def refused(context: Context, record: Record, offered: Iterable[str], verdict: Verdict) -> None:
    """Every offered node was refused. Saying so again, with nothing changed, is cheap."""
    search = _enter(context, record)
    search.nodes.offered = context.searches.sets.mask(offered)
    search.nodes.sampled = search.nodes.offered.bit_count() >= _SAMPLED_FROM
    search.nodes.tried &= ~search.nodes.unanswered  # The scheduler may have been away.
    search.nodes.unanswered = 0
    search.nodes.tried |= _turned_down(context, record)
    if search.outdated or search.nodes.allowed_and_offered or not search.terms >= refusing_terms(verdict):
        context.searches.evaluate(record, search)
    context.searches.track(record, search)
    # The cache may hold a newer version of the pod than the one that was refused.
    search.nodes.opened = search.nodes.allowed_and_offered
    if search.wake_at <= context.now:
        search.wake_at = inf
    _note_attempt(context, record, search)


def wait_for(context: Context, record: Record, wake_in: float = inf) -> None:
    """For a pod whose victims we turned down. Filter may never have been asked about it."""
    new = record.search is None
    search = _enter(context, record)
    if new:
        context.searches.evaluate(record, search)
        search.nodes.opened = 0
    search.wake_at = min(search.wake_at, context.now + wake_in)


def _fitting(context: Context, pod: Pod, nodes: int) -> int:
    if not nodes:
        return 0
    sets = context.searches.sets
    fit = Fit(context.cache, pod)
    known = context.cache.topology.nodes
    return sets.mask(name for name in sets.names(nodes) if not fit.failed_filter(known[name]))


def retry_instead(context: Context, record: Record, full: Iterable[str]) -> bool:
    """The scheduler would preempt on the `full` nodes. True if the pod may get a place with no victims.

    A wake-up or a nomination then follows. Both are limited, so preemption is delayed but never prevented.
    """
    search = record.search
    if search is None:
        return False
    if search.outdated:
        context.searches.evaluate(record, search)
    no_room = context.searches.sets.mask(full)
    opened = search.nodes.allowed_and_offered & ~no_room  # Since filter refused them.
    tried = search.nodes.tried | no_room | _turned_down(context, record)
    may_nominate = search.nodes.sampled and search.nominations.count < NOMINATION_BUDGET
    if not (opened or (may_nominate and _fitting(context, record.pod, search.nodes.allowed & ~tried))):
        return False
    search.nodes.offered &= ~search.nodes.allowed
    search.nodes.tried = tried
    search.wake_at = context.now
    _note_attempt(context, record, search)
    context.records.schedule(record, context.now + SETTLE)
    return True


def adopt(context: Context, pods: Iterable[Pod]) -> None:
    """Pods that an earlier process refused are woken if a node is allowed, or can be cleared."""
    for pod in pods:
        if not reasons_in(pod.message) or context.records.get(pod.uid):
            continue
        if record := context.records.open(pod):
            record.nominee = pod.nominated
            search = _enter(context, record, MoveCause.ADOPTED)
            if eviction.may_evict(context, pod):
                search.wake_at = context.now


def review(context: Context, record: Record, search: Search) -> None:
    """Decides the one thing to do next for a refused pod."""
    records = context.records
    now = context.now
    state = record.state
    if isinstance(state, states.Busy):
        return
    if now >= search.refused_at + FORGET_AFTER:
        records.move(record, states.Pending(), MoveCause.EXPIRED, now)
        return
    records.schedule(record, search.refused_at + FORGET_AFTER)
    if not context.writes:
        return
    if context.freshness.not_ready(now):
        records.schedule(record, now + _RETRY)
    elif isinstance(state, WakeOwed | Cleared) and now < state.not_before:
        records.schedule(record, state.not_before)
    elif isinstance(state, Cleared):
        _claim_cleared_node(context, record, search)
    elif search.outdated and context.untallied(record.pod):
        context.procedures.start(_recount(context, record, search))
    else:
        _refresh(context, record, search)
        _act(context, record, search)
        if not search.nodes.allowed and not isinstance(record.state, states.Busy):
            notices.report_refusal(context, record, search)


def _refresh(context: Context, record: Record, search: Search) -> None:
    if search.outdated:
        context.searches.evaluate(record, search)
    if not search.nodes.allowed and not search.terms and not (record.pod.problems or record.pod.oversized):
        search.outdated = True  # No term says when other pods' rules are within the limits again.
        context.records.schedule(record, context.now + _LIMIT_CHECK)
    if search.wake_at > context.now:
        context.records.schedule(record, search.wake_at)


def _recount(context: Context, record: Record, search: Search) -> Procedure[None]:
    records = context.records
    state = states.Counting(search)
    # Unless the scheduler has had its turn, it is given one before any victim is chosen.
    then = Waiting(search) if isinstance(record.state, Waiting) else WakeOwed(search, context.now)
    records.move(record, state, MoveCause.REVIEWED, context.now)
    yield from context.count_in_steps(record.pod)
    if records.is_in(record, state):
        context.searches.evaluate(record, search)
        records.move(record, then, MoveCause.COUNTED, context.now)
        records.schedule(record, context.now)


def _claim_cleared_node(context: Context, record: Record, search: Search) -> None:
    node = record.hold.node if record.hold else ""
    chosen_anew = not _is_standing(record) and eviction.scheduler_is_preempting(context, record)
    if node in context.cache.topology.nodes and not chosen_anew:
        context.procedures.start(nudges.nominate(context, record, search, context.searches.sets.bit(node)))
    else:
        context.records.move(record, WakeOwed(search, context.now), MoveCause.REVIEWED, context.now)
        context.records.schedule(record, context.now)


def _is_hopeful(context: Context, record: Record, search: Search) -> bool:
    return bool(context.searches.sets.bit(record.nominee) & search.nodes.allowed & ~search.nodes.tried)


def _awaits_attempt(context: Context, record: Record, search: Search) -> bool:
    """For a Nominated pod: whether the scheduler may yet try the node. If so, a later review is due."""
    records = context.records
    now = context.now
    standing = _is_standing(record)
    if standing and now > search.nominations.last_at + _NOMINATION_LIFETIME:
        search.nodes.unanswered |= _turned_down(context, record)
        search.nodes.tried |= search.nodes.unanswered
        records.move(record, Waiting(search), MoveCause.EXPIRED, now)
        return False
    check_at = now + _STICK_CHECK if standing else search.nominations.last_at + _STICK_CHECK
    if now >= check_at or not _is_hopeful(context, record, search):
        return False
    records.schedule(record, check_at)
    return True


def _act(context: Context, record: Record, search: Search) -> None:
    if isinstance(record.state, states.Nominated) and _awaits_attempt(context, record, search):
        return
    records = context.records
    now = context.now
    pod = record.pod
    standing = _is_standing(record)
    wake = search.wake_due(now) or isinstance(record.state, WakeOwed)
    preempting = eviction.scheduler_is_preempting(context, record)
    pool = 0
    if not (wake and search.nodes.allowed_and_offered):  # A wake-up is enough for a node that was offered.
        pool = _pool(context, record, search)
    if pool and not preempting:
        scheduler_will_write = not pod.message or (standing and pod.may_preempt)
        if scheduler_will_write and now - search.refused_at < _CONDITION_WAIT:
            records.schedule(record, now + SETTLE)  # Its write would wipe ours.
        else:
            context.procedures.start(nudges.nominate(context, record, search, pool))
    elif wake:
        context.procedures.start(nudges.wake(context, record, search))
    elif pool or (standing and (preempting or eviction.is_clearing(context, record))):
        records.schedule(record, now + _RETRY)
    elif standing and not _is_hopeful(context, record, search):
        # Left standing, it would keep other pods off that node.
        context.procedures.start(nudges.withdraw(context, record, search))
    elif isinstance(record.state, Waiting) and not search.nodes.allowed_and_offered:
        eviction.consider(context, record, search)


def _pool(context: Context, record: Record, search: Search) -> int:
    """The allowed nodes that sampling may have hidden, and that are worth a nomination now."""
    hidden = search.nodes.allowed & ~search.nodes.tried if search.nodes.sampled else 0
    if search.nominations.count >= NOMINATION_BUDGET:
        pool = _fitting(context, record.pod, hidden & search.nodes.freed)
        not_before = search.nominations.last_at + _OVER_BUDGET_GAP
    elif pool := _fitting(context, record.pod, hidden):
        return pool
    else:
        pool = hidden
        not_before = max(search.since, search.nominations.last_at) + _UNFIT_GAP
    if pool and context.now < not_before:
        context.records.schedule(record, not_before)
        return 0
    return pool
