"""Pods, nodes and namespaces, cut down to the fields that decisions read."""

from msgspec import Struct

from extender.model.selectors import EVERYTHING, Labels, Selector
from extender.model.terms import Term

DEFAULT_SCHEDULER = "default-scheduler"


class Taint(Struct, frozen=True, gc=False):
    key: str = ""
    value: str = ""
    effect: str = ""


class Toleration(Struct, frozen=True, gc=False):
    key: str | None = None
    operator: str | None = None
    value: str | None = None
    effect: str | None = None


class NodeSelectorTerm(Struct, frozen=True, gc=False):
    labels: Selector
    fields: Selector


class NodeConstraints(Struct, frozen=True, cache_hash=True, gc=False):
    """What a pod asks of a node itself. kube-scheduler enforces these; we only avoid such nodes."""

    node_selector: Selector = EVERYTHING
    node_affinity: tuple[NodeSelectorTerm, ...] | None = None
    tolerations: tuple[Toleration, ...] = ()


class Pod(Struct, frozen=True, gc=False):
    uid: str
    namespace: str
    name: str
    labels: Labels
    node: str = ""
    terms: tuple[Term, ...] = ()
    constraints: NodeConstraints = NodeConstraints()
    priority: int = 0
    scheduler: str = DEFAULT_SCHEDULER
    controller: str = ""  # Kind/name
    deletion_timestamp: str = ""
    finished: bool = False
    problems: tuple[str, ...] = ()  # What could not be read, each with its field.
    # The rest is kept only while the pod has no node.
    version: int = 0
    nominated: str = ""
    may_preempt: bool = True
    unschedulable: str = ""  # The message of its PodScheduled condition.

    def same_rules(self, other: "Pod") -> bool:
        """Whether the rules see no difference between two versions, wherever they stand."""
        return (
            self.labels == other.labels
            and self.terms == other.terms
            and self.deletion_timestamp == other.deletion_timestamp
            and self.problems == other.problems
        )

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


class Node(Struct, frozen=True, gc=False):
    name: str
    labels: Labels
    taints: tuple[Taint, ...] = ()
    cordoned: bool = False
    allocatable: int = 0  # A checksum: a node whose size changes is worth nominating again.
    problems: tuple[str, ...] = ()


class Namespace(Struct, frozen=True, gc=False):
    name: str
    labels: Labels
    problems: tuple[str, ...] = ()


class Budget(Struct, frozen=True, gc=False):
    """A PodDisruptionBudget."""

    namespace: str
    selector: Selector | None
    disruptions_allowed: int

    def covers(self, pod: Pod) -> bool:
        selector = self.selector
        return pod.namespace == self.namespace and selector is not None and selector.matches(pod.labels)
