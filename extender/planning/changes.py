"""A fix is a list of changes. A change's sentence, command and file, and what is played, all come from it."""

import dataclasses
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import Any, ClassVar

from extender.forecast.scenario import Scenario
from extender.model.objects import DO_NOT_DISRUPT, Pod
from extender.model.selectors import Requirement, Selector
from extender.model.terms import NAMESPACE_NAME
from extender.model.webhooks import Webhook
from extender.model.words import counted, some
from extender.model.workloads import AUTOSCALER, HASH_LABELS, Workload, WorkloadKey
from extender.readers.patches import patched_workload
from extender.simulator.actions import writes
from extender.simulator.actions.writes import CreateObject, DeleteObject, Patch, Target, Write
from extender.simulator.core.node_templates import NodeTemplate
from extender.simulator.core.options import Pool

Json = dict[str, Any]
_MOST_NODES = 64


class Harm(IntEnum):
    """The least first."""

    POLICY = auto()
    MOVE = auto()
    ROLLOUT = auto()
    REPLICA = auto()
    QUOTA = auto()
    BUDGET_REMOVED = auto()
    NODES = auto()
    PROCEDURE = auto()
    NODES_DELETED = auto()
    DOWNTIME = auto()
    LOOSER_BUDGET = auto()
    DATA = auto()


@dataclass(frozen=True)
class Change:
    harm: ClassVar[Harm] = Harm.POLICY
    # It stays in a fix even where the other changes hide the need for it.
    is_root_cause: ClassVar[bool] = False

    def __str__(self) -> str:
        """An order, in lower case and without its full stop."""
        raise NotImplementedError

    @property
    def write(self) -> Write | None:
        """What it asks of the API server, if it asks anything."""
        return None

    @property
    def slot(self) -> Hashable:
        """What it sets. A fix has at most one change for each slot."""
        return type(self).__name__, getattr(self, "target", None)

    @property
    def strength(self) -> float:
        """Of two changes for one slot, the stronger does all that the weaker does."""
        return 0

    def applied_to(self, scenario: Scenario) -> Scenario:
        """A patch to a workload that is among the manifests is made to its manifest."""
        write = self.write
        if write is None:
            return scenario
        if isinstance(write, Patch) and any(
            item.key == write.target.workload_key for item in scenario.manifests
        ):
            manifests = [_patched(item, write) for item in scenario.manifests]
            return dataclasses.replace(scenario, manifests=manifests)
        return dataclasses.replace(scenario, writes=(*scenario.writes, write))


Fix = tuple[Change, ...]


def _patched(manifest: Workload, write: Patch) -> Workload:
    return patched_workload(manifest, write.patch) if manifest.key == write.target.workload_key else manifest


def joined(fixes: Iterable[Fix]) -> Fix:
    """One fix that does what they all do, in an order in which it can be carried out."""
    by_slot: dict[Hashable, Change] = {}
    for fix in fixes:
        for change in fix:
            known = by_slot.get(change.slot)
            if known is None or change.strength > known.strength:
                by_slot[change.slot] = change
    # Room and quota must be there before the pods that need them.
    return tuple(sorted(by_slot.values(), key=lambda change: not isinstance(change, AddNodes | RaiseQuota)))


def with_fix(scenario: Scenario, fix: Fix) -> Scenario:
    for change in fix:
        scenario = change.applied_to(scenario)
    return scenario


def harm_of(fix: Fix) -> tuple[int, int]:
    return max(change.harm for change in fix), len(fix)


def _named(target: Target) -> str:
    return f"{target.namespace}/{target.name}"


def _workload(target: Target) -> str:
    return f"{target.kind}/{target.name}"


def _in_template(target: Target, spec: Json) -> Patch:
    return Patch(target, {"spec": {"template": {"spec": spec}}})


def _required_spread(key: str) -> Json:
    """kustomize finds a constraint by both fields, and silently skips a patch that lacks one."""
    return {"topologyKey": key, "whenUnsatisfiable": "DoNotSchedule"}


