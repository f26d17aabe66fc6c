"""Whether disruption budgets let pods go, decided as the Eviction API decides it."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence

from extender.cache.cluster import Cache
from extender.model.budgets import Budget
from extender.model.objects import Pod


def refusing(
    victims: Iterable[Pod], budgets: Sequence[Budget], status_of: Callable[[Budget], tuple[int, bool]]
) -> Budget | None:
    """The budget that stops one of the victims, if they all go.

    `status_of` gives a budget's allowed disruptions, and whether it has all the healthy pods that it wants.
    """
    spent: Counter[int] = Counter()
    for victim in victims:
        if victim.deletion_timestamp or not victim.started:
            continue
        covering = [budget for budget in budgets if budget.covers(victim)]
        if len(covering) > 1:
            return covering[0]  # The Eviction API refuses a pod that has two.
        for budget in covering:
            if not victim.ready and budget.always_allow_unhealthy:
                continue
            allowed, satisfied = status_of(budget)
            if victim.ready or not satisfied:
                spent[id(budget)] += 1
                if spent[id(budget)] > allowed:
                    return budget
    return None


class Allowance:
    """What budgets allow, given the pods that are `going` though neither cache nor status may show it yet.

    It is good until the next change to the cache.
    """

    def __init__(self, cache: Cache, budgets: Sequence[Budget], going: Collection[str] = ()) -> None:
        self._cache = cache
        self._budgets = budgets
        self._going = going
        self._statuses: dict[int, tuple[int, bool]] = {}

    def _of(self, budget: Budget) -> tuple[int, bool]:
        if id(budget) not in self._statuses:
            # The status may be old, so the healthy pods are counted again.
            covered = self._cache.matching(budget.namespace, budget.selector)
            staying = [pod for pod in covered if pod.uid not in self._going]
            healthy = sum(pod.healthy and pod.name not in budget.disrupted for pod in staying)
            spare = healthy - budget.desired_healthy
            allowed = min(budget.disruptions_allowed or 0, spare)
            self._statuses[id(budget)] = allowed, spare >= 0 and budget.desired_healthy > 0
        return self._statuses[id(budget)]

    def permits(self, victims: Iterable[Pod]) -> bool:
        staying = (victim for victim in victims if victim.uid not in self._going)
        return refusing(staying, self._budgets, self._of) is None

    def protects(self, pod: Pod) -> bool:
        return any(budget.covers(pod) for budget in self._budgets)
