"""Forecasts against what the controllers, scheduler and kubectl then do. `make accuracy` runs more seeds."""

import json
import os
import random
import subprocess
from collections import Counter

import pytest

from tests.harness import build, tools
from tests.harness.build import HOST, ZONE, named, pod, spread, term, weighted, workload
from tests.harness.client import collection, pod_path
from tests.harness.extender import command
from tests.harness.outcomes import grade, score
from tests.harness.processes import clean_environment, wait_for
from tests.harness.stage import settled

FIRST, END = map(int, os.environ.get("FORECAST_SEEDS", "0:1").split(":"))
LEAST_RIGHT = 0.75  # Of one action's few plays, each of which may go either way on a tie.
PLAYS = 3
UNREACHABLE = "node.kubernetes.io/unreachable"
RULES = [
    lambda app: {},
    lambda app: {"apart": [term(app)]},
    lambda app: {"apart": [term(app, ZONE)]},
    lambda app: {"apart": [weighted(100, term(app))]},
    lambda app: {"topologySpreadConstraints": [spread(app)]},
    lambda app: {"extra": build.rules(apart=[term(app, maxPerDomain=2)])},
]
BUDGETS = [
    {"maxUnavailable": 1},
    {"minAvailable": 2},
    {"minAvailable": "50%"},
    {"maxUnavailable": 1, "unhealthyPodEvictionPolicy": "AlwaysAllow"},
]


@pytest.fixture
def live(stage, plane, kubelets):
    stage.start(scheduler=False)
    stage.start_scheduler(podMaxBackoffSeconds=1)
    plane.controller_manager("job", "resourcequota", "taint-eviction-controller")
    return f"--kubeconfig={plane.kubeconfig}"


def at_rest(client, quiet=3):
    settled(lambda: tuple(each["metadata"]["resourceVersion"] for each in client.items("Pod")), quiet)


def ready_pods(client):
    ready = Counter()
    for each in client.items("Pod"):
        is_ready = any(
            (one["type"], one["status"]) == ("Ready", "True") for one in each["status"].get("conditions", ())
        )
        if each["metadata"]["labels"]["kind"] != "DaemonSet":
            name = f"{each['metadata']['labels']['kind']}/{each['metadata']['labels']['app']}"
            ready[name] += is_ready and "deletionTimestamp" not in each["metadata"]
    return dict(ready)


def random_pod(rng, app, kind, **options):
    options = {
        "cpu": rng.choice(["100m", "500m", "1"]),
        "priorityClassName": rng.choice([None, None, None, "high"]),
    } | options
    patience = {"key": UNREACHABLE, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 1}
    return pod(
        app,
        app,
        labels={"kind": kind, "team": "t"},
        tolerations=[patience],
        terminationGracePeriodSeconds=30,
        **options,
    )


def random_workload(rng, app, kind):
    template, spec = random_pod(rng, app, kind, **rng.choice(RULES)(app)), {}
    if kind == "Deployment":
        spec["strategy"] = {
            "rollingUpdate": rng.choice([{}, {"maxUnavailable": 0}, {"maxSurge": 0, "maxUnavailable": 1}])
        }
    elif kind == "StatefulSet":
        spec["podManagementPolicy"] = rng.choice(["Parallel", "OrderedReady"])
        spec["volumeClaimTemplates"] = rng.choice([[], [build.claim("data")]])
    else:
        template["spec"]["restartPolicy"] = "Never"
        spec = {"backoffLimit": rng.choice([0, 6]), "selector": None}
    return workload(kind, template, rng.randint(1, 2 if kind == "Job" else 4), **spec)


def unkind_cluster(client, rng, with_quota):
    """Returns its nodes, and a workload that can be updated."""
    wait_for(lambda: client.clear() or not client.items("Pod"))
    zones = rng.randint(2, 3)
    nodes = [build.node(f"n{i}", f"z{i % zones}", cpu=rng.choice("234")) for i in range(rng.randint(3, 5))]
    client.create(*nodes, build.storage_class())
    kinds = ["Deployment", "StatefulSet", "Deployment", "Job"]
    workloads = [random_workload(rng, app, rng.choice(kinds[:3] if app == "a" else kinds)) for app in "abcd"]
    if rng.random() < 0.3 and workloads[1]["kind"] != "Job":
        workloads[1]["spec"]["template"]["spec"]["containers"][0]["image"] = "crashes"
    if rng.random() < 0.3:
        client.create(workload("DaemonSet", random_pod(rng, "agent", "DaemonSet", cpu="200m"), None))
    if rng.random() < 0.2:
        client.create(random_pod(rng, "bare", "Pod"))
    client.create(*workloads)
    at_rest(client)
    client.create(*(build.budget(app, **rng.choice(BUDGETS)) for app in rng.sample("abcd", 2)))
    if rng.random() < 0.15:
        client.create(build.budget("team", minAvailable=1, selector={"matchLabels": {"team": "t"}}))
    if with_quota and rng.random() < 0.4:
        client.create(
            named(
                "ResourceQuota",
                "q",
                spec={"hard": {"pods": str(len(client.items("Pod")) + rng.randint(0, 1))}},
            )
        )
    if rng.random() < 0.4:
        make_unready(client, rng.choice([each for each in client.items("Pod") if "nodeName" in each["spec"]]))
    at_rest(client, quiet=2)
    return nodes, workloads[0]