@dataclass(frozen=True)
class BudgetLimit:
    """The one number of a budget."""

    field: str  # minAvailable or maxUnavailable.
    value: int | str

    def __str__(self) -> str:
        return f"{self.field}: {self.value}"


@dataclass(frozen=True)
class AddBudget(Change):
    target: Target
    workload: str
    selector: Selector
    bound: BudgetLimit

    def __str__(self) -> str:
        return f"give {self.workload} a budget with {self.bound}"

    @property
    def write(self) -> Write:
        return CreateObject(
            self.target, {"selector": self.selector.as_json(), self.bound.field: self.bound.value}
        )


@dataclass(frozen=True)
class SetBudgetBound(Change):
    target: Target
    bound: BudgetLimit

    def __str__(self) -> str:
        return f"give the budget {_named(self.target)} {self.bound}"

    @property
    def slot(self) -> Hashable:
        return SetBudgetBound, self.target

    @property
    def write(self) -> Write:
        neither: Json = {"maxUnavailable": None, "minAvailable": None}
        return Patch(self.target, {"spec": neither | {self.bound.field: self.bound.value}})


@dataclass(frozen=True)
class LoosenBudget(SetBudgetBound):
    harm = Harm.LOOSER_BUDGET

    def __str__(self) -> str:
        return f"let {_named(self.target)} allow one more disruption, with {self.bound}"


@dataclass(frozen=True)
class AllowUnhealthyEvictions(Change):
    target: Target

    def __str__(self) -> str:
        return f"set unhealthyPodEvictionPolicy: AlwaysAllow on the budget {_named(self.target)}"

    @property
    def write(self) -> Write:
        return Patch(self.target, {"spec": {"unhealthyPodEvictionPolicy": "AlwaysAllow"}})


@dataclass(frozen=True)
class NarrowBudget(Change):
    target: Target
    selector: Selector

    def __str__(self) -> str:
        return f"narrow the selector of the budget {_named(self.target)} to {self.selector}"

    @property
    def write(self) -> Write:
        return Patch(self.target, {"spec": {"selector": self.selector.as_json()}})


@dataclass(frozen=True)
class RemoveBudget(Change):
    target: Target
    overlaps: tuple[str, ...]

    harm = Harm.BUDGET_REMOVED

    def __str__(self) -> str:
        return f"remove the budget {_named(self.target)}, which overlaps {some(self.overlaps)}"

    @property
    def write(self) -> Write:
        return DeleteObject(self.target)


@dataclass(frozen=True)
class Scale(Change):
    target: Target
    replicas: int

    harm = Harm.REPLICA

    def __str__(self) -> str:
        return f"run {counted(self.replicas, 'replica')} of {_workload(self.target)}"

    @property
    def strength(self) -> float:
        return self.replicas

    @property
    def write(self) -> Write:
        return Patch(self.target, {"spec": {"replicas": self.replicas}})


@dataclass(frozen=True)
class ScaleThroughAutoscaler(Scale):
    autoscaler: str
    most: int

    def __str__(self) -> str:
        return f"{super().__str__()}: raise minReplicas of its HorizontalPodAutoscaler {self.autoscaler}"

    @property
    def write(self) -> Write:
        spec = {"minReplicas": self.replicas}
        if self.replicas > self.most:
            spec["maxReplicas"] = self.replicas
        return Patch(Target(AUTOSCALER, self.target.namespace, self.autoscaler), {"spec": spec})


@dataclass(frozen=True)
class RaiseQuota(Change):
    target: Target
    hard: tuple[tuple[str, str], ...]
    room: int  # The new limit of the resource that was short.

    harm = Harm.QUOTA

    def __str__(self) -> str:
        amounts = ", ".join(f"{name}={value}" for name, value in self.hard)
        return f"raise the quota {_named(self.target)} to {amounts}"

    @property
    def strength(self) -> float:
        return self.room

    @property
    def write(self) -> Write:
        return Patch(self.target, {"spec": {"hard": dict(self.hard)}})


