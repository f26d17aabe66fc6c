"""Why a pod is not made, not evicted or not ready. Each cause has its words here, for every output."""

from collections.abc import Mapping

from msgspec import Struct

from extender.engine.obstacles import Obstacle, summary
from extender.model.admission import Quota, quota_resource
from extender.model.budgets import Budget
from extender.model.objects import Pod
from extender.model.quantities import in_words
from extender.model.words import some


class Cause(Struct, eq=False):
    pass


class Final(Cause):
    """Nobody will make the pod again."""

    text: str

    def __str__(self) -> str:
        return self.text


class Refused(Cause):
    """By a LimitRange, or for a class that does not exist."""

    text: str

    def __str__(self) -> str:
        return self.text


class OverQuota(Cause):
    quota: Quota
    resource: str  # The first that is short.
    asked: Mapping[str, int]
    used: Mapping[str, int]

    def __str__(self) -> str:
        figures = (each.get(self.resource, 0) for each in (self.asked, self.used, self.quota.hard))
        asked, used, hard = (in_words(quota_resource(self.resource), each) for each in figures)
        return (
            f"the ResourceQuota {self.quota.name} refuses it: it needs {asked} of {self.resource}, "
            f"and {used} of {hard} is used"
        )


class WaitsForOrdinal(Cause):
    earlier: str

    def __str__(self) -> str:
        return f"its StatefulSet waits for {self.earlier} to be ready first"


class StaysTerminating(Cause):
    pod: Pod

    def __str__(self) -> str:
        return f"{self.pod.name} stays Terminating on {self.pod.node}, and is not replaced until it is gone"


class NeverEvicted(Cause):
    def __str__(self) -> str:
        return "it tolerates an unreachable node for ever, so it is never replaced"


class Unschedulable(Cause):
    pod: Pod
    obstacles: list[Obstacle]
    sampled: bool = False  # Every node refuses it, and the tally is of some of them.

    def __str__(self) -> str:
        text = summary(self.obstacles) or "there is no node"
        return f"no node is open; in a sample, {text}" if self.sampled else text


class Crashes(Cause):
    def __str__(self) -> str:
        return "no pod of its template is ready, so a new one will not be either"


class MultiAttach(Cause):
    claim: str
    holder: Pod

    def __str__(self) -> str:
        return (
            f"it hangs on Multi-Attach: the ReadWriteOnce volume of claim {self.claim} is attached to "
            f"{self.holder.node}, for {self.holder.name}"
        )


class NodeIsDown(Cause):
    node: str

    def __str__(self) -> str:
        return f"{self.node} is down, so no kubelet starts or stops it"


class Returns(Cause):
    node: str

    def __str__(self) -> str:
        return f"its replacement is not stopped by the cordon, and comes back to the drained node {self.node}"


class BudgetShort(Cause):
    budget: Budget
    desired: int
    healthy: int
    victim_is_ready: bool

    def __str__(self) -> str:
        return f"the budget {self.budget.name} wants {self.desired} ready pods, and has {self.healthy}"


class BudgetBroken(Cause):
    budget: Budget
    unscaled: str  # The owner that has no scale, if we know it.

    def __str__(self) -> str:
        owner = self.unscaled or "an owner such as a Job"
        return (
            f"the budget {self.budget.name} allows nothing (SyncFailed): it also selects a pod of {owner}, "
            "which has no scale"
        )


class BudgetsOverlap(Cause):
    budgets: list[Budget]

    def __str__(self) -> str:
        names = some(each.name for each in self.budgets)
        return f"more than one budget covers it ({names}), which the Eviction API refuses"


BudgetRefusal = BudgetShort | BudgetBroken | BudgetsOverlap
