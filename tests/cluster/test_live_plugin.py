"""The same decisions as the plugin of whichever version is under test: `make test KUBERNETES_VERSION=...`."""

import json
import re
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from extender.cache.cluster import Cache
from extender.inputs.files import read_items
from extender.inputs.manifests import read_manifests
from extender.inputs.snapshot import fill
from extender.reports.pods.explain import explain
from extender.simulator.core.options import Options
from extender.simulator.simulator import Simulator
from tests.harness import build
from tests.harness.client import pod_path
from tests.harness.extender import command
from tests.harness.generate import NAMESPACES, NODES, Generator
from tests.harness.in_process import READER, as_items
from tests.harness.processes import wait_for


@pytest.fixture
def recorder():
    """An extender that notes what it is offered, and refuses every bind."""
    offered = {}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body, reply = (
                json.loads(self.rfile.read(int(self.headers["Content-Length"]))),
                {"Error": "recorded"},
            )
            if self.path != "/bind":
                offered[body["Pod"]["metadata"]["name"]] = sorted(body["NodeNames"])
                reply = {"NodeNames": body["NodeNames"] * (self.path == "/filter")}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        yield (
            offered,
            {"urlPrefix": url, "filterVerb": "filter", "bindVerb": "bind", "nodeCacheCapable": True},
        )
        server.shutdown()


@pytest.mark.parametrize("seed", [1, 2])
def test_verdicts_reasons_and_scores_equal_the_plugins(seed, stage, client, plane, recorder):
    random, (offered, entry) = Generator(seed, wide=False, negations=False), recorder
    client.create(*map(random.namespace, NAMESPACES[1:]), *map(random.node, NODES))
    client.create(*(random.pod(f"old{i}", random.choice(NODES)) for i in range(10)))
    extender = stage.start("--bind-wait=0", scheduler=False)
    patient = {"podInitialBackoffSeconds": 600, "podMaxBackoffSeconds": 600}
    scheduler = plane.scheduler(entry, plugin=True, flags=["--vmodule=schedule_one=10"], **patient)
    seen = Counter()
    for i in range(30):
        (pod,) = client.create(random.pod(f"new{i}"))
        name, ns = pod["metadata"]["name"], pod["metadata"]["namespace"]
        message = wait_for(lambda name=name, ns=ns: client.refusal(name, ns))
        reply = extender.filter(pod, NODES)
        assert reply["NodeNames"] == offered.get(name, [])
        if not reply["NodeNames"]:
            for reason, count in Counter(reply["FailedAndUnresolvableNodes"].values()).items():
                assert f"{count} {reason}" in message
        logged = re.findall(
            rf'pod="{ns}/{name}" plugin="InterPodAffinity" node="(\w+)" score=(\d+)', scheduler.log
        )
        ours = extender.post("/prioritize", {"Pod": pod, "NodeNames": reply["NodeNames"]})
        assert {each["Host"]: each["Score"] for each in ours} == {
            n: int(s) // 20 for n, s in logged if int(s) >= 20
        }
        seen.update(refused=not reply["NodeNames"], scored=bool(ours))
        client.delete(name, ns)
    assert seen["refused"]
    assert seen["scored"]


def random_needs(random):
    def container(name, **fields):
        amounts = {"cpu": random.choice(["100m", "1", "2"]), "memory": random.choice(["1Gi", "100Gi"])}
        ports = (
            [{"containerPort": 80, "hostPort": 80, "protocol": random.choice(["TCP", "UDP"])}]
            if name == "a" and random.chance(0.2)
            else []
        )
        resources = random.choice([{"requests": amounts}, {"limits": amounts}, {}])
        return {"name": name, "image": "pause", "resources": resources, "ports": ports} | fields

    spec = {
        "containers": [container("a")],
        "initContainers": [container("b", **random.choice([{}, {"restartPolicy": "Always"}]))]
        * random.chance(0.3),
    }
    if random.chance(0.4):
        fields = random.choice(
            [{}, {"minDomains": 4}, {"nodeTaintsPolicy": "Honor"}, {"matchLabelKeys": ["tier"]}]
        )
        spec["topologySpreadConstraints"] = [build.spread("web", **fields)]
    return spec | {"labels": {"app": "web", "tier": random.choice("ab")}}


def test_explain_agrees_with_every_filter_of_the_live_scheduler(client, plane, recorder, write):
    """Pods are explained as manifests, so the API server's defaults are compared too."""
    random, (offered, entry) = Generator(7), recorder
    default = {"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}, "name": "zonal"}
    zones = [{"matchLabelExpressions": [{"key": build.ZONE, "values": ["z0", "z1"]}]}]
    limits = {"limits": [{"type": "Container", "defaultRequest": {"cpu": "700m"}}]}
    client.create(*build.nodes(6, cpu="4"), build.storage_class(allowedTopologies=zones, metadata=default))
    client.create({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "l"}, "spec": limits})
    client.create(build.claim("pinned", selected="n1"), build.claim("classless", None))
    client.create(*(build.pod(f"old{i}", on=f"n{i % 4}", **random_needs(random)) for i in range(5)))
    client.create(build.pod("shrinking", on="n4", cpu="100m"), build.pod("too-big", on="n5", cpu="3900m"))
    for name, held, conditions in (
        ("shrinking", "3500m", []),
        ("too-big", "100m", [{"type": "PodResizePending", "status": "True", "reason": "Infeasible"}]),
    ):
        container = {
            "name": "main",
            "image": "x",
            "imageID": "x",
            "resources": {"requests": {"cpu": held}},
            "allocatedResources": {"cpu": held},
        }
        client.patch(
            pod_path(name) + "/status",
            {"status": {"containerStatuses": [container], "conditions": conditions}},
        )
    plane.controller_manager()
    snapshot = write(command("snapshot", f"--kubeconfig={plane.kubeconfig}").stdout)
    cache = Cache()
    fill(cache, read_items([str(snapshot)]), READER)
    # The extender refuses every node, so that no volume is reserved.
    plane.scheduler(
        entry | {"filterVerb": "refuse"}, plugin=True, podInitialBackoffSeconds=600, podMaxBackoffSeconds=600
    )
    ephemeral = [{"name": "v", "ephemeral": {"volumeClaimTemplate": {"spec": build.claim("", None)["spec"]}}}]
    sizes = set()
    for i in range(32):
        volumes = [[], build.mounts("pinned"), [], build.mounts("classless"), [], [], [], ephemeral][i % 8]
        manifest = build.pod(
            f"new{i}", volumes=volumes, schedulingGates=[{"name": "test"}], **random_needs(random)
        )
        (workload,) = read_manifests(as_items([manifest]), "default", READER).workloads
        made = Simulator(cache, Options(READER)).templates.blueprint(workload).pod
        ours = [each.name for each in explain(cache, made, Options()).nodes if each.allowed]
        client.create(manifest)
        if volumes is ephemeral:  # Gated until its claim is there, as the scheduler tries it only once.
            wait_for(lambda i=i: len(client.items("PersistentVolumeClaim")) == 3 + i // 8)
        client.patch(pod_path(f"new{i}"), {"spec": {"schedulingGates": None}})
        message = client.wait_refused(f"new{i}", "nodes are available")
        assert ours == offered.get(f"new{i}", []), message
        sizes.add(len(ours))
        client.delete(f"new{i}")
    assert len(sizes) > 2
