"""Whole pools in real time: forecasts against what happens."""

import json
import os
import random
import time

import pytest

from tests.harness import timelines
from tests.harness.build import budget, node, service, term, weighted
from tests.harness.live import app
from tests.harness.stage import settled

pytestmark = pytest.mark.accuracy
SEEDS = range(*map(int, os.environ.get("FORECAST_SEEDS", "0:1").split(":")))
OLD = ["old0", "old1", "old2"]
NODE_STARTUP = 3
DRAIN_TIMEOUT = 40


def random_cluster(cluster, seed):
    """Returns its workloads. Each could be moved with no downtime."""
    rng = random.Random(seed)
    items = []
    for name in ("w0", "w1", "w2", "w3"):
        kind = rng.choice(["Deployment", "Deployment", "StatefulSet"])
        replicas = rng.randint(1 if kind == "Deployment" else 2, 3)
        rules = rng.choice([[], [term(name)], [weighted(100, term(name))]])
        items += [app(name, replicas, kind, startup=rng.choice([2, 5, 9]), apart=rules), service(name)]
        if rng.random() < 0.4:
            items.append(budget(name, minAvailable=max(1, replicas - 1)))
    cluster.empty()
    cluster.client.create(*map(node, OLD))
    cluster.run(*items)
    return {
        f"{item['kind']}/{item['metadata']['name']}": item["spec"]["replicas"]
        for item in items
        if "replicas" in item["spec"]
    }


def replace_pool(cluster):
    """As the generic provider does: nothing waits for a replacement."""
    for name in OLD:
        time.sleep(NODE_STARTUP)
        cluster.client.create(node(f"{name}-new"))
        if not cluster.kubectl_drain(name, timeout=DRAIN_TIMEOUT):
            return False
        cluster.client.call("DELETE", f"/api/v1/nodes/{name}")
    return True


def curves_at_rest(cluster, workloads):
    settled(
        lambda: tuple(pod["metadata"]["resourceVersion"] for pod in cluster.client.items("Pod")), quiet=12
    )
    return {name: list(cluster.counts.curves[name.partition("/")[2]]) for name in workloads}


def record(cluster, seed):
    workloads = random_cluster(cluster, seed)
    about = {"name": f"seed-{seed}", "action": "replace", "nodes": OLD, "cluster": cluster.snapshot()}
    cluster.counts.start_over()
    began = time.monotonic()
    run = {"finished": replace_pool(cluster), "seconds": time.monotonic() - began}
    run["ready"] = curves_at_rest(cluster, workloads)
    times = {"nodeStartupSeconds": NODE_STARTUP, "drainTimeoutSeconds": DRAIN_TIMEOUT}
    return about | times | {"readyBefore": workloads, "runs": [run]}


def test_an_upgrade_goes_as_forecast(live_cluster):
    shares = timelines.score([record(live_cluster, seed) for seed in SEEDS])
    assert shares.get("no false ok", 1) == shares["lowest not above"] == 1
    assert shares["lowest exact"] >= 0.7
    assert shares["seconds"] >= 0.7


@pytest.mark.parametrize("seed", SEEDS)
def test_our_drain_goes_no_lower_than_its_plan(live_cluster, seed):
    cluster = live_cluster
    random_cluster(cluster, seed)
    cluster.client.create(*(node(f"{name}-new") for name in OLD))
    done = cluster.paste(f"kubectl affinity drain {' '.join(OLD)} --apply -ojson")
    assert done.returncode == 0, done.stdout + done.stderr
    lowest = cluster.counts.lowest()
    for workload in json.loads(done.stdout)["plan"]["workloads"]:
        assert lowest[workload["workload"].partition("/")[2]] >= workload["readyLowest"] >= 1
