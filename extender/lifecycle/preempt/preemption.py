"""The preempt verb: kube-scheduler wants to evict for resources, and asks where that would be enough."""

from collections.abc import Iterator, Sequence

from msgspec import Struct, field

from extender.engine.affinity.filtering import judge
from extender.engine.budgets import Allowance
from extender.engine.fit.chain import Fit
from extender.engine.victims import ENOUGH_PLANS, PreemptionCost, PreemptionPlan, candidates, plan
from extender.lifecycle.context import Context
from extender.lifecycle.events import Preempt
from extender.lifecycle.preempt import eviction
from extender.lifecycle.procedures import Procedure
from extender.lifecycle.records import Why
from extender.lifecycle.requeue import waiting
from extender.lifecycle.states import Assumed, Offered, Record, Reserved
from extender.model.budgets import Budget
from extender.model.errors import ApiError
from extender.model.objects import Pod

IN_TRANSIT = 5.0  # How long the scheduler's nomination may take to show.
Victims = dict[str, list[str]]  # UIDs, by node.


class _Options(Struct):
    """Where the scheduler's proposals could make a place for the pod."""

    enough: Victims = field(default_factory=dict)  # Our rules allow these nodes once its victims are gone.
    blockers: Victims = field(default_factory=dict)  # These pods would have to go as well.
    budgets: Sequence[Budget] = ()
    may_improve: bool = False  # Something could not be judged, so a later try may find more.


def preempt(context: Context, call: Preempt) -> Procedure[Victims]:
    pod = context.decidable(call.pod)
    yield from context.count_in_steps(pod)
    if _open(context, pod, call) is None:
        return {}
    if context.settings.preemption == "off":
        return _grant(context, pod, call, _Options(enough=_enough(context, pod, call.victims)))
    options = _options(context, pod, call)
    if options.enough or options.blockers:
        try:
            options.budgets = yield from eviction.read_budgets(context, _all_victims(call, options))
        except ApiError as error:
            context.warn(f"Budgets cannot be read for {pod} (needs list on poddisruptionbudgets): {error}")
            options = _without_budgets(options, error)
    return _grant(context, pod, call, options)


def _options(context: Context, pod: Pod, call: Preempt) -> _Options:
    proposals = call.victims
    if context.live:
        proposals = _with_known_victims(context, proposals)
    options = _Options(enough=_enough(context, pod, proposals))
    options.may_improve = len(proposals) < len(call.victims)
    if pod.may_preempt and not options.enough:
        options.blockers = candidates(context.cache, pod, proposals, whole_domain=False)
    return options


def _without_budgets(options: _Options, error: ApiError) -> _Options:
    if error.status == 403:
        # Without that right the scheduler's own choice stands, as it would with the built-in plugin.
        return _Options(enough=options.enough)
    return _Options(may_improve=True)


def _all_victims(call: Preempt, options: _Options) -> Iterator[str]:
    for node in options.enough or options.blockers:
        yield from call.victims[node]
        yield from options.blockers.get(node, ())


def _with_known_victims(context: Context, proposals: Victims) -> Victims:
    """A budget may protect a pod that the watch has not shown yet."""
    pods = context.cache.pods
    gone = context.records.gone
    return {node: uids for node, uids in proposals.items() if all(uid in pods or uid in gone for uid in uids)}


def _open(context: Context, pod: Pod, call: Preempt) -> Record | None:
    """The pod's record, unless no victim may go for it now."""
    record = context.records.open(pod)
    if record is None or isinstance(record.state, Reserved):
        return None
    if isinstance(record.state, Offered | Assumed):
        context.records.note_reset(pod, Why.REFUSED_AGAIN, context.now)
    if eviction.is_clearing(context, record):
        waiting.wait_for(context, record, _clearing_time(context, record))
    elif context.now < record.granted_until and not _was_taken(context, record, pod):
        # The scheduler can retry before its own nomination shows, with a sample that lacks that node.
        waiting.wait_for(context, record, IN_TRANSIT)
    elif eviction.has_undecided_bind(context, record):
        waiting.wait_for(context, record, IN_TRANSIT)
    elif not waiting.retry_instead(context, record, call.victims):
        waiting.wait_for(context, record)
        return record
    return None


