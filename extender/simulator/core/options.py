"""What the user tells a forecast about the cluster."""

from msgspec import Struct, field

from extender.engine.affinity.scoring import Scoring
from extender.model.objects import OUR_SCHEDULER
from extender.model.selectors import Selector
from extender.model.workloads import WorkloadKey
from extender.readers.pods.objects import PodReader
from extender.simulator.core.owners import Owners
from extender.simulator.core.timing import DEFAULT_NODE_STARTUP


class Pool(Struct, frozen=True):
    """Nodes that an autoscaler adds more of."""

    selector: Selector
    most: int | None = None  # How many nodes a play may add.
    only_for: frozenset[WorkloadKey] = frozenset()  # Set when we look for the nodes that a person should add.
    avoids: frozenset[str] = frozenset()  # Then no new node is like one of these.


class Options(Struct, frozen=True):
    reader: PodReader = field(default_factory=PodReader)
    scoring: Scoring = field(default_factory=Scoring)
    our_schedulers: tuple[str, ...] = (OUR_SCHEDULER,)
    owners: Owners = field(default_factory=dict)
    pools: tuple[Pool, ...] = ()
    ask_for_nodes: bool = False
    keep_spread: bool = False
    preemption: str = "off"  # The extender's own: off, node or domain.
    node_startup: float = DEFAULT_NODE_STARTUP
    trusted: frozenset[str] = frozenset()  # Finalizers, webhooks, images, labels and kinds that do no harm.
