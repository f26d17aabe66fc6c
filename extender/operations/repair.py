"""`repair --apply`: has the mover make one move, sees how that ended, and plans again."""

from extender.model.objects import Pod
from extender.model.workloads import is_released, key_of_workload, workload_of
from extender.operations.executor import Stop
from extender.operations.mover import Mover, OutOfTime, ReplacementFailed, Session
from extender.planning.placement_cost import cost
from extender.planning.repair import Scope, plan_repair
from extender.reports.pods.repair import MoveReport, Repair
from extender.reports.shapes import PodRef

DID_NOT_HELP = "RepairDidNotHelp"


class Repairer:
    def __init__(self, session: Session, scope: Scope, timeout: float) -> None:
        self.report = Repair([], [], applied=True)
        self._session = session
        self._cache = session.watch.cache
        self._scope = scope
        self._timeout = timeout
        self._mover: Mover | None = None  # While a move is under way.

    def _pods_of_workload(self, pod: Pod) -> list[Pod]:
        neighbours = self._cache.in_namespace(pod.namespace)
        return [other for other in neighbours if key_of_workload(other) == key_of_workload(pod)]

    def _did_not_help(self, pod: Pod) -> None:
        """The Event keeps later runs away from the workload for as long as the cluster keeps it."""
        self._session.executor.record(pod, DID_NOT_HELP, workload_of(pod), warning=True)

    def _move(self, move: MoveReport) -> Pod | None:
        """Returns the replacement, if this run evicted the pod."""
        pod = self._cache.pods[move.pod.uid]
        siblings = {other.uid for other in self._pods_of_workload(pod)}
        note = f"Evicted from {pod.node} to mend: {'; '.join(move.mends)}"
        mover = Mover(
            self._session, lambda _: self._cache.known([pod.uid]), [pod.node], self._scope.consent, note
        )
        self._mover = mover
        try:
            mover.run(self._timeout, f"Moving {pod}")
        except (ReplacementFailed, OutOfTime):
            if mover.goal.moved:
                self._did_not_help(pod)
            raise
        finally:
            new = next((other for other in self._pods_of_workload(pod) if other.uid not in siblings), None)
            move.to = new.node if new else ""
            if mover.evicted:
                self.report.moves.append(move)
        self._mover = None
        return new if mover.evicted else None

    def _require_gain(self, old: Pod, new: Pod) -> None:
        places = (old.node, new.node)
        with self._cache.supposing(gone=[new], present=[old]):
            before = cost(self._cache, old, places)
        if cost(self._cache, new, places) >= before:
            self._did_not_help(old)
            raise Stop(f"the move did not help: the replacement of {old} is on {new.node}")

    def _finish_earlier_moves(self) -> None:
        """A run that was killed may have left a pod released."""
        for pod in list(self._cache.pods.values()):
            release = pod.annotations.release
            is_ours = is_released(pod) and release is not None and release.by == self._session.name
            if is_ours and self._scope.selects(pod) and pod.uid in self._cache.pods:
                self._move(MoveReport(PodRef.of(pod), pod.node, "", ["what an earlier run began"]))

    def run(self) -> None:
        """`clean_up` must follow."""
        self._finish_earlier_moves()
        while True:
            with self._session.executor.voice.progress("Planning"):
                simulator = self._session.simulator_of(self._cache)
                plan = Repair.of(plan_repair(simulator, self._scope._replace(max_evictions=1)))
            self.report.unmendable = plan.unmendable
            most = self._scope.max_evictions
            if not plan.moves or (most is not None and len(self.report.moves) >= most):
                return
            old = self._cache.pods[plan.moves[0].pod.uid]
            new = self._move(plan.moves[0])
            if new and self._cache.counts(new):
                self._session.executor.voice.say(f"{new} is ready on {new.node}")
                self._require_gain(old, new)

    def clean_up(self) -> None:
        if self._mover:
            self._mover.give_up()
