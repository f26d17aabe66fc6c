"""The store: the objects that a play reads and writes. Every change is made in a fork, and undone with it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

from extender.cache.cluster import Cache
from extender.cache.objects import Key, Named
from extender.model.admission import QUOTA
from extender.model.budgets import BUDGET
from extender.model.kinds import CONTROLLER_KINDS
from extender.model.objects import Node, Pod
from extender.model.services import API_SERVICE, HTTP_ROUTE, INGRESS, SERVICE, Service, ServiceKey
from extender.model.webhooks import MUTATING, VALIDATING, Webhook
from extender.model.workloads import (
    AUTOSCALER,
    DEPLOYMENT_STRATEGY,
    HASH_LABELS,
    PodAutoscaler,
    Target,
    Workload,
    WorkloadKey,
)
from extender.simulator.core.groups import Covered, Group, NamespaceTotals, Totals
from extender.simulator.core.owners import Behaviour, Owners
from extender.simulator.core.quota import Usage

_NEW = "new-"  # What the UID of every pod that a play makes begins with.


def is_new(uid: str) -> bool:
    """Whether a play has made the pod."""
    return uid.startswith(_NEW)


class Fork:
    is_committed = False  # Its changes then become those of the fork around it.


class Cluster:
    """The cache must not be changed by anyone else while this is in use."""

    def __init__(self, cache: Cache, owners: Owners) -> None:
        self.cache = cache
        self.nodes = cache.topology.nodes
        self.room_changes: list[str] = []  # The name of a node, each time that its room may have changed.
        self._owners = owners
        self._namespaces: dict[str, NamespaceTotals] = {}
        self._by_namespace: dict[str, dict[str, dict[str, Any]]] = {}
        self._written: dict[WorkloadKey, Workload] = {}
        self._written_daemon_sets: set[WorkloadKey] = set()
        self._implied: dict[WorkloadKey, Workload] = {}
        self._undo: list[Callable[[], object]] = []
        self._forked_pods: dict[str, Pod | None] = {}
        self._serial = 0

    @contextmanager
    def fork(self) -> Iterator[Fork]:
        outer_undo = self._undo
        outer_pods = self._forked_pods
        serial = self._serial
        self._undo = []
        self._forked_pods = {}
        fork = Fork()
        try:
            yield fork
        finally:
            if fork.is_committed:
                outer_undo += self._undo
                for uid, pod in self._forked_pods.items():
                    outer_pods.setdefault(uid, pod)
            else:
                self._revert()
                self._serial = serial
            self._undo = outer_undo
            self._forked_pods = outer_pods

    def _revert(self) -> None:
        # New pods go first, as one may have the name of a pod that comes back.
        for uid, pod in self._forked_pods.items():
            if pod is None:
                self._swap(uid, None)
        for uid, pod in self._forked_pods.items():
            if pod is not None:
                self._swap(uid, pod)
        for undo in reversed(self._undo):
            undo()

    def new_uid(self) -> str:
        self._serial += 1
        return f"{_NEW}{self._serial}"

    def namespace(self, name: str) -> NamespaceTotals:
        """Counted on first use, which is before any of its pods is changed."""
        if name not in self._namespaces:
            self._namespaces[name] = self._count_namespace(name)
        return self._namespaces[name]

    def webhooks(self) -> list[Webhook]:
        configurations = [*self.objects(MUTATING, "").values(), *self.objects(VALIDATING, "").values()]
        return [webhook for configuration in configurations for webhook in configuration.webhooks]

    @cached_property
    def _backends(self) -> set[ServiceKey | None]:
        """The Services that a route or a webhook sends requests to."""
        routed = self.cache.objects.backends(INGRESS, HTTP_ROUTE, API_SERVICE)
        return routed | {webhook.service for webhook in self.webhooks()}

    def _serves_nobody(self, service: Service) -> bool:
        return service.serves_only_metrics and not service.is_external and service.key not in self._backends

    def _count_namespace(self, name: str) -> NamespaceTotals:
        namespace = NamespaceTotals(name, self._owners)
        for budget in self.objects(BUDGET, name).values():
            if budget.selector is not None:
                namespace.cover(budget.selector).budgets[budget.name] = budget
        for service in self.objects(SERVICE, name).values():
            if service.selector is not None and not self._serves_nobody(service):
                namespace.cover(service.selector).services[service.name] = service
        quotas = list(self.objects(QUOTA, name).values())
        namespace.usages = [Usage(quota) for quota in quotas]
        for pod in self.cache.in_namespace(name):
            namespace.count(pod, +1).originals.append(pod)
        for usage, quota in zip(namespace.usages, quotas, strict=True):
            usage.trust(quota)
        return namespace

    def group_of(self, pod: Pod) -> Group:
        return self.namespace(pod.namespace).group_of(pod)

    def group_for(self, workload: Workload) -> Group:
        namespace, controller = workload.key
        is_replica_set_of_another = workload.owner.partition("/")[0] in HASH_LABELS
        shown_as = workload.owner if is_replica_set_of_another else controller
        return self.namespace(namespace).group(controller, shown_as)

    def totals(self, key: WorkloadKey) -> Totals:
        namespace, workload = key
        return self.namespace(namespace).totals(workload)

    def groups_of(self, key: WorkloadKey) -> list[Group]:
        namespace, workload = key
        return self.namespace(namespace).groups_of(workload)

    def pods_of(self, key: WorkloadKey) -> list[Pod]:
        return [pod for group in self.groups_of(key) for pod in group.pods.values()]

    def covering(self, pod: Pod) -> list[Covered]:
        return self.namespace(pod.namespace).covering(pod)

    def put_pod(self, pod: Pod) -> Pod | None:
        """Returns the version that it replaces."""
        old = self._swap(pod.uid, pod)
        self._forked_pods.setdefault(pod.uid, old)
        return old

    def remove_pod(self, pod: Pod) -> Pod | None:
        old = self._swap(pod.uid, None)
        self._forked_pods.setdefault(pod.uid, old)
        return old

    def _swap(self, uid: str, new: Pod | None) -> Pod | None:
        pod = new or self.cache.pods.get(uid)
        if pod is None:
            return None
        namespace = self.namespace(pod.namespace)
        old = self.cache.swap(uid, new)
        if old and new:
            namespace.recount(old, new)
        elif old:
            namespace.count(old, -1)
        elif new:
            namespace.count(new, +1)
        old_node = old.node if old else ""
        new_node = new.node if new else ""
        if old_node != new_node:
            self.room_changes += filter(None, (old_node, new_node))
        return old

    def end_grace_period(self, pod: Pod) -> None:
        """From here on, no quota counts the pod."""
        namespace = self.namespace(pod.namespace)
        namespace.overdue.add(pod.uid)
        namespace.count_in_quotas(pod, -1)
        self._undo.append(partial(self._count_again, namespace, pod.uid))

    def _count_again(self, namespace: NamespaceTotals, uid: str) -> None:
        namespace.overdue.discard(uid)
        for pod in self.cache.known([uid]):
            namespace.count_in_quotas(pod, +1)

    def put_node(self, name: str, new: Node | None) -> Node | None:
        """Returns the version that it replaces. None means no node."""
        old = self.nodes.get(name)
        self._undo.append(partial(self._swap_node, name, old))
        self._swap_node(name, new)
        return old

    def _swap_node(self, name: str, new: Node | None) -> None:
        self.room_changes.append(name)
        self.cache.change_node(name, new)

    def objects(self, kind: str, namespace: str) -> Mapping[str, Any]:
        """By name."""
        return self._index_of(kind).get(namespace, {})

    def _index_of(self, kind: str) -> dict[str, dict[str, Any]]:
        if kind not in self._by_namespace:
            by_namespace: dict[str, dict[str, Any]] = {}
            self._by_namespace[kind] = by_namespace
            for (namespace, name), value in sorted(self.cache.objects.of(kind).items()):
                by_namespace.setdefault(namespace, {})[name] = value
        return self._by_namespace[kind]

    def put_object(self, kind: str, key: Key, new: Named | None) -> Any:
        """Returns the version that it replaces.

        A kind that the input lacks stays unknown, but for budgets.
        """
        if kind != BUDGET and not self.cache.objects.knows(kind):
            return None
        old = self._swap_object(kind, key, new)
        self._undo.append(partial(self._swap_object, kind, key, old))
        return old

    def _swap_object(self, kind: str, key: Key, new: Any) -> Any:
        namespace, name = key
        if kind == BUDGET:
            old = self._swap_budget(self.namespace(namespace), name, new)
        else:
            old = self.cache.objects.swap(kind, key, new)
        if kind in self._by_namespace:
            named = self._by_namespace[kind].setdefault(namespace, {})
            named.pop(name, None)
            if new:
                named[name] = new
        return old

    def _swap_budget(self, namespace: NamespaceTotals, name: str, new: Any) -> Any:
        old = self.objects(BUDGET, namespace.name).get(name)
        if old and old.selector is not None:
            del namespace.covered[old.selector].budgets[name]
        if new and new.selector is not None:
            selected = self.cache.matching(namespace.name, new.selector)
            namespace.cover(new.selector, selected).budgets[name] = new
        return old

    def put_workload(self, workload: Workload) -> None:
        key = workload.key
        if old := self._written.get(key):
            self._undo.append(partial(self._written.__setitem__, key, old))
        else:
            self._undo.append(partial(self._written.pop, key))
        self._written[key] = workload
        if workload.kind == "DaemonSet":
            self._written_daemon_sets.add(key)

    def workload(self, key: WorkloadKey) -> Workload | None:
        """One that is in the input, or that a play has written."""
        return self._written.get(key) or self._given_workloads.get(key)

    @cached_property
    def _given_workloads(self) -> dict[WorkloadKey, Workload]:
        return {workload.key: workload for workload in self.cache.objects.workloads(*CONTROLLER_KINDS)}

    def controller(self, group: Group) -> Workload | None:
        """Where the input lacks its whole kind, it is taken to want the pods that it has."""
        if group.built_in or group.key in self._written:
            if workload := self.workload(group.key):
                return workload
            if self.cache.objects.knows(group.kind) and not group.belongs_to_nodes:
                return None
        if group.owner.behaviour is Behaviour.NEVER:
            return None
        if group.key not in self._implied:
            self._implied[group.key] = Workload(
                group.kind,
                group.totals.namespace,
                group.name,
                replicas=sum(not pod.deletion_timestamp for pod in group.originals),
                owner="" if group.totals.key == group.key else group.totals.workload,
                ordered=group.built_in and group.kind == "StatefulSet",
            )
        return self._implied[group.key]

    def workload_or_implied(self, key: WorkloadKey) -> Workload | None:
        """Where the input lacks it, it has the defaults, and its pods stand for its template."""
        if workload := self.workload(key):
            return workload
        target = Target.of(key)
        if target.kind in HASH_LABELS:
            return Workload(*target, self.replicas(key), strategy=DEPLOYMENT_STRATEGY)
        groups = self.groups_of(key)
        return self.controller(groups[0]) if groups else None

    def replica_sets(self, deployment: Workload) -> list[Workload]:
        """The oldest first."""
        for replica_set in self._replica_sets_by_owner.get(deployment.key, ()):
            self.group_for(replica_set)
        found = filter(None, map(self.controller, self.groups_of(deployment.key)))
        return sorted(found, key=lambda replica_set: (replica_set.generation, replica_set.name))

    @cached_property
    def _replica_sets_by_owner(self) -> dict[WorkloadKey, list[Workload]]:
        found: dict[WorkloadKey, list[Workload]] = {}
        for replica_set in self.cache.objects.workloads("ReplicaSet"):
            found.setdefault((replica_set.namespace, replica_set.owner), []).append(replica_set)
        return found

    def daemon_sets(self) -> list[Workload]:
        keys = {daemon_set.key for daemon_set in self.cache.objects.workloads("DaemonSet")}
        return list(filter(None, map(self.workload, sorted(keys | self._written_daemon_sets))))

    def autoscaler_of(self, key: WorkloadKey) -> PodAutoscaler | None:
        namespace, workload = key
        autoscalers: Iterable[PodAutoscaler] = self.objects(AUTOSCALER, namespace).values()
        return next((autoscaler for autoscaler in autoscalers if autoscaler.target == workload), None)

    def replicas(self, key: WorkloadKey) -> int:
        """What a workload asks for, as its scale subresource would say."""
        workload = self.workload(key)
        if workload and workload.replicas is not None:
            return workload.replicas
        total = 0
        for group in self.groups_of(key):
            controller = self.controller(group)
            total += (controller.replicas or 0) if controller else len(group.originals)
        return total

    @cached_property
    def minor_version(self) -> int:
        """Of Kubernetes. The API server is at least as new as every kubelet."""
        return max((node.minor_version for node in self.nodes.values()), default=0)

    @cached_property
    def now(self) -> int:
        """When the input was taken, or else the latest time that its pods speak of."""
        times = (max(pod.created, pod.ready_since) for pod in self.cache.pods.values())
        return self.cache.objects.taken_at or max(times, default=0)
