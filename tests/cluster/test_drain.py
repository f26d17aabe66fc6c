"""`kubectl affinity drain`, with real controllers. Ready counts come from a watch of our own."""

import json
import signal

import pytest

from tests.harness import build
from tests.harness.build import budget, named, node, service, term
from tests.harness.extender import command
from tests.harness.live import app
from tests.harness.processes import wait_for


def on_old_node(cluster, *items):
    """The new nodes join only once everything runs on the old one."""
    cluster.client.create(node("old"))
    cluster.run(*items)
    cluster.client.create(node("new1"), node("new2"))


def finish(process):
    out, errors = process.communicate(timeout=180)
    print(out, errors)
    return process.returncode, out


def test_a_whole_node_is_emptied_and_nothing_goes_below_its_minimum(live_cluster):
    cluster = live_cluster
    scaler = named("HorizontalPodAutoscaler", "scaled", "autoscaling/v2")
    scaler["spec"] = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "scaled"},
        "maxReplicas": 3,
    }
    singles = ["single", "held", "scaled", "gate"]
    on_old_node(
        cluster,
        *(app(name, 1, startup=2) for name in singles),
        *map(service, singles),
        scaler,
        budget("held", minAvailable=1),
        app("pair", 2, startup=2),
        app("quorum", 3, "StatefulSet", spec={"podManagementPolicy": "Parallel"}),
        budget("quorum", minAvailable=1),
    )
    cluster.gate("gate")
    deployments = "/apis/apps/v1/deployments"
    specs = [item["spec"] for item in cluster.client.call("GET", deployments)["items"]]

    plan = command("drain", "old", cluster.access)
    assert (plan.returncode, cluster.cordoned()) == (0, []), plan.stdout + plan.stderr
    assert plan.stdout.count("start its replacement, then evict") == len(singles)

    status, out = finish(cluster.start_drain("old", "-ojson"))
    expected = dict.fromkeys([*singles, "pair"], 1) | {"quorum": 2}
    assert (status, cluster.pods_on("old"), cluster.counts.lowest()) == (0, [], expected)
    reported = {
        item["workload"].partition("/")[2]: item["readyLowest"]
        for item in json.loads(out)["result"]["workloads"]
    }
    assert reported == expected
    assert [item["spec"] for item in cluster.client.call("GET", deployments)["items"]] == specs
    assert {"Drain", "DrainReleased"} <= {event["reason"] for event in cluster.client.items("Event")}


