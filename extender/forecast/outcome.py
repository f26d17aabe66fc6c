"""What a forecast finds: the fate of each pod, the result for each workload, and the verdict."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from extender.forecast.history import Curve
from extender.forecast.lost_spread import Layout
from extender.model.budgets import Budget
from extender.model.objects import CONTROL_PLANE, Pod
from extender.model.services import Service
from extender.model.workloads import Target, WorkloadKey
from extender.simulator.actions.action import Ending
from extender.simulator.actions.apply import Applied
from extender.simulator.core import log
from extender.simulator.core.budgets import BudgetStatus
from extender.simulator.core.causes import Cause, NeedsConsent
from extender.simulator.core.chooser import Variant
from extender.simulator.core.minimum import Minimum, Source

Verdict = Literal["ok", "not ok", "unknown"]
PodOutcome = Literal["moves", "stranded", "blocked", "lost", "returns", "ends", "unknown"]
_BEST_FIRST: list[Verdict] = ["ok", "unknown", "not ok"]


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """A certain failure outranks an unknown."""
    return max(verdicts, key=_BEST_FIRST.index, default=_BEST_FIRST[0])


class Fate(Struct):
    pod: Pod
    outcome: PodOutcome
    to: str | None = None
    cause: Cause | None = None
    preempted_by: Pod | None = None
    was_released: bool = False
    is_awaited: bool = False
    stays_down: bool = False  # Until its node returns, which the user has accepted.
    comes_after: str = ""  # The node at which the action gives up, if this shows only beyond that.

    @property
    def is_failure(self) -> bool:
        is_accepted = self.outcome == "stranded" and self.stays_down
        return not is_accepted and self.outcome not in ("moves", "ends", "unknown")


class Rollout(Struct):
    """How far an applied workload got."""

    applied: Applied
    wanted: int
    placements: Counter[str]
    is_complete: bool
    old_pods: int
    cause: Cause | None
    seconds: float = 0


class Outlook(Struct):
    """What `simulate` wants to know of a workload beyond this rollout."""

    afresh: Rollout | None = None  # With no old pod in the way.
    next_rollout: Rollout | None = None
    hints: list[str] = field(default_factory=list)
    not_judged: list[str] = field(default_factory=list)


class Result(Struct):
    """For one workload."""

    key: WorkloadKey
    example: Pod | None
    replicas: int
    minimum: Minimum
    ready: Curve
    ready_lowest: int  # Of all plays.
    seconds_down: float | None  # Of the likely play. None if it does not come back.
    evictions: int
    fates: list[Fate]
    doubts: list[str]
    notes: list[str]
    impairments: list[Cause]
    budgets: list[tuple[Budget, BudgetStatus]] = field(default_factory=list)
    services_down: list[Service] = field(default_factory=list)
    spread_lost: list[str] = field(default_factory=list)
    rollout: Rollout | None = None
    outlook: Outlook = field(default_factory=Outlook)
    falls_short: bool = False  # It does not get all its pods back, or holds the action up.
    has_outage: bool = False
    has_accepted_outage: bool = False  # By a flag, or by a minimum of 0.
    consents: list[NeedsConsent] = field(default_factory=list)  # The flags that a drain lacks.
    comes_after: str = ""  # The node at which the action gives up, if this shows only beyond that.
    outage_elsewhere: Curve | None = None  # Of the later stage, or the other play, that shows its outage.

    @property
    def namespace(self) -> str:
        namespace, _ = self.key
        return namespace

    @property
    def workload(self) -> str:
        """Kind/name"""
        _, workload = self.key
        return workload

    @property
    def is_job(self) -> bool:
        return self.workload.startswith("Job/")

    @property
    def keeps_data(self) -> bool:
        return self.example is not None and bool(self.example.claims)

    @property
    def is_gone(self) -> bool:
        """Whether it loses its last ready pod for good."""
        return self.ready.after == 0 < self.ready.before and self.falls_short and not self.doubts

    @property
    def is_down(self) -> bool:
        """Even a single replica that may be away for a while is missed if it never comes back."""
        is_accepted = self.minimum.accepts_dip or self.has_accepted_outage
        return self.has_outage or (self.is_gone and not self.is_job and not is_accepted)

    @property
    def is_overloaded(self) -> bool:
        """It goes on serving, with fewer pods than half of its replicas."""
        is_serving = self.ready_lowest > 0 and not self.services_down
        is_by_default = self.minimum.source is Source.DEFAULT and Target.of(self.key).kind != CONTROL_PLANE
        return self.has_outage and is_serving and is_by_default

    @property
    def verdict(self) -> Verdict:
        if self.has_outage or self.impairments:
            return "not ok"
        if self.doubts:
            return "unknown"
        return "not ok" if self.falls_short else "ok"

    @property
    def causes(self) -> list[Cause]:
        found = [fate.cause for fate in self.fates if fate.is_failure or fate.outcome == "unknown"]
        if self.rollout:
            found.append(self.rollout.cause)
        return [*filter(None, found), *self.impairments]

    def untouched(self) -> "Result":
        """For a workload that only another play moves."""
        return replace(
            self,
            ready=self.ready.untouched(),
            seconds_down=0,
            evictions=0,
            fates=[],
            doubts=[],
            impairments=[],
            rollout=None,
            falls_short=False,
            has_outage=False,
            has_accepted_outage=False,
        )


class Outcome(Struct):
    variant: Variant
    ending: Ending
    results: dict[WorkloadKey, Result]
    steps: list[log.NodeStep] = field(default_factory=list)
    preempted: list[Pod] = field(default_factory=list)
    provisioned: list[str] = field(default_factory=list)  # For each added node, the one that it is like.
    attempts: int = 0  # Of the scheduler. It is the measure of what a play costs.
    doubts: list[str] = field(default_factory=list)  # Those that are about no one workload.
    unprepared: dict[WorkloadKey, Cause | None] = field(default_factory=dict)  # The writes harmed these.
    layouts: dict[WorkloadKey, Layout] = field(default_factory=dict)  # As an upgrade leaves them.
    bad_variants: list[Variant] = field(default_factory=list)  # Between them they show every failure.
    decided_by_tie: bool = False
    decided_by_timing: bool = False
    rests_on_sample: bool = False

    @property
    def verdict_of_the_play(self) -> Verdict:
        """But for what is not known of the input as a whole, which no other play would change."""
        verdict = worst(result.verdict for result in self.results.values())
        if self.unprepared or (not self.ending.finished and verdict == "ok"):
            return "not ok"
        return verdict

    @property
    def verdict(self) -> Verdict:
        verdict = self.verdict_of_the_play
        return "unknown" if self.doubts and verdict == "ok" else verdict

    def with_verdict(self, verdict: Verdict) -> dict[WorkloadKey, Result]:
        return {key: result for key, result in self.results.items() if result.verdict == verdict}

    @property
    def not_known_ok(self) -> dict[WorkloadKey, Result]:
        return {key: result for key, result in self.results.items() if result.verdict != "ok"}

    @property
    def examples(self) -> list[Pod]:
        return [result.example for result in self.results.values() if result.example]

    @property
    def causes(self) -> list[Cause]:
        return [cause for result in self.results.values() for cause in result.causes]

    @property
    def all_doubts(self) -> list[str]:
        of_workloads = (doubt for result in self.results.values() for doubt in result.doubts)
        return list(dict.fromkeys([*self.doubts, *of_workloads]))


def is_ok(outcome: Outcome) -> bool:
    return outcome.verdict_of_the_play == "ok"


def all_come_back(outcome: Outcome) -> bool:
    return not any(result.falls_short for result in outcome.results.values())
