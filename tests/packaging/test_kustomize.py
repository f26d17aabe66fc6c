"""Every kind of change goes through the real kustomize, and what that prints is replayed."""

import inspect
import json
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from extender.model.selectors import Selector
from extender.model.workloads import PodAutoscaler
from extender.planning import edits
from extender.planning.changes import Edit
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
ONE = edits.BudgetLimit("maxUnavailable", 1)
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
    edits.AddBudget(Target("PodDisruptionBudget", "shop", "new"), WEB, APP, ONE),
    edits.set_budget_bound(BUDGET, ONE),
    edits.loosen_budget(BUDGET, ONE),
    edits.allow_unhealthy_evictions(BUDGET),
    edits.narrow_budget(BUDGET, Selector.equal_to({"tier": "front"})),
    edits.remove_budget(BUDGET, ("other",)),
    edits.scale(WEB, 2),
    edits.scale(WEB, 3, PodAutoscaler("shop", "web", "Deployment/web", 1, 2)),
    edits.raise_quota(Target("ResourceQuota", "shop", "q"), {"pods": "2"}, 2),
    edits.roll_out_without_surge(WEB, 3),
    edits.roll_out_without_surge(WEB, 1),
    edits.honour_taints(WEB, (ZONE,)),
    edits.spread_each_revision(WEB, (ZONE,)),
    edits.add_spread(WEB, build.HOST, APP),
    edits.give_priority(WEB),
    edits.add_pre_stop_sleep(WEB, ("main",), 30),
    edits.allow_disruption(WEB),
    edits.exempt_namespace(WEBHOOK, "shop"),
]
NOT_FOR_KUSTOMIZE = {"move_pod", "lift_finalizers", "delete_dead_nodes", "add_nodes", "add_new_pool"}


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
    functions = inspect.getmembers(edits, inspect.isfunction)
    kinds = {name for name, each in functions if each.__annotations__.get("return") is Edit}
    tried = set(re.findall(r"edits\.([a-z_]+)\(", Path(__file__).read_text()))
    assert kinds == tried | NOT_FOR_KUSTOMIZE


@pytest.mark.parametrize("namespace_in", ["manifest", "kustomization"])
@pytest.mark.parametrize("change", CHANGES, ids=str)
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
    if isinstance(write, writes.Patch) and "selector" in write.patch.get("spec", ()):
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
