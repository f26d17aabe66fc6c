"""Stand-ins for what runs on nodes: a volume provisioner, and kubelets that start and stop pods."""

import threading
import time
from contextlib import suppress

import urllib3

from tests.harness import build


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
    """Makes placed pods ready, and removes terminating ones."""

    def step(self):
        for pod in self.client.items("Pod"):
            name, ns = pod["metadata"]["name"], pod["metadata"]["namespace"]
            if "deletionTimestamp" in pod["metadata"]:
                options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}}
                self.client.call("DELETE", f"/api/v1/namespaces/{ns}/pods/{name}", options, [404, 409])
            elif "nodeName" in pod["spec"] and pod["status"]["phase"] == "Pending":
                change = {"metadata": {"uid": pod["metadata"]["uid"]}, "status": build.READY}
                path = f"/api/v1/namespaces/{ns}/pods/{name}/status"
                self.client.call("PATCH", path, change, [404, 409, 422])
