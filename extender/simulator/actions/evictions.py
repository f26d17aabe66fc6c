"""Empties nodes as `kubectl drain` and the providers do: all evictions at once and again after a refusal."""

from collections.abc import Iterable
from math import inf
from typing import NamedTuple

from msgspec.structs import replace

from extender.engine.fit.nodes import CORDON
from extender.model.budgets import Budget
from extender.model.objects import Pod, Taint
from extender.model.workloads import shared_labels
from extender.simulator.actions.guarded import PlayedGuard
from extender.simulator.core import causes, log
from extender.simulator.core.causes import Cause
from extender.simulator.core.groups import Group
from extender.simulator.core.owners import is_primary
from extender.simulator.play import Play


class Drainer(NamedTuple):
    timeout: float | None
    asks_again_after: float = 5
    stops_on_error: bool = False  # An eviction that a webhook fails is not asked for again, as in kubectl.


def cordon(play: Play, names: Iterable[str], taint: Taint = CORDON) -> None:
    """With another taint than the cordon's, the nodes only get that taint."""
    for name in names:
        node = play.cluster.nodes[name]
        if taint not in node.taints:
            cordoned = node.cordoned or taint == CORDON
            play.api.put_node(replace(node, cordoned=cordoned, taints=(*node.taints, taint)))


def announce(play: Play, pod: Pod) -> None:
    """Notes that a pod is about to be evicted, or waits for it if it is on its way out already."""
    if pod.deletion_timestamp:
        play.api.await_end(pod)
        return
    group = play.cluster.group_of(pod)
    play.log.append(log.MustLeave(play.clock.now, group, pod))
    play.api.webhooks.name_those_that_rule_on_eviction(group, pod)


def _label_of_its_own(pod: Pod, group: Group, budget: Budget) -> str:
    """One that the budget selects by, and that no other member of the set has."""
    others = [other for other in group.originals if other.name != pod.name]
    if not (others and group.comes_back_by_name and budget.selector):
        return ""
    for key in sorted(budget.selector.keys & shared_labels(pod).keys()):
        if all(other.labels.get(key) != pod.labels[key] for other in others):
            return f"{key}={pod.labels[key]}"
    return ""


def why_it_stays(play: Play, pod: Pod) -> Cause | None:
    """None if nothing keeps it for good."""
    if pod.deletion_timestamp:
        if play.cluster.nodes[pod.node].is_down:
            return causes.NodeIsDown(pod.node)
        is_held = not play.simulator.options.trusted.issuperset(pod.finalizers)
        return causes.HeldByFinalizer(pod) if is_held else None
    refusal = play.api.eviction_refusal(pod)
    group = play.cluster.group_of(pod)
    if refusal and group.owner.rewrites_budgets:
        text = (
            f"The operator of {pod.controller} changes its budgets once a node is cordoned. "
            f"If it then lets the pod go, give --trust {group.kind}."
        )
        play.api.doubt(pod, text)
    if isinstance(refusal, causes.BudgetShort) and is_primary(pod):
        return causes.NoSwitchOver(refusal.budget, len(group.pods))
    if isinstance(refusal, causes.BudgetShort) and (label := _label_of_its_own(pod, group, refusal.budget)):
        return causes.HoldsPrimary(refusal.budget, label)
    return refusal


def log_stuck(play: Play, pod: Pod, cause: Cause) -> None:
    play.log.append(log.Stuck(play.clock.now, play.cluster.group_of(pod), pod, cause))


class Evictions:
    def __init__(self, play: Play, pods: list[Pod], drainer: Drainer, guard: PlayedGuard) -> None:
        self.left: list[Pod] = []  # Those that were still there when it gave up.
        self._play = play
        self._cache = play.cluster.cache
        self._pods = pods
        self._drainer = drainer
        self._guard = guard
        self._awaited = [pod.uid for pod in pods]
        self._refused: list[str] = []
        self._failed: dict[str, Cause] = {}

    def run(self) -> bool:
        """Says whether every pod has gone."""
        play = self._play
        if len(self._pods) > 1:
            play.chooser.had_choice = True
        for pod in self._pods:
            announce(play, pod)
        pods = play.chooser.ordered(list(self._pods))
        # All are asked for at once, so a webhook's pod may be the first to go.
        pods.sort(key=lambda pod: not self._backs_a_webhook(pod))
        self._refused = [pod.uid for pod in pods]
        self._ask()
        deadline = inf if self._drainer.timeout is None else play.clock.now + self._drainer.timeout
        play.clock.wait_until(self._are_gone, deadline)
        self._refused = []
        self.left = self._cache.known(pod.uid for pod in self._pods)
        return not self.left

    def log_step(self, began: float, nodes: list[str], state: log.StepState) -> None:
        timed_out = bool(self.left) and self._drainer.timeout is not None
        self._play.log.append(log.NodeStep(self._play.clock.now, began, nodes, state, timed_out))

    def _backs_a_webhook(self, pod: Pod) -> bool:
        dependencies = self._play.simulator.dependencies
        return bool(dependencies.webhooks_behind(dependencies.services_of(pod)))

    def _are_gone(self) -> bool:
        while self._awaited and self._awaited[-1] not in self._cache.pods:
            self._awaited.pop()
        return not self._awaited

    def _ask(self) -> None:
        play = self._play
        refused = []
        exhausted: set[tuple[Group, int]] = set()  # A budget that refuses a ready pod refuses its twins too.
        for pod in self._cache.known(self._refused):
            if pod.deletion_timestamp:
                continue
            twins = play.cluster.group_of(pod), id(pod.labels)
            if self._guard.holds(pod) or (pod.ready and twins in exhausted):
                refused.append(pod.uid)
                continue
            refusal = play.api.evict(pod)
            if isinstance(refusal, causes.WebhookDown) and self._drainer.stops_on_error:
                self._failed[pod.uid] = refusal
            elif refusal:
                refused.append(pod.uid)
                if pod.ready:
                    exhausted.add(twins)
        self._refused = play.chooser.ordered(refused)
        if refused:
            play.clock.retry(play.clock.every(self._drainer.asks_again_after), self._ask)

    def log_causes(self) -> None:
        """For each pod that is left. Asked once the cluster is at rest, it tells a blocker from a delay."""
        for pod in self.left:
            log_stuck(self._play, pod, self.cause_of(pod))

    def cause_of(self, pod: Pod) -> Cause:
        current = self._cache.pods.get(pod.uid)
        cause = self._failed.get(pod.uid) or (current and why_it_stays(self._play, current))
        return cause or causes.TimedOut(self._drainer.timeout or self._play.clock.now)
