"""Where a DaemonSet's pods go."""

from msgspec.structs import replace

from extender.engine.fit import nodes
from extender.model.needs import NodeConstraints, Toleration
from extender.model.objects import Node, Pod
from extender.model.selectors import EVERYTHING, NodeSelectorTerm, Selector

_OF_A_LOST_NODE = ("not-ready", "unreachable")
_OF_A_LIVE_NODE = ("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable", "network-unavailable")
_TOLERATIONS = (
    *(Toleration(f"node.kubernetes.io/{key}", "Exists", effect="NoExecute") for key in _OF_A_LOST_NODE),
    *(Toleration(f"node.kubernetes.io/{key}", "Exists", effect="NoSchedule") for key in _OF_A_LIVE_NODE),
)


def _tolerant(pod: Pod) -> NodeConstraints:
    return replace(pod.constraints, tolerations=pod.constraints.tolerations + _TOLERATIONS)


def runs_on(pod: Pod, node: Node) -> bool:
    """`pod` is the template's."""
    return pod.node in ("", node.name) and not nodes.failed_filter(_tolerant(pod), node)


def pinned(pod: Pod, node: str) -> Pod:
    only = NodeSelectorTerm(EVERYTHING, Selector.equal_to({"metadata.name": node}))
    return replace(pod, node="", constraints=replace(_tolerant(pod), node_affinity=(only,)))


def node_of(pod: Pod) -> str:
    """The node that a daemon is on, or waits for."""
    named = (each for term in pod.constraints.node_affinity or () for each in term.fields.requirements)
    return pod.node or next((name for requirement in named for name in requirement.values), "")
