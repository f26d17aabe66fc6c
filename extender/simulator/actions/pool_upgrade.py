"""Replaces the nodes of one pool, by its provider's row."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from math import inf

from msgspec.structs import replace

from extender.engine.fit.chain import Fit
from extender.engine.fit.nodes import tolerated
from extender.model.objects import ZONE, Node, Pod, do_not_disrupt_ends, karpenter_leaves_alone
from extender.model.services import EXTERNAL_POLICY
from extender.model.storage import CLAIM
from extender.model.workloads import WorkloadKey
from extender.simulator.actions.action import Ending
from extender.simulator.actions.evictions import Drainer, Evictions, cordon, log_stuck, why_it_stays
from extender.simulator.actions.filters import local_data_notes, pods_to_move
from extender.simulator.actions.guarded import PlayedGuard
from extender.simulator.actions.providers import NewNodes, NodeOrder, Provider
from extender.simulator.apiserver.templates import unplaced
from extender.simulator.core import log
from extender.simulator.core.causes import Cause, DoNotDisrupt, NoBalancerTarget
from extender.simulator.core.minimum import services_left_empty
from extender.simulator.core.node_templates import NodeEdit, NodeTemplate
from extender.simulator.play import Play

_BETWEEN_JOINS = 0.001


class Successors:
    """The new nodes: copies from the pool's template, or else the nodes that the user gave."""

    def __init__(self, play: Play, old: Sequence[str], given: Sequence[Node], edit: NodeEdit) -> None:
        self._play = play
        templates = play.simulator.node_templates
        self.templates = {name: templates.of(name).edited(edit) for name in old if name in play.cluster.nodes}
        self._has_new_pool = bool(given)
        self._given = list(given)
        self._spare = max(0, len(given) - len(old))

    def _next_given(self, old: NodeTemplate) -> Node:
        """One of the same zone, if there is one."""
        node = min(self._given, key=lambda node: node.labels.get(ZONE) != old.zone)
        self._given.remove(node)
        return node

    def launch(self, old_name: str, still_to_come: int = 0) -> None:
        """It joins once it has started. Nodes that the new pool has beyond the old come with the first."""
        play = self._play
        template = self.templates[old_name]
        # Nodes never join in the same instant, so the pods that wait all rush to the first.
        seconds = max(0, play.simulator.options.node_startup - _BETWEEN_JOINS * still_to_come)
        if not self._has_new_pool:
            play.clock.after(seconds, partial(play.api.add_node, template))
            return
        for _ in range(min(1 + self._spare, len(self._given))):
            node = self._next_given(template)
            play.clock.after(
                seconds, partial(play.api.add_node, NodeTemplate(node, template.daemons), node.name)
            )
        self._spare = 0


