"""The annotation by which a workload says how many ready pods it needs."""

import re

from extender.model.errors import field_error
from extender.model.objects import MIN_READY
from extender.model.quantities import share_of


def majority(members: int) -> int:
    return members // 2 + 1


def min_ready(text: str, replicas: int, path: str = f"annotation {MIN_READY}") -> int:
    value = text.strip().lower()
    if value == "majority":
        return majority(replicas)
    if re.fullmatch("[0-9]{1,9}", value):
        return int(value)
    if re.fullmatch("(100|[0-9]{1,2})%", value):
        return share_of(value, replicas, MIN_READY)
    raise field_error(path, f"{text!r} is not a whole number, a percentage up to 100%, or majority")
