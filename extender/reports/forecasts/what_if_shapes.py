"""The JSON of `what-if`. These field names are public."""

from msgspec import field

from extender.forecast import outcome
from extender.forecast.outcome import Verdict
from extender.reports.cures.advisor import Cure
from extender.reports.forecasts.impact import outage_rank
from extender.reports.shapes import OfWorkload, Shape
from extender.simulator.core.dependencies import Exposure


class PodOutcome(Shape):
    namespace: str
    name: str
    node: str
    to: str | None
    reason: str
    outcome: outcome.PodOutcome
    workload: str
    replacement_first: bool = False  # `kubectl affinity drain` starts its replacement before it goes.
    awaited: bool = False  # `kubectl affinity drain` leaves it to finish its work.


class BudgetFigure(Shape):
    name: str
    wants: int
    has: int


class Dip(Shape):
    """A stretch of the play that is shown, in seconds, with fewer ready pods than before."""

    starts_at: int
    ends_at: int | None  # None if it lasts.
    ready: int  # At the lowest.
    is_outage: bool
    only_if: str = ""  # For an outage that the play which is shown does not reach.


class WorkloadOutcome(OfWorkload):
    ready_before: int
    ready_after: int
    budget: int | None  # The most ready pods that one of its budgets wants.
    under_budget: bool
    reason: str
    ready_lowest: int
    verdict: Verdict
    outage: bool
    evictions: int
    budgets: list[BudgetFigure]
    notes: list[str]
    spread_lost: list[str]
    seconds_down: int | None  # None if it does not come back by itself.
    minimum: int
    minimum_source: str
    exposure: Exposure
    services_down: list[str]
    state: str  # The word of the table.
    dips: list[Dip]
    keeps_data: bool = False  # It has a claim.
    accepted: bool = False  # It has an outage that a flag, or a minimum of 0, accepts.

    @property
    def rank(self) -> tuple[object, ...]:
        """Outages come first, by who notices and for how long."""
        return (
            self.verdict == "ok",
            not self.outage,
            outage_rank(self.exposure, self.seconds_down, self.keeps_data) if self.outage else (),
            self.verdict != "not ok",
            self.ready_after > 0,
            self.ready_lowest > 0,
        )


class Blocker(OfWorkload):
    """One cause, for one workload."""

    outcome: str  # That of its pods, or outage, harmed, stalled or degraded.
    cause: str
    pods: list[str]
    budgets: list[str]
    after: str | None  # It shows only once the blocker at this node has been dealt with.
    cure: Cure | None = None


class RequestRisk(OfWorkload):
    reasons: list[str]


class StepReport(Shape):
    nodes: list[str]
    ready_lowest: int
    ready_after: int
    state: str
    starts_at: int  # In seconds.
    ends_at: int
    timed_out: bool


class ScenarioReport(Shape):
    name: str
    nodes: list[str]
    ok: bool
    pods: list[PodOutcome]
    workloads: list[WorkloadOutcome]
    verdict: Verdict
    finished: bool
    unknown: list[str]
    decided_by_tie: bool
    nodes_added: int
    steps: list[StepReport]
    stuck_at: str | None
    seconds: int
    summary: str
    provider: str | None
    decided_by_timing: bool
    timing: str  # Under which it fails, if timing decides.
    rests_on_sample: bool
    blockers: list[Blocker]
    requests_may_fail: list[RequestRisk]
    guarded: bool = False  # It was played with the guard.
    lacks_trust: str = ""  # For whom more replicas were not offered.
    cures: list[str] = field(default_factory=list)
    remedies: list[Cure] = field(default_factory=list)
    no_cure: list[str] = field(default_factory=list)

    @property
    def rank(self) -> tuple[object, ...]:
        """The worst comes first."""
        return self.ok, min((workload.rank for workload in self.workloads), default=())

    @property
    def keeps_minimums(self) -> bool:
        is_harmed = any(blocker.outcome == "harmed" for blocker in self.blockers)
        return not (self.unknown or is_harmed or any(workload.outage for workload in self.workloads))


class Forecast(Shape):
    action: str
    scenarios: list[ScenarioReport]
    not_judged: list[str]

    def passes(self, fail_on: str) -> bool:
        if fail_on == "outage":
            return all(scenario.keeps_minimums for scenario in self.scenarios)
        return all(scenario.ok for scenario in self.scenarios)
