"""What `drain` plans, and what it has done. These field names are public."""

from collections.abc import Iterator
from typing import Literal

from msgspec import field

from extender.cache.cluster import Cache
from extender.model.durations import duration_in_words
from extender.model.errors import InputError
from extender.model.words import counted, some
from extender.model.workloads import WorkloadKey, workload_of
from extender.reports.shapes import PodRef, Shape
from extender.reports.subjects import kind_called
from extender.reports.what_if_shapes import Forecast, PodOutcome, ScenarioReport

How = Literal["evict", "surge", "outage", "blocked"]
_IN_WORDS: dict[How, str] = {
    "evict": "evict",
    "surge": "start its replacement, then evict",
    "outage": "evict, with a dip",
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


class Lowest(Shape):
    namespace: str
    workload: str
    ready_before: int
    ready_lowest: int
    ready_after: int


class DrainResult(Shape):
    finished: bool = False
    seconds: int = 0
    stopped: str = ""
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
        moved = f"{counted(len(self.moved), 'pod')} moved in {duration_in_words(self.seconds)}"
        yield f"Drained: {moved}." if self.finished else f"Stopped, with {moved}: {self.stopped}."
        yield from self.cleaning_up()


class DrainReport(Shape):
    ok: bool
    plan: ScenarioReport
    moves: list[PlannedMove]
    not_judged: list[str]
    applied: bool = False
    result: DrainResult | None = None


def _how(pod: PodOutcome, dipping: set[WorkloadKey]) -> How:
    if pod.outcome not in ("moves", "lost"):
        return "blocked"
    if pod.replacement_first:
        return "surge"
    return "outage" if (pod.namespace, pod.workload) in dipping else "evict"


def drain_report(forecast: Forecast) -> DrainReport:
    plan = forecast.scenarios[0]
    dipping = {
        (workload.namespace, workload.workload) for workload in plan.workloads if workload.seconds_down != 0
    }
    moves = [
        PlannedMove(pod.namespace, pod.name, pod.node, pod.workload, _how(pod, dipping), pod.to)
        for pod in plan.pods
    ]
    return DrainReport(plan.ok, plan, moves, forecast.not_judged)


def workload_named(cache: Cache, nodes: list[str], given: str) -> WorkloadKey:
    """NAME, KIND/NAME, NAMESPACE/NAME or NAMESPACE/KIND/NAME. One that has a pod on the nodes comes first."""
    *qualifiers, name = given.lower().split("/")

    def matches(key: WorkloadKey) -> bool:
        namespace, workload = key
        kind, _, own_name = workload.partition("/")
        return own_name.lower() == name and all(
            word in (namespace, kind.lower()) or kind_called(word) == kind for word in qualifiers
        )

    on_nodes = [pod for node in nodes for pod in cache.on_node(node)]
    for pods in (on_nodes, cache.pods.values()):
        found = sorted(filter(matches, {(pod.namespace, workload_of(pod)) for pod in pods}))
        if len(found) > 1:
            raise InputError(f"--allow-outage {given}: it could be {some('/'.join(key) for key in found)}")
        if found:
            return found[0]
    raise InputError(f"--allow-outage {given}: there is no such workload")
