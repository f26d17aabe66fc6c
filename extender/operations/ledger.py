"""The one record of the steps that movers are taking. It is written with compare-and-swap.

A step counts from the moment that it is claimed here, so two processes never spend one spare pod.
"""

import uuid
from collections.abc import Collection, Iterable
from typing import Any, Protocol

import msgspec
from msgspec import Struct

from extender.model.errors import ApiError
from extender.model.moves import Claims, short_id
from extender.model.objects import Pod

LEASE_GROUP = "coordination.k8s.io"
LEASE_NAMESPACE = "kube-system"
LEASE_NAME = "affinity-extender-drain"
CLAIM_LASTS = 60  # Seconds. By then, any mover whose watch is in touch has seen the step itself.
_LEASES = f"/apis/{LEASE_GROUP}/v1/namespaces/{LEASE_NAMESPACE}/leases"
_ANNOTATION = "affinity-extender/claims"
_TRIES = 5


class _Calls(Protocol):
    def call(self, method: str, path: str, body: dict[str, Any] | None = None) -> Any: ...


class _Entry(Struct, omit_defaults=True):
    by: str
    at: int
    evict: list[str] = []
    release: list[str] = []


class Ledger:
    def __init__(self, api: _Calls) -> None:
        self._api = api
        self._identity = uuid.uuid4().hex[:8]
        self._version: str | None = None
        self._entries: list[_Entry] = []

    def read(self, now: int) -> Claims:
        try:
            metadata = self._api.call("GET", f"{_LEASES}/{LEASE_NAME}")["metadata"]
        except ApiError as error:
            if error.status != 404:
                raise
            metadata = {}
        try:
            entries = msgspec.json.decode(
                metadata.get("annotations", {}).get(_ANNOTATION, "[]"), type=list[_Entry]
            )
        except msgspec.DecodeError as error:
            raise ApiError(
                0, f"the Lease {LEASE_NAMESPACE}/{LEASE_NAME} cannot be read, so delete it: {error}"
            ) from None
        self._version = metadata.get("resourceVersion")
        self._entries = [entry for entry in entries if now <= entry.at + CLAIM_LASTS]
        evictions = frozenset(pod for entry in self._entries for pod in entry.evict)
        return Claims(evictions, frozenset(pod for entry in self._entries for pod in entry.release))

    def _write(self, entries: list[_Entry]) -> bool:
        metadata = {"name": LEASE_NAME, "annotations": {_ANNOTATION: msgspec.json.encode(entries).decode()}}
        try:
            if self._version is None:
                self._api.call("POST", _LEASES, {"metadata": metadata})
            else:
                lease = {"metadata": metadata | {"resourceVersion": self._version}}
                self._api.call("PUT", f"{_LEASES}/{LEASE_NAME}", lease)
        except ApiError as error:
            if error.status in (404, 409):
                return False
            raise
        return True

    def claim(self, evictions: Iterable[Pod], releases: Iterable[Pod], now: int) -> bool:
        """False if anyone has written since the last read. The steps must then be decided again."""
        entry = _Entry(self._identity, now, list(map(short_id, evictions)), list(map(short_id, releases)))
        return self._write([*self._entries, entry])

    def withdraw(self, pods: Collection[Pod], now: int) -> None:
        """For steps of ours that were certainly not taken. A claim that cannot be withdrawn lapses."""
        withdrawn = set(map(short_id, pods))
        for _ in range(_TRIES if pods else 0):
            self.read(now)
            for entry in self._entries:
                if entry.by == self._identity:
                    entry.evict = [pod for pod in entry.evict if pod not in withdrawn]
                    entry.release = [pod for pod in entry.release if pod not in withdrawn]
            if self._write([entry for entry in self._entries if entry.evict or entry.release]):
                return
