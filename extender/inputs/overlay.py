"""Lays what -f gives over a cluster's objects, as applying it would."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from extender.cache.cluster import Cache
from extender.inputs.files import Item
from extender.inputs.manifests import Manifests, changed_workload
from extender.inputs.snapshot import Problem, fill
from extender.inputs.unread_fields import check_patch_fields
from extender.model.budgets import BUDGET
from extender.model.errors import InputError, naming
from extender.model.kinds import NAMED, RESOURCE_OF, WORKLOAD_KINDS, kind_named
from extender.model.services import SERVICE
from extender.model.storage import CLAIM, STORAGE_CLASS, VOLUME
from extender.model.webhooks import MUTATING, VALIDATING
from extender.model.workloads import AUTOSCALER, Workload, workload_of
from extender.readers.by_kind import READERS
from extender.readers.parts.decoding import decode_any
from extender.readers.parts.metadata import key_in
from extender.readers.patches import is_deletion, patched_object
from extender.readers.pods.objects import PodReader, read_node

_STORAGE_KINDS = (CLAIM, VOLUME, STORAGE_CLASS)


def _is_partial(kind: str, given: dict[str, Any]) -> bool:
    """Whether it lacks a field that a whole object of its kind has."""
    spec = given.get("spec") or {}
    if kind == BUDGET:
        return "selector" not in spec
    if kind == AUTOSCALER:
        return "scaleTargetRef" not in spec or "maxReplicas" not in spec
    if kind in (MUTATING, VALIDATING):
        webhooks = given.get("webhooks") or ()
        return any(isinstance(webhook, dict) and "clientConfig" not in webhook for webhook in webhooks)
    return False


class Overlay:
    def __init__(self, cache: Cache, manifests: Manifests, reader: PodReader, namespace: str) -> None:
        self._cache = cache
        self._manifests = manifests
        self._reader = reader
        self._namespace = namespace
        self.problems: list[Problem] = []

    def _add_storage(self, item: Item) -> None:
        """One that exists keeps what it is bound to."""
        scratch = Cache()
        self.problems += fill(scratch, [item], self._reader, self._namespace, whole=False)
        for key, value in scratch.objects.of(item.kind).items():
            if key not in self._cache.objects.of(item.kind):
                self._cache.put_object(
                    item.kind, key, replace(value, planned=True) if item.kind == CLAIM else value
                )

    def _add_node(self, item: Item) -> None:
        """One that exists keeps what the manifest leaves out."""
        node = read_node(item.data)
        if node.problems:
            raise InputError(f"{node.name}: {node.problems[0]}")
        old = self._cache.topology.nodes.get(node.name)
        if old is None:
            self._manifests.new_nodes.append(node)
            return
        spec = decode_any(item.data).get("spec") or {}
        edited = replace(
            old,
            labels={**old.labels, **node.labels},
            taints=node.taints if "taints" in spec else old.taints,
            cordoned=node.cordoned if "unschedulable" in spec else old.cordoned,
            allocatable=node.allocatable or old.allocatable,
        )
        self._cache.put_node(edited)

    def _add_object(self, item: Item) -> None:
        objects = self._cache.objects
        given = decode_any(item.data)
        metadata = given.get("metadata") if isinstance(given.get("metadata"), dict) else {}
        namespace = str(metadata.get("namespace") or self._namespace)
        name = str(metadata.get("name"))
        key = (namespace, name) if kind_named(item.kind).namespaced else ("", name)
        old = objects.of(item.kind).get(key)
        is_patch = self._manifests.is_patch(item)
        if is_deletion(given):
            self._cache.put_object(item.kind, key, None)
        elif hasattr(old, "document") and (is_patch or _is_partial(item.kind, given)):
            check_patch_fields(item.kind, given)
            self._cache.put_object(item.kind, key, patched_object(item.kind, old, given))
        elif is_patch:
            raise InputError(f"there is no {item.kind} {'/'.join(filter(None, key))} to patch")
        else:
            self.problems += fill(self._cache, [item], self._reader, self._namespace, whole=False)
        objects.from_manifests.add((item.kind, key))

    def _add(self, item: Item) -> None:
        if item.kind == "Node":
            self._add_node(item)
        elif item.kind == "Namespace":
            self.problems += fill(self._cache, [item], self._reader, whole=False)
        elif item.kind in (*_STORAGE_KINDS, SERVICE) and not self._cache.objects.knows(item.kind):
            return  # A few of these would pass for all that the cluster has.
        elif RESOURCE_OF.get(item.kind) in NAMED:
            self._cache.objects.from_manifests.add((item.kind, key_in(item.data, self._namespace)))
        elif item.kind in _STORAGE_KINDS:
            self._add_storage(item)
        elif item.kind in READERS and item.kind not in WORKLOAD_KINDS:
            self._add_object(item)

    def _live_workload(self, kind: str, namespace: str, name: str) -> Workload | None:
        """An input may have the pods and not their workload."""
        cache = self._cache
        live: Workload | None = cache.objects.of(kind).get((namespace, name))
        if live or cache.objects.knows(kind):
            return live
        pods = cache.in_namespace(namespace)
        replicas = sum(workload_of(pod) == f"{kind}/{name}" and not pod.deletion_timestamp for pod in pods)
        return Workload(kind, namespace, name, replicas) if replicas else None

    def _patch_workloads(self) -> None:
        workloads = {workload.key: workload for workload in self._manifests.workloads}
        for partial in self._manifests.partial_workloads:
            kind = partial.item.kind
            key = partial.namespace, f"{kind}/{partial.name}"
            old = workloads.get(key) or self._live_workload(kind, partial.namespace, partial.name)
            workloads[key] = changed_workload(partial, old, self._reader)
        self._manifests.workloads = list(workloads.values())
        for workload in workloads.values():
            self._cache.objects.from_manifests.add((workload.kind, (workload.namespace, workload.name)))

    def add(self, items: Iterable[Item]) -> None:
        """Workloads and new nodes go to the manifests, for a forecast to apply. Patches come last."""
        for item in sorted(items, key=self._manifests.is_patch):
            with naming(item):
                self._add(item)
        self._patch_workloads()
