"""The same decisions as the plugin of whichever version is under test: `make test KUBERNETES_VERSION=...`."""

import json
import re
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.harness.generate import NAMESPACES, NODES, Generator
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
            if self.path == "/filter":
                offered[body["Pod"]["metadata"]["name"]] = sorted(body["NodeNames"])
                reply = {"NodeNames": body["NodeNames"]}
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
