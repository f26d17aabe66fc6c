"""Every choice that a real cluster makes at random, or by a race."""

import random
from collections.abc import Sequence
from typing import TypeVar

from extender.model.objects import Pod

T = TypeVar("T")
LIKELY, UNLUCKY = 0, 1


class Chooser:
    """Seed 0 makes the likeliest choices, seed 1 lets easy pods go first, and others are random."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.had_choice = False
        self._random = random.Random(seed) if seed > UNLUCKY else None

    def pick(self, options: Sequence[T]) -> T:
        if len(options) > 1:
            self.had_choice = True
        if self._random:
            return self._random.choice(options)
        return options[0] if self.seed == LIKELY else options[-1]

    def ordered(self, items: list[T]) -> list[T]:
        if self._random:
            self._random.shuffle(items)
        elif self.seed == UNLUCKY:
            items.reverse()
        return items

    def sometimes(self, chance: float) -> bool:
        return self._random is not None and self._random.random() < chance

    def place_in_queue(self, pod: Pod) -> float:
        """Among new pods of one priority, which their controllers make at the same moment."""
        if self._random:
            return self._random.random()
        if self.seed == LIKELY:
            return 0
        constraints = pod.constraints
        demands = (pod.claims, pod.terms, pod.needs.spread, constraints.node_selector.requirements)
        cpu = dict(pod.needs.requests).get("cpu", 0)
        return sum(map(bool, demands)) + bool(constraints.node_affinity) + cpu / (cpu + 1000)
