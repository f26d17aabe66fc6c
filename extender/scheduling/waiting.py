"""The pods that we refused, and which of them a change in the cache concerns.

Nothing here locks or does I/O: callers hold the lock.
"""

import heapq
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from math import inf

from msgspec.structs import replace

from extender.cache.cluster import Cache, Listener
from extender.cache.selection_index import SelectionIndex
from extender.engine.filtering import Verdict, judge
from extender.model.objects import Node, NodeConstraints, Pod
from extender.model.selectors import Labels
from extender.model.terms import Term
from extender.scheduling.node_sets import NodeSets

MAX_WAITING = 20_000
NOMINATION_BUDGET = 20
FORGET_AFTER = 15 * 60.0  # kube-scheduler retries every five minutes, so by then it has stopped asking us.
SETTLE = 0.1  # Lets the scheduler's own status write land first, and lets a run of changes end.
_SAMPLED_FROM = 100


@dataclass(slots=True, eq=False)
class Waiter:
    """The integers are sets of nodes: see NodeSets."""

    pod: Pod
    refused_at: float
    terms: frozenset[Term] = frozenset()  # A change can help only through one of these.
    allowed: int = 0  # At the last look. The scheduler has had its chance at them, sampling aside.
    offered: int = 0
    sampled: bool = False
    outdated: bool = False  # `allowed` may have changed.
    needs_wake: bool = False
    wake_at: float = inf  # Even if nothing has changed by then.
    answered: bool = True  # Nothing has been written since the last refusal.
    due: float = inf
    nominee: str = ""
    nominated_at: float = -inf
    nominations: int = 0
    tried: int = 0  # Nominated, and turned down.
    freed: int = 0  # Changed, or left by a pod, since.
    plans: int = 0  # Attempts at preemption, which back off.
    plan_after: float = -inf

    def asks_otherwise(self, pod: Pod) -> bool:
        """Whether this version of the pod could be allowed other nodes."""
        return not self.pod.same_rules(pod) or self.pod.constraints != pod.constraints

    def nomination_stands(self, pod: Pod) -> bool:
        return bool(self.nominee) and pod.nominated == self.nominee


