"""kube-scheduler's extender protocol. Its keys are read in any case, and written capitalised."""

import itertools
from functools import lru_cache
from typing import NamedTuple, TypeVar

from msgspec import Raw, Struct

from extender.lifecycle.events import Bind
from extender.model.errors import InputError, field_error, join
from extender.model.objects import Node, Pod
from extender.readers.parts.decoding import ABSENT, decode
from extender.readers.pods.objects import PodReader, read_node

MAX_BODY_BYTES = 128 * 1024**2
MAX_VALUES = 5_000_000  # Bytes alone do not bound memory: `{},` decodes to thirty times its size.
MAX_NODES = 100_000
MAX_POD_BYTES = 4 * 1024**2  # For a Node too. The API server stops at 3 MiB.
MAX_NODE_LABELS = 400_000  # Labels and taints, over all the Nodes of a request.
MAX_VICTIMS = 600_000
_SMALL = 256 * 1024

T = TypeVar("T")


class _Key:
    """A type that msgspec does not know, so that it asks the hook about each key."""

    def __init__(self, text: str) -> None:
        self.text = text


def _members(data: bytes | Raw, path: str) -> dict[str, Raw]:
    """Stops at the limit, before the members of a huge object have filled the memory."""
    if len(data) < _SMALL:
        return decode(data, dict[str, Raw], path)
    count = itertools.count(1)

    def counted(_kind: type, text: str) -> _Key:
        if next(count) > MAX_NODES:
            raise field_error(path, f"more than {MAX_NODES:,} members")
        return _Key(text)

    return {key.text: value for key, value in decode(data, dict[_Key, Raw], path, counted).items()}


class Fields:
    """One JSON object. A null counts as absent."""

    def __init__(self, data: bytes | Raw, path: str = "") -> None:
        self._path = path
        given = _members(data, path or "body")
        self._values = {key.lower(): value for key, value in given.items() if value != ABSENT}

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._values

    def raw(self, name: str) -> Raw:
        if name not in self:
            raise field_error(join(self._path, name), "missing")
        return self._values[name.lower()]

    def get(self, name: str, kind: type[T], default: T | None = None) -> T:
        if default is not None and name not in self:
            return default
        return decode(self.raw(name), kind, join(self._path, name))


def read_body(body: bytes) -> Fields:
    if len(body) > MAX_VALUES and body.count(b",") > MAX_VALUES:
        raise field_error("body", f"more than {MAX_VALUES:,} values")
    if not body or body.isspace():
        raise field_error("body", "empty, where a JSON object is expected")
    return Fields(body.removeprefix(b"\xef\xbb\xbf"))


@lru_cache(maxsize=1)
def _last_pod(data: bytes, reader: PodReader) -> Pod:
    """prioritize gets the very bytes that filter got."""
    return reader.read(data, exact=True)


def read_pod(data: bytes | Raw, reader: PodReader) -> Pod:
    if len(data) > MAX_POD_BYTES:
        raise field_error("Pod", f"larger than {MAX_POD_BYTES // 1024**2} MiB")
    try:
        return _last_pod(bytes(data), reader)
    except InputError as error:
        starts_with_a_field = not str(error)[:1].isupper()
        separator = "." if starts_with_a_field else ": "
        raise InputError(f"Pod{separator}{error}") from None


class Args(Struct):
    pod: Pod
    names: list[str]
    nodes: list[Node]
    items: list[Raw] | None  # In the Nodes form, each node as it came.


def _bounded(values: list[T], path: str) -> list[T]:
    if len(values) > MAX_NODES:
        raise field_error(path, f"more than {MAX_NODES:,} nodes")
    return values


@lru_cache(maxsize=1)
def _last_names(data: bytes) -> list[str]:
    """If filter refuses no node, prioritize gets the very bytes that it got. Nobody changes the list."""
    return decode(data, list[str], "NodeNames")


def _read_names(data: Raw) -> list[str]:
    names = _last_names(bytes(data)) if len(data) < _SMALL else decode(data, list[str], "NodeNames")
    return _bounded(names, "NodeNames")