def test_every_blocker_is_listed_before_anything_is_changed(live_cluster):
    cluster = live_cluster
    on_old_node(
        cluster,
        app("db", 1, "StatefulSet"),
        app("alone", 1, apart=[term("alone", "region")]),
        app("recreated", 1, spec={"strategy": {"type": "Recreate"}}),
        app("scratch", 1, volumes=[{"name": "tmp", "emptyDir": {}}]),
        app("metered", 1, cpu="1", priorityClassName="high"),
        *map(service, ["db", "alone", "recreated", "metered"]),
    )
    for name in ("old", "new1", "new2"):
        cluster.client.label(f"/api/v1/nodes/{name}", region="one")
    scope = {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": ["high"]}]}
    cluster.client.create(named("ResourceQuota", "q", spec={"hard": {"pods": "1"}, "scopeSelector": scope}))
    wait_for(lambda: cluster.client.items("ResourceQuota")[0]["status"].get("used"))

    status, out = finish(cluster.start_drain("old", "-ojson"))
    causes = {
        item["workload"].partition("/")[2]: item["cause"] for item in json.loads(out)["plan"]["blockers"]
    }
    words = {
        "db": "--allow-outage",
        "alone": "anti-affinity",
        "recreated": "Recreate",
        "scratch": "emptyDir",
        "metered": "ResourceQuota q",
    }
    assert (status, cluster.cordoned(), causes.keys()) == (1, [], words.keys())
    assert [name for name in words if words[name] not in causes[name]] == []


@pytest.mark.accuracy
def test_a_dip_that_was_allowed_is_the_only_one(live_cluster):
    cluster = live_cluster
    on_old_node(cluster, app("db", 1, "StatefulSet"), app("web", 1), service("db"), service("web"))
    status, _ = finish(cluster.start_drain("old", "--allow-outage=sts/db", "--ignore-daemonsets"))
    assert (status, cluster.counts.lowest(), cluster.counts.now("db")) == (0, {"db": 0, "web": 1}, 1)


@pytest.mark.parametrize("how", ["interrupt", pytest.param("time-out", marks=pytest.mark.accuracy)])
def test_a_release_is_taken_back_and_undo_uncordons_only_ours(live_cluster, how):
    cluster = live_cluster
    on_old_node(cluster, app("web", 1), service("web"))
    cluster.client.create(node("theirs", unschedulable=True))
    original = cluster.pods_on("old")
    cluster.kubelets.never_starts.add("web")
    process = cluster.start_drain("old", "theirs", "--timeout=3s" if how == "time-out" else "--timeout=0")
    if how == "interrupt":
        wait_for(lambda: cluster.pods_on("new1", "new2"), "the replacement")
        process.send_signal(signal.SIGINT)
    status, out = finish(process)
    assert (status, "Still cordoned: old, theirs" in out) == (130 if how == "interrupt" else 1, True)
    wait_for(lambda: cluster.pods_on("old", "new1", "new2") == original, "the replacement to be removed")
    assert (cluster.released(), cluster.counts.lowest()) == ([], {"web": 1})
    assert command("drain", "--undo", cluster.access).returncode == 0
    assert cluster.cordoned() == ["theirs"]


STEPS = {
    "cordoned": lambda cluster: cluster.cordoned(),
    "released": lambda cluster: cluster.released(),
    "replaced": lambda cluster: cluster.counts.now("web") == 2 or not cluster.pods_on("old"),
    "evicted": lambda cluster: cluster.counts.lowest()["pair"] == 1,
}


@pytest.mark.parametrize(
    "step", [step if step == "released" else pytest.param(step, marks=pytest.mark.accuracy) for step in STEPS]
)
def test_after_a_kill_a_second_run_finishes(live_cluster, step):
    cluster = live_cluster
    on_old_node(cluster, app("web", 1, startup=3), service("web"), app("pair", 2))
    first = cluster.start_drain("old")
    wait_for(lambda: STEPS[step](cluster), step, interval=0.01)
    first.kill()
    if step == "released":
        audit = command("violations", cluster.access)
        assert (audit.returncode, cluster.released()[0] in audit.stdout) == (1, True)
    status, _ = finish(cluster.start_drain("old"))
    assert (status, cluster.pods_on("old"), cluster.counts.lowest()) == (0, [], {"web": 1, "pair": 1})
    cluster.settle({"web": 1, "pair": 2})


def test_two_runs_at_once_keep_the_minimum(live_cluster):
    cluster = live_cluster
    cluster.client.create(node("a"), node("b"))
    cluster.run(app("pair", 2, startup=3, apart=[term("pair")]))
    cluster.client.create(node("c"), node("d"))
    runs = [cluster.start_drain(name) for name in "ab"]
    assert [finish(run)[0] for run in runs] == [0, 0]
    assert (cluster.pods_on("a", "b"), cluster.counts.lowest()) == ([], {"pair": 1})


@pytest.mark.accuracy
def test_a_rollout_that_starts_midway_costs_no_downtime(live_cluster):
    cluster = live_cluster
    on_old_node(cluster, app("web", 1, startup=4), service("web"))
    process = cluster.start_drain("old")
    wait_for(cluster.released, "the release")
    restart = {"spec": {"template": {"metadata": {"annotations": {"restarted": "now"}}}}}
    cluster.client.patch("/apis/apps/v1/namespaces/default/deployments/web", restart)
    assert (finish(process)[0], cluster.pods_on("old")) == (0, [])
    cluster.settle({"web": 1})
    assert cluster.counts.lowest() == {"web": 1}


def test_missing_rights_are_found_before_anything_changes(plane, client):
    client.create(node("old"), build.named("ServiceAccount", "no-rights"))
    token = plane.kubectl("create", "token", "no-rights").stdout.strip()
    done = command(
        "drain",
        "old",
        "--apply",
        f"--kubeconfig={plane.write_kubeconfig('no-rights', user={'token': token})}",
    )
    assert (done.returncode, "patch nodes" in done.stderr) == (2, True), done.stderr
    assert not client.items("Node")[0]["spec"].get("unschedulable")


@pytest.mark.accuracy
def test_wait_ends_once_the_drain_is_ok(live_cluster):
    cluster = live_cluster
    on_old_node(cluster, app("web", 1), service("web"))
    assert command("what-if", "drain", "old", "--wait=1s", cluster.access).returncode == 1
    cluster.client.patch("/api/v1/nodes/old", {"spec": {"unschedulable": True}})
    slow = {"spec": {"replicas": 2}}
    cluster.client.patch("/apis/apps/v1/namespaces/default/deployments/web", slow)
    assert command("what-if", "drain", "old", "--wait=1m", cluster.access).returncode == 0
    assert cluster.counts.now("web") == 2
