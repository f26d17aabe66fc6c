"""The page's forecasts take turns."""

import threading

from extender.runtime.jobs import Jobs
from tests.harness.processes import wait_for


def test_a_short_forecast_never_waits_behind_long_ones():
    jobs, gate = Jobs(lambda: 0), threading.Event()
    try:
        for question in ("first", "second"):
            assert jobs.ask(question, lambda watcher: gate.wait()).body is None
        assert jobs.ask("third", lambda watcher: 3).progress == "Waiting for another forecast"
        assert wait_for(lambda: jobs.ask("short", lambda watcher: 1, is_short=True).body) == b"1"
    finally:
        gate.set()
