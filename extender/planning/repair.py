"""Plans evictions that mend placement. Every move lowers a bounded cost, so a plan never loops."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from extender.engine.affinity.audit import broken
from extender.engine.affinity.checks import Check
from extender.engine.affinity.parties import Parties
from extender.engine.fit import spread
from extender.engine.fit.chain import Fit
from extender.forecast.history import History
from extender.model.objects import Pod
from extender.model.terms import SPEC
from extender.model.workloads import WorkloadKey
from extender.planning import placement_cost
from extender.planning.left_alone import why_left_alone
from extender.planning.placement_cost import best_possible_score, cost, preference_score, preferences
from extender.simulator.actions.evictions import announce
from extender.simulator.core import causes
from extender.simulator.core.chooser import LIKELY, Variant
from extender.simulator.core.cluster import is_new
from extender.simulator.core.unschedulable import equivalence_class
from extender.simulator.mover.goal import Consent
from extender.simulator.mover.playing import PlayedMover
from extender.simulator.play import Play, playing
from extender.simulator.simulator import Simulator

_PLAYS = 8
# `--apply` plans again before each eviction, so the later moves of a long plan need only their likely play.
_MOVES_TRIED_IN_FULL = 50
_OTHER_PARTIES = 5


class Scope(NamedTuple):
    selects: Callable[[Pod], bool]
    preferred: bool = False
    max_evictions: int | None = None
    consent: Consent = Consent()
    failed: Collection[WorkloadKey] = ()  # Workloads for which a move did not help.


class Move(NamedTuple):
    pod: Pod
    to: str
    mends: list[str]


class Unmendable(NamedTuple):
    pod: Pod
    reason: str
    rules: list[str]


class RepairPlan(Struct):
    moves: list[Move] = field(default_factory=list)
    unmendable: dict[str, Unmendable] = field(default_factory=dict)


def _why_it_waits(cause: causes.Cause | None) -> str:
    """In the words of `repair`, which accepts no outage."""
    match cause:
        case causes.Doubted():
            return f"it is not known whether it comes back: {cause}"
        case causes.NeedsConsent(why, _, workload) if workload:
            return why
        case causes.Returns():
            return "the scheduler would put it back"
        case causes.Unschedulable():
            return f"its replacement would fit nowhere: {cause}"
        case causes.NeedsConsent() | causes.NotYet() | causes.BudgetShort():
            return str(cause)
    return f"it would not come back: {cause}"


def _move(play: Play, pod: Pod, consent: Consent) -> Pod | str:
    """The replacement, if it is then ready and no other pod is harmed. Otherwise why not."""
    simulator = play.simulator
    with simulator.placer.sampling(pod.node):
        announce(play, pod)
        if waits := PlayedMover(play, [pod], [pod.node], consent).run():
            return _why_it_waits(waits[0].cause)
    history = History(play.cluster, play.log, 0)
    successor = simulator.cache.pods.get(history.displaced[pod.uid].successor)
    if history.preempted:
        return f"its replacement would preempt {history.preempted[0]}"
    if successor is None or not successor.ready:
        return "with bad luck, its replacement would not become ready"
    return successor


def _judge(play: Play, pod: Pod, consent: Consent, *, for_preference: bool) -> Pod | str:
    cache = play.cluster.cache
    successor = _move(play, pod, consent)
    if isinstance(successor, str):
        return successor
    places = (pod.node, successor.node)
    after = cost(cache, successor, places)
    with cache.supposing(gone=[successor], present=[pod]):
        before = cost(cache, pod, places)
    is_better = after < before if for_preference else after.required < before.required
    if is_better:
        return successor
    return f"the scheduler would move it to {successor.node}, which is no better"


def make_move(
    simulator: Simulator, pod: Pod, consent: Consent, *, for_preference: bool, plays: int
) -> Pod | str:
    """If it ends well however ties and races go, the likely play is kept, for later moves to build on."""
    for seed in (*range(1, plays), LIKELY):
        with playing(simulator, Variant(seed)) as play:
            landing = _judge(play, pod, consent, for_preference=for_preference)
            if isinstance(landing, str):
                break
            play.fork.is_committed = seed == LIKELY
    return landing


class RepairPlanner:
    def __init__(self, simulator: Simulator, scope: Scope) -> None:
        self._simulator = simulator
        self._cache = simulator.cache
        self._scope = scope
        self._plan = RepairPlan()
        self._tried: dict[Hashable, str] = {}  # Why a replica on some node stays, until the next move.

    def _try(self, pod: Pod, mends: list[str], *, for_preference: bool = False) -> Move | str:
        simulator = self._simulator
        if why := why_left_alone(simulator, pod, self._scope.failed):
            return why
        alike = (equivalence_class(pod), pod.controller, pod.node, for_preference)
        if alike in self._tried:
            return self._tried[alike]
        plays = _PLAYS if len(self._plan.moves) < _MOVES_TRIED_IN_FULL else 1
        landing = make_move(simulator, pod, self._scope.consent, for_preference=for_preference, plays=plays)
        if isinstance(landing, str):
            self._tried[alike] = landing
            return landing
        self._tried.clear()
        return Move(pod, landing.node, mends)

    def _mend(self, pod: Pod, rules: list[str]) -> Move | str:
        """Moves the pod or, failing that, a pod that is too near to it."""
        checks = [check for term, check in broken(self._cache, pod) if not term.trial]
        only_ours = len(checks) == len(rules) and all(check.term.source != SPEC for check in checks)
        reason = ""
        for party in self._parties(pod, checks):
            result: Move | str = "it has been moved once already, or is not among the chosen pods"
            if only_ours and self._simulator.placer.is_stock(party):
                result = (
                    "the default scheduler, which would place its replacement, does not enforce this rule"
                )
            elif self._scope.selects(party) and not is_new(party.uid) and not party.deletion_timestamp:
                result = self._try(party, rules)
            if isinstance(result, Move):
                return result
            reason = reason or result
        return reason

    def _parties(self, pod: Pod, checks: list[Check]) -> Iterator[Pod]:
        yield pod
        labels = self._cache.topology.nodes[pod.node].labels
        parties = Parties(self._cache)
        for check in checks:
            blockers = parties.blockers(check, labels.get(check.term.topology_key))
            yield from (blocker for blocker in blockers[:_OTHER_PARTIES] if blocker.uid != pod.uid)

    def _required_moves(self, uids: list[str]) -> Iterator[Move]:
        self._plan.unmendable.clear()
        for uid in uids:
            pod = self._cache.pods.get(uid)
            rules = placement_cost.broken_rules(self._cache, pod) if pod else []
            if pod is None or not rules:
                continue
            result = self._mend(pod, rules)
            if isinstance(result, Move):
                yield result
            else:
                self._plan.unmendable[uid] = Unmendable(pod, result, rules)

    def _preferred_moves(self, uids: list[str]) -> Iterator[Move]:
        """The worst placed go first. Once one has gone, those that were as badly placed may no longer be."""
        pods = [pod for pod in self._cache.known(uids) if preferences(pod)]
        scores = {pod.uid: preference_score(self._cache, pod) for pod in pods}
        for pod in sorted(pods, key=lambda pod: scores[pod.uid]):
            if preference_score(self._cache, pod) == scores[pod.uid] < best_possible_score(self._cache, pod):
                result = self._try(pod, preferences(pod), for_preference=True)
                if isinstance(result, Move):
                    yield result

    def _moves(self, uids: list[str]) -> Iterator[Move]:
        """Round after round, until one makes no move."""
        while True:
            moves_before = len(self._plan.moves)
            yield from self._required_moves(uids)
            if self._scope.preferred:
                yield from self._preferred_moves(uids)
            if len(self._plan.moves) == moves_before:
                return

    def plan(self, pods: Iterable[Pod]) -> RepairPlan:
        chosen = [pod for pod in pods if self._may_matter(pod) and self._scope.selects(pod)]
        uids = [pod.uid for pod in sorted(chosen, key=self._rank)]
        self._simulator.precompute()
        with self._simulator.cluster.fork():
            for move in islice(self._moves(uids), self._scope.max_evictions):
                self._plan.moves.append(move)
        return self._plan

    def _rank(self, pod: Pod) -> tuple[int, int, str]:
        """A pod of the fullest domain goes first, as that takes the fewest moves."""
        labels = self._cache.topology.nodes[pod.node].labels
        skews = spread.broken(self._cache, pod)
        crowd = sum(skew.counts[labels[skew.spread.topology_key]] for skew in skews)
        return pod.priority, -crowd, str(pod)

    def _may_matter(self, pod: Pod) -> bool:
        has_rules = bool(pod.terms or pod.needs.spread or pod.constraints.preferences)
        return has_rules and self._cache.counts(pod) and not (pod.deletion_timestamp or pod.oversized)


def plan_repair(simulator: Simulator, scope: Scope) -> RepairPlan:
    pods = list(simulator.cache.pods.values())
    simulator.expect(min(len(pods), scope.max_evictions or len(pods)))
    return RepairPlanner(simulator, scope).plan(pods)


def is_improvable(simulator: Simulator, pod: Pod) -> bool:
    """Whether a pod like this one would be placed strictly better, whoever made it."""
    cache = simulator.cache
    placer = simulator.placer
    new = replace(pod, node="")
    with simulator.cluster.fork(), placer.sampling(pod.node):
        simulator.cluster.put_pod(new)
        best = placer.best(new, placer.search(new, Fit(cache, new)).names)
    if not best or pod.node in best:
        return False
    places = (pod.node, best[0])
    before = cost(cache, pod, places)
    moved = replace(pod, node=best[0])
    with cache.supposing(present=[moved]):
        return cost(cache, moved, places) < before