def read_args(fields: Fields, reader: PodReader) -> Args:
    pod = read_pod(fields.raw("Pod"), reader)
    names = _read_names(fields.raw("NodeNames")) if "NodeNames" in fields else []
    if names or "Nodes" not in fields:
        if "NodeNames" not in fields:
            raise field_error("NodeNames or Nodes", "missing")
        return Args(pod, names, [], None)
    items = _bounded(Fields(fields.raw("Nodes"), "Nodes").get("items", list[Raw], []), "Nodes.items")
    nodes = _read_nodes(items)
    return Args(pod, [node.name for node in nodes], nodes, items)


def _read_nodes(items: list[Raw]) -> list[Node]:
    nodes = []
    labels = 0
    for position, item in enumerate(items):
        try:
            if len(item) > MAX_POD_BYTES:
                raise InputError(f"larger than {MAX_POD_BYTES // 1024**2} MiB")
            node = read_node(item)
            labels += len(node.labels) + len(node.taints) + len(node.allocatable or ())
            if labels > MAX_NODE_LABELS:
                raise InputError(
                    f"the nodes have more than {MAX_NODE_LABELS:,} labels, taints and resources in all"
                )
            if node.problems:
                raise InputError(node.problems[0])
        except InputError as error:
            raise field_error(f"Nodes.items[{position}]", str(error)) from None
        nodes.append(node)
    return nodes


def filter_result(args: Args, refused: dict[str, str]) -> dict[str, object]:
    """Refusals are all unresolvable: `FailedNodes` sets off a retry loop, and starts no preemption."""
    names = args.names
    result: dict[str, object] = {"Nodes": None, "NodeNames": None}
    if args.items is None:
        result["NodeNames"] = list(itertools.filterfalse(refused.__contains__, names)) if refused else names
    else:
        result["Nodes"] = {
            "items": [raw for name, raw in zip(names, args.items, strict=True) if name not in refused]
        }
    return result | {"FailedNodes": {}, "FailedAndUnresolvableNodes": refused, "Error": ""}


class _HostPriority(Struct, rename="pascal", gc=False):
    host: str
    score: int


def priority_list(args: Args, scores: dict[str, int]) -> list[_HostPriority]:
    """Zeros are left out: a missing host gets 0, and the scheduler has less to decode."""
    if not scores:
        return []
    # The protocol's scores go from 0 to 10.
    return [_HostPriority(name, scores[name] // 10) for name in args.names if scores[name] >= 10]


def _object_name(fields: Fields, field: str) -> str:
    name = fields.get(field, str)
    if not 0 < len(name) <= 253 or "/" in name or name in (".", ".."):
        raise field_error(field, "not the name of a Kubernetes object")
    return name


def read_binding(fields: Fields) -> Bind:
    return Bind(
        name=_object_name(fields, "PodName"),
        namespace=_object_name(fields, "PodNamespace"),
        uid=fields.get("PodUID", str, ""),
        node=_object_name(fields, "Node"),
    )


class Proposal(NamedTuple):
    uids: list[str]
    budgets_broken: int


def _victim_uid(item: Raw, path: str, *, is_whole_pod: bool) -> str:
    fields = Fields(item, path)
    if is_whole_pod:
        fields = Fields(fields.raw("metadata"), f"{path}.metadata")
    return fields.get("UID", str)


def read_victims(fields: Fields) -> dict[str, Proposal]:
    """By node."""
    whole_pods = "NodeNameToVictims" in fields and "NodeNameToMetaVictims" not in fields
    name = "NodeNameToVictims" if whole_pods else "NodeNameToMetaVictims"
    proposals = {}
    count = 0
    for node, data in _members(fields.raw(name), name).items():
        victims = Fields(b"{}" if data == ABSENT else data, f"{name}.{node}")
        listed = victims.get("Pods", list[Raw], [])
        count += len(listed)
        if count > MAX_VICTIMS:
            raise field_error(name, f"more than {MAX_VICTIMS:,} victims")
        uids = [
            _victim_uid(item, f"{name}.{node}.Pods[{position}]", is_whole_pod=whole_pods)
            for position, item in enumerate(listed)
        ]
        proposals[node] = Proposal(uids, victims.get("NumPDBViolations", int, 0))
    return proposals
