"""Reads large YAML with rapidyaml, a piece at a time, and gives what `yaml_text` would give.

A piece that rapidyaml might read differently goes to `yaml_text`. So does the whole file if it has anchors,
errors or repeated keys, as their limits and messages need the whole.
"""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager

import msgspec
import ryml
from msgspec import Raw

from extender.model.decoding import InputError
from extender.model.yaml_text import FLAGS, NUMBERS, TEXT_MAPS, yaml_documents

_PIECE = 200_000  # Characters.
_EMPTY = b"null"
_DOCUMENT = re.compile(r"\n---[ \t]*\r?(?=\n)")
_ITEMS = re.compile(r"(?:^|\n)items:[ \t]*\r?\n( *)- ")
_MARKS = [re.compile(pattern) for pattern in (r"&(?<![^\s\[{,]&)[\w-]", r"!(?<![^\s\[{,]!)[!\w<]", r"<<\s*:")]
_TEXT_LISTS = ("values", "namespaces", "matchLabelKeys", "mismatchLabelKeys", "accessModes")
_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'


def _after(keys: Collection[str]) -> str:
    """Matches at the value of one of the keys. Their last letters rule most others out in one step."""
    ending = "".join(f"[{''.join(sorted({key[-i] for key in keys}))}]" for i in (4, 3, 2, 1))
    return f'(?<={ending}": )(?:' + "|".join(f'(?<="{key}": )' for key in sorted(keys)) + ")"


# Every other number or boolean is text to us. rapidyaml keeps it as it was typed.
_UNQUOTED = re.compile(
    rf'": (?=[-0-9tf])(?<!\\": )(?!{_after(NUMBERS | FLAGS)})(-?\d+|true|false)(?=[,}}\n])'
)
_ODD_VALUE = re.compile(
    r'": (?!\{\})(?:"(?:~|Null|NULL)"'
    rf"|{_after(NUMBERS)}(?![{{\[]|-?(?:0|[1-9]\d{{0,17}})[,}}\n])"
    rf"|{_after(FLAGS)}(?![{{\[]|true|false)"
    rf'|(?=\{{){_after(TEXT_MAPS)}\{{(?:\s*{_STRING}: {_STRING},)*\s*{_STRING}: [^"]'
    rf'|(?=\[){_after(_TEXT_LISTS)}\[(?:\s*{_STRING},)*\s*+(?:[^"\]]|"(?:~|Null|NULL)"))'
)


def _refuse(number: str) -> None:
    raise ValueError(f"rapidyaml may have respelt {number}")


_DECODER = msgspec.json.Decoder(float_hook=_refuse)


class _NeedsTheWhole(Exception):
    pass


@contextmanager
def _silenced() -> Iterator[None]:
    """rapidyaml prints each error besides raising it."""
    kept = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


def _quickly(text: str) -> bytes | None:
    """As JSON, or None if in doubt."""
    if any(mark.search(text) for mark in _MARKS):
        return None
    buffer = bytearray(3 * len(text) + 100)  # `ryml.emit_json` would make its own, and never free it.
    try:
        with _silenced():
            emitted = ryml.emit_json_in_place(ryml.parse_in_arena(text.encode()), buffer)
        converted = _UNQUOTED.sub(lambda found: f'": "{found[1]}"', str(emitted or b"", "utf-8"))
        compact = msgspec.json.encode(_DECODER.decode(converted))
    except (ryml.ExceptionBasic, msgspec.DecodeError, RecursionError, ValueError, IndexError):
        return None
    repeats_a_key = converted.count('":') != compact.count(b'":')
    return None if repeats_a_key or compact == _EMPTY or _ODD_VALUE.search(converted) else compact


def _piece(text: str) -> bytes:
    if data := _quickly(text):
        return data
    try:
        documents = [document for _, document in yaml_documents(text, max_expansion=0)]
    except InputError:
        raise _NeedsTheWhole from None
    if len(documents) > 1:
        raise _NeedsTheWhole
    return msgspec.json.encode(documents[0]) if documents else _EMPTY


def _pieces(text: str, start: int, end: int) -> Iterator[bytes]:
    """One document. A List comes as several shorter ones."""
    if end - start < _PIECE or not (items := _ITEMS.search(text, start, end)):
        yield _piece(text[start:end])
        return
    position, entry = items.start(1), f"\n{items[1]}- "
    after = re.compile(r"\n[^-\s#]").search(text, position, end)
    last = after.start() + 1 if after else end
    envelope = _DECODER.decode(_piece(f"{text[start : items.start()]}\nitems: []\n{text[last:end]}"))
    while position < last:
        cut = text.find(entry, position + _PIECE, last) + 1 or last
        if not (isinstance(envelope, dict) and (entries := _piece(text[position:cut])).startswith(b"[")):
            raise _NeedsTheWhole
        yield msgspec.json.encode(envelope | {"items": Raw(entries)})
        position = cut


def documents(text: str) -> list[tuple[int, Raw]] | None:
    """Each as JSON, after its line's number. None when the file must be read as a whole."""
    found, start, line = [], 0, 1
    try:
        for end, following in [*(each.span() for each in _DOCUMENT.finditer(text)), (len(text), len(text))]:
            found += [(line, Raw(each)) for each in _pieces(text, start, end + 1) if each != _EMPTY]
            line += text.count("\n", start, following + 1)
            start = following + 1
    except _NeedsTheWhole:
        return None
    return found
