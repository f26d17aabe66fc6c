"""`kubectl affinity drain`: cordons every node, and lets the mover empty them."""

from collections.abc import Iterator

from msgspec.structs import replace

from extender.model.objects import Pod
from extender.model.selectors import EVERYTHING, Selector
from extender.model.workloads import WorkloadKey
from extender.simulator.actions.action import Action, Ending
from extender.simulator.actions.evictions import announce, cordon, log_stuck, why_it_stays
from extender.simulator.actions.filters import local_data_notes, pods_to_move
from extender.simulator.core import causes, log
from extender.simulator.core.causes import Cause, GoesLast, NeedsConsent, Unproven
from extender.simulator.core.cluster import Cluster
from extender.simulator.mover.goal import Decision
from extender.simulator.mover.playing import PlayedMover
from extender.simulator.play import Play


class _Obstacles:
    """The play goes on past each, as if it had been dealt with. So only causes are told, and all of them."""

    def __init__(self, play: Play, mover: PlayedMover) -> None:
        self.stuck: dict[str, tuple[Pod, Cause]] = {}
        self.awaited: set[str] = set()
        self._play = play
        self._mover = mover

    def _grant(self, pod: Pod, asked: NeedsConsent) -> None:
        play = self._play
        goal = self._mover.goal
        self._mover.goal = replace(goal, consent=goal.consent.granting(asked))
        self.stuck.setdefault(pod.uid, (pod, asked))
        play.log.append(log.ConsentAsked(play.clock.now, play.cluster.group_of(pod), asked))

    def _give_up(self, pod: Pod, cause: Cause) -> None:
        play = self._play
        if isinstance(cause, causes.WaitsForJob):
            self.awaited.add(pod.uid)
            play.log.append(log.Ends(play.clock.now, play.cluster.group_of(pod), pod, is_awaited=True))
            play.api.note(
                pod, f"It is waited for, up to --timeout, as {cause.why}. That time is not counted."
            )
            return
        if isinstance(cause, causes.Doubted):
            play.api.doubt(pod, *cause.doubts)
        elif isinstance(cause, causes.BudgetRefusal):
            cause = why_it_stays(play, pod) or cause
        self.stuck[pod.uid] = pod, cause

    def get_past(self, waits: list[Decision]) -> None:
        waiting = [(wait.pod, wait.cause) for wait in waits if wait.cause]
        asked = [(pod, cause) for pod, cause in waiting if isinstance(cause, NeedsConsent)]
        for pod, consent in asked:
            self._grant(pod, consent)
        if asked:
            return
        own = [(pod, cause) for pod, cause in waiting if not isinstance(cause, GoesLast | Unproven)]
        for pod, cause in own or waiting:
            self._give_up(pod, cause)
        self._mover.leave_out({pod.uid for pod, _ in own})


class PacedDrain(Action, frozen=True):
    pod_selector: Selector = EVERYTHING

    verb = "drain"
    leaves_nodes_empty = True

    def accepts_loss_of(self, key: WorkloadKey) -> bool:
        _, workload = key
        return self.consent.unmanaged_pods and workload.startswith("Pod/")

    def pods(self, cluster: Cluster) -> list[Pod]:
        return [pod for pod in pods_to_move(cluster, self.nodes) if self.pod_selector.matches(pod.labels)]

    def perform(self, play: Play) -> Iterator[Ending]:
        cordon(play, self.nodes)
        pods = self.pods(play.cluster)
        for pod in pods:
            announce(play, pod)
            play.api.note(pod, *local_data_notes(pod, node_goes=False))
        mover = PlayedMover(play, pods, self.nodes, self.consent)
        obstacles = _Obstacles(play, mover)
        while waits := mover.run():
            obstacles.get_past(waits)
        stuck = obstacles.stuck
        for pod in play.cluster.cache.known(pod.uid for pod in pods if pod.uid not in obstacles.awaited):
            stuck.setdefault(pod.uid, (pod, why_it_stays(play, pod) or causes.NotYet("it does not stop")))
        for pod, cause in stuck.values():
            log_stuck(play, pod, cause)
        ended = play.last_pod_event
        play.log.append(log.NodeStep(ended, 0, list(self.nodes), "stuck" if stuck else "drained"))
        yield Ending(not stuck, ended, min((pod.node for pod, _ in stuck.values()), default=""))
