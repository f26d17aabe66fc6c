"""What a forecast is asked about."""

from collections.abc import Sequence

from msgspec import Struct

from extender.model.workloads import Workload
from extender.simulator.actions.action import Action
from extender.simulator.actions.writes import Write
from extender.simulator.core.options import Pool


class Scenario(Struct, frozen=True):
    """The writes are made first, then the manifests are applied, and then comes the action."""

    action: Action | None = None
    manifests: Sequence[Workload] = ()
    writes: tuple[Write, ...] = ()
    pools: tuple[Pool, ...] = ()  # These grow, besides those of the options.
    key: str = ""  # The node label that the action's nodes were chosen by.

    @property
    def evicts(self) -> bool:
        return self.action is not None and self.action.evicts

    @property
    def replicas(self) -> int:
        """About how many pods the manifests make."""
        return sum(workload.replicas or 1 for workload in self.manifests)
