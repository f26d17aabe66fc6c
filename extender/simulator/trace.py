"""What happened in a run."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from math import inf
from typing import Literal

from extender.model.objects import Pod
from extender.model.workloads import WorkloadKey
from extender.simulator.causes import Cause
from extender.simulator.groups import Group, Totals


@dataclass(slots=True, eq=False)
class Displaced:
    """A pod that ran before the action, and what became of it."""

    pod: Pod
    successor: str = ""  # The UID of the pod that has its place now.
    preempted_by: Pod | None = None
    stuck: Cause | None = None  # Why it is still where it was.


@dataclass(slots=True, eq=False)
class Course:
    """How a workload fared."""

    totals: Totals
    ready_before: int
    placed_before: int
    ready_lowest: int
    evictions: int = 0
    last_node: str = ""  # Where one of its pods was last placed.
    displaced: list[Displaced] = field(default_factory=list)
    unreplaced: list[Displaced] = field(default_factory=list)
    doubts: dict[str, None] = field(default_factory=dict)
    notes: dict[str, None] = field(default_factory=dict)


@dataclass(slots=True)
class Step:
    """Of an upgrade. The counts are changes from the start."""

    nodes: list[str]
    ready_lowest: int
    ready_after: int
    state: Literal["replaced", "stuck"]


@dataclass(slots=True, eq=False)
class Trace:
    courses: dict[WorkloadKey, Course] = field(default_factory=dict)
    displaced: dict[str, Displaced] = field(default_factory=dict)  # By its own UID, and its successors'.
    held_back: dict[Group, Cause] = field(default_factory=dict)  # Why a controller makes no more pods.
    not_starting: dict[str, Cause] = field(default_factory=dict)
    unschedulable: dict[Hashable, Cause] = field(default_factory=dict)  # By likeness, once it is asked.
    disruptions: Counter[Group] = field(default_factory=Counter)
    preempted: list[Pod] = field(default_factory=list)
    explains: bool = True  # Whether it is worth tallying why pods fit nowhere.
    steps: list[Step] = field(default_factory=list)
    stuck_at: str = ""  # The first node whose drain does not finish.
    ready_change: int = 0
    lowest_ready_change: int = 0
    # These say how much another order of events could change.
    attempts: int = 0
    fewest_options: float = inf
    shares_rules: bool = False
    anything_waited: bool = False
