"""Finds the changes that make a forecast ok. A play tries one remedy for every failing workload at once."""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from extender.model.workloads import WorkloadKey
from extender.planning.remedies import Remedies, Remedy, more_nodes
from extender.simulator.autoscaler import Model
from extender.simulator.outcome import Outcome, Result
from extender.simulator.question import Change, Question, forecast, play
from extender.simulator.simulator import Simulator

Treatment = tuple[Remedy, ...]
_MOST_WORKLOADS = 30
_MOST_CURES = 3
_MOST_ROUNDS, _FEWEST_ROUNDS = 10, 2
_ATTEMPTS = 700  # Of the scheduler, in all the rounds, unless the fewest rounds take more.
_MOST_PRUNED = 4


class Goal(NamedTuple):
    fails: Callable[[Result], bool]
    is_down: Callable[[Result], bool]
    only_dips: bool = False  # Whether pods come back is beside the point.


OK = Goal(lambda result: result.verdict == "not ok", lambda result: result.has_outage)


class Cure(NamedTuple):
    remedies: Treatment
    cures: list[WorkloadKey]
    is_complete: bool


@dataclass
class _Case:
    to_try: deque[Treatment]
    seen: set[frozenset[str]] = field(default_factory=set)
    found: list[Treatment] = field(default_factory=list)


def _texts(treatment: Iterable[Remedy]) -> frozenset[str]:
    return frozenset(each.text for each in treatment)


def _joined(treatments: Iterable[Treatment]) -> Treatment:
    """Workloads can share a remedy. Nodes are added for each of them."""
    unique = {
        (each.text, each.change.grows and each.change.workload): each for one in treatments for each in one
    }
    return tuple(sorted(unique.values(), key=lambda each: each.harm))


def _harm(treatment: Treatment) -> tuple[int, int]:
    return max(each.harm for each in treatment), len(treatment)


