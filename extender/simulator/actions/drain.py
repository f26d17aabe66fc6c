"""`kubectl drain`: cordons every node, and then empties one node after another."""

from collections.abc import Iterator

from extender.model.objects import Pod
from extender.simulator.actions.action import Action, Ending, Traits
from extender.simulator.actions.evictions import Drainer, Evictions, cordon
from extender.simulator.actions.filters import kubectl_drain_notes, local_data_notes, pods_to_move
from extender.simulator.actions.guarded import PlayedGuard
from extender.simulator.core.cluster import Cluster
from extender.simulator.play import Play

_BETWEEN_NODES = 1  # kubectl looks once a second whether the pods have gone.


class Drain(Action, frozen=True):
    timeout: float | None = None  # For each node.
    skips_terminating: bool = False  # As with --skip-wait-for-delete-timeout.

    verb = "drain"
    meets_guard = True
    leaves_nodes_empty = True

    def traits(self, cluster: Cluster) -> Traits:
        return Traits(has_timeout=self.timeout is not None)

    def _pods(self, play: Play, name: str) -> list[Pod]:
        pods = pods_to_move(play.cluster, [name])
        running = [pod for pod in pods if not pod.deletion_timestamp]
        for pod in running:
            play.api.note(pod, *kubectl_drain_notes(pod, play.clock.wall_time))
            play.api.note(pod, *local_data_notes(pod, node_goes=False))
        return running if self.skips_terminating else pods

    def perform(self, play: Play) -> Iterator[Ending]:
        """It goes on to the next node when one is stuck, as kubectl does."""
        clock = play.clock
        names = [name for name in self.nodes if name in play.cluster.nodes]
        cordon(play, names)
        guard = PlayedGuard(play, self.guard)
        drainer = Drainer(self.timeout, stops_on_error=True)
        stuck: dict[str, Evictions] = {}
        for position, name in enumerate(names):
            if position:
                clock.sleep(_BETWEEN_NODES)
            began = clock.now
            evictions = Evictions(play, self._pods(play, name), drainer, guard)
            if not evictions.run():
                stuck[name] = evictions
            evictions.log_step(began, [name], "stuck" if name in stuck else "drained")
        ending = Ending(not stuck, clock.now, next(iter(stuck), ""))
        clock.settle()
        for evictions in stuck.values():
            evictions.log_causes()
        yield ending
