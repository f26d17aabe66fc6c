"""Forecasts against what the controllers, scheduler and kubectl then do. `make accuracy` runs more seeds."""

import json
import os
import random
import subprocess
from collections import Counter

import pytest

from tests.harness import build, tools
from tests.harness.actors import Kubelets, Provisioner
from tests.harness.build import HOST, ZONE, pod, spread, term, weighted, workload
from tests.harness.client import collection
from tests.harness.extender import command
from tests.harness.processes import clean_environment, wait_for
from tests.harness.stage import settled

SEEDS = range(int(os.environ.get("FORECAST_SEEDS", 2)))
LEAST_RIGHT = 0.9 if len(SEEDS) > 2 else 1
RULES = [
    lambda app: {},
    lambda app: {"apart": [term(app)]},
    lambda app: {"apart": [term(app)]},
    lambda app: {"apart": [term(app, ZONE)]},
    lambda app: {"apart": [weighted(100, term(app))]},
    lambda app: {"topologySpreadConstraints": [spread(app)]},
    lambda app: {"extra": build.rules(apart=[term(app, maxPerDomain=2)])},
]


@pytest.fixture
def live(stage, client, plane):
    stage.start(scheduler=False)
    stage.start_scheduler(podMaxBackoffSeconds=1)
    plane.controller_manager()
    with Kubelets(client), Provisioner(client):
        yield f"--kubeconfig={plane.kubeconfig}"


def at_rest(client):
    def versions():
        return tuple(each["metadata"]["resourceVersion"] for each in client.items("Pod"))

    settled(versions, quiet=3)
    return client.items("Pod")


def new_cluster(client, rng):
    client.clear()
    wait_for(lambda: client.clear() or not client.items("Pod"))
    client.create(*build.nodes(rng.randint(3, 5), zones=rng.randint(2, 3), cpu="4"), build.storage_class())


def random_workload(rng, app, kind=None):
    kind = kind or rng.choice(["Deployment", "Deployment", "StatefulSet"])
    template, spec = pod(app, app, cpu=rng.choice(["100m", "500m", "1500m"]), **rng.choice(RULES)(app)), {}
    if kind == "Deployment":
        spec["strategy"] = {
            "rollingUpdate": rng.choice([{}, {"maxUnavailable": 0}, {"maxSurge": 0, "maxUnavailable": 1}])
        }
    else:
        spec["podManagementPolicy"] = rng.choice(["Parallel", "OrderedReady"])
        spec["volumeClaimTemplates"] = [build.claim("data")] * rng.randint(0, 1)
    return workload(kind, template, rng.randint(2, 4), **spec)


def report(what, results):
    right = sum(predicted == real for _, predicted, real in results)
    print(
        f"\n{what}: {right} of {len(results)} right; real outcomes "
        f"{dict(Counter(str(each[2]) for each in results))}"
    )
    print("wrong:", [each for each in results if each[1] != each[2]])
    assert right >= LEAST_RIGHT * len(results)


def test_rollouts_end_as_forecast(live, client, write):
    results, ties = [], []
    for seed in SEEDS:
        rng = random.Random(seed)
        new_cluster(client, rng)
        before = [random_workload(rng, app) for app in "abc"]
        client.create(*before)
        at_rest(client)
        for old in before:
            new = random_workload(rng, old["metadata"]["name"], old["kind"])
            new["spec"] |= {
                key: old["spec"][key]
                for key in ("podManagementPolicy", "volumeClaimTemplates")
                if key in old["spec"]
            }
            new["spec"]["template"]["metadata"]["labels"]["revision"] = "2"
            (forecast,) = json.loads(command("simulate", "-f", write([new]), live, "-ojson").stdout)[
                "workloads"
            ]
            client.call("PUT", f"{collection(new)}/{new['metadata']['name']}", new)
            own = [
                each
                for each in at_rest(client)
                if each["metadata"]["labels"]["app"] == new["metadata"]["name"]
            ]
            done = [
                each["metadata"]["labels"].get("revision") == "2" and "nodeName" in each["spec"]
                for each in own
            ]
            predicted, real = not forecast["rolloutBlocked"], done == [True] * new["spec"]["replicas"]
            result = f"seed {seed}, {new['kind']} {new['metadata']['name']}", predicted, real
            (ties if forecast["decidedByTie"] else results).append(result)
    print(f"\nsaid to be decided by a tie: {sum(each[1] == each[2] for each in ties)} of {len(ties)} right")
    report("other rollouts", results)


