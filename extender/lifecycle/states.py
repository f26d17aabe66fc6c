"""One record for each pod that we are deciding about, in exactly one state.

                     filter refuses every node
    Pending ----------------------------------------> Waiting <--> Nominated
       |                                                |  ^
       | filter passes                                  v  |
       v                      filter passes           Preempting
    Offered <---------------------------------------- (any of the three)
       |   \\ the node is announced, or filter passed only one
       |    +--> Assumed
       v            | the bind's re-check passes
    Binding <-------+
       |   \\ no answer
       |    +--> Unsettled
       v            | the API server shows the pod bound
    Accepted <------+
       | the informer shows the pod bound
       v
    (no record)

A refused bind or an expired offer leads back to Pending. So does a failed bind, unless the pod was Assumed:
its volumes tie it to that place, so it is Assumed again. A Pending pod needs a record only for its hold.
"""

from dataclasses import dataclass
from math import inf

from extender.engine.victims import Plan
from extender.model.objects import Pod
from extender.model.terms import Term


@dataclass(slots=True, eq=False)
class Pending:
    pass


@dataclass(slots=True, eq=False)
class Offered:
    """The scheduler has picked one of the nodes that we passed, and we do not know which."""

    at: float
    expires: float
    version: int  # Of the pod. Only what was written later can be about this attempt.
    provisioning: bool = False  # Volumes may be made for it before the bind, which cannot be undone.
    nominated: tuple[str, ...] = ()  # Nominations from before the offer, which announce nothing.


@dataclass(slots=True, eq=False)
class Assumed:
    """The node is known, and the bind is still to come."""

    node: str
    expires: float
    version: int  # Of the announcement.
    offer: Offered | None = None


@dataclass(slots=True, eq=False)
class Binding:
    node: str
    at: float
    assumed: bool = False


@dataclass(slots=True, eq=False)
class Unsettled:
    """The Binding may or may not have landed, and no timer can say which."""

    node: str
    at: float
    assumed: bool = False


@dataclass(slots=True, eq=False)
class Accepted:
    node: str
    at: float
    recheck_at: float


@dataclass(slots=True, eq=False)
class Search:
    """The search for a refused pod's node. Its integers from `allowed` to `freed` are NodeSets."""

    since: float
    refused_at: float = -inf
    terms: frozenset[Term] = frozenset()  # The terms that refuse it. A change can help only through them.
    allowed: int = 0  # Nodes that our rules allowed when the pod was last evaluated.
    offered: int = 0  # Nodes that passed the scheduler's own filters in its last attempt.
    tried: int = 0  # Nodes that were nominated, and that the scheduler turned down.
    freed: int = 0  # Nodes that have changed, or lost a pod, since they were last nominated.
    sampled: bool = False  # The scheduler may have stopped before it had looked at every node.
    outdated: bool = True  # `allowed` may have changed.
    needs_wake: bool = False
    wake_at: float = inf  # The pod is woken then, even if nothing has changed.
    needs_nomination: bool = False  # Victims have gone, and the scheduler must keep their resources for it.
    busy: bool = False  # A write or a count is under way.
    retried: bool = True  # The scheduler has tried the pod since our last write.
    nominations: int = 0
    nominated_at: float = -inf
    preemptions: int = 0  # Attempts, which back off.
    preempt_after: float = -inf
    reported: tuple[str, int, float] = ("", 0, -inf)  # The last Event's message, count and time.


@dataclass(slots=True, eq=False)
class Waiting:
    search: Search


@dataclass(slots=True, eq=False)
class Nominated:
    search: Search
    node: str


@dataclass(slots=True, eq=False)
class Preempting:
    """Victims are being chosen or evicted."""

    search: Search


Refused = Waiting | Nominated | Preempting
Reserved = Binding | Unsettled | Accepted
State = Pending | Offered | Assumed | Reserved | Refused


@dataclass(slots=True, frozen=True)
class Hold:
    """The place that victims were removed for. It lasts through every state, until the pod is bound."""

    node: str
    victims: tuple[str, ...]
    expires: float


@dataclass(slots=True, eq=False)
class Record:
    pod: Pod
    state: State
    hold: Hold | None = None
    granted_until: float = -inf  # The scheduler may preempt for it, and its nomination may not show before.
    granted: tuple[Plan, ...] = ()
    due: float = inf

    @property
    def search(self) -> Search | None:
        return self.state.search if isinstance(self.state, Refused) else None
