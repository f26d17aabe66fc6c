"""Everything that answers a call, and the background work behind it."""

from extender.kube.api import Api
from extender.kube.reflector import Reflector, Sink
from extender.model.read_objects import PodReader
from extender.scheduling.binding import Binder, ClusterBinder
from extender.scheduling.decisions import Decisions
from extender.scheduling.evictions import Evictor
from extender.scheduling.feeds import NamespaceFeed, NodeFeed, PodFeed
from extender.scheduling.holds import Holds
from extender.scheduling.inspection import Inspector
from extender.scheduling.loop import Loop
from extender.scheduling.policy_file import PolicyFile
from extender.scheduling.preempt_verb import PreemptVerb
from extender.scheduling.state import State
from extender.scheduling.waker import Waker
from extender.scheduling.writes import StatusWriter


class Service:
    """With no `api`, the state's cache is a snapshot, and nothing leaves the process."""

    def __init__(
        self,
        state: State,
        reader: PodReader,
        api: Api | None = None,
        *,
        policy: PolicyFile | None = None,
        max_staleness: float = 30.0,
    ) -> None:
        self.state = state
        self.reader = reader
        self.decisions = Decisions(state)
        self.inspector = Inspector(state)
        self.binder = Binder(state)
        self._holds = Holds(state)
        self.preemption = PreemptVerb(state, self._holds, api.budgets if api else lambda _: [])
        self._loops = [
            Loop("expiry", self.expire, 1),
            Loop("audit", self.inspector.count_violations),
        ]
        if policy is not None:
            self._loops.append(Loop("policy", policy.poll, 0.5))
        if api is not None:
            self._follow(api, max_staleness)

    def _follow(self, api: Api, max_staleness: float) -> None:
        state = self.state
        feeds: dict[str, Sink] = {
            "namespaces": NamespaceFeed(state),
            "nodes": NodeFeed(state),
            "pods": PodFeed(state, self.reader),
        }
        for resource, feed in feeds.items():
            reflector = state.watches[resource] = Reflector(api, resource, feed, max_staleness, state.metrics)
            state.metrics.watch_silence.labels(resource).set_function(reflector.silence)
            self._loops.append(Loop(f"watch-{resource}", reflector.step))
        writer = StatusWriter(state, api)
        self.binder = binder = ClusterBinder(state, api, writer)
        evictor = Evictor(state, self._holds, api, writer)
        self._loops += [
            Loop("settle", binder.settle_open, 0.5),
            Loop("wake", Waker(state, self._holds, writer, evictor).step),
            Loop("evict", evictor.step),
        ]

    def start(self) -> None:
        for loop in self._loops:
            loop.start()

    def expire(self) -> None:
        with self.state.lock:
            self.state.placements.expire_offers()
            self.state.waiting.forget_old()
            self._holds.expire()

    def not_healthy(self) -> str:
        """Why only a restart can help, or ""."""
        failing = [loop.name for loop in self._loops if not loop.healthy]
        return f"background work keeps failing: {', '.join(failing)}" if failing else ""
