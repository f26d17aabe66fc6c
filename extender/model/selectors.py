"""Label selectors, in one canonical form so that equal selectors share their place in the index."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

Labels = Mapping[str, str]


class Requirement(Struct, frozen=True, order=True, gc=False):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def matches(self, labels: Labels) -> bool:
        value = labels.get(self.key)
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        try:
            difference = int(value or "") - int(self.values[0])
        except ValueError:
            return False
        return difference > 0 if self.operator == "Gt" else difference < 0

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

    def __str__(self) -> str:
        return ",".join(map(str, self.requirements)) or "any labels"


EVERYTHING = Selector()
