"""Every call that we make to the API server."""

import hashlib
import math
import time
import uuid
from collections.abc import Callable, Iterator
from email.utils import mktime_tz, parsedate_tz
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import quote, urlencode

from msgspec import Raw, field
from msgspec.structs import replace

from extender.model.budgets import Budget
from extender.model.durations import timestamp_of
from extender.model.errors import ApiError, InputError
from extender.model.kinds import ALL_KINDS, NAMED
from extender.model.moves import WarningEvent
from extender.model.objects import DELETION_COST, NOMINATED, OUR_DELETION_COST, Pod
from extender.model.selectors import EVERYTHING
from extender.readers.kinds.budgets import read_budget
from extender.readers.kinds.events import read_warning
from extender.readers.parts.decoding import Wire, decode, decode_any, version_number
from extender.readers.pods.objects import PodReader

if TYPE_CHECKING:  # The Kubernetes client takes half a second to import.
    from extender.kube.transport import Transport

T = TypeVar("T")
TOUCHED_CONDITION = "affinity-extender/Touched"
BIND_TIMEOUT = 10
_PAGE_SIZE = 500
_BATCH_WINDOW = 0.025
_NO_WAIT = 0.0015  # A read that is quicker than this found its data waiting.
_AWAITED_FOR = 0.25
_LIST_TIMEOUT = 65.0  # The server itself gives up after 60 s.
_FIELDS = {"pods": "status.phase!=Succeeded,status.phase!=Failed", "events": "type=Warning"}


class _ListMetadata(Wire):
    resource_version: str = ""
    token: str = field(default="", name="continue")


class _Version(Wire):
    git_version: str


class Versioned(Wire):
    metadata: _ListMetadata = field(default_factory=_ListMetadata)


class Page(Wire):
    metadata: _ListMetadata
    items: list[Raw] | None = None


def _now() -> str:
    return timestamp_of(int(time.time()))


def _read(data: bytes, read: Callable[[bytes], T], what: str) -> T:
    try:
        return read(data)
    except InputError as error:
        raise ApiError(0, f"{what} cannot be read: {error}") from None


def _pod_path(namespace: str, name: str) -> str:
    return f"/api/v1/namespaces/{quote(namespace, safe='')}/pods/{quote(name, safe='')}"


def _cost_annotations(cost: int) -> dict[str, str]:
    """The cost is ours for as long as the two agree."""
    return dict.fromkeys((DELETION_COST, OUR_DELETION_COST), str(cost))


def _metadata_of(pod: Pod) -> tuple[object, ...]:
    return pod.uid, pod.labels, pod.annotations, pod.controller, pod.deletion_timestamp


def _collection(resource: str, namespace: str | None = None) -> str:
    kind = ALL_KINDS[resource]
    if namespace and kind.namespaced:
        return f"{kind.prefix}/namespaces/{quote(namespace, safe='')}/{resource}"
    return f"{kind.prefix}/{resource}"


def _selecting(resource: str) -> dict[str, str | int]:
    return {"fieldSelector": _FIELDS[resource]} if resource in _FIELDS else {}


def _form_of(resource: str, kind: str) -> str | None:
    """The data of a Secret or a ConfigMap is never asked for."""
    return f"application/json;as={kind};g=meta.k8s.io;v=v1" if resource in NAMED else None


def _dry(dry_run: bool) -> dict[str, str | int]:
    return {"dryRun": "All"} if dry_run else {}


