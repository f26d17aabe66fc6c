"""A cluster in which things take time: real controllers, timed kubelets, and ready counts from a watch."""

import base64
import json
import os
import shlex
import ssl
import subprocess
import threading
import time
from collections import defaultdict
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import urllib3

from tests.harness import build, tools
from tests.harness.actors import STARTUP, TimedKubelets
from tests.harness.extender import PROGRAM, command
from tests.harness.processes import clean_environment, wait_for


def app(name, replicas, kind="Deployment", startup=1, spec=None, **options):
    options = {"schedulerName": "default-scheduler", "terminationGracePeriodSeconds": 30} | options
    template = build.pod(name, name, meta={"annotations": {STARTUP: str(startup)}}, **options)
    return build.workload(kind, template, replicas, **spec or {})


def is_ready(pod):
    conditions = {item["type"]: item["status"] for item in pod["status"].get("conditions", ())}
    return conditions.get("Ready") == "True" and "deletionTimestamp" not in pod["metadata"]


class ReadyCounts:
    """For each value of the label `app`, the time and the count of ready pods at each change."""

    def __init__(self, client):
        self._ready = defaultdict(set)
        self.curves = {}
        self._began = time.monotonic()
        self._response = client.pool.request(
            "GET", f"{client.url}/api/v1/pods?watch=true&resourceVersion=0", preload_content=False
        )
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def _follow(self):
        with suppress(urllib3.exceptions.HTTPError, OSError):
            for line in self._response:
                event = json.loads(line)
                pod = event["object"]
                name = pod["metadata"].get("labels", {}).get("app")
                if event["type"] != "DELETED" and is_ready(pod):
                    self._ready[name].add(pod["metadata"]["uid"])
                else:
                    self._ready[name].discard(pod["metadata"]["uid"])
                curve = self.curves.setdefault(name, [(0, 0)])
                if curve[-1][1] != self.now(name):
                    curve.append((time.monotonic() - self._began, self.now(name)))

    def now(self, name):
        return len(self._ready[name])

    def start_over(self):
        self._began = time.monotonic()
        self.curves = {name: [(0, len(uids))] for name, uids in list(self._ready.items())}

    def lowest(self):
        return {name: min(ready for _, ready in curve) for name, curve in self.curves.items()}

    def close(self):
        self._response.shutdown()
        self._thread.join()
        self._response.close()


class Commands:
    """What a person does at a terminal. For an ExitStack that has a `plane` and a `client`."""

    @property
    def access(self):
        return f"--kubeconfig={self.plane.kubeconfig}"

    def paste(self, line):
        """Runs a printed command with the real kubectl. One that names no cluster is given ours."""
        program, *words = shlex.split(line)
        assert program == "kubectl"
        path = f"{os.path.dirname(PROGRAM)}:{os.environ['PATH']}"
        environment = clean_environment(HOME=str(self.plane.directory), PATH=path)
        if "--kubeconfig" not in line:
            words.append(self.access)
        return subprocess.run(
            [tools.kubernetes("kubectl"), *words], capture_output=True, text=True, env=environment
        )

    def kubectl_drain(self, *nodes, timeout=30):
        return (
            self.paste(f"kubectl drain {' '.join(nodes)} --ignore-daemonsets --timeout={timeout}s").returncode
            == 0
        )

    def start_drain(self, *words, kubeconfig=None):
        environment = clean_environment()
        arguments = [
            "env",
            "--default-signal=HUP",  # The tests themselves may run under nohup.
            PROGRAM,
            "drain",
            *words,
            f"--kubeconfig={kubeconfig or self.plane.kubeconfig}",
            "--apply",
        ]
        process = subprocess.Popen(
            arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=environment
        )
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def pods_on(self, *nodes):
        return [
            pod["metadata"]["name"]
            for pod in self.client.items("Pod")
            if pod["spec"].get("nodeName") in nodes
        ]

    def released(self):
        pods = self.client.items("Pod")
        return [
            pod["metadata"]["name"]
            for pod in pods
            if "affinity-extender/released" in pod["metadata"].get("annotations", ())
        ]

    def cordoned(self):
        return [
            node["metadata"]["name"]
            for node in self.client.items("Node")
            if node["spec"].get("unschedulable")
        ]


class LiveCluster(Commands, ExitStack):
    def __init__(self, plane):
        super().__init__()
        self.plane = plane
        self.client = plane.client
        self._webhooks = []

    def __enter__(self):
        self.plane.controller_manager("resourcequota")
        self.plane.scheduler(plugin=True, name="default-scheduler", podMaxBackoffSeconds=1)
        self.kubelets = self.enter_context(TimedKubelets(self.client))
        self.counts = ReadyCounts(self.client)
        self.callback(self.counts.close)
        return self

    def settle(self, wanted):
        def is_settled():
            leaving = any("deletionTimestamp" in pod["metadata"] for pod in self.client.items("Pod"))
            return not leaving and all(self.counts.now(name) == count for name, count in wanted.items())

        wait_for(is_settled, f"{wanted} to be ready", interval=0.2)

    def run(self, *items):
        """Creates them, and waits until the workloads among them are ready."""
        self.client.create(*items)
        workloads = [item for item in items if item["kind"] in ("Deployment", "StatefulSet")]
        self.settle({item["metadata"]["name"]: item["spec"]["replicas"] for item in workloads})
        budgets = "/apis/policy/v1/poddisruptionbudgets"

        def budgets_are_counted():
            found = self.client.call("GET", budgets)["items"]
            return all(
                item["status"]["currentHealthy"] == self.counts.now(item["metadata"]["name"])
                for item in found
                if item["metadata"]["name"] in self.counts.curves
            )

        wait_for(budgets_are_counted, "the budgets' status")
        self.counts.start_over()

    def empty(self):
        wait_for(lambda: self.client.clear() or not self.client.items("Pod"))
        self.counts.start_over()

    def gate(self, name, ns="default", **fields):
        """A webhook that admits pods only while the workload of this name has a ready one."""
        counts = self.counts

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                answer = review | {
                    "request": None,
                    "response": {"uid": review["request"]["uid"], "allowed": True},
                }
                self.send_response(200 if counts.now(name) else 503)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(json.dumps(answer).encode())

            def log_message(self, *_):
                pass

        server = self.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*self.plane.authority.issue(f"webhook-{name}"))
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.callback(server.shutdown)
        authority = base64.b64encode(self.plane.authority.cert.read_bytes()).decode()
        reached = {"url": f"https://127.0.0.1:{server.server_port}", "caBundle": authority}
        self.client.create(build.webhook(name, ns=ns, clientConfig=reached, **fields))
        self._webhooks.append((name, ns))

    def snapshot(self):
        """Our webhooks are reached by a URL on loopback.

        Here they name their Service, as a real install does.
        """
        cluster = json.loads(command("snapshot", self.access).stdout)
        for item in cluster["items"]:
            for name, ns in self._webhooks:
                if item["kind"].endswith("WebhookConfiguration") and item["metadata"]["name"] == name:
                    item["webhooks"][0]["clientConfig"] = {"service": {"namespace": ns, "name": name}}
        return cluster

    def what_if(self, *words):
        source = [f"--snapshot={self.plane.directory / 'now.json'}"] if self._webhooks else [self.access]
        if self._webhooks:
            (self.plane.directory / "now.json").write_text(json.dumps(self.snapshot()))
        done = command("what-if", *words, *source, "-ojson")
        assert done.returncode in (0, 1), done.stderr
        return json.loads(done.stdout)["scenarios"][0]
