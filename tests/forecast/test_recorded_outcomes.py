"""The simulator against what real controllers did in unkind clusters."""

import gzip
import json

import pytest

from tests.harness import outcomes, timelines
from tests.harness.tools import ROOT


def records(name):
    return [
        json.loads(line) for line in gzip.decompress((ROOT / "tests/data" / name).read_bytes()).splitlines()
    ]


OUTCOMES = records("outcomes.jsonl.gz")
TIMELINES = records("timelines.jsonl.gz")


@pytest.mark.parametrize(("actions", "least"), [("drain lose lose-deleted update", 0.95), ("replace", 0.9)])
def test_no_false_ok_and_nearly_every_end_state_right(actions, least):
    grades = outcomes.score([record for record in OUTCOMES if record["action"] in actions.split()])
    assert grades["false ok"] == 0
    assert grades["right"] >= least * grades.total() > 0


def test_a_forecast_that_always_says_not_ok_fails():
    def alarmist(record):
        run = record["runs"][0]
        return "not ok", run["finished"], run["readyAfter"]

    grades = outcomes.score(OUTCOMES, alarmist)
    assert grades["right"] < 0.7 * grades.total()


def test_dips_and_durations_are_those_of_real_time():
    shares = timelines.score(TIMELINES)
    assert shares["no false ok"] == shares["lowest not above"] == 1
    assert shares["no false alarm"] >= 0.8
    assert shares["lowest exact"] >= 0.85
    assert shares["seconds"] >= 0.9
    assert shares["seconds down"] >= 0.85


@pytest.mark.parametrize(("verdict", "measure"), [("ok", "no false ok"), ("not ok", "no false alarm")])
def test_a_forecast_that_always_says_the_same_fails(verdict, measure):
    shares = timelines.score(TIMELINES, lambda record: timelines.Prediction(verdict, True, 0, {}, {}))
    assert shares[measure] == 0
