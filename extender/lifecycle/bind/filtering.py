"""The filter and prioritize verbs."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from extender.cache.topology import Topology
from extender.engine.affinity.filtering import Verdict, judge, unjudgeable
from extender.engine.affinity.reasons import Reason
from extender.engine.affinity.scoring import best_node, score, strictly_best
from extender.lifecycle.bind import offers
from extender.lifecycle.context import Context
from extender.lifecycle.effects import Measure
from extender.lifecycle.events import Filter, Prioritize, Undecided
from extender.lifecycle.procedures import Procedure, Until
from extender.lifecycle.records import Why
from extender.lifecycle.requeue import waiting
from extender.lifecycle.states import Assumed, Binding, Offered, Reserved, State, Unsettled
from extender.lifecycle.transitions import MoveCause
from extender.model.objects import Node, Pod

HELD_BACK = "the node of another pod that this one's rules concern is not known yet"
_MAX_TWINS = 64
_MAX_SCHEDULERS = 100
_LABELS = {reason: (reason.name.lower(),) for reason in Reason}


def _uncached(context: Context, nodes: Sequence[Node]) -> Topology | None:
    """The nodes of the request that the informer has not shown yet."""
    unknown = [node for node in nodes if node.name not in context.cache.topology.nodes]
    if not unknown:
        return None
    topology = Topology()
    for node in unknown:
        topology.put(node)
    return topology


def _await_earlier_binds(context: Context, pod: Pod) -> Procedure[None]:
    """The scheduler has picked nodes for them that we hear of only with the bind, or an announcement."""
    if earlier := offers.awaited(context, pod):
        started = context.now
        _, latest_offer = earlier[0]
        deadline = latest_offer.at + context.settings.bind_wait
        ended = yield Until(deadline, lambda: all(record.state is not state for record, state in earlier))
        context.emit(Measure("barrier", ("ended" if ended else "timeout",), context.now - started))


def _crowded_out(context: Context, pod: Pod, allowed: set[str]) -> bool:
    """Whether replicas that passed filter, and have not been bound, need all the room that is left."""
    cache = context.cache
    if not (context.settings.bind_wait and any(term.required and term.anti for term in pod.terms)):
        return False
    others = (offered.pod for uid, offered in context.records.offered.items() if uid != pod.uid)
    twins = [other for other in others if other.namespace == pod.namespace and other.same_rules(pod)]
    placed: list[Pod] = []
    for twin in twins[:_MAX_TWINS]:
        placed.append(replace(twin, node=min(allowed)))
        with cache.supposing(present=placed):
            allowed = judge(cache, pod, allowed).allowed
        if not allowed:
            return True
    return False


def _has_gang_rules(context: Context, pod: Pod) -> bool:
    cache = context.cache
    members = [
        other for other in cache.on_node("") if (other.gang, other.namespace) == (pod.gang, pod.namespace)
    ]
    caps = [term for term in cache.terms_selecting(pod) if term.max_per_domain is not None]
    return bool(caps) or any(term.required for other in (pod, *members) for term in other.terms)


def require_settled(state: State) -> None:
    if isinstance(state, Binding | Unsettled):
        raise Undecided(f"an earlier bind of the pod, to {state.node}, is not settled yet")


def _pass(context: Context, pod: Pod, allowed: set[str]) -> set[str]:
    """The nodes that the scheduler may choose from. Raises Undecided to hold the pod back."""
    irreversible = bool(pod.gang) or offers.is_provisioning(context, pod)
    record = context.records.open(pod)
    if record is None:
        return allowed
    if isinstance(record.state, Reserved):
        require_settled(record.state)  # It would have no offer once that bind is given up.
        return allowed
    if context.records.offered and (
        offers.must_wait_for(context, pod, irreversible=irreversible) or _crowded_out(context, pod, allowed)
    ):
        if isinstance(record.state, Offered):  # That attempt is over, and must not hold others back.
            context.records.reset(record, Why.REFUSED_AGAIN, MoveCause.HELD_BACK, context.now)
        context.records.place(record, context.now)
        raise Undecided(HELD_BACK)
    if pod.gang and _has_gang_rules(context, pod):
        # Nothing says which node the scheduler picks for a gang's pod, so we leave it no choice.
        allowed = {best_node(context.cache, pod, allowed, context.settings.scoring)}
    offers.offer(context, record, allowed)
    return allowed


def _refuse(context: Context, pod: Pod, call: Filter, verdict: Verdict) -> None:
    record = context.records.open(pod)
    if record is None:
        return
    if isinstance(record.state, Reserved):
        require_settled(record.state)  # A refusal would park the pod, and it may yet come back unbound.
        return
    if isinstance(record.state, Offered | Assumed):
        context.records.note_reset(pod, Why.REFUSED_AGAIN, context.now)
    waiting.refused(context, record, call.names, verdict)


def filter_nodes(context: Context, call: Filter) -> Procedure[dict[str, str]]:
    cache = context.cache
    pod = context.decidable(call.pod)
    if pod.gang or offers.is_provisioning(context, pod):
        # Other pods' binds wait for the watch instead. For these the bind is too late.
        yield from context.reach(pod.version, context.settings.bind_wait)
    yield from context.count_in_steps(pod)
    if not pod.oversized:
        yield from _await_earlier_binds(context, pod)
    pod = context.decidable(pod)
    verdict = judge(cache, pod, call.names)
    reasons = verdict.reasons()
    allowed = verdict.allowed
    if uncached := _uncached(context, call.nodes):
        by_request = judge(cache, pod, uncached.nodes, uncached)
        allowed |= by_request.allowed
        reasons = {name: why for name, why in reasons.items() if name not in allowed} | by_request.reasons()
    if len(context.schedulers) < _MAX_SCHEDULERS:
        context.schedulers.add(pod.scheduler)
    if allowed:
        best = strictly_best(cache, pod, allowed, uncached)
        if best is not allowed:
            reasons.update(dict.fromkeys(allowed - best, Reason.STRICT))
        passed = _pass(context, pod, best)
        if passed is not best:
            reasons.update(dict.fromkeys(best - passed, Reason.GANG))
    elif reasons:
        _refuse(context, pod, call, verdict)
    for reason, count in Counter(reasons.values()).items():
        context.emit(Measure("refusals", _LABELS[reason], count))
    if unjudgeable(cache, pod) is Reason.UNREADABLE:
        return dict.fromkeys(reasons, f"{Reason.UNREADABLE}: {pod.problems[0]}")
    return reasons  # type: ignore[return-value]  # A Reason is a str.


def prioritize(context: Context, call: Prioritize) -> Procedure[dict[str, int]]:
    context.require_ready()
    pod = context.cache.with_policy(call.pod)
    if pod.oversized:
        return {}
    yield from context.count_in_steps(pod)
    return score(context.cache, pod, call.names, context.settings.scoring, _uncached(context, call.nodes))
