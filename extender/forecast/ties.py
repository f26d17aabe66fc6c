"""Decides whether another order of the pods, or another tie, could leave a pod without a node."""

from collections.abc import Hashable, Sequence

from msgspec import Struct, field

from extender.forecast.orders import OrderSearch, Script
from extender.forecast.rivals import Rival, Room, pod_count, rivals_in
from extender.simulator.actions.action import Traits
from extender.simulator.core import log
from extender.simulator.simulator import Simulator

FEW_PODS = 8  # Every order of so many is tried.
_STEPS_FOR_FEW = 400_000
_SOME_PODS = 16  # Up to here, every order is tried if that takes few steps.
_STEPS_FOR_MORE = 3_000
_STEPS_WITHOUT_PROOF = 600  # Where a search cannot show that an ok holds, and may only find a failure.
_MOST_ORDERS = 6
_MOST_SEARCHES = 20


class Ties(Struct):
    is_plain: bool = True  # There is room in any order, and at any timing.
    is_settled: bool = True  # There is no bad order but those that are listed.
    bad_orders: list[Script] = field(default_factory=list)


def _hardest(rivals: list[Rival]) -> list[Rival]:
    """A few pods that had the fewest nodes to choose from, and the largest of those that could take them."""

    def size(rival: Rival) -> tuple[int, int]:
        requests = dict(rival.example.needs.requests)
        return requests.get("cpu", 0), requests.get("memory", 0)

    chosen: list[Rival] = []
    largest_first = sorted(rivals, key=size, reverse=True)
    most_constrained = sorted(largest_first, key=lambda rival: rival.fewest_options)[: FEW_PODS // 2]
    for rival in (*most_constrained, *largest_first):
        if rival not in chosen and pod_count([*chosen, rival]) <= FEW_PODS:
            chosen.append(rival)
    return chosen


class TieSearch:
    """For the plays of one scenario. Those that differ in nothing that matters here are searched once."""

    def __init__(self, simulator: Simulator, traits: Traits) -> None:
        self._simulator = simulator
        self._traits = traits
        self._searched: dict[Hashable, bool] = {}

    def examine(self, entries: Sequence[log.Entry]) -> Ties:
        """The cluster must be as the play left it."""
        rivals = rivals_in(self._simulator, entries)
        room = Room(self._simulator, entries, self._traits.nodes_short)
        ties = Ties()
        if room.is_enough_by_count(rivals):
            return ties
        for competitors in room.separate(rivals):
            if room.is_enough_by_count(competitors) or room.is_enough_by_capacity(competitors):
                continue
            ties.is_plain = False
            if not self._settle(room, competitors, rivals, ties):
                ties.is_settled = False
        return ties

    def _settle(self, room: Room, competitors: list[Rival], rivals: list[Rival], ties: Ties) -> bool:
        """Adds the bad orders that it finds, and says whether there is no other."""

        def search(chosen: list[Rival], steps: int) -> bool:
            if len(self._searched) >= _MOST_SEARCHES:
                return False
            bystanders = [rival for rival in rivals if rival not in chosen]
            orders = OrderSearch(room, chosen, bystanders)
            if orders.shape not in self._searched:
                found, self._searched[orders.shape] = orders.bad_orders(steps, _MOST_ORDERS)
                ties.bad_orders += found
            return self._searched[orders.shape]

        pods = pod_count(competitors)
        if self._traits.moves_pods_twice or any(rival.has_hazard for rival in competitors):
            if pods <= _SOME_PODS:
                search(competitors, _STEPS_WITHOUT_PROOF)
            return False
        if pods <= FEW_PODS:
            return search(competitors, _STEPS_FOR_FEW)
        hardest = _hardest(competitors)
        if len(hardest) > 1 and len(room.entries) < 50_000:
            search(hardest, _STEPS_FOR_MORE)
        return pods <= _SOME_PODS and search(competitors, _STEPS_FOR_MORE)
