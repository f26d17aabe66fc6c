"""`kubectl affinity drain` on real nodes. Downtime is requests that failed."""

import time

import pytest

from extender.model.kinds import KINDS
from tests.harness import images
from tests.harness.build import named
from tests.harness.processes import wait_for
from tests.harness.traffic import Traffic, server

OLD = ("old1", "old2")


def shop():
    return [
        *server("single", 1),
        *server("pair", 2),
        *server("dozen", 12),
        *server("members", 3, "StatefulSet", spec={"podManagementPolicy": "Parallel"}),
    ]


def on_old_pool(cluster, items):
    """The new pool joins only once everything runs on the old one."""
    cluster.add_nodes(*OLD, pool="old")
    cluster.run(*items)
    cluster.add_nodes("new1", "new2", pool="new")


def measure(cluster, line):
    items = shop()
    on_old_pool(cluster, items)
    with Traffic(cluster, "single", "pair", "dozen", "members") as traffic:
        began = time.monotonic()
        done = cluster.paste(line)
        seconds = time.monotonic() - began
        assert done.returncode == 0, done.stdout + done.stderr
        cluster.settle(*items)
    print(f"{line}: {traffic.failed.total()} of {traffic.sent} requests failed, in {seconds:.0f} s")
    assert cluster.pods_on(*OLD) == []
    return traffic.failed


@pytest.mark.accuracy
def test_kubectl_drain_fails_requests(cluster):
    """How many fail is luck, but the single replica is always away."""
    assert measure(cluster, "kubectl drain -l pool=old")["single"] > 0


def test_our_drain_fails_no_request(cluster):
    assert measure(cluster, "kubectl affinity drain -l pool=old --apply") == {}


def stops_with(cluster, reason, *names, kubeconfig=None):
    """The drain must end within a minute of its first step, and cost no pod."""
    before = cluster.pods_on(*OLD)
    with Traffic(cluster, *names) as traffic:
        process = cluster.start_drain("-l", "pool=old", "--allow-outage=db", kubeconfig=kubeconfig)
        wait_for(cluster.released, "the first release")
        out, errors = process.communicate(timeout=60)
    print(out, errors)
    assert (process.returncode, reason in out, traffic.failed) == (1, True, {})
    assert (cluster.pods_on(*OLD), cluster.released()) == (before, [])


@pytest.mark.images(images.SERVER)
def test_a_pool_that_can_start_no_pod_costs_none(cluster):
    items = [*server("web", 4), *server("members", 3, "StatefulSet"), *server("db", 1, "StatefulSet")]
    for workload in items[::2]:
        workload["spec"]["template"]["spec"]["containers"][0]["image"] = images.SERVER
    cluster.add_nodes(*OLD, pool="old", image_names=[images.SERVER])
    cluster.run(*items)
    cluster.add_nodes("new1", pool="new")  # It lacks the image, and no registry can be reached.
    stops_with(cluster, "ImagePull", "web", "members", "db")


@pytest.mark.accuracy
def test_a_config_map_that_is_deleted_costs_no_pod(cluster):
    settings = {"envFrom": [{"configMapRef": {"name": "settings"}}]}
    cluster.client.create(named("ConfigMap", "settings", data={"A": "1"}))
    on_old_pool(cluster, [*server("web", 4, container=settings), *server("db", 1, "StatefulSet")])
    cluster.plane.kubectl("delete", "configmap", "settings")
    refused = cluster.paste("kubectl affinity drain -l pool=old --allow-outage=db --apply")
    assert (refused.returncode, "ConfigMap settings does not exist" in refused.stdout) == (1, True)
    assert cluster.cordoned() == []

    # Someone who may not list ConfigMaps learns it from the first replacement.
    rules = [{"apiGroups": [kind.group], "resources": [name], "verbs": ["*"]} for name, kind in KINDS.items()]
    others = ["pods/eviction", "events", "leases"]
    rules.append({"apiGroups": ["", "coordination.k8s.io"], "resources": others, "verbs": ["*"]})
    cluster.client.create(named("ClusterRole", "operator", "rbac.authorization.k8s.io/v1", rules=rules))
    cluster.plane.kubectl(
        "create", "clusterrolebinding", "operator", "--clusterrole=operator", "--user=operator"
    )
    user = {"token": cluster.plane.token, "as": "operator"}
    kubeconfig = cluster.plane.write_kubeconfig("operator", user=user)
    stops_with(cluster, 'configmap "settings" not found', "web", "db", kubeconfig=kubeconfig)
