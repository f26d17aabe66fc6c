"""Plans evictions that mend placement. Every move lowers a bounded cost, so a plan never loops."""

from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from msgspec import field
from msgspec.structs import replace

from extender.cache.cluster import Cache
from extender.engine.affinity.filtering import without_itself
from extender.engine.affinity.parties import Parties
from extender.engine.affinity.scoring import Scoring, contributions, sums
from extender.engine.fit import spread
from extender.engine.fit.chain import Fit
from extender.model.controllers import workload_of
from extender.model.objects import DEFAULT_SCHEDULER, Pod
from extender.model.terms import SPEC
from extender.reports.disruption import Budgets, evict, not_replaced, stays_with_node
from extender.reports.obstacles import obstacles, summary
from extender.reports.placing import SAMPLE, Placer
from extender.reports.sandbox import Sandbox
from extender.reports.shapes import PodRef, Shape
from extender.reports.violations import broken

_TIES_CHECKED = 8
_OTHER_PARTIES = 5
_SOFT_SPREAD_WEIGHT = 100
_PREFERENCES_ONLY = Scoring(hard_pod_affinity_weight=0)


class Move(Shape):
    pod: PodRef
    origin: str = field(name="from")
    to: str
    mends: list[str]


class Unmendable(Shape):
    pod: PodRef
    reason: str
    rules: list[str]


class Repair(Shape):
    moves: list[Move]
    unmendable: list[Unmendable]
    applied: bool = False
    stopped: str = ""


class Scope(NamedTuple):
    selects: Callable[[Pod], bool]
    preferred: bool = False
    local_data: bool = False
    max_evictions: int | None = None
    failed: Collection[tuple[str, str]] = ()  # Namespaces and workloads for which a move did not help.


def _skews(cache: Cache, pod: Pod, *, required: bool) -> list[spread.Skew]:
    return spread.skews(cache, pod, [each for each in pod.needs.spread if each.required == required])


def broken_rules(cache: Cache, pod: Pod) -> list[str]:
    """The required rules that would not let a running pod onto its node."""
    labels = cache.topology.nodes[pod.node].labels
    return [str(term) for term, _ in broken(cache, pod) if not term.trial] + [
        str(skew.spread)
        for skew in _skews(cache, pod, required=True)
        if skew.counts.get(labels.get(skew.spread.topology_key, ""), 0) - skew.least > skew.spread.max_skew
    ]


def liking(cache: Cache, pod: Pod) -> int:
    """What the preferences of the pod, and those about it, make of its node."""
    labels = cache.topology.nodes[pod.node].labels
    with without_itself(cache, pod):
        terms = sums(contributions(cache, pod, _PREFERENCES_ONLY), {pod.node}, [cache.topology]).get(
            pod.node, 0
        )
        crowding = sum(
            skew.counts.get(labels.get(skew.spread.topology_key, ""), 0)
            for skew in _skews(cache, pod, required=False)
        )
    return terms - _SOFT_SPREAD_WEIGHT * crowding


def cost(cache: Cache, pod: Pod) -> tuple[int, int, int]:
    """All that depends on where this pod stands: broken terms, skew beyond maxSkew, and unmet preferences."""
    owners = {uid for term in cache.terms_selecting(pod) if term.required for uid in cache.owners[term].uids}
    terms = sum(not term.trial for each in cache.known(owners | {pod.uid}) for term, _ in broken(cache, each))
    excess = sum(
        max(0, count - skew.least - skew.spread.max_skew)
        for skew in _skews(cache, pod, required=True)
        for count in skew.counts.values()
    )
    return terms, excess, -liking(cache, pod)


def _preferences(pod: Pod) -> list[str]:
    return [str(term) for term in pod.terms if not term.required] + [
        str(each) for each in pod.needs.spread if not each.required
    ]


