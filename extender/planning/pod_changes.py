"""The changes that `explain` offers for one pod: to its spec, to a node, or to the pods around it."""

from dataclasses import dataclass

from msgspec.structs import replace

from extender.model.needs import Spread, Toleration
from extender.model.objects import Pod, Taint
from extender.model.quantities import Amounts, in_words
from extender.model.selectors import EVERYTHING, Selector
from extender.model.terms import Term
from extender.model.words import some
from extender.planning.changes import Change
from extender.simulator.actions import writes
from extender.simulator.actions.writes import Write
from extender.simulator.play import Play


@dataclass(frozen=True)
class PodChange(Change):
    def make(self, play: Play, pod: Pod) -> Pod:
        """Makes the change in the play, and returns the pod as it then is."""
        if self.write:
            self.write.perform(play)
        return pod


@dataclass(frozen=True)
class Uncordon(PodChange):
    node: str

    def __str__(self) -> str:
        return f"uncordon {self.node}"

    @property
    def write(self) -> Write:
        return writes.UncordonNode(self.node)


@dataclass(frozen=True)
class RemoveTaints(PodChange):
    node: str
    taints: tuple[Taint, ...]

    def __str__(self) -> str:
        return f"remove the taint {some(self.taints)}, if a drain or an upgrade left it"

    @property
    def write(self) -> Write:
        return writes.UntaintNode(self.node, self.taints)


@dataclass(frozen=True)
class MoveAway(PodChange):
    others: tuple[Pod, ...]

    def __str__(self) -> str:
        return f"move or remove {some(self.others)}"

    def make(self, play: Play, pod: Pod) -> Pod:
        for other in self.others:
            play.cluster.remove_pod(other)
        return pod


@dataclass(frozen=True)
class BringPartner(PodChange):
    partner: Pod
    node: str

    def __str__(self) -> str:
        return f"run {self.partner} on {self.node}"

    def make(self, play: Play, pod: Pod) -> Pod:
        play.cluster.put_pod(replace(self.partner, node=self.node))
        return pod


@dataclass(frozen=True)
class Tolerate(PodChange):
    taints: tuple[Taint, ...]

    def __str__(self) -> str:
        return f"tolerate {some(self.taints)}"

    def make(self, play: Play, pod: Pod) -> Pod:
        added = tuple(Toleration(taint.key, "Equal", taint.value, taint.effect) for taint in self.taints)
        return replace(
            pod, constraints=replace(pod.constraints, tolerations=pod.constraints.tolerations + added)
        )


@dataclass(frozen=True)
class DropNodeSelector(PodChange):
    selector: Selector

    def __str__(self) -> str:
        return f"drop the nodeSelector {self.selector}"

    def make(self, play: Play, pod: Pod) -> Pod:
        return replace(pod, constraints=replace(pod.constraints, node_selector=EVERYTHING))


@dataclass(frozen=True)
class DropNodeAffinity(PodChange):
    def __str__(self) -> str:
        return "drop the required node affinity"

    def make(self, play: Play, pod: Pod) -> Pod:
        return replace(pod, constraints=replace(pod.constraints, node_affinity=None))


@dataclass(frozen=True)
class LowerRequests(PodChange):
    amounts: Amounts

    def __str__(self) -> str:
        wanted = (f"{name} request to {in_words(name, amount)}" for name, amount in self.amounts)
        return f"lower the {' and '.join(wanted)}"

    def make(self, play: Play, pod: Pod) -> Pod:
        requests = dict(pod.needs.requests) | dict(self.amounts)
        return replace(pod, needs=replace(pod.needs, requests=tuple(requests.items())))


@dataclass(frozen=True)
class RaiseMaxSkew(PodChange):
    constraint: Spread
    max_skew: int

    def __str__(self) -> str:
        return f"raise maxSkew by {self.constraint.topology_key} to {self.max_skew}"

    def make(self, play: Play, pod: Pod) -> Pod:
        looser = replace(self.constraint, max_skew=self.max_skew)
        spread = tuple(
            looser if constraint == self.constraint else constraint for constraint in pod.needs.spread
        )
        return replace(pod, needs=replace(pod.needs, spread=spread))


@dataclass(frozen=True)
class MakePreferred(PodChange):
    term: Term

    def __str__(self) -> str:
        return f"make its {self.term} preferred"

    def make(self, play: Play, pod: Pod) -> Pod:
        return replace(pod, terms=tuple(term for term in pod.terms if term != self.term))
