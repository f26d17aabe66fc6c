"""Counts ready pods from every event of the watch, so that no dip between two looks is missed."""

from collections import Counter

from extender.cache.cluster import Cache, Listener
from extender.model.objects import Pod
from extender.model.workloads import WorkloadKey, key_of_workload


class ReadyCounts(Listener):
    def __init__(self, cache: Cache) -> None:
        self.now = Counter(key_of_workload(pod) for pod in cache.pods.values() if pod.healthy)
        self.before = self.now.copy()
        self.lowest = self.now.copy()
        self.lowest_lately: dict[WorkloadKey, int] = {}  # Its reader empties it.
        self.evicted: set[str] = set()  # UIDs.
        # How often a pod has failed, or gone, with no eviction of ours.
        self.setbacks = Counter[WorkloadKey]()
        cache.listener = self

    def pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if new and new.healthy:
            self.now[key_of_workload(new)] += 1
        if new and new.failure and not (old and old.failure):
            self.setbacks[key_of_workload(new)] += 1
        if not (old and old.healthy):
            return
        key = key_of_workload(old)
        self.now[key] -= 1
        if new and new.healthy:
            return
        self.lowest[key] = min(self.lowest[key], self.now[key])
        self.lowest_lately[key] = min(self.lowest_lately.get(key, self.now[key]), self.now[key])
        if old.uid not in self.evicted:
            self.setbacks[key] += 1

    status_changed = pod_changed
