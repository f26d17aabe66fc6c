"""The cache follows a real API server."""

import json

from tests.harness import build
from tests.harness.build import ZONE, known, node, nodes, pod, term
from tests.harness.client import pod_path
from tests.harness.extender import PROGRAM, command
from tests.harness.processes import wait_for
from tests.harness.proxy import answer
from tests.harness.stage import cached_placements

NAMES = ["n0", "n1", "n2"]


def test_lists_are_paged_and_nothing_is_decided_before_they_end(stage, client, proxy):
    client.create(*nodes(20), *(pod(f"p{i}", on=f"n{i % 20}", schedulerName="other") for i in range(520)))
    broken = proxy.fail(r"GET /api/v1/pods\?.*continue=", answer(500), times=1e9)
    extender = stage.start(scheduler=False, ready=False)
    wait_for(lambda: broken.hits)
    assert extender.get("/readyz").status == 503
    assert "not synced" in extender.filter(known("x"), NAMES)["Error"]
    assert "not synced" in extender.bind(known("x"), "n0")
    broken.times = 0
    stage.in_step()


def test_every_kind_of_change_reaches_the_verdict(stage, client):
    client.create(*nodes(2), build.namespace("shop", team="a"))
    extender = stage.start(scheduler=False)
    probe = known("probe", apart=[term("db", ZONE, namespaceSelector={"matchLabels": {"team": "a"}})])

    def allows(*expected):
        wait_for(lambda: extender.allowed(probe, NAMES) == list(expected), f"{expected} to be allowed")

    client.create(pod("db", "db", on="n2", ns="shop"))
    stage.in_step()
    allows("n0", "n1")
    client.create(node("n2", "z0"))  # The pod was there before its node.
    allows("n1")
    client.label("/api/v1/nodes/n2", **{ZONE: "z1"})
    allows("n0")
    client.label("/api/v1/namespaces/shop", team="b")
    allows(*NAMES)
    client.label("/api/v1/namespaces/shop", team="a")
    allows("n0")
    client.label(pod_path("db", "shop"), app="web")
    allows(*NAMES)
    client.delete("db", "shop")
    client.create(pod("db", "db", on="n0", ns="shop"))
    allows("n1", "n2")
    client.delete("db", "shop")
    client.create(pod("db", "db", on="n1", ns="shop", terminationGracePeriodSeconds=600))
    client.delete("db", "shop", grace=600)
    wait_for(lambda: extender.get("/explain/shop/db").json().get("pod", {}).get("terminating"))
    allows("n0")
    client.patch(pod_path("db", "shop") + "/status", {"status": {"phase": "Succeeded"}})
    allows(*NAMES)
    assert extender.get("/explain/shop/db").json()["placement"]["lastReset"]["previously"] == "Bound on n1"


def test_a_status_update_is_skipped(stage, client):
    client.create(*nodes(1), pod("p", on="n0"))
    extender = stage.start(scheduler=False)
    client.make_ready("p")
    wait_for(lambda: extender.metric("events_total", resource="pods", result="skipped") == 1)
    assert extender.metric("events_total", resource="pods", result="applied") == 0


def test_objects_that_cannot_be_read_stop_nothing(stage, client, proxy):
    client.create(*nodes(3))
    extender = stage.start(scheduler=False)
    wait_for(lambda: any("/pods?" in watch.path for watch in proxy.watches.copy()))
    odd = known(
        "odd",
        "odd",
        on="n0",
        apart=[term({"matchExpressions": [{"key": "a", "operator": "Like"}]}), term("web")],
    )
    for item in (odd, {"metadata": {"name": "no-uid"}}):
        proxy.inject("pods", {"type": "ADDED", "object": item})
    client.create(pod("after", "db", on="n1"))
    wait_for(lambda: len(cached_placements(extender)) == 2)
    assert extender.allowed(known("new", "web", apart=[term("db")]), NAMES) == ["n2"]
    assert extender.metric("unreadable_objects_total", resource="pods") == 2
    wait_for(lambda: "unknown operator 'Like'" in extender.log)


def test_the_commands_read_a_live_cluster_and_write_nothing(plane, client, proxy, write):
    client.create(*nodes(2), *build.loners(2, on="n0"))
    source = f"--kubeconfig={proxy.kubeconfig}"
    live = command("explain", "web-0", source, "-ojson").stdout
    assert [each["allowed"] for each in json.loads(live)["nodes"]] == [False, True]
    assert command("violations", KUBECONFIG=str(proxy.kubeconfig)).returncode == 1
    assert (proxy.writes, proxy.count("watch=true")) == (0, 0)
    for arguments in (["get", "namespaces,nodes,pods", "-A"], ["cluster-info", "dump", "-A"]):
        for form in ("json", "yaml"):
            dumped = write(plane.kubectl(*arguments, "-o", form).stdout)
            assert command("explain", "web-0", f"--snapshot={dumped}", "-ojson").stdout == live


def test_kubectl_finds_the_plugin_and_completes_it(plane, client):
    client.create(*nodes(1), pod("web-0"))
    path = {"PATH": f"{PROGRAM.parent}:/usr/bin:/bin"}
    assert "1 of 1 nodes allowed" in plane.kubectl("affinity", "explain", "web-0", **path).stdout
    assert "violations" in plane.kubectl("__complete", "affinity", "vio", **path).stdout
