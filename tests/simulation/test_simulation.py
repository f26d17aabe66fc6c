"""The life cycle keeps the promise in a simulated cluster."""

from extender.lifecycle.transitions import ALLOWED
from tests.simulation.diagram import PAGE, diagram
from tests.simulation.world import play

_SEEDS = 40
_SEEDS_FOR_RARE_MOVES = 200


def test_the_promise_holds_and_every_transition_is_taken():
    untaken = set(ALLOWED.values())
    for seed in range(_SEEDS_FOR_RARE_MOVES):
        untaken -= play(seed).taken
        if seed >= _SEEDS and not untaken:
            break
    print(f"{len(set(ALLOWED.values()) - untaken)} transitions were taken in {seed + 1} seeds")
    assert untaken == set()


def test_a_seed_replays_exactly():
    first, second = play(3, placements=50), play(3, placements=50)
    assert (first.server.pods, first.requests) == (second.server.pods, second.requests)


def test_the_docs_draw_the_table():
    assert diagram() in PAGE.read_text(), "run python -m tests.simulation.diagram"
