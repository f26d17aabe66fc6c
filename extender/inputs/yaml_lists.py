"""Reads the List that `kubectl get -o yaml` writes, item by item, with rapidyaml.

rapidyaml makes JSON of an item several times faster than libyaml gives its events. That JSON cannot show all
that was typed, so an item with anything unusual goes to `yaml_text`, which also words every error.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Raw

from extender.model.errors import InputError
from extender.readers.yaml_text import FLAGS, unquoted, yaml_documents

_HEAD = re.compile(r"(?:---\r?\n)?apiVersion: v1\r?\nitems:(?=\r?\n- )")
_END_OF_ITEM = re.compile(r"\n(?=[^ \r\n#])")
_ALIAS = re.compile(r"\*[\w-]")
_UNUSUAL = ("!!", "<<", " -0")  # A tag, a merge, and the one whole number that JSON does not keep.
# rapidyaml gives these as text, with or without quotes.
_OTHER_NULLS = frozenset({"~", "Null", "NULL"})
_STANDARD_ERROR = 2
_ROOM_FOR_JSON = 4  # Times the YAML. For an item that needs more, rapidyaml raises IndexError.


class _Unusual(Exception):
    """The JSON does not show what was typed."""


@lru_cache(maxsize=1024, typed=True)
def _as_typed(value: Any, key: str, parent: str) -> Any:
    if isinstance(value, float):
        raise _Unusual
    text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
    meaning = unquoted(text, key, parent)
    # A null may have been typed as nothing, and a text with or without quotes.
    if (value is None or isinstance(value, str)) and meaning != value:
        raise _Unusual
    return meaning


def _retype(collection: Any, name: str) -> int:
    """Gives each scalar the type that `yaml_text` would. Returns how many values there are, at any depth."""
    is_list = type(collection) is list
    parent = "[]" if is_list else name
    entries: Iterable[tuple[Any, Any]] = enumerate(collection) if is_list else collection.items()
    count = len(collection)
    for place, value in entries:
        key = name if is_list else place
        kind = type(value)
        if kind is dict or kind is list:
            if value:
                count += _retype(value, key)
        elif kind is not str or key in FLAGS or value in _OTHER_NULLS:
            collection[place] = _as_typed(value, key, parent)
    return count


@contextmanager
def _silenced() -> Iterator[None]:
    """rapidyaml prints an error before it raises it, with a line number that is not the file's."""
    kept = os.dup(_STANDARD_ERROR)
    with open(os.devnull, "wb", buffering=0) as nowhere:
        os.dup2(nowhere.fileno(), _STANDARD_ERROR)
    try:
        yield
    finally:
        os.dup2(kept, _STANDARD_ERROR)
        os.close(kept)


def _read_quickly(text: str) -> Any:
    import ryml  # Only here, so that a command with no YAML does not wait for it.

    if _ALIAS.search(text) or any(mark in text for mark in _UNUSUAL):
        raise _Unusual
    data = text.encode()
    # Into a buffer of ours, as `emit_json` never frees the one that it makes.
    buffer = bytearray(_ROOM_FOR_JSON * len(data))
    try:
        with _silenced():
            tree = ryml.parse_in_arena(data)
            as_json = ryml.emit_json_in_place(tree, buffer)
        items = msgspec.json.decode(as_json, type=list)
    except (ryml.ExceptionBasic, IndexError, msgspec.DecodeError, UnicodeError):
        raise _Unusual from None
    has_repeated_key = 1 + _retype(items, "items") != tree.size()
    if has_repeated_key:
        raise _Unusual
    return items


def _read_item(text: str) -> list[Raw]:
    """Raises InputError for one that only the whole file explains, or that needs a warning."""
    try:
        items = _read_quickly(text)
    except _Unusual:
        _, document = next(yaml_documents(f"items:\n{text}", max_expansion=0))
        items = document["items"]
    return [Raw(msgspec.json.encode(item)) for item in items]


def _read_list(text: str, head: str) -> list[tuple[int, Any]]:
    items: list[Raw] = []
    start = text.index("- ", len(head))
    while text.startswith("- ", start):
        boundary = _END_OF_ITEM.search(text, start)
        end = boundary.end() if boundary else len(text)
        items += _read_item(text[start:end])
        start = end
    # What follows keeps its line numbers.
    blank_lines = "\n" * text.count("\n", len(head), start)
    documents = list(yaml_documents(f"{head} []{blank_lines}{text[start:]}", packs_items=True))
    _, listing = documents[0]
    listing["items"] = items
    return documents


def documents_in(text: str, warn: Callable[[str], None]) -> Iterator[tuple[int, Any]]:
    """As `yaml_documents` gives them, with each item of a list as `Raw` JSON."""
    if head := _HEAD.match(text):
        with suppress(InputError):
            return iter(_read_list(text, head[0]))
    return yaml_documents(text, warn=warn, packs_items=True)
