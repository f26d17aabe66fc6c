"""Every victim, whoever removes it, from the decision until the cache shows it leaving."""

from collections.abc import Iterable, Sequence

from extender.cache.cluster import Cache
from extender.engine.budgets import Allowance
from extender.model.budgets import Budget


class VictimLedger:
    """A budget's status lags behind deletions, so two preemptors could otherwise spend it twice."""

    def __init__(self, cache: Cache, max_staleness: float) -> None:
        # A removal that has not shown by then, to a cache that is still trusted, was never made.
        self.lifetime = 30 + max_staleness
        self._cache = cache
        # When each victim was charged. Preemptors can share a victim, and each has its own charge.
        self._charges: dict[str, list[float]] = {}

    def charge(self, uids: Iterable[str], now: float) -> None:
        for uid in uids:
            self._charges.setdefault(uid, []).append(now)

    def refund(self, uids: Iterable[str], charged_at: float) -> None:
        for uid in uids:
            charges = self._charges.get(uid, [])
            if charged_at in charges:
                charges.remove(charged_at)
                if not charges:
                    del self._charges[uid]

    def going(self) -> Iterable[str]:
        return self._charges.keys()

    def allowance(self, budgets: Sequence[Budget]) -> Allowance:
        return Allowance(self._cache, budgets, self._charges)

    def expire(self, now: float) -> None:
        for uid, charges in list(self._charges.items()):
            pod = self._cache.pods.get(uid)
            if charges[-1] + self.lifetime <= now or (pod and pod.deletion_timestamp):
                del self._charges[uid]
