"""The life cycle keeps the promise, and the simulation notices when a known fault is put back."""

import inspect
import textwrap

import pytest

from extender.engine.budgets import Allowance
from extender.lifecycle import binding, informers, offers, waiting
from extender.lifecycle.records import Records
from extender.lifecycle.searches import Searches
from tests.simulation.checks import Broken
from tests.simulation.world import play


@pytest.mark.parametrize("seed", range(20))
def test_the_promise_holds(seed):
    assert play(seed).placements >= 100


def test_a_seed_replays_exactly_and_reaches_every_kind_of_write():
    first, second = play(3), play(3)
    assert (first.server.pods, first.requests) == (second.server.pods, second.requests)
    assert first.requests.keys() >= {"CreateBinding", "Wake", "Nominate", "CatchUp", "Fence", "ListBudgets"}


# For each fault: the edits that put it back, what the checks then say, and a seed at which they do.
FAULTS = {
    "filter guesses while a volume's node is unknown": (
        [(offers, "must_wait_for", "return any(", "return False and any(")],
        "stranded by a volume",
        10,
    ),
    "a budget's status is trusted": (
        [
            (
                Allowance,
                "_of",
                "min(budget.disruptions_allowed or 0, spare)",
                "budget.disruptions_allowed or 0",
            )
        ],
        "budget overspent",
        0,
    ),
    "a node that a rival took stays tried": (
        [(Searches, "evaluate", "search.tried &= allowed", "pass")],
        "waits though",
        7,
    ),
    "the hold is dropped before the Binding": (
        [
            (
                binding,
                "_reserve",
                "    records.move(record, Binding(",
                "    record.hold = None\n    records.move(record, Binding(",
            )
        ],
        "took the place of",
        120,
    ),
    "a deleted pod gets a record": (
        [(Records, "open", "pod.uid in self.gone or ", "")],
        "left over for a deleted pod",
        1,
    ),
    "victims go for a terminating pod": (
        [(informers, "_put_pod", "pod.deletion_timestamp and not", "False and not")],
        "is leaving",
        34,
    ),
    "a failed wake-up is not retried": (
        [(waiting, "_write", "search.wake_at, search.retried = context.now + pause, True", "pass")],
        "waits though",
        5,
    ),
    "a failed withdrawal is not retried": (
        [
            (
                waiting,
                "_write",
                "        pause = max(",
                "        write.reason == 'Withdraw' and record.search is search and "
                "records.move(record, Waiting(search), 0)\n        pause = max(",
            )
        ],
        "nomination of",
        307,
    ),
}


def put_back(monkeypatch, edits):
    for owner, name, right, wrong in edits:
        function = getattr(owner, name)
        source, scope = textwrap.dedent(inspect.getsource(function)), {}
        assert right in source
        exec(source.replace(right, wrong), function.__globals__, scope)
        monkeypatch.setattr(owner, name, scope[name])


def caught(seed, complaint):
    try:
        play(seed)
    except Broken as error:
        return complaint in str(error) and f"--seed {seed}" in str(error)
    return False


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_that_is_put_back_is_caught(monkeypatch, fault):
    edits, complaint, seed = FAULTS[fault]
    put_back(monkeypatch, edits)
    # A change to the life cycle can move the seed, so the search goes on from there.
    assert any(caught(each, complaint) for each in range(seed, seed + 400))
