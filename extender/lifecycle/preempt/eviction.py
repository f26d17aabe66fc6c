"""Preemption for conflicts that only we see, and for which kube-scheduler never evicts."""

from collections.abc import Iterable, Sequence

from extender.engine.victims import (
    ENOUGH_PLANS,
    PreemptionCost,
    PreemptionPlan,
    candidates,
    is_too_full,
    plan,
)
from extender.lifecycle.context import Context
from extender.lifecycle.effects import Evict, ListBudgets, Log, Pause, RecordEvent
from extender.lifecycle.events import Bind, Failed, Rejected, RequestOutcome, Succeeded, Unanswered, Undecided
from extender.lifecycle.procedures import Procedure, Until
from extender.lifecycle.requeue.searches import FORGET_AFTER, SETTLE
from extender.lifecycle.states import Cleared, Evicting, Hold, Preempting, Record, Search, Waiting
from extender.lifecycle.transitions import MoveCause
from extender.model.budgets import Budget
from extender.model.durations import timestamp_of
from extender.model.errors import ApiError
from extender.model.objects import Pod

HOLD_LIFETIME = 300.0
_RETRY = 2.0
_FIRST_BACKOFF = 0.25  # The first attempts often just lose a race with a rival.
_MAX_BACKOFF = 60.0
_MAX_AT_ONCE = 4
_EVICTION_TRIES = 3
_NODES_IN_A_STEP = 25
# Only a recent refusal proves that our scheduler still leads, and that the offered nodes have room.
_FRESH = 20.0


def may_evict(context: Context, pod: Pod) -> bool:
    lowest = min(context.cache.priorities, default=pod.priority)
    return context.settings.preemption != "off" and pod.may_preempt and pod.priority > lowest


def is_clearing(context: Context, record: Record) -> bool:
    """Whether victims of this pod are on their way out."""
    victims = context.cache.known(record.hold.victims if record.hold else ())
    return any(victim.deletion_timestamp or victim.uid in context.ledger.going() for victim in victims)


def scheduler_is_preempting(context: Context, record: Record) -> bool:
    pod = record.pod
    if context.now < record.granted_until:
        return True
    if not pod.nominated:
        return False
    beside = context.cache.on_node(pod.nominated)
    return any(other.deletion_timestamp and other.priority < pod.priority for other in beside)


def has_undecided_bind(context: Context, record: Record) -> bool:
    """A bind that the scheduler has given up can still place the pod, with no victim."""
    return any(isinstance(call, Bind) and call.uid == record.pod.uid for call in context.procedures.calls())


def hold(context: Context, record: Record, node: str, victims: Iterable[Pod]) -> None:
    """Charges the victims to the ledger, and keeps their place for the preemptor."""
    uids = tuple(victim.uid for victim in victims)
    context.ledger.charge(uids, context.now)
    record.hold = Hold(node, uids, context.now + HOLD_LIFETIME)
    context.records.place(record, context.now)


def backoff(search: Search) -> float:
    """Counts an attempt, and gives the pause that is due after it."""
    doublings = min(search.backoff.attempts, 10)
    search.backoff.attempts += 1
    return min(_FIRST_BACKOFF * 2.0**doublings, _MAX_BACKOFF)


def read_budgets(context: Context, uids: Iterable[str]) -> Procedure[list[Budget]]:
    budgets: list[Budget] = []
    if not context.live:
        return budgets
    for namespace in sorted({pod.namespace for pod in context.cache.known(uids)}):
        outcome = yield ListBudgets(namespace)
        budgets += outcome.value()
    return budgets


def consider(context: Context, record: Record, search: Search) -> None:
    """For a pod that nothing else can place."""
    records = context.records
    now = context.now
    if not (search.nodes.offered and may_evict(context, record.pod)):
        return
    if now < search.backoff.until:
        records.schedule(record, search.backoff.until)
    elif is_clearing(context, record) or scheduler_is_preempting(context, record):
        records.schedule(record, now + 1)
    elif len(records.preempting) >= _MAX_AT_ONCE:
        # The more pods wait for a turn, the less often each of them asks.
        turns = len(records.refused) / _MAX_AT_ONCE
        records.schedule(record, now + min(1, turns * SETTLE / 10))
    else:
        context.procedures.start(_preempt(context, record, search))