def make_unready(client, pod):
    client.call(
        "PATCH", pod_path(pod["metadata"]["name"]) + "/status", {"status": build.UNREADY}, tolerate=[404]
    )


class Actions:
    """Each says whether it finished."""

    def __init__(self, plane, kubelets):
        self.plane, self.client, self.kubelets = plane, plane.client, kubelets

    def drain(self, node):
        words = [
            tools.kubernetes("kubectl"),
            f"--kubeconfig={self.plane.kubeconfig}",
            "drain",
            node["metadata"]["name"],
        ]
        words += ["--force", "--ignore-daemonsets", "--timeout=22s"]
        return not subprocess.run(
            words, capture_output=True, env=clean_environment(HOME=str(self.plane.directory))
        ).returncode

    def pods_on(self, node):
        return [
            each
            for each in self.client.items("Pod")
            if each["spec"].get("nodeName") == node["metadata"]["name"]
        ]

    def lose(self, node):
        self.kubelets.down.add(node["metadata"]["name"])
        for each in self.pods_on(node):
            make_unready(self.client, each)
        taints = [{"key": UNREACHABLE, "effect": effect} for effect in ("NoSchedule", "NoExecute")]
        self.client.patch(f"/api/v1/nodes/{node['metadata']['name']}", {"spec": {"taints": taints}})

    def delete(self, node):
        self.client.call("DELETE", f"/api/v1/nodes/{node['metadata']['name']}")
        for each in self.pods_on(node):
            self.client.delete(each["metadata"]["name"])

    def replace(self, node):
        name, labels = node["metadata"]["name"] + "-new", node["metadata"]["labels"]
        self.client.create(node | {"metadata": {"name": name, "labels": labels | {HOST: name}}})
        at_rest(self.client, quiet=2)
        if finished := self.drain(node):
            self.delete(node)
        return finished

    def update(self, manifest):
        path = f"{collection(manifest)}/{manifest['metadata']['name']}"
        self.client.call("PUT", path, manifest)
        at_rest(self.client, quiet=5)
        status, wanted = self.client.call("GET", path)["status"], manifest["spec"]["replicas"]
        return {status.get(each, 0) for each in ("replicas", "updatedReplicas", "readyReplicas")} == {wanted}


def record(action, seed, plane, kubelets, live):
    rng, client, actions = random.Random(f"{action} {seed}"), plane.client, Actions(plane, kubelets)
    kubelets.down.clear()
    nodes, old = unkind_cluster(client, rng, with_quota=not action.startswith("lose"))
    node = rng.choice(nodes)
    manifest = random_workload(rng, "a", old["kind"])
    manifest["spec"] |= {
        key: old["spec"][key] for key in ("podManagementPolicy", "volumeClaimTemplates") if key in old["spec"]
    }
    manifest["spec"]["template"]["spec"]["containers"][0]["image"] = "v2"
    cluster, before = json.loads(command("snapshot", live).stdout), ready_pods(client)
    if action == "lose-deleted":
        actions.lose(node)
        finished = actions.delete(node)
    else:
        finished = getattr(actions, action)(manifest if action == "update" else node)
    has_job = any(name.startswith("Job/") for name in before)
    at_rest(client, quiet=22 if has_job and action != "update" else 4)  # A Job backs off after each failure.
    run = {"finished": finished, "readyAfter": ready_pods(client)}
    about = {
        "name": f"{action} {seed}",
        "action": action,
        "nodes": [node["metadata"]["name"]],
        "manifest": manifest,
    }
    return about | {"cluster": cluster, "readyBefore": before, "runs": [run]}


@pytest.mark.parametrize("action", ["drain", "lose", "lose-deleted", "replace", "update"])
def test_it_ends_as_forecast(action, live, plane, kubelets):
    def telling_record(seed):
        """One real play may be a lucky one. So a miss is played again, unless it is a false ok."""
        for _ in range(PLAYS):
            played = record(action, seed, plane, kubelets, live)
            if grade(played) in ("right", "false ok"):
                break
        return played

    records = [telling_record(seed) for seed in range(FIRST, END)]
    if log := os.environ.get("FORECAST_LOG"):
        with open(log, "a") as file:
            file.writelines(json.dumps(each) + "\n" for each in records)
    grades = score(records)
    assert grades["false ok"] == 0
    assert grades["right"] + grades["lucky"] >= LEAST_RIGHT * len(records)
