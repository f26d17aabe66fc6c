"""Cures as the reports give them: each sentence and each command comes from a fix that was played."""

from collections.abc import Collection, Iterable
from itertools import islice

from msgspec import Struct, field

from extender.forecast.outcome import Outcome, Result
from extender.forecast.plays import forecast
from extender.forecast.scenario import Scenario
from extender.model.objects import MIN_READY
from extender.model.words import some
from extender.model.workloads import WorkloadKey
from extender.planning.candidates import is_one_to_a_zone, lost_zones
from extender.planning.changes import Change, Fix, harm_of, with_fix
from extender.planning.commands import KubectlFlags, command_of
from extender.planning.paced_drain import guard_cure, paced_drain_cure
from extender.planning.pre_stop import pre_stop_fix
from extender.planning.procedures import GiveConsent, with_one_consent
from extender.planning.replicas import only_lacks_trust
from extender.planning.search import CureSearch, Solution
from extender.planning.side_effects import SideEffects
from extender.planning.trials import ScenarioTrial
from extender.reports.shapes import Shape
from extender.simulator.actions import writes
from extender.simulator.actions.action import Action
from extender.simulator.core.causes import HoldsPrimary, LosesClaim
from extender.simulator.simulator import Simulator

_MOST_ALTERNATIVES = 3
_FEW_WORKLOADS = 2
STOPPED = "The search for a cure stopped at its limit. Ask about fewer nodes, or cure the others first."


class CureStep(Shape):
    text: str
    command: str  # Nothing for a step that is taken in a manifest, or outside Kubernetes.


class Cure(Shape):
    """One way out. All of its steps are needed, in their order."""

    text: str
    commands: list[str]
    complete: bool  # Otherwise something is still not ok after it.
    steps: list[CureStep]
    heading: str  # What stands above its steps, or above the command of its only step.

    def __str__(self) -> str:
        return f"{self.text} Run: {' && '.join(self.commands)}" if self.commands else self.text


class Advice(Struct):
    remedies: list[Cure] = field(default_factory=list)  # Alternatives, the least harmful first.
    by_workload: dict[WorkloadKey, Cure] = field(default_factory=dict)
    why_none: dict[WorkloadKey, str] = field(default_factory=dict)
    lacks_trust: str = ""

    @property
    def no_cure(self) -> list[str]:
        by_reason: dict[str, list[str]] = {}
        for (_, workload), reason in self.why_none.items():
            by_reason.setdefault(reason, []).append(workload)
        return [f"{some(workloads)}: {reason}" for reason, workloads in by_reason.items()]


def sentence(change: Change) -> str:
    text = str(change)
    return f"{text[0].upper()}{text[1:]}."


