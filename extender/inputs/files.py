"""API objects from files, in the forms and encodings that people really have them in."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw, Struct

from extender.model.errors import InputError, naming
from extender.model.kinds import KINDS
from extender.model.policy import Policy
from extender.model.words import some
from extender.readers.parts.decoding import ABSENT, Wire, decode
from extender.readers.parts.yaml_text import yaml_documents
from extender.readers.rules.policy import read_policy

_SUFFIXES = (".json", ".jsonl", ".ndjson", ".yaml", ".yml")
# `kubectl cluster-info dump` puts each container's log between its lists.
_LOGS = re.compile(r"^==== START logs for (.*) ====\r?\n(?s:.*?)==== END logs for \1 ====\r?$", re.MULTILINE)
_BETWEEN = re.compile(r"(?:[\s\ufeff]|---)*")
_GROUP_OF = {kind.name: kind.group for kind in KINDS.values()}
_BUILT_IN_GROUPS = {kind.group for kind in KINDS.values() if not kind.is_custom}
_SLOW_AS_YAML = 20_000_000  # Characters.
_MAX_LIST_DEPTH = 10
_MAX_NAMED = 20
_LOOKS_LIKE_OBJECTS = re.compile(r"""(?s)\A(?=.*?\bkind["']?\s*:)(?=.*?\b(?:metadata|items)["']?\s*:)""")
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

    def __str__(self) -> str:
        return f"{self.file}: {self.kind}, object {self.position}"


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
    except UnicodeError:
        raise InputError(_NOT_TEXT) from None


def _checked(text: str) -> str:
    if text.isascii():
        return text
    if stray := re.search("[\udc80-\udcff]", text):
        line = text.count("\n", 0, stray.start()) + 1
        raise InputError(f"line {line}: {_NOT_TEXT}")
    return text


def load_policy(path: str) -> Policy:
    with naming(path):
        return read_policy(_checked(read_text(path)))


def _json_values(text: str) -> list[tuple[int, Raw]]:
    """One value or several in a row, which covers JSON Lines. The text is kept, so 1.10 stays 1.10."""
    try:
        return [(1, msgspec.json.decode(text, type=Raw))]
    except (msgspec.DecodeError, UnicodeError):
        pass
    values = []
    position = 0
    decoder = json.JSONDecoder(object_pairs_hook=lambda _: None)
    line = 1
    counted = 0
    while gap := _BETWEEN.match(text, position):
        start = gap.end()
        if start == len(text):
            break
        _, position = decoder.raw_decode(text, start)
        line = line + text.count("\n", counted, start)
        counted = start
        values.append((line, Raw(text[start:position].encode())))
    return values


def _documents(text: str, warn: Callable[[str], None]) -> list[tuple[int, Raw]]:
    if "==== START logs" in text:
        text, logs = _LOGS.subn("", text)
        if logs and not text.lstrip().startswith("{"):  # Its YAML form has no separators either.
            text = re.sub(r"^apiVersion:", "---\napiVersion:", text, flags=re.MULTILINE)
    json_problem = None
    text = _checked(text)
    if re.match(r"\s*[{\[]", text):
        try:
            return _json_values(text)
        except RecursionError:
            raise InputError("nested too deeply") from None
        except json.JSONDecodeError as error:
            json_problem = InputError(f"line {error.lineno}: not valid JSON: {error.msg}")
        except ValueError as error:
            json_problem = InputError(f"not valid JSON: {error}")
    if len(text) > _SLOW_AS_YAML:
        warn(
            "a file of this size loads several times faster as JSON, which `kubectl affinity snapshot` writes"
        )
    try:
        documents = yaml_documents(text, warn=warn, packs_items=True)
        return [(line, Raw(msgspec.json.encode(document))) for line, document in documents]
    except InputError as error:
        raise json_problem or error from None


def _refuse_misspelt(kind: str) -> None:
    meant = _KINDS.get(re.sub(r"\W", "", kind).lower(), kind)
    if meant != kind:
        raise InputError(f"kind: {kind[:100]!r} is not a kind (did you mean {meant}?)")


def _objects(document: Raw, implied_kind: str = "", depth: int = 0) -> Iterator[tuple[str, Raw]]:
    if depth > _MAX_LIST_DEPTH:
        raise InputError("lists are nested too deeply")
    first = bytes(memoryview(document)[:1])
    items: Any = document
    if first == b"{":
        envelope = decode(document, _Envelope)
        kind = envelope.kind or implied_kind
        if kind not in _GROUP_OF:
            _refuse_misspelt(kind)
        is_list = kind.endswith("List") if kind else envelope.items != ABSENT
        if not is_list:
            if not kind:
                raise InputError("kind: missing")
            # Other groups reuse the core's kinds: longhorn.io has a Node.
            group = (envelope.api_version or "").rpartition("/")[0]
            is_ours = group in _BUILT_IN_GROUPS or group == _GROUP_OF.get(kind)
            yield kind if is_ours else f"{kind}.{group}", document
            return
        items = envelope.items
        implied_kind = kind.removesuffix("List")
    elif first != b"[":
        raise InputError("expected a Kubernetes object or a list of them")
    if items != ABSENT:
        for item in decode(items, list[Raw], "items"):
            yield from _objects(item, implied_kind, depth + 1)


def files_in(root: Path) -> list[Path]:
    """But for hidden ones."""
    paths = (path.relative_to(root) for path in root.rglob("*") if path.is_file())
    return sorted(root / path for path in paths if not any(part.startswith(".") for part in path.parts))


def _items(text: str, name: str, warn: Callable[[str], None]) -> Iterator[Item]:
    position = 0
    for line, document in _documents(text, lambda problem: warn(f"{name}: {problem}")):
        try:
            for kind, data in _objects(document):
                position += 1
                if kind not in _GROUP_OF and not _KIND_NAME.fullmatch(kind):
                    warn(f"{name}: object {position} is skipped: {kind[:100]!r} is not a valid kind")
                yield Item(kind, data, name, position, line)
        except InputError as error:
            raise InputError(f"object {position + 1}: {error}") from None


def _file_items(path: str, warn: Callable[[str], None], skipped: list[str] | None = None) -> Iterator[Item]:
    """With `skipped`, a file that holds no Kubernetes objects goes there. A damaged one is still an error."""
    name = STDIN if path == "-" else path
    with naming(name):
        text = read_text(path)
        if skipped is not None and not _LOOKS_LIKE_OBJECTS.search(text):
            skipped.append(path)
        else:
            yield from _items(text, name, warn)


def _folder_items(root: Path, warn: Callable[[str], None], *, bundle: bool) -> Iterator[Item]:
    files = files_in(root)
    readable = [str(file) for file in files if file.suffix.lower() in _SUFFIXES]
    if not readable:
        raise InputError(f"{root}: no {', '.join(_SUFFIXES)} files in this directory")
    skipped = [str(file) for file in files if file.suffix.lower() not in _SUFFIXES]
    for path in readable:
        yield from _file_items(path, warn, skipped if bundle else None)
    if bundle and skipped:
        names = (
            Path(file).relative_to(root) for file in sorted(skipped, key=lambda file: file not in readable)
        )
        warn(f"{root}: skipped, as they hold no Kubernetes objects: {some(names, _MAX_NAMED)}")


def read_items(
    paths: Iterable[str], warn: Callable[[str], None] = lambda warning: None, *, bundle: bool = False
) -> Iterator[Item]:
    """With `bundle`, a folder may hold other files too, as a support bundle does."""
    for path in paths:
        if path != "-" and Path(path).is_dir():
            yield from _folder_items(Path(path), warn, bundle=bundle)
        else:
            yield from _file_items(path, warn)


def version_of(path: str) -> tuple[int, ...]:
    """It changes with the file. Links are followed, as that is how a mounted volume changes."""
    try:
        stat = os.stat(path)
    except OSError:
        return ()
    return stat.st_ino, stat.st_ctime_ns, stat.st_size
