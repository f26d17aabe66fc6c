"""How each provider replaces nodes. The rows are read from the providers' documentation; none was run."""

from enum import StrEnum, auto
from typing import NamedTuple

from extender.engine.fit.nodes import CORDON
from extender.model.objects import Node, Taint


class NodeOrder(StrEnum):
    NAME = auto()
    ZONE = auto()
    RANDOM = auto()


class NewNodes(StrEnum):
    AHEAD = auto()  # Each old node has a successor, and `surge` of those come before their turn.
    REIMAGED = auto()  # Old nodes come back empty. The surge nodes are drained and deleted at the end.
    WHERE_NEEDED = auto()  # A node gets a successor first, if its pods fit nowhere else.
    REBOOTED = auto()


class Provider(NamedTuple):
    name: str
    pool_label: str = ""  # A node that has it belongs to this provider.
    order: NodeOrder = NodeOrder.NAME
    new_nodes: NewNodes = NewNodes.AHEAD
    surge: int = 1
    surge_for_each_zone: int = 0  # If set, it takes the place of `surge`.
    parallel: int | str | None = 1  # A count or a share of the pool. None: as many as the surge.
    taint: Taint = CORDON
    cordons_all_first: bool = False
    waits_for_new_nodes: bool = True  # Before it drains the next.
    pause: float = 0  # After each drain.
    asks_again_after: float = 5  # A refused eviction. Karpenter backs off, and its longest wait is played.
    drain_timeout: float | None = None
    deletes_at_timeout: bool = False  # Otherwise the upgrade fails.
    skips_protected_nodes: bool = False  # Those with a budget that allows nothing, or do-not-disrupt.
    leaves_tolerating_pods: bool = False  # A pod that tolerates its taint dies with the node.
    leaves_balancers_first: bool = False  # It takes the node out of load balancers before it drains it.


GENERIC = Provider("generic")
PROVIDERS = {
    provider.name: provider
    for provider in (
        Provider(
            "eks",
            "eks.amazonaws.com/nodegroup",
            NodeOrder.RANDOM,
            surge_for_each_zone=2,
            cordons_all_first=True,
            waits_for_new_nodes=False,
            pause=60,
            drain_timeout=15 * 60,
        ),
        Provider(
            "gke",
            "cloud.google.com/gke-nodepool",
            NodeOrder.ZONE,
            parallel=None,
            drain_timeout=60 * 60,
            deletes_at_timeout=True,
        ),
        Provider(
            "aks",
            "kubernetes.azure.com/agentpool",
            new_nodes=NewNodes.REIMAGED,
            parallel=None,
            drain_timeout=30 * 60,
        ),
        Provider(
            "karpenter",
            "karpenter.sh/nodepool",
            new_nodes=NewNodes.WHERE_NEEDED,
            surge=0,
            parallel="10%",
            asks_again_after=10,
            taint=Taint("karpenter.sh/disrupted", effect="NoSchedule"),
            deletes_at_timeout=True,
            skips_protected_nodes=True,
            leaves_tolerating_pods=True,
            leaves_balancers_first=True,
        ),
        Provider("kured", new_nodes=NewNodes.REBOOTED, surge=0),
        GENERIC,
    )
}


def provider_of(node: Node) -> Provider:
    """Karpenter's nodes can carry their cloud's pool label too, so its own is looked for first."""
    for provider in (PROVIDERS["karpenter"], *PROVIDERS.values()):
        if provider.pool_label and provider.pool_label in node.labels:
            return provider
    return GENERIC
