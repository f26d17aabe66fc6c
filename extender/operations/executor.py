"""Every write that moves a pod or marks a node. None waits for a frozen API server beyond its deadline."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, NamedTuple, TypeVar

import msgspec

from extender.cache.cluster import Cache
from extender.kube.api import Api
from extender.model.errors import ApiError
from extender.model.kinds import Json
from extender.model.objects import CORDONED, NODE_MARKS, RELEASE, RELEASED, Pod, Release
from extender.model.workloads import Workload, key_of_workload, replica_set_key

T = TypeVar("T")
DEADLINE = 30.0
_QUICK = 2.0  # For a request that nothing depends on.
_TRIES = 5
WAS_RELEASED = "Released from its ReplicaSet, so that its replacement starts first"
WAS_GIVEN_BACK = "Given back to its ReplicaSet"


class Voice(NamedTuple):
    """How an operation tells a person what it does."""

    say: Callable[[str], None]
    warn: Callable[[str], None]
    progress: Callable[[str], AbstractContextManager[Callable[[str], None]]]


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
        raise Stop("the API server did not answer in time") from None


def _handed_over(giver: Workload, taker: Workload, annotations: Json) -> Json:
    """A patch that changes the controller, and leaves every other owner."""
    reference = {"apiVersion": "apps/v1", "kind": taker.kind, "name": taker.name, "uid": taker.uid}
    owners = [{"$patch": "delete", "uid": giver.uid}, {**reference, "controller": True}]
    return {"annotations": annotations, "ownerReferences": owners}


def owners_of(cache: Cache, pod: Pod) -> tuple[Workload, Workload]:
    """Its ReplicaSet and its Deployment."""
    replica_set = cache.objects.workload(replica_set_key(pod))
    deployment = cache.objects.workload(key_of_workload(pod))
    if replica_set is None or deployment is None:
        raise ApiError(404, f"the ReplicaSet or the Deployment of {pod} is gone")
    return replica_set, deployment


class Executor:
    def __init__(self, api: Api, voice: Voice, grace_period: int | None = None) -> None:
        self.api = api
        self.voice = voice
        self._grace_period = grace_period

    def record(self, pod: Pod, reason: str, message: str, *, warning: bool = False) -> None:
        try:
            within(_QUICK, partial(self.api.record_event, pod, reason, message[:1000], warning))
        except (ApiError, Stop) as error:
            self.voice.warn(f"cannot record an Event on {pod}: {error}")

    def evict(self, pod: Pod) -> None:
        """Always through the Eviction API, so that budgets have the last word."""
        within(DEADLINE, partial(self.api.evict, pod, self._grace_period))

    def release(
        self, pod: Pod, owners: tuple[Workload, Workload], release: Release, *, dry_run: bool = False
    ) -> None:
        """One write, so a pod is never released without its mark. It keeps its labels."""
        replica_set, deployment = owners
        marks = {RELEASED: replica_set.name, RELEASE: msgspec.json.encode(release).decode()}
        metadata = _handed_over(replica_set, deployment, marks)
        within(DEADLINE, partial(self.api.patch_pod_metadata, pod, metadata, dry_run=dry_run))

    def give_back(self, pod: Pod, owners: tuple[Workload, Workload]) -> None:
        """The ReplicaSet then has a pod too many, and removes an unready one first."""
        replica_set, deployment = owners
        metadata = _handed_over(deployment, replica_set, {RELEASED: None, RELEASE: None})
        within(DEADLINE, partial(self.api.patch_pod_metadata, pod, metadata))

    def _change_node(self, name: str, patch_for: Callable[[dict[str, Any]], dict[str, Any]]) -> None:
        """The patch is made for one version of the node, so no value of another's is lost."""
        for tries_left in reversed(range(_TRIES)):
            node = within(DEADLINE, partial(self.api.get_node, name))
            if node is None:
                return
            patch = patch_for(node)
            patch["metadata"]["resourceVersion"] = node["metadata"]["resourceVersion"]
            try:
                within(DEADLINE, partial(self.api.patch_node, name, patch))
                return
            except ApiError as error:
                if error.status != 409 or not tries_left:
                    raise

    def cordon(self, name: str) -> None:
        """It also keeps autoscalers from consolidating the node."""

        def patch_for(node: dict[str, Any]) -> dict[str, Any]:
            annotations = NODE_MARKS.put_on(node["metadata"].get("annotations", {}), overrides=True)
            if not node["spec"].get("unschedulable"):
                annotations[CORDONED] = "true"
            return {"metadata": {"annotations": annotations}, "spec": {"unschedulable": True}}

        self._change_node(name, patch_for)

    def unmark(self, name: str, *, uncordon: bool = False) -> None:
        """Only a node that we cordoned is uncordoned."""

        def patch_for(node: dict[str, Any]) -> dict[str, Any]:
            present = node["metadata"].get("annotations", {})
            annotations = NODE_MARKS.taken_off(present)
            if not (uncordon and CORDONED in present):
                return {"metadata": {"annotations": annotations}}
            annotations[CORDONED] = None
            return {"metadata": {"annotations": annotations}, "spec": {"unschedulable": None}}

        self._change_node(name, patch_for)
