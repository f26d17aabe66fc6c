"""A small cluster for the mover's simulation. It shares no code with the product's simulator."""

import copy
import json
import math
from datetime import UTC, datetime

from extender.model.errors import ApiError
from tests.harness import build

RELEASED = "affinity-extender/released"
EPOCH = 1_800_000_000


def stamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def count(value, replicas, rounding):
    return rounding(int(value[:-1]) * replicas / 100) if isinstance(value, str) else value


class SimPod:
    def __init__(self, app, name, uid, revision, node, created):
        self.app, self.name, self.uid, self.revision = app, name, uid, revision
        self.node, self.created = node, created
        self.ready_since = None
        self.ready_at = self.flaps_at = self.gone_at = math.inf
        self.annotations = {}

    @property
    def is_released(self):
        return RELEASED in self.annotations

    @property
    def is_leaving(self):
        return self.gone_at < math.inf


class App:
    """A Deployment with its ReplicaSets, or a StatefulSet."""

    def __init__(self, name, rng):
        self.name = name
        self.kind = rng.choice(["Deployment"] * 3 + ["StatefulSet"])
        self.replicas = rng.choice([1, 2, 3, 4, 7, 10, 16, 30])
        self.surge, self.unavailable = rng.choice(
            [("25%", "25%")] * 3 + [(1, 0), (0, 2), ("50%", 1), (3, "40%")]
        )
        self.min_ready = rng.choice([0, 0, 6])
        if self.kind == "StatefulSet":
            self.replicas, self.surge, self.unavailable = rng.choice([3, 5]), 0, 1
        if not self.surge:
            self.replicas = max(self.replicas, 4)
        self.budget = rng.choice([None, None, 1, 3])
        self.sizes = {1: self.replicas}  # Of its ReplicaSets, by revision.
        self.changed_at = 0  # The place in the history of its last rollout or scaling.

    @property
    def max_surge(self):
        return count(self.surge, self.replicas, math.ceil)

    @property
    def floor(self):
        return self.replicas - count(self.unavailable, self.replicas, math.floor)

    def _workload(self, kind, name, replicas, labels=None, **spec):
        template = build.pod(name, self.name, labels=labels, schedulerName="default-scheduler")
        item = build.workload(kind, template, replicas, minReadySeconds=self.min_ready, **spec)
        item["metadata"]["uid"] = name
        return item

    def objects(self):
        if self.kind == "StatefulSet":
            yield self._workload(self.kind, self.name, self.replicas, podManagementPolicy="Parallel")
            return
        rolling = {"rollingUpdate": {"maxSurge": self.surge, "maxUnavailable": self.unavailable}}
        yield self._workload(self.kind, self.name, self.replicas, strategy=rolling)
        for revision, size in self.sizes.items():
            item = self._workload(
                "ReplicaSet", f"{self.name}-h{revision}", size, {"pod-template-hash": f"h{revision}"}
            )
            item["metadata"] |= build.owned_by("Deployment", self.name)
            item["metadata"]["annotations"] = {"deployment.kubernetes.io/revision": str(revision)}
            yield item