class Advisor:
    """`base` has the manifests of the question. `chosen` gathers the best fixes, for `--write-cures`."""

    def __init__(self, simulator: Simulator, base: Scenario, access: KubectlFlags) -> None:
        self.side_effects = SideEffects(simulator, base)
        self.chosen: list[Fix] = []
        self._simulator = simulator
        self._access = access

    def _is_in_manifests(self, change: Change) -> bool:
        """A command would then act on the cluster's object, and not on the one that was played."""
        target = getattr(change.write, "target", None)
        given = self._simulator.cache.objects.from_manifests
        return target is not None and (target.kind, (target.namespace, target.name)) in given

    def _step(self, change: Change, action: Action | None) -> CureStep:
        if self._is_in_manifests(change):
            return CureStep(f"{sentence(change)[:-1]}, in its manifest.", "")
        return CureStep(sentence(change), command_of(change, self._access, action))

    def cure(
        self,
        fix: Fix,
        action: Action | None,
        *,
        complete: bool,
        only: Collection[WorkloadKey] = (),
        caveat: str = "",
    ) -> Cure:
        steps = [self._step(change, action) for change in with_one_consent(fix)]
        first, *others = (step.text.removesuffix(".") for step in steps)
        text = ", and ".join([first, *(other[0].lower() + other[1:] for other in others)]) + "."
        if only:
            caveat += f" This cures only {some(workload for _, workload in only)}."
        heading = (f"Take these {len(steps)} steps." if others else text) + caveat
        if not complete:
            heading += f" Something is still not ok after {'them' if others else 'it'}."
        return Cure(text + caveat, [step.command for step in steps if step.command], complete, steps, heading)

    def why_no_cure(self, search: CureSearch, key: WorkloadKey) -> str:
        if node := search.harmed_nodes.get(key):
            return f"No cure was found that does not make the drain of {node} worse."
        return STOPPED if search.stopped_at_limit else "No cure was found."

    def _why_none(self, search: CureSearch, scenario: Scenario, result: Result, zones: set[str]) -> str:
        reason = self.why_no_cure(search, result.key)
        cache = self._simulator.cache
        if any(isinstance(cause, HoldsPrimary | LosesClaim) for cause in result.causes):
            return "It needs the step by hand that its cause names."
        if any(is_one_to_a_zone(cache, scenario, cause, zones) for cause in result.causes):
            return f"Its anti-affinity by zone keeps it short until the zone {some(sorted(zones))} returns."
        if zones and result.falls_short and not search.stopped_at_limit:
            return f"Nothing that was tried helps until the zone {some(sorted(zones))} returns."
        if result.has_outage and not result.falls_short and result.replicas <= 1:
            return f'{reason} To accept the dip, give --allow-outage, or the annotation {MIN_READY}: "0".'
        return reason

    def lacking_trust(self, results: Iterable[Result]) -> str:
        """One sentence for all the workloads that were not offered more replicas for want of evidence."""
        down = [result for result in results if result.has_outage and result.replicas == 1]
        names = [
            "/".join(each.key)
            for each in down
            if each.example and only_lacks_trust(self._simulator, each.example)
        ]
        if not names:
            return ""
        return f"Nothing shows that {some(names)} can run several replicas. If so, give --trust WORKLOAD."

    def against_failed_requests(self, scenario: Scenario, keys: Iterable[WorkloadKey]) -> list[Cure]:
        fix = pre_stop_fix(self._simulator, scenario, keys)
        if not fix:
            return []
        self.chosen.append(fix)
        return [self.cure(fix, scenario.action, complete=True)]

    def _choose(self, solutions: Iterable[Solution]) -> None:
        def rank(solution: Solution) -> tuple[int, bool, tuple[int, int]]:
            can_be_a_file = writes.OfManifest | writes.CreateNodes
            in_files = all(isinstance(change.write, can_be_a_file) for change in solution.fix)
            return len(solution.uncured), not in_files, harm_of(solution.fix)

        self.chosen.append(min(solutions, key=rank).fix)

    def advise(self, scenario: Scenario, outcome: Outcome) -> Advice:
        """A drain that lacks flags is given them all, before any other cure is sought."""
        lacking = {key: result.consents for key, result in outcome.results.items() if result.consents}
        if not lacking:
            return self._search(scenario, outcome, ())
        consent = (GiveConsent(tuple(each for asked in lacking.values() for each in asked)),)
        scenario = with_fix(scenario, consent)
        outcome = forecast(self._simulator, scenario)
        advice = self._search(scenario, outcome, consent) if outcome.verdict == "not ok" else Advice()
        if not advice.remedies:
            advice.remedies.append(self.cure(consent, scenario.action, complete=outcome.verdict == "ok"))
        for key in lacking.keys() - advice.why_none.keys():
            advice.by_workload.setdefault(key, advice.remedies[0])
        return advice

    def _search(self, scenario: Scenario, outcome: Outcome, given: Fix) -> Advice:
        """`given` is in the scenario already, and a part of every cure."""
        trial = ScenarioTrial(self._simulator, scenario, outcome)
        search = CureSearch(trial, self.side_effects)
        # Alternatives for many workloads at once would differ in a step or two, and hide each other.
        most = _MOST_ALTERNATIVES if len(trial.first_failures) <= _FEW_WORKLOADS else 1
        solutions = list(islice(search.solutions(), most))
        if not solutions and (fix := trial.root_causes()):
            uncured = set(trial.failures(fix, set(), thorough=True))
            solutions.append(Solution.of(fix, trial.first_failures, uncured))
        if solutions:
            self._choose(solutions)
        paced = paced_drain_cure(self._simulator, scenario, outcome)
        solutions = sorted([*solutions, *filter(None, [paced])], key=lambda solution: len(solution.uncured))
        if paced and any(outcome.results[key].replicas == 1 for key in paced.by_workload):
            solutions.sort(key=lambda solution: solution is not paced)  # It changes no workload.
        if guard := guard_cure(self._simulator, scenario, outcome):
            solutions.insert(len(solutions) if guard.uncured else 0, guard)
        advice = Advice(lacks_trust=self.lacking_trust(outcome.results.values()))
        for solution in solutions:
            action = with_fix(scenario, solution.fix).action
            is_complete = not solution.uncured and not outcome.all_doubts
            only = solution.by_workload.keys() if solution.uncured else ()
            advice.remedies.append(
                self.cure((*solution.fix, *given), action, complete=is_complete, only=only)
            )
            for key in solution.by_workload:  # Only the whole fix was played, so no part of it is offered.
                advice.by_workload.setdefault(key, advice.remedies[-1])
        zones = lost_zones(self._simulator, scenario)
        for key in trial.first_failures.keys() - advice.by_workload.keys():
            if key in outcome.results:
                advice.why_none[key] = self._why_none(search, scenario, outcome.results[key], zones)
        advice.why_none = dict(sorted(advice.why_none.items()))
        return advice
