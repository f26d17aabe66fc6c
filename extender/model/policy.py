"""Cluster-wide rules, which apply to pods that do not carry them."""

from msgspec import Struct

from extender.model.rules import Rules
from extender.model.terms import Selection


class PolicyEntry(Struct, frozen=True, gc=False):
    name: str
    enforce: bool
    applies_to: Selection
    rules: Rules


Policy = tuple[PolicyEntry, ...]
