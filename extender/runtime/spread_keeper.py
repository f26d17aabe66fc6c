"""`--keep-spread`: patches the deletion costs that are missing, or have become wrong."""

import logging
import time

from extender.cache.cluster import Cache
from extender.cache.replica import Changes
from extender.engine.deletion_cost import replicas_of, wrong_costs
from extender.kube.api import Api
from extender.lifecycle.events import Undecided
from extender.model.errors import ApiError
from extender.model.objects import Pod
from extender.runtime.inspection import Inspector
from extender.runtime.pacing import Pacer

log = logging.getLogger(__name__)

PATCHES_PER_SECOND = 20
_QUIET = 0.7  # A ReplicaSet is looked at once it has been still for so long,
_LATEST = 20.0  # or this long after it first changed.
_AFTER_FAILURE = 5.0
_AFTER_REFUSAL = 60.0
_Key = tuple[str, str]


class _Changed:
    def __init__(self, pod: Pod, now: float, delay: float = _QUIET) -> None:
        self.pod = pod
        self.due = now + delay
        self.deadline = now + max(delay, _LATEST)


def _cost_inputs(pod: Pod | None) -> object:
    """All of a pod that a cost depends on."""
    return pod and (pod.node, pod.deletion_timestamp, pod.annotations, pod.labels, pod.terms)


class SpreadKeeper:
    def __init__(self, inspector: Inspector, api: Api) -> None:
        self._runtime = inspector.runtime
        self._inspector = inspector
        self._api = api
        self._changed: dict[_Key, _Changed] = {}  # Used only during the replica's turn.
        self._refused: set[str] = set()
        inspector.followers.append(self._follow)

    def _follow(self, replica: Cache, changes: Changes) -> None:
        pods = []
        for uid, new in changes.by_kind["Pod"].items():
            old = replica.pods.get(uid)
            if _cost_inputs(old) != _cost_inputs(new):
                pods.append(new or old)
        for name, node in changes.by_kind["Node"].items():
            before = replica.topology.nodes.get(name)
            if not (node and before and node.labels == before.labels):
                pods += replica.on_node(name)
        now = time.monotonic()
        for pod in pods:
            if pod is None or not pod.controller.startswith("ReplicaSet/"):
                continue
            if pod.terms or pod.needs.spread:
                changed = self._changed.setdefault((pod.namespace, pod.controller), _Changed(pod, now))
                changed.pod = pod
                changed.due = min(max(changed.due, now + _QUIET), changed.deadline)

    def _due(self, cache: Cache) -> list[Pod]:
        now = time.monotonic()
        keys = [key for key, changed in self._changed.items() if changed.due <= now]
        return [self._changed.pop(key).pod for key in keys]

    def _again(self, cache: Cache, pod: Pod, delay: float) -> None:
        self._changed[pod.namespace, pod.controller] = _Changed(pod, time.monotonic(), delay)

    def _wrong(self, cache: Cache, example: Pod) -> list[tuple[Pod, int]]:
        replicas = list(replicas_of(cache, example))
        uids = {pod.uid for pod in replicas}
        if self._runtime.read(lambda context: not uids.isdisjoint(context.cache.assumed)):
            self._again(cache, example, _QUIET)  # A Binding on its way has a cost that we cannot see yet.
            return []
        return wrong_costs(cache, replicas)

    def _patch(self, pod: Pod, cost: int) -> bool:
        try:
            self._api.set_deletion_cost(pod, cost)
        except ApiError as error:
            self._runtime.metrics.writes.labels("deletion_cost", "error").inc()
            if error.status == 403 and pod.namespace not in self._refused:
                self._refused.add(pod.namespace)
                log.warning(
                    "Cannot keep spread in namespace %s (needs patch on pods): %s", pod.namespace, error
                )
            delay = {403: _AFTER_REFUSAL, 404: _QUIET, 409: _QUIET}.get(error.status, _AFTER_FAILURE)
            self._inspector.view(self._again, pod, delay)
            return False
        self._runtime.metrics.writes.labels("deletion_cost", "ok").inc()
        return True

    def step(self) -> None:
        try:
            due = self._inspector.view(self._due)
        except Undecided:
            return
        pacer = Pacer()
        while due:
            try:
                for pod, cost in self._inspector.view(self._wrong, due[-1]):
                    time.sleep(1 / PATCHES_PER_SECOND)
                    if not self._patch(pod, cost):
                        break
                due.pop()
            except Undecided:
                time.sleep(1)
            pacer.pause()
