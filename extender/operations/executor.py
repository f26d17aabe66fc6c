"""Every write of `repair` and `drain`. None waits for a frozen API server beyond its deadline."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from extender.model.errors import ApiError
from extender.model.objects import CORDONED, RELEASED, Pod
from extender.model.workloads import HASH_LABELS, Workload
from extender.operations.voice import Voice

if TYPE_CHECKING:
    from extender.kube.api import Api

T = TypeVar("T")
DEADLINE = 30.0
_QUICK = 2.0  # For a request that nothing depends on.
_HASH = HASH_LABELS["Deployment"]


class Stop(Exception):
    """It is not safe to go on, or of no use."""


def within(seconds: float, work: Callable[[], T]) -> T:
    """On a thread of its own, so that neither a deadline nor Ctrl-C waits for it."""
    result: Future[T] = Future()

    def run() -> None:
        try:
            result.set_result(work())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        return result.result(seconds)
    except TimeoutError:
        raise Stop("the API server did not answer in time (see --timeout)") from None


def _owned_by(replica_set: Workload, *, is_controller: bool) -> list[dict[str, object]]:
    reference = {
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "name": replica_set.name,
        "uid": replica_set.uid,
    }
    return [{**reference, "controller": is_controller}]


class Executor:
    def __init__(self, api: "Api", voice: Voice) -> None:
        self.api = api
        self.voice = voice

    def record(self, pod: Pod, reason: str, message: str, *, warning: bool = False) -> None:
        try:
            within(_QUICK, partial(self.api.record_event, pod, reason, message[:1000], warning))
        except (ApiError, Stop) as error:
            self.voice.warn(f"cannot record an Event on {pod}: {error}")

    def evict(self, pod: Pod, seconds: float = DEADLINE, grace_period: int | None = None) -> None:
        """Always through the Eviction API, so that budgets have the last word."""
        within(seconds, partial(self.api.evict, pod, grace_period))
        self.voice.say(f"Evicted {pod} from {pod.node}")

    def release(self, pod: Pod, replica_set: Workload) -> None:
        """One write, so a pod is never released without its mark.

        It still goes when its ReplicaSet is deleted.
        """
        metadata = {
            "labels": {_HASH: None},
            "annotations": {RELEASED: replica_set.name},
            "ownerReferences": _owned_by(replica_set, is_controller=False),
        }
        within(DEADLINE, partial(self.api.patch_pod_metadata, pod, metadata))
        self.voice.say(f"Starting a replacement for {pod}")

    def take_back(self, pod: Pod, replica_set: Workload) -> None:
        """The ReplicaSet then has a pod too many, and removes an unready one first."""
        metadata = {
            "labels": {_HASH: replica_set.name.rpartition("-")[2]},
            "annotations": {RELEASED: None},
            "ownerReferences": _owned_by(replica_set, is_controller=True),
        }
        within(DEADLINE, partial(self.api.patch_pod_metadata, pod, metadata))

    def cordon(self, node: str) -> None:
        patch = {"metadata": {"annotations": {CORDONED: "true"}}, "spec": {"unschedulable": True}}
        within(DEADLINE, partial(self.api.patch_node, node, patch))

    def uncordon(self, node: str) -> None:
        patch = {"metadata": {"annotations": {CORDONED: None}}, "spec": {"unschedulable": None}}
        within(DEADLINE, partial(self.api.patch_node, node, patch))
