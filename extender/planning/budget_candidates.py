"""Changes to budgets.

None puts a pod under two, makes a relative budget absolute, or needs a scale that is lacking.
"""

from collections.abc import Iterator
from itertools import chain, count

from extender.forecast.outcome import Result
from extender.model.budgets import BUDGET, Budget
from extender.model.quantities import share_of
from extender.model.selectors import Requirement, Selector
from extender.model.workloads import Target
from extender.planning import edits
from extender.planning.changes import Change
from extender.planning.edits import BudgetLimit
from extender.simulator.core import causes
from extender.simulator.core.budgets import budgets_of
from extender.simulator.core.causes import Cause
from extender.simulator.core.cluster import Cluster

_JOB_LABELS = ("batch.kubernetes.io/job-name", "job-name")


def _target(budget: Budget) -> Target:
    return Target(BUDGET, budget.namespace, budget.name)


def _share_that_allows(disruptions: int, replicas: int) -> int:
    """The least percentage for maxUnavailable, which is rounded up."""
    return min(100, (disruptions - 1) * 100 // max(replicas, 1) + 1)


class BudgetCandidates:
    """`selector` is the workload's own, if it is known."""

    def __init__(self, cluster: Cluster, result: Result, selector: Selector | None) -> None:
        self._cluster = cluster
        self._result = result
        self._selector = selector
        self._has_scale = all(group.owner.has_scale for group in cluster.groups_of(result.key))

    def for_cause(self, cause: Cause) -> Iterator[Change]:
        match cause:
            case causes.BudgetsOverlap(budgets):
                yield from self._one_budget_less(budgets)
            case causes.BudgetBroken(budget) if not budget.owner:
                yield from self._mended(budget)
            case causes.BudgetWithoutNumber(budget) if not budget.owner:
                yield edits.set_budget_bound(_target(budget), self._one_at_a_time())
            case causes.BudgetShort(budget) if not budget.owner:
                if not cause.victim_is_ready:
                    yield edits.allow_unhealthy_evictions(_target(budget))
                if cause.desired > 1:  # Below that it would protect nothing.
                    yield edits.loosen_budget(_target(budget), self._looser(budget, cause.desired))
                elif budget.needs_scale:
                    yield from self._for_single_replica(budget)

    def _one_at_a_time(self) -> BudgetLimit:
        if self._has_scale:
            return BudgetLimit("maxUnavailable", 1)
        return BudgetLimit("minAvailable", self._result.replicas - 1)

    def _for_single_replica(self, budget: Budget) -> Iterator[Change]:
        """A budget that allows nothing at any size. With a second replica, this one allows a disruption."""
        if budget.max_unavailable is not None or budget.min_available == "100%":
            yield edits.loosen_budget(_target(budget), self._looser(budget, 1))

    def _looser(self, budget: Budget, desired: int) -> BudgetLimit:
        if isinstance(budget.min_available, int):
            return BudgetLimit("minAvailable", desired - 1)
        if isinstance(budget.max_unavailable, int):
            return BudgetLimit("maxUnavailable", budget.max_unavailable + 1)
        replicas = self._result.replicas
        allowed_share = share_of(budget.max_unavailable or 0, 100, "")
        if budget.min_available is not None:
            allowed_share = 100 - share_of(budget.min_available, 100, "")
        needed_share = _share_that_allows(max(replicas - desired, 0) + 1, replicas)
        return BudgetLimit("maxUnavailable", f"{max(allowed_share, needed_share)}%")

    def replicas_that_allow_one(self, cause: causes.BudgetShort) -> int:
        replicas = self._result.replicas
        if not cause.budget.needs_scale:
            return max(replicas, cause.desired) + 1
        sizes = range(replicas + 1, replicas + 101)
        return next((size for size in sizes if cause.budget.desired_of(size) < size), replicas + 1)

    def _one_budget_less(self, budgets: list[Budget]) -> Iterator[Change]:
        covered = self._cluster.namespace(self._result.namespace).covered

        def breadth(budget: Budget) -> int:
            return covered[budget.selector].groups.total() if budget.selector else 0

        for budget in sorted((budget for budget in budgets if not budget.owner), key=breadth, reverse=True):
            others = tuple(other.name for other in budgets if other is not budget)
            yield edits.remove_budget(_target(budget), others)

    def _mended(self, budget: Budget) -> Iterator[Change]:
        """For a budget that counts by a scale which one of its pods' owners lacks."""
        assert budget.selector is not None
        if not self._has_scale:  # Then a whole minAvailable is all that the disruption controller can count.
            least = min(budget.desired_of(self._result.replicas), self._result.replicas - 1)
            yield edits.set_budget_bound(_target(budget), BudgetLimit("minAvailable", least))
            return
        pods = self._cluster.cache.matching(budget.namespace, budget.selector)
        unscaled = [pod for pod in pods if not self._cluster.group_of(pod).owner.has_scale]
        own_keys = {key for pod in self._cluster.pods_of(self._result.key) for key in pod.labels}
        label_keys = sorted(unscaled[0].labels) if unscaled else []
        for key in chain(_JOB_LABELS, label_keys):
            if key not in own_keys and all(key in pod.labels for pod in unscaled):
                narrower = Selector.of([*budget.selector.requirements, Requirement(key, "DoesNotExist")])
                yield edits.narrow_budget(_target(budget), narrower)
                break
        if self._selector and self._selector != budget.selector:
            yield edits.narrow_budget(_target(budget), self._selector)

    def for_outage(self) -> Iterator[Change]:
        pods = self._cluster.pods_of(self._result.key)
        budgets = {budget.name: budget for pod in pods for budget in budgets_of(self._cluster, pod)}
        if self._result.replicas <= max(self._result.minimum.ready, 1):
            return  # A budget that protects so few pods would block every drain.
        if not budgets:
            yield from self._new_budget()
        for budget in budgets.values():
            covers_all = all(budget.selector and budget.selector.matches(pod.labels) for pod in pods)
            bound = self._stricter(budget)
            today = (
                BudgetLimit("maxUnavailable", budget.max_unavailable or 0),
                BudgetLimit("minAvailable", budget.min_available or 0),
            )
            if len(budgets) == 1 and covers_all and not budget.owner and bound not in today:
                yield edits.set_budget_bound(_target(budget), bound)

    def _stricter(self, budget: Budget) -> BudgetLimit:
        result = self._result
        least = max(result.minimum.ready, 1)
        if isinstance(budget.min_available, str) or isinstance(budget.max_unavailable, str):
            share = (result.replicas - least) * 100 // result.replicas
            return BudgetLimit("maxUnavailable", f"{share or 1}%")
        if budget.max_unavailable is not None:
            return BudgetLimit("maxUnavailable", result.replicas - least)
        return BudgetLimit("minAvailable", least)

    def _new_budget(self) -> Iterator[Change]:
        """Not where the workload's selector also matches another's pods."""
        selector = self._selector
        namespace = self._result.namespace
        if selector is None:
            return
        selected = self._cluster.cache.matching(namespace, selector)
        if any(self._cluster.group_of(pod).totals.key != self._result.key for pod in selected):
            return
        workload = Target.of(self._result.key)
        kind, _, name = workload
        names = chain([name, f"{name}-{kind.lower()}"], (f"{name}-{number}" for number in count(2)))
        free_name = next(name for name in names if name not in self._cluster.objects(BUDGET, namespace))
        target = Target(BUDGET, namespace, free_name)
        yield edits.AddBudget(target, workload, selector, self._one_at_a_time())
