"""What the request threads, the informers and the background loops share, and the one lock over it."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, Protocol

from extender.cache.cluster import Cache
from extender.engine.scoring import Scoring
from extender.model.objects import DEFAULT_SCHEDULER
from extender.scheduling.placement import Placements
from extender.scheduling.waiting import WaitingRoom
from extender.telemetry.metrics import Metrics

DEFAULT_SCHEDULER_NAMES = ("affinity-scheduler", DEFAULT_SCHEDULER)


class Undecided(Exception):
    """We cannot know, or may not act. The scheduler is told why, and retries."""


@dataclass(frozen=True)
class Settings:
    bind_wait: float = 0.25
    scoring: Scoring = field(default_factory=Scoring)
    preemption: Literal["off", "node", "domain"] = "off"
    scheduler_names: tuple[str, ...] = DEFAULT_SCHEDULER_NAMES


class Watch(Protocol):
    resource: str
    synced: bool
    failed_at: float

    @property
    def stale(self) -> bool: ...

    @property
    def version(self) -> int: ...


class State:
    """`lock` is held only for work in memory. With no watches, the cache is a snapshot."""

    def __init__(self, cache: Cache, settings: Settings, clock: Callable[[], float] = time.monotonic) -> None:
        self.cache = cache
        self.settings = settings
        self.clock = clock
        self.metrics = Metrics()
        self.lock = threading.Lock()
        self.offer_ended = threading.Condition(self.lock)
        self.watch_progressed = threading.Condition(self.lock)
        self.waiter_due = threading.Condition(self.lock)
        self.placements = Placements(cache, clock, self.metrics, self.offer_ended.notify_all)
        self.waiting = cache.listener = WaitingRoom(cache, clock, self.waiter_due.notify)
        self.watches: dict[str, Watch] = {}
        self.schedulers = set(settings.scheduler_names)
        self._export()

    def not_ready(self) -> str:
        """Why the cache cannot be trusted, or "". Needs no lock, so probes never wait for one."""
        for watch in self.watches.values():
            if not watch.synced:
                return f"the cache is not synced yet: waiting for {watch.resource}"
            if watch.stale:
                return (
                    f"the cache is stale: the {watch.resource} watch has been down for over --max-staleness"
                )
        return ""

    def require_ready(self) -> None:
        if reason := self.not_ready():
            raise Undecided(reason)

    def _export(self) -> None:
        metrics, cache, reservations = self.metrics, self.cache, self.placements.reservations
        metrics.ready.set_function(lambda: not self.not_ready())
        metrics.reservations.set_function(reservations.__len__)
        metrics.waiting.set_function(self.waiting.waiters.__len__)
        metrics.holds.set_function(cache.holds.__len__)
        metrics.oldest_reservation.set_function(
            lambda: max((self.clock() - each.at for each in reservations.copy().values()), default=0)
        )
        for kind, held in (
            ("pods", cache.pods),
            ("nodes", cache.topology.nodes),
            ("namespaces", cache.namespaces),
            ("terms", cache.owners),
            ("tallies", cache.tallies),
        ):
            metrics.cache_objects.labels(kind).set_function(held.__len__)
