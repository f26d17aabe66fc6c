"""The guard behind a real API server, with real controllers. Ready counts come from a watch of our own."""

import base64
import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
import urllib3
from cryptography import x509

from extender.cli.setup.options import ForecastOptions
from extender.operations.guard import certificate
from tests.cluster.test_drain import accuracy, finish, on_old_node
from tests.harness.build import budget, named, namespace, service
from tests.harness.client import pod_path
from tests.harness.extender import command
from tests.harness.guard import (
    CLUSTER_AUTOSCALER,
    CONFIGURATIONS,
    KARPENTER,
    KUBECTL,
    GuardProcess,
    evict,
    guard_webhook,
    tainting,
)
from tests.harness.live import app
from tests.harness.processes import stays, wait_for
from tests.mover.world import stamp

SET = {"podManagementPolicy": "Parallel"}
ENDS_AT = "karpenter.sh/nodeclaim-termination-timestamp"


@pytest.fixture
def cluster(live_cluster):
    yield live_cluster
    for process in live_cluster.plane.processes:
        if "guard" in process.child.args:
            print(process.log)
            assert "Traceback" not in process.log


def guarded(cluster, *items, flags=()):
    on_old_node(cluster, *items)
    return GuardProcess(cluster.plane, *flags).start().register()


def events(cluster, reason):
    return [event["message"] for event in cluster.client.items("Event") if event["reason"] == reason]


def cordon(cluster):
    cluster.client.patch("/api/v1/nodes/old", {"spec": {"unschedulable": True}})


def pod_of(cluster, name):
    return next(pod for pod in cluster.pods_on("old") if pod.startswith(name))


def review(guard, name, **fields):
    """Straight to one replica, as the API server would."""
    request = {"uid": "u", "namespace": "default", "name": name, "subResource": "eviction"} | fields
    with urllib3.PoolManager(ca_certs=str(guard.plane.authority.cert)) as pool:
        return pool.request("POST", guard.url, json={"request": request}).json()["response"]


def shop():
    return [
        app("single", 1, startup=3),
        app("held", 1),
        budget("held", minAvailable=1),
        app("dozen", 12, startup=2),
        app("members", 3, "StatefulSet", spec=SET),
        app("db", 1, "StatefulSet"),
        *map(service, ["single", "held", "dozen", "members", "db"]),
    ]


@pytest.mark.parametrize(
    "drainer",
    [KARPENTER, accuracy(KUBECTL), accuracy(CLUSTER_AUTOSCALER)],
    ids=["karpenter", "kubectl", "autoscaler"],
)
def test_each_drainer_moves_pods_at_their_pace_as_was_forecast(cluster, drainer):
    guarded(cluster, *shop())
    forecast = cluster.what_if("drain", "old")
    assert drainer.drain(cluster.client, "old")
    cluster.settle({"single": 1, "held": 1, "dozen": 12, "members": 3, "db": 1})
    lowest = cluster.counts.lowest()
    foretold = {each["workload"].partition("/")[2]: each["readyLowest"] for each in forecast["workloads"]}
    assert (forecast["guarded"], foretold) == (
        True,
        {"single": 1, "held": 1, "dozen": 9, "members": 2, "db": 0},
    )
    assert lowest.pop("dozen") >= foretold.pop("dozen")
    assert (lowest, cluster.released(), cluster.pods_on("old")) == (foretold, [], [])
    (warning,) = events(cluster, "GuardCannotHelp")
    assert "only a Deployment's pod can run twice" in warning


