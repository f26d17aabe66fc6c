"""The objects that a run reads and writes. Every change is made in a fork, and taken back with it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

from extender.cache.cluster import Cache
from extender.cache.objects import Key, Named
from extender.model.admission import QUOTA
from extender.model.budgets import BUDGET, Budget
from extender.model.kinds import CONTROLLER_KINDS
from extender.model.objects import Node, Pod
from extender.model.workloads import HASH_LABELS, Workload, WorkloadKey
from extender.simulator.groups import Group, NamespaceTotals
from extender.simulator.owners import Behaviour, Owners
from extender.simulator.quota import Usage


class Cluster:
    """The cache must not be changed by anyone else while this is in use."""

    def __init__(self, cache: Cache, owners: Owners) -> None:
        self.cache = cache
        self.nodes = cache.topology.nodes
        self.node_changes = 0  # It only grows, so it tells whether anything was worked out before a change.
        self._owners = owners
        self._namespaces: dict[str, NamespaceTotals] = {}
        self._by_namespace: dict[str, dict[str, dict[str, Any]]] = {}
        self._written: dict[WorkloadKey, Workload] = {}
        self._implied: dict[WorkloadKey, Workload] = {}
        self._undo: list[Callable[[], object]] = []
        self._forked_pods: dict[str, Pod | None] = {}

    @contextmanager
    def fork(self) -> Iterator[None]:
        outer = self._undo, self._forked_pods
        self._undo, self._forked_pods = [], {}
        try:
            yield
        finally:
            # New pods go first, as one may have the name of a pod that comes back.
            for uid, pod in sorted(self._forked_pods.items(), key=lambda each: each[1] is not None):
                self._swap(uid, pod)
            for undo in reversed(self._undo):
                undo()
            self._undo, self._forked_pods = outer
            self.node_changes += 1

    def namespace(self, name: str) -> NamespaceTotals:
        """Counted on first use, which is before any of its pods is changed."""
        if name not in self._namespaces:
            totals = self._namespaces[name] = NamespaceTotals(name, self._owners)
            for budget in self.objects(BUDGET, name).values():
                self._attach(budget, totals)
            quotas = list(self.objects(QUOTA, name).values())
            totals.usages = [Usage(quota) for quota in quotas]
            for pod in self.cache.known(self.cache.labels.by_namespace.get(name, ())):
                totals.count(pod, +1).originals.append(pod)
            for usage, quota in zip(totals.usages, quotas, strict=True):
                usage.trust(quota)
        return self._namespaces[name]

    def group_of(self, pod: Pod) -> Group:
        return self.namespace(pod.namespace).group_of(pod)

    def group_for(self, workload: Workload) -> Group:
        namespace, controller = workload.key
        shown_as = workload.owner if workload.owner.partition("/")[0] in HASH_LABELS else controller
        return self.namespace(namespace).group(controller, shown_as)

    def put_pod(self, pod: Pod) -> Pod | None:
        """Returns the version that it replaces."""
        old = self._swap(pod.uid, pod)
        self._forked_pods.setdefault(pod.uid, old)
        return old

    def remove_pod(self, pod: Pod) -> None:
        self._forked_pods.setdefault(pod.uid, self._swap(pod.uid, None))

    def _swap(self, uid: str, new: Pod | None) -> Pod | None:
        if (pod := new or self.cache.pods.get(uid)) is None:
            return None
        totals = self.namespace(pod.namespace)
        old = self.cache.swap(uid, new)
        if old:
            totals.count(old, -1)
        if new:
            totals.count(new, +1)
        return old

    def put_node(self, node: Node) -> None:
        self._remember_node(node.name)
        self.cache.put_node(node)

    def remove_node(self, name: str) -> None:
        self._remember_node(name)
        self.cache.remove_node(name)

    def _remember_node(self, name: str) -> None:
        self.node_changes += 1
        if old := self.nodes.get(name):
            self._undo.append(partial(self.cache.put_node, old))
        else:
            self._undo.append(partial(self.cache.remove_node, name))

    def objects(self, kind: str, namespace: str) -> Mapping[str, Any]:
        """By name."""
        if kind not in self._by_namespace:
            by_namespace = self._by_namespace[kind] = {}
            for (where, name), value in sorted(self.cache.objects.of(kind).items()):
                by_namespace.setdefault(where, {})[name] = value
        return self._by_namespace[kind].get(namespace, {})

    def put_object(self, kind: str, key: Key, new: Named | None) -> None:
        """A kind that the input lacks stays unknown, except for budgets."""
        if self.cache.objects.knows(kind) or kind == BUDGET:
            self._undo.append(partial(self._swap_object, kind, key, self._swap_object(kind, key, new)))

    def _swap_object(self, kind: str, key: Key, new: Any) -> Any:
        namespace, name = key
        if kind == BUDGET:
            totals = self.namespace(namespace)
            old = self.objects(BUDGET, namespace).get(name)
            if old and old.selector is not None:
                del totals.covered[old.selector].budgets[name]
            if new:
                self._attach(new, totals)
        else:
            old = self.cache.objects.swap(kind, key, new)
        if kind in self._by_namespace:
            named = self._by_namespace[kind].setdefault(namespace, {})
            named.pop(name, None)
            if new:
                named[name] = new
        return old

    @staticmethod
    def _attach(budget: Budget, totals: NamespaceTotals) -> None:
        if budget.selector is not None:
            totals.cover(budget.selector).budgets[budget.name] = budget

    def put_workload(self, workload: Workload) -> None:
        if old := self._written.get(workload.key):
            self._undo.append(partial(self._written.__setitem__, workload.key, old))
        else:
            self._undo.append(partial(self._written.pop, workload.key))
        self._written[workload.key] = workload

    def workload(self, key: WorkloadKey) -> Workload | None:
        """One that is in the input, or that a run has written."""
        kind, _, name = key[1].partition("/")
        if key in self._written:
            return self._written[key]
        return self.cache.objects.of(kind).get((key[0], name)) if kind in CONTROLLER_KINDS else None

    def controller(self, group: Group) -> Workload | None:
        """Where the input lacks its whole kind, it is taken to want the pods that it has."""
        if group.key in self._written or group.built_in:
            if workload := self.workload(group.key):
                return workload
            if self.cache.objects.knows(group.kind) and not group.belongs_to_nodes:
                return None
        if group.owner.behaviour is Behaviour.NEVER:
            return None
        if group.key not in self._implied:
            self._implied[group.key] = Workload(
                group.kind,
                group.key[0],
                group.name,
                replicas=sum(not pod.deletion_timestamp for pod in group.originals),
                owner="" if group.totals.key == group.key else group.totals.key[1],
                ordered=group.built_in and group.kind == "StatefulSet",
            )
        return self._implied[group.key]

    def replica_sets(self, deployment: Workload) -> list[Workload]:
        """The oldest first."""
        namespace, name = deployment.key
        for each in self._replica_sets_by_owner.get(deployment.key, ()):
            self.group_for(each)
        found = filter(None, map(self.controller, self.namespace(namespace).totals(name).groups))
        return sorted(found, key=lambda each: (each.generation, each.name))

    @cached_property
    def _replica_sets_by_owner(self) -> dict[WorkloadKey, list[Workload]]:
        found: dict[WorkloadKey, list[Workload]] = {}
        for each in self.cache.objects.of("ReplicaSet").values():
            found.setdefault((each.namespace, each.owner), []).append(each)
        return found

    def daemon_sets(self) -> list[Workload]:
        live = {each.key: each for each in self.cache.objects.of("DaemonSet").values()}
        written = {key: each for key, each in self._written.items() if each.kind == "DaemonSet"}
        return [each for _, each in sorted((live | written).items())]

    def replicas(self, key: WorkloadKey) -> int:
        """What a workload asks for, as its scale subresource would say."""
        workload = self.workload(key)
        if workload and workload.replicas is not None:
            return workload.replicas
        groups = self.namespace(key[0]).totals(key[1]).groups
        controllers = [(group, self.controller(group)) for group in groups]
        return sum((each.replicas or 0) if each else len(group.originals) for group, each in controllers)

    @cached_property
    def now(self) -> int:
        """The latest time that the pods speak of."""
        return max((max(pod.created, pod.ready_since) for pod in self.cache.pods.values()), default=0)
