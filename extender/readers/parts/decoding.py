"""Typed decoding whose errors name the field as a path that the user can find."""

import difflib
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar

import msgspec
from msgspec import Raw

from extender.model.errors import InputError, field_error, join

T = TypeVar("T")
D = TypeVar("D")

ABSENT = Raw(b"null")
_FAILURES = (msgspec.DecodeError, RecursionError, UnicodeError)


def _number(text: str) -> int | float:
    """Tools such as Helm write whole numbers as 50.0, and kubectl takes them."""
    number = float(text)
    return int(number) if number.is_integer() else number


_UNTYPED = msgspec.json.Decoder(float_hook=_number)


def _explained(error: Exception, path: str) -> InputError:
    if isinstance(error, RecursionError):
        return field_error(path, "nested too deeply")
    if isinstance(error, UnicodeError):
        return field_error(path, "not valid UTF-8")
    problem, _, where = str(error).partition(" - at `$")
    return field_error(join(path, where.strip("`.").replace("[...]", "")), problem.replace("`", "'"))


def decode(
    data: bytes | Raw, kind: type[T], path: str = "", hook: Callable[[type, Any], Any] | None = None
) -> T:
    try:
        return msgspec.json.decode(data, type=kind, dec_hook=hook)
    except _FAILURES as error:
        raise _explained(error, path) from None


def decode_or(default: D, data: bytes | Raw, kind: type[T]) -> T | D:
    """For what no verdict of ours depends on."""
    try:
        return default if data == ABSENT else decode(data, kind)
    except InputError:
        return default


def decode_any(data: bytes | Raw, path: str = "") -> Any:
    try:
        return _UNTYPED.decode(data)
    except _FAILURES as error:
        raise _explained(error, path) from None


def convert(value: object, kind: type[T], path: str, *, strict: bool = False) -> T:
    """With `strict`, a field that `kind` does not have is an error."""
    try:
        result = msgspec.convert(value, kind)
    except (msgspec.ValidationError, RecursionError) as error:
        raise _explained(error, path) from None
    if strict:
        _refuse_unknown(value, result, path)
    return result


def _refuse_unknown(given: object, read: object, path: str) -> None:
    if isinstance(read, msgspec.Struct) and isinstance(given, dict):
        known = dict(zip(read.__struct_encode_fields__, msgspec.structs.astuple(read), strict=True))
        for name, value in given.items():
            if name not in known:
                close = difflib.get_close_matches(name[:100], known, n=1)
                hint = f" (did you mean {close[0]}?)" if close else ""
                raise field_error(join(path, name), f"unknown field{hint}")
            _refuse_unknown(value, known[name], join(path, name))
    elif isinstance(read, list) and isinstance(given, list):
        for position, pair in enumerate(zip(given, read, strict=True)):
            _refuse_unknown(*pair, f"{path}[{position}]")


def shared(read: Callable[..., T]) -> Callable[..., T]:
    """Parses once what replicas have in common. Few large inputs are kept, or they could fill the memory."""
    small = lru_cache(maxsize=2048)(read)
    large = lru_cache(maxsize=8)(read)

    def cached(*parts: Any) -> T:
        size = 0
        for part in parts:
            if part.__class__ is bytes:
                size += len(part)
        return (small if size < 8192 else large)(*parts)

    return cached


def version_number(resource_version: str | None) -> int:
    """0 when it is absent, or not one of the API server's."""
    text = resource_version or ""
    return int(text) if text.isascii() and text.isdigit() and len(text) < 30 else 0


def whole_number(text: object) -> int:
    """Of an annotation. 0 when it is absent, or no number."""
    digits = str(text).strip()
    if digits.removeprefix("-").isdecimal() and len(digits) < 12:
        return int(digits)
    return 0


class Wire(msgspec.Struct, rename="camel", gc=False):
    """The base of every struct that mirrors a part of an API object."""