def test_only_a_real_eviction_from_a_drained_node_is_its_business(cluster):
    names = ["calm", "dry", "pod-out", "workload-out", "web"]
    items = [
        app(name, 1, labels={"affinity-extender/guard": "disabled"} if name == "pod-out" else {})
        for name in names
    ]
    items[3]["metadata"]["labels"] = {"affinity-extender/guard": "disabled"}
    guard = guarded(cluster, *items)
    assert evict(cluster.client, pod_of(cluster, "calm"))[0] == 201
    assert review(guard, pod_of(cluster, "web"))["allowed"]
    cordon(cluster)
    dry = pod_of(cluster, "dry")
    assert (
        evict(cluster.client, dry, "?dryRun=All")[0] == evict(cluster.client, dry, dryRun=["All"])[0] == 201
    )
    assert review(guard, dry, object={"deleteOptions": {"preconditions": {"uid": "another"}}})["allowed"]
    assert [evict(cluster.client, pod_of(cluster, name))[0] for name in names[2:4]] == [201, 201]
    web = pod_of(cluster, "web")
    status, message = evict(cluster.client, web, version="v1beta1")
    assert (status, f"{web} goes on serving for now: its replacement is being started" in message) == (
        429,
        True,
    )
    assert wait_for(cluster.released) == [web]
    cluster.client.label("/api/v1/namespaces/default", **{"affinity-extender/guard": "disabled"})
    try:
        wait_for(lambda: evict(cluster.client, dry)[0] == 201)
    finally:
        cluster.client.label("/api/v1/namespaces/default", **{"affinity-extender/guard": None})
    with urllib3.PoolManager(ca_certs=str(cluster.plane.authority.cert)) as pool:
        assert pool.request("POST", guard.url, body=b"{").status == 400


def test_a_cordon_that_its_watch_has_not_shown_counts(cluster, proxy):
    on_old_node(cluster, app("web", 1))
    GuardProcess(cluster.plane, kubeconfig=proxy.kubeconfig).start().register()
    proxy.flowing.clear()
    cordon(cluster)
    assert evict(cluster.client, pod_of(cluster, "web"))[0] == 429


def test_two_replicas_never_spend_one_spare_pod_twice(cluster):
    on_old_node(cluster, *(app(f"set{number}", 5, "StatefulSet", spec=SET) for number in range(4)))
    replicas = [GuardProcess(cluster.plane).start() for _ in range(2)]
    cordon(cluster)
    pods = cluster.pods_on("old")
    with ThreadPoolExecutor(len(pods)) as pool:
        # No eviction follows, so only the ledger can count one.
        answers = list(pool.map(review, replicas * 20, pods * 2))
    allowed = {pod for pod, answer in zip(pods * 2, answers, strict=True) if answer["allowed"]}
    assert sorted(pod[:4] for pod in allowed) == ["set0", "set1", "set2", "set3"]


def test_it_steps_aside_after_its_patience_also_across_a_restart(cluster):
    guard = guarded(cluster, app("web", 1), flags=["--patience=12s"])
    for name in ("new1", "new2"):
        cluster.client.patch(f"/api/v1/nodes/{name}", {"spec": tainting("full")})
    cordon(cluster)
    web, began = pod_of(cluster, "web"), time.monotonic()
    wait_for(lambda: "has no node: 0/3 nodes" in evict(cluster.client, web)[1], interval=0.5)
    stays(lambda: evict(cluster.client, web)[0] == 429, 4)
    guard.process.stop(signal.SIGKILL)
    guard.start()
    wait_for(lambda: evict(cluster.client, web)[0] == 201, interval=0.5)
    (message,) = wait_for(lambda: events(cluster, "GuardSteppedAside"))
    waited = int(message.partition("after ")[2].split()[0])
    assert (waited >= 12, waited > time.monotonic() - began - 3, "has no node" in message) == (
        True,
        True,
        True,
    )


