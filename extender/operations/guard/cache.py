"""The guard's cache. It cuts out one workload's part, so that an answer's cost is not the cluster's."""

from collections import Counter
from itertools import islice
from typing import Any

from cachetools import TTLCache
from msgspec.structs import replace

from extender.cache.cluster import Cache, Listener
from extender.cache.label_index import Uids, enter, leave
from extender.cache.objects import Key, Named
from extender.cache.selection_index import SelectionIndex
from extender.model import workloads
from extender.model.budgets import BUDGET, Budget
from extender.model.guard import NodeClaim
from extender.model.moves import GUARD
from extender.model.objects import Namespace, Node, Pod
from extender.model.storage import CLAIM
from extender.model.terms import Selection
from extender.model.workloads import Workload, WorkloadKey, key_of_workload, replica_set_key
from extender.simulator.mover.guard import SETTLES_IN

RESOURCES = (
    "namespaces",
    "nodes",
    "pods",
    "deployments",
    "replicasets",
    "statefulsets",
    "poddisruptionbudgets",
    "persistentvolumeclaims",
)
_TRUSTED_KINDS = ("Deployment", "StatefulSet")
_MOST_WORKLOADS = 100_000


def _selection(budget: Budget) -> Selection:
    return Selection(budget.selector, frozenset({budget.namespace}))


def _slimmed(workload: Workload) -> Workload:
    """A template is only read to learn which claims its pods write."""
    template = workload.template if b"persistentVolumeClaim" in workload.template else b""
    return replace(workload, template=template, document=b"")


class GuardCache(Cache, Listener):
    def __init__(self) -> None:
        super().__init__()
        self.listener = self
        self.released: set[str] = set()  # The UIDs of the pods that the guard has released.
        self.changes = Counter[WorkloadKey]()  # How often each workload's pods have changed.
        self.lost_a_pod_at: TTLCache[WorkloadKey, int] = TTLCache(_MOST_WORKLOADS, SETTLES_IN)
        self.node_ends_at: dict[str, int] = {}
        self._by_workload: dict[WorkloadKey, Uids] = {}
        self._namespaces_with: dict[tuple[str, str], Uids] = {}  # By a workload's kind and name.
        self._budgets = SelectionIndex[Key]()

    def put_node(self, node: Node) -> bool:
        return super().put_node(replace(node, images=()))

    def put_object(self, kind: str, key: Key, new: Named | None) -> bool:
        old = self.objects.of(kind).get(key)
        if isinstance(old, Budget):
            self._budgets.remove(key)
        if isinstance(new, Budget):
            self._budgets.add(key, _selection(new))
        if isinstance(old, NodeClaim):
            self.node_ends_at.pop(old.node, None)
        if isinstance(new, NodeClaim):
            self.node_ends_at[new.node] = new.ends_at
        if kind in _TRUSTED_KINDS and (old or new):
            namespace, name = key
            post = enter if new else leave
            post(self._namespaces_with, (kind, name), namespace)
        return super().put_object(kind, key, _slimmed(new) if isinstance(new, Workload) else new)

    def pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if new:
            key = key_of_workload(new)
            enter(self._by_workload, key, new.uid)
            self.changes[key] += 1
            release = new.annotations.release
            if workloads.is_released(new) and release and release.by == GUARD and not new.deletion_timestamp:
                self.released.add(new.uid)
            else:
                self.released.discard(new.uid)
        if old is None:
            return
        key = key_of_workload(old)
        if new and key_of_workload(new) == key and not new.deletion_timestamp:
            return
        self.changes[key] += 1
        self.lost_a_pod_at[key] = self.objects.taken_at
        if new is None:
            self.released.discard(old.uid)
        if new is None or key_of_workload(new) != key:
            leave(self._by_workload, key, old.uid)
        if key not in self._by_workload:
            del self.changes[key]

    status_changed = pod_changed

    def siblings(self, pod: Pod) -> list[Pod]:
        return self.known(self._by_workload[key_of_workload(pod)])

    def _copy(self, part: Cache, kind: str, key: Key) -> None:
        value: Any = self.objects.of(kind).get(key)
        if value:
            part.put_object(kind, key, value)
        if why := self.objects.unreadable.get((kind, key)):
            part.objects.unreadable[kind, key] = why

    def _copy_namesakes(self, part: Cache, pod: Pod) -> None:
        """Two of each kind are enough to show that a name in --trust is ambiguous."""
        _, _, name = workloads.workload_of(pod).partition("/")
        for kind in _TRUSTED_KINDS:
            for namespace in (pod.namespace, *islice(self._namespaces_with.get((kind, name), ()), 2)):
                self._copy(part, kind, (namespace, name))

    def part_for(self, pod: Pod) -> Cache:
        """Its workload, its budgets, and the other pods that those count."""
        part = Cache()
        part.policy = self.policy
        part.objects.taken_at = self.objects.taken_at
        part.put_namespace(Namespace(pod.namespace, self.namespace_labels(pod.namespace)))
        pods = {other.uid: other for other in self.siblings(pod)}
        for key in self._budgets.candidates(pod):
            selection = _selection(self.objects.of(BUDGET)[key])
            if self.selects(selection, pod):
                self._copy(part, BUDGET, key)
                pods.update((other.uid, other) for other in self.selected(selection))
        for name in {other.node for other in pods.values()} & self.topology.nodes.keys():
            part.put_node(replace(self.topology.nodes[name], labels={}))
        for other in pods.values():
            part.put_pod(replace(other, terms=()) if other.terms else other)
        owners = {owner(other) for other in pods.values() for owner in (key_of_workload, replica_set_key)}
        for kind, namespace, name in map(workloads.Target.of, owners):
            self._copy(part, kind, (namespace, name))
        for name in pod.claims:
            self._copy(part, CLAIM, (pod.namespace, name))
        self._copy_namesakes(part, pod)
        return part
