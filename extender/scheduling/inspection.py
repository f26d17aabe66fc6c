"""The reports, made from a serving extender's own cache without holding up its decisions."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from extender.model.objects import Pod
from extender.reports.explain import explain
from extender.reports.shapes import PodRef
from extender.reports.violations import Audit, audit, broken_rules
from extender.scheduling.placement import Reset
from extender.scheduling.state import State

AUDIT_EVERY = 15.0
_MAX_WAITING_LISTED = 1000
_ZONE = "topology.kubernetes.io/zone"


class NoSuchPod(Exception):
    def __init__(self, message: str, placement: dict[str, Any] | None) -> None:
        super().__init__(message)
        self.placement = placement


class Inspector:
    def __init__(self, state: State) -> None:
        self._state = state

    def explain(self, pod: Pod) -> dict[str, Any]:
        state = self._state
        state.require_ready()
        with state.lock:
            explanation = explain(state.cache, pod, state.settings.scoring)
        return msgspec.structs.asdict(explanation)

    def explain_named(self, namespace: str, name: str) -> dict[str, Any]:
        state, placements = self._state, self._state.placements
        state.require_ready()
        with state.lock:
            pod = state.cache.find(namespace, name) or self._known_from_filter(namespace, name)
            if pod is None:
                resets = [
                    each for each in placements.resets.values() if str(each.pod) == f"{namespace}/{name}"
                ]
                last = max(resets, key=lambda each: each.at, default=None)
                raise NoSuchPod(
                    f"no unfinished pod {namespace}/{name} is known",
                    self._placement("Gone", last) if last else None,
                )
            placement = self._placement(placements.state(pod.uid), placements.resets.get(pod.uid))
        return self.explain(pod) | {"placement": placement}

    def _known_from_filter(self, namespace: str, name: str) -> Pod | None:
        state = self._state
        records: list[Any] = [*state.placements.offers.values(), *state.waiting.waiters.values()]
        return next((each.pod for each in records if str(each.pod) == f"{namespace}/{name}"), None)

    def _placement(self, state: str, reset: Reset | None) -> dict[str, Any]:
        last = reset and {
            "reason": reset.reason,
            "previously": reset.previously,
            "secondsAgo": round(self._state.clock() - reset.at, 1),
        }
        return {"state": state, "lastReset": last}

    def overview(self, key: str | None) -> dict[str, Any]:
        """What the page shows before a pod is chosen."""
        state, topology = self._state, self._state.cache.topology
        state.require_ready()
        with state.lock:
            keys = sorted(topology.label_keys())
            key = key or (_ZONE if _ZONE in keys else "")
            domain_of = topology.domain_of(key)
            nodes = [
                (name, domain_of.get(name), len(state.cache.by_node.get(name, ()))) for name in topology.nodes
            ]
            waiting = {pod.uid: pod for pod in state.cache.on_node("")}
            waiting |= {uid: waiter.pod for uid, waiter in state.waiting.waiters.items()}
        return {
            "keys": keys,
            "key": key,
            "nodes": [{"name": name, "domain": domain, "pods": pods} for name, domain, pods in sorted(nodes)],
            "waitingCount": len(waiting),
            "waiting": [PodRef.of(pod) for pod in sorted(waiting.values(), key=str)[:_MAX_WAITING_LISTED]],
        }

    @contextmanager
    def _politely(self, pause: float) -> Iterator[None]:
        with self._state.lock:
            yield
        time.sleep(pause)

    def violations(self, *, namespace: str | None, preferred: bool) -> Audit:
        self._state.require_ready()
        return audit(self._state.cache, lambda: self._politely(0), namespace=namespace, preferred=preferred)

    def count_violations(self) -> None:
        """One round of the background audit, which sleeps for most of its length."""
        state = self._state
        if state.not_ready():
            time.sleep(0.5)
            return
        state.metrics.violations.set(sum(1 for _ in broken_rules(state.cache, lambda: self._politely(0.02))))
        time.sleep(AUDIT_EVERY)
