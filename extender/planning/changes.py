"""A fix is a list of changes. A change's sentence, command and file, and what is played, all come from it."""

from collections.abc import Hashable, Iterable
from enum import IntEnum, auto

from msgspec import Struct
from msgspec.structs import replace

from extender.forecast.scenario import Scenario
from extender.readers.patches import patched_workload
from extender.simulator.actions.writes import Patch, Write


class Harm(IntEnum):
    """The least first."""

    POLICY = auto()
    MOVE = auto()
    ROLLOUT = auto()
    REPLICA = auto()
    QUOTA = auto()
    BUDGET_REMOVED = auto()
    NODES = auto()
    PROCEDURE = auto()
    NODES_DELETED = auto()
    DOWNTIME = auto()
    LOOSER_BUDGET = auto()
    DATA = auto()


class Change(Struct, frozen=True):
    """As text it is an order, in lower case and without its full stop."""

    harm = Harm.POLICY
    is_root_cause = False  # It stays in a fix even where the other changes hide the need for it.

    @property
    def write(self) -> Write | None:
        """What it asks of the API server, if it asks anything."""
        return None

    @property
    def slot(self) -> Hashable:
        """What it sets. A fix has at most one change for each slot."""
        return type(self).__name__, getattr(self, "workload", None)

    @property
    def strength(self) -> float:
        """Of two changes for one slot, the stronger does all that the weaker does."""
        return 0

    def applied_to(self, scenario: Scenario) -> Scenario:
        """A patch to a workload that is among the manifests is made to its manifest."""
        write = self.write
        if write is None:
            return scenario
        given = {item.key: item for item in scenario.manifests}
        if isinstance(write, Patch) and (key := write.target.workload_key) in given:
            given[key] = patched_workload(given[key], write.patch)
            return replace(scenario, manifests=list(given.values()))
        return replace(scenario, writes=(*scenario.writes, write))


class Edit(Change, frozen=True):
    """A change that is no more than its sentence and its write."""

    text: str
    sets: str  # Which part of the write's target.
    write: Write | None = None
    harm: Harm = Harm.POLICY
    strength: float = 0
    is_root_cause: bool = False

    def __str__(self) -> str:
        return self.text

    @property
    def slot(self) -> Hashable:
        return self.sets, getattr(self.write, "target", None)


Fix = tuple[Change, ...]


def joined(fixes: Iterable[Fix]) -> Fix:
    """One fix that does what they all do, in an order in which it can be carried out."""
    by_slot: dict[Hashable, Change] = {}
    for fix in fixes:
        for change in fix:
            known = by_slot.get(change.slot)
            if known is None or change.strength > known.strength:
                by_slot[change.slot] = change
    # Room and quota must be there before the pods that need them.
    return tuple(sorted(by_slot.values(), key=lambda change: change.harm not in (Harm.NODES, Harm.QUOTA)))


def with_fix(scenario: Scenario, fix: Fix) -> Scenario:
    for change in fix:
        scenario = change.applied_to(scenario)
    return scenario


def harm_of(fix: Fix) -> tuple[int, int]:
    return max(change.harm for change in fix), len(fix)
