"""Preemption for conflicts that only we see, and for which kube-scheduler never evicts."""

import logging
import time
from queue import SimpleQueue

from extender.engine.victims import ENOUGH_PLANS, Plan, affordable, plan, suspects
from extender.kube.api import Api
from extender.kube.timestamps import timestamp
from extender.kube.transport import ApiError
from extender.model.objects import Budget, Pod
from extender.scheduling.holds import HOLD_LIFETIME, Holds
from extender.scheduling.preempt_verb import budgets_over
from extender.scheduling.state import State, Undecided
from extender.scheduling.waiting import Waiter
from extender.scheduling.writes import StatusWriter
from extender.telemetry.logs import fields

log = logging.getLogger(__name__)

_RETRY, _MAX_RETRY = 2.0, 60.0
# Only a recent refusal proves that our scheduler still leads, and that the offered nodes have room.
_FRESH = 20.0


class Evictor:
    def __init__(self, state: State, holds: Holds, api: Api, writer: StatusWriter) -> None:
        self._state = state
        self._holds = holds
        self._api = api
        self._writer = writer
        self._queue: SimpleQueue[Waiter] = SimpleQueue()
        self._queued: set[Waiter] = set()

    def consider(self, waiter: Waiter) -> None:
        """For a pod that nothing else can place. The caller holds the lock, so this only queues."""
        state, pod = self._state, waiter.pod
        if (
            state.settings.preemption == "off"
            or not (pod.may_preempt and waiter.offered)
            or pod.priority <= min(state.cache.priorities, default=pod.priority)
            or waiter in self._queued
        ):
            return
        wait = waiter.plan_after - state.clock()
        if wait <= 0 and self._holds.anyone_is_preempting(pod):
            wait = 1.0
        if wait > 0:
            state.waiting.schedule(waiter, wait)
            return
        self._queued.add(waiter)
        self._queue.put(waiter)

    def step(self) -> None:
        waiter, state = self._queue.get(), self._state
        try:
            again = self._preempt(waiter)
        except (ApiError, Undecided) as error:
            log.warning("Cannot preempt for %s now: %s", waiter.pod, error)
            again = True
        with state.lock:
            self._queued.discard(waiter)
            pause = min(_RETRY * 2 ** min(waiter.plans, 10), _MAX_RETRY)
            waiter.plans += 1
            waiter.plan_after = state.clock() + pause
            if again:
                state.waiting.schedule(waiter, pause)

    def _preempt(self, waiter: Waiter) -> bool:
        """True to look again later: no event that we watch says when a budget allows more."""
        state, pod = self._state, waiter.pod
        with state.lock:
            offered = state.waiting.sets.names(waiter.offered & state.waiting.sets.eligible(pod.constraints))
            found = self._suspects(pod, offered)
        budgets = budgets_over(state, found, self._api.budgets)
        within_budget, over_budget = [], False
        stuck_before = timestamp(-HOLD_LIFETIME)  # Such a blocker may never go, so another node is better.
        for node, uids in found.items():
            with state.lock:  # Once per node, so that filter gets its turns.
                each = plan(state.cache, pod, node, uids, budgets)
            time.sleep(0)
            if each is None or any(other.deletion_timestamp < stuck_before for other in each.leaving):
                continue
            if not affordable(each.victims, budgets):
                over_budget = True
                continue
            within_budget.append(each)
            if len(within_budget) == ENOUGH_PLANS:
                break
        if not within_budget:
            return over_budget
        best = min(within_budget, key=lambda each: each.cost)
        if not any(other.priority < pod.priority for other in best.victims + best.leaving):
            return True  # A node is clearing by itself, and the pod has no claim to it over its equals.
        if state.clock() - waiter.refused_at > _FRESH:
            if best.victims and waiter.answered:
                waiter.answered, waiter.plans = False, 0
                self._writer.stamp(pod, "Wake")
            return False
        if best.victims and self._writer.catch_up(pod).node:
            return False
        if confirmed := self._commit(waiter, best, budgets):
            self._evict(pod, confirmed)
        return confirmed is None

    def _suspects(self, pod: Pod, nodes: set[str]) -> dict[str, list[str]]:
        return suspects(
            self._state.cache, pod, nodes, whole_domain=self._state.settings.preemption == "domain"
        )

    def _commit(self, waiter: Waiter, chosen: Plan, budgets: list[Budget]) -> Plan | None:
        """Holds the place, if the plan is still needed and still right."""
        state = self._state
        with state.lock:
            state.require_ready()
            if state.waiting.waiters.get(waiter.pod.uid) is not waiter:
                return None
            if waiter.outdated:
                state.waiting.look(waiter)
            pod = waiter.pod
            if waiter.needs_wake or not waiter.answered or self._holds.anyone_is_preempting(pod):
                return None
            uids = self._suspects(pod, {chosen.node}).get(chosen.node, [])
            current = plan(state.cache, pod, chosen.node, uids, budgets)
            agreed = {each.uid for each in chosen.victims}
            if current is None or any(each.uid not in agreed for each in current.victims):
                return None
            self._holds.place(pod, current)
            return current

    def _evict(self, pod: Pod, chosen: Plan) -> None:
        writes = self._state.metrics.writes
        for victim in chosen.victims:
            try:
                self._api.evict(victim)
            except ApiError as error:
                writes.labels("eviction", "error").inc()
                if error.status in (404, 409):  # Gone already.
                    continue
                if error.certainly_not_applied and victim is chosen.victims[0]:
                    with self._state.lock:
                        self._holds.release(pod.uid)
                raise
            writes.labels("eviction", "ok").inc()
            log.info(
                "Evicted", extra=fields(pod=str(victim), uid=victim.uid, preemptor=str(pod), node=chosen.node)
            )
            # By UID, as kube-scheduler does: the victim's owner may not be allowed to see the other name.
            message = f"Preempted by pod {pod.uid} on node {chosen.node}, because of pod anti-affinity"
            try:
                self._api.record_event(victim, "Preempted", message)
            except ApiError as error:
                log.warning("Cannot record the eviction of %s (needs create on events): %s", victim, error)
