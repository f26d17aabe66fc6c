"""API objects from files, in the forms and encodings that people really have them in."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw, Struct

from extender.model.decoding import ABSENT, InputError, Wire, decode
from extender.model.policy import Policy, read_policy
from extender.model.yaml_text import yaml_documents

_SUFFIXES = (".json", ".jsonl", ".ndjson", ".yaml", ".yml")
# `kubectl cluster-info dump` puts each container's log between its lists.
_LOGS = re.compile(r"^==== START logs for (.*) ====\r?\n(?s:.*?)==== END logs for \1 ====\r?$", re.MULTILINE)
_BETWEEN = re.compile(r"(?:[\s\ufeff]|---)*")
_OWN_GROUPS = (
    "",
    "apps",
    "batch",
    "policy",
    "autoscaling",
    "storage.k8s.io",
    "node.k8s.io",
    "scheduling.k8s.io",
)
LARGE_YAML = 1_000_000  # Characters.
_MAX_LIST_DEPTH = 10
STDIN = "standard input"
_NOT_TEXT = "not text in UTF-8 or UTF-16; save the file as UTF-8"
_KIND_NAME = re.compile(r"[A-Za-z][-A-Za-z0-9.]*")
# Other kinds are skipped without a word, which a slip in one of these must not be.
_KINDS = {
    kind.lower() + s: kind
    for kind in ("Pod", "Deployment", "StatefulSet", "ReplicaSet", "Job", "Node", "Namespace", "List")
    for s in ("", "s")
}


class Item(Struct):
    kind: str
    data: Raw
    file: str
    position: int
    line: int = 0  # Where its document starts.


class _Envelope(Wire):
    kind: str | None = None
    api_version: str | None = None
    items: Raw = ABSENT


def read_text(path: str) -> str:
    """`-` is standard input. Errors leave naming the file to the caller."""
    try:
        data = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
        # A dump's logs may hold any bytes, so stray ones are refused only once the logs are cut out.
        return data.decode(json.detect_encoding(data), "surrogateescape")
    except OSError as error:
        raise InputError(error.strerror or str(error)) from None
    except UnicodeError:
        raise InputError(_NOT_TEXT) from None


def _checked(text: str) -> str:
    if not text.isascii() and (stray := re.search("[\udc80-\udcff]", text)):
        line = text.count("\n", 0, stray.start()) + 1
        raise InputError(f"line {line}: {_NOT_TEXT}")
    return text


def load_policy(path: str) -> Policy:
    try:
        return read_policy(_checked(read_text(path)))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _json_values(text: str) -> list[tuple[int, Raw]]:
    """One value or several in a row, which covers JSON Lines. The text is kept, so 1.10 stays 1.10."""
    try:
        return [(1, msgspec.json.decode(text, type=Raw))]
    except (msgspec.DecodeError, UnicodeError):
        pass
    values, position, decoder = [], 0, json.JSONDecoder(object_pairs_hook=lambda _: None)
    line, counted = 1, 0
    while (gap := _BETWEEN.match(text, position)) and (start := gap.end()) < len(text):
        _, position = decoder.raw_decode(text, start)
        line, counted = line + text.count("\n", counted, start), start
        values.append((line, Raw(text[start:position].encode())))
    return values


def _documents(text: str, warn: Callable[[str], None]) -> list[tuple[int, Raw]]:
    if "==== START logs" in text:
        text, logs = _LOGS.subn("", text)
        if logs and not text.lstrip().startswith("{"):  # Its YAML form has no separators either.
            text = re.sub(r"^apiVersion:", "---\napiVersion:", text, flags=re.MULTILINE)
    json_problem, text = None, _checked(text)
    if re.match(r"\s*[{\[]", text):
        try:
            return _json_values(text)
        except RecursionError:
            raise InputError("nested too deeply") from None
        except json.JSONDecodeError as error:
            json_problem = InputError(f"line {error.lineno}: not valid JSON: {error.msg}")
        except ValueError as error:
            json_problem = InputError(f"not valid JSON: {error}")
    if len(text) >= LARGE_YAML and not json_problem:
        from extender.inputs import large_yaml

        if (documents := large_yaml.documents(text)) is not None:
            return documents
    try:
        return [
            (line, Raw(msgspec.json.encode(document))) for line, document in yaml_documents(text, warn=warn)
        ]
    except InputError as error:
        raise json_problem or error from None


def _objects(document: Raw, implied_kind: str = "", depth: int = 0) -> Iterator[tuple[str, Raw]]:
    if depth > _MAX_LIST_DEPTH:
        raise InputError("lists are nested too deeply")
    first = bytes(memoryview(document)[:1])
    items: Any = document
    if first == b"{":
        envelope = decode(document, _Envelope)
        kind = envelope.kind or implied_kind
        if (meant := _KINDS.get(re.sub(r"\W", "", kind).lower(), kind)) != kind:
            raise InputError(f"kind: {kind[:100]!r} is not a kind (did you mean {meant}?)")
        if not (kind.endswith("List") or (not kind and envelope.items != ABSENT)):
            if not kind:
                raise InputError("kind: missing")
            # Other groups reuse the core's kinds: longhorn.io has a Node.
            group = (envelope.api_version or "").rpartition("/")[0]
            yield kind if group in _OWN_GROUPS else f"{kind}.{group}", document
            return
        items, implied_kind = envelope.items, kind.removesuffix("List")
    elif first != b"[":
        raise InputError("expected a Kubernetes object or a list of them")
    if items != ABSENT:
        for item in decode(items, list[Raw], "items"):
            yield from _objects(item, implied_kind, depth + 1)


def _expanded(path: str) -> list[str]:
    root = Path(path)
    if path == "-" or not root.is_dir():
        return [path]
    found = sorted(
        str(each)
        for each in root.rglob("*")
        if each.suffix.lower() in _SUFFIXES
        and each.is_file()
        and not any(part.startswith(".") for part in each.relative_to(root).parts)
    )
    if not found:
        raise InputError(f"{path}: no {', '.join(_SUFFIXES)} files in this directory")
    return found


def _warn_of(file: str, warn: Callable[[str], None], problem: str) -> None:
    warn(f"{file}: {problem}")


def read_items(paths: Iterable[str], warn: Callable[[str], None] = lambda _: None) -> Iterator[Item]:
    for path in (file for given in paths for file in _expanded(given)):
        name = STDIN if path == "-" else path
        try:
            documents = _documents(read_text(path), partial(_warn_of, name, warn))
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        position = 0
        try:
            for line, document in documents:
                for position, (kind, data) in enumerate(_objects(document), position + 1):  # noqa: B020
                    if not _KIND_NAME.fullmatch(kind):
                        warn(f"{name}: object {position} is skipped: {kind[:100]!r} is not a valid kind")
                    yield Item(kind, data, name, position, line)
        except InputError as error:
            raise InputError(f"{name}: object {position + 1}: {error}") from None
