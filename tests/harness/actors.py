"""Stand-ins for what runs on nodes: a volume provisioner, and kubelets that start and stop pods."""

import threading
import time
from contextlib import suppress
from datetime import UTC, datetime

import urllib3

from tests.harness import build
from tests.harness.client import pod_path


class _Actor:
    def __init__(self, client):
        self.client, self._ending = client, threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._ending.set()
        self._thread.join()

    def _run(self):
        while not self._ending.wait(0.15):
            # Objects vanish under it, and the API server may be down.
            with suppress(AssertionError, urllib3.exceptions.HTTPError):
                self.step()


class Provisioner(_Actor):
    """Makes a zonal volume `delay` seconds after a node is selected. The real controller binds it."""

    def __init__(self, client, delay=0.0, failures=0):
        super().__init__(client)
        self.delay, self.failures, self.selected_at, self._made = delay, failures, {}, set()

    def step(self):
        for claim in self.client.items("PersistentVolumeClaim"):
            about = claim["metadata"]
            node, uid = about.get("annotations", {}).get(build.SELECTED_NODE), about["uid"]
            if not node or uid in self._made:
                continue
            if time.monotonic() - self.selected_at.setdefault(uid, time.monotonic()) < self.delay:
                continue
            if self.failures:
                self.failures -= 1
                del self.selected_at[uid]
                path = f"/api/v1/namespaces/{about['namespace']}/persistentvolumeclaims/{about['name']}"
                self.client.patch(path, {"metadata": {"annotations": {build.SELECTED_NODE: None}}})
                continue
            zone = self.client.call("GET", f"/api/v1/nodes/{node}")["metadata"]["labels"][build.ZONE]
            owner = {key: about[key] for key in ("namespace", "name", "uid")}
            self.client.create(build.volume(f"pv-{uid}", build.ZONE, zone, claimRef=owner))
            self._made.add(uid)


class Kubelets(_Actor):
    """Makes placed pods ready, and removes terminating ones. The image `crashes` never becomes ready."""

    def __init__(self, client):
        super().__init__(client)
        self.down = set()  # Nodes on which nothing is confirmed.
        self.starts = True

    def step(self):
        for pod in self.client.items("Pod"):
            path, uid = (
                pod_path(pod["metadata"]["name"], pod["metadata"]["namespace"]),
                pod["metadata"]["uid"],
            )
            node = pod["spec"].get("nodeName")
            if node in self.down:
                continue
            if "deletionTimestamp" in pod["metadata"]:
                self.client.call(
                    "DELETE", path, {"gracePeriodSeconds": 0, "preconditions": {"uid": uid}}, [404, 409]
                )
            elif node and pod["status"]["phase"] == "Pending" and self.starts:
                crashes = pod["spec"]["containers"][0]["image"] == "crashes"
                change = {"metadata": {"uid": uid}, "status": build.UNREADY if crashes else build.READY}
                self.client.call("PATCH", f"{path}/status", change, [404, 409, 422])


STARTUP = "example.test/startup"  # An annotation: the seconds that a pod takes to become ready.


def _now():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


class TimedKubelets(_Actor):
    """Pods take their start-up time to become ready, and go a second after their preStop sleep."""

    def __init__(self, client):
        super().__init__(client)
        self.never_starts = set()  # By the label `app`.
        self._since = {}

    def _has_lasted(self, pod, phase, seconds):
        since = self._since.setdefault((pod["metadata"]["uid"], phase), time.monotonic())
        return time.monotonic() - since >= seconds

    def step(self):
        for pod in self.client.items("Pod"):
            about = pod["metadata"]
            path = pod_path(about["name"], about["namespace"])
            if "deletionTimestamp" in about:
                hook = pod["spec"]["containers"][0].get("lifecycle", {}).get("preStop", {})
                if self._has_lasted(pod, "stopping", 1 + hook.get("sleep", {}).get("seconds", 0)):
                    options = {"gracePeriodSeconds": 0, "preconditions": {"uid": about["uid"]}}
                    self.client.call("DELETE", path, options, [404, 409])
            elif "nodeName" in pod["spec"] and pod["status"]["phase"] == "Pending":
                startup = float(about.get("annotations", {}).get(STARTUP, 1))
                if (
                    self._has_lasted(pod, "starting", startup)
                    and about["labels"]["app"] not in self.never_starts
                ):
                    ready = {"type": "Ready", "status": "True", "lastTransitionTime": _now()}
                    change = {
                        "metadata": {"uid": about["uid"]},
                        "status": {"phase": "Running", "conditions": [ready]},
                    }
                    self.client.call("PATCH", f"{path}/status", change, [404, 409, 422])


class Heartbeats(_Actor):
    """Renews each node's Lease, as its kubelet would, until the node is in `down`."""

    def __init__(self, client):
        super().__init__(client)
        self.down = set()

    def step(self):
        leases = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
        for name in {node["metadata"]["name"] for node in self.client.items("Node")} - self.down:
            lease = {"metadata": {"name": name}, "spec": {"holderIdentity": name, "renewTime": _now()}}
            if not self.client.call("PATCH", f"{leases}/{name}", lease, [404]):
                self.client.call("POST", leases, lease)
