"""Whether the cache can be trusted. Probes read this without the lock, so it keeps only plain values."""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from math import inf

from extender.model.kinds import CORE

MIN_STALENESS = 2.0  # The shortest watch lasts a second, so a quiet one cannot be heard from any sooner.
# Shorter than a scheduler needs to give up its Lease, restart and win it back.
_IDLE_AFTER = 3.0
# A scheduler that has lost the API server stops within its Lease's 15 s, and retries a pod every 10 s.
_LEASE_DURATION = 15.0
_HANDOVER_WINDOW = 9.0  # Long enough for three liveness probes.


@dataclass(slots=True)
class Watch:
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
        self._turned_away = (-inf, -inf)  # The first and the last of a run of calls while not ready.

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
        silences = (now - watch.heard_at for resource, watch in self.watches.items() if resource in CORE)
        return max(self.lag(now), max(silences, default=0))

    def has_broken_watch(self) -> bool:
        """Whether one has failed since it was last heard from."""
        watches = (watch for resource, watch in self.watches.items() if resource in CORE)
        return any(watch.failed_at > watch.heard_at for watch in watches)

    def follows(self, resource: str, now: float) -> bool:
        watch = self.watches.get(resource)
        return watch is not None and watch.synced and now - watch.heard_at <= self.limit

    def not_ready(self, now: float) -> str:
        """Why the cache cannot be trusted, or ""."""
        for resource, watch in self.watches.items():
            if resource not in CORE:
                if not watch.synced and watch.failed_at == -inf:
                    return f"the cache is not synced yet: waiting for {resource}"
            elif not watch.synced:
                return f"the cache is not synced yet: waiting for {resource}"
            elif now - watch.heard_at > self.limit:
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
        first, last = self._turned_away
        self._turned_away = (first if now - last < _LEASE_DURATION else now, now)

    def should_hand_over(self, now: float) -> str:
        """Why another pair would do better, or "": our scheduler reaches the API server, and we do not."""
        first, last = self._turned_away
        if last - first < _LEASE_DURATION or now - last > _HANDOVER_WINDOW:
            return ""
        # The other pair has the same account, and a list that has not failed will end.
        if any(
            (resource in CORE and watch.status in (401, 403))
            or (watch.synced and watch.listing_at > max(watch.heard_at, watch.failed_at))
            for resource, watch in self.watches.items()
        ):
            return ""
        return self.not_ready(now)
