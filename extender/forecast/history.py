"""Reads a play's log: what became of each pod, and how many were ready when."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from extender.model.objects import Pod
from extender.model.workloads import is_released
from extender.simulator.core import log
from extender.simulator.core.causes import Cause, NeedsConsent
from extender.simulator.core.cluster import Cluster
from extender.simulator.core.groups import Covered, Group, Totals


class Count(NamedTuple):
    at: float
    ready: int


class Curve(Struct, eq=False):
    """A count of ready pods over time. It is given as changes, and then told where it ends."""

    before: int = 0
    lowest: int = 0
    after: int = 0
    _changes: list[tuple[float, int]] = field(default_factory=list)

    def add(self, at: float, change: int) -> None:
        self._changes.append((at, change))
        self.after += change
        self.lowest = min(self.lowest, self.after)

    def end_at(self, ready: int) -> None:
        self.before = ready - self.after
        self.lowest += self.before
        self.after = ready

    def untouched(self) -> "Curve":
        """One that stays where this began."""
        return Curve(self.before, self.before, self.before)

    def counts(self) -> list[Count]:
        """After each change."""
        found = []
        ready = self.before
        for at, change in self._changes:
            ready += change
            found.append(Count(at, ready))
        return found

    def seconds_below(self, level: int) -> float | None:
        """None if it ends below."""
        if self.lowest >= level:
            return 0
        if self.after < level:
            return None
        seconds = 0.0
        previous = Count(0, self.before)
        for count in self.counts():
            if previous.ready < level:
                seconds += count.at - previous.at
            previous = count
        return seconds


class Displaced(Struct, eq=False):
    """A pod that ran before the action, and what became of it."""

    pod: Pod
    successor: str = ""  # The UID of the pod that has its place now.
    preempted_by: Pod | None = None
    stuck: Cause | None = None  # Why it is still where it was.
    was_released: bool = False  # Its successor was started before it went.
    ends: bool = False
    is_awaited: bool = False  # It is left to finish its work.
    stays_down: bool = False


class WorkloadHistory(Struct, eq=False):
    totals: Totals
    example: Pod | None = None
    ready: Curve = field(default_factory=Curve)
    placed_change: int = 0
    evictions: int = 0
    last_node: str = ""  # Where one of its pods was last placed.
    displaced: list[Displaced] = field(default_factory=list)
    unreplaced: list[Displaced] = field(default_factory=list)
    created: list[str] = field(default_factory=list)  # UIDs.
    impairments: list[Cause] = field(default_factory=list)
    consents: list[NeedsConsent] = field(default_factory=list)
    doubts: dict[str, None] = field(default_factory=dict)
    notes: dict[str, None] = field(default_factory=dict)


class ServiceHistory(Struct, eq=False):
    ready: Curve = field(default_factory=Curve)
    workloads: set[Totals] = field(default_factory=set)  # Those that lost a ready pod of it.


def _is_placed(pod: Pod | None) -> bool:
    return pod is not None and bool(pod.node) and not pod.deletion_timestamp


class History:
    """The entries must reach to the present state of the cluster. Times are counted from `since`."""

    def __init__(self, cluster: Cluster, entries: Sequence[log.Entry], since: float) -> None:
        self.workloads: dict[Totals, WorkloadHistory] = {}
        self.services: dict[Covered, ServiceHistory] = {}
        self.displaced: dict[str, Displaced] = {}  # By its own UID, and by its successors'.
        self.preempted: list[Pod] = []
        self.steps: list[log.NodeStep] = []
        self.provisioned: list[str] = []  # For each node that an autoscaler added, the one that it is like.
        self.attempts = 0
        self._cluster = cluster
        self._since = since
        for entry in entries:
            if isinstance(entry, log.PodEvent):
                self._read_pod_event(entry)
            elif isinstance(entry, log.Attempt):
                self.attempts += 1
            else:
                self._read_finding(entry)
        for totals, workload in self.workloads.items():
            workload.ready.end_at(totals.ready)
        for covered, service in self.services.items():
            service.ready.end_at(covered.healthy)

    def of(self, totals: Totals) -> WorkloadHistory:
        if totals not in self.workloads:
            self.workloads[totals] = WorkloadHistory(totals)
        return self.workloads[totals]

    def _displace(self, group: Group, pod: Pod) -> Displaced:
        if pod.uid not in self.displaced:
            self.displaced[pod.uid] = Displaced(pod)
            self.of(group.totals).displaced.append(self.displaced[pod.uid])
        return self.displaced[pod.uid]

    def _read_finding(self, entry: log.Entry) -> None:
        if isinstance(entry, log.Stuck):
            self._displace(entry.group, entry.pod).stuck = entry.cause
        elif isinstance(entry, log.Ends):
            displaced = self._displace(entry.group, entry.pod)
            displaced.ends = True
            displaced.is_awaited = entry.is_awaited
        elif isinstance(entry, log.StaysDown):
            self._displace(entry.group, entry.pod).stays_down = True
        elif isinstance(entry, log.ConsentAsked):
            self.of(entry.group.totals).consents.append(entry.asked)
        elif isinstance(entry, log.MustLeave):
            self._displace(entry.group, entry.pod)
        elif isinstance(entry, log.Doubt):
            self.of(entry.group.totals).doubts[entry.text] = None
        elif isinstance(entry, log.Note):
            self.of(entry.group.totals).notes[entry.text] = None
        elif isinstance(entry, log.Impaired):
            self.of(entry.group.totals).impairments.append(entry.cause)
        elif isinstance(entry, log.NodeStep):
            self.steps.append(replace(entry, at=entry.at - self._since, began=entry.began - self._since))
        elif isinstance(entry, log.NodeProvisioned):
            self.provisioned.append(entry.like)

    def _read_pod_event(self, event: log.PodEvent) -> None:
        workload = self.of(event.group.totals)
        workload.example = workload.example or event.pod
        workload.placed_change += _is_placed(event.new) - _is_placed(event.old)
        self._count_ready(workload, event)
        if isinstance(event, log.Created):
            self._read_creation(workload, event.pod)
        elif isinstance(event, log.Bound):
            workload.last_node = event.pod.node
        elif isinstance(event, log.Deleted) and event.old:
            self._read_deletion(workload, event, event.old)
        elif isinstance(event, log.Released) and event.old:
            self._displace(event.group, event.old).was_released = True
            self._vacate(workload, event.old)

    def _count_ready(self, workload: WorkloadHistory, event: log.PodEvent) -> None:
        lost = event.old if event.old and event.old.healthy else None
        gained = event.new if event.new and event.new.healthy else None
        if not (lost or gained):
            return
        at = event.at - self._since
        if not (lost and gained):
            workload.ready.add(at, 1 if gained else -1)
        before = self._endpoint_sets(lost)
        after = self._endpoint_sets(gained)
        for covered in after - before:
            self.services.setdefault(covered, ServiceHistory()).ready.add(at, +1)
        for covered in before - after:
            service = self.services.setdefault(covered, ServiceHistory())
            service.ready.add(at, -1)
            service.workloads.add(workload.totals)

    def _endpoint_sets(self, pod: Pod | None) -> set[Covered]:
        if pod is None:
            return set()
        return {covered for covered in self._cluster.covering(pod) if covered.services}

    def _read_creation(self, workload: WorkloadHistory, pod: Pod) -> None:
        workload.created.append(pod.uid)
        if not workload.unreplaced:
            return
        namesakes = (displaced for displaced in workload.unreplaced if displaced.pod.name == pod.name)
        has_identity = not pod.name.endswith(pod.uid)
        origin = next(namesakes, workload.unreplaced[0]) if has_identity else workload.unreplaced[0]
        workload.unreplaced.remove(origin)
        origin.successor = pod.uid
        self.displaced[pod.uid] = origin

    def _read_deletion(self, workload: WorkloadHistory, event: log.Deleted, pod: Pod) -> None:
        if event.preempted_by:
            self.preempted.append(pod)
        if event.is_disruption and not event.group.belongs_to_nodes:
            displaced = self._displace(event.group, pod)
            workload.evictions += 1
            if event.preempted_by:
                origin = self.displaced.get(event.preempted_by.uid)
                displaced.preempted_by = origin.pod if origin else event.preempted_by
        if not is_released(pod):
            self._vacate(workload, pod)

    def _vacate(self, workload: WorkloadHistory, pod: Pod) -> None:
        """The next pod that its workload makes is the successor."""
        if displaced := self.displaced.get(pod.uid):
            displaced.successor = ""
            displaced.stuck = None
            workload.unreplaced.append(displaced)
