"""A big cluster of objects as large as real ones."""

import base64
import gc
import json
import uuid
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import urllib3

from benchmarks import protobuf
from extender.model.objects import DELETION_COST, OUR_DELETION_COST
from tests.harness import build
from tests.harness.client import pod_path
from tests.harness.control_plane import ControlPlane
from tests.harness.processes import wait_for

Json = dict[str, Any]
NAMESPACES = 100
APP_SIZE = 30
ZONES = 10

_CONTAINER = {
    "name": "main",
    "image": "registry.example.test/team/service:2.14.7",
    "ports": [{"name": "http", "containerPort": 8080}],
    "env": [{"name": f"SETTING_{i}", "value": f"value-of-setting-{i}"} for i in range(6)],
    "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "256Mi"}},
    "readinessProbe": {"httpGet": {"path": "/ready", "port": "http"}},
    "volumeMounts": [{"name": "config", "mountPath": "/etc/service"}],
}
_WHEN = "2026-01-01T00:00:00Z"
_STATUS = {
    "phase": "Running",
    "hostIP": "192.0.2.1",
    "podIP": "192.0.2.2",
    "startTime": _WHEN,
    "conditions": [
        {"type": kind, "status": "True", "lastTransitionTime": _WHEN}
        for kind in ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    ],
    "containerStatuses": [
        {
            "name": "main",
            "ready": True,
            "started": True,
            "image": _CONTAINER["image"],
            "imageID": f"registry.example.test/team/service@sha256:{'5e' * 32}",
            "containerID": f"containerd://{'c0' * 32}",
            "state": {"running": {"startedAt": _WHEN}},
        }
    ],
}


def realistic(pod: Json) -> Json:
    volumes = [{"name": "config", "configMap": {"name": "service"}}]
    return pod | {"spec": pod["spec"] | {"containers": [_CONTAINER], "volumes": volumes}}


def unique_labels(name: str, ordinal: int) -> dict[str, str]:
    return {"statefulset.kubernetes.io/pod-name": name, "apps.kubernetes.io/pod-index": str(ordinal)}


def resident(number: int, nodes: int) -> Json:
    """Apps of 30. Of ten, one has required anti-affinity, three have preferred, and two are StatefulSets."""
    group, ordinal = divmod(number, APP_SIZE)
    app, kind = f"app-{group}", (group + group // NAMESPACES) % 10
    name = f"{app}-{ordinal}"
    apart = [build.term(app)] if kind == 0 else [build.weighted(100, build.term(app))] if kind <= 3 else []
    labels = {"app.kubernetes.io/managed-by": "Helm", "tier": f"tier-{group % 4}"}
    labels |= (
        unique_labels(name, ordinal) if kind in (3, 4) else {"pod-template-hash": f"{group * 7919:010x}"}
    )
    owner = {"apiVersion": "apps/v1", "kind": "StatefulSet" if kind in (3, 4) else "ReplicaSet", "name": app}
    return build.pod(
        name,
        app,
        on=f"n{number % nodes}",
        ns=f"ns-{group % NAMESPACES}",
        labels=labels,
        apart=apart,
        uid=str(uuid.uuid4()),
        meta={"ownerReferences": [owner | {"uid": str(uuid.UUID(int=group + 1)), "controller": True}]},
    )


def _with_cost(pod: Json) -> Json:
    """As `--keep-spread` leaves a resident, which has no other replica on its node."""
    if "affinity" in pod["spec"] and "pod-template-hash" in pod["metadata"]["labels"]:
        pod["metadata"]["annotations"] = {DELETION_COST: "0", OUR_DELETION_COST: "0"}
    return pod


class Population:
    """Residents are clones of one pod that went through the API server, written straight to etcd. That is
    the only quick way to 150,000 pods that have a status, which a create would drop."""

    def __init__(self, plane: ControlPlane) -> None:
        self.plane = plane
        self.nodes: list[Json] = []
        self.pods: list[Json] = []
        client = plane.client
        self.namespaces = client.create(
            *(build.namespace(f"ns-{i}", team="bench") for i in range(NAMESPACES))
        )
        model = realistic(build.pod("model", on="n0", ns="ns-0", schedulerName="default-scheduler"))
        client.create(model)
        self.model = client.patch(
            pod_path("model", "ns-0") + "/status?fieldManager=kubelet", {"status": _STATUS}
        )
        (stored,) = self._etcd("range", {"key": _base64(b"/registry/pods/ns-0/model")})["kvs"]
        self._model = protobuf.unwrap(base64.b64decode(stored["value"]))
        client.delete("model", "ns-0")
        self.pod_bytes = len(json.dumps(self.model, separators=(",", ":")))

    def grow(self, nodes: int, pods: int, *, costs: bool = False) -> None:
        added = [build.node(f"n{i}", f"z{i % ZONES}") for i in range(len(self.nodes), nodes)]
        self.plane.client.create(*added)
        self.nodes += added
        kept = 0 if added else len(self.pods)  # With more nodes, the residents are spread anew.
        moved = [resident(i, nodes) for i in range(kept, pods)]
        if costs:
            moved = list(map(_with_cost, moved))
        self.pods = self.pods[:kept] + moved
        if moved:
            self.store(moved)
            self.wait_loaded(moved[-1])
        gc.freeze()  # A collection that walks all these pods would stall whatever is being timed.

    def _etcd(self, call: str, body: Json) -> Json:
        response = urllib3.request("POST", f"{self.plane.etcd_url}/v3/kv/{call}", json=body, timeout=120)
        assert response.status == 200, response.data
        return response.json()

    def _stored(self, pods: Iterable[Json]) -> Iterator[Json]:
        for pod in pods:
            key = f"/registry/pods/{pod['metadata']['namespace']}/{pod['metadata']['name']}".encode()
            yield {"requestPut": {"key": _base64(key), "value": _base64(protobuf.clone(self._model, pod))}}

    def store(self, pods: list[Json]) -> None:
        puts = self._stored(pods)
        while batch := list(islice(puts, 100)):
            self._etcd("txn", {"success": batch})

    def wait_loaded(self, last: Json) -> None:
        query = f"/api/v1/pods?resourceVersion=0&fieldSelector=spec.nodeName={last['spec']['nodeName']}"
        wait_for(
            lambda: (
                last["metadata"]["uid"]
                in json.dumps(self.plane.client.call("GET", query, tolerate=[429, 504]))
            ),
            "the API server to load the pods",
            timeout=900,
            interval=1,
        )


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
