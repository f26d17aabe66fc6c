"""Affinity terms. `spec.affinity`, the annotation and the policy file all become the same `Term`."""

from msgspec import Struct

from extender.model.selectors import Labels, Selector

NAMESPACE_NAME = "kubernetes.io/metadata.name"
SPEC = "spec.affinity"
ANNOTATION = "affinity-extender/rules"

# Bounds on what one pod or namespace may make us compute. All are far above real use.
MAX_POD_TERMS = 256  # In spec.affinity.
MAX_POD_SELECTOR_SIZE = 4096  # Requirements, values and namespaces, over all of those terms.
MAX_NAMESPACE_TERMS = 20_000  # Distinct terms of a namespace's placed pods.
MAX_CAPS_ON_A_POD = 256  # Distinct maxPerDomain terms of other pods that must be counted for one newcomer.


class Selection(Struct, frozen=True, cache_hash=True, gc=False):
    """Which pods a term speaks of. The owner's namespace is already filled in where it is implied."""

    selector: Selector | None
    namespaces: frozenset[str] = frozenset()
    namespace_selector: Selector | None = None
    ignore_terminating: bool = False

    def covers(self, namespace: str, labels: Labels) -> bool:
        return namespace in self.namespaces or (
            self.namespace_selector is not None and self.namespace_selector.matches(labels)
        )

    def coverage_differs(self, namespace: str, old: Labels, new: Labels) -> bool:
        return self.covers(namespace, old) != self.covers(namespace, new)

    @property
    def size(self) -> int:
        """Its requirements, values and namespaces."""
        selectors = filter(None, (self.selector, self.namespace_selector))
        requirements = (requirement for selector in selectors for requirement in selector.requirements)
        return len(self.namespaces) + sum(1 + len(requirement.values) for requirement in requirements)

    @property
    def needs_namespace_labels(self) -> bool:
        """Whether a namespace's name is not enough to tell if it is covered."""
        return self.namespace_selector is not None and bool(self.namespace_selector.keys - {NAMESPACE_NAME})

    def __str__(self) -> str:
        if self.selector is None:
            return "no pods (no labelSelector)"
        places = sorted(self.namespaces)
        selector = self.namespace_selector
        if selector is not None:
            places.append(f"namespaces with {selector}" if selector.requirements else "any namespace")
        return f"{self.selector} in {', '.join(places)}"


class Term(Struct, frozen=True, cache_hash=True, gc=False):
    selection: Selection
    topology_key: str
    anti: bool
    required: bool
    source: str = SPEC
    weight: int = 0  # Negative for preferred anti-affinity.
    strict: bool = False
    max_per_domain: int | None = None
    out_of: int = 0  # When set, max_per_domain / out_of is a share of all selected pods.
    min_per_domain: int | None = None
    match_all: bool = False
    absent_keys: tuple[str, ...] = ()  # Its matchLabelKeys that the owner has no label for.
    trial: bool = False  # Reported, and never enforced.

    @property
    def from_policy(self) -> bool:
        return self.source not in (SPEC, ANNOTATION)

    def __str__(self) -> str:
        share = {0: "", 100: "%"}.get(self.out_of, f"/{self.out_of}")
        extras = {
            f"weight {abs(self.weight)}": not self.required,
            "strict": self.strict,
            f"maxPerDomain {self.max_per_domain}{share}": self.max_per_domain is not None,
            f"minPerDomain {self.min_per_domain}": self.min_per_domain is not None,
            "match all": self.match_all,
            "ignoreTerminating": self.selection.ignore_terminating,
            f"from {self.source}": self.source != SPEC,
            "not enforced": self.trial,
        }
        details = ", ".join(text for text, applies in extras.items() if applies)
        return (
            f"{'required' if self.required else 'preferred'} {'anti-affinity' if self.anti else 'affinity'} "
            f"to {self.selection} by {self.topology_key}{f' ({details})' if details else ''}"
        )