class World:
    def __init__(self, rng):
        self.rng = rng
        self.now = EPOCH
        self.old, self.new = ["old0", "old1", "old2"], ["new0", "new1"]
        self.apps = {name: App(name, rng) for name in ("web", "api")}
        self.pods = {}
        self.lease = None
        self.history = []  # Every version of every object, as a watch would bring it.
        self._shown = {}
        self._serial = 0
        for app in self.apps.values():
            for number in range(app.replicas):
                pod = self._create(app, 1, number, rng.choice(self.old))
                pod.created, pod.ready_since = EPOCH - 5000, EPOCH - 4996
                pod.ready_at = pod.flaps_at = math.inf
        self.publish()

    def _create(self, app, revision, ordinal=0, node=None):
        self._serial += 1
        name = (
            f"{app.name}-{ordinal}" if app.kind == "StatefulSet" else f"{app.name}-h{revision}-{self._serial}"
        )
        pod = SimPod(app, name, f"uid{self._serial}", revision, node or self.rng.choice(self.new), self.now)
        pod.ready_at = self.now + self.rng.randint(1, 8)
        if app.min_ready and self.rng.random() < 0.3:
            pod.flaps_at = pod.ready_at + self.rng.randint(1, app.min_ready - 1)
        self.pods[pod.uid] = pod
        return pod

    def _pod_object(self, pod):
        app = pod.app
        owner = ("StatefulSet", app.name)
        labels = {}
        if app.kind == "Deployment":
            labels = {"pod-template-hash": f"h{pod.revision}"}
            owner = (
                ("Deployment", app.name) if pod.is_released else ("ReplicaSet", f"{app.name}-h{pod.revision}")
            )
        meta = build.owned_by(*owner) | {
            "creationTimestamp": stamp(pod.created),
            "annotations": dict(pod.annotations),
        }
        if pod.is_leaving:
            meta["deletionTimestamp"] = stamp(pod.gone_at)
        ready = {
            "type": "Ready",
            "status": str(bool(pod.ready_since)),
            "lastTransitionTime": stamp(pod.ready_since or 0),
        }
        status = {"phase": "Running", "conditions": [ready]}
        options = {"uid": pod.uid, "meta": meta, "status": status, "schedulerName": "default-scheduler"}
        return build.pod(pod.name, app.name, on=pod.node, labels=labels, **options)

    def publish(self):
        items = [build.node(name, unschedulable=name in self.old) for name in self.old + self.new]
        for app in self.apps.values():
            items += [*app.objects(), build.service(app.name)]
            if app.budget:
                items.append(build.budget(app.name, maxUnavailable=app.budget))
        items += map(self._pod_object, self.pods.values())
        now = {
            (item["kind"], item["metadata"].get("uid") or item["metadata"]["name"]): item for item in items
        }
        self.history += [(item, True) for key, item in self._shown.items() if key not in now]
        self.history += [(item, False) for key, item in now.items() if item != self._shown.get(key)]
        self._shown = now

    def active(self, app):
        return [pod for pod in self.pods.values() if pod.app is app and not pod.is_leaving]

    def is_available(self, pod):
        return pod.ready_since is not None and pod.ready_since + pod.app.min_ready <= self.now

    def available(self, app):
        return sum(map(self.is_available, self.active(app)))

    def _owned(self, app, revision):
        return [pod for pod in self.active(app) if pod.revision == revision and not pod.is_released]

    def _delete(self, pod):
        pod.gone_at = self.now + self.rng.randint(1, 5)

    def _roll(self, app):
        *old, newest = app.sizes
        if not any(app.sizes[revision] for revision in old):
            app.sizes[newest] = app.replicas
            return
        room = app.replicas + app.max_surge - sum(app.sizes.values())
        app.sizes[newest] = min(app.replicas, app.sizes[newest] + max(0, room))
        spare = (
            sum(self.is_available(pod) for each in app.sizes for pod in self._owned(app, each)) - app.floor
        )
        for revision in old:
            down = min(max(spare, 0), app.sizes[revision])
            app.sizes[revision] -= down
            spare -= down

    def _reconcile(self, app):
        if app.kind == "StatefulSet":
            names = {pod.name for pod in self.pods.values()}
            for ordinal in range(app.replicas):
                if f"{app.name}-{ordinal}" not in names:
                    self._create(app, 1, ordinal)
            return
        self._roll(app)
        for revision, size in app.sizes.items():
            owned = sorted(self._owned(app, revision), key=lambda pod: pod.ready_since or math.inf)
            for pod in owned[size:]:
                self._delete(pod)
            for _ in range(size - len(owned)):
                self._create(app, revision)

    def tick(self):
        self.now += 1
        for pod in list(self.pods.values()):
            if pod.gone_at <= self.now:
                del self.pods[pod.uid]
            elif pod.flaps_at <= self.now:
                pod.ready_since, pod.flaps_at, pod.ready_at = (
                    None,
                    math.inf,
                    self.now + self.rng.randint(1, 9),
                )
            elif pod.ready_at <= self.now:
                pod.ready_since, pod.ready_at = self.now, math.inf
        for app in self.apps.values():
            if self.rng.random() < 0.8:  # Controllers lag.
                self._reconcile(app)
        self.publish()

    def change(self, app):
        """Someone starts a rollout, or scales the workload."""
        if app.kind == "StatefulSet" or sum(map(bool, app.sizes.values())) > 1:
            return
        if self.rng.random() < 0.5:
            app.sizes[max(app.sizes) + 1] = 0
        else:
            app.replicas = self.rng.choice([0, 4, 9, 30] + ([1, 2] if app.surge else []))
        self._roll(app)
        self.publish()
        app.changed_at = len(self.history)

    def evict(self, uid):
        pod = self.pods.get(uid)
        if pod is None:
            raise ApiError(404, "not found")
        if pod.is_leaving:
            return
        app = pod.app
        healthy = sum(other.ready_since is not None for other in self.active(app))
        if app.budget and pod.ready_since and (healthy <= app.replicas - app.budget or not app.replicas):
            raise ApiError(429, "the budget allows none")
        self._delete(pod)

    def patch(self, seen, annotations):
        pod = self.pods.get(seen.uid)
        if pod is None:
            raise ApiError(404, "not found")
        if pod.is_leaving or pod.is_released != bool(seen.annotations.released_from):
            raise ApiError(409, "the pod has changed")
        pod.annotations = {key: value for key, value in annotations.items() if value}

    def call_lease(self, method, body):
        if method == "GET" and self.lease is None:
            raise ApiError(404, "not found")
        if method == "GET":
            return copy.deepcopy(self.lease)
        version = self.lease["metadata"]["resourceVersion"] if self.lease else None
        if body["metadata"].get("resourceVersion") != version:
            raise ApiError(409, "conflict")
        self.lease = json.loads(json.dumps(body))
        self.lease["metadata"]["resourceVersion"] = str(int(version or 0) + 1)
        return self.lease
