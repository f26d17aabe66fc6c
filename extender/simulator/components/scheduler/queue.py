"""kube-scheduler's queue. Pods that are alike wait in one batch, and are tried again only after an event."""

import heapq
from collections import deque
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple

from extender.model.objects import Pod
from extender.simulator.core.chooser import Chooser
from extender.simulator.core.cluster import Cluster, is_new
from extender.simulator.core.unschedulable import Batch, Helped, UnschedulablePods, equivalence_class

_LATE = 0.3  # The chance that a pod which waited is in its back-off, and so has no head start.


class _Turn(NamedTuple):
    """The lowest goes first."""

    place_in_script: float
    negative_priority: int
    is_newcomer: bool  # A pod that waited is tried before a controller has made a new one.
    place: float
    arrival: int
    batch: Batch


class Queue:
    def __init__(self, cluster: Cluster, chooser: Chooser, pending_today: UnschedulablePods) -> None:
        self._cluster = cluster
        self._chooser = chooser
        self._pending_today = pending_today  # It is shared by all plays, so it is only read.
        self._unschedulable = UnschedulablePods(cluster.cache)
        self._batches: dict[Hashable, Batch] = {}
        self._turns: list[_Turn] = []
        self._arrivals = 0

    def __bool__(self) -> bool:
        return bool(self._turns)

    @property
    def has_unschedulable(self) -> bool:
        return bool(self._pending_today.batches or self._unschedulable.batches)

    def _own(self, batch: Batch) -> Batch:
        """This play's copy of a batch that is pending today."""
        if batch.key not in self._batches:
            worth_trying = None if batch.worth_trying is None else set[str]()
            self._batches[batch.key] = Batch(batch.key, batch.example, deque(batch.uids), worth_trying)
        return self._batches[batch.key]

    def add_pending(self, batch: Batch) -> None:
        self.enqueue(self._own(batch))

    def add(self, pod: Pod) -> None:
        key = equivalence_class(pod)
        batch = self._batches.get(key)
        if batch is None:
            batch = self._own(self._pending_today.batches.get(key) or Batch(key, pod))
        batch.uids.append(pod.uid)
        self.enqueue(batch)

    def wake(self, helped: Callable[[UnschedulablePods], Iterable[Helped]], node: str) -> None:
        """After a change on this node."""
        for unschedulable in (self._pending_today, self._unschedulable):
            if not unschedulable.batches:
                continue
            for found, anywhere in helped(unschedulable):
                batch = self._own(found)
                if anywhere:
                    batch.worth_trying = None
                elif batch.worth_trying is not None:
                    batch.worth_trying.add(node)
                self.enqueue(batch)

    def offer_room(self, useful_to: Callable[[Pod], set[str]]) -> None:
        """After many departures at once. `useful_to` gives those of their nodes that a pod could now use."""
        for found in (self._pending_today.batches | self._unschedulable.batches).values():
            batch = self._own(found)
            if not batch.uids:
                continue
            if nodes := useful_to(batch.example):
                if batch.worth_trying is not None:
                    batch.worth_trying |= nodes
                self.enqueue(batch)

    def first_pod(self, batch: Batch) -> Pod | None:
        while batch.uids:
            pod = self._cluster.cache.pods.get(batch.uids[0])
            if pod and not pod.node and not pod.deletion_timestamp:
                return pod
            batch.uids.popleft()
        return None

    def enqueue(self, batch: Batch) -> None:
        pod = None if batch.queued else self.first_pod(batch)
        if pod is None:
            return
        batch.queued = True
        chooser = self._chooser
        has_waited = not is_new(pod.uid) or batch.key in self._unschedulable.batches
        has_head_start = has_waited and not chooser.sometimes(_LATE)
        self._arrivals += 1
        turn = _Turn(
            place_in_script=chooser.place_in_script(batch.key),
            negative_priority=-pod.priority,
            is_newcomer=not has_head_start,
            place=pod.created if has_head_start else chooser.place_in_queue(pod),
            arrival=self._arrivals,
            batch=batch,
        )
        heapq.heappush(self._turns, turn)

    def pop(self) -> Batch:
        if len(self._turns) > 1:
            self._chooser.had_choice = True
        batch = heapq.heappop(self._turns).batch
        batch.queued = False
        return batch

    def park(self, batch: Batch) -> None:
        batch.worth_trying = set()
        self._unschedulable.park(batch)
