"""What a search for fixes asks: which workloads still fail with this fix, and what else could be tried?"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from extender.forecast.one_play import play_once, played
from extender.forecast.outcome import Outcome, Result, is_ok
from extender.forecast.plays import forecast
from extender.forecast.scenario import Scenario
from extender.model.objects import HOSTNAME
from extender.model.workloads import WorkloadKey
from extender.planning.candidates import Candidates
from extender.planning.changes import Change, Fix, Harm, joined, with_fix
from extender.planning.edits import add_nodes
from extender.planning.procedures import AddNodesAsNeeded
from extender.simulator.core.causes import Cause
from extender.simulator.core.chooser import Variant
from extender.simulator.play import LIKELY_PLAY
from extender.simulator.simulator import Simulator

_PLACEMENTS_TRIED = 8
_NODE_ROUNDS = 4
_COSTLY = 1000  # Attempts of the scheduler in one play.
_MOST_NODES_PRUNED = 4


class FailedTrial(NamedTuple):
    result: Result | None
    own_fault: Cause | None = None  # Why the fix itself did not roll out.


Failures = dict[WorkloadKey, FailedTrial]
Keys = dict[WorkloadKey, list[str]]  # For each workload, the node labels that its cure must hold for.


class Trial(ABC):
    cost: int  # Attempts of the scheduler in one play.
    first_failures: Failures
    simulator: Simulator

    @abstractmethod
    def failures(self, fix: Fix, ignored: set[WorkloadKey], *, thorough: bool) -> Failures:
        """Without `thorough`, only those that a few plays show."""

    def has_quick_plays(self, fix: Fix) -> bool:
        """False if those few plays are only the ones with which a thorough trial begins."""
        return True

    @abstractmethod
    def candidates(self, key: WorkloadKey, failure: FailedTrial, fix: Fix) -> list[Change]:
        """For a workload that fails with this fix."""

    def finished(self, fix: Fix) -> Fix:
        """The fix as it can be printed."""
        return fix

    def was_hidden(self, failure: FailedTrial) -> bool:
        """Whether a failure that shows only with a fix was there before, behind what the fix has cured."""
        return False


def _failures_in(outcome: Outcome) -> Failures:
    found = {key: FailedTrial(result) for key, result in outcome.with_verdict("not ok").items()}
    return found | {key: FailedTrial(None, cause) for key, cause in outcome.unprepared.items()}


class ScenarioTrial(Trial):
    """A fix must make the scenario ok. It may not turn a failure into an unknown either."""

    def __init__(self, simulator: Simulator, scenario: Scenario, outcome: Outcome) -> None:
        self.cost = outcome.attempts
        self.first_failures = _failures_in(outcome)
        self.simulator = simulator
        self._scenario = scenario
        self._results = outcome.results
        self._was_cut_short = not outcome.ending.finished
        self._unknown = {key for key, result in outcome.results.items() if result.doubts}
        self._variants: list[Variant] = list(outcome.bad_variants or [outcome.variant])

    def _failures_in(self, outcome: Outcome, ignored: set[WorkloadKey]) -> Failures:
        found = _failures_in(outcome)
        for key, result in outcome.results.items():
            if result.doubts and key not in self._unknown:
                found.setdefault(key, FailedTrial(result))
        return {key: failure for key, failure in found.items() if key not in ignored}

    def failures(self, fix: Fix, ignored: set[WorkloadKey], *, thorough: bool) -> Failures:
        scenario = with_fix(self._scenario, fix)
        if thorough:
            outcome = forecast(
                self.simulator, scenario, lambda one: not self._failures_in(one, ignored), explains=False
            )
            failures = self._failures_in(outcome, ignored)
            if failures and outcome.variant not in self._variants:
                self._variants.append(outcome.variant)
            return failures
        found: Failures = {}
        for variant in self._variants[-3:]:
            found = self._failures_in(play_once(self.simulator, scenario, variant), ignored) | found
        return found

    def has_quick_plays(self, fix: Fix) -> bool:
        is_finished = not any(isinstance(change, AddNodesAsNeeded) for change in fix)
        return not is_finished or self._variants != [LIKELY_PLAY]

    def candidates(self, key: WorkloadKey, failure: FailedTrial, fix: Fix) -> list[Change]:
        result = failure.result or self._results.get(key)
        if result is None:
            return []
        candidates = Candidates(self.simulator, self._scenario, result)
        if failure.result:
            return candidates.for_result()
        return list(candidates.for_cause(failure.own_fault)) if failure.own_fault else []

    def _with_nodes(self, fix: Fix, likes: list[str]) -> Fix:
        if not likes:
            return fix
        action = self._scenario.action
        templates = tuple(map(self.simulator.node_templates.of, likes))
        is_chosen = action is not None and action.evicts and not set(action.nodes).isdisjoint(likes)
        stays_out = is_chosen and self._scenario.key not in ("", HOSTNAME)
        return joined([fix, (add_nodes(templates, stays_out=stays_out),)])

    def finished(self, fix: Fix) -> Fix:
        """In place of nodes that come as they are needed, it has those that were, from the start."""
        fixed = tuple(change for change in fix if not isinstance(change, AddNodesAsNeeded))
        if len(fixed) == len(fix):
            return fix
        likes: list[str] = []
        for _ in range(_NODE_ROUNDS):  # Pods that are waiting already take the first ones.
            scenario = with_fix(self._scenario, self._with_nodes(fix, likes))
            plays = [play_once(self.simulator, scenario, variant) for variant in self._variants[-3:]]
            added = max((outcome.provisioned for outcome in plays), key=len)
            if not added:
                break
            likes += [like for like in added if like in self.simulator.cluster.nodes]
            if self.cost > _COSTLY:
                break
        return self._with_nodes(fixed, self._fewest(fixed, likes))

    def _fewest(self, fixed: Fix, likes: list[str]) -> list[str]:
        if self.cost > _COSTLY:
            return likes
        for _ in range(min(len(likes) - 1, _MOST_NODES_PRUNED)):
            scenario = with_fix(self._scenario, self._with_nodes(fixed, likes[:-1]))
            if not is_ok(forecast(self.simulator, scenario, explains=False)):
                break
            likes = likes[:-1]
        return likes

    def root_causes(self) -> Fix:
        """The changes that are worth making even where nothing cures the whole failure."""
        changes = (change for item in self.first_failures.items() for change in self.candidates(*item, ()))
        return joined((change,) for change in changes if change.is_root_cause)

    def was_hidden(self, failure: FailedTrial) -> bool:
        """An action that sticks never reaches its later dips."""
        result = failure.result
        return self._was_cut_short and result is not None and result.has_outage and not result.causes


class SpreadTrial(Trial):
    """A fix must leave each workload its minimum outside any one domain of its keys."""

    def __init__(self, simulator: Simulator, results: Mapping[WorkloadKey, Result], keys: Keys) -> None:
        self.cost = sum(result.replicas for result in results.values())
        self.first_failures = {key: FailedTrial(result) for key, result in results.items()}
        self.simulator = simulator
        self._results = results
        self._keys = keys

    def _is_at_risk(self, key: WorkloadKey) -> bool:
        cluster = self.simulator.cluster
        pods = [pod for pod in cluster.pods_of(key) if pod.healthy]
        if not pods:
            return True
        minimum = max(self.simulator.minimum(pods[0]).ready, 1)
        for label in self._keys[key]:
            domain_of = cluster.cache.topology.domain_of(label)
            counts = Counter(pod.node if label == HOSTNAME else domain_of.get(pod.node) for pod in pods)
            del counts[None]
            if len(pods) - max(counts.values(), default=0) < minimum:
                return True
        return False

    def failures(self, fix: Fix, ignored: set[WorkloadKey], *, thorough: bool) -> Failures:
        found: Failures = {}
        plays = max(2, min(_PLACEMENTS_TRIED, 2000 // max(self.cost, 1))) if thorough else 1
        for seed in range(plays):
            with played(self.simulator, with_fix(Scenario(), fix), Variant(seed)) as result:
                at_risk = {key: each for key, each in self.first_failures.items() if self._is_at_risk(key)}
                found = at_risk | _failures_in(result.outcome) | found
        return {key: failure for key, failure in found.items() if key not in ignored}

    def candidates(self, key: WorkloadKey, failure: FailedTrial, fix: Fix) -> list[Change]:
        if key not in self._results:
            return []
        result = self._results[key]
        if sizes := [int(change.strength) for change in fix if change.harm is Harm.REPLICA]:
            result = replace(result, replicas=max(sizes))
        keys = [label for label in self._keys[key] if label != HOSTNAME] or [HOSTNAME]
        candidates = Candidates(self.simulator, Scenario(), result, keys)
        if failure.own_fault:
            found = candidates.for_cause(failure.own_fault)
            return [change for change in found if not isinstance(change, AddNodesAsNeeded)]
        return list(candidates.for_outage())
