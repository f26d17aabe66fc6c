"""Finds what a question is about: the pod that a name stands for, or the pods that a selector chooses."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from extender.cache.cluster import Cache
from extender.model.errors import InputError
from extender.model.kinds import kind_called
from extender.model.objects import Pod
from extender.model.selectors import Selector
from extender.model.words import some
from extender.model.workloads import WorkloadKey, is_called, key_of_workload, workload_of
from extender.simulator.mover.goal import EVERY_WORKLOAD


class Subject(NamedTuple):
    """What someone typed: `pod`, `namespace/pod` or `kind/name`."""

    namespace: str
    name: str
    prefix: str  # What stood before the slash.
    kind: str | None  # Of the workload, if the prefix can name one.

    @classmethod
    def of(cls, given: str, namespace: str) -> "Subject":
        prefix, _, name = given.rpartition("/")
        kind = kind_called(prefix)
        if not prefix or kind == "Pod":
            return cls(namespace, name, namespace, None)
        return cls(namespace if kind else prefix, name, prefix, kind)

    def owns(self, pod: Pod) -> bool:
        if pod.namespace != self.namespace:
            return False
        if self.kind == "CronJob":
            return pod.controller.rpartition("-")[0] == f"Job/{self.name}"
        return f"{self.kind}/{self.name}" in (pod.controller, workload_of(pod))

    def pod_in(self, cache: Cache) -> Pod:
        """For a workload, a pod that is pending if it has one."""
        if pod := cache.find(self.prefix, self.name):  # A namespace may be called `job`.
            return pod
        if self.kind:
            return self._replica_in(cache)
        elsewhere = sorted(other for other in cache.labels.by_namespace if cache.find(other, self.name))
        hint = f"; there is one in {some(elsewhere)} (use -n)" if elsewhere else ""
        raise InputError(
            f'pod "{self.name}" not found in namespace "{self.namespace}", or it has finished{hint}'
        )

    def _replica_in(self, cache: Cache) -> Pod:
        neighbours = cache.in_namespace(self.namespace)
        replicas = [pod for pod in neighbours if self.owns(pod)]
        if not replicas:
            raise InputError(
                f'{self.kind} "{self.name}" has no unfinished pod in namespace "{self.namespace}"'
            )
        return min(replicas, key=lambda pod: (bool(pod.deletion_timestamp), bool(pod.node), pod.name))


def require_namespace(cache: Cache, namespace: str | None) -> None:
    """Nothing is wrong in a namespace that does not exist, so a slip would pass for a good answer."""
    known = cache.namespaces.keys() | cache.labels.by_namespace.keys()
    known |= {name for objects in cache.objects.by_kind.values() for name, _ in objects if name}
    if namespace is not None and namespace not in known:
        raise InputError(f"there is no namespace {namespace}. There are: {some(sorted(known), 5) or 'none'}")


def choosing(namespace: str | None, selector: Selector | None) -> Callable[[Pod], bool]:
    def selects(pod: Pod) -> bool:
        return namespace in (None, pod.namespace) and (selector is None or selector.matches(pod.labels))

    return selects


def require_match(pods: Iterable[Pod], namespace: str | None, selector: Selector | None) -> None:
    if selector is not None and not any(map(choosing(namespace, selector), pods)):
        where = f" in namespace {namespace}" if namespace else ""
        raise InputError(f"no pod matches the selector {selector}{where}")


def accepted_outage(cache: Cache, nodes: Iterable[str], given: str) -> WorkloadKey:
    """A workload, or else a whole namespace. A workload that has a pod on the nodes comes first."""
    on_nodes = [pod for node in nodes for pod in cache.on_node(node)]
    for pods in (on_nodes, cache.pods.values()):
        found = sorted(key for key in set(map(key_of_workload, pods)) if is_called(key, given))
        if len(found) > 1:
            raise InputError(f"--allow-outage {given}: it could be {some('/'.join(key) for key in found)}")
        if found:
            return found[0]
    namespace = re.sub(r"^(namespaces?|ns)/(?!\*?$)|/\*?$", "", given.lower())
    if namespace in cache.namespaces or namespace in cache.labels.by_namespace:
        return namespace, EVERY_WORKLOAD
    raise InputError(f"--allow-outage {given}: there is no such workload or namespace")
