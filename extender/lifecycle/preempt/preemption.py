"""The preempt verb: kube-scheduler wants to evict for resources, and asks where that would be enough."""

from collections.abc import Sequence
from itertools import islice

from extender.engine.affinity.filtering import judge
from extender.engine.budgets import Allowance
from extender.engine.fit.chain import Fit
from extender.engine.victims import ENOUGH_PLANS, Plan, candidates, plan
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
Victims = dict[str, list[str]]


def preempt(context: Context, call: Preempt) -> Procedure[Victims]:
    pod = context.decidable(call.pod)
    yield from context.count_in_steps(pod)
    if _open(context, pod, call) is None:
        return {}
    enforcing = context.settings.preemption != "off"
    budgets = []
    proposals = _with_known_victims(context, call.victims) if enforcing and context.live else call.victims
    enough = _enough(context, pod, proposals)
    blockers = (
        {}
        if enough or not (enforcing and pod.may_preempt)
        else candidates(context.cache, pod, proposals, whole_domain=False)
    )
    if enforcing and (enough or blockers):
        uids = [uid for node in enough or blockers for uid in (*call.victims[node], *blockers.get(node, ()))]
        try:
            budgets = yield from eviction.read_budgets(context, uids)
        except ApiError as error:
            context.warn(f"Budgets cannot be read for {pod} (needs list on poddisruptionbudgets): {error}")
            # Without that right the scheduler's own choice stands, as it would with the built-in plugin.
            enough = enough if error.status == 403 else {}
            blockers = {}
            return _grant(context, pod, call, enough, blockers, [], retry=error.status != 403)
    return _grant(context, pod, call, enough, blockers, budgets, retry=len(proposals) < len(call.victims))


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
        unseen = any(uid in context.ledger.going() for uid in (record.hold.victims if record.hold else ()))
        waiting.wait_for(context, record, context.ledger.lifetime if unseen else eviction.HOLD_LIFETIME)
    elif context.now < record.granted_until and not _was_taken(context, record, pod):
        # The scheduler can retry before its own nomination shows, with a sample that lacks that node.
        waiting.wait_for(context, record, IN_TRANSIT)
    elif eviction.has_undecided_bind(context, record):
        waiting.wait_for(context, record, IN_TRANSIT)
    elif not waiting.retry_instead(context, record, call.victims):
        waiting.wait_for(context, record)
        return record
    return None


def _was_taken(context: Context, record: Record, pod: Pod) -> bool:
    """Whether the last grant's victims are gone, and the nominated node is still no place for the pod."""
    cache = context.cache
    node = context.cache.topology.nodes.get(pod.nominated)
    chosen = next((granted for granted in record.granted if granted.node == pod.nominated), None)
    if node is None or chosen is None or any(victim.uid in cache.pods for victim in chosen.victims):
        return False
    return bool(Fit(cache, pod).misfit(node)) or not judge(cache, pod, [node.name]).allowed


def _enough(context: Context, pod: Pod, proposals: Victims) -> Victims:
    """The nodes that our rules allow once the scheduler's victims are gone."""
    cache = context.cache
    found = {}
    for node, uids in proposals.items():
        with cache.supposing(gone=cache.known(uids)):
            if uids and judge(cache, pod, [node]).allowed:
                found[node] = uids
    return found


def _grant(
    context: Context,
    pod: Pod,
    call: Preempt,
    enough: Victims,
    blockers: Victims,
    budgets: Sequence[Budget],
    *,
    retry: bool,
) -> Victims:
    """One step, made after the budgets were read, so it checks again all that may have changed."""
    cache = context.cache
    allowance = context.ledger.allowance(budgets)
    record = _open(context, context.decidable(pod), call)
    if record is None:
        return {}
    enough = _enough(context, record.pod, enough) if budgets else enough
    plans = [Plan(node, tuple(cache.known(uids)), ()) for node, uids in enough.items()]
    added = (
        _with_blockers(context, record.pod, node, call.victims[node], uids, allowance)
        for node, uids in blockers.items()
    )
    plans += islice(filter(None, added), ENOUGH_PLANS)
    permitted = [option for option in plans if allowance.permits(option.victims)]
    if not permitted:
        if (plans or retry) and record.search:
            waiting.wait_for(context, record, eviction.backoff(record.search))
        return {}
    record.granted_until = context.now + IN_TRANSIT
    record.granted = tuple(option for option in permitted if option.node != pod.nominated)
    # The scheduler's own order: the lowest priority first, then the fewest victims.
    best = min(permitted, key=lambda option: (option.cost.highest_priority, option.cost))
    if enough and not any(map(allowance.protects, best.victims)):
        return {
            option.node: enough[option.node]
            for option in permitted
            if not any(map(allowance.protects, option.victims))
        }
    # One node only: we must know whom to charge and which place to hold, and the scheduler does not say.
    eviction.hold(context, record, best.node, best.victims + best.leaving)
    return {
        best.node: list(dict.fromkeys([*call.victims[best.node], *(victim.uid for victim in best.victims)]))
    }


def _with_blockers(
    context: Context, pod: Pod, node: str, victims: list[str], blockers: list[str], allowance: Allowance
) -> Plan | None:
    gone = context.cache.known(victims)
    found = plan(context.cache, pod, node, blockers, allowance, gone)
    if found is None or not (victims or found.victims):
        return None
    return Plan(node, (*gone, *found.victims), found.leaving)
