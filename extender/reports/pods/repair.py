"""What `repair` plans, or has done."""

from msgspec import field

from extender.planning.repair import RepairPlan
from extender.reports.shapes import PodRef, Shape


class MoveReport(Shape):
    pod: PodRef
    origin: str = field(name="from")
    to: str  # Once the pod is evicted: where its replacement really is, or "" if it has no node.
    mends: list[str]


class UnmendableReport(Shape):
    pod: PodRef
    reason: str
    rules: list[str]


class Repair(Shape):
    moves: list[MoveReport]
    unmendable: list[UnmendableReport]
    applied: bool = False
    stopped: str = ""

    @classmethod
    def of(cls, plan: RepairPlan) -> "Repair":
        moves = [MoveReport(PodRef.of(move.pod), move.pod.node, move.to, move.mends) for move in plan.moves]
        stuck = [UnmendableReport(PodRef.of(pod), why, rules) for pod, why, rules in plan.unmendable.values()]
        return cls(moves, stuck)
