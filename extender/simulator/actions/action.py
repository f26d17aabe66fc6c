"""What every action on nodes has in common."""

from collections.abc import Iterator
from typing import ClassVar, NamedTuple

from msgspec import Struct

from extender.model.workloads import WorkloadKey
from extender.simulator.core.cluster import Cluster
from extender.simulator.core.options import Pool
from extender.simulator.mover.goal import Consent
from extender.simulator.play import Play


class Ending(NamedTuple):
    finished: bool
    seconds: float
    stuck_at: str = ""  # The first node that is not emptied.


class Traits(NamedTuple):
    """These say how much another timing, or another tie, could change."""

    has_timeout: bool = False
    moves_pods_twice: bool = False  # A pod may land on a node whose turn is yet to come.
    nodes_short: int = 0  # How many fewer nodes there may be on the way than at the end.


class Action(Struct, frozen=True):
    nodes: tuple[str, ...] = ()
    consent: Consent = Consent()
    guard: float = 0  # The patience of a guard that is taken to be installed.

    verb: ClassVar[str]
    evicts: ClassVar[bool] = True  # Through the Eviction API, so that budgets have a say.
    meets_guard: ClassVar[bool] = False  # It is another tool's, which the guard would pace.
    leaves_nodes_empty: ClassVar[bool] = False  # A pod that comes back to one of them has not moved.
    replaces_nodes: ClassVar[bool] = False

    def perform(self, play: Play) -> Iterator[Ending]:
        """Yields once the cluster has come to rest.

        An action that gives up may then go on as if its blocker had been dealt with, and yield a second time.
        """
        raise NotImplementedError

    def accepts_loss_of(self, key: WorkloadKey) -> bool:
        return False

    def traits(self, cluster: Cluster) -> Traits:
        return Traits()

    def pools(self, cluster: Cluster) -> list[Pool]:
        """Those that grow while it is under way."""
        return []

    def providers(self, cluster: Cluster) -> list[str]:
        """Whose procedure is played."""
        return []
