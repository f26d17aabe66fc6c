"""Plans evictions that mend placement. Every move lowers a bounded cost, so a plan never loops."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from extender.engine.affinity.audit import broken
from extender.engine.affinity.checks import Check
from extender.engine.affinity.parties import Parties
from extender.engine.fit import spread
from extender.engine.fit.chain import Fit
from extender.model.objects import Pod
from extender.model.terms import SPEC
from extender.planning.protections import Limits, protection
from extender.planning.standing import best_possible_score, broken_rules, cost, preference_score, preferences
from extender.simulator.outcome import read_outcome
from extender.simulator.run import Run
from extender.simulator.simulator import Simulator
from extender.simulator.waitlist import likeness

_PLAYS = 8
_OTHER_PARTIES = 5


class Scope(NamedTuple):
    selects: Callable[[Pod], bool]
    preferred: bool = False
    max_evictions: int | None = None
    limits: Limits = Limits()


class Move(NamedTuple):
    pod: Pod
    to: str
    mends: list[str]


class Unmendable(NamedTuple):
    pod: Pod
    reason: str
    rules: list[str]


@dataclass
class Plan:
    moves: list[Move] = field(default_factory=list)
    unmendable: dict[str, Unmendable] = field(default_factory=dict)


class Trial(NamedTuple):
    node: str = ""  # Where the replacement goes, if that is strictly better.
    reason: str = ""  # Why not, if not.


def _evict(run: Run, pod: Pod) -> Trial:
    """Where the replacement is then ready, with no other pod harmed."""
    with run.simulator.placer.sampling(pod.node):
        run.disrupt(pod)
        run.settle()
    result = read_outcome(run, finished=True).results[run.cluster.group_of(pod).totals.key]
    fate = result.fates[0]
    if result.doubts:
        return Trial(reason=f"it is not known whether it comes back: {result.doubts[0]}")
    if run.trace.preempted:
        return Trial(reason=f"its replacement would preempt {run.trace.preempted[0]}")
    successor = run.cluster.cache.pods.get(run.trace.displaced[pod.uid].successor)
    if successor and not successor.node:
        return Trial(reason=f"its replacement would fit nowhere: {fate.cause}")
    if successor is None or not successor.ready:
        return Trial(reason=f"it would not come back: {fate.cause}")
    return Trial(successor.node)


def _judge(run: Run, pod: Pod, *, for_preference: bool) -> Trial:
    cache = run.cluster.cache
    if not (trial := _evict(run, pod)).node:
        return trial
    if trial.node == pod.node:
        return Trial(reason="the scheduler would put it back")
    successor = cache.pods[run.trace.displaced[pod.uid].successor]
    places = (pod.node, trial.node)
    after = cost(cache, successor, places)
    with cache.supposing(gone=[successor], present=[pod]):
        before = cost(cache, pod, places)
    if after < before if for_preference else after.required < before.required:
        return trial
    return Trial(reason=f"the scheduler would move it to {trial.node}, which is no better")


def try_move(simulator: Simulator, pod: Pod, *, for_preference: bool) -> Trial:
    """It must end well however ties and races go."""
    first = Trial()
    for seed in range(_PLAYS):
        with simulator.run(seed) as run:
            trial = _judge(run, pod, for_preference=for_preference)
            if not trial.node:
                return trial
            first = first if seed else trial
            if seed and not (run.chooser.had_choice or run.trace.anything_waited):
                break
    return first


class Planner:
    def __init__(self, simulator: Simulator, scope: Scope) -> None:
        self._simulator = simulator
        self._cache = simulator.cache
        self._scope = scope
        self._plan = Plan()
        self._tried: dict[Hashable, str] = {}  # Why a replica on some node stays, until the next move.

    def _try(self, pod: Pod, mends: list[str], *, for_preference: bool = False) -> Move | str:
        simulator = self._simulator
        if why := protection(simulator.cluster, pod, self._scope.limits):
            return why
        alike = (likeness(pod), pod.controller, pod.node, for_preference)
        if alike in self._tried:
            return self._tried[alike]
        trial = try_move(simulator, pod, for_preference=for_preference)
        if not trial.node:
            self._tried[alike] = trial.reason
            return trial.reason
        self._tried.clear()
        run = Run(simulator, 0, simulator.backlog)  # In the plan's own fork, so later moves build on it.
        node = _evict(run, pod).node
        run.keep()
        return Move(pod, node, mends)

    def _mend(self, pod: Pod, rules: list[str]) -> Move | str:
        """Moves the pod or, failing that, a pod that is too near to it."""
        checks = [check for term, check in broken(self._cache, pod) if not term.trial]
        only_ours = len(checks) == len(rules) and all(check.term.source != SPEC for check in checks)
        reason = ""
        for each in self._parties(pod, checks):
            result: Move | str = "it has been moved once already, or is not among the chosen pods"
            if only_ours and self._simulator.placer.is_stock(each):
                result = (
                    "the default scheduler, which would place its replacement, does not enforce this rule"
                )
            elif self._scope.selects(each) and not Run.is_new(each) and not each.deletion_timestamp:
                result = self._try(each, rules)
            if isinstance(result, Move):
                return result
            reason = reason or result
        return reason

    def _parties(self, pod: Pod, checks: list[Check]) -> Iterator[Pod]:
        yield pod
        labels, parties = self._cache.topology.nodes[pod.node].labels, Parties(self._cache)
        for check in checks:
            blockers = parties.blockers(check, labels.get(check.term.topology_key))
            yield from (each for each in blockers[:_OTHER_PARTIES] if each.uid != pod.uid)

    def _required_moves(self, uids: list[str]) -> Iterator[Move]:
        self._plan.unmendable.clear()
        for uid in uids:
            if (pod := self._cache.pods.get(uid)) and (rules := broken_rules(self._cache, pod)):
                if isinstance(result := self._mend(pod, rules), Move):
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
        while True:
            count = 0
            for moves in (
                self._required_moves(uids),
                self._preferred_moves(uids if self._scope.preferred else []),
            ):
                for move in moves:
                    count += 1
                    yield move
            if not count:
                return

    def plan(self, pods: Iterable[Pod]) -> Plan:
        chosen = [pod for pod in pods if self._may_matter(pod) and self._scope.selects(pod)]
        uids = [pod.uid for pod in sorted(chosen, key=self._rank)]
        with self._simulator.run():
            self._plan.moves = list(islice(self._moves(uids), self._scope.max_evictions))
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


def plan_repair(simulator: Simulator, scope: Scope) -> Plan:
    return Planner(simulator, scope).plan(list(simulator.cache.pods.values()))


def is_improvable(simulator: Simulator, pod: Pod) -> bool:
    """Whether a pod like this one would be placed strictly better, whoever made it."""
    cache, placer = simulator.cache, simulator.placer
    new = replace(pod, node="")
    with cache.supposing(present=[new]), placer.sampling(pod.node):
        best = placer.best(new, placer.search(new, Fit(cache, new)).names)
    if not best or pod.node in best:
        return False
    places = (pod.node, best[0])
    before = cost(cache, pod, places)
    with cache.supposing(present=[moved := replace(pod, node=best[0])]):
        return cost(cache, moved, places) < before
