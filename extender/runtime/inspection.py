"""The reports, made from a serving extender's own cache without holding up its decisions."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from extender.cache.cluster import Cache
from extender.cache.replica import apply_changes, take_changes
from extender.engine.affinity.scoring import Scoring
from extender.kube.api import Api
from extender.lifecycle.context import Context
from extender.lifecycle.events import Undecided
from extender.lifecycle.records import Reset
from extender.model.objects import Pod
from extender.reports.explain import explain
from extender.reports.shapes import PodRef
from extender.reports.violations import Audit, audit, broken_rules
from extender.runtime.core import Runtime
from extender.telemetry.metrics import Metrics

AUDIT_EVERY = 15.0
_MAX_WAITING_LISTED = 1000
_ZONE = "topology.kubernetes.io/zone"


class NoSuchPod(Exception):
    def __init__(self, message: str, placement: dict[str, Any] | None) -> None:
        super().__init__(message)
        self.placement = placement


def _placement(context: Context, state: str, reset: Reset | None) -> dict[str, Any]:
    last = reset and {
        "reason": reset.reason,
        "previously": reset.previously,
        "secondsAgo": round(context.now - reset.at, 1),
    }
    return {"state": state, "lastReset": last}


def _look_up(context: Context, namespace: str, name: str) -> tuple[Pod, dict[str, Any]]:
    records = context.records
    filtered = (
        each.pod
        for each in records.by_uid.values()
        if (each.pod.name, each.pod.namespace) == (name, namespace)
    )
    if pod := context.cache.find(namespace, name) or next(filtered, None):
        return pod, _placement(context, records.describe(pod.uid), records.resets.get(pod.uid))
    resets = [
        each for each in records.resets.values() if (each.pod.name, each.pod.namespace) == (name, namespace)
    ]
    last = max(resets, key=lambda each: each.at, default=None)
    raise NoSuchPod(
        f"no unfinished pod {namespace}/{name} is known", _placement(context, "Gone", last) if last else None
    )


class Inspector:
    """Reports take turns on a replica of the cache, which is brought up to date between them."""

    def __init__(self, runtime: Runtime, scoring: Scoring, metrics: Metrics, api: Api | None) -> None:
        self._runtime, self._scoring, self._metrics, self._api = runtime, scoring, metrics, api
        self._replica = Cache()
        self._turn = threading.Lock()

    @contextmanager
    def _current(self) -> Iterator[Cache]:
        if reason := self._runtime.not_ready():
            raise Undecided(reason)
        with self._turn:
            apply_changes(self._replica, self._runtime.read(lambda context: take_changes(context.cache)))
            yield self._replica

    def explain(self, pod: Pod) -> dict[str, Any]:
        with self._current() as cache:
            return msgspec.structs.asdict(explain(cache, pod, self._scoring))

    def explain_named(self, namespace: str, name: str) -> dict[str, Any]:
        with self._current() as cache:
            pod, placement = self._runtime.read(lambda context: _look_up(context, namespace, name))
            return msgspec.structs.asdict(explain(cache, pod, self._scoring)) | {"placement": placement}

    def overview(self, key: str | None) -> dict[str, Any]:
        with self._current() as cache:
            topology = cache.topology
            keys = sorted(topology.label_keys())
            key = key or (_ZONE if _ZONE in keys else "")
            domain_of = topology.domain_of(key)
            nodes = [(name, domain_of.get(name), len(cache.by_node.get(name, ()))) for name in topology.nodes]
            waiting = cache.on_node("")
        return {
            "keys": keys,
            "key": key,
            "nodes": [{"name": name, "domain": domain, "pods": pods} for name, domain, pods in sorted(nodes)],
            "waitingCount": len(waiting),
            "waiting": [PodRef.of(pod) for pod in sorted(waiting, key=str)[:_MAX_WAITING_LISTED]],
        }

    def violations(self, *, namespace: str | None, preferred: bool) -> Audit:
        with self._current() as cache:
            return audit(cache, namespace=namespace, preferred=preferred)

    @contextmanager
    def _briefly(self) -> Iterator[None]:
        with self._current():
            yield
        time.sleep(0.02)

    def count_violations(self) -> None:
        """One round of the background audit, which sleeps for most of its length."""
        try:
            self._metrics.violations.set(sum(1 for _ in broken_rules(self._replica, self._briefly)))
        except Undecided:
            time.sleep(0.5)
        else:
            time.sleep(AUDIT_EVERY)
