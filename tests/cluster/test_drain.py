"""`kubectl affinity drain`, with real controllers. Ready counts come from a watch of our own."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.harness import build
from tests.harness.build import UNREADY, budget, named, node, service, term
from tests.harness.client import pod_path
from tests.harness.extender import command
from tests.harness.live import app
from tests.harness.processes import stays, wait_for
from tests.harness.proxy import answer


def accuracy(value):
    return pytest.param(value, marks=pytest.mark.accuracy)


def on_old_node(cluster, *items):
    """The new nodes join only once everything runs on the old one."""
    cluster.client.create(node("old"))
    cluster.run(*items)
    cluster.client.create(node("new1"), node("new2"))


def finish(process):
    out, errors = process.communicate(timeout=180)
    print(out, errors)
    return process.returncode, out


def test_a_whole_node_is_emptied_at_the_pace_of_each_rollout(live_cluster):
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
        app("dozen", 12),
        app("quorum", 3, "StatefulSet", spec={"podManagementPolicy": "Parallel"}),
        budget("quorum", minAvailable=1),
    )
    cluster.gate("gate")
    deployments = "/apis/apps/v1/deployments"
    specs = [item["spec"] for item in cluster.client.call("GET", deployments)["items"]]

    plan = command("drain", "old", cluster.access)
    assert (plan.returncode, cluster.cordoned()) == (0, []), plan.stdout + plan.stderr
    assert plan.stdout.count("start its replacement, then evict") == len([*singles, "pair", "dozen"])

    status, out = finish(cluster.start_drain("old", "-ojson"))
    expected = dict.fromkeys(singles, 1) | {"pair": 2, "quorum": 2, "dozen": 9}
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


def held_drain(cluster, *words):
    """A run that has released its one pod, whose replacement never starts."""
    on_old_node(cluster, app("web", 1), service("web"))
    cluster.kubelets.never_starts.add("web")
    process = cluster.start_drain("old", *words)
    wait_for(lambda: cluster.pods_on("new1", "new2"), "the replacement")
    return process


def marks_on(cluster, name):
    return cluster.client.call("GET", f"/api/v1/nodes/{name}")["metadata"].get("annotations", {})


def assert_all_is_taken_back(cluster):
    wait_for(lambda: not cluster.pods_on("new1", "new2"), "the replacement to be removed")
    assert (cluster.released(), cluster.counts.lowest(), len(cluster.pods_on("old"))) == ([], {"web": 1}, 1)
    assert marks_on(cluster, "old").keys() <= {"affinity-extender/cordoned"}


@pytest.mark.parametrize("how", [accuracy("SIGINT"), "SIGHUP", accuracy("time-out")])
def test_a_release_is_taken_back_and_undo_uncordons_only_ours(live_cluster, how):
    cluster = live_cluster
    cluster.client.create(node("theirs", unschedulable=True))
    process = held_drain(cluster, "theirs", "--timeout=3s" if how == "time-out" else "--timeout=0")
    (pod,) = [pod for pod in cluster.client.items("Pod") if pod["spec"]["nodeName"] == "old"]
    assert "pod-template-hash" in pod["metadata"]["labels"]
    assert [owner["kind"] for owner in pod["metadata"]["ownerReferences"]] == ["Deployment"]
    assert marks_on(cluster, "old")["karpenter.sh/do-not-disrupt"] == "true"
    if how != "time-out":
        process.send_signal(getattr(signal, how))
    status, out = finish(process)
    assert (status, "Still cordoned: old, theirs" in out) == (1 if how == "time-out" else 130, True)
    assert_all_is_taken_back(cluster)
    assert command("drain", "--undo", cluster.access).returncode == 0
    assert cluster.cordoned() == ["theirs"]


def test_a_closed_pipe_cleans_up(live_cluster):
    cluster = live_cluster
    on_old_node(cluster, app("web", 1), service("web"))
    cluster.kubelets.never_starts.add("web")
    process = cluster.start_drain("old")
    assert "ok" in process.stdout.readline()
    process.stdout.close()
    process.stderr.close()
    assert process.wait(120) != 0
    assert_all_is_taken_back(cluster)


@pytest.mark.parametrize("how", ["undo", accuracy("uncordon")])
def test_a_run_stops_when_its_node_is_taken_from_it(live_cluster, how):
    cluster = live_cluster
    process = held_drain(cluster, "--timeout=0")
    if how == "undo":
        assert command("drain", "--undo", cluster.access).returncode == 0
    else:
        cluster.plane.kubectl("uncordon", "old")
    status, out = finish(process)
    assert (status, "old was uncordoned meanwhile.\nStopped" in out, cluster.cordoned()) == (1, True, [])
    assert_all_is_taken_back(cluster)


def test_a_released_pod_goes_when_its_deployment_is_scaled_to_zero(live_cluster):
    cluster = live_cluster
    process = held_drain(cluster)
    cluster.client.create(budget("web", minAvailable=1))
    cluster.plane.kubectl("scale", "deployment/web", "--replicas=0")
    assert finish(process)[0] == 0
    wait_for(lambda: not cluster.client.items("Pod"))


def test_an_outage_that_was_not_planned_is_said_first(live_cluster):
    cluster = live_cluster
    process = held_drain(cluster, "-ojson")
    cluster.client.delete(cluster.pods_on("old")[0])
    status, out = finish(process)
    (outage,) = json.loads(out)["result"]["unplanned"]
    assert (status, "default/Deployment/web had an outage" in outage) == (1, True)


def test_a_replacement_that_flaps_within_min_ready_seconds_costs_no_pod(live_cluster):
    cluster = live_cluster
    on_old_node(cluster, app("web", 1, spec={"minReadySeconds": 60}), service("web"))
    (original,) = cluster.pods_on("old")
    long_ready = {"type": "Ready", "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"}
    cluster.client.patch(f"{pod_path(original)}/status", {"status": {"conditions": [long_ready]}})
    process = cluster.start_drain("old")
    wait_for(lambda: cluster.counts.now("web") == 2, "the replacement to be ready")
    stays(lambda: cluster.counts.now("web") == 2, 3)
    (replacement,) = cluster.pods_on("new1", "new2")
    crashed = {"name": "main", "state": {"waiting": {"reason": "CrashLoopBackOff", "message": "back-off"}}}
    cluster.client.patch(
        f"{pod_path(replacement)}/status", {"status": UNREADY | {"containerStatuses": [crashed]}}
    )
    status, out = finish(process)
    assert (status, "CrashLoopBackOff" in out, cluster.pods_on("old")) == (1, True, [original])
    assert_all_is_taken_back(cluster)


def test_a_job_that_must_not_be_disrupted_is_waited_for(live_cluster):
    cluster = live_cluster
    marked = build.pod("work", "work", on="old", restartPolicy="Never", meta=build.owned_by("Job", "work"))
    marked["metadata"]["annotations"] = {"karpenter.sh/do-not-disrupt": "true"}
    on_old_node(cluster, app("web", 1), marked)
    process = cluster.start_drain("old", "-ojson")
    wait_for(lambda: cluster.pods_on("old") == ["work"], "the other pod to move")
    stays(
        lambda: process.poll() is None and "deletionTimestamp" not in cluster.client.pod("work")["metadata"],
        2,
    )
    cluster.client.patch(f"{pod_path('work')}/status", {"status": {"phase": "Succeeded"}})
    status, out = finish(process)
    assert (status, {move["name"]: move["how"] for move in json.loads(out)["moves"]}["work"]) == (0, "wait")


@contextmanager
def refusing(cluster, operation):
    """An admission policy, which no forecast reads."""
    group = "admissionregistration.k8s.io/v1"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": [operation], "resources": ["pods"]}
    policy = {
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": "false", "message": "frozen"}],
    }
    binding = {"policyName": "freeze", "validationActions": ["Deny"]}
    items = [
        named("ValidatingAdmissionPolicy", "freeze", group, spec=policy),
        named("ValidatingAdmissionPolicyBinding", "freeze", group, spec=binding),
    ]
    text = json.dumps(build.listing(items))
    cluster.plane.kubectl("create", "-f-", stdin=text)
    try:
        wait_for(lambda: not is_admitted(cluster, operation), "the policy to be in force")
        yield
    finally:
        cluster.plane.kubectl("delete", "-f-", stdin=text)
        wait_for(lambda: is_admitted(cluster, operation), "the policy to be lifted")


def is_admitted(cluster, operation):
    if operation == "CREATE":
        return cluster.client.call("POST", f"{pod_path('')[:-1]}?dryRun=All", build.pod("p"), [422])
    label = {"metadata": {"labels": {"a": "b"}}}
    return cluster.client.call("PATCH", f"{pod_path(cluster.pods_on('old')[0])}?dryRun=All", label, [422])


@pytest.mark.parametrize(("operation", "kind"), [("UPDATE", "Deployment"), ("CREATE", "StatefulSet")])
def test_a_step_that_would_be_refused_is_found_before_the_cordon(live_cluster, operation, kind):
    cluster = live_cluster
    on_old_node(cluster, app("web", 3, kind))
    with refusing(cluster, operation):
        status, out = finish(cluster.start_drain("old"))
    assert (status, "Refused:" in out, "frozen" in out, cluster.cordoned()) == (1, True, True, [])


def test_a_replacement_that_is_refused_ends_the_run_with_the_controllers_reason(live_cluster):
    cluster = live_cluster
    on_old_node(cluster, app("web", 1), service("web"))
    with refusing(cluster, "CREATE"):
        status, out = finish(cluster.start_drain("old"))
    assert (status, "cannot make a replacement" in out, "frozen" in out) == (1, True, True)
    assert_all_is_taken_back(cluster)


@pytest.mark.parametrize("status", [accuracy(401), 403])
def test_a_right_that_is_taken_away_ends_the_run_by_name(live_cluster, proxy, status):
    cluster = live_cluster
    on_old_node(cluster, app("web", 1), service("web"))
    proxy.fail("/eviction", answer(status), times=1e9)
    done = command("drain", "old", "--apply", f"--kubeconfig={proxy.kubeconfig}")
    assert (done.returncode, "it may not evict default/web-" in done.stdout, cluster.released()) == (
        1,
        True,
        [],
    )


def test_an_eviction_that_is_carried_out_later_is_waited_for(live_cluster, proxy):
    cluster = live_cluster
    on_old_node(cluster, app("db", 3, "StatefulSet"))
    proxy.fail("/eviction", answer(201))
    process = cluster.start_drain("old", kubeconfig=proxy.kubeconfig)
    line = next(line for line in process.stderr if line.startswith("Evicted"))
    stays(lambda: (proxy.count("/eviction"), process.poll()) == (1, None), 3)
    cluster.client.delete(line.split()[1].removeprefix("default/"))
    assert (finish(process)[0], cluster.pods_on("old"), cluster.counts.lowest()) == (0, [], {"db": 2})


def test_repair_and_drain_at_once_spend_one_spare_pod(live_cluster):
    cluster = live_cluster
    cluster.client.create(node("a", "one"), node("b", "one"))
    rules = [build.weighted(100, term("pair", build.ZONE)), term("pair")]
    pair = app("pair", 2, startup=3, spec={"strategy": {"type": "Recreate"}}, apart=rules)
    # Until its replacement is made, only the terminating pod shows that one is coming.
    container = pair["spec"]["template"]["spec"]["containers"][0]
    container["lifecycle"] = {"preStop": {"sleep": {"seconds": 5}}}
    cluster.run(pair)
    cluster.client.create(node("c", "two"), node("d", "three"))
    with ThreadPoolExecutor() as pool:
        drain = cluster.start_drain("a")
        repair = pool.submit(
            command, "repair", "--preferred", "--apply", f"--pod={cluster.pods_on('b')[0]}", cluster.access
        )
        assert finish(drain)[0] == 0
        print(repair.result().stdout, repair.result().stderr)
    assert (cluster.pods_on("a"), cluster.counts.lowest()) == ([], {"pair": 1})


STEPS = {
    "cordoned": lambda cluster: cluster.cordoned(),
    "released": lambda cluster: cluster.released(),
    "replaced": lambda cluster: cluster.counts.now("web") == 2 or not cluster.pods_on("old"),
    "evicted": lambda cluster: len(cluster.pods_on("old")) < 3,
}


@pytest.mark.parametrize("step", [step if step == "released" else accuracy(step) for step in STEPS])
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
    assert (status, cluster.pods_on("old"), cluster.counts.lowest()) == (0, [], {"web": 1, "pair": 2})
    cluster.settle({"web": 1, "pair": 2})


def test_two_runs_at_once_keep_the_pace(live_cluster):
    cluster = live_cluster
    cluster.client.create(node("a"), node("b"))
    cluster.run(app("pair", 2, startup=3, apart=[term("pair")]))
    cluster.client.create(node("c"), node("d"))
    runs = [cluster.start_drain(name) for name in "ab"]
    assert [finish(run)[0] for run in runs] == [0, 0]
    assert (cluster.pods_on("a", "b"), cluster.counts.lowest()) == ([], {"pair": 2})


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
