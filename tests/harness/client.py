"""Just enough of an API client, over plain data."""

import json
from concurrent.futures import ThreadPoolExecutor

import urllib3

from tests.harness.oracle import World
from tests.harness.processes import wait_for

_PLURALS = {
    "PriorityClass": "priorityclasses",
    "StorageClass": "storageclasses",
    "RuntimeClass": "runtimeclasses",
}
_CLUSTER_WIDE = {"Namespace", "Node", "PersistentVolume", "ClusterRole", "ClusterRoleBinding", *_PLURALS}
_CLUSTER_WIDE |= {"ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"}


def pod_path(name, ns="default"):
    return f"/api/v1/namespaces/{ns}/pods/{name}"


def collection(item):
    version, kind = item["apiVersion"], item["kind"]
    scope = "" if kind in _CLUSTER_WIDE else f"/namespaces/{item['metadata'].get('namespace', 'default')}"
    return (
        f"{'/api' if version == 'v1' else '/apis'}/{version}{scope}/{_PLURALS.get(kind, kind.lower() + 's')}"
    )


class Client:
    def __init__(self, url, ca, token):
        self.url = url
        self.pool = urllib3.PoolManager(
            ca_certs=str(ca), headers={"Authorization": f"Bearer {token}"}, maxsize=16
        )

    def call(self, method, path, body=None, tolerate=()):
        kind = "application/strategic-merge-patch+json" if method == "PATCH" else "application/json"
        data = None if body is None else json.dumps(body)
        headers = {**self.pool.headers, "Content-Type": kind}
        response = self.pool.request(method, self.url + path, body=data, headers=headers, timeout=180)
        assert response.status < 300 or response.status in tolerate, (
            method,
            path,
            response.status,
            response.data,
        )
        return json.loads(response.data) if response.status < 300 else None

    @staticmethod
    def each(function, items):
        with ThreadPoolExecutor(6) as pool:
            return list(pool.map(function, items))

    def create(self, *items):
        return self.each(lambda item: self.call("POST", collection(item), item), items)

    def patch(self, path, change):
        return self.call("PATCH", path, change)

    def label(self, path, **labels):
        return self.patch(path, {"metadata": {"labels": labels}})

    def delete(self, name, ns="default", grace=0):
        return self.call("DELETE", f"{pod_path(name, ns)}?gracePeriodSeconds={grace}", tolerate=[404])

    def make_ready(self, name, ns="default"):
        status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        return self.call("PATCH", pod_path(name, ns) + "/status", {"status": status}, tolerate=[404])

    def items(self, kind):
        return [
            item | {"kind": kind, "apiVersion": "v1"}
            for item in self.call("GET", f"/api/v1/{kind.lower()}s")["items"]
        ]

    def pod(self, name, ns="default"):
        return self.call("GET", pod_path(name, ns), tolerate=[404])

    def placements(self):
        return {pod["metadata"]["name"]: pod["spec"].get("nodeName") for pod in self.items("Pod")}

    def world(self, policy=()):
        return World(self.items("Namespace") + self.items("Node") + self.items("Pod"), policy)

    def wait_placed(self, count, timeout=90):
        """Waits until exactly so many pods have a node, and returns where they are."""

        def placed():
            found = {name: node for name, node in self.placements().items() if node}
            return found if len(found) >= count else None

        found = wait_for(placed, f"{count} placed pods", timeout, interval=0.2)
        assert len(found) == count, found
        return found

    def wait_node(self, name, ns="default", timeout=60):
        return wait_for(lambda: self.pod(name, ns)["spec"].get("nodeName"), f"{name} to be placed", timeout)

    def refusal(self, name, ns="default"):
        conditions = self.pod(name, ns)["status"].get("conditions", [])
        return next((each.get("message", "") for each in conditions if each["type"] == "PodScheduled"), "")

    def wait_refused(self, name, reason, ns="default"):
        wait_for(lambda: reason in self.refusal(name, ns), f"{name} to be refused with: {reason}")
        return self.refusal(name, ns)

    def clear(self):
        """Leaves the cluster without workloads, nodes or namespaces of its own."""
        for kind in ("validating", "mutating"):
            self.call("DELETE", f"/apis/admissionregistration.k8s.io/v1/{kind}webhookconfigurations")
        self.label("/api/v1/namespaces/default", **{"team": None, "pod-security.kubernetes.io/enforce": None})
        for name in [each["metadata"]["name"] for each in self.items("Namespace")]:
            for group, plural in (
                ("apps", "deployments"),
                ("apps", "replicasets"),
                ("apps", "statefulsets"),
                ("apps", "daemonsets"),
                ("apps", "controllerrevisions"),
                ("batch", "jobs"),
                ("autoscaling", "horizontalpodautoscalers"),
                ("policy", "poddisruptionbudgets"),
            ):
                self.call(
                    "DELETE", f"/apis/{group}/v1/namespaces/{name}/{plural}?propagationPolicy=Background"
                )
            self.call("DELETE", f"/api/v1/namespaces/{name}/services?fieldSelector=metadata.name!=kubernetes")
            for plural in ("persistentvolumeclaims", "limitranges", "resourcequotas", "events"):
                self.call("DELETE", f"/api/v1/namespaces/{name}/{plural}")
            self.call(
                "DELETE",
                f"/apis/coordination.k8s.io/v1/namespaces/{name}/leases?labelSelector=!apiserver.kubernetes.io/identity",
            )
        self.call("DELETE", "/api/v1/persistentvolumes")
        self.call("DELETE", "/apis/storage.k8s.io/v1/storageclasses")
        for pod in self.items("Pod"):
            if pod["metadata"].get("finalizers"):  # The Job controller's.
                path = pod_path(pod["metadata"]["name"], pod["metadata"]["namespace"])
                self.call("PATCH", path, {"metadata": {"finalizers": None}}, tolerate=[404])
        self.each(
            lambda pod: self.delete(pod["metadata"]["name"], pod["metadata"]["namespace"]), self.items("Pod")
        )
        self.each(
            lambda node: self.call("DELETE", f"/api/v1/nodes/{node['metadata']['name']}"), self.items("Node")
        )
        for name in [each["metadata"]["name"] for each in self.items("Namespace")]:
            if name != "default" and not name.startswith("kube-"):
                leaving = self.call("DELETE", f"/api/v1/namespaces/{name}")
                self.call(
                    "PUT", f"/api/v1/namespaces/{name}/finalize", leaving | {"spec": {"finalizers": []}}
                )
