"""What `drain` plans, and what it has done. These field names are public."""

from collections.abc import Iterator
from typing import Literal

from msgspec import field

from extender.model.durations import duration_in_words
from extender.model.words import counted, some
from extender.reports.forecasts.what_if_shapes import Forecast, PodOutcome, ScenarioReport, WorkloadOutcome
from extender.reports.shapes import OfWorkload, PodRef, Shape

How = Literal["evict", "surge", "outage", "wait", "blocked"]
_IN_WORDS: dict[How, str] = {
    "evict": "evict",
    "surge": "start its replacement, then evict",
    "outage": "evict, with a dip",
    "wait": "wait for it to finish",
    "blocked": "cannot move",
}


class PlannedMove(Shape):
    namespace: str
    name: str
    node: str
    workload: str
    how: How
    to: str | None

    @property
    def in_words(self) -> str:
        return _IN_WORDS[self.how]


class Lowest(OfWorkload):
    ready_before: int
    ready_lowest: int
    ready_after: int


class DrainResult(Shape):
    finished: bool = False
    seconds: int = 0
    stopped: str = ""
    unplanned: list[str] = field(default_factory=list)  # Outages, and nodes that were uncordoned.
    moved: list[PodRef] = field(default_factory=list)
    workloads: list[Lowest] = field(default_factory=list)
    taken_back: list[PodRef] = field(default_factory=list)
    still_released: list[PodRef] = field(default_factory=list)
    cordoned: list[str] = field(default_factory=list)  # Still, at the end.
    uncordoned: list[str] = field(default_factory=list)

    def cleaning_up(self) -> Iterator[str]:
        if self.taken_back:
            yield f"Given back to their ReplicaSets: {some(self.taken_back, 10)}."
        if self.still_released:
            yield (
                f"Still released, and serving: {some(self.still_released, 10)}. "
                "Run the drain again to evict them."
            )
        if self.uncordoned:
            yield f"Uncordoned: {some(self.uncordoned, 50)}."
        if self.cordoned:
            yield f"Still cordoned: {some(self.cordoned, 50)}. --undo uncordons those that drain cordoned."

    def in_words(self) -> Iterator[str]:
        yield from (f"{text}." for text in self.unplanned)
        moved = f"{counted(len(self.moved), 'pod')} moved in {duration_in_words(self.seconds)}"
        yield f"Drained: {moved}." if self.finished else f"Stopped, with {moved}: {self.stopped}."
        yield from self.cleaning_up()


class DrainReport(Shape):
    ok: bool
    plan: ScenarioReport
    moves: list[PlannedMove]
    not_judged: list[str]
    applied: bool = False
    refused: list[str] = field(default_factory=list)  # What the API server said to the dry runs.
    result: DrainResult | None = None


def _how(pod: PodOutcome, workload: WorkloadOutcome) -> How:
    if pod.awaited:
        return "wait"
    waits_for_its_node = pod.outcome == "stranded" and workload.accepted and workload.verdict == "ok"
    if pod.outcome not in ("moves", "lost", "ends") and not waits_for_its_node:
        return "blocked"
    if pod.replacement_first:
        return "surge"
    return "outage" if workload.accepted or workload.seconds_down != 0 else "evict"


def drain_report(forecast: Forecast) -> DrainReport:
    plan = forecast.scenarios[0]
    workloads = {workload.key: workload for workload in plan.workloads}
    moves = []
    for pod in plan.pods:
        how = _how(pod, workloads[pod.namespace, pod.workload])
        moves.append(PlannedMove(pod.namespace, pod.name, pod.node, pod.workload, how, pod.to))
    return DrainReport(plan.ok, plan, moves, forecast.not_judged)