def _clearing_time(context: Context, record: Record) -> float:
    """How long to wait for the pod's victims. A removal that has not shown yet may never have been made."""
    victims = record.hold.victims if record.hold else ()
    if any(uid in context.ledger.going() for uid in victims):
        return context.ledger.lifetime
    return eviction.HOLD_LIFETIME


def _was_taken(context: Context, record: Record, pod: Pod) -> bool:
    """Whether the last grant's victims are gone, and the nominated node is still no place for the pod."""
    cache = context.cache
    node = context.cache.topology.nodes.get(pod.nominated)
    chosen = next((granted for granted in record.granted if granted.node == pod.nominated), None)
    if node is None or chosen is None or any(victim.uid in cache.pods for victim in chosen.victims):
        return False
    return bool(Fit(cache, pod).failed_filter(node)) or not judge(cache, pod, [node.name]).allowed


def _enough(context: Context, pod: Pod, proposals: Victims) -> Victims:
    """The nodes that our rules allow once the scheduler's victims are gone."""
    cache = context.cache
    found = {}
    for node, uids in proposals.items():
        with cache.supposing(gone=cache.known(uids)):
            if uids and judge(cache, pod, [node]).allowed:
                found[node] = uids
    return found


def _plans(
    context: Context, pod: Pod, call: Preempt, options: _Options, allowance: Allowance
) -> list[PreemptionPlan]:
    enough = _enough(context, pod, options.enough)  # The cluster may have changed while budgets were read.
    plans = [PreemptionPlan(node, tuple(context.cache.known(uids)), ()) for node, uids in enough.items()]
    for node, blockers in options.blockers.items():
        if len(plans) == ENOUGH_PLANS:
            break
        if found := _with_blockers(context, pod, node, call.victims[node], blockers, allowance):
            plans.append(found)
    return plans


def _schedulers_order(option: PreemptionPlan) -> tuple[int, PreemptionCost]:
    """The lowest priority first, then the fewest victims."""
    return option.cost.highest_priority, option.cost


def _grant(context: Context, pod: Pod, call: Preempt, options: _Options) -> Victims:
    """One step, made after the budgets were read, so it checks again all that may have changed."""
    allowance = context.ledger.allowance(options.budgets)
    record = _open(context, context.decidable(pod), call)
    if record is None:
        return {}
    plans = _plans(context, record.pod, call, options, allowance)
    permitted = [option for option in plans if allowance.permits(option.victims)]
    if not permitted:
        if (plans or options.may_improve) and record.search:
            waiting.wait_for(context, record, eviction.backoff(record.search))
        return {}
    record.granted_until = context.now + IN_TRANSIT
    record.granted = tuple(option for option in permitted if option.node != pod.nominated)
    best = min(permitted, key=_schedulers_order)
    unprotected = [option.node for option in permitted if not any(map(allowance.protects, option.victims))]
    if options.enough and best.node in unprotected:
        return {node: options.enough[node] for node in unprotected}
    # One node only: we must know whom to charge and which place to hold, and the scheduler does not say.
    eviction.hold(context, record, best.node, best.victims + best.leaving)
    proposed = call.victims[best.node]
    added = [victim.uid for victim in best.victims if victim.uid not in proposed]
    return {best.node: proposed + added}


def _with_blockers(
    context: Context, pod: Pod, node: str, victims: list[str], blockers: list[str], allowance: Allowance
) -> PreemptionPlan | None:
    gone = context.cache.known(victims)
    found = plan(context.cache, pod, node, blockers, allowance, gone)
    if found is None or not (victims or found.victims):
        return None
    return PreemptionPlan(node, (*gone, *found.victims), found.leaving)
