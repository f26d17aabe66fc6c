"""Gets refused pods moving again: a wake-up, a nomination, or as the last resort an eviction."""

import time
from math import inf

from msgspec import Struct

from extender.engine.reasons import Reason
from extender.engine.scoring import best_node
from extender.kube.transport import ApiError
from extender.scheduling.evictions import Evictor
from extender.scheduling.holds import Holds
from extender.scheduling.state import State
from extender.scheduling.waiting import NOMINATION_BUDGET, SETTLE, Waiter
from extender.scheduling.writes import NO_LONGER_PENDING, StatusWriter

WRITES_PER_SECOND = 50
_OVER_BUDGET_GAP = 10.0  # Past the budget only a node that has just changed gets a try, and this rarely.
_STICK_CHECK = 2.0
_RETRY = 2.0
_CONDITION_WAIT = 1.0


class _Write(Struct):
    reason: str
    nominate: str | None = None


class Waker:
    def __init__(self, state: State, holds: Holds, writer: StatusWriter, evictor: Evictor) -> None:
        self._state = state
        self._room = state.waiting
        self._holds = holds
        self._writer = writer
        self._evictor = evictor
        self._adopted = False
        # Our latest nomination of each node, which the informer may not show yet.
        self._nominees: dict[str, str] = {}

    def step(self) -> None:
        state = self._state
        with state.lock:
            if state.not_ready():
                state.waiter_due.wait(0.2)
                return
            if not self._adopted:
                self._adopt()
            waiter = self._room.next_due()
            if not isinstance(waiter, Waiter):
                state.waiter_due.wait(min(waiter, 60))
                return
            write, pod = self._review(waiter), waiter.pod
        if write is None:
            time.sleep(0)  # The lock is not fair, and filter may be waiting for it.
            return
        try:
            self._writer.stamp(pod, write.reason, write.nominate)
        except ApiError as error:
            with state.lock:
                if error.status in NO_LONGER_PENDING:
                    self._room.forget(pod.uid)
                else:
                    waiter.needs_wake = True
                    waiter.nominations -= bool(write.nominate)
                    self._room.schedule(waiter, _RETRY)
            time.sleep(error.retry_after)
        time.sleep(1 / WRITES_PER_SECOND)

    def _adopt(self) -> None:
        self._adopted = True
        for pod in self._state.cache.on_node(""):
            ours = pod.scheduler in self._state.settings.scheduler_names and pod.uid not in self._room.waiters
            if ours and any(reason in pod.unschedulable for reason in Reason):
                self._room.adopt(pod)

    def _review(self, waiter: Waiter) -> _Write | None:
        if waiter.outdated:
            self._room.look(waiter)
        pod, now, sets = waiter.pod, self._state.clock(), self._room.sets
        if waiter.wake_at <= now:
            waiter.needs_wake, waiter.wake_at = True, inf
        self._room.schedule(waiter, waiter.wake_at - now)
        standing = waiter.nomination_stands(pod)
        hopeful = bool(sets.bit(waiter.nominee) & waiter.allowed & ~waiter.tried)
        wait = _STICK_CHECK if standing else waiter.nominated_at + _STICK_CHECK - now
        if hopeful and not waiter.answered and wait > 0:  # The scheduler has yet to try our nomination.
            self._room.schedule(waiter, wait)
            return None
        pool = 0 if waiter.needs_wake and waiter.allowed & waiter.offered else self._pool(waiter)
        if pool and not self._holds.scheduler_is_preempting(pod):
            scheduler_will_write = not pod.unschedulable or (standing and pod.may_preempt)
            if scheduler_will_write and now - waiter.refused_at < _CONDITION_WAIT:
                self._room.schedule(waiter, SETTLE)  # Its write would wipe ours.
                return None
            return self._nominate(waiter, pool)
        if waiter.needs_wake:
            waiter.needs_wake = waiter.answered = False
            return _Write("Wake")
        if pool:
            self._room.schedule(waiter, _RETRY)
        elif standing and not hopeful and not self._holds.scheduler_is_preempting(pod):
            waiter.nominee = ""  # Left standing, it would keep other pods off that node.
            self._room.schedule(waiter, SETTLE)
            return _Write("Withdraw", "")
        elif waiter.answered:
            self._evictor.consider(waiter)
        return None

    def _pool(self, waiter: Waiter) -> int:
        """The allowed nodes that sampling may have hidden, and that the budget lets us try now."""
        pool = waiter.allowed & ~waiter.tried if waiter.sampled else 0
        if waiter.nominations < NOMINATION_BUDGET:
            return pool
        pool &= waiter.freed
        if pool and (wait := waiter.nominated_at + _OVER_BUDGET_GAP - self._state.clock()) > 0:
            self._room.schedule(waiter, wait)
            return 0
        return pool

    def _nominate(self, waiter: Waiter, pool: int) -> _Write:
        state, sets, pod = self._state, self._room.sets, waiter.pod
        names = sets.names(pool & waiter.freed or pool)
        if (held := state.cache.holds.get(pod.uid)) and sets.bit(held.node) & pool:
            names = {held.node}
        self._nominees = {node: uid for node, uid in self._nominees.items() if uid in self._room.waiters}
        unclaimed = names - {node for node, uid in self._nominees.items() if uid != pod.uid}
        node = best_node(state.cache, pod, unclaimed or names, state.settings.scoring)
        self._nominees[node] = pod.uid
        waiter.nominee, waiter.nominated_at = node, state.clock()
        waiter.nominations += 1
        waiter.freed &= ~sets.bit(node)
        waiter.needs_wake = waiter.answered = False
        self._room.schedule(waiter, _STICK_CHECK)
        return _Write("Nominate", node)
