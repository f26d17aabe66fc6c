"""kube-scheduler's other filters. tests/data/README.md says how its 1,000 decisions were recorded."""

import gzip
import json
from collections import Counter
from pathlib import Path

import pytest

from extender.model.quantities import amount
from extender.reports.pods.explain import explain
from extender.simulator.core.options import Options
from tests.harness import build
from tests.harness.build import ZONE, claim, known, mounts, node, nodes, pod, spread, storage_class, term
from tests.harness.in_process import Rig, cache_of, read

with gzip.open(Path(__file__).parents[1] / "data" / "scheduler-fit.jsonl.gz") as lines:
    RECORDS = [json.loads(line) for line in lines]


def test_the_recording_is_whole():
    assert sum(len(record["cases"]) for record in RECORDS) == 1000


@pytest.mark.parametrize("record", RECORDS, ids=range(len(RECORDS)))
def test_explain_decides_as_the_scheduler_did_and_in_its_words(record):
    rig = Rig(record["cluster"]["items"])
    for case in record["cases"]:
        verdicts = rig.post("/explain", case["pod"])["nodes"]
        assert [each["name"] for each in verdicts if each["allowed"]] == case["feasible"]
        reasons = Counter(reason for each in verdicts for reason in each["reasons"])
        if case["message"].endswith(". not found"):  # Refused before any node was looked at.
            assert list(reasons) == [case["message"].removesuffix(". not found")]
        else:
            assert (
                ", ".join(sorted(f"{count} {reason}" for reason, count in reasons.items())) == case["message"]
            )


@pytest.mark.parametrize(
    ("resource", "given", "expected"),
    [
        ("cpu", "100m", 100),
        ("cpu", 0.5, 500),
        ("cpu", "0.0001", 1),
        ("memory", "1.5Ki", 1536),
        ("memory", "1e3", 1000),
        ("pods", "1k", 1000),
        ("memory", "1E", 10**18),
    ],
)
def test_quantities(resource, given, expected):
    assert amount(resource, given) == expected


def explained(cluster, incoming):
    return explain(cache_of(cluster), read(incoming), Options())


@pytest.mark.parametrize(
    ("operator", "value", "allowed"),
    [("Gt", "4", True), ("Gt", "5", False), ("Lt", "10", True), ("Lt", "x", False)],
)
def test_gt_and_lt_tolerations_compare_numbers(operator, value, allowed):
    tainted = node("n", taints=[{"key": "sla", "value": "5", "effect": "NoSchedule"}])
    report = explained(
        [tainted], pod("p", tolerations=[{"key": "sla", "operator": operator, "value": value}])
    )
    assert report.nodes[0].allowed is allowed


PORT = {"containers": [{"name": "c", "ports": [{"containerPort": 80, "hostPort": 80}]}]}
BOUND = [storage_class(), claim("data", volume="pv"), build.volume("pv", ZONE, "z9")]


@pytest.mark.parametrize(
    ("others", "options", "detail", "fix"),
    [
        (
            [known("hog", on="n0", cpu="63600m")],
            {"cpu": "2"},
            "needs 2 CPU, 0.4 free",
            "lower the cpu request to 0.4",
        ),
        (
            [known("proxy", on="n0", **PORT)],
            PORT,
            "host port 80/TCP is held by default/proxy",
            "move or remove default/proxy",
        ),
        (BOUND, {"volumes": mounts("data")}, f"the volume of claim data is in {ZONE}=z9", None),
        (
            [node("off", "z1", unschedulable=True), known("w", "web", on="n0")],
            {"app": "web", "topologySpreadConstraints": [spread("web")]},
            "z1: 0, z0: 1",
            f"raise maxSkew by {ZONE} to 2",
        ),
        (
            [node("off", unschedulable=True), known("db", "db", on="off")],
            {"near": [term("db")]},
            "default/db on off",
            "uncordon off",
        ),
    ],
)
def test_a_refusal_has_figures_and_names_and_a_fix(others, options, detail, fix):
    cache = cache_of([*nodes(1), *others])
    before = dict(cache.pods), dict(cache.topology.nodes)
    report = explain(cache, read(pod("p", **options)), Options())
    assert detail in report.nodes[0].detail
    assert [fix] in [each.changes for each in report.fixes] if fix else report.fixes == []
    assert (cache.pods, cache.topology.nodes) == before


@pytest.mark.parametrize(
    ("options", "gap"),
    [
        ({}, ""),
        ({"cpu": "500"}, "Resources are not judged on 1 node(s)"),
        ({"volumes": mounts("data")}, "Volumes are not judged: persistentvolumeclaims"),
        ({"resourceClaims": [{"name": "gpu"}]}, "Dynamic resource allocation"),
        ({"cpu": "lots"}, "'lots' is not a quantity"),
        ({"containers": "none"}, "spec.containers"),
    ],
)
def test_what_the_input_lacks_is_not_judged_and_said_only_of_the_pods_it_concerns(options, gap):
    report = explained([node("n") | {"status": {}}], pod("p", **options))
    assert report.nodes[0].allowed
    assert gap in report.note
    assert bool(report.not_judged) == bool(gap)


def test_filter_leaves_the_other_filters_to_the_scheduler():
    assert Rig(nodes(1)).allowed(known("p", cpu="500", volumes=mounts("absent"))) == ["n0"]


def test_a_scheduler_that_has_answered_for_no_pod_is_named():
    lost = known("p", schedulerName="afinity-scheduler")
    assert "No scheduler named afinity-scheduler" in explained([*nodes(1), lost], lost).holdup
    assert not explained(
        [*nodes(1), lost, known("q", on="n0", schedulerName="afinity-scheduler")], lost
    ).holdup