class PoolUpgrade:
    def __init__(
        self,
        play: Play,
        provider: Provider,
        names: list[str],
        successors: Successors,
        forfeits: frozenset[WorkloadKey],
        guard: PlayedGuard,
    ) -> None:
        self._play = play
        self._clock = play.clock
        self._cluster = play.cluster
        self._provider = provider
        self._successors = successors
        self._forfeits = forfeits
        self._guard = guard
        self._node_startup = play.simulator.options.node_startup
        self._waiting = deque(self._in_order(names))
        self._without_successor = deque(self._in_order_of_successors())

    def _zone(self, name: str) -> str:
        return self._cluster.nodes[name].labels.get(ZONE, "")

    def _in_order(self, names: list[str]) -> list[str]:
        if self._provider.order is NodeOrder.NAME:
            return names
        chooser = self._play.chooser
        chooser.had_choice |= len(names) > 1
        names = chooser.ordered(names)
        return sorted(names, key=self._zone) if self._provider.order is NodeOrder.ZONE else names

    def _in_order_of_successors(self) -> list[str]:
        """A surge for each zone takes the zones in turn."""
        if not self._provider.surge_for_each_zone:
            return list(self._waiting)
        seen = Counter[str]()
        rank = {}
        for name in self._waiting:
            seen[self._zone(name)] += 1
            rank[name] = seen[self._zone(name)]
        return sorted(self._waiting, key=rank.__getitem__)

    def _launch(self, count: int) -> bool:
        """Says whether a node is on its way."""
        count = min(count, len(self._without_successor))
        for still_to_come in reversed(range(count)):
            self._successors.launch(self._without_successor.popleft(), still_to_come)
        return count > 0

    def run(self) -> Iterator[Ending]:
        """Yields where it would give up. It then goes on past that node."""
        provider = self._provider
        borrowed = self._surge()
        if provider.cordons_all_first:
            cordon(self._play, self._waiting, provider.taint)
        while batch := self._next_batch():
            if provider.new_nodes is NewNodes.WHERE_NEEDED:
                self._launch_where_needed(batch)
            yield from self._replace(batch)
            self._refill(len(batch))
        if self._waiting:
            yield self._give_up_on_protected_nodes()
        if borrowed:
            yield from self._replace(borrowed)

    def _surge(self) -> list[str]:
        """Returns the surge nodes that are to be removed again at the end."""
        provider = self._provider
        if provider.new_nodes is NewNodes.AHEAD and self._launch(provider.surge):
            self._clock.sleep(self._node_startup)
        if provider.new_nodes is not NewNodes.REIMAGED or not provider.surge:
            return []
        self._clock.sleep(self._node_startup)
        # Their zone is not promised.
        likes = [self._play.chooser.pick(self._waiting) for _ in range(provider.surge)]
        added = [self._play.api.add_node(self._successors.templates[name]).name for name in likes]
        self._clock.sleep(0)
        return added

    def _refill(self, count: int) -> None:
        if self._provider.new_nodes not in (NewNodes.AHEAD, NewNodes.REIMAGED):
            return
        if self._launch(count) and (self._provider.waits_for_new_nodes or not self._waiting):
            self._clock.sleep(self._node_startup)

    def _protected_pods(self, name: str) -> Iterator[tuple[Pod, Cause]]:
        """Those for whose sake the provider leaves the node alone. With a time-out it forces them instead."""
        if not self._provider.skips_protected_nodes or self._provider.drain_timeout is not None:
            return
        node = self._cluster.nodes[name]
        evicted = {pod.uid for pod in self._pods_to_evict([name])}
        for pod in sorted(self._cluster.cache.on_node(name), key=str):
            if pod.deletion_timestamp:
                continue
            if karpenter_leaves_alone(pod, self._clock.wall_time):
                yield pod, DoNotDisrupt(is_on_node=False)
            elif pod.uid in evicted and node.do_not_disrupt:
                yield pod, DoNotDisrupt(is_on_node=True)
            elif pod.uid in evicted and (cause := why_it_stays(self._play, pod)):
                yield pod, cause

    def _pods_to_evict(self, names: list[str]) -> list[Pod]:
        pods = pods_to_move(self._cluster, names)
        if not self._provider.leaves_tolerating_pods:
            return pods
        return [pod for pod in pods if not tolerated(pod.constraints, self._provider.taint)]

    def _wait_for_a_mark_to_end(self) -> bool:
        """A do-not-disrupt may be a duration. Says whether there was one."""
        now = self._clock.wall_time
        pods = [pod for name in self._waiting for pod in self._cluster.cache.on_node(name)]
        ends = [end for end in map(do_not_disrupt_ends, pods) if now < end < inf]
        if ends and self._provider.skips_protected_nodes:
            self._clock.sleep(min(ends) - now + 1)
            return True
        return False

    def _leave_balancers(self, batch: list[str]) -> None:
        def stays(other: Pod) -> bool:
            return other.healthy and other.node not in batch

        for pod in [pod for pod in pods_to_move(self._cluster, batch) if pod.healthy]:
            for service in self._play.simulator.dependencies.services_of(pod):
                is_local = EXTERNAL_POLICY in service.local_policies
                if is_local and service.name in services_left_empty(self._cluster, pod, stays):
                    self._play.api.impair(pod, NoBalancerTarget(service.name))

    def _candidates(self) -> list[str]:
        unprotected = (name for name in self._waiting if not any(self._protected_pods(name)))
        return list(islice(unprotected, int(self._provider.parallel or 1)))

    def _next_batch(self) -> list[str]:
        """Empty once every node has had its turn, or those that are left never can."""
        while self._waiting and not self._clock.wait_until(lambda: bool(self._candidates())):
            if not self._wait_for_a_mark_to_end():
                break
        batch = self._candidates()
        for name in batch:
            self._waiting.remove(name)
        return batch

    def _give_up_on_protected_nodes(self) -> Ending:
        now = self._clock.now
        for name in self._waiting:
            for pod, cause in self._protected_pods(name):
                log_stuck(self._play, pod, cause)
            self._play.log.append(log.NodeStep(now, now, [name], "stuck"))
        return Ending(False, now, self._waiting[0])

    def _fits_elsewhere(self, name: str) -> bool:
        """It places the node's pods, so it must be asked in a fork."""
        placer = self._play.simulator.placer
        pods = pods_to_move(self._cluster, [name])
        if len(self._pods_to_evict([name])) < len(pods):  # Those would seem to fit on the node itself.
            return False
        for pod in pods:
            moved = unplaced(pod)
            self._cluster.put_pod(moved)
            names = placer.search(moved, Fit(self._cluster.cache, moved)).names
            if not names:
                return False
            self._cluster.put_pod(replace(moved, node=placer.best(moved, names)[0]))
        return True

    def _launch_where_needed(self, batch: list[str]) -> None:
        cordon(self._play, batch, self._provider.taint)
        with self._cluster.fork():
            needed = [name for name in batch if not self._fits_elsewhere(name)]
        for name in needed:
            self._successors.launch(name)
        if needed:
            self._clock.sleep(self._node_startup)

    def _replace(self, batch: list[str]) -> Iterator[Ending]:
        play = self._play
        provider = self._provider
        began = self._clock.now
        cordon(play, batch, provider.taint)
        if provider.leaves_balancers_first:
            self._leave_balancers(batch)
        pods = pods_to_move(self._cluster, batch)
        evicted = self._pods_to_evict(batch)
        for pod in pods:
            if len(evicted) < len(pods) and pod not in evicted:
                play.api.note(
                    pod, f"It tolerates {provider.taint.key}, so it is not evicted, and dies with its node."
                )
            play.api.note(pod, *local_data_notes(pod, node_goes=provider.new_nodes is not NewNodes.REBOOTED))
        drainer = Drainer(provider.drain_timeout, provider.asks_again_after)
        evictions = Evictions(play, evicted, drainer, self._guard)
        stuck = []
        if not evictions.run():
            if provider.deletes_at_timeout and provider.drain_timeout is not None:
                self._force(evictions)
            else:
                stuck = list(dict.fromkeys(pod.node for pod in evictions.left))
                yield self._give_up(evictions, began, batch)
        self._clock.sleep(provider.pause)
        self._retire([name for name in batch if name not in stuck], pods)
        if not stuck:
            evictions.log_step(began, batch, "replaced")

    def _force(self, evictions: Evictions) -> None:
        """The upgrade goes on, but over the head of whatever protected these pods."""
        for pod, cause in [(pod, evictions.cause_of(pod)) for pod in evictions.left]:
            self._play.api.delete(pod, is_disruption=True)
            self._play.api.remove(self._cluster.cache.pods[pod.uid])
            log_stuck(self._play, pod, cause)

    def _give_up(self, evictions: Evictions, began: float, batch: list[str]) -> Ending:
        ending = Ending(False, self._clock.now, evictions.left[0].node)
        evictions.log_step(began, batch, "stuck")
        self._clock.settle()
        evictions.log_causes()
        return ending

    def _retire(self, names: list[str], evicted: list[Pod]) -> None:
        if self._provider.new_nodes is NewNodes.REBOOTED:
            self._reboot(names)
            return
        for name in names:
            self._play.api.delete_node(name)
        for pod in evicted:
            if pod.node in names and self._cluster.group_of(pod).totals.key in self._forfeits:
                self._forfeit_local_claims(pod)

    def _forfeit_local_claims(self, evicted: Pod) -> None:
        """As a person would: deletes the claim and the pod that waits for it, so that both are made anew."""
        for name in self._cluster.cache.objects.local_claims(evicted):
            self._play.api.put_object(CLAIM, (evicted.namespace, name), None)
        successor = self._cluster.group_of(evicted).pods.get(evicted.name)
        if successor and not successor.node:
            self._play.api.delete(successor)

    def _reboot(self, names: list[str]) -> None:
        api = self._play.api
        for name in names:
            for pod in self._cluster.cache.on_node(name):
                api.update(replace(pod, ready=False, unready=True))
        self._clock.sleep(self._node_startup)
        for name in names:
            node = self._cluster.nodes[name]
            taints = tuple(taint for taint in node.taints if taint != self._provider.taint)
            api.emit(log.Rebooted(self._clock.now, name))
            api.put_node(replace(node, cordoned=False, taints=taints))
        self._clock.sleep(0)
