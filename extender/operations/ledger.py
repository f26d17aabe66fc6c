"""The one record of the steps that movers are taking.

A step counts from the moment that it is claimed here, so two processes never spend one spare pod.
"""

import uuid
from collections.abc import Collection

from msgspec import Struct

from extender.kube.api import Api
from extender.model.moves import GUARD, Claims, short_id
from extender.model.objects import Pod
from extender.operations.shared_record import SharedRecord
from extender.simulator.mover.goal import Decision, Step

LEASE_NAME = "affinity-extender-drain"
CLAIM_LASTS = 60  # Seconds. By then, any mover whose watch is in touch has seen the step itself.
_TRIES = 5


class _Entry(Struct, omit_defaults=True):
    by: str
    at: int
    evict: list[str] = []
    release: list[str] = []


class Ledger:
    """All the guard's replicas have one identity. Each run of a command has its own."""

    def __init__(self, api: Api, identity: str = "") -> None:
        self._record = SharedRecord(api, LEASE_NAME, "affinity-extender/claims", _Entry)
        self._identity = identity or uuid.uuid4().hex[:8]
        self._entries: list[_Entry] = []

    def read(self, now: int) -> Claims:
        entries = [entry for entry in self._record.read() if now <= entry.at + CLAIM_LASTS]
        self._entries = entries
        return Claims(
            frozenset(pod for entry in entries for pod in entry.evict),
            frozenset(pod for entry in entries for pod in entry.release),
            frozenset(pod for entry in entries if entry.by != GUARD for pod in entry.evict),
        )

    def claim(self, steps: Collection[Decision], now: int) -> bool:
        """False if anyone has written since the last read. The steps must then be decided again."""
        evictions = [short_id(each.pod) for each in steps if each.step is Step.EVICT]
        releases = [short_id(each.pod) for each in steps if each.step is Step.RELEASE]
        entry = _Entry(self._identity, now, evictions, releases)
        return self._record.write([*self._without({*evictions, *releases}), entry])

    def _without(self, pods: set[str]) -> list[_Entry]:
        """The entries that were last read, but for our own claims of these pods."""
        for entry in self._entries:
            if entry.by == self._identity and not pods.isdisjoint(entry.evict + entry.release):
                entry.evict = [pod for pod in entry.evict if pod not in pods]
                entry.release = [pod for pod in entry.release if pod not in pods]
        return [entry for entry in self._entries if entry.evict or entry.release]

    def withdraw(self, pods: Collection[Pod], now: int) -> None:
        """For steps of ours that were certainly not taken. A claim that cannot be withdrawn lapses."""
        if not pods:
            return
        for _ in range(_TRIES):
            self.read(now)
            if self._record.write(self._without(set(map(short_id, pods)))):
                return
