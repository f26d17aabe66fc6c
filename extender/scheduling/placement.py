"""A pod's placement.

    Pending --filter passes--> Offered --bind re-check passes--> Reserved --informer shows it--> Bound
       ^                          |                                  |                             |
       +------------------------- reset(), which records the reason and the state it left ---------+

Nothing here locks or does I/O: callers hold the lock.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, StrEnum, auto

from cachetools import LRUCache

from extender.cache.cluster import Cache
from extender.engine.checks import interact
from extender.model.objects import Pod
from extender.telemetry.logs import fields
from extender.telemetry.metrics import Metrics

log = logging.getLogger(__name__)

OFFER_LIFETIME = 30.0
_REMEMBERED = 10_000


class Why(StrEnum):
    OFFER_EXPIRED = auto()
    REFUSED_AGAIN = auto()
    BIND_REFUSED = auto()
    BIND_FAILED = auto()
    POD_GONE = auto()


class Outcome(Enum):
    IN_FLIGHT = auto()
    UNKNOWN = auto()
    ACCEPTED = auto()


@dataclass(slots=True)
class Offer:
    pod: Pod
    at: float


@dataclass(slots=True)
class Reservation:
    pod: Pod
    node: str
    at: float
    outcome: Outcome = Outcome.IN_FLIGHT
    checked_at: float = 0.0


@dataclass(slots=True, frozen=True)
class Reset:
    pod: Pod
    reason: Why
    previously: str
    at: float


class Placements:
    def __init__(
        self, cache: Cache, clock: Callable[[], float], metrics: Metrics, offer_ended: Callable[[], None]
    ) -> None:
        self.offers: dict[str, Offer] = {}  # Oldest first.
        self.reservations: dict[str, Reservation] = {}
        self.resets: LRUCache[str, Reset] = LRUCache(_REMEMBERED)
        self._cache = cache
        self._clock = clock
        self._metrics = metrics
        self._offer_ended = offer_ended
        for reason in Why:
            metrics.resets.labels(reason)

    def state(self, uid: str) -> str:
        if uid in self.reservations:
            return f"Reserved on {self.reservations[uid].node}"
        if (pod := self._cache.pods.get(uid)) and pod.node:
            return f"Bound on {pod.node}"
        return "Offered" if uid in self.offers else "Pending"

    def newest(self, uid: str) -> Pod | None:
        """The pod as filter last saw it, unless the informer has a later version."""
        record = self.offers.get(uid) or self.resets.get(uid)
        cached = self._cache.pods.get(uid)
        if record is None or (isinstance(record, Reset) and record.reason is Why.POD_GONE):
            return cached
        return cached if cached and cached.version > record.pod.version > 0 else record.pod

    def offer(self, pod: Pod) -> None:
        if (known := self._cache.pods.get(pod.uid)) and known.node:
            return
        self.offers.pop(pod.uid, None)
        self.offers[pod.uid] = Offer(pod, self._clock())

    def barrier(self, pod: Pod, bind_wait: float) -> float:
        """How long from now the pod may still wait for the binds of pods that it interacts with."""
        now = self._clock()
        for offer in reversed(self.offers.values()):
            if offer.at + bind_wait <= now:
                break
            if offer.pod.uid != pod.uid and interact(self._cache, pod, offer.pod):
                return offer.at + bind_wait - now
        return 0.0

    def reserve(self, pod: Pod, node: str) -> Reservation:
        reservation = self.reservations[pod.uid] = Reservation(pod, node, self._clock())
        self._cache.reserve(pod, node)
        self._end_offer(pod.uid)
        return reservation

    def shown_bound(self, uid: str) -> None:
        self.reservations.pop(uid, None)
        self._end_offer(uid)

    def reset(self, uid: str, reason: Why, detail: str = "") -> None:
        """Back to Pending from any state, with nothing left that could block another pod."""
        previously = self.state(uid)
        if previously == "Pending" or (previously.startswith("Bound") and reason is not Why.POD_GONE):
            return
        record = self.reservations.pop(uid, None) or self.offers.get(uid)
        pod = record.pod if record else self._cache.pods[uid]
        self._end_offer(uid)
        if reason is Why.POD_GONE:
            self._cache.remove_pod(uid)
        else:
            self._cache.release(uid)
        self.resets[uid] = Reset(pod, reason, previously, self._clock())
        self._metrics.resets.labels(reason).inc()
        message = f"Reset ({detail or reason}). Previously: {previously}"
        log.info("%s", message, extra=fields(pod=str(pod), uid=uid, reason=str(reason)))

    def expire_offers(self) -> None:
        deadline = self._clock() - OFFER_LIFETIME
        while (oldest := next(iter(self.offers.values()), None)) and oldest.at <= deadline:
            self.reset(oldest.pod.uid, Why.OFFER_EXPIRED)
            self._end_offer(oldest.pod.uid)

    def _end_offer(self, uid: str) -> None:
        if self.offers.pop(uid, None):
            self._offer_ended()
