"""The changes that a cure can make to a cluster's objects."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from extender.model.kinds import Json
from extender.model.objects import DO_NOT_DISRUPT, Pod
from extender.model.selectors import Requirement, Selector
from extender.model.terms import NAMESPACE_NAME
from extender.model.webhooks import Webhook
from extender.model.words import counted, some
from extender.model.workloads import AUTOSCALER, HASH_LABELS, PodAutoscaler, Target
from extender.planning.changes import Change, Edit, Harm
from extender.simulator.actions import writes
from extender.simulator.actions.writes import Patch, Write
from extender.simulator.core.node_templates import NodeTemplate

DAEMON_PRIORITY = "system-node-critical"
_PRE_STOP_SECONDS = 5
_REQUIRED = {"whenUnsatisfiable": "DoNotSchedule"}


def _named(target: Target) -> str:
    return f"{target.namespace}/{target.name}"


def _in_template(workload: Target, spec: Json) -> Patch:
    return Patch(workload, {"spec": {"template": {"spec": spec}}})


def _in_spread(workload: Target, keys: Sequence[str], fields: Json) -> Patch:
    """kustomize finds a constraint by its first two fields, and silently skips a patch that lacks one."""
    constraints = [{"topologyKey": key} | _REQUIRED | fields for key in keys]
    return _in_template(workload, {"topologySpreadConstraints": constraints})


class BudgetLimit(NamedTuple):
    """The one number of a budget."""

    field: str  # minAvailable or maxUnavailable.
    value: int | str

    def __str__(self) -> str:
        return f"{self.field}: {self.value}"


class AddBudget(Change, frozen=True):
    target: Target
    workload: Target
    selector: Selector
    bound: BudgetLimit

    def __str__(self) -> str:
        return f"give {self.workload} a budget with {self.bound}"

    @property
    def slot(self) -> Hashable:
        return AddBudget, self.target

    @property
    def write(self) -> Write:
        spec = {"selector": self.selector.as_json(), self.bound.field: self.bound.value}
        return writes.CreateObject(self.target, spec)


def set_budget_bound(budget: Target, bound: BudgetLimit) -> Edit:
    neither: Json = {"maxUnavailable": None, "minAvailable": None}
    patch = Patch(budget, {"spec": neither | {bound.field: bound.value}})
    return Edit(f"give the budget {_named(budget)} {bound}", "bound", patch)


def loosen_budget(budget: Target, bound: BudgetLimit) -> Edit:
    text = f"let {_named(budget)} allow one more disruption, with {bound}"
    return Edit(text, "bound", set_budget_bound(budget, bound).write, Harm.LOOSER_BUDGET)


def allow_unhealthy_evictions(budget: Target) -> Edit:
    text = f"set unhealthyPodEvictionPolicy: AlwaysAllow on the budget {_named(budget)}"
    return Edit(text, "policy", Patch(budget, {"spec": {"unhealthyPodEvictionPolicy": "AlwaysAllow"}}))


def narrow_budget(budget: Target, selector: Selector) -> Edit:
    text = f"narrow the selector of the budget {_named(budget)} to {selector}"
    return Edit(text, "selector", Patch(budget, {"spec": {"selector": selector.as_json()}}))


def remove_budget(budget: Target, overlaps: Sequence[str]) -> Edit:
    text = f"remove the budget {_named(budget)}, which overlaps {some(overlaps)}"
    return Edit(text, "all", writes.DeleteObject(budget), Harm.BUDGET_REMOVED)


def scale(workload: Target, replicas: int, autoscaler: PodAutoscaler | None = None) -> Edit:
    text = f"run {counted(replicas, 'replica')} of {workload}"
    patch = Patch(workload, {"spec": {"replicas": replicas}})
    if autoscaler:
        text += f": raise minReplicas of its HorizontalPodAutoscaler {autoscaler.name}"
        spec = {"minReplicas": replicas}
        if replicas > autoscaler.most:
            spec["maxReplicas"] = replicas
        patch = Patch(Target(AUTOSCALER, workload.namespace, autoscaler.name), {"spec": spec})
    return Edit(text, "replicas", patch, Harm.REPLICA, strength=replicas)


def raise_quota(quota: Target, hard: dict[str, str], room: int) -> Edit:
    """`room` is the new limit of the resource that was short."""
    amounts = ", ".join(f"{name}={value}" for name, value in hard.items())
    text = f"raise the quota {_named(quota)} to {amounts}"
    return Edit(text, "hard", Patch(quota, {"spec": {"hard": hard}}), Harm.QUOTA, strength=room)


def roll_out_without_surge(workload: Target, replicas: int) -> Edit:
    text = f"roll {workload} out without surge, with maxSurge: 0 and maxUnavailable: 1"
    harm = Harm.ROLLOUT
    if replicas == 1:
        text += ", which takes its one replica down for each update"
        harm = Harm.DOWNTIME
    strategy = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}
    return Edit(text, "strategy", Patch(workload, {"spec": {"strategy": strategy}}), harm)


def honour_taints(workload: Target, keys: Sequence[str]) -> Edit:
    text = f"set nodeTaintsPolicy: Honor on the topology spread of {workload}"
    return Edit(text, "nodeTaintsPolicy", _in_spread(workload, keys, {"nodeTaintsPolicy": "Honor"}))


def spread_each_revision(workload: Target, keys: Sequence[str]) -> Edit:
    text = f"add matchLabelKeys: [pod-template-hash] to the topology spread of {workload}"
    patch = _in_spread(workload, keys, {"matchLabelKeys": [HASH_LABELS["Deployment"]]})
    return Edit(text, "matchLabelKeys", patch)


def add_spread(workload: Target, key: str, selector: Selector) -> Edit:
    constraint: Json = {"maxSkew": 1, "topologyKey": key, **_REQUIRED, "nodeTaintsPolicy": "Honor"}
    constraint["labelSelector"] = selector.as_json()
    # Each rollout must be spread by itself, or the old pods would decide where the new ones go.
    if workload.kind in HASH_LABELS:
        constraint["matchLabelKeys"] = [HASH_LABELS[workload.kind]]
    text = f"spread {workload} over {key} with a topology spread constraint"
    patch = _in_template(workload, {"topologySpreadConstraints": [constraint]})
    return Edit(text, f"spread over {key}", patch, Harm.ROLLOUT)


def give_priority(daemon_set: Target) -> Edit:
    text = f"give {daemon_set} the priority class {DAEMON_PRIORITY}, so that it preempts for its room"
    patch = _in_template(daemon_set, {"priorityClassName": DAEMON_PRIORITY})
    return Edit(text, "priorityClassName", patch, Harm.ROLLOUT)


def add_pre_stop_sleep(workload: Target, containers: Sequence[str], grace_period: int) -> Edit:
    """The sleep comes on top of today's grace period, so the server keeps its time to stop."""
    hook = {"preStop": {"sleep": {"seconds": _PRE_STOP_SECONDS}}}
    spec = {
        "containers": [{"name": name, "lifecycle": hook} for name in containers],
        "terminationGracePeriodSeconds": grace_period + _PRE_STOP_SECONDS,
    }
    text = f"give {workload} a preStop sleep of {_PRE_STOP_SECONDS} s"
    return Edit(text, "preStop", _in_template(workload, spec), Harm.ROLLOUT)


