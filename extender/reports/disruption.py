"""What evicting a pod means: who makes another, and which budgets have a say."""

from collections import Counter

from msgspec.structs import replace

from extender.cache.cluster import Cache
from extender.engine.budgets import covered, refusing
from extender.model.budgets import BUDGET, Budget
from extender.model.controllers import Controller, workload_of
from extender.model.objects import Pod
from extender.model.storage import CLAIM
from extender.reports.sandbox import Sandbox


def stays_with_node(pod: Pod) -> bool:
    """DaemonSet and mirror pods."""
    return pod.controller.startswith(("DaemonSet/", "Node/"))


def controller_of(cache: Cache, pod: Pod) -> Controller | None:
    kind, _, name = pod.controller.partition("/")
    return cache.objects.of(kind).get((pod.namespace, name))


def not_replaced(cache: Cache, pod: Pod) -> str:
    """Why no other pod would take this one's place, or ""."""
    if not pod.controller:
        return "no controller makes another"
    controller = controller_of(cache, pod)
    if controller is None and cache.objects.knows(pod.controller.partition("/")[0]):
        return f"its {pod.controller} does not exist any more"
    return "its template names this node" if controller and controller.pinned else ""


def evict(sandbox: Sandbox, pod: Pod) -> Pod:
    """Takes the pod away, and returns its pending replacement."""
    for claim in pod.needs.ephemeral:
        sandbox.put_object(CLAIM, (pod.namespace, f"{pod.name}-{claim.name}"), None)
    return sandbox.put(replace(pod, node="", ready=False, started=False))


class Budgets:
    """Counts healthy pods in the sandbox, as a disruption controller that is never late would."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._by_namespace: dict[str, list[Budget]] = {}
        self._desired: dict[Budget, int] = {}
        for budget in cache.objects.of(BUDGET).values():
            self._by_namespace.setdefault(budget.namespace, []).append(budget)
            self._desired[budget] = (
                budget.desired_healthy
                if budget.disruptions_allowed is not None
                else budget.desired_of(self._expected(budget))
            )

    def _expected(self, budget: Budget) -> int:
        total = 0
        for workload, count in Counter(map(workload_of, covered(self._cache, budget))).items():
            kind, _, name = workload.partition("/")
            controller = self._cache.objects.of(kind).get((budget.namespace, name))
            total += controller.replicas if controller and controller.replicas is not None else count
        return total

    def covering(self, pod: Pod) -> list[Budget]:
        return [each for each in self._by_namespace.get(pod.namespace, ()) if each.covers(pod)]

    def desired(self, budget: Budget) -> int:
        return self._desired[budget]

    def relax(self, budget: Budget, by: int) -> None:
        self._desired[budget] -= by

    def healthy(self, budget: Budget) -> int:
        return sum(pod.healthy for pod in covered(self._cache, budget))

    def refusing(self, pod: Pod) -> Budget | None:
        def standing(budget: Budget) -> tuple[int, bool]:
            spare = self.healthy(budget) - self._desired[budget]
            return spare, spare >= 0 and self._desired[budget] > 0

        return refusing([pod], self.covering(pod), standing)

    def why(self, pod: Pod, budget: Budget) -> str:
        if len(self.covering(pod)) > 1:
            return "more than one budget covers it, which the Eviction API refuses"
        return (
            f"the budget {budget.name} wants {self.desired(budget)} ready pods, and has "
            f"{self.healthy(budget)}"
        )
