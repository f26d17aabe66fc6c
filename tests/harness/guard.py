"""The guard as a process behind a real API server, and stand-ins for the tools that drain."""

import base64
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from tests.harness import build
from tests.harness.client import pod_path
from tests.harness.control_plane import answers
from tests.harness.extender import PROGRAM, scrape
from tests.harness.processes import free_port, wait_for

CONFIGURATIONS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"


def guard_webhook(patience=600, **client_config):
    item = build.webhook("guard", resources=["pods/eviction"], failurePolicy="Ignore", timeoutSeconds=5)
    item["metadata"]["annotations"] = {"affinity-extender/guard-patience": str(patience)}
    item["webhooks"][0]["sideEffects"] = "NoneOnDryRun"
    item["webhooks"][0]["clientConfig"] = client_config or item["webhooks"][0]["clientConfig"]
    return item


class GuardProcess:
    def __init__(self, plane, *flags, kubeconfig=None, pair=None):
        self.plane = plane
        self.port, status_port = free_port(), free_port()
        self.url = f"https://127.0.0.1:{self.port}/evictions"
        self.status_url = f"http://127.0.0.1:{status_port}"
        cert, key = pair or plane.authority.issue(f"guard-{self.port}")
        self._words = [PROGRAM, "guard", f"--port={self.port}", f"--status-port={status_port}", *flags]
        self._words += [
            f"--tls-cert={cert}",
            f"--tls-key={key}",
            f"--kubeconfig={kubeconfig or plane.kubeconfig}",
        ]

    @property
    def ready(self):
        return answers(f"{self.status_url}/readyz")

    def start(self):
        self.process = self.plane.run("guard", self._words)
        self.process.wait_until(lambda: self.ready, "the guard", 600)
        return self

    def metric(self, name, **labels):
        return scrape(self.status_url, f"guard_{name}", **labels)

    def register(self):
        authority = base64.b64encode(self.plane.authority.cert.read_bytes()).decode()
        self.plane.client.create(guard_webhook(url=self.url, caBundle=authority))
        self.wait_until_called()
        return self

    def wait_until_called(self):
        before = self.metric("answers_total")
        wait_for(lambda: evict(self.plane.client, "no-such-pod") and self.metric("answers_total") > before)


def evict(client, name, query="", version="v1", **options):
    """Returns the status and the message."""
    body = build.named("Eviction", name, f"policy/{version}", deleteOptions=options)
    response = client.pool.request("POST", f"{client.url}{pod_path(name)}/eviction{query}", json=body)
    return response.status, response.json().get("message", "")


class Drainer(NamedTuple):
    """Its habits are read from the tool's source. Each asks for all of a node's evictions at once."""

    mark: dict
    asks_every: float
    gives_up_after: float = 300

    def _ask_until_gone(self, client, pod):
        name, ends_at = pod["metadata"]["name"], time.monotonic() + self.gives_up_after
        while time.monotonic() < ends_at:
            status, message = evict(client, name, preconditions={"uid": pod["metadata"]["uid"]})
            if status in (201, 404, 409):
                return True
            assert status == 429, (status, message)
            time.sleep(self.asks_every)
        return False

    def drain(self, client, node):
        """Says whether every pod was evicted. If not, it takes its mark off."""
        client.patch(f"/api/v1/nodes/{node}", {"spec": self.mark})
        pods = [pod for pod in client.items("Pod") if pod["spec"].get("nodeName") == node]
        with ThreadPoolExecutor(len(pods)) as pool:
            is_empty = all(list(pool.map(lambda pod: self._ask_until_gone(client, pod), pods)))
        if not is_empty:
            client.patch(f"/api/v1/nodes/{node}", {"spec": dict.fromkeys(self.mark)})
        return is_empty


def tainting(key):
    return {"taints": [{"key": key, "effect": "NoSchedule"}]}


KUBECTL = Drainer({"unschedulable": True}, 5)
KARPENTER = Drainer(tainting("karpenter.sh/disrupted"), 0.1)
CLUSTER_AUTOSCALER = Drainer(tainting("ToBeDeletedByClusterAutoscaler"), 10, 120)