def allow_disruption(workload: Target) -> Edit:
    text = f"take {DO_NOT_DISRUPT} off the pod template of {workload}"
    patch = Patch(workload, {"spec": {"template": {"metadata": {"annotations": {DO_NOT_DISRUPT: None}}}}})
    return Edit(text, DO_NOT_DISRUPT, patch, Harm.ROLLOUT)


def exempt_namespace(webhook: Webhook, namespace: str) -> Edit:
    """A patch replaces the list of expressions, so it repeats those that are there."""
    exemption = Requirement(NAMESPACE_NAME, "NotIn", (namespace,))
    requirements = (*webhook.namespace_selector.requirements, exemption)
    selector = {"matchExpressions": [requirement.as_json() for requirement in requirements]}
    target = Target(webhook.kind, "", webhook.configuration)
    patch = Patch(target, {"webhooks": [{"name": webhook.name, "namespaceSelector": selector}]})
    text = (
        f"exempt the namespace {namespace} from the webhook {webhook.name}, "
        "so that a webhook's own pods can be made while it is away"
    )
    return Edit(text, webhook.name, patch, is_root_cause=True)


def move_pod(pod: Pod, to: str) -> Edit:
    text = f"let repair move {pod.name} from {pod.node} to {to}"
    return Edit(text, f"node of {pod}", writes.RepairPod(pod), Harm.MOVE)


def lift_finalizers(pod: Pod) -> Edit:
    text = (
        f"if its controller will never lift it, take the finalizer {some(pod.finalizers)} off {pod}, "
        "which skips its clean-up"
    )
    return Edit(text, f"finalizers of {pod}", writes.ClearFinalizers(pod), Harm.DATA)


def delete_dead_nodes(names: tuple[str, ...]) -> Edit:
    text = f"once the machine is surely off, delete the Node {some(names)} in place of draining it"
    return Edit(text, "dead nodes", writes.DeleteNodes(names), Harm.NODES_DELETED)


def add_nodes(templates: tuple[NodeTemplate, ...], *, stays_out: bool = False) -> Edit:
    """`stays_out` is for nodes that the action's own selector would choose too."""
    parts = []
    for like, count in Counter(map(str, templates)).items():
        parts.append(f"one more node {like}" if count == 1 else f"{count} more nodes {like}")
    text = f"add {' and '.join(parts)}"
    if stays_out:
        text += ", and keep that out of this action"
    return Edit(text, "new nodes", writes.CreateNodes(templates), Harm.NODES, strength=len(templates))


def add_new_pool(templates: tuple[NodeTemplate, ...]) -> Edit:
    text = f"add the whole new pool first, {counted(len(templates), 'node')}"
    return Edit(text, "new nodes", writes.CreateNodes(templates), Harm.NODES)
