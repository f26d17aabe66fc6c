"""Every choice that a real cluster makes at random, or by a race."""

import random
from collections import deque
from collections.abc import Hashable, Sequence
from math import inf
from typing import NamedTuple, TypeVar

from extender.model.objects import Pod
from extender.simulator.core.timing import LIKELY_TIMING, Timing

T = TypeVar("T")
LIKELY = 0
UNLUCKY = 1


class Placement(NamedTuple):
    equivalence_class: Hashable
    node: str


class Variant(NamedTuple):
    """One of the ways in which a scenario can go."""

    seed: int = LIKELY
    timing: Timing = LIKELY_TIMING
    script: tuple[Placement, ...] = ()  # Pods that go first, in this order, and where a tie takes them.
    conditions_match: bool = True  # The webhooks' match conditions that are not evaluated.
    places_unexplained: bool = False  # The pods that fit, although the scheduler refuses them today.


def _difficulty(pod: Pod) -> float:
    selectors = (pod.constraints.node_selector.requirements, pod.constraints.node_affinity)
    demands = (pod.claims, pod.terms, pod.needs.spread, *selectors)
    cpu = dict(pod.needs.requests).get("cpu", 0)
    return sum(map(bool, demands)) + cpu / (cpu + 1000)


class Chooser:
    """Seed 0 makes the likeliest choices, seed 1 lets easy pods go first, and others are random."""

    def __init__(self, variant: Variant) -> None:
        self.is_likely = variant.seed == LIKELY and not variant.script
        self.had_choice = False
        self._seed = variant.seed
        self._random = random.Random(variant.seed) if variant.seed > UNLUCKY else None
        self._script: dict[Hashable, deque[tuple[int, str]]] = {}
        for position, placement in enumerate(variant.script):
            self._script.setdefault(placement.equivalence_class, deque()).append((position, placement.node))

    def pick(self, options: Sequence[T]) -> T:
        if len(options) > 1:
            self.had_choice = True
        if self._random:
            return self._random.choice(options)
        return options[0] if self._seed == LIKELY else options[-1]

    def ordered(self, items: list[T]) -> list[T]:
        if self._random:
            self._random.shuffle(items)
        elif self._seed == UNLUCKY:
            items.reverse()
        return items

    def sometimes(self, chance: float) -> bool:
        return self._random is not None and self._random.random() < chance

    def place_in_script(self, equivalence_class: Hashable) -> float:
        turns = self._script.get(equivalence_class) if self._script else None
        return turns[0][0] if turns else inf

    def place_in_queue(self, pod: Pod) -> float:
        """Among new pods of one priority, which their controllers make at the same moment."""
        if self._random:
            return self._random.random()
        return 0 if self._seed == LIKELY else _difficulty(pod)

    def pick_node(self, equivalence_class: Hashable, best: Sequence[str]) -> str:
        turns = self._script.get(equivalence_class) if self._script else None
        if turns:
            _, node = turns.popleft()
            if node in best:
                return node
        return self.pick(best)
