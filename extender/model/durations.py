"""Lengths of time as people type and read them, and moments as the API has them."""

import re
from datetime import UTC, datetime
from functools import lru_cache

from extender.model.errors import InputError

_UNITS = {"h": 3600, "m": 60, "s": 1}
_PART = re.compile(r"([0-9]{1,7}(?:\.[0-9]{1,3})?)([hms])")
_LONGEST = 7 * 86400


def parse_duration(text: str) -> float:
    """Seconds, from `90s`, `15m` or `1h30m`. A bare number is seconds."""
    typed = text.strip().lower()
    if typed[-1:].isdigit() and not _PART.match(typed):
        typed += "s"
    if not typed or _PART.sub("", typed):
        raise InputError(f"{text[:50]!r} is not a duration: write it like 90s, 15m or 1h30m")
    seconds = sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(typed))
    if seconds > _LONGEST:
        raise InputError(f"{text[:50]!r} is longer than a week")
    return seconds


def duration_in_words(seconds: float) -> str:
    if seconds < 120:
        return f"{round(seconds)} s"
    minutes = round(seconds / 60)
    if minutes < 120:
        return f"{minutes} min"
    hours, minutes = divmod(minutes, 60)
    if hours >= 48:
        return f"{hours // 24} days"
    return f"{hours} h {minutes} min" if minutes else f"{hours} h"


def duration_as_flag(seconds: float) -> str:
    whole = round(seconds)
    return f"{whole}s" if whole % 60 else f"{whole // 60}m"


@lru_cache(maxsize=4096)
def seconds_of(timestamp: str) -> int:
    """Since 1970, or 0 if it is no timestamp."""
    try:
        return int(datetime.fromisoformat(timestamp).timestamp())
    except (ValueError, OverflowError):
        return 0


@lru_cache(maxsize=4096)
def timestamp_of(seconds: int) -> str:
    """As the API writes it, a form in which times also compare as text."""
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
