"""The chart under real kubelets, with the image that the Dockerfile builds."""

import json
import time

import pytest
import urllib3

from tests.harness import images, oracle
from tests.harness.build import loners, namespace, pod, rules, term
from tests.harness.guard import evict
from tests.harness.helm import CHART, NAMESPACE, helm
from tests.harness.processes import wait_for
from tests.harness.traffic import Traffic
from tests.nodes.test_drain import OLD, shop

IMAGE = {"image__repository": "example.test/affinity-extender", "image__tag": "test"}
BUSYBOX = {"containers": [{"name": "main", "image": images.BUSYBOX}]}


def install(cluster, **values):
    restricted = namespace(NAMESPACE, **{"pod-security.kubernetes.io/enforce": "restricted"})
    cluster.client.call("POST", "/api/v1/namespaces", restricted, tolerate=[409])
    done = helm(
        cluster.plane, "upgrade", "--install", "--wait", "--timeout=3m", "affinity", CHART, **IMAGE, **values
    )
    assert done.returncode == 0, (
        done.stderr + cluster.plane.kubectl("describe", "pods", "-n", NAMESPACE).stdout
    )


def own_pods(cluster, name):
    path = f"/api/v1/namespaces/{NAMESPACE}/pods?labelSelector=app.kubernetes.io/name={name}"
    return [
        each
        for each in cluster.client.call("GET", path)["items"]
        if "deletionTimestamp" not in each["metadata"]
    ]


@pytest.mark.images(images.EXTENDER, images.SCHEDULER)
def test_each_mode_in_turn_and_then_none(cluster):
    client = cluster.client
    cluster.add_nodes("a", "b", image_names=[images.EXTENDER, images.SCHEDULER])
    install(cluster, mode="watch")
    (watching,) = own_pods(cluster, "affinity-extender")
    assert (
        "affinity_extender_ready 1"
        in urllib3.request("GET", f"http://{watching['status']['podIP']}:8889/metrics").data.decode()
    )

    scheduling = {"replicas": 1, "scheduler__image__repository": "example.test/kube-scheduler"}
    cap = [{"name": "cap", "rules": rules(apart=[term("capped", maxPerDomain=1)])}]
    install(cluster, mode="rules", policy=cap, **scheduling)
    client.create(*(pod(f"c{i}", "capped", **BUSYBOX) for i in range(2)))
    assert {client.wait_node("c0"), client.wait_node("c1")} == {"a", "b"}
    client.create(pod("c2", "capped", **BUSYBOX))
    client.wait_refused("c2", oracle.MAX)

    install(cluster, mode="replace", **scheduling)
    wait_for(
        lambda: len(client.call("GET", f"/api/v1/namespaces/{NAMESPACE}/pods")["items"]) == 1,
        "the old pod to go",
    )
    client.create(*loners(2, **BUSYBOX))
    wait_for(lambda: len(cluster.ready("web")) == 2)
    client.create(*loners(1, start=2, **BUSYBOX))
    client.wait_refused("web-2", oracle.ANTI)
    (running,) = own_pods(cluster, "affinity-scheduler")
    statuses = running["status"]["initContainerStatuses"] + running["status"]["containerStatuses"]
    assert [each["restartCount"] for each in statuses] == [0, 0]
    assert helm(cluster.plane, "uninstall", "affinity").returncode == 0


@pytest.mark.images(images.EXTENDER)
def test_kubectl_drain_of_the_guards_own_pool_fails_no_request(cluster):
    cluster.add_nodes(*OLD, pool="old", image_names=[images.EXTENDER])
    items = shop()
    cluster.run(*items)
    install(cluster, mode="watch", replicas=0, guard__enabled=True)
    cluster.add_nodes("new1", "new2", pool="new", image_names=[images.EXTENDER])
    forecast = cluster.paste("kubectl affinity what-if drain -l pool=old -ojson")
    (scenario,) = json.loads(forecast.stdout)["scenarios"]
    assert (scenario["guarded"], scenario["verdict"]) == (True, "ok"), scenario["summary"]
    with Traffic(cluster, "single", "pair", "dozen", "members") as traffic:
        began = time.monotonic()
        done = cluster.paste("kubectl drain -l pool=old")
        seconds = time.monotonic() - began
        cluster.settle(*items)
    print(f"Guarded: {traffic.failed.total()} of {traffic.sent} requests failed, in {seconds:.0f} s")
    print(f"It was forecast to take {scenario['seconds']} s")
    assert (done.returncode, traffic.failed, cluster.pods_on(*OLD)) == (0, {}, []), done.stderr
    assert "goes on serving for now" in done.stderr

    # A drain that is under way when the chart goes.
    (single,) = cluster.ready("single")
    cluster.plane.kubectl("cordon", cluster.client.pod(single)["spec"]["nodeName"])
    wait_for(lambda: evict(cluster.client, single)[0] == 429 and cluster.released() == [single])
    done = helm(cluster.plane, "uninstall", "affinity")
    assert (done.returncode, cluster.released()) == (0, []), done.stderr
    kinds = "validatingwebhookconfigurations,clusterroles,clusterrolebindings,roles,jobs,flowschemas"
    assert "affinity" not in cluster.plane.kubectl("get", kinds, "-A", "-oname").stdout
