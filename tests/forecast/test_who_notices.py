"""Minimums, Services, webhooks and providers, and what a snapshot keeps of them."""

import json

import pytest
import yaml

from extender.inputs.export import cut_down
from extender.inputs.snapshot_file import snapshot_output
from extender.model.kinds import kind_named
from extender.model.objects import MIN_READY
from extender.readers.rules.policy import read_policy
from extender.simulator.actions.providers import PROVIDERS
from tests.harness.build import budget, deployed, named, nodes, pod, service, stateful, webhook, workload
from tests.harness.extender import command
from tests.harness.in_process import action_of, simulated, simulator_of, what_if_of
from tests.harness.tools import ROOT

OTHER = service("other")
INGRESS = named("Ingress", "i", "networking.k8s.io/v1", spec={"defaultBackend": {"service": {"name": "web"}}})
ROUTE = named(
    "HTTPRoute", "r", "gateway.networking.k8s.io/v1", spec={"rules": [{"backendRefs": [{"name": "web"}]}]}
)
API = named(
    "APIService", "a", "apiregistration.k8s.io/v1", spec={"service": {"namespace": "default", "name": "web"}}
)
ACCEPTS = {"meta": {"annotations": {MIN_READY: "0"}}}


def played(items, verb="drain", names=("n0",), policy=None, **settings):
    simulator = simulator_of([*nodes(4), *items])
    if policy:
        simulator.cache.put_policy(read_policy(json.dumps(policy)))
    return what_if_of(simulator, action_of(verb, *names, **settings)).verdicts().scenarios[0]


@pytest.mark.parametrize(
    ("items", "verdict", "minimum", "exposure"),
    [
        ([*deployed(0), OTHER], "ok", 0, "nobody"),
        (deployed(0), "not ok", 1, "pods"),
        ([*deployed(0), service("web")], "not ok", 1, "pods"),
        ([*deployed(0, **ACCEPTS), service("web")], "ok", 0, "pods"),
        ([*deployed(0), service("web", type="NodePort")], "not ok", 1, "outside"),
        ([*deployed(0), service("web"), INGRESS], "not ok", 1, "outside"),
        ([*deployed(0), service("web"), ROUTE], "not ok", 1, "outside"),
        ([*deployed(0), service("web"), API], "not ok", 1, "cluster"),
        ([*stateful(0, 0, 1), budget("db", minAvailable=1), OTHER], "not ok", 2, "nobody"),
        ([*stateful(0, 0, 1), OTHER], "ok", 1, "nobody"),
    ],
)
def test_the_minimum_and_who_notices(items, verdict, minimum, exposure):
    (own,) = played(items).workloads
    assert (own.verdict, own.minimum, own.exposure) == (verdict, minimum, exposure)


@pytest.mark.parametrize(("other_node", "is_ok"), [(0, False), (1, True)])
def test_a_service_of_two_workloads_needs_a_pod_of_either(other_node, is_ok):
    both = {"labels": {"tier": "front"}, "meta": {}}
    items = [service("front", selector=both["labels"]), *deployed(0, app="a"), *deployed(other_node, app="b")]
    for item in items[1:]:
        item["spec"].get("template", item)["metadata"]["labels"] |= both["labels"]
    assert played(items).ok == is_ok


def test_the_policy_file_accepts_a_dip():
    policy = {"minReady": [{"namespace": "default", "workload": "Deployment/web", "minReady": 0}]}
    (own,) = played([*deployed(0), service("web")], policy=policy).workloads
    assert (own.verdict, own.minimum_source, own.seconds_down) == ("ok", "policy", 20)


def test_two_webhooks_that_cover_each_other_are_a_deadlock():
    def covering(app, other):
        return [
            *deployed(0, app=app),
            service(app),
            webhook(app, objectSelector={"matchLabels": {"app": other}}),
        ]

    assert [own.ready_after for own in played([*covering("a", "b"), *covering("b", "a")]).workloads] == [0, 0]
    assert [own.ready_after for own in played([*covering("a", "b"), *covering("b", "x")]).workloads] == [1, 1]


