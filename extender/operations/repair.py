"""`repair --apply`: makes one move, sees how that ended, and plans again."""

import hashlib
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from extender.cache.cluster import Cache
from extender.model.errors import ApiError, InputError
from extender.model.objects import Pod
from extender.model.workloads import workload_of
from extender.operations.executor import Executor, Stop, within
from extender.operations.listing import listed
from extender.planning.placement_cost import cost
from extender.planning.repair import Scope, plan_repair
from extender.readers.objects import PodReader
from extender.reports.repair import MoveReport, Repair
from extender.simulator.simulator import Simulator

DID_NOT_HELP = "RepairDidNotHelp"
_POLL = 1.0
_BUDGET_PATIENCE = 30.0  # The disruption controller counts a replacement a moment after it is ready.
_LAST_LOOK = 2.0
_TURN = 10  # Seconds.


class _Mover:
    """Evicts one pod, and waits for its replacement. `move.to` always says where that was last seen."""

    def __init__(self, executor: Executor, simulator: Simulator, move: MoveReport, timeout: float) -> None:
        self.pod = simulator.cache.pods[move.pod.uid]
        key = simulator.cluster.group_of(self.pod).totals.key
        self._siblings = {pod.uid for pod in simulator.cluster.pods_of(key)}
        self._reader: PodReader = simulator.options.reader
        self._executor = executor
        self._move = move
        self._timeout = timeout
        self._deadline = time.monotonic() + timeout
        move.to = ""

    def _seconds_left(self) -> float:
        return max(self._deadline - time.monotonic(), _POLL)

    def _list_workload(self) -> list[Pod]:
        pods = (
            self._reader.read(item.data) for item in listed(self._executor.api, "pods", self.pod.namespace)
        )
        return [pod for pod in pods if workload_of(pod) == workload_of(self.pod)]

    def did_not_help(self, why: str) -> Stop:
        """The Event keeps later runs away from the workload for as long as the cluster keeps it."""
        self._executor.record(self.pod, DID_NOT_HELP, workload_of(self.pod), warning=True)
        return Stop(why)

    def _take_turn(self) -> None:
        """Of the runs that see these same pods at about this time, only one can make both of these Events."""
        now = int(time.time() // _TURN)
        for turn in (now, now + 1):
            name = "repair." + hashlib.sha256(f"{sorted(self._siblings)} {turn}".encode()).hexdigest()[:20]
            create = partial(
                self._executor.api.create_event, name, self.pod, "RepairTurn", "A repair is at work"
            )
            try:
                within(self._seconds_left(), create)
            except ApiError as error:
                if error.status == 409:
                    raise Stop(
                        f"another repair is at work on {workload_of(self.pod)}; run again in a minute"
                    ) from None
                self._executor.voice.warn(
                    f"cannot keep a second repair away (needs create on events): {error}"
                )
                return

    def _require_unchanged(self) -> None:
        pods = within(self._seconds_left(), self._list_workload)
        if not all(pod.healthy for pod in pods) or not self._siblings <= {pod.uid for pod in pods}:
            workload = f"{workload_of(self.pod)} in {self.pod.namespace}"
            raise Stop(f"{workload} has a pod that is unready or on its way; run again later")

    def evict(self, made: list[MoveReport]) -> None:
        patience = min(self._deadline, time.monotonic() + _BUDGET_PATIENCE)
        self._take_turn()
        while True:
            self._require_unchanged()
            made.append(self._move)  # Until the answer comes, the pod may be gone.
            try:
                self._executor.evict(self.pod, self._seconds_left())
                break
            except ApiError as error:
                if error.certainly_not_applied:
                    made.pop()
                if error.status != 429 or time.monotonic() > patience:
                    raise Stop(f"{self.pod} cannot be evicted: {error}") from None
            time.sleep(_POLL)
        self._deadline = time.monotonic() + self._timeout
        self._executor.record(
            self.pod, "Repair", f"Evicted from {self.pod.node} to mend: {'; '.join(self._move.mends)}"
        )

    def look(self, seconds: float) -> tuple[Pod | None, bool]:
        """The replacement, and whether the old pod has gone."""
        pods = within(seconds, self._list_workload)
        new = next((pod for pod in pods if pod.uid not in self._siblings), None)
        self._move.to = new.node if new else ""
        return new, all(pod.uid != self.pod.uid for pod in pods)

    def await_replacement(self) -> Pod:
        while True:
            new, has_gone = self.look(self._seconds_left())
            if new and new.healthy and has_gone:
                self._executor.voice.say(f"{new} is ready on {new.node}")
                return new
            if time.monotonic() > self._deadline:
                state = "none was made"
                if new:
                    state = new.message or "it is not ready, or the old pod has not gone"
                raise self.did_not_help(
                    f"no replacement of {self.pod} was ready within {self._timeout:g} s: {state}"
                )
            time.sleep(_POLL)


class Repairer:
    def __init__(
        self,
        executor: Executor,
        simulator_of: Callable[[Cache], Simulator],
        reload: Callable[[], Cache],
        timeout: float,
    ) -> None:
        self.report = Repair([], [], applied=True)
        self._executor = executor
        self._simulator_of = simulator_of
        self._reload = reload
        self._timeout = timeout
        self._mover: _Mover | None = None

    def _make(self, move: MoveReport, before: Cache) -> Cache:
        """Returns the cluster as it is afterwards."""
        mover = _Mover(self._executor, self._simulator_of(before), move, self._timeout)
        self._mover = mover
        mover.evict(self.report.moves)
        with self._executor.voice.progress(f"Waiting for the replacement of {mover.pod}"):
            new = mover.await_replacement()
        places = (mover.pod.node, new.node)
        cost_before = cost(before, mover.pod, places)
        after = self._reload()
        now = after.pods.get(new.uid)
        if now and after.counts(now) and cost(after, now, places) >= cost_before:
            raise mover.did_not_help(
                f"the move did not help: the replacement of {mover.pod} is on {new.node}"
            )
        return after

    def run(self, cache: Cache, scope: Scope) -> int:
        """Returns the exit status."""
        report = self.report
        try:
            while True:
                with self._executor.voice.progress("Planning"):
                    plan = Repair.of(plan_repair(self._simulator_of(cache), scope._replace(max_evictions=1)))
                report.unmendable = plan.unmendable
                if not plan.moves or len(report.moves) == scope.max_evictions:
                    return int(bool(plan.unmendable))
                cache = self._make(plan.moves[0], cache)
        except (Stop, ApiError, InputError) as reason:
            report.stopped = str(reason)
            return 1
        except KeyboardInterrupt:
            report.stopped = "interrupted; a pod that was evicted is replaced by its controller as usual"
            if self._mover:
                with suppress(KeyboardInterrupt, ApiError, Stop):
                    self._mover.look(_LAST_LOOK)
            return 130