class Api:
    """Every method raises ApiError, and nothing else, when the server does not do as asked."""

    def __init__(self, transport: "Transport", reader: PodReader) -> None:
        self._request = transport.request
        self._post = transport.post
        self._stream = transport.stream
        self._reader = reader
        self._status_written_at = -math.inf

    def pages(self, resource: str, namespace: str | None = None, patience: float = 60) -> Iterator[Page]:
        query = _selecting(resource) | {"limit": _PAGE_SIZE}
        path = _collection(resource, namespace)
        form = _form_of(resource, "PartialObjectMetadataList")
        while True:
            answer = self._request("GET", path, query, timeout=_LIST_TIMEOUT, patience=patience, accept=form)
            page = _read(answer.data, partial(decode, kind=Page), f"the list {path}")
            yield page
            if not page.metadata.token:
                return
            query["continue"] = page.metadata.token

    def _is_worth_a_pause(self, idle_since: float) -> bool:
        """Under steady traffic a short pause lets one wake-up, with warm caches, serve several events."""
        now = time.monotonic()
        if now - self._status_written_at < _AWAITED_FOR:  # A decision waits for the watch to show that write.
            return False
        return _NO_WAIT < now - idle_since < 2 * _BATCH_WINDOW

    def watch(self, resource: str, version: str, seconds: int, silence: float) -> Iterator[bytes]:
        """Whole lines. It ends without an error only when the server ended the watch itself."""
        query: dict[str, str | int] = {
            **_selecting(resource),
            "watch": "true",
            "resourceVersion": version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": seconds,
        }
        form = _form_of(resource, "PartialObjectMetadata")
        rest = b""
        idle_since = 0.0
        for chunk in self._stream(_collection(resource), query, silence, form):
            if self._is_worth_a_pause(idle_since):
                time.sleep(_BATCH_WINDOW)
            *lines, rest = (rest + chunk).split(b"\n")
            yield from filter(None, lines)
            idle_since = time.monotonic()
        if rest.strip():
            raise ApiError(0, "the watch ended in the middle of an event")

    def _pod(self, data: bytes) -> Pod:
        return _read(data, self._reader.read, "the pod that came back")

    def _read_pod(self, path: str, patience: float = 8) -> Pod:
        """With its version, which the reader keeps only for a pending pod."""
        data = self._request("GET", path, patience=patience).data
        pod = self._pod(data)
        return replace(pod, version=version_number(decode(data, Versioned).metadata.resource_version))

    def annotations_of(self, pod: Pod) -> tuple[dict[str, str], Pod]:
        """All of them, and the pod with the version that they are of."""
        metadata = self.call("GET", _pod_path(pod.namespace, pod.name))["metadata"]
        if metadata["uid"] != pod.uid:
            raise ApiError(404, "the pod is gone")
        version = version_number(metadata["resourceVersion"])
        return metadata.get("annotations", {}), replace(pod, version=version)

    def get_pod(self, namespace: str, name: str, uid: str) -> Pod | None:
        """None when it is gone or finished, or the name is another pod's now."""
        try:
            pod = self._read_pod(_pod_path(namespace, name))
        except ApiError as error:
            if error.status == 404:
                return None
            raise
        return pod if pod.uid == uid and not pod.finished else None

    def bind(self, pod: Pod, node: str, deletion_cost: int | None = None) -> None:
        """Binds exactly this version of exactly this pod. Any other answers 409."""
        metadata: dict[str, object] = {"name": pod.name, "uid": pod.uid, "resourceVersion": str(pod.version)}
        if deletion_cost is not None:  # The API server copies a Binding's annotations to the pod.
            metadata["annotations"] = _cost_annotations(deletion_cost)
        to = {"kind": "Node", "name": node}
        binding = {"apiVersion": "v1", "kind": "Binding", "metadata": metadata, "target": to}
        target = f"{_pod_path(pod.namespace, pod.name)}/binding?timeout={BIND_TIMEOUT}s"
        self._post(target, binding, BIND_TIMEOUT + 2)

    def patch_status(self, pod: Pod, reason: str, nominate: str | None = None) -> Pod:
        """A status write that always makes a new version. `nominate=""` withdraws a nomination.

        A nomination changes only on this version of the pod, so a newer one of the scheduler's stands.
        """
        condition = {
            "type": TOUCHED_CONDITION,
            "status": "True",
            "reason": reason,
            "message": uuid.uuid4().hex,
            "lastTransitionTime": _now(),
        }
        conditions = [condition]
        if nominate:
            conditions.append(condition | {"type": NOMINATED, "message": nominate})
        status: dict[str, object] = {"conditions": conditions}
        metadata = {"uid": pod.uid}
        if nominate is not None:
            status["nominatedNodeName"] = nominate or None
            metadata["resourceVersion"] = str(pod.version)
        patch = {"metadata": metadata, "status": status}
        self._status_written_at = time.monotonic()
        path = f"{_pod_path(pod.namespace, pod.name)}/status"
        return self._pod(self._request("PATCH", path, body=patch).data)

    def set_deletion_cost(self, pod: Pod, cost: int) -> None:
        self.patch_pod_metadata(pod, {"annotations": _cost_annotations(cost)})

    def patch_pod_metadata(self, pod: Pod, metadata: dict[str, Any], *, dry_run: bool = False) -> None:
        """Only while the pod has the metadata that it was seen with. Otherwise it answers 409."""
        path = _pod_path(pod.namespace, pod.name)
        version = pod.version
        if not version:  # A running pod is cached without it.
            current = self._read_pod(path, patience=0)
            if _metadata_of(current) != _metadata_of(pod):
                raise ApiError(409, "the pod has changed")
            version = current.version
        patch = {"metadata": metadata | {"resourceVersion": str(version)}}
        self._request("PATCH", path, _dry(dry_run), patch, patience=0)

    def get_node(self, name: str) -> Any:
        """By a list, so that it needs no right of its own. None if it is gone."""
        query = urlencode({"fieldSelector": f"metadata.name={name}"})
        return next(iter(self.call("GET", f"{_collection('nodes')}?{query}")["items"]), None)

    def patch_node(self, name: str, patch: dict[str, Any]) -> None:
        self._request("PATCH", f"{_collection('nodes')}/{quote(name, safe='')}", body=patch)

    def call(self, method: str, path: str, body: dict[str, Any] | None = None) -> Any:
        """One quick request, for an object of a kind that we have no reader for."""
        answer = self._request(method, path, body=body, timeout=5, patience=0)
        return _read(answer.data, decode_any, f"the answer to {method} {path}")

    def create(self, resource: str, item: dict[str, Any], *, dry_run: bool = False) -> None:
        self._request("POST", _collection(resource, item["metadata"].get("namespace")), _dry(dry_run), item)

    def delete_pod(self, pod: Pod, timeout: float = 10) -> None:
        """At once, and only this very pod."""
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod.uid}}
        self._request("DELETE", _pod_path(pod.namespace, pod.name), body=options, timeout=timeout, patience=0)

    def server_version(self) -> str:
        answer = self._request("GET", "/version")
        return _read(answer.data, lambda data: decode(data, _Version), "the version").git_version

    def server_time(self) -> float:
        date = parsedate_tz(self._request("GET", "/version").headers.get("Date", ""))
        return mktime_tz(date) if date else time.time()

    def budgets(self, namespace: str | None) -> list[Budget]:
        budgets = []
        for page in self.pages("poddisruptionbudgets", namespace, patience=8):
            for item in page.items or ():
                try:
                    budgets.append(read_budget(item))
                except InputError:
                    # It could protect anyone.
                    budgets.append(Budget(namespace or "", "unreadable", EVERYTHING, 0))
        return budgets

    def evict(self, victim: Pod, grace_period: int | None = None) -> None:
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": victim.name, "namespace": victim.namespace},
            "deleteOptions": {"preconditions": {"uid": victim.uid}, "gracePeriodSeconds": grace_period},
        }
        # A budget refuses with 429 too, so that is not retried here.
        path = f"{_pod_path(victim.namespace, victim.name)}/eviction"
        self._request("POST", path, body=eviction, timeout=30, patience=0)

    def record_event(
        self, pod: Pod, reason: str, message: str, warning: bool = False, count: int = 1
    ) -> None:
        """Events with the same pod, reason and message are one object with a count."""
        digest = hashlib.sha256(f"{pod.uid} {reason} {message}".encode()).hexdigest()[:16]
        name = f"{pod.name[:200].rstrip('.-')}.{digest}"
        about = {"namespace": pod.namespace, "name": pod.name, "uid": pod.uid}
        event = {
            "metadata": {"name": name},
            "involvedObject": {"apiVersion": "v1", "kind": "Pod", **about},
            "type": "Warning" if warning else "Normal",
            "reason": reason,
            "message": message,
            "source": {"component": "affinity-extender"},
            "firstTimestamp": _now(),
            "lastTimestamp": _now(),
            "count": count,
        }
        events = _collection("events", pod.namespace)
        try:
            self._request("POST", events, body=event, patience=0)
        except ApiError as error:
            if error.status != 409:
                raise
            again = {"count": max(count, 2), "lastTimestamp": _now()}
            self._request("PATCH", f"{events}/{quote(name, safe='')}", body=again, patience=0)

    def warnings(self, namespace: str | None, reason: str) -> list[WarningEvent]:
        query: dict[str, str | int] = {"fieldSelector": f"reason={reason}"}
        answer = self._request("GET", _collection("events", namespace), query, timeout=_LIST_TIMEOUT)
        page = _read(answer.data, partial(decode, kind=Page), "the events")
        return [_read(bytes(item), read_warning, "an event") for item in page.items or ()]
