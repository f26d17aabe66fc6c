"""What the guard reads on nodes, and on its own webhook."""

from msgspec import Struct

from extender.model.objects import Node

DEFAULT_PATIENCE = 600
OPT_OUT = "affinity-extender/guard"  # A label of a namespace, a workload or a pod.
PATIENCE = "affinity-extender/guard-patience"  # On the guard's webhook configuration: seconds, or 0 in audit.
GUARD_PATH = "/evictions"
NODE_CLAIM = "NodeClaim"
_HANDLER = "aws-node-termination-handler"
# The taints that announce a node's end, each with the seconds of notice.
NOTICES = {f"{_HANDLER}/spot-itn": 120, "cloud.google.com/impending-node-termination": 30}
_DRAINERS_TAINTS = {
    *NOTICES,
    "node.kubernetes.io/unschedulable",
    "ToBeDeletedByClusterAutoscaler",
    "karpenter.sh/disrupted",
    "karpenter.sh/disruption",
    f"{_HANDLER}/asg-lifecycle-termination",
    f"{_HANDLER}/rebalance-recommendation",
    f"{_HANDLER}/scheduled-maintenance",
}


def is_being_drained(node: Node | None) -> bool:
    return node is not None and (node.cordoned or any(taint.key in _DRAINERS_TAINTS for taint in node.taints))


def opts_out(value: object) -> bool:
    return str(value).lower() in ("disabled", "false", "off")


class NodeClaim(Struct, frozen=True, gc=False):
    """Karpenter announces a node's end here, and not on the Node."""

    name: str
    node: str
    ends_at: int  # In seconds since 1970, or 0.
    namespace: str = ""