@dataclass(frozen=True)
class RollOutWithoutSurge(Change):
    target: Target

    harm = Harm.ROLLOUT

    def __str__(self) -> str:
        return f"roll {_workload(self.target)} out without surge, with maxSurge: 0 and maxUnavailable: 1"

    @property
    def write(self) -> Write:
        strategy = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}
        return Patch(self.target, {"spec": {"strategy": strategy}})


@dataclass(frozen=True)
class RollOutWithDowntime(RollOutWithoutSurge):
    harm = Harm.DOWNTIME

    def __str__(self) -> str:
        return f"{super().__str__()}, which takes its one replica down for each update"


@dataclass(frozen=True)
class HonourTaints(Change):
    target: Target
    keys: tuple[str, ...]

    def __str__(self) -> str:
        return f"set nodeTaintsPolicy: Honor on the topology spread of {_workload(self.target)}"

    @property
    def write(self) -> Write:
        constraints = [_required_spread(key) | {"nodeTaintsPolicy": "Honor"} for key in self.keys]
        return _in_template(self.target, {"topologySpreadConstraints": constraints})


@dataclass(frozen=True)
class SpreadEachRevision(Change):
    target: Target
    keys: tuple[str, ...]

    def __str__(self) -> str:
        return f"add matchLabelKeys: [pod-template-hash] to the topology spread of {_workload(self.target)}"

    @property
    def write(self) -> Write:
        constraints = [
            _required_spread(key) | {"matchLabelKeys": [HASH_LABELS["Deployment"]]} for key in self.keys
        ]
        return _in_template(self.target, {"topologySpreadConstraints": constraints})


@dataclass(frozen=True)
class AddSpread(Change):
    target: Target
    key: str
    selector: Selector

    harm = Harm.ROLLOUT

    def __str__(self) -> str:
        return f"spread {_workload(self.target)} over {self.key} with a topology spread constraint"

    @property
    def slot(self) -> Hashable:
        return AddSpread, self.target, self.key

    @property
    def write(self) -> Write:
        constraint: Json = {
            "maxSkew": 1,
            "topologyKey": self.key,
            "whenUnsatisfiable": "DoNotSchedule",
            "nodeTaintsPolicy": "Honor",
            "labelSelector": self.selector.as_json(),
        }
        # Each rollout must be spread by itself, or the old pods would decide where the new ones go.
        if self.target.kind in HASH_LABELS:
            constraint["matchLabelKeys"] = [HASH_LABELS[self.target.kind]]
        return _in_template(self.target, {"topologySpreadConstraints": [constraint]})


@dataclass(frozen=True)
class GivePriority(Change):
    target: Target

    harm = Harm.ROLLOUT
    priority_class: ClassVar[str] = "system-node-critical"

    def __str__(self) -> str:
        return (
            f"give {_workload(self.target)} the priority class {self.priority_class}, "
            "so that it preempts for its room"
        )

    @property
    def write(self) -> Write:
        return _in_template(self.target, {"priorityClassName": self.priority_class})


@dataclass(frozen=True)
class AddPreStopSleep(Change):
    target: Target
    containers: tuple[str, ...]
    grace_period: int  # Today's. The sleep comes on top, so the server keeps its time to stop.

    harm = Harm.ROLLOUT
    seconds: ClassVar[int] = 5

    def __str__(self) -> str:
        return f"give {_workload(self.target)} a preStop sleep of {self.seconds} s"

    @property
    def write(self) -> Write:
        hook = {"preStop": {"sleep": {"seconds": self.seconds}}}
        containers = [{"name": name, "lifecycle": hook} for name in self.containers]
        grace_period = self.grace_period + self.seconds
        return _in_template(
            self.target, {"containers": containers, "terminationGracePeriodSeconds": grace_period}
        )


@dataclass(frozen=True)
class AllowDisruption(Change):
    target: Target

    harm = Harm.ROLLOUT

    def __str__(self) -> str:
        return f"take {DO_NOT_DISRUPT} off the pod template of {_workload(self.target)}"

    @property
    def write(self) -> Write:
        return Patch(
            self.target, {"spec": {"template": {"metadata": {"annotations": {DO_NOT_DISRUPT: None}}}}}
        )


