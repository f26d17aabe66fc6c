"""What the mover is asked for, and what it answers."""

from collections.abc import Mapping
from enum import StrEnum, auto
from typing import Any, NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from extender.model.moves import NO_CLAIMS, Claims
from extender.model.objects import Pod
from extender.model.workloads import WorkloadKey, key_of_workload
from extender.simulator.core.causes import Cause, NeedsConsent

EVERY_WORKLOAD = "*"  # In place of Kind/name, it stands for a whole namespace.
ALLOW_OUTAGE = "--allow-outage"
CONSENT_FLAGS = {
    "--delete-emptydir-data": "empty_dirs",
    "--leave-hostpath-data": "host_paths",
    "--force": "unmanaged_pods",
}


class Consent(NamedTuple):
    """What the user has allowed us to give up."""

    empty_dirs: bool = False
    host_paths: bool = False
    unmanaged_pods: bool = False
    outages: frozenset[WorkloadKey] = frozenset()
    work: bool = False  # That of Jobs, and of pods that ask not to be disrupted.

    def accepts_outage_of(self, key: WorkloadKey) -> bool:
        namespace, _ = key
        return key in self.outages or (namespace, EVERY_WORKLOAD) in self.outages

    def granting(self, asked: NeedsConsent) -> "Consent":
        if asked.workload:
            return self._replace(outages=self.outages | {asked.workload})
        switch: dict[str, Any] = {CONSENT_FLAGS[asked.flag]: True}
        return self._replace(**switch)

    @property
    def flags(self) -> list[str]:
        words = [flag for flag, name in CONSENT_FLAGS.items() if getattr(self, name)]
        for key in sorted(self.outages):
            words += [ALLOW_OUTAGE, "/".join(key)]
        return words


class Step(StrEnum):
    EVICT = auto()
    RELEASE = auto()  # From its ReplicaSet, which then starts a replacement while this pod goes on serving.
    GIVE_BACK = auto()  # To its ReplicaSet.
    WAIT = auto()


class Decision(NamedTuple):
    pod: Pod
    step: Step
    cause: Cause | None = None  # Why it waits, or why it goes without a surge.
    available: int = 0  # How many pods its workload must have available again.
    stays_down: bool = False  # Its replacement can only wait for the node to return.


class Goal(Struct, frozen=True):
    """The pods that should go, and what a driver knows besides the cluster."""

    pods: tuple[str, ...]  # UIDs.
    nodes: frozenset[str]  # A replacement on one of these has not moved.
    since: int  # A pod that was made from then on, and is available, proves that new pods start.
    consent: Consent = Consent()
    claims: Claims = NO_CLAIMS
    moved: Mapping[WorkloadKey, int] = field(default_factory=dict)  # With the available pods that each had.
    looks_ahead: bool = True  # Without that, every replacement is taken to find a place.
    proven_from: int = 0  # If it is later than `since`, no older pod is such a proof.
    no_surge: str = ""  # Why no pod may be released.

    def after(self, decision: Decision) -> "Goal":
        """Once that step is taken. Only the replacement of a ready pod of a service is waited for."""
        if not decision.available:
            return self
        key = key_of_workload(decision.pod)
        wanted = self.moved.get(key, decision.available)
        if decision.stays_down:
            wanted -= 1
        return replace(self, moved={**self.moved, key: wanted})


class Steps(NamedTuple):
    decisions: list[Decision]  # Each step is safe once those before it are taken.
    failure: str = ""  # A replacement has failed. The only steps are then to give pods back.
    short: tuple[str, ...] = ()  # The workloads that were moved, and do not have their pods back yet.
    due: int | None = None  # When time alone next changes a decision.
