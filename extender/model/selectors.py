"""Label selectors, in one canonical form so that equal selectors share their place in the index."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec import Struct

Labels = Mapping[str, str]


class Requirement(Struct, frozen=True, order=True, gc=False):
    key: str
    operator: str
    values: tuple[str, ...] = ()  # Sorted.

    def matches(self, labels: Labels) -> bool:
        value = labels.get(self.key)
        match self.operator:
            case "In":
                return value in self.values if len(self.values) < 16 else self._lists(value)
            case "NotIn":
                return value not in self.values if len(self.values) < 16 else not self._lists(value)
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        try:
            difference = int(value or "") - int(self.values[0])
        except ValueError:
            return False
        return difference > 0 if self.operator == "Gt" else difference < 0

    def as_json(self) -> dict[str, Any]:
        expression: dict[str, Any] = {"key": self.key, "operator": self.operator}
        if self.values:
            expression["values"] = list(self.values)
        return expression

    def _lists(self, value: str | None) -> bool:
        position = bisect_left(self.values, value or "")
        return self.values[position : position + 1] == (value,)

    def __str__(self) -> str:
        match self.operator, self.values:
            case "In", (value,):
                return f"{self.key}={value}"
            case "NotIn", (value,):
                return f"{self.key}!={value}"
            case "Exists", _:
                return self.key
            case "DoesNotExist", _:
                return f"!{self.key}"
        return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"


class Selector(Struct, frozen=True, cache_hash=True, gc=False):
    """With no requirements it selects everything. An absent selector is None, and selects nothing."""

    requirements: tuple[Requirement, ...] = ()

    @classmethod
    def of(cls, requirements: Iterable[Requirement]) -> "Selector":
        return cls(tuple(sorted(set(requirements))))

    @classmethod
    def equal_to(cls, labels: Labels) -> "Selector":
        return cls.of(Requirement(key, "In", (value,)) for key, value in labels.items())

    def matches(self, labels: Labels) -> bool:
        for requirement in self.requirements:  # noqa: SIM110 - all() costs a generator on the hottest path
            if not requirement.matches(labels):
                return False
        return True

    def with_own(self, operator: str, keys: Iterable[str], labels: Labels) -> "Selector":
        """As matchLabelKeys and mismatchLabelKeys are merged in."""
        own = [Requirement(key, operator, (labels[key],)) for key in keys if key in labels]
        return Selector.of([*self.requirements, *own])

    @property
    def keys(self) -> set[str]:
        return {requirement.key for requirement in self.requirements}

    def as_json(self) -> dict[str, Any]:
        """As a LabelSelector."""
        found: dict[str, Any] = {}
        for requirement in self.requirements:
            is_equality = requirement.operator == "In" and len(requirement.values) == 1
            if is_equality and requirement.key not in found.get("matchLabels", ()):
                found.setdefault("matchLabels", {})[requirement.key] = requirement.values[0]
            else:
                found.setdefault("matchExpressions", []).append(requirement.as_json())
        return found

    def __str__(self) -> str:
        return ",".join(map(str, self.requirements)) or "any labels"


EVERYTHING = Selector()


class NodeSelectorTerm(Struct, frozen=True, gc=False):
    labels: Selector
    fields: Selector

    def matches(self, name: str, labels: Labels) -> bool:
        return self.labels.matches(labels) and self.fields.matches({"metadata.name": name})

    def __str__(self) -> str:
        return str(Selector(self.labels.requirements + self.fields.requirements))
