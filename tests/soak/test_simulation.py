"""The life cycle keeps the promise in a simulated cluster."""

import pytest

from extender.lifecycle.transitions import ALLOWED
from tests.soak.diagram import PAGE, diagram
from tests.soak.world import play

_MOST_SEEDS = 200
_LIKELY_SEEDS = (77, 59, 140)  # They only save time. The log of `make soak` shows what each seed takes.


@pytest.mark.parametrize("seed", range(1000, 1008))
def test_the_promise_holds(seed):
    assert play(seed, placements=150).placements >= 150


def test_every_transition_is_taken():
    untaken = set(ALLOWED.values())
    for seed in (*_LIKELY_SEEDS, *range(_MOST_SEEDS)):
        untaken -= play(seed).taken
        if not untaken:
            break
    print(f"{len(set(ALLOWED.values()) - untaken)} transitions were taken")
    assert untaken == set()


def test_a_seed_replays_exactly():
    first, second = play(3, placements=50), play(3, placements=50)
    assert (first.server.pods, first.requests) == (second.server.pods, second.requests)


def test_the_docs_draw_the_table():
    assert diagram() in PAGE.read_text(), "run python -m tests.soak.diagram"
