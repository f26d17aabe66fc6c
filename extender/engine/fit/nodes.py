"""Cordons, taints, nodeSelector and node affinity."""

from collections.abc import Iterator

from extender.cache.topology import Topology
from extender.engine.fit.failed_filter import FailedFilter
from extender.model.needs import NodeConstraints, Toleration
from extender.model.objects import Node, Taint

CORDON = Taint("node.kubernetes.io/unschedulable", effect="NoSchedule")
STATIC = ("cordon", "taints", "nodeAffinity")
_HARD = ("NoSchedule", "NoExecute")
_NODE_AFFINITY = ("node(s) didn't match Pod's node affinity/selector",)


def tolerates(toleration: Toleration, taint: Taint) -> bool:
    if toleration.effect and toleration.effect != taint.effect:
        return False
    if toleration.key and toleration.key != taint.key:
        return False
    operator = toleration.operator or "Equal"
    value = toleration.value or ""
    if operator not in ("Gt", "Lt"):
        return operator == "Exists" or (operator == "Equal" and value == taint.value)
    try:
        difference = int(taint.value) - int(value)
    except ValueError:
        return False
    return difference > 0 if operator == "Gt" else difference < 0


def tolerated(constraints: NodeConstraints, taint: Taint) -> bool:
    return any(tolerates(toleration, taint) for toleration in constraints.tolerations)


def untolerated(constraints: NodeConstraints, node: Node, effects: tuple[str, ...] = _HARD) -> list[Taint]:
    return [taint for taint in node.taints if taint.effect in effects and not tolerated(constraints, taint)]


def tainted_against(constraints: NodeConstraints, topology: Topology) -> frozenset[str]:
    """The nodes whose taints keep the pod off. Nodes with the same taints are judged together."""
    if not topology.tainted:
        return frozenset()
    key = "tainted against", constraints.tolerations
    if key not in topology.by_taints:
        closed: set[str] = set()
        for names in topology.tainted.values():
            example = topology.nodes[next(iter(names))]
            if untolerated(constraints, example):
                closed |= names
        topology.by_taints[key] = frozenset(closed)
    found: frozenset[str] = topology.by_taints[key]
    return found


def matches(constraints: NodeConstraints, node: Node) -> bool:
    selector = constraints.node_selector
    if selector.requirements and not selector.matches(node.labels):
        return False
    terms = constraints.node_affinity
    return terms is None or any(term.matches(node.name, node.labels) for term in terms)


def admitted(constraints: NodeConstraints, topology: Topology, keys: tuple[str, ...] = ()) -> list[list[str]]:
    """The nodes that match the selectors, grouped by their values for these keys."""

    def group_of(node: Node) -> tuple[str | None, ...] | None:
        if not matches(constraints, node):
            return None
        return tuple(map(node.labels.get, keys))

    return topology.grouped((constraints.node_selector, constraints.node_affinity, keys), group_of)


def preference(constraints: NodeConstraints, node: Node) -> int:
    """The weights of the preferred node affinity terms that the node meets."""
    return sum(weight for weight, term in constraints.preferences if term.matches(node.name, node.labels))


def _wanted(constraints: NodeConstraints, node: Node) -> str:
    if not constraints.node_selector.matches(node.labels):
        return f"the nodeSelector asks for {constraints.node_selector}"
    return f"the node affinity asks for {' or '.join(map(str, constraints.node_affinity or ['no node']))}"


def closed_to(constraints: NodeConstraints, node: Node) -> FailedFilter | None:
    """By its cordon or its taints."""
    if node.cordoned and not tolerated(constraints, CORDON):
        return FailedFilter("cordon", ("node(s) were unschedulable",), lambda: "cordoned")
    taints = untolerated(constraints, node) if node.taints else []
    if taints:
        return FailedFilter("taints", ("node(s) had untolerated taint(s)",), lambda: f"tainted {taints[0]}")
    return None


def failed_filter(constraints: NodeConstraints, node: Node) -> FailedFilter | None:
    if (node.cordoned or node.taints) and (closed := closed_to(constraints, node)):
        return closed
    if not matches(constraints, node):
        return FailedFilter("nodeAffinity", _NODE_AFFINITY, lambda: _wanted(constraints, node))
    return None


def eligible(constraints: NodeConstraints, topology: Topology) -> Iterator[str]:
    return (name for name, node in topology.nodes.items() if not failed_filter(constraints, node))
