"""Drives the mover in a play, as `operations/mover.py` drives it on a cluster."""

from collections.abc import Collection
from functools import partial

from msgspec.structs import replace

from extender.model.durations import seconds_of
from extender.model.objects import Pod
from extender.model.workloads import key_of_workload
from extender.simulator.core import log
from extender.simulator.mover.goal import Consent, Decision, Goal, Step
from extender.simulator.mover.pace import Pace
from extender.simulator.mover.steps import carry_out, next_steps
from extender.simulator.play import Play

_LOOKS_EVERY = 1
_REPLACES_WITHIN = 300  # Seconds. A controller that runs takes one or two.


class PlayedMover:
    def __init__(self, play: Play, pods: list[Pod], nodes: Collection[str], consent: Consent) -> None:
        self.goal = Goal(tuple(pod.uid for pod in pods), frozenset(nodes), play.clock.wall_time, consent)
        self._play = play
        self._waits: list[Decision] = []
        self._looks = 0
        for key in dict.fromkeys(map(key_of_workload, pods)):
            self._await_pods_on_their_way(Pace(play.simulator, self.goal, key, play.clock.wall_time))

    def _await_pods_on_their_way(self, pace: Pace) -> None:
        """An earlier run, or another mover, may have left a replacement that is still starting."""
        for pod in pace.on_its_way:
            if pod.deletion_timestamp:
                self._await_successor(pod)
            elif pod.node and not (pod.ready or pod.failure or pod.restarts):
                self._play.api.emit(log.StartAwaited(self._play.clock.now, pod))

    def _await_successor(self, pod: Pod) -> None:
        """The played controller always acts, so it would hide one that has stopped."""
        play = self._play
        play.api.await_end(pod)
        deleted_at = seconds_of(pod.deletion_timestamp) - pod.needs.lifetime.grace_period
        is_overdue = deleted_at < play.cluster.now - _REPLACES_WITHIN
        if is_overdue and not play.cluster.group_of(pod).comes_back_by_name:
            play.api.doubt(
                pod, f"{pod.controller} has made no replacement for {pod.name}. Look at its Events."
            )

    def _look(self, look: int) -> None:
        """Only the first of the calls that one look has asked for counts."""
        if look != self._looks:
            return
        play = self._play
        self._looks += 1
        steps = next_steps(play, self.goal, play.clock.wall_time)
        for decision in steps.decisions:
            self._note(decision)
            carry_out(play, decision)
            self.goal = self.goal.after(decision)
        self._waits = [each for each in steps.decisions if each.step in (Step.WAIT, Step.RELEASE)]
        if not self._waits:
            return
        again = partial(self._look, self._looks)
        play.clock.retry(play.clock.every(_LOOKS_EVERY), again)
        if steps.due is not None:
            play.clock.after(steps.due - play.clock.wall_time, again)
        if len(self._waits) < len(steps.decisions) or any(each.step is Step.RELEASE for each in self._waits):
            play.clock.changed()

    def _note(self, decision: Decision) -> None:
        play = self._play
        pod = decision.pod
        group = play.cluster.group_of(pod)
        if decision.step is Step.GIVE_BACK:
            play.log.append(log.Ends(play.clock.now, group, pod))
        if decision.step is not Step.EVICT:
            return
        if decision.stays_down:
            play.log.append(log.StaysDown(play.clock.now, group, pod))
            play.api.note(pod, f"It is pinned to {pod.node}, and stays down until that node returns.")
        elif decision.cause and group.kind == "ReplicaSet" and play.cluster.replicas(group.totals.key) > 1:
            play.api.note(
                pod, f"One pod goes at a time, as no replacement can start first: {decision.cause}."
            )

    def run(self) -> list[Decision]:
        """Until nothing more happens. Returns the pods that then wait."""
        self._look(self._looks)
        self._play.clock.settle()
        return [decision for decision in self._waits if decision.step is Step.WAIT]

    def leave_out(self, uids: Collection[str]) -> None:
        pods = tuple(uid for uid in self.goal.pods if uid not in uids)
        self.goal = replace(self.goal, pods=pods)