class WaitingRoom(Listener):
    def __init__(self, cache: Cache, clock: Callable[[], float], something_due: Callable[[], None]) -> None:
        self.waiters: dict[str, Waiter] = {}  # Refused longest ago first.
        self.sets = NodeSets(cache.topology)
        self._cache = cache
        self._clock = clock
        self._something_due = something_due
        self._by_term: dict[Term, set[Waiter]] = {}
        self._terms: SelectionIndex[Term] = SelectionIndex()
        self._unsampled: set[Waiter] = set()  # Those with allowed nodes that sampling may be hiding.
        self._agenda: list[tuple[float, str]] = []

    def refused(self, pod: Pod, offered: Iterable[str], verdict: Verdict) -> None:
        """Every offered node was refused. Saying so again, with nothing changed, is cheap."""
        if self._is_bound(pod.uid):
            return
        waiter = self._enter(pod)
        waiter.offered = self.sets.mask(offered)
        waiter.sampled = waiter.offered.bit_count() >= _SAMPLED_FROM
        waiter.tried |= self._turned_down(waiter, pod)
        if (
            waiter.outdated
            or waiter.allowed & waiter.offered
            or not waiter.terms.issuperset(check.term for check in verdict.checks)
        ):
            self.look(waiter)
        self._track(waiter)
        waiter.needs_wake, waiter.answered = False, True
        self.schedule(waiter, SETTLE)

    def _turned_down(self, waiter: Waiter, pod: Pod) -> int:
        return self.sets.bit(waiter.nominee) if waiter.nomination_stands(pod) else 0

    def retry_instead(self, pod: Pod, full: Iterable[str]) -> bool:
        """The scheduler would preempt on the `full` nodes. True if the pod may get a place with no victims:
        a wake-up or a nomination then follows. Each uses a chance up, so preemption is only put off."""
        if (waiter := self.waiters.get(pod.uid)) is None:
            return False
        if waiter.outdated:
            self.look(waiter)
        no_room = self.sets.mask(full)
        opened = waiter.allowed & waiter.offered & ~no_room  # Since filter refused them.
        tried = waiter.tried | no_room | self._turned_down(waiter, pod)
        hidden = waiter.sampled and waiter.nominations < NOMINATION_BUDGET and waiter.allowed & ~tried
        if not (opened or hidden):
            return False
        waiter.offered &= ~waiter.allowed
        waiter.tried, waiter.needs_wake, waiter.answered = tried, True, True
        self.schedule(waiter, SETTLE)
        return True

    def dropped(self, pod: Pod) -> None:
        """The scheduler found no room, and we turned down its victims. Filter may never have been asked."""
        if pod.uid not in self.waiters:
            self.look(waiter := self._enter(pod))
            waiter.needs_wake = False

    def wake_in(self, pod: Pod, delay: float) -> None:
        self.dropped(pod)
        waiter = self.waiters[pod.uid]
        waiter.wake_at = self._clock() + delay
        self.schedule(waiter, delay)

    def adopt(self, pod: Pod) -> None:
        """For a pod refused before we started: it is woken if any node is allowed by now."""
        self.schedule(self._enter(pod), 0)

    def _is_bound(self, uid: str) -> bool:
        """A reserved pod may yet come back: the scheduler retries one whose bind got no answer."""
        known = self._cache.pods.get(uid)
        return known is not None and bool(known.node) and uid not in self._cache.reserved

    def _enter(self, pod: Pod) -> Waiter:
        waiter = self.waiters.pop(pod.uid, None) or Waiter(pod, 0, outdated=True)
        waiter.outdated |= waiter.asks_otherwise(pod)
        waiter.pod, waiter.refused_at = pod, self._clock()
        self.waiters[pod.uid] = waiter
        if (known := self._cache.pods.get(pod.uid)) and known.version > pod.version > 0:
            self._own_change(waiter, known)
        if len(self.waiters) > MAX_WAITING:
            self.forget(next(iter(self.waiters)))
        return waiter

    def _own_change(self, waiter: Waiter, pod: Pod) -> None:
        changed = waiter.asks_otherwise(pod)
        waiter.pod = replace(pod, node="")  # The cache's version may be reserved.
        if changed:
            self._concerns([waiter])

    def look(self, waiter: Waiter) -> None:
        """Judges every node, and notes whether one has become allowed."""
        pod = waiter.pod = self._cache.admitted(waiter.pod)
        verdict = judge(self._cache, pod, self._cache.topology.nodes)
        allowed = (
            self.sets.mask(verdict.allowed) & self.sets.eligible(pod.constraints) if verdict.allowed else 0
        )
        waiter.needs_wake = bool(allowed if waiter.needs_wake else allowed & ~waiter.allowed)
        waiter.allowed, waiter.outdated = allowed, False
        self._register(waiter, frozenset(check.term for check in verdict.checks))
        self._track(waiter)

    def _track(self, waiter: Waiter) -> None:
        if waiter.sampled and waiter.allowed:
            self._unsampled.add(waiter)
        else:
            self._unsampled.discard(waiter)

    def _register(self, waiter: Waiter, terms: frozenset[Term]) -> None:
        for term in waiter.terms - terms:
            self._by_term[term].remove(waiter)
            if not self._by_term[term]:
                del self._by_term[term]
                self._terms.remove(term)
        for term in terms - waiter.terms:
            if term not in self._by_term:
                self._by_term[term] = set()
                self._terms.add(term, term.selection)
            self._by_term[term].add(waiter)
        waiter.terms = terms

    def forget(self, uid: str) -> None:
        if waiter := self.waiters.pop(uid, None):
            self._register(waiter, frozenset())
            self._unsampled.discard(waiter)

    def forget_old(self) -> None:
        deadline = self._clock() - FORGET_AFTER
        while (oldest := next(iter(self.waiters.values()), None)) and oldest.refused_at <= deadline:
            self.forget(oldest.pod.uid)
        if len(self._agenda) > 2 * MAX_WAITING:
            self._agenda = sorted((each.due, uid) for uid, each in self.waiters.items() if each.due < inf)

    def schedule(self, waiter: Waiter, delay: float) -> None:
        due = self._clock() + delay
        if due < waiter.due:
            waiter.due = due
            heapq.heappush(self._agenda, (due, waiter.pod.uid))
            if self._agenda[0][0] == due:
                self._something_due()

    def next_due(self) -> Waiter | float:
        """A waiter whose time has come, or else how long until one's does."""
        while self._agenda:
            due, uid = self._agenda[0]
            if (delay := due - self._clock()) > 0:
                return delay
            heapq.heappop(self._agenda)
            if (waiter := self.waiters.get(uid)) and waiter.due == due:
                waiter.due = inf
                return waiter
        return inf

    def _concerns(self, waiters: Iterable[Waiter]) -> None:
        for waiter in waiters:
            if not waiter.outdated or waiter.due == inf:
                waiter.outdated = True
                self.schedule(waiter, SETTLE)

    def _free(self, bit: int) -> None:
        for waiter in self._unsampled:
            if waiter.allowed & bit:
                waiter.tried &= ~bit
                waiter.freed |= bit
                self.schedule(waiter, SETTLE)

    def pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if not self.waiters:
            return
        if new and (waiter := self.waiters.get(new.uid)):
            if self._is_bound(new.uid):
                self.forget(new.uid)
            elif new.version >= waiter.pod.version:
                self._own_change(waiter, new)
        if old and new and (old.node, old.nominated) == (new.node, new.nominated) and old.same_rules(new):
            return
        if old and old.node and not (new and new.node == old.node):
            self._free(self.sets.bit(old.node))
        left = old is not None and bool(old.node or old.nominated)
        for term in old.terms if old and left else ():
            self._concerns(self._by_term.get(term, ()))
        for pod in filter(None, (old, new)):
            for term in self._terms.candidates(pod):
                # An arrival helps only as a partner, or by raising the total that a share is taken of.
                helps = left or term.percent or (not term.anti and pod.node)
                if helps and self._cache.selects(term.selection, pod):
                    self._concerns(self._by_term[term])

    def node_changed(self, old: Node | None, new: Node | None) -> None:
        node = new or old
        assert node is not None
        bit = self.sets.changed(node.name)
        if old is None or new is None:
            for waiter in self.waiters.values():
                waiter.allowed &= ~bit
                waiter.offered &= ~bit
                waiter.tried &= ~bit
        self._free(bit)
        if old is None or new is None or (old.taints, old.cordoned) != (new.taints, new.cordoned):
            self._concerns(self.waiters.values())
        elif keys := {key for key, _ in old.labels.items() ^ new.labels.items()}:
            self._concerns(each for each in self.waiters.values() if _reads(each.pod.constraints, keys))
            self._concerns_terms(lambda term: term.topology_key in keys)

    def namespace_changed(self, name: str, old: Labels, new: Labels) -> None:
        self._concerns_terms(lambda term: term.selection.coverage_differs(name, old, new))

    def policy_changed(self) -> None:
        self._concerns(self.waiters.values())

    def _concerns_terms(self, affected: Callable[[Term], bool]) -> None:
        for term, waiters in self._by_term.items():
            if affected(term):
                self._concerns(waiters)


def _reads(constraints: NodeConstraints, keys: set[str]) -> bool:
    selectors = [constraints.node_selector, *(term.labels for term in constraints.node_affinity or ())]
    return any(each.key in keys for selector in selectors for each in selector.requirements)
