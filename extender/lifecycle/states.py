"""One record for each pod that we are deciding about, in exactly one state.

transitions.py has the moves between the states. A Pending pod needs a record only for its hold.
"""

from math import inf

from msgspec import Struct, field

from extender.engine.victims import PreemptionPlan
from extender.model.objects import Pod
from extender.model.terms import Term


class _Mutable(Struct, eq=False):
    """Two are the same only if they are one object, which `Records.is_in` rests on."""


class Pending(_Mutable):
    pass


class Offered(_Mutable):
    """The scheduler has picked one of the nodes that we passed, and we do not know which."""

    at: float
    expires: float
    version: int  # Of the pod. Only what was written later can be about this attempt.
    provisioning: bool = False  # Volumes may be made for it before the bind, which cannot be undone.
    nominated: str = ""  # The nomination from before the offer, which announces nothing.
    unbound: tuple[str, ...] = ()  # Only the claims that were unbound at the offer can announce its node.


class Assumed(_Mutable):
    """The node is known, and the bind is still to come."""

    node: str
    expires: float
    version: int  # Of the announcement.
    offer: Offered | None = None


class Binding(_Mutable):
    node: str
    at: float
    assumed: bool = False


class Unsettled(_Mutable):
    """The Binding may or may not have landed, and no timer can say which."""

    node: str
    at: float
    assumed: bool = False


class Accepted(_Mutable):
    node: str
    at: float
    recheck_at: float


class SearchedNodes(_Mutable):
    """What is known of each node for one refused pod. Each integer is a set of nodes: see `NodeSets`."""

    allowed: int = 0  # Our rules allowed them when the pod was last evaluated.
    offered: int = 0  # They passed the scheduler's own filters in its last attempt.
    held: int = 0  # Refused only to keep a preemptor's room, or filled by others since they were offered.
    tried: int = 0  # Nominated, and turned down by the scheduler.
    unanswered: int = 0  # Those of `tried` after whose nomination no attempt was heard of.
    freed: int = 0  # They have changed, or lost a pod, since they were last nominated.
    opened: int = 0  # Allowed, and the scheduler has not been told to try them.
    sampled: bool = False  # The scheduler may have stopped before it had looked at every node.

    @property
    def allowed_and_offered(self) -> int:
        return self.allowed & self.offered

    def try_again(self, nodes: int) -> None:
        self.tried &= ~nodes
        self.freed |= nodes

    def forget(self, nodes: int) -> None:
        self.allowed &= ~nodes
        self.offered &= ~nodes
        self.tried &= ~nodes
        self.opened &= ~nodes


class Nominations(_Mutable):
    count: int = 0
    last_at: float = -inf


class PreemptionBackoff(_Mutable):
    attempts: int = 0
    until: float = -inf


class Notice(Struct, frozen=True):
    """The last Event that told of a refusal."""

    message: str = ""
    count: int = 0
    at: float = -inf


class Search(_Mutable):
    """The search for a refused pod's node."""

    since: float
    refused_at: float = -inf
    terms: frozenset[Term] = frozenset()  # The terms that refuse it. A change can help only through them.
    outdated: bool = True  # The allowed nodes may have changed.
    wake_at: float = inf  # The pod is woken then, even if nothing has changed.
    attempts: int = 0  # The scheduler's, as far as we have heard of them.
    nodes: SearchedNodes = field(default_factory=SearchedNodes)
    nominations: Nominations = field(default_factory=Nominations)
    backoff: PreemptionBackoff = field(default_factory=PreemptionBackoff)
    notice: Notice = Notice()

    def wake_due(self, now: float) -> bool:
        return bool(self.nodes.opened) or self.wake_at <= now


class Searching(_Mutable):
    search: Search


class Waiting(Searching):
    """The scheduler has tried the pod since our last write."""


class Counting(Searching):
    """A selector is being counted, in steps."""


class WakeOwed(Searching):
    """The write that was to bring the scheduler back has failed."""

    not_before: float


class Waking(Searching):
    pass


class Woken(Searching):
    """The scheduler has yet to try the pod again."""


class Nominating(Searching):
    pass


class Nominated(Searching):
    """The scheduler has yet to try the node."""


class Withdrawing(Searching):
    pass


class Preempting(Searching):
    """Victims are being chosen."""


class Evicting(Searching):
    pass


class Cleared(Searching):
    """Victims have gone, and only a nomination makes the scheduler keep their resources for the pod."""

    not_before: float


# Each of these has a procedure under way, which alone moves the pod to another Refused state.
Busy = Counting | Waking | Nominating | Withdrawing | Preempting | Evicting
Refused = Waiting | WakeOwed | Woken | Nominated | Cleared | Busy
Reserved = Binding | Unsettled | Accepted
State = Pending | Offered | Assumed | Reserved | Refused


class Hold(Struct, frozen=True):
    """The place that victims were removed for. It lasts through every state, until the pod is bound."""

    node: str
    victims: tuple[str, ...]
    expires: float


class Record(_Mutable):
    pod: Pod
    state: State
    hold: Hold | None = None
    nominee: str = ""  # The node of our last nomination, if that may still stand.
    granted_until: float = -inf  # The scheduler may preempt for it, and its nomination may not show before.
    granted: tuple[PreemptionPlan, ...] = ()
    due: float = inf
    deletion_cost: int | None = None  # That of its last Binding.

    @property
    def search(self) -> Search | None:
        return self.state.search if isinstance(self.state, Searching) else None
