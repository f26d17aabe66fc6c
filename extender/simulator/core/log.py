"""What can happen in a play. The list of these entries is the play's only result.

The API server's events are entries too, and components watch them. `at` is the time on the play's clock.
"""

from typing import Any, Literal

from msgspec import Struct

from extender.cache.objects import Key
from extender.model.objects import Node, Pod
from extender.model.workloads import Workload
from extender.simulator.core.causes import Cause, NeedsConsent
from extender.simulator.core.groups import Group

StepState = Literal["replaced", "drained", "stuck"]


class Entry(Struct, gc=False, eq=False):
    at: float


class PodEvent(Entry):
    """`old` is None for a pod that is new, and `new` is None for one that is gone."""

    group: Group
    old: Pod | None
    new: Pod | None

    @property
    def pod(self) -> Pod:
        pod = self.new or self.old
        assert pod is not None
        return pod


class Created(PodEvent):
    pass


class Bound(PodEvent):
    delay: float = 0  # While the pods that it preempted stop.


class Updated(PodEvent):
    """Its readiness, labels or annotations."""


class Released(PodEvent):
    """It goes on running, but its ReplicaSet has let go of it. `group` is the ReplicaSet's."""


class Deleted(PodEvent):
    """It is terminating."""

    is_disruption: bool = False  # Its own controller did not ask for it.
    preempted_by: Pod | None = None


class Removed(PodEvent):
    pass


class NodeEvent(Entry):
    old: Node | None
    new: Node | None


class ObjectChanged(Entry):
    kind: str
    key: Key
    old: Any
    new: Any


class WorkloadApplied(Entry):
    workload: Workload
    is_rescaled: bool


class EndAwaited(Entry):
    """The pod was terminating before the play began, and someone now waits for it to go."""

    pod: Pod


class StartAwaited(Entry):
    """The pod was starting before the play began, and someone now waits for it to be ready."""

    pod: Pod


class Rebooted(Entry):
    node: str


# The rest is what components and actions note. Nothing watches it.


class Attempt(Entry):
    """The scheduler has tried a pod."""

    pod: Pod
    open_nodes: int  # Estimated, in a cluster so large that it looks at a sample.
    has_hazard: bool  # The pod would not start on one of those nodes, or would have to leave it again.


class HeldBack(Entry):
    """Why a controller makes no more pods, or None once that has ended."""

    group: Group
    cause: Cause | None


class NotStarting(Entry):
    pod: Pod
    cause: Cause


class MustLeave(Entry):
    """The pod's node is drained or lost."""

    group: Group
    pod: Pod


class Stuck(MustLeave):
    """Why the pod is still on that node."""

    cause: Cause


class Ends(MustLeave):
    """The pod is not to be replaced: its work ends, or its workload wants no pod."""

    is_awaited: bool = False


class StaysDown(MustLeave):
    """The user has accepted that its replacement waits for its node to return."""


class ConsentAsked(Entry):
    """The play goes on as if it had been given."""

    group: Group
    asked: NeedsConsent


class Impaired(Entry):
    """A pod was made that will run, but not as it should."""

    group: Group
    cause: Cause


class Doubt(Entry):
    """What we would have to know to judge this workload, and how to tell us."""

    group: Group
    text: str


class Note(Entry):
    group: Group
    text: str


class NodeStep(Entry):
    """Of a drain or an upgrade. It ends `at`."""

    began: float
    nodes: list[str]
    state: StepState
    timed_out: bool = False


class NodeProvisioned(Entry):
    """By an autoscaler."""

    like: str
