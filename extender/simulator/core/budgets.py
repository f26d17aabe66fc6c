"""The disruption controller's figures, and what they make the Eviction API answer."""

from typing import NamedTuple

from extender.engine.budgets import refusing
from extender.model.budgets import Budget
from extender.model.objects import Pod
from extender.simulator.core import causes
from extender.simulator.core.cluster import Cluster
from extender.simulator.core.groups import Covered, Group


class BudgetStatus(NamedTuple):
    healthy: int
    desired: int
    allowed: int
    fault: causes.BudgetBroken | causes.BudgetWithoutNumber | None = None  # Why it never allows anything.


def budgets_of(cluster: Cluster, pod: Pod) -> list[Budget]:
    found = [budget for covered in cluster.covering(pod) for budget in covered.budgets.values()]
    return sorted(found, key=str) if len(found) > 1 else found


def _lacks_scale(cluster: Cluster, group: Group) -> bool:
    """A pod with no controller is left out of the count, and breaks nothing."""
    if group.kind == "Pod":
        return False
    is_orphaned = group.built_in and cluster.controller(group) is None
    return is_orphaned or not group.owner.has_scale


def _broken(cluster: Cluster, budget: Budget, covered: Covered) -> causes.BudgetBroken | None:
    unscaled = [group for group in covered.groups if _lacks_scale(cluster, group)]
    if budget.needs_scale:
        for group in unscaled:
            if covered.groups[group]:
                return causes.BudgetBroken(budget, group.controller)
    # The cause may be a pod that has finished, which we do not keep.
    if budget.sync_failed and not any(group.originals for group in unscaled):
        return causes.BudgetBroken(budget, "")
    return None


def budget_status(cluster: Cluster, budget: Budget) -> BudgetStatus:
    if budget.selector is None:
        return BudgetStatus(0, 0, 0)
    covered = cluster.namespace(budget.namespace).covered[budget.selector]
    if broken := _broken(cluster, budget, covered):
        return BudgetStatus(budget.current_healthy, budget.desired_healthy, 0, broken)  # It stands still.
    if budget.min_available is None and budget.max_unavailable is None:
        return BudgetStatus(covered.healthy, 0, 0, causes.BudgetWithoutNumber(budget))
    if not budget.needs_scale:
        desired = budget.desired_of(0)
        return BudgetStatus(covered.healthy, desired, max(0, covered.healthy - desired))
    workloads = {group.totals.key for group, pods in covered.groups.items() if pods and not group.is_bare}
    expected = sum(map(cluster.replicas, workloads))
    desired = budget.desired_of(expected)
    if budget.disruptions_allowed is not None and not all(map(cluster.workload, workloads)):
        desired = max(desired, budget.desired_healthy)  # Its controller saw owners that we do not have.
    return BudgetStatus(covered.healthy, desired, max(0, covered.healthy - desired) if expected else 0)


def budget_refusal(cluster: Cluster, pod: Pod) -> causes.BudgetRefusal | None:
    def answer(budget: Budget) -> tuple[int, bool]:
        status = budget_status(cluster, budget)
        return status.allowed, status.healthy >= status.desired > 0

    budgets = budgets_of(cluster, pod)
    budget = refusing([pod], budgets, answer) if budgets else None
    if budget is None:
        return None
    if len(budgets) > 1:
        return causes.BudgetsOverlap(budgets)
    status = budget_status(cluster, budget)
    return status.fault or causes.BudgetShort(budget, status.desired, status.healthy, pod.ready)