def test_drains_end_as_forecast(live, client, plane):
    results = []
    for seed in SEEDS:
        rng = random.Random(seed)
        new_cluster(client, rng)
        client.create(*(random_workload(rng, app) for app in "abc"), pod("bare", "bare"))
        limits = [{"maxUnavailable": 1}, {"minAvailable": 2}, {"minAvailable": "50%"}]
        client.create(*(build.budget(app, **rng.choice(limits)) for app in rng.sample("abc", 2)))
        before, selector = at_rest(client), rng.choice([f"{HOST}=n0", f"{HOST}=n1", f"{ZONE}=z0"])
        (scenario,) = json.loads(command("what-if", "drain", "-l", selector, live, "-ojson").stdout)[
            "scenarios"
        ]
        words = [tools.kubernetes("kubectl"), live, "drain", "-l", selector, "--force", "--timeout=17s"]
        subprocess.run(words, capture_output=True, env=clean_environment(HOME=str(plane.directory)))
        after = at_rest(client)

        def count(pods, app, where):
            return sum(
                each["metadata"]["labels"]["app"] == app and where(each["spec"].get("nodeName"))
                for each in pods
            )

        apps = {each["metadata"]["name"]: each["metadata"]["labels"]["app"] for each in before}
        drained = set(scenario["nodes"])
        for app in sorted({apps[each["name"]] for each in scenario["pods"]}):
            outcomes = Counter(each["outcome"] for each in scenario["pods"] if apps[each["name"]] == app)
            elsewhere = [
                count(pods, app, lambda node, drained=drained: bool(node) and node not in drained)
                for pods in (before, after)
            ]
            stayed, left = count(after, app, drained.__contains__), count(before, app, drained.__contains__)
            real = (stayed, left - stayed - (elsewhere[1] - elsewhere[0]))
            results.append(
                (f"seed {seed}, {app}", (outcomes["blocked"], outcomes["stranded"] + outcomes["lost"]), real)
            )
    report("drained workloads, as pods that stay and pods that are not replaced", results)


def decayed(client, **options):
    """Six replicas in two zones, and a third zone that has come back."""
    nodes = build.nodes(3)
    client.create(
        *nodes[:2],
        workload("Deployment", pod("web", "web", apart=[weighted(100, term("web", ZONE))], **options), 6),
    )
    client.wait_placed(6)
    client.create(nodes[2], build.budget("web", maxUnavailable=1))
    assert Counter(each["spec"]["nodeName"] for each in at_rest(client)) == {"n0": 3, "n1": 3}


def test_repair_evens_out_the_zones_and_a_second_run_has_nothing_to_do(live, client, proxy):
    decayed(client)
    plan = json.loads(command("repair", "--preferred", f"--kubeconfig={proxy.kubeconfig}", "-ojson").stdout)
    assert (len(plan["moves"]), proxy.count("eviction")) == (2, 0)
    for flags, moves in ((["--max-evictions=1"], 1), ([], 1), ([], 0)):
        done = command("repair", "--preferred", "--apply", live, "-ojson", *flags)
        assert (done.returncode, [each["to"] for each in json.loads(done.stdout)["moves"]]) == (
            0,
            ["n2"] * moves,
        )
    assert Counter(client.placements().values()) == {"n0": 2, "n1": 2, "n2": 2}
    assert len(client.call("GET", "/api/v1/events?fieldSelector=reason=Repair")["items"]) == 2


def test_repair_stops_at_a_move_that_did_not_help_and_does_not_repeat_it(live, client, write):
    decayed(client)
    # The replacement is not what its running siblings suggest: it may not use the new zone.
    (replica_set,) = client.call("GET", "/apis/apps/v1/namespaces/default/replicasets")["items"]
    client.call("DELETE", "/apis/apps/v1/namespaces/default/deployments/web")
    path = f"/apis/apps/v1/namespaces/default/replicasets/{replica_set['metadata']['name']}"
    client.patch(path, {"spec": {"template": {"spec": {"nodeSelector": {HOST: "n0"}}}}})
    client.call("DELETE", "/apis/policy/v1/namespaces/default/poddisruptionbudgets/web")
    first, second = (command("repair", "--preferred", "--apply", live, "-ojson") for _ in range(2))
    assert (first.returncode, len(json.loads(first.stdout)["moves"])) == (1, 1)
    assert "did not help" in json.loads(first.stdout)["stopped"]
    assert json.loads(second.stdout)["moves"] == []
