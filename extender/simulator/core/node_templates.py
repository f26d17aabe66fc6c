"""What a node pool makes its new nodes from."""

import re
from collections.abc import Hashable, Mapping

from msgspec import Struct, field
from msgspec.structs import replace

from extender.model.objects import HOSTNAME, ZONE, Node, Pod, Taint
from extender.model.selectors import Selector
from extender.simulator.core.cluster import Cluster

POOL_LABELS = (
    "eks.amazonaws.com/nodegroup",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "karpenter.sh/nodepool",
    "alpha.eksctl.io/nodegroup-name",
    "kops.k8s.io/instancegroup",
    "doks.digitalocean.com/node-pool",
    "nodepool",
    "pool",
)
# Labels that a kubelet, a cloud or a CSI driver sets on each node. Nobody put them there by hand.
_MANAGED_LABEL = re.compile(
    r"(kubernetes\.io|k8s\.io|amazonaws\.com|\.aws|google\.com|gke\.io|azure\.com)/|^karpenter"
)
# Tools put such taints on a node that they are about to empty, and an interrupted upgrade leaves them there.
_DRAINING = re.compile(
    "drain|upgrad|cordon|unschedulable|maintenance|reboot|ToBeDeleted|DeletionCandidate|disrupt|termination",
    re.IGNORECASE,
)


def pool_label(node: Node) -> str:
    """The key of the label that names its pool, or nothing."""
    return next((key for key in POOL_LABELS if key in node.labels), "")


def pool_of(node: Node) -> str:
    """Nothing for a node that has no pool's label."""
    key = pool_label(node)
    return f"{key}={node.labels[key]}" if key else ""


def is_left_by_a_drain(taint: Taint) -> bool:
    return bool(_DRAINING.search(f"{taint.key} {taint.value}"))


def is_from_node_condition(taint: Taint) -> bool:
    return taint.key.startswith(("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/"))


class NodeEdit(Struct, frozen=True):
    """How new nodes differ from the old."""

    allocatable: Mapping[str, int] = field(default_factory=dict)
    labels: Mapping[str, str | None] = field(default_factory=dict)  # None takes the label away.


class NodeTemplate(Struct, frozen=True):
    like: Node
    daemons: tuple[Pod, ...] = ()  # What runs there because it is that node, and no known DaemonSet makes.
    doubtful_labels: frozenset[str] = frozenset()  # Only some nodes of its pool have these.

    @property
    def zone(self) -> str | None:
        return self.like.labels.get(ZONE)

    def node(self, name: str) -> Node:
        """Every label that holds the old name gets the new one, so no local volume can be reached."""
        like = self.like
        if name == like.name:
            return like
        own_names = (like.name, like.labels.get(HOSTNAME))
        labels = {key: name if value in own_names else value for key, value in like.labels.items()}
        for key in (ZONE, *POOL_LABELS):
            if key in like.labels:
                labels[key] = like.labels[key]
        return replace(like, name=name, labels=labels)

    def edited(self, edit: NodeEdit) -> "NodeTemplate":
        if not (edit.allocatable or edit.labels):
            return self
        merged = {**self.like.labels, **edit.labels}
        labels = {key: value for key, value in merged.items() if value is not None}
        allocatable = {**(self.like.allocatable or {}), **edit.allocatable} or None
        like = replace(self.like, labels=labels, allocatable=allocatable)
        return NodeTemplate(like, self.daemons, self.doubtful_labels.difference(edit.labels))

    def __str__(self) -> str:
        if self.zone:
            return f"like {self.like.name} in zone {self.zone}"
        return f"like {self.like.name}"


class NodeTemplates:
    """Each is made from the nodes as they were when this was made."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._nodes = dict(cluster.nodes)
        self._pools: dict[tuple[str, str], tuple[set[tuple[str, str]], set[Taint]]] = {}
        self._distinct: dict[Selector, list[NodeTemplate]] = {}

    def _shared_in_pool(self, key: str, pool: str) -> tuple[set[tuple[str, str]], set[Taint]]:
        """The labels and the taints that every node of the pool has."""
        if (key, pool) not in self._pools:
            members = [node for node in self._nodes.values() if node.labels.get(key) == pool]
            labels = set.intersection(*(set(node.labels.items()) for node in members))
            taints = set.intersection(*(set(node.taints) for node in members))
            self._pools[key, pool] = labels, taints
        return self._pools[key, pool]

    def _daemons(self, name: str) -> tuple[Pod, ...]:
        cluster = self._cluster
        daemons = []
        for pod in sorted(cluster.cache.on_node(name), key=str):
            group = cluster.group_of(pod)
            if group.belongs_to_nodes and not (group.built_in and cluster.workload(group.key)):
                daemons.append(pod)
        return tuple(daemons)

    def of(self, name: str) -> NodeTemplate:
        node = self._nodes.get(name) or self._cluster.nodes[name]
        taints = [
            taint for taint in node.taints if not (is_left_by_a_drain(taint) or is_from_node_condition(taint))
        ]
        doubtful = set()
        key = pool_label(node)
        if key and name in self._nodes:
            shared_labels, shared_taints = self._shared_in_pool(key, node.labels[key])
            taints = [taint for taint in taints if taint in shared_taints]
            for label, value in node.labels.items() - shared_labels:
                if value != name and not _MANAGED_LABEL.search(label):
                    doubtful.add(label)
        like = Node(name, node.labels, tuple(taints), allocatable=node.allocatable)
        return NodeTemplate(like, self._daemons(name), frozenset(doubtful))

    def distinct(self, selector: Selector) -> list[NodeTemplate]:
        """One for each zone, size and set of labels."""
        if selector not in self._distinct:
            self._distinct[selector] = [self.of(name) for name in self._distinct_names(selector)]
        return self._distinct[selector]

    def _distinct_names(self, selector: Selector) -> list[str]:
        topology = self._cluster.cache.topology
        shared_keys = [
            key for key in topology.label_keys() if len(topology.domains(key)) < len(topology.domain_of(key))
        ]
        found: dict[Hashable, str] = {}
        for name, node in sorted(self._nodes.items()):
            if not selector.matches(node.labels):
                continue
            labels = tuple(map(node.labels.get, (ZONE, *shared_keys)))
            keys = frozenset(key for key, value in node.labels.items() if value != name)
            taints = frozenset(taint for taint in node.taints if not is_from_node_condition(taint))
            size = frozenset((node.allocatable or {}).items())
            found.setdefault((labels, keys, taints, size), name)
        return list(found.values())