@pytest.mark.parametrize("where", ["NodeClaim", accuracy("Node")])
def test_no_pod_loses_its_grace_period_to_an_announced_end(cluster, where):
    ending = {ENDS_AT: (datetime.now(UTC) + timedelta(seconds=200)).isoformat(timespec="seconds")}
    on_old_node(cluster, app("slow", 1, terminationGracePeriodSeconds=200), app("quick", 1))
    if where == "Node":
        cluster.client.patch("/api/v1/nodes/old", {"metadata": {"annotations": ending}})
    else:
        cluster.plane.define("karpenter.sh", "NodeClaim", "Cluster")
        claim = named("NodeClaim", "old", "karpenter.sh/v1", status={"nodeName": "old"})
        claim["metadata"]["annotations"] = ending
        cluster.plane.kubectl("apply", "-f-", stdin=json.dumps(claim))
        cluster.callback(cluster.plane.kubectl, "delete", "crd", "nodeclaims.karpenter.sh")
    GuardProcess(cluster.plane).start().register()
    cordon(cluster)
    assert [evict(cluster.client, pod_of(cluster, name))[0] for name in ("slow", "quick")] == [201, 429]


@pytest.mark.parametrize("how", ["given up", accuracy("no longer asked for"), accuracy("two minutes")])
def test_a_pod_is_given_back_also_after_a_restart(cluster, how):
    guard = guarded(cluster, app("web", 1), service("web"))
    cluster.kubelets.never_starts.add("web")
    original = cluster.pods_on("old")
    if how == "two minutes":
        slow = {"type": "PodScheduled", "status": "True", "lastTransitionTime": stamp(time.time() - 200)}
        cluster.client.patch(f"{pod_path(original[0])}/status", {"status": {"conditions": [slow]}})
        forecast = cluster.what_if("drain", "old", "--drain-timeout=2m")
        assert (forecast["finished"], "Cluster Autoscaler gives up" in str(forecast)) == (False, True)
        assert not CLUSTER_AUTOSCALER.drain(cluster.client, "old")
    else:
        cordon(cluster)
        assert evict(cluster.client, original[0])[0] == 429
        wait_for(cluster.released)
        guard.process.stop(signal.SIGKILL)
        if how == "given up":
            cluster.plane.kubectl("uncordon", "old")
        guard.start()
    wait_for(lambda: cluster.pods_on("old", "new1", "new2") == original, "the replacement to go", 120)
    assert (cluster.released(), cluster.counts.lowest()) == ([], {"web": 1})


def test_give_back_leaves_no_released_pod(cluster):
    guard = guarded(cluster, app("web", 1))
    cordon(cluster)
    evict(cluster.client, pod_of(cluster, "web"))
    wait_for(cluster.released)
    guard.process.stop()
    assert (command("guard", "--give-back", cluster.access).returncode, cluster.released()) == (0, [])


STEPS = {
    "asked": lambda cluster, guard: guard.metric("answers_total", ruling="held"),
    "released": lambda cluster, guard: cluster.released(),
    "replaced": lambda cluster, guard: cluster.counts.now("web") > 1,
    "passed": lambda cluster, guard: guard.metric("answers_total", ruling="passed"),
}


@pytest.mark.parametrize("step", [step if step == "released" else accuracy(step) for step in STEPS])
def test_when_one_replica_is_killed_the_other_goes_on(cluster, step):
    """Each request goes to a replica that lives, as it would through their Service."""
    on_old_node(cluster, app("web", 1, startup=3), app("members", 3, "StatefulSet", spec=SET))
    replicas = [GuardProcess(cluster.plane).start() for _ in range(2)]
    cordon(cluster)
    waiting = cluster.pods_on("old")

    def ask_for_one():
        waiting.append(waiting.pop(0))
        if review(replicas[0], waiting[-1])["allowed"]:
            assert evict(cluster.client, waiting.pop())[0] == 201
        if len(replicas) > 1 and STEPS[step](cluster, replicas[0]):
            replicas.pop(0).process.stop(signal.SIGKILL)
        return not waiting

    wait_for(ask_for_one, "every eviction", 180)
    cluster.settle({"web": 1, "members": 3})
    assert (len(replicas), cluster.counts.lowest(), cluster.released()) == (1, {"web": 1, "members": 2}, [])


