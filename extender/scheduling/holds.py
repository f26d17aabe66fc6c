"""Who has preempted whom, so that one pod never costs two sets of victims. Callers hold the lock."""

from dataclasses import dataclass

from cachetools import TTLCache

from extender.engine.victims import Plan
from extender.model.objects import Pod
from extender.scheduling.state import State

HOLD_LIFETIME = 300.0
IN_TRANSIT = 5.0  # How long a deletion or a nomination may take to show in our cache.


@dataclass(slots=True)
class Hold:
    plan: Plan
    at: float


class Holds:
    def __init__(self, state: State) -> None:
        self._state = state
        self._holds: dict[str, Hold] = {}
        # The pods for which the scheduler has just been allowed to preempt.
        self.granted: TTLCache[str, bool] = TTLCache(10_000, IN_TRANSIT, timer=state.clock)

    def place(self, pod: Pod, plan: Plan) -> None:
        self._state.cache.hold(pod, plan.node)
        self._holds[pod.uid] = Hold(plan, self._state.clock())

    def release(self, uid: str) -> None:
        self._holds.pop(uid, None)
        self._state.cache.unhold(uid)

    def get(self, uid: str) -> Hold | None:
        return self._holds.get(uid) if uid in self._state.cache.holds else None

    def is_clearing(self, uid: str) -> bool:
        """Whether victims of this pod are on their way out."""
        if (hold := self.get(uid)) is None:
            return False
        staying = self._state.cache.known(each.uid for each in hold.plan.victims + hold.plan.leaving)
        recent = self._state.clock() - hold.at < IN_TRANSIT
        return any(recent or each.deletion_timestamp for each in staying)

    def scheduler_is_preempting(self, pod: Pod) -> bool:
        beside = self._state.cache.on_node(pod.nominated) if pod.nominated else ()
        return pod.uid in self.granted or any(
            other.deletion_timestamp and other.priority < pod.priority for other in beside
        )

    def anyone_is_preempting(self, pod: Pod) -> bool:
        return self.is_clearing(pod.uid) or self.scheduler_is_preempting(pod)

    def recent_victims(self, besides: str) -> list[Pod]:
        """Those that a budget's status may not count yet."""
        since = self._state.clock() - IN_TRANSIT
        return [
            victim
            for uid, hold in self._holds.items()
            if hold.at > since and uid != besides
            for victim in hold.plan.victims
        ]

    def expire(self) -> None:
        for uid, hold in list(self._holds.items()):
            age = self._state.clock() - hold.at
            if age > HOLD_LIFETIME or (age > IN_TRANSIT and self.get(uid) is None):
                self.release(uid)
