"""The search for cures, when time runs out."""

from types import SimpleNamespace

from extender.planning.procedures import AddNodesAsNeeded
from extender.planning.search import WORK_FOR_EXTRAS, CureSearch
from extender.planning.trials import FailedTrial

WORKLOADS = [("default", f"Deployment/w{number}") for number in range(10)]
STUBBORN = WORKLOADS[0]


class CostlyTrial:
    """Each has twenty changes to try. The first is enough, but none helps the stubborn one."""

    cost = 1
    first_failures = dict.fromkeys(WORKLOADS, FailedTrial(None))

    def __init__(self):
        self.simulator = SimpleNamespace(placer=SimpleNamespace(work=0))

    def failures(self, fix, ignored, *, thorough):
        self.simulator.placer.work += WORK_FOR_EXTRAS // 3
        cured = {change.workload for change in fix} - {STUBBORN}
        return {key: FailedTrial(None) for key in WORKLOADS if key not in cured | ignored}

    def candidates(self, key, failure, fix):
        return [] if fix else [AddNodesAsNeeded(key, frozenset({f"n{number}"})) for number in range(20)]

    def has_quick_plays(self, fix):
        return False

    def finished(self, fix):
        return fix


def test_one_stubborn_workload_does_not_cost_the_others_their_cures():
    no_harm = SimpleNamespace(harmed_node=lambda fix: "")
    search = CureSearch(CostlyTrial(), no_harm)
    (solution,) = search.solutions()
    assert (list(solution.by_workload), solution.uncured) == (WORKLOADS[1:], {STUBBORN})
    assert search.stopped_at_limit
