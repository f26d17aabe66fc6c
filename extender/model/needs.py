"""What a pod's spec asks for besides affinity terms. Kubernetes itself enforces all of it."""

from msgspec import Struct, field

from extender.model.quantities import Amounts
from extender.model.selectors import EVERYTHING, NodeSelectorTerm, Selector
from extender.model.storage import Claim


class Toleration(Struct, frozen=True, gc=False):
    key: str | None = None
    operator: str | None = None
    value: str | None = None
    effect: str | None = None
    seconds: int | None = field(default=None, name="tolerationSeconds")


class NodeConstraints(Struct, frozen=True, cache_hash=True, gc=False):
    """What depends on the node alone, and not on its pods."""

    node_selector: Selector = EVERYTHING
    node_affinity: tuple[NodeSelectorTerm, ...] | None = None
    tolerations: tuple[Toleration, ...] = ()
    preferences: tuple[tuple[int, NodeSelectorTerm], ...] = ()

    @property
    def selects_nodes(self) -> bool:
        return bool(self.node_selector.requirements) or self.node_affinity is not None

    @property
    def label_keys(self) -> set[str]:
        """Of the labels that it requires something of."""
        return self.node_selector.keys.union(*(term.labels.keys for term in self.node_affinity or ()))


class HostPort(Struct, frozen=True, gc=False):
    port: int
    protocol: str
    ip: str

    def __str__(self) -> str:
        return f"{self.port}/{self.protocol}"


class Spread(Struct, frozen=True, gc=False):
    """A topology spread constraint."""

    topology_key: str
    max_skew: int
    selector: Selector | None
    required: bool = True
    match_label_keys: tuple[str, ...] = ()
    min_domains: int = 1
    honour_affinity: bool = True
    honour_taints: bool = False

    def __str__(self) -> str:
        selected = self.selector or "no pods"
        return f"topology spread of {selected} by {self.topology_key} (maxSkew {self.max_skew})"


class Container(Struct, frozen=True, gc=False):
    image: str
    requests: Amounts
    limits: Amounts


class Disk(Struct, frozen=True, gc=False):
    """A disk that a pod names itself, with no claim."""

    name: str
    read_only: bool


class Lifetime(Struct, frozen=True, gc=False):
    """What a pod's spec says of its start and its end. Times are in seconds."""

    has_probe: bool = False  # One that keeps it unready until it listens.
    probe_delay: int = 0
    pre_stop: int = 0  # How long its preStop hook sleeps.
    grace_period: int = 30
    readiness_gates: tuple[str, ...] = ()


class Needs(Struct, frozen=True, cache_hash=True, gc=False):
    requests: Amounts = (("pods", 1),)
    ports: tuple[HostPort, ...] = ()
    spread: tuple[Spread, ...] = ()
    ephemeral: tuple[Claim, ...] = ()  # Each is named after its volume.
    has_empty_dir: bool = False
    not_judged: tuple[str, ...] = ()
    limits: Amounts = ()
    padding: Amounts = ()  # What the scheduler's scores count for containers that request nothing.
    containers: tuple[Container, ...] = ()
    disks: tuple[Disk, ...] = ()
    has_deadline: bool = False
    writable_host_paths: tuple[str, ...] = ()
    lifetime: Lifetime = Lifetime()
    failed_security_checks: tuple[str, ...] = ()  # Of the Pod Security Standards.

    @property
    def required_spread(self) -> list[Spread]:
        return [constraint for constraint in self.spread if constraint.required]


NO_NEEDS = Needs()
