"""Finds fixes. Each round tries one for every failing workload at once, and adds to those that fall short."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec import Struct, field

from extender.model.workloads import WorkloadKey
from extender.planning.changes import Fix, harm_of, joined
from extender.planning.side_effects import SideEffects
from extender.planning.trials import FailedTrial, Failures, Trial

MOST_WORKLOADS = 60
_MOST_CHANGES = 4  # For one workload.
_MOST_ROUNDS = 40
_FEWEST_ROUNDS = 3
_ATTEMPTS = 3000  # Of the scheduler, in all the rounds, unless the fewest rounds take more.
_MOST_PRUNED = 10
_FEW_LEFT = 0.25  # Of the workloads on trial.
WORK_FOR_EXTRAS = 250_000  # In the placer's unit: about two seconds.


class Solution(NamedTuple):
    fix: Fix
    by_workload: dict[WorkloadKey, Fix]  # Each workload that it cures, with the changes that are for it.
    uncured: set[WorkloadKey]

    @classmethod
    def of(cls, fix: Fix, failing: Iterable[WorkloadKey], uncured: set[WorkloadKey]) -> "Solution":
        """For a fix of which each workload needs all."""
        return cls(fix, dict.fromkeys(sorted(set(failing) - uncured), fix), uncured)


class _Case(Struct):
    """The fixes that are left to try for one workload. The first is the one on trial."""

    fixes: list[Fix] = field(default_factory=list)
    tried: list[Fix] = field(default_factory=list)
    found: list[Fix] = field(default_factory=list)

    def add(self, fix: Fix) -> None:
        is_known = any(_contains(fix, each) and _contains(each, fix) for each in (*self.fixes, *self.tried))
        adds_to_a_cure = any(_contains(fix, cure) for cure in self.found)
        if len(fix) <= _MOST_CHANGES and not (is_known or adds_to_a_cure):
            self.fixes.append(fix)

    def drop_first(self) -> Fix:
        self.tried.append(self.fixes.pop(0))
        return self.tried[-1]

    def sort(self) -> None:
        self.fixes.sort(key=lambda fix: (harm_of(fix), sum(change.strength for change in fix)))


def _contains(fix: Fix, other: Fix) -> bool:
    """Whether it does all that the other does."""
    strengths = {change.slot: change.strength for change in fix}
    return all(change in fix or strengths.get(change.slot, -1) > change.strength for change in other)


class CureSearch:
    def __init__(self, trial: Trial, side_effects: SideEffects) -> None:
        failures = trial.first_failures
        self.stopped_at_limit = len(failures) > MOST_WORKLOADS
        self.harmed_nodes: dict[WorkloadKey, str] = {}  # Why a fix that worked was not offered.
        self._trial = trial
        self._side_effects = side_effects
        self._failing = set(failures)
        self._rounds_left = max(_FEWEST_ROUNDS, min(_MOST_ROUNDS, _ATTEMPTS // max(trial.cost, 1)))
        self._has_many_rounds = self._rounds_left > _FEWEST_ROUNDS
        self._work_before = trial.simulator.placer.work
        self._cases: dict[WorkloadKey, _Case] = {}
        self._given_up: set[WorkloadKey] = set()  # They have no fix, and only some plays show that they fail.
        for key, failure in list(failures.items())[:MOST_WORKLOADS]:
            self._extend(key, failure, ())

    @property
    def _work(self) -> int:
        return self._trial.simulator.placer.work - self._work_before

    @property
    def _is_cheap(self) -> bool:
        """Whether there is time to look for a smaller fix, or for another."""
        return self._has_many_rounds and self._work < WORK_FOR_EXTRAS

    def _extend(self, key: WorkloadKey, failure: FailedTrial, fix: Fix) -> None:
        """There may be a second cause behind the first."""
        case = self._cases.setdefault(key, _Case())
        for change in self._trial.candidates(key, failure, fix):
            case.add(joined([fix, (change,)]))
        case.sort()

    def _on_trial(self) -> dict[WorkloadKey, Fix]:
        """A workload that has nothing left to try keeps its first cure."""
        fixes = {key: (case.fixes or case.found)[:1] for key, case in self._cases.items()}
        return {key: first[0] for key, first in fixes.items() if first}

    def _reject(self, failures: Failures, trying: dict[WorkloadKey, Fix]) -> None:
        for key, failure in failures.items():
            if key not in self._cases:  # The other fixes have brought it to light, or have harmed it.
                self._extend(key, failure, ())
            elif key in trying and self._cases[key].fixes:
                self._extend(key, failure, self._cases[key].drop_first())
            else:
                self._cases[key].found.clear()
        newcomers = failures.keys() - self._failing
        for key in list(newcomers):
            if not self._cases[key].fixes and self._trial.was_hidden(failures[key]):
                newcomers.remove(key)
                self._failing.add(key)
        if any(not self._cases[key].fixes for key in newcomers):
            self._reject_those_that_harm(trying, newcomers)

    def _leave_out(self, keys: Iterable[WorkloadKey]) -> None:
        """So that a search which runs out of time still ends with the cures of the others."""
        self.stopped_at_limit = True
        for key in keys:
            self._cases[key].fixes.clear()

    def _reject_those_that_harm(self, trying: dict[WorkloadKey, Fix], victims: set[WorkloadKey]) -> None:
        """Those fixes that make a workload fail which nothing cures."""
        on_trial = [key for key in trying if self._cases[key].fixes[:1] == [trying[key]]]
        harmful = on_trial
        if len(on_trial) > 1 and self._is_cheap:
            failures = {key: self._trial.failures(trying[key], set(), thorough=False) for key in on_trial}
            harmful = [key for key in on_trial if not victims.isdisjoint(failures[key])] or on_trial[-1:]
        for key in harmful:
            self._cases[key].drop_first()
        for key in victims:
            if not self._cases[key].fixes:
                del self._cases[key]

    def _reject_harmful(self, trying: dict[WorkloadKey, Fix], node: str) -> None:
        on_trial = [key for key in trying if self._cases[key].fixes]
        harmed = dict.fromkeys(on_trial[-1:], node)
        if len(on_trial) > 1:
            each_alone = {
                key: self._side_effects.harmed_node(self._trial.finished(trying[key])) for key in on_trial
            }
            harmed = {key: name for key, name in each_alone.items() if name} or harmed
        for key, name in harmed.items():
            self.harmed_nodes.setdefault(key, name)
            self._cases[key].drop_first()

    def _pruned(self, fix: Fix, ignored: set[WorkloadKey]) -> Fix:
        """A workload may have been cured by another's change."""
        if len(fix) > _MOST_PRUNED:
            return fix
        for change in sorted(fix, key=lambda change: -change.harm):
            rest = tuple(other for other in fix if other is not change)
            if not self._is_cheap:
                break
            if not rest or change.is_root_cause or self._trial.failures(rest, ignored, thorough=False):
                continue
            fails = self._trial.failures(rest, ignored, thorough=True)
            if not (fails or self._side_effects.harmed_node(rest)):
                fix = rest
        return fix

    def _try(self, trying: dict[WorkloadKey, Fix]) -> Solution | None:
        """One round. Unless it gives a solution, the next has something else to try."""
        without_fix = self._failing - trying.keys()
        fix = joined(trying.values())
        failures: Failures = {}
        if without_fix or self._trial.has_quick_plays(fix):
            failures = self._trial.failures(fix, set(), thorough=False)
            without_fix &= failures.keys() | self._given_up
            failures = {key: failure for key, failure in failures.items() if key not in without_fix}
        if not failures:
            fix = self._trial.finished(fix)
            failures = self._trial.failures(fix, without_fix, thorough=True)
        if failures:
            self._reject(failures, trying)
            if self._work > WORK_FOR_EXTRAS and len(failures) < len(trying) * _FEW_LEFT:
                self._leave_out(failures.keys() & trying.keys() & self._cases.keys())
            self._given_up |= (failures.keys() & self._failing) - trying.keys()
            return None
        if node := self._side_effects.harmed_node(fix):
            self._reject_harmful(trying, node)
            return None
        fix = self._pruned(fix, without_fix)
        own = {key: self._share_of(fix, trying.get(key, ())) for key in sorted(self._failing - without_fix)}
        return Solution(fix, own, without_fix)

    @staticmethod
    def _share_of(fix: Fix, own: Fix) -> Fix:
        """The changes of the whole fix that stand for these. A workload that has none needs them all."""
        slots = {change.slot for change in own}
        harms = {change.harm for change in own if change.write is None}
        return tuple(change for change in fix if change.slot in slots or change.harm in harms) or fix

    def solutions(self) -> Iterator[Solution]:
        """The least harmful first. Each is an alternative to the others."""
        found: list[Fix] = []
        rounds = 0
        while any(case.fixes for case in self._cases.values()) or (not found and self._on_trial()):
            if self._rounds_left <= 0 or (rounds >= _FEWEST_ROUNDS and self._work > 3 * WORK_FOR_EXTRAS):
                self.stopped_at_limit = True
                return
            self._rounds_left -= 1
            rounds += 1
            trying = self._on_trial()
            solution = self._try(trying)
            if solution is None:
                continue
            if solution.fix and not any(_contains(solution.fix, other) for other in found):
                found.append(solution.fix)
                yield solution
            if not self._is_cheap:
                return
            for case in self._cases.values():
                if case.fixes:
                    case.found.append(case.drop_first())
                    case.fixes = [fix for fix in case.fixes if not _contains(fix, case.found[-1])]