def _preempt(context: Context, record: Record, search: Search) -> Procedure[None]:
    records = context.records
    state = Preempting(search)
    if not records.move(record, state, MoveCause.REVIEWED, context.now):
        return
    again = True
    try:
        again = yield from _attempt(context, record, state)
    except (ApiError, Undecided) as error:
        context.warn(f"Cannot preempt for {record.pod} now: {error}")
    finally:
        if records.is_in(record, state):
            records.move(record, Waiting(search), MoveCause.PLANNED, context.now)
        if record.search is search:
            if not search.nodes.opened:  # Otherwise the wait for the scheduler's next try is pause enough.
                search.backoff.until = context.now + backoff(search)
            if again or search.outdated or search.nodes.opened:
                records.schedule(record, context.now)
            records.schedule(record, min(search.wake_at, search.refused_at + FORGET_AFTER))


def _candidates(context: Context, pod: Pod, nodes: Iterable[str]) -> dict[str, list[str]]:
    return candidates(context.cache, pod, nodes, whole_domain=context.settings.preemption == "domain")


def _attempt(context: Context, record: Record, state: Preempting) -> Procedure[bool]:
    """True to try again later: no event that we watch says when a budget allows more."""
    search = state.search
    sets = context.searches.sets
    nodes = sets.names(search.nodes.offered & sets.eligible(record.pod.constraints))
    found = _candidates(context, record.pod, nodes)
    blockers = {uid for uids in found.values() for uid in uids}
    budgets = yield from read_budgets(context, blockers)
    best = yield from _cheapest(context, record, found, budgets)
    if best is None or not _outranks_someone(record.pod, best):
        return bool(found)
    if context.now - search.refused_at > _FRESH:
        if best.victims:
            search.wake_at = context.now
            search.backoff.attempts = 0
        return False
    checked_victims: set[str] = set()  # Only after a catch-up, and only those whose budgets were read.
    if best.victims:
        latest = yield from context.catch_up(record.pod)
        if latest.node:
            return False
        checked_victims = blockers
    # Another preemptor may have taken that place meanwhile.
    best = (yield from _cheapest(context, record, found, budgets)) or best
    context.require_ready()
    if not context.records.is_in(record, state):
        return False
    if _may_get_a_place_anyway(context, record, search):
        return True
    in_the_way = _candidates(context, record.pod, [best.node]).get(best.node, [])
    current = _permitted_plan(context, record.pod, best.node, in_the_way, budgets)
    if current is None or any(victim.uid not in checked_victims for victim in current.victims):
        return True
    begun = record.hold if record.hold and record.hold.node == current.node else None
    hold(context, record, current.node, current.victims + current.leaving)
    if current.victims:
        yield from _evict(context, record, search, current, begun)
    else:
        search.backoff.attempts = 0
    return True


def _outranks_someone(pod: Pod, option: PreemptionPlan) -> bool:
    """A node that clears by itself gives the pod no claim to it over its equals."""
    return any(blocker.priority < pod.priority for blocker in option.victims + option.leaving)


def _may_get_a_place_anyway(context: Context, record: Record, search: Search) -> bool:
    if search.outdated:
        context.searches.evaluate(record, search)
    return (
        search.wake_due(context.now)
        or is_clearing(context, record)
        or scheduler_is_preempting(context, record)
        or has_undecided_bind(context, record)
    )


def _permitted_plan(
    context: Context, pod: Pod, node: str, blockers: list[str], budgets: Sequence[Budget]
) -> PreemptionPlan | None:
    if is_too_full(context.cache, pod, node):  # Others may have come since the scheduler offered it.
        return None
    allowance = context.ledger.allowance(budgets)
    found = plan(context.cache, pod, node, blockers, allowance)
    if found and allowance.permits(found.victims):
        return found
    return None


