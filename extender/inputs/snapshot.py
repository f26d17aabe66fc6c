"""Fills a cache once, from files or from one list of a live cluster."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from msgspec import Raw
from msgspec.structs import replace

from extender.cache.cluster import Cache
from extender.inputs import completeness
from extender.inputs.files import Item
from extender.inputs.manifests import OUR_GROUP
from extender.model.admission import LIMIT_RANGE, PRIORITY_CLASS, RUNTIME_CLASS, SYSTEM_PRIORITIES
from extender.model.durations import seconds_of
from extender.model.errors import InputError, field_error
from extender.model.kinds import CORE, KIND_OF, KINDS, NAMED, kind_named
from extender.model.objects import Pod
from extender.model.storage import CLAIM, STORAGE_CLASS, VOLUME
from extender.model.words import some
from extender.model.workloads import made_up_uid
from extender.readers.by_kind import READERS
from extender.readers.parts.decoding import Wire, decode, whole_number
from extender.readers.parts.metadata import key_in, unreadable_in_words
from extender.readers.pods.objects import PodReader, read_namespace, read_node

COMMAND = "kubectl affinity snapshot"
RECORD_KIND = "Snapshot"
FORMAT = 5
_FIRST_WITH_POD_SECURITY = 4


class SnapshotRecord(Wire):
    """What a snapshot says of itself."""

    taken_at: str = ""
    listed: list[str] = []  # noqa: RUF012 - msgspec copies it
    refused: list[str] = []  # noqa: RUF012
    checked: list[str] = []  # noqa: RUF012 - what templates name of these was looked up
    format: int = 3  # The earlier formats have no number.
    counts: dict[str, int | str] = {}  # noqa: RUF012 - by kind; YAML gives them as text


class Problem(NamedTuple):
    resource: str
    message: str


def _put_pod(cache: Cache, pod: Pod) -> tuple[str, ...]:
    if not pod.name:
        raise field_error("metadata.name", "missing, or not text")
    if not pod.uid:
        pod = replace(pod, uid=made_up_uid(pod.namespace, pod.name))
    has_status = pod.started or pod.ready or pod.unready
    if pod.node and not has_status:  # It was typed by hand.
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
    """An object that cannot be read is left out, and every verdict that it could decide is unknown."""
    try:
        value = read(item.data, namespace)
    except InputError as error:
        key = key_in(item.data, namespace if kind_named(item.kind).namespaced else "")
        cache.objects.unreadable[item.kind, key] = unreadable_in_words(item.kind, key, error)
        return (str(error),)
    cache.put_object(item.kind, (value.namespace, value.name), value)
    return ()


def withhold(cache: Cache, resource: str, verbs: str = "list") -> None:
    cache.objects.withheld[KIND_OF[resource]] = (
        f"{resource} may not be listed, so ask for the right to {verbs} them"
    )


def _note_record(cache: Cache, record: SnapshotRecord) -> None:
    cache.objects.taken_at = seconds_of(record.taken_at)
    cache.objects.shows_pod_security = record.format >= _FIRST_WITH_POD_SECURITY
    cache.objects.checked.update(KIND_OF[resource] for resource in record.checked if resource in NAMED)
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


def _put(cache: Cache, item: Item, reader: PodReader, namespace: str) -> tuple[str, tuple[str, ...]]:
    """Returns what to call the object, and each part of it that could not be read."""
    if item.kind == "Pod":
        pod = reader.read(item.data)
        return str(pod), _put_pod(cache, pod)
    if item.kind == "Node":
        node = read_node(item.data)
        cache.put_node(node)
        for problem in node.problems:
            if not problem.startswith("metadata.labels."):  # Such a label is kept as it was typed.
                key = ("", node.name)
                cache.objects.unreadable["Node", key] = unreadable_in_words("Node", key, InputError(problem))
        return node.name, node.problems
    if item.kind == "Namespace":
        read = read_namespace(item.data)
        cache.put_namespace(read)
        return read.name, read.problems
    if item.kind in READERS:
        return f"(object {item.position})", _put_optional(cache, item, READERS[item.kind].read, namespace)
    return "", ()


def fill(
    cache: Cache, items: Iterable[Item], reader: PodReader, namespace: str = "default", *, whole: bool = True
) -> list[Problem]:
    """Returns each part of an object that could not be read. `whole` is for a snapshot."""
    warnings = []
    record = SnapshotRecord()
    counts = Counter[str]()
    for item in items:
        counts[item.kind] += 1
        try:
            if item.kind == f"{RECORD_KIND}.{OUR_GROUP}":
                record = decode(item.data, SnapshotRecord)
                _note_record(cache, record)
            name, problems = _put(cache, item, reader, namespace)
        except InputError as error:
            raise InputError(f"{item}: {error}") from None
        for problem in problems:
            warnings.append(Problem(f"{item.kind.lower()}s", f"{item.file}: {item.kind} {name}: {problem}"))
    objects = cache.objects
    if whole:
        _declare_empty_kinds(cache)
        if record.counts:
            recorded = {kind: whole_number(count) for kind, count in record.counts.items()}
            objects.cut_down = completeness.missing_objects(recorded, counts)
        else:
            objects.cut_down = completeness.missing_pods(cache)
    return warnings


def lacking_namespaces(cache: Cache, also: Iterable[Pod] = ()) -> str:
    """Says so when a namespaceSelector needs Namespace objects that the cache does not have."""
    extra = list(also)
    in_use = {*cache.labels.by_namespace, *(pod.namespace for pod in extra)}
    missing = sorted(in_use - cache.namespaces.keys())
    if not missing:
        return ""
    selections = [entry.applies_to for entry in cache.policy.entries]
    selections += {term.selection for pod in (*cache.pods.values(), *extra) for term in pod.terms}
    if not any(selection.needs_namespace_labels for selection in selections):
        return ""
    return (
        f"a namespaceSelector needs the labels of Namespaces that are missing: {some(missing, 10)}. "
        f"Take snapshots with `{COMMAND}`"
    )
