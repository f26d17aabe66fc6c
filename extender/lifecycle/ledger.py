"""Every victim, whoever removes it, from the decision until the cache shows it leaving."""

from collections.abc import Iterable, Sequence

from extender.cache.cluster import Cache
from extender.engine.budgets import Allowance
from extender.model.budgets import Budget


class Ledger:
    """A budget's status lags behind deletions, so two preemptors could otherwise spend it twice."""

    def __init__(self, cache: Cache, max_staleness: float) -> None:
        # A removal that has not shown by then, to a cache that is still trusted, was never made.
        self.lifetime = 30 + max_staleness
        self._cache = cache
        self._expiry: dict[str, float] = {}

    def charge(self, uids: Iterable[str], now: float) -> None:
        self._expiry.update(dict.fromkeys(uids, now + self.lifetime))

    def refund(self, uids: Iterable[str]) -> None:
        for uid in uids:
            self._expiry.pop(uid, None)

    def going(self) -> Iterable[str]:
        return self._expiry.keys()

    def allowance(self, budgets: Sequence[Budget]) -> Allowance:
        return Allowance(self._cache, budgets, self._expiry)

    def expire(self, now: float) -> None:
        pods = self._cache.pods
        self.refund(
            [
                uid
                for uid, at in self._expiry.items()
                if at <= now or (uid in pods and pods[uid].deletion_timestamp)
            ]
        )
