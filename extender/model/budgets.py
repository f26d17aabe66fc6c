"""PodDisruptionBudgets, and how they are read."""

from msgspec import Raw, Struct, field

from extender.model.decoding import Wire, convert, decode_any, share_of
from extender.model.objects import Pod
from extender.model.read_selectors import LabelSelector, read_selector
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


class _Metadata(Wire):
    name: str = ""
    namespace: str | None = None
    generation: int = 0


class _Spec(Wire):
    selector: LabelSelector | None = None
    min_available: int | str | None = None
    max_unavailable: int | str | None = None
    unhealthy_pod_eviction_policy: str | None = None


class _Status(Wire):
    observed_generation: int = 0
    disruptions_allowed: int | None = None
    desired_healthy: int = 0
    disrupted_pods: dict[str, object] | None = None


class _Budget(Wire):
    metadata: _Metadata
    spec: _Spec = field(default_factory=_Spec)
    status: _Status | None = None


def read_budget(data: bytes | Raw, namespace: str = "default") -> Budget:
    wire = convert(decode_any(data), _Budget, "")
    spec, status = wire.spec, wire.status or _Status()
    budget = Budget(
        wire.metadata.namespace or namespace,
        wire.metadata.name,
        read_selector(spec.selector, "spec.selector"),
        status.disruptions_allowed if status.observed_generation >= wire.metadata.generation else None,
        status.desired_healthy,
        frozenset(status.disrupted_pods or ()),
        spec.min_available,
        spec.max_unavailable,
        spec.unhealthy_pod_eviction_policy == "AlwaysAllow",
    )
    budget.desired_of(1)  # Raises for a share that cannot be read.
    return budget
