"""kube-scheduler's queue and cycle."""

import heapq
from collections import deque
from collections.abc import Callable, Hashable, Iterable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from extender.engine.affinity.parties import missing_namespaces
from extender.engine.fit.chain import Fit
from extender.model.objects import DEFAULT_SCHEDULER, HOSTNAME, ZONE, Node, Pod
from extender.model.selectors import EVERYTHING, NodeSelectorTerm, Selector
from extender.model.storage import CLAIM, VOLUME, Volume
from extender.simulator import preemption
from extender.simulator.placement import Found, interleaved
from extender.simulator.waitlist import Batch, Waitlist, likeness

if TYPE_CHECKING:
    from extender.simulator.run import Run
    from extender.simulator.simulator import Backlog

Question = Callable[[Waitlist], Iterable[tuple[Batch, bool]]]


class Scheduler:
    def __init__(self, run: "Run", backlog: "Backlog") -> None:
        self._run = run
        self._cluster = run.cluster
        self._cache = run.cluster.cache
        self._placer = run.simulator.placer
        self._today = backlog.waitlist  # It is shared by all runs, so it is only read.
        self._unexplained = backlog.unexplained
        self._waitlist = Waitlist(self._cache)
        self._batches: dict[Hashable, Batch] = {}
        self._queue: list[tuple[int, bool, float, int, Batch]] = []
        self._arrivals: dict[str, int] = {}
        self._rule_users: dict[Hashable, Hashable] = {}
        for batch in backlog.placeable:
            self._enqueue(self._own(batch))

    def _own(self, batch: Batch) -> Batch:
        """This run's copy of a batch that is pending today."""
        if batch.likeness not in self._batches:
            worth_trying = None if batch.worth_trying is None else set[str]()
            self._batches[batch.likeness] = Batch(
                batch.likeness, batch.model, deque(batch.uids), worth_trying
            )
        return self._batches[batch.likeness]

    def add(self, pod: Pod) -> None:
        key = likeness(pod)
        if key not in self._batches:
            if key in self._today.batches:
                self._own(self._today.batches[key])
            else:
                self._batches[key] = Batch(key, pod)
        batch = self._batches[key]
        batch.uids.append(pod.uid)
        self._arrivals[pod.uid] = len(self._arrivals)
        self._enqueue(batch)
        self.tell(lambda waitlist: waitlist.after_arrival(pod), "")  # A share of all pods has grown.

    def tell(self, question: Question, node: str) -> None:
        """Of a change on this node."""
        for waitlist in (self._today, self._waitlist):
            if not waitlist.batches:
                continue
            for found, anywhere in question(waitlist):
                batch = self._own(found)
                if anywhere:
                    batch.worth_trying = None
                elif batch.worth_trying is not None:
                    batch.worth_trying.add(node)
                self._enqueue(batch)

    def _first(self, batch: Batch) -> Pod | None:
        while batch.uids:
            pod = self._cache.pods.get(batch.uids[0])
            if pod and not pod.node and not pod.deletion_timestamp:
                return pod
            batch.uids.popleft()
        return None

    def _enqueue(self, batch: Batch) -> None:
        if batch.queued or (pod := self._first(batch)) is None:
            return
        batch.queued = True
        chooser = self._run.chooser
        place = chooser.place_in_queue(pod)
        if not self._run.is_new(pod) and not chooser.sometimes(0.3):
            place = -1 / (pod.created + 1)  # Pods that are pending today go first, by age.
        # A new node takes other pods only once its daemons have made it ready.
        after_daemons = not self._cluster.group_of(pod).belongs_to_nodes
        arrival = self._arrivals.setdefault(pod.uid, len(self._arrivals))
        heapq.heappush(self._queue, (-pod.priority, after_daemons, place, arrival, batch))

    def waiting(self) -> list[Pod]:
        """One pod of each batch that has been tried in this run, and fits nowhere."""
        return list(filter(None, map(self._first, self._batches.values())))

    def step(self) -> bool:
        if not self._queue:
            return False
        if len(self._queue) > 1:
            self._run.chooser.had_choice = True
        batch = heapq.heappop(self._queue)[-1]
        batch.queued = False
        if pod := self._first(batch):
            if self._schedule(pod, batch.worth_trying):
                self._enqueue(batch)
            else:
                self._run.trace.anything_waited = True
                batch.worth_trying = set()
                self._waitlist.park(batch)
        return True

    def _schedule(self, pod: Pod, worth_trying: set[str] | None) -> bool:
        if worth_trying is not None and not worth_trying:
            return False
        run, placer, fit = self._run, self._placer, Fit(self._cache, pod)
        run.trace.attempts += 1
        self._doubt(pod, fit)
        if worth_trying is None:
            few = None
            found = placer.search(pod, fit)
        else:
            few = sorted(worth_trying & self._cluster.nodes.keys())
            names = placer.open_among(pod, few, fit)
            found = Found(names, len(names))
        self._note_contest(pod, found.estimate)
        if found.names:
            best = [pod.nominated] if pod.nominated in found.names else placer.best(pod, found.names)
            self._bind(pod, run.chooser.pick(best), fit)
            return True
        if fit.nowhere or not preemption.may_preempt(self._cluster, pod):
            return False
        if few is None:
            few = placer.pinned_nodes(pod, fit) or interleaved(self._cache.topology)
        if not (candidates := preemption.cheapest(self._cluster, placer, pod, fit, few)):
            return False
        chosen = run.chooser.pick(candidates)
        for victim in chosen.victims:
            run.preempt(victim, pod)
        self._bind(pod, chosen.node, fit)
        return True

    def _note_contest(self, pod: Pod, open_nodes: int) -> None:
        """Notes what another order of the pods could have taken from this one."""
        trace = self._run.trace
        if self._cluster.group_of(pod).belongs_to_nodes:
            return
        trace.fewest_options = min(trace.fewest_options, open_nodes)
        rules: list[Hashable] = [each for each in pod.needs.spread if each.required]
        for term in (*pod.terms, *self._cache.terms_selecting(pod)):
            if term.required and not (term.anti and term.topology_key == HOSTNAME):
                rules.append(term)
        user = pod.controller, pod.claims
        for rule in rules:
            if self._rule_users.setdefault(rule, user) != user:
                trace.shares_rules = True

    def _doubt(self, pod: Pod, fit: Fit) -> None:
        run = self._run
        for gap in fit.not_judged():
            run.doubt(pod, gap)
        if self._placer.is_stock(pod) and pod.scheduler != DEFAULT_SCHEDULER:
            run.doubt(
                pod,
                f"The scheduler {pod.scheduler} is not modelled. "
                f"If it calls this extender, give --scheduler-name {pod.scheduler}.",
            )
        if pod.oversized:
            run.doubt(pod, "Its affinity terms are past the limits, and are not judged.")
        if run.simulator.lacks_namespaces and (
            missing := missing_namespaces(self._cache, pod, of_others=True)
        ):
            run.doubt(
                pod, f"A namespaceSelector needs the Namespace {missing[0]}: add namespaces to the input."
            )

    def _bind(self, pod: Pod, name: str, fit: Fit) -> None:
        run, node = self._run, self._cluster.nodes[name]
        if node.allocatable is None and len(pod.needs.requests) > 1:
            run.doubt(pod, f"Resources are not judged on {name}, which has no status.allocatable.")
        if unexplained := self._unexplained.get(self._cluster.group_of(pod)):
            run.doubt(
                pod,
                f"The scheduler refuses {unexplained.name} for a reason not known here: "
                f"{unexplained.message}",
            )
        if fit.volumes and fit.volumes.unbound and isinstance(chosen := fit.volumes.bindings(node), dict):
            for claim in fit.volumes.unbound:
                key = claim.namespace, claim.name
                volume = chosen[claim.name] or _provisioned(key, node, self._cache.objects.driver_of(claim))
                self._cluster.put_object(VOLUME, ("", volume.name), replace(volume, claim=key))
                self._cluster.put_object(CLAIM, key, replace(claim, volume=volume.name))
        run.bind(pod, name)


def _provisioned(claim: tuple[str, str], node: Node, driver: str) -> Volume:
    """Most provisioners make zonal disks, and nothing in a StorageClass says otherwise."""
    affinity = None
    if ZONE in node.labels:
        affinity = (NodeSelectorTerm(Selector.equal_to({ZONE: node.labels[ZONE]}), EVERYTHING),)
    return Volume("/".join(claim), {}, node_affinity=affinity, driver=driver)
