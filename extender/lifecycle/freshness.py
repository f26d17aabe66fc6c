"""Whether the cache can be trusted. Probes read this without the lock, so it keeps only plain values."""

from collections import deque
from collections.abc import Callable, Iterable
from math import inf

from msgspec import Struct

MIN_STALENESS = 2.0  # The shortest watch lasts a second, so a quiet one cannot be heard from any sooner.
# Shorter than a scheduler needs to give up its Lease, restart and win it back.
_IDLE_AFTER = 3.0
# A scheduler that has lost the API server stops within its Lease's 15 s, and retries a pod every 10 s.
_LEASE_DURATION = 15.0
_HANDOVER_WINDOW = 9.0  # Long enough for three liveness probes.


class Watch(Struct):
    heard_at: float
    synced: bool = False
    failed_at: float = -inf
    status: int = 0  # Of the last failure since it was heard from.
    version: int = 0
    listing_at: float = -inf  # When a page of a list last arrived.


class Freshness:
    """With no watches the cache is a snapshot, which is always fresh."""

    def __init__(
        self, resources: Iterable[str], max_staleness: float, oldest_accepted: Callable[[], float], now: float
    ) -> None:
        self.watches = {resource: Watch(now) for resource in resources}
        self.limit = max(max_staleness, MIN_STALENESS)
        self._oldest_accepted = oldest_accepted
        self._unseen: deque[tuple[int, float]] = deque()  # Our status writes, by version and time.
        self._oldest_unseen = inf
        self._caught_up_at = -inf
        # Of the latest run of calls that came while the cache was not ready.
        self._first_turned_away_at = -inf
        self._last_turned_away_at = -inf

    def wrote(self, version: int, now: float) -> None:
        if version > self.watches["pods"].version:
            self._unseen.append((version, now))
            self._oldest_unseen = self._unseen[0][1]

    def heard(self, resource: str, version: int, now: float) -> None:
        watch = self.watches[resource]
        watch.heard_at = now
        watch.version = version or watch.version
        watch.status = 0
        if resource == "pods" and self._unseen:
            while self._unseen and self._unseen[0][0] <= watch.version:
                self._unseen.popleft()
            self._oldest_unseen = self._unseen[0][1] if self._unseen else inf

    def lag(self, now: float) -> float:
        """The age of our oldest write that the pod watch has not shown."""
        return max(0.0, now - min(self._oldest_unseen, self._oldest_accepted()))

    def age(self, now: float) -> float:
        """How old the cache may be."""
        silences = (now - watch.heard_at for watch in self.watches.values())
        return max(self.lag(now), max(silences, default=0))

    def has_broken_watch(self) -> bool:
        """Whether one has failed since it was last heard from."""
        return any(watch.failed_at > watch.heard_at for watch in self.watches.values())

    def not_ready(self, now: float) -> str:
        """Why the cache cannot be trusted, or ""."""
        for resource, watch in self.watches.items():
            if watch.synced and now - watch.heard_at <= self.limit:
                continue
            if watch.status == 403:
                return f"the extender lacks the right to list and watch {resource}"
            if not watch.synced:
                return f"the cache is not synced yet: waiting for {resource}"
            return f"the cache is stale: the {resource} watch has been down for over --max-staleness"
        if self.watches and self.lag(now) > self.limit:
            return "the cache is stale: the pods watch is more than --max-staleness behind our own writes"
        return ""

    def caught_up(self, now: float) -> bool:
        """Whether we alone have been binding, with a watch that keeps up, since we last made sure."""
        since = self._caught_up_at
        return max(now - since, self.lag(now)) < _IDLE_AFTER and since > self.watches["pods"].failed_at

    def mark_caught_up(self, now: float) -> None:
        self._caught_up_at = now

    def turned_away(self, now: float) -> None:
        if now - self._last_turned_away_at >= _LEASE_DURATION:
            self._first_turned_away_at = now
        self._last_turned_away_at = now

    def should_hand_over(self, now: float) -> str:
        """Why another pair would do better, or "": our scheduler reaches the API server, and we do not."""
        if now - self._last_turned_away_at > _HANDOVER_WINDOW:
            return ""
        if self._last_turned_away_at - self._first_turned_away_at < _LEASE_DURATION:
            return ""
        for watch in self.watches.values():
            if watch.status in (401, 403):
                return ""  # The other pair has the same account.
            if watch.synced and watch.listing_at > max(watch.heard_at, watch.failed_at):
                return ""  # A list that has not failed will end.
        return self.not_ready(now)
