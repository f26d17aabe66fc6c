"""The preempt verb: kube-scheduler wants to evict for resources, and asks where that would be enough."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice

from msgspec.structs import replace

from extender.engine.filtering import judge
from extender.engine.victims import ENOUGH_PLANS, Plan, affordable, plan, suspects
from extender.kube.transport import ApiError
from extender.model.objects import Budget, Pod
from extender.scheduling.decisions import require_decidable
from extender.scheduling.holds import IN_TRANSIT, Holds
from extender.scheduling.state import State

log = logging.getLogger(__name__)

BudgetSource = Callable[[str], list[Budget]]


def budgets_over(state: State, found: Mapping[str, list[str]], source: BudgetSource) -> list[Budget]:
    """The budgets of the namespaces of what `suspects` found. Call it without the lock."""
    with state.lock:
        namespaces = {pod.namespace for uids in found.values() for pod in state.cache.known(uids)}
    return [budget for namespace in sorted(namespaces) for budget in source(namespace)]


class PreemptVerb:
    def __init__(self, state: State, holds: Holds, budgets: BudgetSource) -> None:
        self._state = state
        self._holds = holds
        self._budgets = budgets

    def preempt(self, pod: Pod, proposals: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
        """From the UIDs of the scheduler's victims by node, to ours. No list in the result is empty."""
        state, cache = self._state, self._state.cache
        with state.lock:
            pod = require_decidable(state, pod)
            if self._too_early(pod, proposals):
                return {}
            enough = {
                node: list(uids) for node, uids in proposals.items() if uids and self._allows(pod, node, uids)
            }
            if enough:
                self._holds.granted[pod.uid] = True
                return enough
            state.waiting.dropped(pod)
            if state.settings.preemption == "off" or not pod.may_preempt:
                return {}
            found = suspects(cache, pod, proposals, whole_domain=False)
        try:
            budgets = budgets_over(state, found, self._budgets)
        except ApiError as error:
            log.warning("No blockers are added for %s, as budgets cannot be read: %s", pod, error)
            return {}
        with state.lock:
            plans = (self._plan(pod, node, uids, proposals[node], budgets) for node, uids in found.items())
            best = min(islice(filter(None, plans), ENOUGH_PLANS), key=lambda each: each.cost, default=None)
            if best is None or self._too_early(pod, proposals):
                return {}
            # One node only: we must know which place to hold, and the scheduler does not say.
            self._holds.place(pod, replace(best, leaving=(*best.leaving, *cache.known(proposals[best.node]))))
            self._holds.granted[pod.uid] = True
            return {best.node: [*proposals[best.node], *(victim.uid for victim in best.victims)]}

    def _too_early(self, pod: Pod, nodes: Iterable[str]) -> bool:
        if self._holds.is_clearing(pod.uid):
            return True
        if pod.uid in self._holds.granted:
            # The scheduler can retry before its own nomination shows, with a sample that lacks that node.
            self._state.waiting.wake_in(pod, IN_TRANSIT)
            return True
        return self._state.waiting.retry_instead(pod, nodes)

    def _allows(self, pod: Pod, node: str, victims: Sequence[str]) -> bool:
        with self._state.cache.supposing(gone=self._state.cache.known(victims)):
            return bool(judge(self._state.cache, pod, [node]).allowed)

    def _plan(
        self, pod: Pod, node: str, blockers: list[str], victims: Sequence[str], budgets: list[Budget]
    ) -> Plan | None:
        gone = self._state.cache.known(victims)
        found = plan(self._state.cache, pod, node, blockers, budgets, gone)
        if found is None or not (victims or found.victims):
            return None
        # The scheduler deletes whatever we add, without a look at any budget.
        return (
            found if affordable(found.victims, budgets, gone + self._holds.recent_victims(pod.uid)) else None
        )
