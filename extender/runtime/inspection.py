"""The reports, made from a serving extender's own cache without holding up its decisions."""

import copy
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from extender.cache.cluster import Cache
from extender.cache.objects import Objects
from extender.cache.replica import Changes, apply_changes, take_changes
from extender.engine.affinity.audit import broken
from extender.engine.fit import spread
from extender.lifecycle.context import Context
from extender.lifecycle.events import Undecided
from extender.lifecycle.records import Reset
from extender.model.objects import Pod
from extender.model.workloads import workload_of
from extender.planning.commands import KubectlFlags
from extender.reports.page.cluster import NotFound, pod_state
from extender.reports.pods.explain import Explanation, explain
from extender.reports.pods.violations import Audit, audit
from extender.runtime.core import Runtime
from extender.runtime.pacing import rest_after
from extender.simulator.core.options import Options
from extender.simulator.simulator import Simulator

AUDIT_EVERY = 15.0
_AUDIT_SLICE = 0.001
_REST_FOR_WORK = 20


def _placement(context: Context, state: str, reset: Reset | None) -> dict[str, Any]:
    last = reset and {
        "reason": reset.reason,
        "previously": reset.previously,
        "secondsAgo": round(context.now - reset.at, 1),
    }
    return {"state": state, "lastReset": last}


def _look_up(context: Context, namespace: str, name: str) -> tuple[Pod, dict[str, Any]]:
    records = context.records
    wanted = f"{namespace}/{name}"
    filtered = (record.pod for record in records.by_uid.values() if str(record.pod) == wanted)
    if pod := context.cache.find(namespace, name) or next(filtered, None):
        return pod, _placement(context, records.describe(pod.uid), records.resets.get(pod.uid))
    resets = [reset for reset in records.resets.values() if str(reset.pod) == wanted]
    last = max(resets, key=lambda reset: reset.at, default=None)
    placement = _placement(context, "Gone", last) if last else None
    raise NotFound(f"no unfinished pod {wanted} is known", placement=placement)


def _has_rules_to_break(pod: Pod) -> bool:
    return bool(pod.trial_terms or pod.needs.spread) or any(term.required for term in pod.terms)


class Inspector:
    """Reports take turns on a replica of the cache, which is brought up to date between them."""

    def __init__(self, runtime: Runtime, options: Options, access: KubectlFlags) -> None:
        self._access = access
        self.runtime = runtime
        self._options = options
        self._replica = Cache()
        self._turn = threading.Lock()
        self.followers: list[Callable[[Cache, Changes], None]] = []  # Each sees changes before they are made.

    @contextmanager
    def _current(self) -> Iterator[Cache]:
        if reason := self.runtime.not_ready():
            raise Undecided(reason)
        with self._turn:
            changes = self.runtime.read(lambda context: take_changes(context.cache))
            for follower in self.followers:
                follower(self._replica, changes)
            apply_changes(self._replica, changes)
            yield self._replica

    def explain(self, pod: Pod) -> Explanation:
        with self._current() as cache:
            return explain(cache, pod, self._options, self._access)

    def explain_named(self, namespace: str, name: str, all_at: str | None = None) -> dict[str, Any]:
        with self._current() as cache:
            pod, placement = self.runtime.read(lambda context: _look_up(context, namespace, name))
            report = explain(cache, cache.pods.get(pod.uid, pod), self._options, self._access, all_at)
            fields = dict(zip(report.__struct_encode_fields__, msgspec.structs.astuple(report), strict=True))
            return dict(fields, placement=placement, workload=workload_of(pod), state=pod_state(cache, pod))

    def view(self, make: Callable[..., Any], *arguments: Any) -> Any:
        with self._current() as cache:
            return make(cache, *arguments)

    def view_with(
        self, add_kinds: Callable[[Objects], None], make: Callable[..., Any], *arguments: Any
    ) -> Any:
        """For a view that also reads the kinds which only forecasts follow. They are lent for its length."""
        with self._current() as cache:
            own = cache.objects
            cache.objects = copy.copy(own)
            cache.objects.by_kind = dict(own.by_kind)
            try:
                add_kinds(cache.objects)
                return make(Simulator(cache, self._options), *arguments)
            finally:
                cache.objects = own

    def violations(self, *, namespace: str | None, preferred: bool) -> Audit:
        with self._current() as cache:
            return audit(cache, namespace=namespace, preferred=self._options if preferred else None)

    def count_violations(self) -> None:
        """One round of the background audit, which sleeps for most of its length."""
        counts = Counter[str]()
        used = time.thread_time()
        try:
            with self._current() as cache:
                uids = [pod.uid for pod in cache.pods.values() if _has_rules_to_break(pod)]
                trials = [entry.name for entry in cache.policy.entries if not entry.enforce]
            while uids:
                with self._current() as cache:
                    began = time.monotonic()
                    while uids and time.monotonic() < began + _AUDIT_SLICE:
                        for pod in cache.known([uids.pop()]):
                            counts.update(term.source if term.trial else "" for term, _ in broken(cache, pod))
                            counts[""] += len(spread.broken(cache, pod))
                time.sleep(_REST_FOR_WORK * (time.monotonic() - began))
        except Undecided:
            time.sleep(0.5)
            return
        self.runtime.metrics.violations.set(counts[""])
        self.runtime.metrics.trial_violations.clear()
        for name in trials:
            self.runtime.metrics.trial_violations.labels(name).set(counts[f"policy {name}"])
        time.sleep(rest_after(time.thread_time() - used, AUDIT_EVERY))
