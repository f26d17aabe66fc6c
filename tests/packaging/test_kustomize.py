"""Every kind of change goes through the real kustomize, and what that prints is replayed."""

import json
import subprocess

import pytest
import yaml

from extender.model.selectors import Selector
from extender.planning import changes
from extender.readers.patches import merged
from extender.reports.cures.files import cure_files, write_cures
from extender.simulator.actions import writes
from extender.simulator.actions.writes import Target
from tests.harness import build, tools
from tests.harness.build import ZONE, budget, named, pod, spread, workload
from tests.harness.extender import command
from tests.harness.in_process import cache_of
from tests.harness.processes import clean_environment

WEB = Target("Deployment", "shop", "web")
BUDGET = Target("PodDisruptionBudget", "shop", "web")
ONE = changes.BudgetLimit("maxUnavailable", 1)
APP = Selector.equal_to({"app": "web"})
MARKED = {"annotations": {"karpenter.sh/do-not-disrupt": "true", "team": "shop"}}
SCALER = {"scaleTargetRef": {"kind": "Deployment", "name": "web"}, "maxReplicas": 2}


def manifests():
    template = pod("web", "web", ns="shop", meta=dict(MARKED), topologySpreadConstraints=[spread("web")])
    items = [
        workload("Deployment", template, 1),
        budget("web", "shop", minAvailable=1),
        named("HorizontalPodAutoscaler", "web", "autoscaling/v2", spec=SCALER),
        named("ResourceQuota", "q", spec={"hard": {"pods": "1", "cpu": "2"}}),
    ]
    for item in items:
        item["metadata"]["namespace"] = "shop"
    return [*items, build.webhook("gate", ns="shop")]


(WEBHOOK,) = cache_of(manifests()).objects.of("ValidatingWebhookConfiguration")["", "gate"].webhooks
CHANGES = [
    changes.AddBudget(Target("PodDisruptionBudget", "shop", "new"), "Deployment/web", APP, ONE),
    changes.SetBudgetBound(BUDGET, ONE),
    changes.LoosenBudget(BUDGET, ONE),
    changes.AllowUnhealthyEvictions(BUDGET),
    changes.NarrowBudget(BUDGET, Selector.equal_to({"tier": "front"})),
    changes.RemoveBudget(BUDGET, ("other",)),
    changes.Scale(WEB, 2),
    changes.ScaleThroughAutoscaler(WEB, 3, "web", 2),
    changes.RaiseQuota(Target("ResourceQuota", "shop", "q"), (("pods", "2"),), 2),
    changes.RollOutWithoutSurge(WEB),
    changes.RollOutWithDowntime(WEB),
    changes.HonourTaints(WEB, (ZONE,)),
    changes.SpreadEachRevision(WEB, (ZONE,)),
    changes.AddSpread(WEB, build.HOST, APP),
    changes.GivePriority(WEB),
    changes.AddPreStopSleep(WEB, ("main",), 30),
    changes.AllowDisruption(WEB),
    changes.ExemptNamespace(WEBHOOK, "shop"),
]
NOT_FOR_KUSTOMIZE = {
    "MovePod",
    "LiftFinalizers",
    "DeleteDeadNodes",
    "AddNodes",
    "AddNewPool",
    "AddNodesAsNeeded",
}


def kustomized(folder, items, namespace_in):
    kustomization = {"resources": ["all.yaml"], "components": ["cures"]}
    if namespace_in == "kustomization":
        kustomization["namespace"] = "shop"
        items = [merged(item, {"metadata": {"namespace": None}}) for item in items]
    (folder / "all.yaml").write_text("\n---\n".join(map(json.dumps, items)))
    (folder / "kustomization.yaml").write_text(json.dumps(kustomization))
    words = [tools.kubernetes("kubectl"), "kustomize", folder]
    return subprocess.check_output(words, text=True, env=clean_environment())


def by_name(items):
    """The order of a merged list means nothing."""
    found = {(item["kind"], item["metadata"]["name"]): item for item in items}
    spec = found["Deployment", "web"]["spec"]["template"]["spec"]
    spec["topologySpreadConstraints"] = sorted(
        spec["topologySpreadConstraints"], key=lambda each: each["topologyKey"]
    )
    return found


def test_no_kind_of_change_is_left_out():
    kinds = {
        name for name, each in vars(changes).items() if changes.Change in getattr(each, "__mro__", ())[1:]
    }
    assert kinds == {type(change).__name__ for change in CHANGES} | NOT_FOR_KUSTOMIZE


@pytest.mark.parametrize("namespace_in", ["manifest", "kustomization"])
@pytest.mark.parametrize("change", CHANGES, ids=lambda change: type(change).__name__)
def test_kustomize_makes_the_change_that_was_played(tmp_path, change, namespace_in):
    write_cures(tmp_path / "cures", cure_files(cache_of(manifests()), [(change,)]))
    printed = by_name(yaml.safe_load_all(kustomized(tmp_path, manifests(), namespace_in)))
    expected = by_name(manifests())
    write = change.write
    key = write.target.kind, write.target.name
    if isinstance(write, writes.Patch):
        expected[key] = merged(expected[key], write.patch)
    elif isinstance(write, writes.DeleteObject):
        del expected[key]
    else:
        expected[key] = merged(budget("new", "shop"), {"spec": write.spec})
    if isinstance(change, changes.NarrowBudget):
        expected[key]["spec"]["selector"] = write.patch["spec"]["selector"]
    assert printed == by_name(expected.values()) != by_name(manifests())


@pytest.mark.parametrize("namespace_in", ["manifest", "kustomization"])
def test_what_kustomize_prints_is_ok_when_it_is_replayed(tmp_path, namespace_in):
    (snapshot,) = (tools.ROOT / "tests/data/cases/spread-cure").glob("cluster.*")
    question = ["what-if", "drain", "n1", f"--snapshot={snapshot}", "--no-budgets"]
    assert command(*question, f"--write-cures={tmp_path / 'cures'}").returncode == 1
    documents = yaml.safe_load_all(snapshot.read_text())
    items = [item for document in documents for item in document.get("items", [document])]
    printed = kustomized(tmp_path, [item for item in items if item["kind"] == "Deployment"], namespace_in)
    assert command(*question, "-f", "-", stdin=printed).returncode == 0
