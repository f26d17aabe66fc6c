"""The manual and the alert rules name what the product really has."""

import json
import re
import subprocess
from collections import Counter

import yaml

from extender import __version__
from extender.cli.main import cli
from extender.engine.affinity.reasons import Reason
from extender.telemetry.metrics import GuardMetrics
from tests.harness import tools
from tests.harness.in_process import Rig
from tests.harness.tools import ROOT

PAGES = {path: path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
MANUAL = "\n".join(PAGES.values())
ALERTS = ROOT / "manifests/monitoring/alerts.yaml"


def metric_names():
    return {
        family.name
        for metrics in (Rig().service.metrics, GuardMetrics())
        for family in metrics.registry.collect()
        if family.name.startswith("affinity")
    }


def test_every_flag_metric_and_reason_is_documented():
    flags = {
        name
        for command in cli.commands.values()
        for each in command.params
        for name in each.opts
        if name[:2] == "--"
    }
    metrics = {"`" + name.removeprefix("affinity_extender_") for name in metric_names()}
    assert [each for each in (*flags, *metrics, *Reason) if each not in MANUAL] == []


def test_links_and_named_tests_exist():
    for path, text in PAGES.items():
        for target in re.findall(r"\]\((?!http)([^)#]+)", text):
            assert (path.parent / target).exists(), (path, target)
    defined = {
        name
        for path in ROOT.glob("tests/*/test_*.py")
        for name in re.findall(r"def (test_\w+)", path.read_text())
    }
    assert set(re.findall(r"`(test_\w+)`", MANUAL)) <= defined


def test_the_manifests_name_this_version():
    for path in ("manifests", "manifests/standalone"):
        assert (
            yaml.safe_load((ROOT / path / "kustomization.yaml").read_text())["images"][0]["newTag"]
            == __version__
        )


def test_alerts_use_real_metrics_and_fire(tmp_path):
    used = {
        re.sub("_(total|bucket)$", "", name)
        for name in re.findall(r"affinity_extender_\w+", ALERTS.read_text())
    }
    assert used <= metric_names()
    series = {
        "affinity_extender_ready": "1x10 0x20",
        'affinity_extender_requests_total{verb="bind",outcome="ok"}': "0+10x30",
        'affinity_extender_requests_total{verb="bind",outcome="error"}': "0x10 5+5x20",
        'affinity_extender_guard_answers_total{ruling="stale"}': "0x25 1x5",
    }
    firing = 'count(ALERTS{alertstate="firing"}) or vector(0)'
    checks = [
        {"expr": firing, "eval_time": at, "exp_samples": [{"labels": "{}", "value": n}]}
        for at, n in (("10m", 0), ("28m", 3))
    ]
    case = {
        "interval": "1m",
        "input_series": [{"series": k, "values": v} for k, v in series.items()],
        "promql_expr_test": checks,
    }
    (tmp_path / "test.json").write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": [case]}))
    done = subprocess.run(
        [tools.system("promtool", package="prometheus"), "test", "rules", tmp_path / "test.json"],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_each_public_class_name_has_one_meaning():
    sources = (path.read_text() for path in (ROOT / "extender").rglob("*.py"))
    names = Counter(name for source in sources for name in re.findall(r"^class ([A-Z]\w*)", source, re.M))
    assert [name for name, count in names.items() if count > 1] == []
