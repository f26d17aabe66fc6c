"""Each kind of printed command goes through the real kubectl, and then comes the real drain."""

import json

import pytest

from tests.harness import build
from tests.harness.build import budget, named, node, service, spread
from tests.harness.extender import command
from tests.harness.live import app
from tests.harness.processes import wait_for
from tests.harness.stage import settled


def cure_with(scenario, words):
    remedies = [cure for cure in scenario["remedies"] if any(words in line for line in cure["commands"])]
    assert remedies, scenario["cures"]
    return remedies[0]["commands"]


def at_rest(cluster):
    settled(
        lambda: tuple(pod["metadata"]["resourceVersion"] for pod in cluster.client.items("Pod")), quiet=2.5
    )


CASES = {
    "create pdb": [app("web", 2)],
    "scale": [app("web", 1), service("web")],
    "topologySpreadConstraints": [app("web", 2)],
    "patch pdb": [app("web", 2), budget("web", minAvailable="100%")],
    "delete pdb": [
        app("web", 2),
        budget("web", maxUnavailable=1),
        budget("web", minAvailable=1) | {"metadata": {"name": "twin"}},
    ],
    "patch resourcequota": [
        app("web", 1),
        service("web"),
        named("ResourceQuota", "q", spec={"hard": {"pods": "1"}}),
    ],
    "affinity drain": [app("web", 1), budget("web", minAvailable=1)],
}


@pytest.mark.parametrize(
    "words",
    [
        words if words in ("create pdb", "patch pdb") else pytest.param(words, marks=pytest.mark.accuracy)
        for words in CASES
    ],
)
def test_a_pasted_cure_makes_the_real_drain_go_well(live_cluster, words):
    cluster = live_cluster
    cluster.client.create(node("old"))
    cluster.run(*CASES[words])
    cluster.client.create(node("new1"), node("new2"))
    scenario = cluster.what_if("drain", "old", "--trust=web")
    assert scenario["verdict"] == "not ok"
    for line in cure_with(scenario, words):
        assert str(cluster.plane.kubeconfig) in line
        done = cluster.paste(line)
        assert done.returncode == 0, done.stderr
    at_rest(cluster)
    assert cluster.what_if("drain", "old")["verdict"] == "ok"
    assert cluster.kubectl_drain("old")
    assert cluster.counts.lowest()["web"] >= 1


def test_written_cures_are_a_kustomize_component(live_cluster, tmp_path):
    cluster = live_cluster
    manifests = [app("web", 1), service("web"), app("api", 2), budget("api", minAvailable="100%")]
    cluster.client.create(node("old"))
    (tmp_path / "all.yaml").write_text("\n---\n".join(map(json.dumps, manifests)))
    cluster.plane.kubectl("apply", "-f", tmp_path / "all.yaml")
    cluster.settle({"web": 1, "api": 2})
    cluster.counts.start_over()
    cluster.client.create(node("new1"))
    question = ["what-if", "drain", "old", cluster.access, "--trust=web"]
    assert command(*question, f"--write-cures={tmp_path / 'cures'}").returncode == 1
    assert command(*question, "-f", tmp_path / "cures").returncode == 0
    (tmp_path / "kustomization.yaml").write_text("resources: [all.yaml]\ncomponents: [cures]\n")
    cluster.plane.kubectl("apply", "-k", tmp_path)
    at_rest(cluster)
    assert (cluster.kubectl_drain("old"), cluster.counts.lowest()) == (True, {"web": 1, "api": 1})


@pytest.mark.accuracy
def test_deleting_lost_nodes_deletes_no_other(live_cluster):
    cluster = live_cluster
    cluster.client.create(node("spot", "a", {"pool": "spot"}))
    cluster.run(app("db", 1, "StatefulSet", topologySpreadConstraints=[spread("other")]))
    cluster.client.create(node("steady", "a"), node("far", "b"))
    scenario = cluster.what_if("lose", "--each=zone", "-l", "pool=spot")
    for line in cure_with(scenario, "delete node"):
        assert cluster.paste(line).returncode == 0
    assert sorted(item["metadata"]["name"] for item in cluster.client.items("Node")) == ["far", "steady"]


@pytest.mark.parametrize("is_cured", [pytest.param(False, marks=pytest.mark.accuracy), True])
def test_a_webhook_that_covers_itself_freezes_the_cluster_until_it_is_exempt(live_cluster, is_cured):
    cluster = live_cluster
    cluster.client.create(node("old"), build.namespace("ops"))
    cluster.run(app("gate", 1, ns="ops"), service("gate", ns="ops"))
    cluster.gate("gate", ns="ops")
    cluster.client.create(node("new"))
    scenario = cluster.what_if("drain", "old")
    assert [(item["exposure"], item["readyAfter"]) for item in scenario["workloads"]] == [("cluster", 0)]
    if is_cured:
        assert cluster.paste(cure_with(scenario, "webhookconfiguration")[0]).returncode == 0
        assert cluster.what_if("drain", "old")["workloads"][0]["readyAfter"] == 1
    assert cluster.kubectl_drain("old")
    if is_cured:
        cluster.settle({"gate": 1})
    else:
        wait_for(
            lambda: any(
                "failed calling webhook" in event["message"] for event in cluster.client.items("Event")
            )
        )
        assert cluster.client.items("Pod") == []
