"""Fills a cache once, from files or from one list of a live cluster."""

import uuid
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import Raw
from msgspec.structs import replace

from extender.cache.cluster import Cache
from extender.inputs.files import Item
from extender.model.decoding import InputError, field_error
from extender.model.kinds import KINDS
from extender.model.objects import Pod
from extender.model.read_objects import PodReader, read_namespace, read_node

if TYPE_CHECKING:
    from extender.kube.api import Api

COMMAND = "kubectl get namespaces,nodes,pods -A -o json"
_KINDS = {"namespaces": "Namespace", "nodes": "Node", "pods": "Pod"}
_OPTIONAL = {kind.name: kind for kind in KINDS.values()}


class Problem(NamedTuple):
    resource: str
    message: str


def made_up_uid(namespace: str, name: str) -> str:
    """The same on every run, so that results can be compared."""
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"affinity-extender:{namespace}/{name}"))


def listed(api: "Api", progress: Callable[[str, int], None]) -> Iterator[Item]:
    for resource, kind in _KINDS.items():
        count = 0
        for page in api.pages(resource):
            for count, data in enumerate(page.items or (), count + 1):  # noqa: B020
                yield Item(kind, data, "the cluster", count)
            progress(resource, count)


def _put_pod(cache: Cache, pod: Pod) -> tuple[str, ...]:
    if not pod.name:
        raise field_error("metadata.name", "missing, or not text")
    if not pod.uid:
        pod = replace(pod, uid=made_up_uid(pod.namespace, pod.name))
    twin = cache.pods.get(pod.uid)
    if twin is not None and str(twin) != str(pod):
        raise field_error("metadata.uid", f"{pod} has the same UID as {twin}")
    namesake = cache.find(pod.namespace, pod.name)
    cache.put_pod(pod)
    if namesake is not None and namesake.uid != pod.uid:
        return (*pod.problems, "metadata.uid: an earlier pod has this name and another UID; both count")
    return pod.problems


def _put_optional(
    cache: Cache, item: Item, read: Callable[[Raw, str], Any], namespace: str
) -> tuple[str, ...]:
    """One that cannot be read costs only itself."""
    try:
        value = read(item.data, namespace)
    except InputError as error:
        return (str(error),)
    cache.put_object(item.kind, (value.namespace, value.name), value)
    return ()


def fill(cache: Cache, items: Iterable[Item], reader: PodReader, namespace: str = "default") -> list[Problem]:
    """Returns each part of an object that could not be read."""
    warnings = []
    for item in items:
        try:
            if item.kind == "Pod":
                pod = reader.read(item.data)
                name, problems = str(pod), _put_pod(cache, pod)
            elif item.kind == "Node":
                cache.put_node(node := read_node(item.data))
                name, problems = node.name, node.problems
            elif item.kind == "Namespace":
                cache.put_namespace(read := read_namespace(item.data))
                name, problems = read.name, read.problems
            elif (kind := _OPTIONAL.get(item.kind)) and kind.read:
                name, problems = f"(object {item.position})", _put_optional(cache, item, kind.read, namespace)
            else:
                continue
        except InputError as error:
            raise InputError(f"{item.file}: {item.kind}, object {item.position}: {error}") from None
        warnings += [
            Problem(f"{item.kind.lower()}s", f"{item.file}: {item.kind} {name}: {each}") for each in problems
        ]
    return warnings


def lacking_namespaces(cache: Cache, also: Iterable[Pod] = ()) -> str:
    """Says so when a namespaceSelector needs Namespace objects that the cache does not have."""
    extra = list(also)
    missing = sorted(
        {*cache.labels.by_namespace, *(pod.namespace for pod in extra)} - cache.namespaces.keys()
    )
    if not missing:
        return ""
    selections = [entry.applies_to for entry in cache.policy]
    selections += {term.selection for pod in (*cache.pods.values(), *extra) for term in pod.terms}
    if not any(selection.needs_namespace_labels for selection in selections):
        return ""
    return (
        f"a namespaceSelector needs the labels of Namespaces that are missing: {', '.join(missing[:10])}"
        f"{', ...' * (len(missing) > 10)}. Take snapshots with `{COMMAND}`"
    )
