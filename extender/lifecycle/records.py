"""The records. Every change of state goes through `move`, which keeps the cache and the indexes in step."""

import heapq
from collections.abc import Callable
from enum import StrEnum, auto
from math import inf
from typing import get_args

from cachetools import LRUCache
from msgspec import Struct
from msgspec.structs import replace

from extender.cache.cluster import Cache
from extender.lifecycle import states
from extender.lifecycle.effects import Effect, Log, Measure
from extender.lifecycle.states import Assumed, Offered, Pending, Record, Reserved, State
from extender.lifecycle.transitions import ALLOWED, IllegalMove, MoveCause, Transition
from extender.model.objects import Pod

_REMEMBERED = 10_000


class Why(StrEnum):
    OFFER_EXPIRED = auto()
    REFUSED_AGAIN = auto()
    BIND_REFUSED = auto()
    BIND_FAILED = auto()
    POD_GONE = auto()


class Reset(Struct, frozen=True):
    pod: Pod
    reason: Why
    previously: str
    at: float


class Records:
    def __init__(
        self,
        cache: Cache,
        emit: Callable[[Effect], None],
        moving: Callable[[Record, State], None],
    ) -> None:
        self.by_uid: dict[str, Record] = {}
        # Each of these is in the order in which the pods entered it.
        self.offered: dict[str, Record] = {}
        self.provisioning: dict[str, Record] = {}  # Those of `offered` for which volumes may be made.
        self.assumed: dict[str, Record] = {}
        self.reserved: dict[str, Record] = {}
        self.refused: dict[str, Record] = {}
        self.nominating: dict[str, Record] = {}  # Those of `refused` that have a nominee.
        self.preempting: dict[str, Record] = {}
        self.oldest_accepted = inf  # When the oldest bind that the informer has not shown was accepted.
        self.resets: LRUCache[str, Reset] = LRUCache(_REMEMBERED)
        self.gone: LRUCache[str, bool] = LRUCache(_REMEMBERED)
        self.suspect: LRUCache[str, bool] = LRUCache(_REMEMBERED)  # Their next bind is refused.
        self.taken: set[Transition] = set()
        self._accepted: dict[str, float] = {}
        self._cache = cache
        self._emit = emit
        self._moving = moving
        self._indexes: dict[type, tuple[dict[str, Record], ...]] = {
            Pending: (),
            Offered: (self.offered, self.provisioning),
            Assumed: (self.assumed,),
            **dict.fromkeys(get_args(Reserved), (self.reserved,)),
            **dict.fromkeys(get_args(states.Refused), (self.refused, self.nominating)),
            **dict.fromkeys(
                (states.Preempting, states.Evicting), (self.refused, self.nominating, self.preempting)
            ),
        }
        self._agenda: list[tuple[float, str]] = []

    def get(self, uid: str) -> Record | None:
        return self.by_uid.get(uid)

    def is_in(self, record: Record, state: State) -> bool:
        return record.state is state and self.by_uid.get(record.pod.uid) is record

    def open(self, pod: Pod) -> Record | None:
        """The record, with the newest version of the pod. None if the pod is bound, terminating or gone."""
        known = self._cache.pods.get(pod.uid)
        if pod.uid in self.gone or pod.deletion_timestamp:
            return None
        if known and (known.deletion_timestamp or (known.node and pod.uid not in self._cache.assumed)):
            return None
        if known and known.version > pod.version > 0:
            pod = replace(known, node="")
        record = self.by_uid.setdefault(pod.uid, Record(pod, Pending()))
        if record.search and not (record.pod.same_rules(pod) and record.pod.constraints == pod.constraints):
            record.search.outdated = True
        record.pod = pod
        return record

    def move(self, record: Record, state: State, cause: MoveCause, now: float) -> bool:
        """False if the table lacks the move. The record then stays as it is."""
        transition = ALLOWED.get((type(record.state), cause, type(state)))
        if transition is None:
            self._report_illegal(record, state, cause)
            return False
        self.taken.add(transition)
        uid = record.pod.uid
        self._moving(record, state)
        for index in self._indexes[type(record.state)]:
            index.pop(uid, None)
        for index in self._indexes[type(state)]:
            index[uid] = record
        if isinstance(state, Offered) and not state.provisioning:
            del self.provisioning[uid]
        if not record.nominee:
            self.nominating.pop(uid, None)
        record.state = state
        self._accepted.pop(uid, None)
        if isinstance(state, states.Accepted):
            self._accepted[uid] = state.at
        self.oldest_accepted = next(iter(self._accepted.values()), inf)
        self.place(record, now)
        return True

    def _report_illegal(self, record: Record, state: State, cause: MoveCause) -> None:
        self.suspect[record.pod.uid] = True
        error = IllegalMove(f"from {type(record.state).__name__} to {type(state).__name__} when {cause}")
        self._emit(Measure("illegal_moves", ()))
        self._emit(Log("error", "Illegal move", {"pod": str(record.pod), "uid": record.pod.uid}, error))

    def place(self, record: Record, now: float) -> None:
        """Makes the pod's place in the cache follow from its record, and drops a record that says nothing."""
        state = record.state
        cache = self._cache
        uid = record.pod.uid
        if record.hold and record.hold.expires <= now:
            record.hold = None
        if isinstance(state, Assumed | Reserved):
            cache.assume(record.pod, state.node)
            cache.unhold(uid)
        else:
            if record.hold:
                cache.hold(record.pod, record.hold.node)
            else:
                cache.unhold(uid)
            cache.forget(uid)
        if isinstance(state, Offered | Assumed):
            self.schedule(record, state.expires)
        if record.hold:
            self.schedule(record, record.hold.expires)
        if isinstance(state, Pending) and record.granted_until > now:
            self.schedule(record, record.granted_until)
        elif isinstance(state, Pending) and not record.hold:
            self.by_uid.pop(uid, None)

    def close(self, uid: str, now: float) -> None:
        """For a pod that needs no more decisions."""
        if record := self.by_uid.get(uid):
            record.hold = None
            record.granted_until = -inf
            self.move(record, Pending(), MoveCause.CLOSED, now)

    def describe(self, uid: str) -> str:
        """In the words of the HTTP interface."""
        state = self.by_uid[uid].state if uid in self.by_uid else None
        if isinstance(state, Assumed | Reserved):
            return f"{'Assumed' if isinstance(state, Assumed) else 'Reserved'} on {state.node}"
        pod = self._cache.pods.get(uid)
        if pod and pod.node:
            return f"Bound on {pod.node}"
        return "Offered" if isinstance(state, Offered) else "Pending"

    def note_reset(self, pod: Pod, reason: Why, now: float, detail: object = "") -> None:
        """Call it before the move, as it records the state that is left."""
        previously = self.describe(pod.uid)
        self.resets[pod.uid] = Reset(pod, reason, previously, now)
        self._emit(Measure("resets", (reason,)))
        about: dict[str, object] = {"pod": str(pod), "uid": pod.uid, "reason": str(reason)}
        self._emit(Log("info", f"Reset ({detail or reason}). Previously: {previously}", about))

    def reset(self, record: Record, reason: Why, cause: MoveCause, now: float, detail: object = "") -> None:
        self.note_reset(record.pod, reason, now, detail)
        self.move(record, Pending(), cause, now)

    def schedule(self, record: Record, due: float) -> None:
        """The record is looked at then, or earlier. Whoever looks at it schedules it again."""
        if due < record.due:
            record.due = due
            heapq.heappush(self._agenda, (due, record.pod.uid))
            if len(self._agenda) > 4 * len(self.by_uid) + 1000:
                self._agenda = sorted(
                    (record.due, uid) for uid, record in self.by_uid.items() if record.due < inf
                )

    def next_due(self, now: float) -> Record | None:
        while self._agenda and self._agenda[0][0] <= now:
            due, uid = heapq.heappop(self._agenda)
            record = self.by_uid.get(uid)
            if record and record.due == due:
                record.due = inf
                return record
        return None