def _cheapest(
    context: Context, record: Record, found: dict[str, list[str]], budgets: Sequence[Budget]
) -> Procedure[PreemptionPlan | None]:
    # A blocker that has been terminating for this long may never go, so another node is better.
    stuck_before = timestamp_of(int(context.epoch + context.now - HOLD_LIFETIME))
    plans: list[PreemptionPlan] = []
    for position, (node, blockers) in enumerate(found.items(), 1):
        if position % _NODES_IN_A_STEP == 0:
            yield Pause()
        option = _permitted_plan(context, record.pod, node, blockers, budgets)
        if option and all(blocker.deletion_timestamp >= stuck_before for blocker in option.leaving):
            plans.append(option)
        if len(plans) == ENOUGH_PLANS:
            break
    begun = record.hold.node if record.hold else ""
    held = {holder.node for holder in context.cache.holds.values()}

    def preference(option: PreemptionPlan) -> tuple[bool, bool, PreemptionCost]:
        """The node whose clearing has begun, then nodes that nobody holds, then the cheapest."""
        return option.node != begun, option.node in held, option.cost

    return min(plans, key=preference, default=None)


def _evict(
    context: Context, record: Record, search: Search, chosen: PreemptionPlan, begun: Hold | None
) -> Procedure[None]:
    """`begun` is the hold of an earlier round on this node. It stands even if no more victims go."""
    records = context.records
    state = Evicting(search)
    records.move(record, state, MoveCause.PLANNED, context.now)
    charged_at = context.now  # The caller has charged the victims in this same step.
    spared = {victim.uid for victim in chosen.victims}
    cause = MoveCause.SUCCEEDED
    for victim in chosen.victims:
        if not records.is_in(record, state):
            break
        outcome = yield from _evict_one(context, record, state, victim)
        cause = MoveCause.of(outcome)
        if not isinstance(outcome, Rejected):
            spared.remove(victim.uid)
        if isinstance(outcome, Failed):
            context.warn(f"Cannot preempt for {record.pod} now: {outcome.error}")
            break
        context.procedures.start(_announce(context, victim, record.pod, chosen.node))
    context.ledger.refund(spared, charged_at)
    none_went = len(spared) == len(chosen.victims)
    if not none_went:
        search.backoff.attempts = 0
    if none_went and records.get(record.pod.uid) is record:
        record.hold = begun
        records.place(record, context.now)
    if records.is_in(record, state):
        then = Waiting(search) if none_went else Cleared(search, context.now)
        records.move(record, then, cause, context.now)


def _evict_one(context: Context, record: Record, state: Evicting, victim: Pod) -> Procedure[RequestOutcome]:
    """Rejected only if no try can have landed."""
    unanswered: RequestOutcome | None = None
    for _ in range(_EVICTION_TRIES):
        if unanswered:
            yield Until(context.now + _RETRY)
            if not context.records.is_in(record, state):
                break
        outcome: RequestOutcome = yield Evict(victim)
        if not isinstance(outcome, Failed) or outcome.error.status in (404, 409):  # Or it has gone already.
            return Succeeded(outcome.request)
        if not isinstance(outcome, Unanswered):
            return unanswered or outcome
        unanswered = outcome
    return outcome


def _announce(context: Context, victim: Pod, preemptor: Pod, node: str) -> Procedure[None]:
    about: dict[str, object] = {
        "pod": str(victim),
        "uid": victim.uid,
        "preemptor": str(preemptor),
        "node": node,
    }
    context.emit(Log("info", "Evicted", about))
    # By UID, as kube-scheduler does: the victim's owner may not be allowed to see the other name.
    message = f"Preempted by pod {preemptor.uid} on node {node}, because of pod anti-affinity"
    outcome = yield RecordEvent(victim, "Preempted", message)
    if isinstance(outcome, Failed):
        context.warn(f"Cannot record the eviction of {victim} (needs create on events): {outcome.error}")
