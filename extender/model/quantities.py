"""Resource quantities as whole numbers: millicores for CPU, and units for everything else."""

import math
import re
from fractions import Fraction
from functools import lru_cache

from extender.model.errors import field_error

Quantity = str | int | float
Amounts = tuple[tuple[str, int], ...]

_FORM = re.compile(
    r"\+?([0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})(?:[eE]([-+]?[0-9]{1,2})|([KMGTPE]i|[numkMGTPE]))?"
)
_BINARY = {f"{letter}i": 1024**power for power, letter in enumerate("KMGTPE", 1)}
_SCALES = _BINARY | {letter: Fraction(1000) ** power for power, letter in enumerate("num kMGTPE", -3)}


@lru_cache(maxsize=4096)
def amount(resource: str, given: Quantity) -> int:
    """Rounded up, as kube-scheduler does."""
    found = _FORM.fullmatch(str(given).strip())
    if not found:
        raise field_error(resource, f"{str(given)[:50]!r} is not a quantity")
    value = Fraction(found[1]) * Fraction(10) ** int(found[2] or 0) * _SCALES[found[3] or " "]
    return math.ceil(value * (1000 if resource == "cpu" else 1))


def amounts(given: dict[str, Quantity] | None) -> dict[str, int]:
    return {resource: amount(resource, value) for resource, value in (given or {}).items()}


def as_quantity(resource: str, value: int) -> str:
    """Exactly, as a manifest would have it."""
    if resource == "cpu":
        return f"{value}m" if value % 1000 else str(value // 1000)
    if resource.endswith(("memory", "storage")) or resource.startswith("hugepages-"):
        for unit, size in reversed(_BINARY.items()):
            if value and value % size == 0:
                return f"{value // size}{unit}"
    return str(value)


def in_words(resource: str, value: int) -> str:
    if resource == "cpu":
        return f"{value / 1000:.10g}"
    if resource.endswith(("memory", "storage")) or resource.startswith("hugepages-"):
        for unit, size in reversed(_BINARY.items()):
            if value >= size:
                return f"{round(value / size, 2):g}{unit}"
    return str(value)


def share_of(value: int | str, total: int, path: str, *, round_up: bool = True) -> int:
    """Kubernetes' IntOrString: a count, or a percentage of the total."""
    if isinstance(value, int):
        return value
    share = re.fullmatch(r"([0-9]{1,4})%", value)
    if not share:
        raise field_error(path, "expected a whole number or a percentage")
    return (total * int(share[1]) + 99 * round_up) // 100
