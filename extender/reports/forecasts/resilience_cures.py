"""Cures for the workloads that one failure would take down."""

from extender.forecast.one_play import play_once, played
from extender.forecast.scenario import Scenario
from extender.model.objects import HOSTNAME
from extender.model.workloads import WorkloadKey
from extender.planning.changes import Fix, with_fix
from extender.planning.search import MOST_WORKLOADS, CureSearch, Solution
from extender.planning.side_effects import SideEffects
from extender.planning.trials import Keys, SpreadTrial
from extender.reports.cures.advisor import STOPPED, Advisor
from extender.reports.forecasts.resilience import BELOW_MINIMUM, Failure, Survey, WorkloadResilience, rank


def _downs(workload: WorkloadResilience) -> list[Failure]:
    return [failure for failure in workload.failures if failure.verdict in BELOW_MINIMUM]


class _Curer:
    def __init__(self, survey: Survey, advisor: Advisor) -> None:
        self.harmed_nodes: dict[WorkloadKey, str] = {}
        self._survey = survey
        self._advisor = advisor

    def _offer(self, key: WorkloadKey, fix: Fix, labels: list[str]) -> None:
        workload = self._survey.workloads[key]
        is_complete = all(failure.key in labels for failure in _downs(workload))
        caveat = "" if is_complete else " This holds only for the loss of a node."
        if is_complete:
            workload.no_cure = ""
        if is_complete and key in self.harmed_nodes:
            caveat = f" A drain of {self.harmed_nodes[key]} then leaves one of the added pods pending."
        cure = self._advisor.cure(fix, None, complete=is_complete, caveat=caveat)
        for failure in _downs(workload):
            if failure.key in labels:
                failure.remedies = [cure]
                failure.cures = [str(cure)]

    def _still_down(self, solution: Solution, keys: Keys) -> set[WorkloadKey]:
        """The search only counts pods. A loss may also take a Service, or what a workload depends on."""
        losses: set[tuple[str, str]] = set()
        for key, labels in keys.items():
            downs = reversed(_downs(self._survey.workloads[key]))
            worst_of_each_label = {failure.key: failure.domain for failure in downs if failure.key in labels}
            losses |= worst_of_each_label.items()
        simulator = self._survey.simulator
        found = set()
        with played(simulator, with_fix(Scenario(), solution.fix)):
            for domain in self._survey.domains():
                if (domain.key, domain.name) not in losses:
                    continue
                concerned = {key for key, labels in keys.items() if domain.key in labels}
                if self._survey.is_decided_by_count(concerned - solution.uncured, domain):
                    continue
                results = play_once(simulator, domain.loss).results.values()
                found |= {result.key for result in results if result.is_down and result.key in concerned}
        return found

    def cure(self, keys: Keys, side_effects: SideEffects) -> Keys:
        """Returns those that are left."""
        if not keys:
            return {}
        results = {key: self._survey.worst[key] for key in keys}
        trial = SpreadTrial(self._survey.simulator, results, keys)
        search = CureSearch(trial, side_effects)
        solution = next(search.solutions(), None)
        fixes = {}
        if solution:
            still_down = self._still_down(solution, keys)
            fixes = {key: fix for key, fix in solution.by_workload.items() if key not in still_down}
            self._advisor.chosen += fixes.values()
        for key, labels in keys.items():
            workload = self._survey.workloads[key]
            if key in fixes:
                self._offer(key, fixes[key], labels)
            elif not workload.no_cure:
                workload.no_cure = self._advisor.why_no_cure(search, key)
        self.harmed_nodes |= search.harmed_nodes
        return {key: labels for key, labels in keys.items() if key not in fixes}


def add_cures(survey: Survey, advisor: Advisor) -> None:
    down = [workload for workload in survey.workloads.values() if workload.verdict in BELOW_MINIMUM]
    down.sort(key=rank)
    for workload in down[MOST_WORKLOADS:]:
        workload.no_cure = STOPPED
    curer = _Curer(survey, advisor)
    keys = {each.key: sorted({failure.key for failure in _downs(each)}) for each in down[:MOST_WORKLOADS]}
    left = curer.cure(keys, advisor.side_effects)
    # A member with a volume in a zone of one node cannot leave that node, and may still be the only cure.
    tied = {key: left.pop(key) for key in list(left) if key in curer.harmed_nodes}
    left |= curer.cure(tied, SideEffects(survey.simulator, Scenario(), spares_may_wait=True))
    # What nothing keeps up through the loss of a zone may still be kept up through a node's.
    by_node = {key: [HOSTNAME] for key, labels in left.items() if HOSTNAME in labels and len(labels) > 1}
    curer.cure(by_node, advisor.side_effects)
    uncured = [workload for workload in down if workload.no_cure]
    if hint := advisor.lacking_trust(survey.worst[each.key] for each in uncured):
        uncured[0].no_cure += f" {hint}"
