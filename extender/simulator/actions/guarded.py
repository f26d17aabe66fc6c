"""Plays the guard before another tool's evictions."""

from math import inf

from extender.model.objects import Pod
from extender.model.webhooks import UPDATE
from extender.model.workloads import WorkloadKey, key_of_workload
from extender.simulator.core import log
from extender.simulator.core.causes import WebhookDown
from extender.simulator.mover import guard
from extender.simulator.mover.goal import Step
from extender.simulator.mover.guard import Answer, Question, Ruling
from extender.simulator.mover.steps import carry_out
from extender.simulator.play import Play

_AUTOSCALER_WAITS = 120
_OUTLASTS_AUTOSCALER = (
    "The guard holds it for over 2 min. Cluster Autoscaler gives up by then, and never removes its node."
)


class PlayedGuard:
    """`assumed` is the patience of a guard that is taken to be installed, or 0."""

    def __init__(self, play: Play, assumed: float) -> None:
        self._play = play
        self._assumed = assumed
        self._asked_since: dict[str, int] = {}
        self._lost_a_pod_at: dict[WorkloadKey, int] = {}
        self._wakes_at: set[float] = set()
        if assumed or play.simulator.dependencies.has_guard():
            play.api.watch(log.Deleted, self._note_loss)
            play.api.watch(log.Removed, self._note_loss)

    def _note_loss(self, event: log.PodEvent) -> None:
        self._lost_a_pod_at[key_of_workload(event.pod)] = self._play.clock.wall_time

    def _answer(self, pod: Pod, patience: float) -> Answer:
        play = self._play
        cluster = play.cluster
        key = key_of_workload(pod)
        since = self._asked_since.setdefault(pod.uid, play.clock.wall_time)
        refusal = play.api.refusal(UPDATE, pod)
        no_surge = refusal or guard.no_domain_left(cluster.cache, pod, cluster.pods_of(key))
        question = Question(
            pod,
            since,
            guard.deadline(pod, cluster.nodes[pod.node], since, patience),
            lost_a_pod_at=self._lost_a_pod_at.get(key, -inf),
            no_surge=str(no_surge),
        )
        return guard.answer(play, question, play.clock.wall_time)

    def _tell(self, pod: Pod, answer: Answer) -> None:
        play = self._play
        held_for = play.clock.wall_time - self._asked_since[pod.uid]
        is_released = answer.step is not None and answer.step.step is Step.RELEASE
        startup = play.simulator.startup_of(key_of_workload(pod)) or 0
        if answer.ruling is Ruling.CANNOT_HELP and not play.api.eviction_refusal(pod):
            play.api.note(pod, f"The guard cannot help, as {answer.why}.")
        elif answer.ruling is Ruling.STEPPED_ASIDE:
            play.api.note(pod, "The guard runs out of patience before it may go, and steps aside.")
        elif held_for > _AUTOSCALER_WAITS or (is_released and startup > _AUTOSCALER_WAITS):
            play.api.note(pod, _OUTLASTS_AUTOSCALER)

    def holds(self, pod: Pod) -> bool:
        play = self._play
        patience = self._assumed or play.api.webhooks.guard_patience(pod)
        if not patience or isinstance(play.api.eviction_refusal(pod), WebhookDown):
            return False
        answer = self._answer(pod, patience)
        self._tell(pod, answer)
        if answer.ruling is not Ruling.HELD:
            return False
        if answer.step:
            carry_out(play, answer.step)
        if answer.due not in self._wakes_at:
            self._wakes_at.add(answer.due)
            play.clock.after(answer.due - play.clock.wall_time, play.clock.changed)
        return True
