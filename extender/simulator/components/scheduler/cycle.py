"""kube-scheduler's cycle: filter, score, preempt and bind."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from extender.engine.deletion_cost import cost_at_bind
from extender.engine.fit.attachments import missing_driver
from extender.engine.fit.chain import Fit
from extender.model.objects import Pod
from extender.model.webhooks import BINDING
from extender.simulator.apiserver.server import ApiServer
from extender.simulator.components.scheduler import doubts, preemption
from extender.simulator.components.scheduler.queue import Queue
from extender.simulator.core import log
from extender.simulator.core.causes import Cause
from extender.simulator.core.chooser import Chooser, Variant
from extender.simulator.core.clock import Phase
from extender.simulator.core.daemons import node_of
from extender.simulator.core.placement import Found, interleaved, may_preempt, volume_writes
from extender.simulator.core.unschedulable import Batch
from extender.simulator.simulator import Simulator

_LONGEST_BACK_OFF = 10
_FEW_NODES = 4


class Scheduler:
    def __init__(self, simulator: Simulator, api: ApiServer, chooser: Chooser, variant: Variant) -> None:
        self._simulator = simulator
        self._api = api
        self._clock = api.clock
        self._cluster = api.cluster
        self._cache = simulator.cache
        self._placer = simulator.placer
        self._chooser = chooser
        self._timing = variant.timing
        self._is_due = False
        self._freed: set[str] = set()  # Open nodes that a pod has left since the last cycle.
        backlog = simulator.backlog
        self._queue = Queue(self._cluster, chooser, backlog.unschedulable)
        self._unexplained = {}
        for batch in backlog.placeable:
            self._queue.add_pending(batch)
        for batch in backlog.unexplained:
            if variant.places_unexplained:
                self._queue.add_pending(batch)
            else:
                self._unexplained[self._cluster.group_of(batch.example)] = batch.example
        api.watch(log.Created, self._created)
        api.watch(log.Deleted, self._deleted)
        api.watch(log.Removed, self._removed)
        api.watch(log.NodeEvent, self._node_changed)
        self._run_soon()

    def _run_soon(self) -> None:
        if (self._queue or self._freed) and not self._is_due:
            self._is_due = True
            self._clock.after(0, self._run, Phase.SCHEDULER)

    def _created(self, event: log.Created) -> None:
        pod = event.pod
        if event.group.owner.is_static:  # Its kubelet runs it, and asks nobody.
            self._api.bind(pod, node_of(pod))
            return
        self._queue.add(pod)
        if self._queue.has_unschedulable:  # A share of all pods has grown.
            self._queue.wake(lambda waiting: waiting.after_arrival(pod), "")
        self._run_soon()

    def _deleted(self, event: log.Deleted) -> None:
        pod = event.old
        if pod and self._queue.has_unschedulable:
            self._queue.wake(lambda waiting: waiting.after_terminating(pod), pod.node)
            self._run_soon()

    def _removed(self, event: log.Removed) -> None:
        if self._queue.has_unschedulable:
            pod = event.pod
            node = self._cluster.nodes.get(pod.node)
            self._queue.wake(lambda waiting: waiting.after_departure(pod, node), pod.node)
            if node and not (node.cordoned or node.is_down):
                self._freed.add(node.name)
            self._run_soon()

    def _node_changed(self, event: log.NodeEvent) -> None:
        node = event.new
        if node and event.old and node.is_down and event.old.is_down:
            return  # One more taint on a node that is down lets no pod in.
        opened = node.name if node and not (node.cordoned or node.is_down) else ""
        self._queue.wake(lambda waiting: waiting.after_node_change(opened=bool(opened)), opened)
        self._run_soon()

    def _freed_for(self, pod: Pod) -> set[str]:
        if may_preempt(self._cluster, pod):
            return self._freed
        if len(self._freed) <= _FEW_NODES:
            return {name for name in self._freed if self._placer.room.has_room(name, pod.needs.requests)}
        return self._freed & self._placer.room.nodes_for(pod)

    def _has_work(self) -> bool:
        if self._freed:
            self._queue.offer_room(self._freed_for)
            self._freed.clear()
        return bool(self._queue)

    def _run(self) -> None:
        queue = self._queue
        while self._has_work():
            self._simulator.pause()
            batch = queue.pop()
            pod = queue.first_pod(batch)
            if pod is None:
                continue
            if refusal := self._refusal(pod):
                self._api.log.append(log.NotStarting(self._clock.now, pod, refusal))
                self._clock.retry(self._clock.every(_LONGEST_BACK_OFF), partial(self._try_again, batch))
            elif self._schedule(pod, batch):
                queue.enqueue(batch)
            else:
                queue.park(batch)
        self._is_due = False

    def _refusal(self, pod: Pod) -> Cause | None:
        away = self._simulator.dependencies.control_plane_away("kube-scheduler")
        return away or self._api.refusal(BINDING, pod)

    def _try_again(self, batch: Batch) -> None:
        self._queue.enqueue(batch)
        self._run_soon()

    def _search(self, pod: Pod, fit: Fit, worth_trying: set[str] | None) -> Found:
        if worth_trying is None or len(worth_trying) > self._placer.sample:
            return self._placer.search(pod, fit)
        names = self._placer.open_among(pod, sorted(worth_trying & self._cluster.nodes.keys()), fit)
        return Found(names, len(names))

    def _hazards(self, pod: Pod, names: Sequence[str]) -> list[str]:
        """The open nodes on which the pod would not start, or from which it would be evicted again."""
        nodes = self._cluster.nodes
        down = self._cache.topology.down
        found = [name for name in names if name in down or nodes[name].cordoned]
        if pod.claims:
            found += [name for name in names if missing_driver(self._cache.objects, pod, name)]
        return found

    def _schedule(self, pod: Pod, batch: Batch) -> bool:
        if batch.worth_trying is not None and not batch.worth_trying:
            return False
        fit = Fit(self._cache, pod)
        self._api.doubt(pod, *doubts.about_pod(self._simulator, pod, fit))
        found = self._search(pod, fit, batch.worth_trying)
        hazards = self._hazards(pod, found.names)
        self._api.log.append(log.Attempt(self._clock.now, pod, found.estimate, bool(hazards)))
        if not found.names:
            return self._preempt(pod, fit, batch.worth_trying)
        self._api.doubt(pod, *doubts.about_architectures(self._simulator, pod, found.names))
        best = [pod.nominated] if pod.nominated in found.names else self._placer.best(pod, found.names)
        if hazards and not self._chooser.is_likely:
            best = [name for name in best if name in hazards] or best
        self._bind(pod, self._chooser.pick_node(batch.key, best), fit)
        return True

    def _preempt(self, pod: Pod, fit: Fit, worth_trying: set[str] | None) -> bool:
        if fit.nowhere or not may_preempt(self._cluster, pod):
            return False
        if worth_trying is None:
            names = self._placer.pinned_nodes(pod, fit) or interleaved(self._cache.topology)
        else:
            names = sorted(worth_trying & self._cluster.nodes.keys())
        candidates = preemption.cheapest(self._simulator, pod, fit, names)
        if not candidates:
            return False
        chosen = self._chooser.pick(candidates)
        for victim in chosen.victims:
            self._api.delete(victim, is_disruption=True, preempted_by=pod)
            self._api.remove(self._cache.pods[victim.uid])
        self._bind(pod, chosen.node, fit, max(map(self._timing.stop_seconds, chosen.victims)))
        return True

    def _bind(self, pod: Pod, name: str, fit: Fit, delay: float = 0) -> None:
        api = self._api
        node = self._cluster.nodes[name]
        api.doubt(pod, *doubts.about_node(self._simulator, pod, node, api.templates_used))
        sibling = self._unexplained.get(self._cluster.group_of(pod)) if self._unexplained else None
        if sibling:
            text = (
                f"The scheduler refuses {sibling.name} for a reason not known here, so run explain on it: "
                f"{sibling.message}"
            )
            api.doubt(pod, text)
        for kind, key, value in volume_writes(self._cache, fit, node):
            api.put_object(kind, key, value)
        bound = api.bind(pod, name, delay)
        if self._simulator.keeps_spread:
            self._set_deletion_cost(self._cache.pods[bound.uid])
        if self._queue.has_unschedulable:
            self._queue.wake(lambda waiting: waiting.after_arrival(bound), name)

    def _set_deletion_cost(self, pod: Pod) -> None:
        cost = cost_at_bind(self._cache, pod, in_flight=lambda other: None)
        if cost is not None:
            annotations = replace(pod.annotations, deletion_cost=cost, cost_is_ours=True)
            self._api.update(replace(pod, annotations=annotations))
