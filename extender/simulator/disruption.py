"""The disruption controller's figures, and the Eviction API's answer."""

from typing import NamedTuple

from extender.engine.budgets import refusing
from extender.model.budgets import Budget
from extender.model.objects import Pod
from extender.simulator.causes import BudgetBroken, BudgetRefusal, BudgetShort, BudgetsOverlap
from extender.simulator.cluster import Cluster
from extender.simulator.groups import Covered, Group

_WITHOUT_SCALE = ("Job", "DaemonSet")


class Standing(NamedTuple):
    healthy: int
    desired: int
    allowed: int
    broken: BudgetBroken | None = None


def budgets_of(cluster: Cluster, pod: Pod) -> list[Budget]:
    covering = cluster.namespace(pod.namespace).covering(pod)
    return sorted((each for covered in covering for each in covered.budgets.values()), key=str)


def _unscaled(groups: list[Group]) -> str:
    return next((each.key[1] for each in groups if each.built_in and each.kind in _WITHOUT_SCALE), "")


def _broken(budget: Budget, covered: Covered) -> BudgetBroken | None:
    if budget.needs_scale and (owner := _unscaled([each for each, pods in covered.groups.items() if pods])):
        return BudgetBroken(budget, owner)
    # The cause may be a pod that has finished, which we do not keep.
    if budget.sync_failed and not _unscaled([each for each in covered.groups if each.originals]):
        return BudgetBroken(budget, "")
    return None


def standing(cluster: Cluster, budget: Budget) -> Standing:
    if budget.selector is None:
        return Standing(0, 0, 0)
    covered = cluster.namespace(budget.namespace).covered[budget.selector]
    if broken := _broken(budget, covered):
        return Standing(budget.current_healthy, budget.desired_healthy, 0, broken)  # Its status stands still.
    if not budget.needs_scale:
        desired = budget.desired_of(0)
        if budget.min_available is None:
            desired = budget.desired_healthy
        return Standing(covered.healthy, desired, max(0, covered.healthy - desired))
    workloads = {each.totals.key for each, pods in covered.groups.items() if pods and each.kind != "Pod"}
    expected = sum(map(cluster.replicas, workloads))
    desired = budget.desired_of(expected)
    if budget.disruptions_allowed is not None and not all(map(cluster.workload, workloads)):
        desired = max(desired, budget.desired_healthy)  # Its controller saw owners that we do not have.
    return Standing(covered.healthy, desired, max(0, covered.healthy - desired) if expected else 0)


def eviction_refusal(cluster: Cluster, pod: Pod) -> BudgetRefusal | None:
    def answer(budget: Budget) -> tuple[int, bool]:
        figures = standing(cluster, budget)
        return figures.allowed, figures.healthy >= figures.desired > 0

    budgets = budgets_of(cluster, pod)
    if not budgets or (budget := refusing([pod], budgets, answer)) is None:
        return None
    if len(budgets) > 1:
        return BudgetsOverlap(budgets)
    figures = standing(cluster, budget)
    return figures.broken or BudgetShort(budget, figures.desired, figures.healthy, pod.ready)
