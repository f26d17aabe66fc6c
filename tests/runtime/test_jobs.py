"""The page's forecasts take turns."""

import threading

from extender.runtime.jobs import Jobs
from tests.harness.processes import wait_for


def test_a_small_forecast_never_waits_behind_large_ones():
    jobs, gate = Jobs(lambda: 0, lambda revision: True), threading.Event()
    try:
        for question in ("first", "second"):
            assert jobs.ask(question, lambda watcher: gate.wait(), 100).body is None
        assert jobs.ask("third", lambda watcher: 3, 100).progress == "Waiting for another forecast"
        assert wait_for(lambda: jobs.ask("short", lambda watcher: 1, 12).body) == b"1"
    finally:
        gate.set()


def test_a_large_forecast_rests_while_a_small_one_runs():
    jobs, gate, steps = Jobs(lambda: 0, lambda revision: True), threading.Event(), []

    def large(watcher):
        watcher.pause()
        steps.append("large")

    assert jobs.ask("small", lambda watcher: gate.wait() and steps.append("small"), 12).body is None
    assert jobs.ask("large", large, 100).body is None
    gate.set()
    wait_for(lambda: jobs.ask("large", large, 100).body)
    assert steps == ["small", "large"]
