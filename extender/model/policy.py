"""Cluster-wide rules and minimums, which apply to pods that do not carry them."""

from msgspec import Struct

from extender.model.rules import Rules
from extender.model.terms import Selection


class PolicyEntry(Struct, frozen=True, gc=False):
    name: str
    enforce: bool
    applies_to: Selection
    rules: Rules


class MinReadyEntry(Struct, frozen=True, gc=False):
    applies_to: Selection
    workload: str  # Kind/name, or nothing for every workload whose pods are selected.
    min_ready: str


class Policy(Struct, frozen=True, gc=False):
    entries: tuple[PolicyEntry, ...] = ()
    minimums: tuple[MinReadyEntry, ...] = ()
