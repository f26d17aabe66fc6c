"""What keeps a pod pending besides its own rules: its blockers, autoscalers and its scheduler."""

import time
from collections.abc import Iterable
from functools import cached_property

from extender.cache.cluster import Cache
from extender.engine.affinity.reasons import Reason, reasons_in
from extender.engine.stock import only_our_rules_refuse
from extender.model.durations import duration_in_words, seconds_of
from extender.model.objects import DEFAULT_SCHEDULER, Pod
from extender.model.words import some
from extender.simulator.simulator import Simulator

WAITED = " It has waited unseen for "
_PROMPT = 5  # Seconds in which a scheduler that runs answers for a new pod.


def about_blockers(cache: Cache, blockers: Iterable[Pod]) -> list[str]:
    now = cache.objects.taken_at or time.time()
    leaving = {str(pod): pod.deletion_timestamp for pod in blockers if pod.deletion_timestamp}
    hints = []
    if stuck := sorted(name for name, deadline in leaving.items() if seconds_of(deadline) < now):
        hints.append(
            f"Stuck terminating, past the grace period, and still blocking: {some(stuck)}. "
            "Look at the finalizers and the kubelet."
        )
    if going := sorted(leaving.keys() - set(stuck)):
        hints.append(f"Terminating, and blocking until gone: {some(going)}.")
    return hints


def about_autoscalers(simulator: Simulator, pod: Pod) -> list[str]:
    """For a pod that fits nowhere."""
    cache = simulator.cache
    if not only_our_rules_refuse(cache, pod):
        return []
    for other in cache.on_node(""):
        if other.annotations.placeholder_for == pod.uid:
            return [f"The placeholder {other.name} asks an autoscaler for a node for it."]
    if simulator.asks_for_nodes:
        return ["--ask-for-nodes is on, and it has no placeholder: a new node may not help. See its Events."]
    return [
        "Only annotation or policy rules refuse it, "
        "so no autoscaler adds a node unless --ask-for-nodes is on."
    ]


class Holdups:
    """What keeps a pod pending besides its nodes."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._now = cache.objects.taken_at or time.time()

    @cached_property
    def _answering(self) -> set[str]:
        pods = self._cache.pods.values()
        return {
            DEFAULT_SCHEDULER,
            *(pod.scheduler for pod in pods if pod.node or (pod.message and not pod.gates)),
        }

    def _not_given(self, pod: Pod) -> list[Reason]:
        """Reasons of ours in the pod's condition that no rule known here could give."""
        own = pod.terms
        theirs = self._cache.terms_selecting(pod)
        possible = {
            Reason.MAX_PER_DOMAIN: any(term.max_per_domain is not None for term in own),
            Reason.EXISTING_MAX_PER_DOMAIN: any(term.max_per_domain is not None for term in theirs),
            Reason.MIN_PER_DOMAIN: any(term.min_per_domain for term in own),
            Reason.MATCH_ALL: any(term.match_all for term in own),
            Reason.AFFINITY: any(term.required and not term.anti for term in own),
            Reason.ANTI_AFFINITY: any(term.required and term.anti for term in own),
        }
        return [reason for reason in reasons_in(pod.message) if not possible.get(reason, True)]

    def is_unseen(self, pod: Pod) -> bool:
        """Whether its scheduler should have said something by now."""
        if pod.node or pod.message or pod.gates:
            return False
        return 0 < pod.created < self._now - _PROMPT

    def waited(self, pods: Iterable[Pod]) -> str:
        """How long the oldest of them has been unseen, as a sentence to add."""
        if oldest := min((pod.created for pod in pods if self.is_unseen(pod)), default=0):
            return f"{WAITED}{duration_in_words(self._now - oldest)}."
        return ""

    def of(self, pod: Pod) -> str:
        if pod.node:
            return ""
        if pod.gates:
            return f"No scheduler will try it until its scheduling gates are removed: {some(pod.gates)}."
        unknown = self._not_given(pod)
        if unknown and not pod.problems:
            return (
                f'Its condition says "{unknown[0]}", but no such rule is known here. '
                "The server probably has a policy file: give the same --policy."
            )
        if pod.uid in self._cache.pods and not pod.message and pod.scheduler not in self._answering:
            return (
                f"No scheduler named {pod.scheduler} has answered for any pod. Check spec.schedulerName, "
                "and that it runs."
            )
        if self.is_unseen(pod):
            return f"Its scheduler, {pod.scheduler}, has not looked at it. Check that this scheduler runs."
        return ""
