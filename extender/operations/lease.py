"""One drain at a time in a cluster, as two could each take a workload's last spare pod."""

import threading
import time
import uuid
from contextlib import suppress
from typing import Any

from extender.model.errors import ApiError
from extender.operations.executor import Executor, Stop

LEASE_GROUP = "coordination.k8s.io"
LEASE_NAMESPACE = "kube-system"
LEASE_NAME = "affinity-extender-drain"
_LEASES = f"/apis/{LEASE_GROUP}/v1/namespaces/{LEASE_NAMESPACE}/leases"
_RENEW_EVERY = 2.0
_HELD_FOR = 6.0  # After a renewal was sent.
_LAPSES_AFTER = 12  # Of no change, by the clock of whoever waits, so that no two clocks are compared.
_POLL = 0.5


class DrainLease:
    def __init__(self, executor: Executor, patience: float) -> None:
        self._api = executor.api
        self._voice = executor.voice
        self._patience = patience or float("inf")
        self._identity = uuid.uuid4().hex
        self._renewed_at = float("-inf")
        self._is_lost = False
        self._ended = threading.Event()
        self._renewer = threading.Thread(target=self._keep_renewing, name="lease", daemon=True)

    def _read(self) -> dict[str, Any] | None:
        try:
            lease: dict[str, Any] = self._api.call("GET", f"{_LEASES}/{LEASE_NAME}")
        except ApiError as error:
            if error.status != 404:
                raise
            return None
        return lease

    def _write(self, seen: dict[str, Any] | None, holder: str) -> None:
        """It answers 409 if anyone has written since."""
        sent_at = time.monotonic()
        metadata = {"name": LEASE_NAME, "annotations": {"affinity-extender/renewal": uuid.uuid4().hex}}
        lease = {
            "metadata": metadata,
            "spec": {"holderIdentity": holder, "leaseDurationSeconds": _LAPSES_AFTER},
        }
        if seen is None:
            self._api.call("POST", _LEASES, lease)
        else:
            metadata["resourceVersion"] = seen["metadata"]["resourceVersion"]
            self._api.call("PUT", f"{_LEASES}/{LEASE_NAME}", lease)
        self._renewed_at = sent_at

    def _acquire(self) -> None:
        began = time.monotonic()
        last_seen = None
        changed_at = began
        while True:
            lease = self._read()
            is_free = lease is None or not lease["spec"].get("holderIdentity")
            if last_seen is None and not is_free:
                self._voice.say(
                    "Another drain is at work, or has just been killed. Waiting for its turn to end"
                )
            if lease != last_seen:
                last_seen = lease
                changed_at = time.monotonic()
                if changed_at > began + max(self._patience, _LAPSES_AFTER) and not is_free:
                    raise Stop("another drain is still at work (see --timeout). Nothing was changed")
            if is_free or time.monotonic() > changed_at + _LAPSES_AFTER:
                try:
                    return self._write(lease, self._identity)
                except ApiError as error:
                    if error.status != 409:
                        raise
            time.sleep(_POLL)

    def _pass_to(self, holder: str) -> None:
        with suppress(ApiError):
            lease = self._read()
            if lease and lease["spec"].get("holderIdentity") != self._identity:
                self._is_lost = True
            else:
                self._write(lease, holder)

    def _keep_renewing(self) -> None:
        while not self._is_lost and not self._ended.wait(_RENEW_EVERY):
            self._pass_to(self._identity)

    @property
    def is_lost(self) -> bool:
        return self._is_lost

    @property
    def is_held(self) -> bool:
        return not self._is_lost and time.monotonic() < self._renewed_at + _HELD_FOR

    def __enter__(self) -> "DrainLease":
        self._acquire()
        self._renewer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._renewer.join()
        self._pass_to("")
