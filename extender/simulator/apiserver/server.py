"""The API server. Each write that it accepts goes into the log, and to whoever watches that kind of event."""

from collections.abc import Callable
from typing import Any, TypeVar

from msgspec.structs import replace

from extender.cache.objects import Key, Named
from extender.model.durations import timestamp_of
from extender.model.objects import Node, Pod, Release
from extender.model.storage import CLAIM, CSI_NODE
from extender.model.webhooks import CREATION, EVICTION
from extender.model.workloads import Workload, replica_set_key, workload_of
from extender.simulator.apiserver import admission
from extender.simulator.apiserver.templates import Blueprint, renamed, unplaced
from extender.simulator.apiserver.webhooks import Webhooks
from extender.simulator.core import log
from extender.simulator.core.budgets import budget_refusal
from extender.simulator.core.causes import Cause
from extender.simulator.core.chooser import Variant
from extender.simulator.core.clock import Clock
from extender.simulator.core.cluster import Cluster
from extender.simulator.core.daemons import pinned
from extender.simulator.core.dependencies import Dependencies
from extender.simulator.core.node_templates import NodeTemplate
from extender.simulator.core.options import Options

E = TypeVar("E", bound=log.Entry)


class ApiServer:
    def __init__(
        self, cluster: Cluster, dependencies: Dependencies, options: Options, clock: Clock, variant: Variant
    ) -> None:
        self.cluster = cluster
        self.clock = clock
        self.log: list[log.Entry] = []
        self.templates_used: dict[str, NodeTemplate] = {}  # By the name of the node that was made from each.
        self.blueprints: dict[str, Blueprint] = {}  # By the UID of the pod that was made from each.
        self.webhooks = Webhooks(dependencies, clock, self.log, options, variant)
        self._dependencies = dependencies
        self._trusted = options.trusted
        self._watchers: dict[type, list[Callable[[Any], object]]] = {}

    def watch(self, kind: type[E], watcher: Callable[[E], object]) -> None:
        self._watchers.setdefault(kind, []).append(watcher)

    def close(self) -> None:
        """The watchers refer to the server, so this leaves no cycle behind."""
        self._watchers.clear()

    def emit(self, event: log.Entry) -> None:
        self.log.append(event)
        self.clock.changed()
        for watcher in self._watchers.get(type(event), ()):
            watcher(event)

    def doubt(self, pod: Pod, *texts: str) -> None:
        self.log += (log.Doubt(self.clock.now, self.cluster.group_of(pod), text) for text in texts)

    def note(self, pod: Pod, *texts: str) -> None:
        self.log += (log.Note(self.clock.now, self.cluster.group_of(pod), text) for text in texts)

    def impair(self, pod: Pod, cause: Cause) -> None:
        self.log.append(log.Impaired(self.clock.now, self.cluster.group_of(pod), cause))

    def refusal(self, request: str, pod: Pod) -> Cause | None:
        away = self._dependencies.control_plane_away("kube-apiserver")
        return away or self.webhooks.refusal(request, self.cluster.group_of(pod), pod)

    def create(self, pod: Pod, blueprint: Blueprint) -> Cause | None:
        """Returns why the pod is refused, if it is."""
        self.doubt(pod, *blueprint.doubts)
        refusal = blueprint.refusal or self.refusal(CREATION, pod) or admission.refusal(self.cluster, pod)
        if refusal:
            return refusal
        self.webhooks.check_injection(self.cluster.group_of(pod), pod, blueprint.injected)
        self.blueprints[pod.uid] = blueprint
        self._add_pod(pod)
        return None

    def _add_pod(self, pod: Pod) -> None:
        pod = replace(pod, gates=(), created=self.clock.wall_time)
        self.cluster.put_pod(pod)
        self.emit(log.Created(self.clock.now, self.cluster.group_of(pod), None, pod))

    def bind(self, pod: Pod, node: str, delay: float = 0) -> Pod:
        bound = replace(pod, node=node, nominated="")
        old = self.cluster.put_pod(bound)
        self.emit(log.Bound(self.clock.now, self.cluster.group_of(pod), old, bound, delay))
        return bound

    def update(self, pod: Pod) -> None:
        old = self.cluster.put_pod(pod)
        self.emit(log.Updated(self.clock.now, self.cluster.group_of(pod), old, pod))

    def release(self, pod: Pod, release: Release | None) -> None:
        """Points its controller reference at its Deployment."""
        annotations = replace(pod.annotations, released_from=self.cluster.group_of(pod).name, release=release)
        free = replace(pod, annotations=annotations, controller=workload_of(pod))
        self.cluster.put_pod(free)
        self.emit(log.Released(self.clock.now, self.cluster.group_of(pod), pod, free))

    def give_back(self, pod: Pod) -> None:
        _, replica_set = replica_set_key(pod)
        annotations = replace(pod.annotations, released_from="", release=None)
        self.update(replace(pod, annotations=annotations, controller=replica_set, controller_group="apps"))

    def eviction_refusal(self, pod: Pod) -> Cause | None:
        if refusal := self.refusal(EVICTION, pod):
            return refusal
        group = self.cluster.group_of(pod)
        if group.owner.rewrites_budgets and group.kind in self._trusted:
            return None
        return budget_refusal(self.cluster, pod)

    def evict(self, pod: Pod) -> Cause | None:
        """Returns why the eviction is refused, if it is."""
        refusal = self.eviction_refusal(pod)
        if refusal is None:
            self.delete(pod, is_disruption=True)
        return refusal

    def delete(self, pod: Pod, *, is_disruption: bool = False, preempted_by: Pod | None = None) -> None:
        """A pod that has a node is terminating until its kubelet removes it."""
        if pod.deletion_timestamp:
            return
        deadline = self.clock.wall_time + pod.needs.lifetime.grace_period
        terminating = replace(pod, deletion_timestamp=timestamp_of(deadline))
        self.cluster.put_pod(terminating)
        group = self.cluster.group_of(pod)
        self.emit(log.Deleted(self.clock.now, group, pod, terminating, is_disruption, preempted_by))
        if not pod.node:
            self.remove(terminating)

    def remove(self, pod: Pod) -> None:
        old = self.cluster.remove_pod(pod)
        for claim in pod.needs.ephemeral:
            self.put_object(CLAIM, (pod.namespace, f"{pod.name}-{claim.name}"), None)
        self.emit(log.Removed(self.clock.now, self.cluster.group_of(pod), old, None))

    def await_end(self, pod: Pod) -> None:
        self.emit(log.EndAwaited(self.clock.now, pod))

    def put_node(self, node: Node) -> None:
        old = self.cluster.put_node(node.name, node)
        self.emit(log.NodeEvent(self.clock.now, old, node))

    def free_node_name(self, template: NodeTemplate) -> str:
        name = f"{template.like.name}-new"
        number = 1
        while name in self.cluster.nodes or name in self.templates_used:
            number += 1
            name = f"{template.like.name}-new-{number}"
        return name

    def add_node(self, template: NodeTemplate, name: str = "") -> Node:
        node = template.node(name or self.free_node_name(template))
        self.templates_used[node.name] = template
        if csi_node := self.cluster.objects(CSI_NODE, "").get(template.like.name):
            self.put_object(CSI_NODE, ("", node.name), replace(csi_node, name=node.name))
        self.put_node(node)
        for daemon in template.daemons:
            uid = self.cluster.new_uid()
            pod = pinned(renamed(unplaced(daemon), f"{daemon.name}-{uid}", uid), node.name)
            self._add_pod(pod)
        return node

    def delete_node(self, name: str) -> None:
        """Its pods go with it."""
        cache = self.cluster.cache
        for pod in sorted(cache.on_node(name), key=str):
            self.delete(pod, is_disruption=True)
            self.remove(cache.pods[pod.uid])
        self.emit(log.NodeEvent(self.clock.now, self.cluster.put_node(name, None), None))

    def put_object(self, kind: str, key: Key, new: Named | None) -> None:
        old = self.cluster.put_object(kind, key, new)
        self.emit(log.ObjectChanged(self.clock.now, kind, key, old, new))

    def apply_workload(self, workload: Workload, *, is_rescaled: bool) -> None:
        self.cluster.put_workload(workload)
        self.emit(log.WorkloadApplied(self.clock.now, workload, is_rescaled))
