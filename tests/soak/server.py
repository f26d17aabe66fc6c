"""The API server: versioned objects, and the requests that the life cycle makes of it."""

import heapq
import itertools

from extender.lifecycle.effects import CreateBinding, Evict, GetPod, ListBudgets, PatchStatus
from extender.model.errors import ApiError
from extender.model.objects import DELETION_COST, NOMINATED, OUR_DELETION_COST
from extender.readers.kinds.budgets import read_budget
from tests.harness import build
from tests.harness.in_process import raw, read

MIN_AVAILABLE = 3
RESOURCE_OF = {
    "Namespace": "namespaces",
    "Node": "nodes",
    "Pod": "pods",
    "PersistentVolumeClaim": "persistentvolumeclaims",
    "PersistentVolume": "persistentvolumes",
    "StorageClass": "storageclasses",
}


def name_of(item):
    return item["metadata"]["name"]


def version_of(item):
    return int(item["metadata"]["resourceVersion"])


def labels_of(item):
    return item["metadata"]["labels"]


def node_of(pod):
    return pod["spec"].get("nodeName")


def priority(pod):
    return pod["spec"]["priority"]


def leaving(pod):
    return "deletionTimestamp" in pod["metadata"]


def waiting(pod):
    return not node_of(pod) and not leaving(pod)


def healthy(pod):
    return pod["status"].get("phase") == "Running" and not leaving(pod)


def is_ours(pod):
    return pod["spec"]["schedulerName"] == build.SCHEDULER


def with_cost(pod, cost):
    costs = dict.fromkeys((DELETION_COST, OUR_DELETION_COST), str(cost))
    return {"annotations": pod["metadata"].get("annotations", {}) | costs}


def with_condition(pod, condition):
    others = [each for each in pod["status"].get("conditions", ()) if each["type"] != condition["type"]]
    return sorted([*others, condition], key=lambda each: each["type"])


def claim_names(pod):
    return [each["persistentVolumeClaim"]["claimName"] for each in pod["spec"].get("volumes", ())]


class Clock:
    def __init__(self):
        self.now = 1000.0
        self._agenda = []
        self._serial = itertools.count()

    def after(self, delay, action, *arguments):
        heapq.heappush(self._agenda, (self.now + delay, next(self._serial), action, arguments))

    def step(self):
        self.now, _, action, arguments = heapq.heappop(self._agenda)
        action(*arguments)


class Server:
    """Objects are plain data, and never changed in place. Each watcher hears of every write."""

    def __init__(self, world):
        self.world = world
        self.objects = {resource: {} for resource in RESOURCE_OF.values()}
        self.pods = self.objects["pods"]
        self.nodes = self.objects["nodes"]
        self.claims = self.objects["persistentvolumeclaims"]
        self.volumes = self.objects["persistentvolumes"]
        self.watchers = []
        self.version = 1
        self.disruptions_allowed = 0

    def put(self, item, **sections):
        self.version += 1
        item = item | {name: item[name] | change for name, change in sections.items()}
        item["metadata"] = item["metadata"] | {"resourceVersion": str(self.version)}
        resource = RESOURCE_OF[item["kind"]]
        old = self.objects[resource].get(name_of(item))
        self.objects[resource][name_of(item)] = item
        self._tell(resource, old, item)
        return item

    def delete(self, resource, name):
        if old := self.objects[resource].pop(name, None):
            self.version += 1
            self._tell(resource, old, None)

    def _tell(self, resource, old, new):
        for watcher in list(self.watchers):
            watcher(resource, old, new)

    def remove(self, name):
        """The pod goes, and its storage with it."""
        if pod := self.pods.get(name):
            self.delete("pods", name)
            for claim in claim_names(pod):
                self.delete("persistentvolumeclaims", claim)
                self.delete("persistentvolumes", claim)

    def terminate(self, name):
        if (pod := self.pods.get(name)) and not leaving(pod):
            self.put(pod, metadata={"deletionTimestamp": "2100-01-01T00:00:00Z"})
            self.world.clock.after(self.world.random.choice([0.01, 1, 8]), self.remove, name)

    def guarded(self):
        return [pod for pod in self.pods.values() if labels_of(pod).get("app") == "guarded"]

    def sync_budget(self):
        self.disruptions_allowed = max(0, sum(map(healthy, self.guarded())) - MIN_AVAILABLE)

    def _pod(self, name):
        if name not in self.pods:
            raise ApiError(404, "not found")
        return self.pods[name]

    def perform(self, request):
        match request:
            case GetPod() if request.name in self.pods:
                return read(self.pods[request.name])
            case CreateBinding():
                self._bind(request)
            case PatchStatus():
                return read(self._patch(request))
            case ListBudgets():
                status = {"disruptionsAllowed": self.disruptions_allowed, "desiredHealthy": MIN_AVAILABLE}
                return [read_budget(raw(build.budget("guarded", status=status)))]
            case Evict():
                self._evict(self._pod(request.victim.name))
        return None

    def _bind(self, request):
        pod = self._pod(request.pod.name)
        if version_of(pod) != request.pod.version or not waiting(pod):
            raise ApiError(409, "conflict")
        self.world.checks.landing(request, pod)
        metadata = {} if request.deletion_cost is None else with_cost(pod, request.deletion_cost)
        self.put(pod, spec={"nodeName": request.node}, metadata=metadata)

    def _patch(self, request):
        pod = self._pod(request.pod.name)
        status = {"touched": (request.reason, self.version)}
        if request.nominate is not None:
            if version_of(pod) != request.pod.version:
                raise ApiError(409, "conflict")
            if node_of(pod) and request.nominate:
                raise ApiError(422, "a bound pod cannot be nominated")
            self.world.checks.nominating(request, pod)
            status |= {"nominatedNodeName": request.nominate, "ours": True}
        if request.nominate:
            mark = {"type": NOMINATED, "status": "True", "message": request.nominate}
            status["conditions"] = with_condition(pod, mark)
        return self.put(pod, status=status)

    def _evict(self, victim):
        if victim in self.guarded() and healthy(victim):
            if not self.disruptions_allowed:
                raise ApiError(429, "the budget allows no disruption")
            self.disruptions_allowed -= 1
        self.world.checks.removing(victim)
        self.terminate(name_of(victim))
