"""Since when each pod has been asked for. The replicas share it, so it outlasts any one of them."""

import threading
from collections.abc import Iterable, Set
from typing import NamedTuple

from extender.kube.api import Api
from extender.model.moves import short_id
from extender.model.objects import Pod
from extender.operations.shared_record import SharedRecord

LEASE_NAME = "affinity-extender-guard"
_FORGOTTEN_AFTER = 180  # Seconds with no request. The next one then starts the patience anew.
_STEP = 5  # The last request's time is kept only to this, so that most requests cause no write.
_MOST_SHARED = 5000  # They must fit in one annotation. The oldest come first.


class _Hold(NamedTuple):
    since: int
    last: int
    pod: str


class Holds:
    def __init__(self, api: Api) -> None:
        self._record = SharedRecord(api, LEASE_NAME, "affinity-extender/holds", _Hold)
        self._holds: dict[str, _Hold] = {}
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._holds)

    def _merge(self, hold: _Hold) -> _Hold:
        known = self._holds.get(hold.pod)
        if known:
            hold = _Hold(min(known.since, hold.since), max(known.last, hold.last), hold.pod)
        self._holds[hold.pod] = hold
        return hold

    def ask(self, pod: Pod, now: int) -> int:
        """Notes a request, and returns the time of the first."""
        with self._lock:
            return self._merge(_Hold(now, now - now % _STEP, short_id(pod))).since

    def last_asked(self, pod: Pod) -> int:
        hold = self._holds.get(short_id(pod))
        return hold.last if hold else 0

    def keep_only(self, draining: Set[str], now: int, shared: Iterable[_Hold] = ()) -> list[_Hold]:
        """`draining` has the pods on nodes that are being drained."""
        with self._lock:
            for hold in shared:
                if now < hold.last + _FORGOTTEN_AFTER:
                    self._merge(hold)
            self._holds = {
                pod: hold
                for pod, hold in self._holds.items()
                if pod in draining and now < hold.last + _FORGOTTEN_AFTER
            }
            return sorted(self._holds.values())

    def share(self, draining: Set[str], now: int) -> None:
        """A write that another replica's has beaten is made up for next time."""
        if not (draining or self._holds):
            return
        shared = self._record.read()
        entries = self.keep_only(draining, now, shared)[:_MOST_SHARED]
        if entries != shared:
            self._record.write(entries)
