"""PodDisruptionBudgets."""

from msgspec import Struct

from extender.model.objects import Pod
from extender.model.quantities import share_of
from extender.model.selectors import Selector

BUDGET = "PodDisruptionBudget"


class Budget(Struct, frozen=True, gc=False):
    namespace: str
    name: str
    selector: Selector | None
    # What the disruption controller last wrote. None when it has not seen this version of the spec.
    disruptions_allowed: int | None = None
    desired_healthy: int = 0
    disrupted: frozenset[str] = frozenset()  # Names of pods whose eviction the API server has accepted.
    min_available: int | str | None = None
    max_unavailable: int | str | None = None
    always_allow_unhealthy: bool = False
    current_healthy: int = 0
    sync_failed: bool = False  # The disruption controller cannot count its pods, and allows nothing.
    owner: str = ""  # Kind/name of an operator that would undo an edit.
    document: bytes = b""  # As JSON, for a patch to be applied to.

    @property
    def needs_scale(self) -> bool:
        """Whether what it wants depends on how many replicas the pods' owners ask for."""
        return self.max_unavailable is not None or isinstance(self.min_available, str)

    def covers(self, pod: Pod) -> bool:
        selector = self.selector
        return pod.namespace == self.namespace and selector is not None and selector.matches(pod.labels)

    def desired_of(self, expected: int) -> int:
        """The healthy pods that the disruption controller would demand of so many."""
        if self.max_unavailable is not None:
            return max(0, expected - share_of(self.max_unavailable, expected, "spec.maxUnavailable"))
        return share_of(self.min_available or 0, expected, "spec.minAvailable")

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"
