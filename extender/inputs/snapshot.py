"""Fills a cache once, from files or from one list of a live cluster."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from msgspec import Raw
from msgspec.structs import replace

from extender.cache.cluster import Cache
from extender.inputs.files import Item
from extender.model.admission import LIMIT_RANGE, PRIORITY_CLASS, RUNTIME_CLASS, SYSTEM_PRIORITIES
from extender.model.errors import InputError, field_error
from extender.model.kinds import CORE, KIND_OF, KINDS, WORKLOAD_KINDS
from extender.model.objects import Pod
from extender.model.storage import CLAIM, STORAGE_CLASS, VOLUME
from extender.model.workloads import made_up_uid
from extender.readers.by_kind import READERS
from extender.readers.decoding import Wire, decode, decode_any
from extender.readers.objects import PodReader, read_namespace, read_node, seconds_of

COMMAND = "kubectl affinity snapshot"
RECORD_KIND, RECORD_GROUP = "Snapshot", "affinity-extender"


class Record(Wire):
    """What a snapshot says of itself."""

    taken_at: str = ""
    listed: list[str] = []  # noqa: RUF012 - msgspec copies it
    refused: list[str] = []  # noqa: RUF012


class Problem(NamedTuple):
    resource: str
    message: str


def _put_pod(cache: Cache, pod: Pod) -> tuple[str, ...]:
    if not pod.name:
        raise field_error("metadata.name", "missing, or not text")
    if not pod.uid:
        pod = replace(pod, uid=made_up_uid(pod.namespace, pod.name))
    if pod.node and not (pod.started or pod.ready or pod.unready):  # It was typed with no status.
        pod = replace(pod, started=True, ready=True)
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
        cache.objects.withheld[item.kind] = f"a {item.kind} cannot be read"
        return (str(error),)
    cache.put_object(item.kind, (value.namespace, value.name), value)
    return ()


def withhold(cache: Cache, resource: str) -> None:
    cache.objects.withheld[KIND_OF[resource]] = (
        f"{resource} may not be listed, so ask for the right to list them"
    )


def _note_record(cache: Cache, record: Record) -> None:
    cache.objects.taken_at = seconds_of(record.taken_at)
    for resource in KINDS.keys() - CORE:
        if resource in record.listed:
            cache.objects.declare(KIND_OF[resource])
        elif resource in record.refused:
            withhold(cache, resource)


def _declare_empty_kinds(cache: Cache) -> None:
    """`kubectl get` leaves no trace of a kind with no objects, but others show that it was asked for."""
    objects = cache.objects
    empty: list[str] = []
    if objects.knows(STORAGE_CLASS):
        empty += [CLAIM, VOLUME]
    if all(("", name) in objects.of(PRIORITY_CLASS) for name in SYSTEM_PRIORITIES):
        empty += [RUNTIME_CLASS, LIMIT_RANGE]
    for kind in empty:
        if kind not in objects.withheld:
            objects.declare(kind)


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
            elif reader_of_kind := READERS.get(item.kind):
                name, problems = (
                    f"(object {item.position})",
                    _put_optional(cache, item, reader_of_kind, namespace),
                )
            else:
                if item.kind == f"{RECORD_KIND}.{RECORD_GROUP}":
                    _note_record(cache, decode(item.data, Record))
                continue
        except InputError as error:
            raise InputError(f"{item.file}: {item.kind}, object {item.position}: {error}") from None
        warnings += [
            Problem(f"{item.kind.lower()}s", f"{item.file}: {item.kind} {name}: {each}") for each in problems
        ]
    if whole:
        _declare_empty_kinds(cache)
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


def add_nodes(cache: Cache, items: Iterable[Item]) -> list[str]:
    """Returns the names of those that are new. One that exists keeps what the manifest leaves out."""
    new = []
    for item in items:
        if item.kind != "Node":
            continue
        try:
            node = read_node(item.data)
        except InputError as error:
            raise InputError(f"{item.file}: Node, object {item.position}: {error}") from None
        if node.problems:
            raise InputError(f"{item.file}: Node {node.name}: {node.problems[0]}")
        if old := cache.topology.nodes.get(node.name):
            spec = decode_any(item.data).get("spec") or {}
            node = replace(
                old,
                labels={**old.labels, **node.labels},
                taints=node.taints if "taints" in spec else old.taints,
                cordoned=node.cordoned if "unschedulable" in spec else old.cordoned,
                allocatable=node.allocatable or old.allocatable,
            )
        else:
            new.append(node.name)
        cache.put_node(node)
    return new
