"""kube-scheduler's own filters that need no arithmetic, so that we never suggest a node in vain."""

from collections.abc import Iterable

from extender.cache.topology import Topology
from extender.model.objects import Node, NodeConstraints, Taint, Toleration

_CORDON = Taint("node.kubernetes.io/unschedulable", effect="NoSchedule")


def _tolerates(toleration: Toleration, taint: Taint) -> bool:
    if (toleration.effect or taint.effect) != taint.effect or (toleration.key or taint.key) != taint.key:
        return False
    # An operator that is newer than this code gets the benefit of the doubt.
    return (toleration.operator or "Equal") != "Equal" or (toleration.value or "") == taint.value


def ruled_out(constraints: NodeConstraints, node: Node) -> str:
    """Why the node is out, or "" when it is not."""

    def tolerated(taint: Taint) -> bool:
        return any(_tolerates(toleration, taint) for toleration in constraints.tolerations)

    if node.cordoned and not tolerated(_CORDON):
        return "node(s) were unschedulable (cordoned)"
    for taint in node.taints:
        if taint.effect in ("NoSchedule", "NoExecute") and not tolerated(taint):
            return f"node(s) had untolerated taint {{{taint.key}: {taint.value}}}"
    if not constraints.node_selector.matches(node.labels):
        return "node(s) didn't match the pod's nodeSelector"
    if constraints.node_affinity is not None and not any(
        term.labels.matches(node.labels) and term.fields.matches({"metadata.name": node.name})
        for term in constraints.node_affinity
    ):
        return "node(s) didn't match the pod's node affinity"
    return ""


def eligible(constraints: NodeConstraints, topology: Topology) -> Iterable[str]:
    return (name for name, node in topology.nodes.items() if not ruled_out(constraints, node))
