"""Changes to how the action is carried out, and not to what is in the cluster."""

from collections.abc import Hashable
from typing import Any

from msgspec.structs import replace

from extender.forecast.scenario import Scenario
from extender.model.durations import duration_as_flag
from extender.model.guard import DEFAULT_PATIENCE
from extender.model.selectors import Selector
from extender.model.words import some
from extender.model.workloads import WorkloadKey
from extender.planning.changes import Change, Fix, Harm
from extender.simulator.actions.drain import Drain
from extender.simulator.actions.paced_drain import PacedDrain
from extender.simulator.actions.providers import PROVIDERS
from extender.simulator.actions.upgrade import Upgrade
from extender.simulator.actions.writes import DeleteNodes, Write
from extender.simulator.core.causes import NeedsConsent
from extender.simulator.core.options import Pool
from extender.simulator.mover.goal import Consent

_MOST_NODES = 64


def _with_action(scenario: Scenario, **fields: Any) -> Scenario:
    assert scenario.action is not None
    return replace(scenario, action=replace(scenario.action, **fields))


class DeleteLostNodes(Change, frozen=True):
    names: tuple[str, ...]

    harm = Harm.NODES_DELETED

    def __str__(self) -> str:
        return "once the machines are lost and surely off, delete their Node objects, which frees their pods"

    @property
    def write(self) -> Write:
        return DeleteNodes(self.names)

    def applied_to(self, scenario: Scenario) -> Scenario:
        """This write comes after the loss, so the action makes it."""
        return _with_action(scenario, deleted=True)


class SkipTerminatingPods(Change, frozen=True):
    consent: Consent

    harm = Harm.PROCEDURE

    def __str__(self) -> str:
        return "skip the wait for pods that are terminating already"

    def applied_to(self, scenario: Scenario) -> Scenario:
        return _with_action(scenario, skips_terminating=True)


class AllowMoreTime(Change, frozen=True):
    seconds: float

    def __str__(self) -> str:
        return f"give each drain a time-out of {duration_as_flag(self.seconds)}"

    @property
    def strength(self) -> float:
        return self.seconds

    def applied_to(self, scenario: Scenario) -> Scenario:
        field = "timeout" if isinstance(scenario.action, Drain) else "drain_timeout"
        return _with_action(scenario, **{field: self.seconds})


class UpgradeInPlace(Change, frozen=True):
    harm = Harm.PROCEDURE

    def __str__(self) -> str:
        return "upgrade the nodes in place, one at a time, so that they keep their local volumes"

    def applied_to(self, scenario: Scenario) -> Scenario:
        return _with_action(scenario, provider=PROVIDERS["kured"], surge=None, parallel=None)


class ForfeitLocalVolumes(Change, frozen=True):
    """It has no command: pasted at once, the deletions would lose every copy together."""

    workload: WorkloadKey
    claims: tuple[str, ...]

    harm = Harm.DATA

    def __str__(self) -> str:
        _, workload = self.workload
        return (
            f"give up each copy of {workload} in turn: once its node has "
            "gone, delete that pod's claim and the "
            f"pending pod. The data of {some(self.claims)} is lost, so each member must be able to rebuild it"
        )

    def applied_to(self, scenario: Scenario) -> Scenario:
        assert isinstance(scenario.action, Upgrade)
        return _with_action(scenario, forfeits=scenario.action.forfeits | {self.workload})


class DrainWithoutDowntime(Change, frozen=True):
    nodes: tuple[str, ...]
    consent: Consent
    retires_nodes: bool  # It stands in for an upgrade.

    harm = Harm.PROCEDURE

    def __str__(self) -> str:
        text = (
            "empty the nodes with kubectl affinity drain, which starts a "
            "replacement first where one is needed"
        )
        if self.consent.outages:
            text += f" (it accepts the outage of {some(map('/'.join, sorted(self.consent.outages)))})"
        return f"{text}, and then remove them" if self.retires_nodes else text

    def applied_to(self, scenario: Scenario) -> Scenario:
        return replace(scenario, action=PacedDrain(self.nodes, self.consent))


class InstallGuard(Change, frozen=True):
    """It has no command, as only the user knows the release and its values."""

    def __str__(self) -> str:
        return "install the guard, with guard.enabled=true in our chart, so that replacements start first"

    def applied_to(self, scenario: Scenario) -> Scenario:
        return _with_action(scenario, guard=DEFAULT_PATIENCE)


class GiveConsent(Change, frozen=True):
    """For `kubectl affinity drain`."""

    asked: tuple[NeedsConsent, ...]

    harm = Harm.DATA

    def added_to(self, consent: Consent) -> Consent:
        for each in self.asked:
            consent = consent.granting(each)
        return consent

    def __str__(self) -> str:
        return "if you accept what these flags give up, run the drain with them"

    @property
    def slot(self) -> Hashable:
        return GiveConsent, self.added_to(Consent())

    def applied_to(self, scenario: Scenario) -> Scenario:
        assert scenario.action is not None
        return _with_action(scenario, consent=self.added_to(scenario.action.consent))


def with_one_consent(fix: Fix) -> Fix:
    """The drain is run once, after the other changes, with every flag."""
    asked = tuple(each for change in fix if isinstance(change, GiveConsent) for each in change.asked)
    others = tuple(change for change in fix if not isinstance(change, GiveConsent))
    return (*others, GiveConsent(asked)) if asked else fix


class AddNodesAsNeeded(Change, frozen=True):
    """Only while a fix is sought. It then becomes `add_nodes`, with the nodes that were needed."""

    workload: WorkloadKey
    avoids: frozenset[str]  # The nodes that no new one may be like.

    harm = Harm.NODES

    def __str__(self) -> str:
        return "add nodes"

    def applied_to(self, scenario: Scenario) -> Scenario:
        pool = Pool(Selector(), _MOST_NODES, frozenset({self.workload}), self.avoids)
        return replace(scenario, pools=(*scenario.pools, pool))