class Planner:
    def __init__(self, cache: Cache, scoring: Scoring, scope: Scope, *, sample: int | None = None) -> None:
        self._cache, self._scope, self._sandbox, self._budgets = cache, scope, Sandbox(cache), Budgets(cache)
        self._placer = Placer(self._sandbox, scoring, sample=sample or 2 * len(cache.topology.nodes))

    def _immovable(self, pod: Pod) -> str:
        if stays_with_node(pod):
            return "it belongs to its node"
        if pod.controller.startswith("Job/"):
            return "it is a Job's pod, whose work would be lost"
        if pod.needs.local_data and not self._scope.local_data:
            return "it has local data (emptyDir); --delete-emptydir-data allows the move"
        if pod.claims and (volumes := Fit(self._cache, pod).volumes) and volumes.not_judged:
            return "it is not known where its volumes let it go"
        if (pod.namespace, workload_of(pod)) in self._scope.failed:
            return "an earlier move of this workload did not help"
        if budget := self._budgets.refusing(pod):
            return self._budgets.why(pod, budget)
        return not_replaced(self._cache, pod)

    def destination(self, pod: Pod, *, for_preference: bool) -> tuple[str, str]:
        """Where the replacement would go if that is strictly better. Else no node, and the reason."""
        cache, before = self._cache, cost(self._cache, pod)
        with self._sandbox.trial():
            replacement = evict(self._sandbox, pod)
            if pod.scheduler == DEFAULT_SCHEDULER:
                replacement = replace(
                    replacement, terms=tuple(term for term in pod.terms if term.source == SPEC)
                )
            if not (scores := self._placer.ranked(replacement)):
                return "", f"its replacement would fit nowhere: {summary(obstacles(cache, replacement))}"
            top = max(scores.values())
            best = [name for name, points in scores.items() if points == top]
            if pod.node in best:
                return "", "the scheduler would put it back"
            for name in best[:_TIES_CHECKED]:
                after = cost(cache, self._sandbox.put(replace(pod, node=name)))
                if not (after < before if for_preference else after[:2] < before[:2]):
                    return "", f"the scheduler would move it to {name}, which is no better"
        return best[0], ""

    def _try(self, pod: Pod, mends: list[str], *, for_preference: bool = False) -> Move | str:
        if why := self._immovable(pod):
            return why
        node, why = self.destination(pod, for_preference=for_preference)
        if not node:
            return why
        replacement = evict(self._sandbox, pod)
        self._placer.put_on(replacement, node, Fit(self._cache, replacement))
        return Move(PodRef.of(pod), pod.node, node, mends)

    def _mend(self, pod: Pod, rules: list[str], moved: Collection[str]) -> Move | str:
        """Moves the pod or, failing that, a pod that is too near to it."""
        checks = [(term, check) for term, check in broken(self._cache, pod) if not term.trial]
        only_ours = len(checks) == len(rules) and all(term.source != SPEC for term, _ in checks)
        labels, parties, first = self._cache.topology.nodes[pod.node].labels, Parties(self._cache), ""
        near = [
            each
            for term, check in checks
            for each in parties.blockers(check, labels.get(term.topology_key))[:_OTHER_PARTIES]
        ]
        for each in {each.uid: each for each in (pod, *near)}.values():
            result: Move | str = "it has been moved once already"
            if only_ours and each.scheduler == DEFAULT_SCHEDULER:
                result = (
                    "the default scheduler, which would place its replacement, does not enforce this rule"
                )
            elif self._scope.selects(each) and each.uid not in moved and not each.deletion_timestamp:
                result = self._try(each, rules)
            if isinstance(result, Move):
                return result
            first = first or result
        return first

    def _moves(self, uids: list[str], unmendable: dict[str, Unmendable]) -> Iterator[Move]:
        cache, moved, before = self._cache, set[str](), -1
        while before < len(moved):
            before = len(moved)
            unmendable.clear()
            for uid in uids:
                if rules := broken_rules(cache, pod := cache.pods[uid]):
                    if isinstance(result := self._mend(pod, rules, moved), Move):
                        moved.add(result.pod.uid)
                        yield result
                    else:
                        unmendable[uid] = Unmendable(PodRef.of(pod), result, rules)
            wishful = [
                uid
                for uid in uids
                if self._scope.preferred and uid not in moved and _preferences(cache.pods[uid])
            ]
            # The worst placed go first. Once one has gone, those that were as badly placed may no longer be.
            for was, uid in sorted(
                ((liking(cache, cache.pods[uid]), uid) for uid in wishful), key=lambda each: each[0]
            ):
                pod = cache.pods[uid]
                if liking(cache, pod) == was:
                    wishes = _preferences(pod)
                    if isinstance(result := self._try(pod, wishes, for_preference=True), Move):
                        moved.add(uid)
                        yield result

    def plan(self, pods: Iterable[Pod]) -> Repair:
        cache, unmendable = self._cache, dict[str, Unmendable]()
        chosen = [
            pod
            for pod in pods
            if (pod.terms or pod.needs.spread)
            and cache.counts(pod)
            and not (pod.deletion_timestamp or pod.oversized)
            and self._scope.selects(pod)
        ]
        uids = [pod.uid for pod in sorted(chosen, key=lambda pod: (pod.priority, pod.healthy, str(pod)))]
        with self._sandbox.trial():
            moves = list(islice(self._moves(uids, unmendable), self._scope.max_evictions))
        return Repair(moves, list(unmendable.values()))


def plan_repair(cache: Cache, scoring: Scoring, scope: Scope) -> Repair:
    """The cache is left as it was."""
    return Planner(cache, scoring, scope).plan(list(cache.pods.values()))


def improvable(cache: Cache, scoring: Scoring) -> Callable[[Pod], bool]:
    """Says of a pod whether its replacement would be placed strictly better."""
    planner = Planner(cache, scoring, Scope(bool), sample=SAMPLE)
    return lambda pod: bool(planner.destination(pod, for_preference=True)[0])
