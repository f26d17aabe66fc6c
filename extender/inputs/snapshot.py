"""Fills a cache once, from files or from one list of a live cluster."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from msgspec import Raw
from msgspec.structs import replace

from extender.cache.cluster import Cache
from extender.inputs.files import Item
from extender.model.decoding import InputError, field_error
from extender.model.kinds import KINDS, WORKLOAD_KINDS
from extender.model.objects import Pod
from extender.model.read_objects import PodReader, read_namespace, read_node
from extender.model.storage import CLAIM, STORAGE_CLASS, VOLUME
from extender.model.workloads import made_up_uid

COMMAND = "kubectl get ns,nodes,pods,pvc,pv,sc,pdb,deploy,rs,sts,hpa,limits,runtimeclasses,pc -A -o json"
_OPTIONAL = {kind.name: kind for kind in KINDS.values()}


class Problem(NamedTuple):
    resource: str
    message: str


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


def fill(
    cache: Cache, items: Iterable[Item], reader: PodReader, namespace: str = "default", *, whole: bool = True
) -> list[Problem]:
    """Returns each part of an object that could not be read. `whole` is for a snapshot."""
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
    if (
        cache.objects.knows(STORAGE_CLASS) and whole
    ):  # Then the others were asked for too, and there may be none.
        cache.objects.declare(CLAIM)
        cache.objects.declare(VOLUME)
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


def add_manifests(cache: Cache, items: Iterable[Item], reader: PodReader, namespace: str) -> list[Problem]:
    """The objects that would be applied along with the workloads."""
    problems = []
    for item in items:
        stored = item.kind in (CLAIM, VOLUME, STORAGE_CLASS)
        if item.kind in ("Node", *WORKLOAD_KINDS) or (stored and not cache.objects.knows(item.kind)):
            continue
        if not stored:
            problems += fill(cache, [item], reader, namespace, whole=False)
            continue
        problems += fill(scratch := Cache(), [item], reader, namespace, whole=False)
        for key, value in scratch.objects.of(item.kind).items():
            if key not in cache.objects.of(item.kind):  # One that exists keeps what it is bound to.
                cache.put_object(
                    item.kind, key, replace(value, planned=True) if item.kind == CLAIM else value
                )
    return problems
