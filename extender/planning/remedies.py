"""The changes that might cure one workload's failure, each with the command that makes it."""

import json
import shlex
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import Any

from msgspec.structs import replace

from extender.model.admission import QUOTA, quota_resource
from extender.model.budgets import BUDGET, Budget
from extender.model.needs import Spread
from extender.model.objects import HOSTNAME, Pod
from extender.model.quantities import as_quantity
from extender.model.selectors import Selector
from extender.model.words import counted, some
from extender.model.workloads import (
    AUTOSCALER,
    HASH_LABELS,
    Strategy,
    Workload,
    WorkloadKey,
    shared_labels,
)
from extender.planning.repair import Planner, Scope
from extender.simulator.actions.apply import autoscaler_of
from extender.simulator.autoscaler import Model
from extender.simulator.causes import (
    BudgetBroken,
    BudgetShort,
    BudgetsOverlap,
    Cause,
    MultiAttach,
    OverQuota,
    StaysTerminating,
    Unschedulable,
)
from extender.simulator.outcome import Result
from extender.simulator.question import Change, Question, as_workload
from extender.simulator.simulator import Simulator

_EDITABLE = ("Deployment", "StatefulSet")


class Harm(IntEnum):
    """The least first."""

    POLICY = auto()
    MOVE = auto()
    ROLLOUT = auto()
    REPLICA = auto()
    QUOTA = auto()
    BUDGET_REMOVED = auto()
    NODES = auto()
    NODES_DELETED = auto()
    DOWNTIME = auto()
    LOOSER_BUDGET = auto()


@dataclass(frozen=True)
class Remedy:
    harm: Harm
    text: str  # A sentence without its full stop.
    command: str
    change: Change


def _patch(namespace: str, kind: str, name: str, spec: dict[str, Any], how: str = "merge") -> str:
    body = json.dumps({"spec": spec}, separators=(",", ":"))
    return shlex.join(["kubectl", "-n", namespace, "patch", kind.lower(), name, f"--type={how}", "-p", body])


def _with_budget(budget: Budget, new: Budget | None) -> Change:
    if new:  # Its status is about the old spec.
        new = replace(new, disruptions_allowed=None, sync_failed=False)
    return Change(objects=((BUDGET, (budget.namespace, budget.name), new),))


def nodes_as_needed(workload: WorkloadKey) -> Remedy:
    return Remedy(Harm.NODES, "Add nodes", "", Change(workload, grows=True))


def more_nodes(models: list[Model]) -> Remedy:
    counts = Counter(map(str, models))
    parts = [f"{'one more node' if n == 1 else f'{n} more nodes'} {like}" for like, n in counts.items()]
    return Remedy(Harm.NODES, f"Add {' and '.join(parts)}", "", Change(nodes=tuple(models)))