class Search:
    def __init__(self, simulator: Simulator, question: Question, outcome: Outcome, goal: Goal = OK) -> None:
        self._simulator = simulator
        self._question = question
        self._outcome = outcome
        self._goal = goal
        self._failing = [key for key, result in outcome.results.items() if goal.fails(result)]
        self._rounds = max(_FEWEST_ROUNDS, min(_MOST_ROUNDS, _ATTEMPTS // max(outcome.trace.attempts, 1)))

    def _remedies(self, result: Result) -> list[Remedy]:
        remedies = Remedies(self._simulator, self._question, result)
        found = [] if self._goal.only_dips else remedies.for_causes()
        if self._goal.is_down(result):
            found += remedies.for_outage()
        return sorted({each.text: each for each in reversed(found)}.values(), key=lambda each: each.harm)

    def _fails(self, outcome: Outcome, key: WorkloadKey) -> bool:
        result = outcome.results.get(key)
        return key in outcome.unprepared or (result is not None and self._goal.fails(result))

    def treatments(self) -> dict[WorkloadKey, list[Treatment]]:
        """For each failing workload, those that cured it in a play, the least harmful first."""
        cases = {
            key: _Case(deque((each,) for each in self._remedies(self._outcome.results[key])))
            for key in self._failing[:_MOST_WORKLOADS]
        }
        for _ in range(self._rounds):
            trying = {key: case.to_try.popleft() for key, case in cases.items() if case.to_try}
            if not trying:
                break
            # A workload that has nothing left to try keeps its cure, as others may depend on it.
            kept = [case.found[0] for key, case in cases.items() if case.found and key not in trying]
            changes = [each.change for each in _joined([*trying.values(), *kept])]
            outcome = play(self._simulator, self._question, changes, self._outcome.seed)
            for key, treatment in trying.items():
                self._learn(cases[key], key, treatment, outcome)
        return {key: sorted(case.found, key=_harm) for key, case in cases.items() if case.found}

    def _learn(self, case: _Case, key: WorkloadKey, treatment: Treatment, outcome: Outcome) -> None:
        if not self._fails(outcome, key):
            case.found.append(treatment)
            case.to_try = deque(each for each in case.to_try if not _texts(each) >= _texts(treatment))
        elif len(treatment) == 1:  # There may be a second cause behind the first.
            if key not in outcome.unprepared:
                seconds = self._remedies(outcome.results[key])
            elif cause := outcome.unprepared[key]:  # The remedy itself did not roll out.
                seconds = list(
                    Remedies(self._simulator, self._question, self._outcome.results[key]).for_cause(cause)
                )
            else:
                seconds = []
            for pair in ((*treatment, second) for second in seconds):
                texts = _texts(pair)
                is_needless = any(texts >= _texts(each) for each in case.found)
                if len(texts) == 2 and texts not in case.seen and not is_needless:
                    case.seen.add(texts)
                    case.to_try.append(pair)

    def _with_counted_nodes(self, treatment: Treatment) -> Treatment:
        """In place of nodes that come as they are needed, it has those that were, from the start."""
        fixed = tuple(each for each in treatment if not each.change.grows)
        if len(fixed) == len(treatment):
            return treatment
        growing = [each.change for each in treatment if each.change.grows]
        models: list[Model] = []
        for _ in range(2):  # Other pods may take the first ones.
            changes = [each.change for each in fixed] + growing + [Change(nodes=tuple(models))]
            if not (added := play(self._simulator, self._question, changes, self._outcome.seed).added_nodes):
                break
            models += added
            if self._rounds == _FEWEST_ROUNDS:
                break
        return (*fixed, more_nodes(self._fewest(fixed, models))) if models else fixed

    def _fewest(self, fixed: Treatment, models: list[Model]) -> list[Model]:
        """Pods that are pending today got nodes too, which the cure may not need."""
        for _ in range(min(len(models) - 1, self._rounds - _FEWEST_ROUNDS)):
            changes = [*(each.change for each in fixed), Change(nodes=tuple(models[:-1]))]
            if play(self._simulator, self._question, changes, self._outcome.seed).verdict != "ok":
                break
            models = models[:-1]
        return models

    def proved(self, treatment: Treatment, keys: list[WorkloadKey]) -> Cure | None:
        """If it cures these workloads however ties go, and harms no other."""
        treatment = self._with_counted_nodes(treatment)
        if not treatment:
            return None
        hopeless = set(self._failing) - set(keys)

        def is_good(outcome: Outcome) -> bool:
            concerned = outcome.results.keys() | outcome.unprepared.keys()
            return not any(self._fails(outcome, key) for key in concerned - hopeless)

        outcome = forecast(self._simulator, self._question, [each.change for each in treatment], is_good)
        if not is_good(outcome):
            return None
        return Cure(treatment, keys, is_complete=outcome.verdict == "ok")

    def _pruned(self, treatment: Treatment) -> Treatment:
        """A workload may have been cured by another's remedy."""
        if not 1 < len(treatment) <= _MOST_PRUNED or self._rounds == _FEWEST_ROUNDS:
            return treatment
        for remedy in reversed(treatment):
            rest = tuple(each for each in treatment if each is not remedy)
            outcome = play(
                self._simulator, self._question, [each.change for each in rest], self._outcome.seed
            )
            if rest and outcome.verdict == "ok":
                treatment = rest
        return treatment

    def first_of_each(self) -> dict[WorkloadKey, Cure]:
        """The least harmful cure of each workload, whatever becomes of the others."""
        found = {key: each[0] for key, each in self.treatments().items()}
        together = _joined(found.values())
        if not any(each.change.grows for each in together) and self.proved(together, list(found)):
            return {key: Cure(each, [key], is_complete=True) for key, each in found.items()}
        proofs = {key: self.proved(each, [key]) for key, each in islice(found.items(), self._rounds)}
        return {key: cure._replace(is_complete=True) for key, cure in proofs.items() if cure}

    def cures(self) -> list[Cure]:
        """Those for every failing workload at once, or else for as many as have one."""
        found = self.treatments()
        cures: list[Cure] = []
        choices = max(map(len, found.values()), default=0)
        for choice in range(choices if self._rounds > _FEWEST_ROUNDS else min(choices, 1)):
            treatment = _joined(each[min(choice, len(each) - 1)] for each in found.values())
            if len(found) > 1:
                treatment = self._pruned(treatment)
            if cure := self.proved(treatment, list(found)):
                cures.append(cure)
        unique = {_texts(each.remedies): each for each in cures}
        minimal = [cure for texts, cure in unique.items() if not any(other < texts for other in unique)]
        minimal.sort(key=lambda each: (not each.is_complete, _harm(each.remedies)))
        return list(islice(minimal, _MOST_CURES))