def test_it_fails_open_when_its_cache_is_stale_and_when_it_is_dead(cluster, proxy):
    on_old_node(cluster, app("web", 1), app("api", 1))
    guard = GuardProcess(cluster.plane, kubeconfig=proxy.kubeconfig).start().register()
    cordon(cluster)
    proxy.flowing.clear()
    wait_for(lambda: not guard.ready)
    assert (
        evict(cluster.client, pod_of(cluster, "web"))[0],
        guard.metric("answers_total", ruling="stale"),
    ) == (201, 1)
    guard.process.stop(signal.SIGKILL)
    assert evict(cluster.client, pod_of(cluster, "api"))[0] == 201


def test_where_a_surge_has_no_quota_the_pods_go_one_at_a_time(cluster):
    guarded(cluster, app("web", 3), named("ResourceQuota", "q", spec={"hard": {"pods": "3"}}))
    assert KARPENTER._replace(gives_up_after=120).drain(cluster.client, "old")
    assert cluster.counts.lowest() == {"web": 2}


def test_audit_only_records(cluster):
    guard = guarded(cluster, app("web", 1), flags=["--audit"])
    cordon(cluster)
    assert (
        evict(cluster.client, pod_of(cluster, "web"))[0],
        guard.metric("answers_total", ruling="held"),
    ) == (201, 1)
    assert "would be held" in wait_for(lambda: events(cluster, "GuardAudit"))[0]
    leases = cluster.plane.kubectl("get", "leases", "-A", "-oname").stdout
    assert (events(cluster, "GuardReleased"), "affinity-extender" in leases) == ([], False)


def test_our_own_drain_does_not_wait_for_it(cluster):
    guard = guarded(cluster, *shop())
    assert finish(cluster.start_drain("old", "--allow-outage=db"))[0] == 0
    assert [guard.metric("answers_total", ruling=ruling) for ruling in ("held", "passed")] == [0, 18]


def test_its_certificate_is_made_renewed_and_trusted_with_no_help(cluster, tmp_path, monkeypatch):
    pair = tmp_path / "tls.crt", tmp_path / "tls.key"
    guard = GuardProcess(cluster.plane, "--make-certificate=guard", pair=pair)
    cluster.client.create(guard_webhook(url=guard.url))

    def trusted():
        config = cluster.client.call("GET", f"{CONFIGURATIONS}/guard")["webhooks"][0]["clientConfig"]
        return (
            x509.load_pem_x509_certificates(base64.b64decode(config["caBundle"]))
            if "caBundle" in config
            else []
        )

    # An earlier start has left one that is near its end.
    monkeypatch.setattr(certificate, "LIFETIME", timedelta(days=1))
    api = ForecastOptions(kubeconfig=str(cluster.plane.kubeconfig), context=None).connect()
    assert certificate.OwnCertificate(api, "guard", *map(str, pair)).keep_valid()
    (old,) = trusted()
    guard.start().wait_until_called()
    assert trusted() == [old, x509.load_pem_x509_certificate(pair[0].read_bytes())] != [old, old]
    cluster.plane.kubectl("replace", "-f-", stdin=json.dumps(guard_webhook(url=guard.url)))
    assert len(wait_for(trusted)) == 1
    guard.wait_until_called()


def test_a_name_that_two_workloads_have_lets_neither_run_twice(cluster):
    data = [{"name": "data", "hostPath": {"path": "/data"}}]
    writers = [app(name, 1, volumes=data) for name in ("unique", "twin")]
    cluster.client.create(namespace("other"), app("twin", 0, ns="other"))
    guarded(cluster, *writers, service("unique"), service("twin"), flags=["--trust=unique", "--trust=twin"])
    cordon(cluster)
    statuses = [evict(cluster.client, pod_of(cluster, name))[0] for name in ("unique", "twin")]
    assert statuses == [429, 201]