class Remedies:
    """What an operator or an autoscaler would write back is never edited."""

    def __init__(self, simulator: Simulator, question: Question, result: Result) -> None:
        self._simulator = simulator
        self._question = question
        self._result = result
        self._namespace, self._name = result.key
        manifest = next((each for each in question.manifests if each.key == result.key), None)
        self._workload = manifest or as_workload(simulator, result.key)
        if self._workload and (self._workload.owner or self._workload.kind not in _EDITABLE):
            self._workload = None
        self._in_manifest = " in its manifest" if manifest else ""

    def for_causes(self) -> list[Remedy]:
        one_of_each = {type(cause): cause for cause in reversed(self._result.causes)}
        blocked_unready = [
            each for each in self._result.causes if isinstance(each, BudgetShort) and not each.victim_is_ready
        ]
        return [
            remedy
            for cause in (*one_of_each.values(), *blocked_unready[:1])
            for remedy in self.for_cause(cause)
        ]

    def for_cause(self, cause: Cause) -> Iterator[Remedy]:
        match cause:
            case BudgetsOverlap():
                yield from self._one_budget_less(cause.budgets)
            case BudgetBroken() if not cause.budget.owner:
                yield self._plain_minimum(cause.budget)
            case BudgetShort():
                yield from self._for_short_budget(cause)
            case OverQuota():
                yield from self._larger_quota(cause)
            case Unschedulable():
                yield from self._honour_taints(cause.pod)
                yield nodes_as_needed(self._result.key)
        if isinstance(cause, OverQuota | Unschedulable | MultiAttach):
            yield from self._no_surge()
        if isinstance(cause, StaysTerminating | Unschedulable | MultiAttach):
            yield from self._delete_nodes()

    def _one_budget_less(self, budgets: list[Budget]) -> Iterator[Remedy]:
        covered = self._simulator.cluster.namespace(self._namespace).covered

        def breadth(budget: Budget) -> int:
            return covered[budget.selector].groups.total() if budget.selector else 0

        for budget in sorted((each for each in budgets if not each.owner), key=breadth, reverse=True):
            others = some(each.name for each in budgets if each is not budget)
            yield Remedy(
                Harm.BUDGET_REMOVED,
                f"Remove the budget {budget}, or narrow its selector: it overlaps {others}",
                shlex.join(["kubectl", "-n", budget.namespace, "delete", "pdb", budget.name]),
                _with_budget(budget, None),
            )

    def _plain_minimum(self, budget: Budget) -> Remedy:
        least = budget.desired_of(self._result.replicas)
        return Remedy(
            Harm.REPLICA,
            f"Give the budget {budget} minAvailable: {least}, which needs no scale, or narrow its selector",
            _patch(budget.namespace, "pdb", budget.name, {"maxUnavailable": None, "minAvailable": least}),
            _with_budget(budget, replace(budget, min_available=least, max_unavailable=None)),
        )

    def _for_short_budget(self, cause: BudgetShort) -> Iterator[Remedy]:
        budget = cause.budget
        if not budget.owner and not cause.victim_is_ready:
            yield Remedy(
                Harm.POLICY,
                f"Set unhealthyPodEvictionPolicy: AlwaysAllow on the budget {budget}",
                _patch(budget.namespace, "pdb", budget.name, {"unhealthyPodEvictionPolicy": "AlwaysAllow"}),
                _with_budget(budget, replace(budget, always_allow_unhealthy=True)),
            )
        if budget.max_unavailable is None:
            yield from self._more_replicas(max(1, cause.desired + 1 - self._result.replicas))
        if not budget.owner and cause.desired > 1:  # Below that it would protect nothing.
            least = cause.desired - 1
            yield Remedy(
                Harm.LOOSER_BUDGET,
                f"Let {budget} allow one more disruption",
                _patch(budget.namespace, "pdb", budget.name, {"maxUnavailable": None, "minAvailable": least}),
                _with_budget(budget, replace(budget, min_available=least, max_unavailable=None)),
            )

    def _more_replicas(self, more: int) -> Iterator[Remedy]:
        if (workload := self._workload) is None or (workload.kind == "StatefulSet" and not workload.template):
            return
        count = self._result.replicas + more
        text = f"Run {counted(count, 'replica')} of {self._name}"
        command = shlex.join(
            ["kubectl", "-n", self._namespace, "scale", self._name.lower(), f"--replicas={count}"]
        )
        change = Change(workload.key, lambda each: replace(each, replicas=count))
        if scaler := autoscaler_of(self._simulator.cluster, workload.key):
            if scaler.owner:
                return
            most = max(count, scaler.most)
            text += f": raise minReplicas of its HorizontalPodAutoscaler {scaler.name}"
            command = _patch(self._namespace, "hpa", scaler.name, {"minReplicas": count, "maxReplicas": most})
            raised = (AUTOSCALER, (self._namespace, scaler.name), replace(scaler, least=count, most=most))
            change = Change(workload.key, change.edit, (raised,))
        yield Remedy(Harm.REPLICA, text, command, change)

    def _larger_quota(self, cause: OverQuota) -> Iterator[Remedy]:
        quota, rollout = cause.quota, self._result.rollout
        if quota.owner:
            return
        pods = max(1, sum(isinstance(each, OverQuota) for each in self._result.causes))
        if rollout and not rollout.old_pods:
            pods = rollout.wanted - rollout.placements.total()
        elif rollout:
            pods = max(1, rollout.wanted - rollout.placements.total() - rollout.old_pods + 1)
        needed = {name: cause.used.get(name, 0) + pods * cause.asked.get(name, 0) for name in quota.hard}
        raised = {name: value for name, value in needed.items() if value > quota.hard[name]}
        hard = {name: as_quantity(quota_resource(name), value) for name, value in raised.items()}
        amounts = ", ".join(f"{name}={value}" for name, value in hard.items())
        yield Remedy(
            Harm.QUOTA,
            f"Raise the quota {quota.namespace}/{quota.name} to {amounts}",
            _patch(quota.namespace, "resourcequota", quota.name, {"hard": hard}),
            Change(
                objects=(
                    (QUOTA, (quota.namespace, quota.name), replace(quota, hard={**quota.hard, **raised})),
                )
            ),
        )

    def _no_surge(self) -> Iterator[Remedy]:
        workload, rollout = self._workload, self._result.rollout
        if not (workload and workload.kind == "Deployment" and rollout and rollout.old_pods):
            return
        strategy = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}
        yield Remedy(
            Harm.DOWNTIME if rollout.wanted == 1 else Harm.ROLLOUT,
            f"Roll {self._name} out without surge: maxSurge: 0 and maxUnavailable: 1{self._in_manifest}",
            _patch(self._namespace, workload.kind, workload.name, {"strategy": strategy}),
            Change(workload.key, lambda each: replace(each, strategy=Strategy(surge=0, unavailable=1))),
        )

    def _spread_patch(self, workload: Workload, constraints: list[dict[str, Any]]) -> str:
        spec = {"template": {"spec": {"topologySpreadConstraints": constraints}}}
        return _patch(self._namespace, workload.kind, workload.name, spec, "strategic")

    def _with_spread(
        self, workload: Workload, edit: Callable[[tuple[Spread, ...]], tuple[Spread, ...]]
    ) -> Change:
        def edit_pod(pod: Pod) -> Pod:
            return replace(pod, needs=replace(pod.needs, spread=edit(pod.needs.spread)))

        return Change(workload.key, lambda each: replace(each, edits=(*each.edits, edit_pod)))

    def _honour_taints(self, pod: Pod) -> Iterator[Remedy]:
        keys = [each.topology_key for each in pod.needs.spread if each.required and not each.honour_taints]
        if keys and (workload := self._workload):
            yield Remedy(
                Harm.POLICY,
                f"Set nodeTaintsPolicy: Honor on the topology spread of {self._name}{self._in_manifest}",
                self._spread_patch(
                    workload, [{"topologyKey": key, "nodeTaintsPolicy": "Honor"} for key in keys]
                ),
                self._with_spread(workload, _honouring_taints),
            )

    def _delete_nodes(self) -> Iterator[Remedy]:
        question = self._question
        if question.action == "lose" and not question.deleted:
            named = question.nodes if len(question.nodes) <= 5 or not question.key else ()
            value = self._simulator.cluster.nodes[question.nodes[0]].labels.get(question.key)
            yield Remedy(
                Harm.NODES_DELETED,
                "Once the machines are surely off, delete the lost Node objects, which frees their pods",
                shlex.join(["kubectl", "delete", "node", *(named or ("-l", f"{question.key}={value}"))]),
                Change(deletes_nodes=True),
            )

    def for_outage(self) -> Iterator[Remedy]:
        pod = self._result.fates[0].pod
        yield from self._repair_move()
        labels = shared_labels(pod)
        if self._question.action != "lose" and labels and not self._result.budgets:
            yield self._new_budget(labels)
        if labels:
            yield from self._new_spread(pod, labels)
        yield from self._more_replicas(1)

    def _repair_move(self) -> Iterator[Remedy]:
        cache = self._simulator.cache
        pods = cache.known(fate.pod.uid for fate in self._result.fates)
        uids = {pod.uid for pod in pods}
        scope = Scope(lambda pod: pod.uid in uids, preferred=True, max_evictions=1)
        for move in Planner(self._simulator, scope).plan(pods).moves:
            labels = shared_labels(move.pod)
            words = ["kubectl", "affinity", "repair", "-n", self._namespace, "--preferred", "--apply"]
            yield Remedy(
                Harm.MOVE,
                f"Let repair move {move.pod.name} from {move.pod.node} to {move.to}",
                shlex.join([*words, "-l", str(Selector.equal_to(labels))] if labels else words),
                Change(evict=move.pod.uid),
            )

    def _new_budget(self, labels: dict[str, str]) -> Remedy:
        name, selector = self._name.partition("/")[2], Selector.equal_to(labels)
        budget = Budget(self._namespace, name, selector, max_unavailable=1)
        words = ["create", "pdb", name, f"--selector={selector}", "--max-unavailable=1"]
        return Remedy(
            Harm.POLICY,
            f"Give {self._name} a budget with maxUnavailable: 1",
            shlex.join(["kubectl", "-n", self._namespace, *words]),
            _with_budget(budget, budget),
        )

    def _new_spread(self, pod: Pod, labels: dict[str, str]) -> Iterator[Remedy]:
        key, workload = self._question.key or HOSTNAME, self._workload
        if workload is None or any(each.topology_key == key for each in pod.needs.spread):
            return
        # Each rollout must be spread by itself, or the old pods would decide where the new ones go.
        by_revision = (HASH_LABELS[workload.kind],) if workload.kind in HASH_LABELS else ()
        spread = Spread(key, 1, Selector.equal_to(labels), match_label_keys=by_revision, honour_taints=True)
        constraint = {
            "maxSkew": 1,
            "topologyKey": key,
            "whenUnsatisfiable": "DoNotSchedule",
            "nodeTaintsPolicy": "Honor",
            "labelSelector": {"matchLabels": labels},
            "matchLabelKeys": list(by_revision),
        }
        yield Remedy(
            Harm.ROLLOUT,
            f"Spread {self._name} over {key} with a topology spread constraint{self._in_manifest}",
            self._spread_patch(workload, [constraint]),
            self._with_spread(workload, lambda given: (*given, spread)),
        )


def _honouring_taints(constraints: tuple[Spread, ...]) -> tuple[Spread, ...]:
    return tuple(replace(each, honour_taints=each.honour_taints or each.required) for each in constraints)
