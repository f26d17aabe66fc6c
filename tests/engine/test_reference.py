"""1,000 decisions of kube-scheduler 1.33.4's own plugin. tests/data/README.md has the method."""

import gzip
import json
from collections import Counter
from pathlib import Path

import pytest

from tests.harness.in_process import Rig
from tests.harness.oracle import World

with gzip.open(Path(__file__).parents[1] / "data" / "builtin-decisions.jsonl.gz") as lines:
    RECORDS = [json.loads(line) for line in lines]


def test_the_recording_is_whole():
    assert sum(len(record["cases"]) for record in RECORDS) == 1000


@pytest.mark.parametrize("record", RECORDS, ids=range(len(RECORDS)))
def test_the_verbs_and_explain_decide_as_the_plugin_did(record):
    rig = Rig(record["cluster"]["items"])
    for case in record["cases"]:
        reply = rig.filter(case["pod"])
        assert reply["NodeNames"] == case["feasible"]
        assert Counter(reply["FailedAndUnresolvableNodes"].values()) == case["reasons"]
        explained = rig.post("/explain", case["pod"])["nodes"]
        assert Counter(node["reason"] for node in explained if not node["allowed"]) == case["reasons"]
        if case["scores"] is not None:
            assert rig.scores(case["pod"], case["feasible"]) == {
                n: s // 10 for n, s in case["scores"].items()
            }
            assert {node["name"]: node["score"] for node in explained if node["allowed"]} == case["scores"]


def test_the_oracle_that_other_tests_trust_decides_as_the_plugin_did():
    for record in RECORDS:
        world = World(record["cluster"]["items"])
        for case in record["cases"]:
            assert (
                Counter(filter(None, (world.reason(case["pod"], node) for node in world.nodes)))
                == case["reasons"]
            )
            assert case["scores"] is None or world.scores(case["pod"], case["feasible"]) == case["scores"]
