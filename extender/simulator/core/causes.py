"""Why a pod is not made, not evicted or not ready. Each cause has its words here, for every output."""

from collections.abc import Mapping

from msgspec import Struct

from extender.engine.obstacles import Obstacle, summary
from extender.model.admission import Quota, quota_resource
from extender.model.budgets import Budget
from extender.model.durations import duration_in_words
from extender.model.objects import Pod
from extender.model.quantities import in_words
from extender.model.webhooks import BINDING, CREATION, EVICTION, UPDATE, Webhook
from extender.model.words import counted, some
from extender.model.workloads import WorkloadKey


class Cause(Struct, eq=False):
    @property
    def budget_names(self) -> list[str]:
        """Of the budgets that are to blame."""
        budget = getattr(self, "budget", None)
        return [budget.name for budget in getattr(self, "budgets", [budget] if budget else [])]


class _Sentence(Cause):
    text: str

    def __str__(self) -> str:
        return self.text


class Final(_Sentence):
    """Nobody will make the pod again."""


class Refused(_Sentence):
    """By a LimitRange, or for a class that does not exist."""


class OverQuota(Cause):
    quota: Quota
    resource: str  # The first that is short.
    asked: Mapping[str, int]
    used: Mapping[str, int]

    def __str__(self) -> str:
        unit = quota_resource(self.resource)
        asked = in_words(unit, self.asked.get(self.resource, 0))
        used = in_words(unit, self.used.get(self.resource, 0))
        hard = in_words(unit, self.quota.hard[self.resource])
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


class CannotStart(Cause):
    """It runs today, and a new pod would lack something."""

    why: str

    def __str__(self) -> str:
        return f"a new pod would not start, as {self.why}"


class MultiAttach(Cause):
    claim: str
    holder: Pod

    def __str__(self) -> str:
        return (
            f"it hangs on Multi-Attach: the ReadWriteOnce volume of claim {self.claim} is attached to "
            f"{self.holder.node}, for {self.holder.name}"
        )


class StillAttached(Cause):
    claim: str
    node: str

    def __str__(self) -> str:
        return f"the volume of claim {self.claim} is still attached to the lost node {self.node}"


class LosesClaim(Cause):
    claim: str
    volume: str
    is_retained: bool

    def __str__(self) -> str:
        held = f"its claim {self.claim} is being deleted, and goes as soon as the pod does"
        if self.is_retained:
            return f"{held}, so a new pod would lack the data of the volume {self.volume}"
        return (
            f"{held}, which destroys the data of the volume {self.volume}. "
            "Set that volume's persistentVolumeReclaimPolicy to Retain first"
        )


class NoBalancerTarget(Cause):
    service: str

    def __str__(self) -> str:
        return (
            f"the balancer of the Service {self.service} has no target: with externalTrafficPolicy: Local it "
            "needs a node with a ready pod, and Karpenter takes a node out of it before the drain"
        )


class HoldsPrimary(Cause):
    """For a label that one member of a set gives itself."""

    budget: Budget
    label: str

    def __str__(self) -> str:
        held = f"the one pod that has the label {self.label}"
        return f"the budget {self.budget.name} holds {held}, so switch over first"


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
        wanted = counted(self.desired, "ready pod")
        return f"the budget {self.budget.name} wants {wanted}, and has {self.healthy}"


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
        names = some(budget.name for budget in self.budgets)
        return f"more than one budget covers it ({names}), which the Eviction API refuses"


class BudgetWithoutNumber(Cause):
    budget: Budget

    def __str__(self) -> str:
        return (
            f"the budget {self.budget.name} has neither minAvailable nor maxUnavailable, so it allows nothing"
        )


class NoSwitchOver(Cause):
    """For the primary of a CloudNativePG cluster."""

    budget: Budget
    instances: int

    def __str__(self) -> str:
        why = "there is no replica to switch to"
        if self.instances > 1:
            why = "its operator has no ready replica on a schedulable node to switch to, or does not run"
        return f"the budget {self.budget.name} holds the primary, and {why}"


class NotRunning(_Sentence):
    """A program that would have to act has no ready pod."""


class WebhookDown(Cause):
    webhook: Webhook
    request: str

    def __str__(self) -> str:
        refused = {
            CREATION: "no pod that it covers is made",
            EVICTION: "evictions fail",
            BINDING: "binds fail",
            UPDATE: "the pod cannot be released",
        }
        return (
            f"the webhook {self.webhook.name} has no ready pod and fails closed, so {refused[self.request]}"
        )


class NotInjected(Cause):
    webhook: Webhook
    injected: tuple[str, ...]

    def __str__(self) -> str:
        return (
            f"a replacement is made while the webhook {self.webhook.name} has no ready pod and fails open, "
            f"so it lacks {some(self.injected)}"
        )


class BreaksPodSecurity(Cause):
    namespace: str
    level: str
    checks: list[str]

    def __str__(self) -> str:
        return (
            f"the namespace {self.namespace} enforces the Pod Security level {self.level}, "
            f"which refuses it for {some(self.checks, 6)}"
        )


class DriverMissing(Cause):
    driver: str
    node: str

    def __str__(self) -> str:
        return f"it does not start on {self.node}, which lacks the CSI driver {self.driver} of its volume"


class EvictionsSuspended(Cause):
    why: str

    def __str__(self) -> str:
        return f"{self.why}, so the node controller suspends evictions, and nothing is replaced"


class HeldByFinalizer(Cause):
    pod: Pod

    def __str__(self) -> str:
        return f"it stays Terminating until its finalizer {some(self.pod.finalizers)} is lifted"


class TimedOut(Cause):
    seconds: float

    def __str__(self) -> str:
        return f"it is still on its node when the drain's time-out of {duration_in_words(self.seconds)} ends"


class DoNotDisrupt(Cause):
    is_on_node: bool

    def __str__(self) -> str:
        holder = "its node" if self.is_on_node else "it"
        return f"{holder} has karpenter.sh/do-not-disrupt, so Karpenter never replaces the node"


class NeedsConsent(Cause):
    """For `kubectl affinity drain`."""

    why: str
    flag: str
    workload: WorkloadKey | None = None  # For a flag that names one.

    def __str__(self) -> str:
        flag = f"{self.flag} {'/'.join(self.workload)}" if self.workload else self.flag
        return f"{self.why}; {flag} allows that"


class WaitsForJob(Cause):
    why: str

    def __str__(self) -> str:
        return f"it is left to finish, as {self.why}"


class Doubted(Cause):
    doubts: list[str]

    def __str__(self) -> str:
        return self.doubts[0]


class Unproven(Cause):
    def __str__(self) -> str:
        return "no replacement has become available yet where its own would go"


class GoesLast(Cause):
    def __str__(self) -> str:
        return "its outage was accepted, and comes once the other pods have moved"


class NotYet(_Sentence):
    """Why the mover waits before it moves a pod."""


BudgetRefusal = BudgetShort | BudgetBroken | BudgetsOverlap | BudgetWithoutNumber
NotEvicted = NeverEvicted | EvictionsSuspended