@pytest.mark.parametrize(("where", "verdict"), [((0,), "unknown"), ((0, 1), "ok")])
def test_a_match_condition_matters_only_if_it_decides(where, verdict):
    odd = webhook("web", matchConditions=[{"name": "c", "expression": "request.userInfo.username != 'x'"}])
    assert played([*deployed(*where, **ACCEPTS), service("web"), odd]).verdict == verdict


@pytest.mark.parametrize(
    ("provider", "finished", "ready_lowest"),
    [("eks", False, 1), ("aks", False, 1), ("karpenter", False, 1), ("kured", False, 1), ("gke", True, 0)],
)
def test_what_each_provider_does_about_a_budget_that_allows_nothing(provider, finished, ready_lowest):
    scenario = played([*deployed(0), budget("web", minAvailable=1)], "replace", provider=PROVIDERS[provider])
    assert (scenario.provider, scenario.ok) == (provider, False)
    assert (scenario.finished, scenario.workloads[0].ready_lowest) == (finished, ready_lowest)


def test_recreate_is_ok_with_its_seconds():
    manifest = workload("Deployment", pod("web", "web", cpu="1"), 2, strategy={"type": "Recreate"})
    (own,) = simulated(simulator_of([*nodes(2), *deployed(0, 1)]), [manifest]).workloads
    assert (own.ok, own.seconds_down, "down for 20 s" in own.hints[0]) == (True, 20, True)


def test_markdown_and_a_narrow_terminal():
    question = ["what-if", "replace", f"--snapshot={ROOT / 'examples/platform.yaml'}"]
    ticket = command(*question, "-o", "markdown").stdout
    assert [
        part
        for part in ("**Verdict:** not ok", "**Window:**", "### Outages", "**Cure:**", "### Steps")
        if part not in ticket
    ] == []
    lines = command(*question, COLUMNS="60").stdout.splitlines()
    assert max(len(line) for line in lines if not line.lstrip().startswith("kubectl")) <= 60


def test_a_snapshot_keeps_what_refused_and_how_long_a_pod_sleeps_but_no_secret():
    template = pod("web", "web")
    template["spec"]["containers"][0]["lifecycle"] = {
        "preStop": {"exec": {"command": ["sh", "-c", "tell hunter2; sleep 9"]}}
    }
    message = 'admission webhook "guard.example.test" denied the request: env PASSWORD=hunter2 is not allowed'
    failure = {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": message}
    replica_set = workload("ReplicaSet", template, 1) | {"status": {"conditions": [failure]}}
    hook = webhook(
        "w", clientConfig={"url": "https://example.test/hunter2"}, matchConditions=[{"expression": "hunter2"}]
    )
    kept = json.dumps([cut_down(kind_named(item["kind"]), item) for item in (replica_set, hook)])
    assert ("hunter2" in kept, "guard.example.test" in kept, '"seconds": 9' in kept) == (False, True, True)


def test_a_snapshot_that_fails_leaves_the_old_file_whole(tmp_path):
    path = tmp_path / "snapshot.json"
    path.write_text("old")
    with pytest.raises(OSError, match="full"), snapshot_output(str(path)) as file:
        file.write(b"half")
        raise OSError("full")
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


@pytest.mark.parametrize(("pods_written", "verdict"), [(2, "ok"), (3, "unknown")])
def test_a_snapshot_knows_that_it_was_cut_down_also_as_yaml(write, pods_written, verdict):
    record = named("Snapshot", "snapshot", "affinity-extender/v1", format=4, counts={"Pod": pods_written})
    record["listed"] = ["poddisruptionbudgets"]
    path = write(yaml.safe_dump_all([*nodes(3), *deployed(0, 1), record]), "snapshot.yaml")
    assert command("what-if", "drain", "n0", f"--snapshot={path}").stdout.startswith(f"drain n0: {verdict}")