@dataclass(frozen=True)
class ExemptNamespace(Change):
    webhook: Webhook
    namespace: str

    is_root_cause = True

    def __str__(self) -> str:
        return (
            f"exempt the namespace {self.namespace} from the webhook {self.webhook.name}, "
            "so that a webhook's own pods can be made while it is away"
        )

    @property
    def slot(self) -> Hashable:
        return ExemptNamespace, self.webhook.configuration, self.webhook.name

    @property
    def write(self) -> Write:
        """A patch replaces the list of expressions, so it repeats those that are there."""
        exemption = Requirement(NAMESPACE_NAME, "NotIn", (self.namespace,))
        requirements = (*self.webhook.namespace_selector.requirements, exemption)
        selector = {"matchExpressions": [requirement.as_json() for requirement in requirements]}
        patch = {"webhooks": [{"name": self.webhook.name, "namespaceSelector": selector}]}
        return Patch(Target(self.webhook.kind, "", self.webhook.configuration), patch)


@dataclass(frozen=True)
class MovePod(Change):
    pod: Pod
    to: str

    harm = Harm.MOVE

    def __str__(self) -> str:
        return f"let repair move {self.pod.name} from {self.pod.node} to {self.to}"

    @property
    def slot(self) -> Hashable:
        return MovePod, self.pod.uid

    @property
    def write(self) -> Write:
        return writes.RepairPod(self.pod)


@dataclass(frozen=True)
class LiftFinalizers(Change):
    pod: Pod

    harm = Harm.DATA

    def __str__(self) -> str:
        finalizers = some(self.pod.finalizers)
        return (
            f"if its controller will never lift it, take the finalizer {finalizers} off {self.pod}, "
            "which skips its clean-up"
        )

    @property
    def slot(self) -> Hashable:
        return LiftFinalizers, self.pod.uid

    @property
    def write(self) -> Write:
        return writes.ClearFinalizers(self.pod)


@dataclass(frozen=True)
class DeleteDeadNodes(Change):
    names: tuple[str, ...]

    harm = Harm.NODES_DELETED

    def __str__(self) -> str:
        return f"once the machine is surely off, delete the Node {some(self.names)} in place of draining it"

    @property
    def write(self) -> Write:
        return writes.DeleteNodes(self.names)


@dataclass(frozen=True)
class AddNodes(Change):
    templates: tuple[NodeTemplate, ...]
    stays_out: bool = False  # The action's own selector would choose them too.

    harm = Harm.NODES

    def __str__(self) -> str:
        parts = []
        for like, count in Counter(map(str, self.templates)).items():
            parts.append(f"one more node {like}" if count == 1 else f"{count} more nodes {like}")
        suffix = ", and keep that out of this action" if self.stays_out else ""
        return f"add {' and '.join(parts)}{suffix}"

    @property
    def strength(self) -> float:
        return len(self.templates)

    @property
    def write(self) -> Write:
        return writes.CreateNodes(self.templates)


@dataclass(frozen=True)
class AddNewPool(AddNodes):
    def __str__(self) -> str:
        return f"add the whole new pool first, {counted(len(self.templates), 'node')}"


@dataclass(frozen=True)
class AddNodesAsNeeded(Change):
    """Only while a fix is sought. It then becomes `AddNodes`, with the nodes that were needed."""

    workload: WorkloadKey
    avoids: frozenset[str]  # The nodes that no new one may be like.

    harm = Harm.NODES

    def __str__(self) -> str:
        return "add nodes"

    @property
    def slot(self) -> Hashable:
        return AddNodesAsNeeded, self.workload

    def applied_to(self, scenario: Scenario) -> Scenario:
        pool = Pool(Selector(), _MOST_NODES, frozenset({self.workload}), self.avoids)
        return dataclasses.replace(scenario, pools=(*scenario.pools, pool))
