"""The simulator against what real controllers did in unkind clusters."""

import gzip
import json

import pytest

from tests.harness.outcomes import score
from tests.harness.tools import ROOT

RECORDS = [
    json.loads(line)
    for line in gzip.decompress((ROOT / "tests/data/outcomes.jsonl.gz").read_bytes()).splitlines()
]


@pytest.mark.parametrize(
    ("actions", "least"), [("drain lose lose-deleted update replace", 0.95), ("replace", 0.9)]
)
def test_no_false_ok_and_nearly_every_count_right(actions, least):
    grades = score([each for each in RECORDS if each["action"] in actions.split()])
    assert grades["false ok"] == 0
    assert grades["right"] >= least * grades.total() > 0
