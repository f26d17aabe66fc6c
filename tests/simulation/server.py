"""The API server, its watches, and the controllers around it."""

import heapq
import itertools
import json

from msgspec import Raw

from extender.lifecycle.effects import CreateBinding, Evict, GetPod, ListBudgets, PatchStatus
from extender.model.api_error import ApiError
from extender.model.budgets import read_budget
from tests.harness import build
from tests.harness.in_process import READER

MIN_AVAILABLE = 3


def raw(item):
    return Raw(json.dumps(item).encode())


def uid_of(pod):
    return pod["metadata"]["uid"]


def leaving(pod):
    return "deletionTimestamp" in pod["metadata"]


def healthy(pod):
    return pod["status"].get("phase") == "Running" and not leaving(pod)


class Clock:
    def __init__(self):
        self.now, self._agenda, self._serial = 1000.0, [], itertools.count()

    def after(self, delay, action, *arguments):
        heapq.heappush(self._agenda, (self.now + delay, next(self._serial), action, arguments))

    def step(self):
        self.now, _, action, arguments = heapq.heappop(self._agenda)
        action(*arguments)


class Server:
    """Objects are plain data, and never changed in place. `world` hears of every write."""

    def __init__(self, world):
        self.world, self.pods, self.claims, self.version = world, {}, {}, 1
        self.disruptions_allowed = 0

    def _store(self, held, item):
        self.version += 1
        item = item | {"metadata": item["metadata"] | {"resourceVersion": str(self.version)}}
        old, held[item["metadata"]["name"]] = held.get(item["metadata"]["name"]), item
        self.world.written(old, item)
        return item

    def put_pod(self, pod, **sections):
        return self._store(self.pods, pod | {name: pod[name] | change for name, change in sections.items()})

    def put_claim(self, name, **options):
        self._store(self.claims, build.claim(name, **options))

    def remove(self, name):
        for held in (self.pods, self.claims):
            if item := held.pop(name, None):
                self.version += 1
                self.world.written(item, None)

    def terminate(self, name):
        if (pod := self.pods.get(name)) and not leaving(pod):
            self.put_pod(pod, metadata={"deletionTimestamp": "2100-01-01T00:00:00Z"})
            self.world.clock.after(self.world.random.choice([0.01, 1, 8]), self.remove, name)

    def guarded(self):
        return [pod for pod in self.pods.values() if pod["metadata"]["labels"]["app"] == "guarded"]

    def sync_budget(self):
        self.disruptions_allowed = max(0, sum(map(healthy, self.guarded())) - MIN_AVAILABLE)

    def _pod(self, name):
        if name not in self.pods:
            raise ApiError(404, "not found")
        return self.pods[name]

    def perform(self, request):
        match request:
            case GetPod():
                return READER.read(raw(self.pods[request.name])) if request.name in self.pods else None
            case CreateBinding():
                pod = self._pod(request.pod.name)
                if (
                    int(pod["metadata"]["resourceVersion"]) != request.pod.version
                    or leaving(pod)
                    or "nodeName" in pod["spec"]
                ):
                    raise ApiError(409, "conflict")
                self.world.checks.binding(pod, request.node)
                self.put_pod(pod, spec={"nodeName": request.node})
            case PatchStatus():
                status = {"touched": (request.reason, self.version)}
                if request.nominate is not None:
                    status |= {"nominatedNodeName": request.nominate, "ours": True}
                return READER.read(raw(self.put_pod(self._pod(request.pod.name), status=status)))
            case ListBudgets():
                status = {"disruptionsAllowed": self.disruptions_allowed, "desiredHealthy": MIN_AVAILABLE}
                return [read_budget(raw(build.budget("guarded", status=status)))]
            case Evict():
                victim = self._pod(request.victim.name)
                if victim in self.guarded() and healthy(victim):
                    if not self.disruptions_allowed:
                        raise ApiError(429, "the budget allows no disruption")
                    self.disruptions_allowed -= 1
                self.world.checks.removing(victim)
                self.terminate(request.victim.name)
        return None
