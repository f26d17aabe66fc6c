"""`drain --apply` and `drain --undo`. All that a later run needs to know is on the pods and the nodes."""

import time

from extender.model.errors import ApiError
from extender.model.objects import Pod
from extender.model.words import counted, some
from extender.model.workloads import WorkloadKey, is_released
from extender.operations.executor import DEADLINE, Stop
from extender.operations.mover import Mover, Session
from extender.reports.forecasts.drain import DrainResult, Lowest
from extender.reports.forecasts.what_if_shapes import ScenarioReport
from extender.reports.shapes import PodRef
from extender.simulator.actions.paced_drain import PacedDrain
from extender.simulator.mover.goal import Consent
from extender.simulator.simulator import Simulator

_SETTLES_IN = 1.0  # The watch of a workload that is scaled down may lag that of its pods by this much.


def _give_up(mover: Mover, result: DrainResult) -> None:
    mover.give_up()
    result.still_released = list(map(PodRef.of, mover.still_released))
    result.taken_back = list(map(PodRef.of, mover.given_back))


def undo(session: Session, names: list[str]) -> DrainResult:
    """The nodes come first, as that stops a run that is under way."""
    result = DrainResult(finished=True)
    cache = session.watch.cache
    for node in [cache.topology.nodes[name] for name in names]:
        if node.cordoned_by_drain or node.is_marked_by_drain:
            session.executor.unmark(node.name, uncordon=True)
        if node.cordoned_by_drain:
            result.uncordoned.append(node.name)

    def released(_: Simulator) -> list[Pod]:
        return [pod for name in names for pod in cache.on_node(name) if is_released(pod)]

    _give_up(Mover(session, released, names, Consent(), ""), result)
    return result


class LiveDrain:
    def __init__(self, session: Session, action: PacedDrain, plan: ScenarioReport) -> None:
        self.result = DrainResult()
        self._session = session
        self._watch = session.watch
        self._nodes = session.watch.cache.topology.nodes
        self._action = action
        self._planned = {each.key: each for each in plan.workloads}
        self._began = time.monotonic()
        self._marked: list[str] = []  # Noted before the write, as its answer may never come.
        note = f"Evicted to empty {some(action.nodes)}"
        self._mover = Mover(
            session, lambda simulator: action.pods(simulator.cluster), action.nodes, action.consent, note
        )

    def _left_alone(self) -> list[str]:
        """What shows that a node is no longer ours to empty."""
        found = []
        for node in filter(None, map(self._nodes.get, self._marked)):
            if not node.cordoned:
                found.append(f"{node.name} was uncordoned meanwhile")
            elif not node.is_marked_by_drain:
                found.append(f"the drain of {node.name} was called off meanwhile")
        return found

    def _cordon(self) -> None:
        for name in self._action.nodes:
            self._marked.append(name)
            self._session.executor.cordon(name)
        if not self._watch.wait_until(lambda: not self._left_alone(), DEADLINE):
            raise Stop(self._left_alone()[0])
        self._session.executor.voice.say(f"Cordoned {some(self._action.nodes, 10)}")

    def _needs(self, key: WorkloadKey) -> int:
        """The ready pods below which the workload has an outage that the plan does not."""
        planned = self._planned.get(key)
        if planned is None or planned.accepted or self._action.consent.accepts_outage_of(key):
            return 0
        workload = self._watch.cache.objects.workload(key)
        replicas = planned.ready_before
        if workload and workload.replicas is not None:
            replicas = workload.replicas
        return min(planned.minimum, planned.ready_lowest, replicas)

    def _note_outages(self) -> None:
        lately = self._mover.counts.lowest_lately
        if any(lowest < self._needs(key) for key, lowest in lately.items()):
            self._watch.wait_until(lambda: False, _SETTLES_IN)
        for key, lowest in lately.items():
            if lowest < self._needs(key):
                self.result.unplanned.append(
                    f"{'/'.join(key)} had an outage that was not in the plan: it fell to "
                    f"{counted(lowest, 'ready pod')}, and needs {self._needs(key)}"
                )
        lately.clear()

    def _check(self) -> None:
        self._note_outages()
        self.result.unplanned += self._left_alone()
        if self.result.unplanned:
            raise Stop("the cluster is not as it was planned")

    def run(self, timeout: float) -> None:
        self._cordon()
        self._mover.run(timeout, "Draining", self._check)
        self.result.finished = True

    def _unmark(self) -> None:
        for name in self._marked:
            try:
                self._session.executor.unmark(name)
            except (ApiError, Stop) as error:
                self._session.executor.voice.warn(f"cannot take our marks off {name}; --undo does: {error}")
                return

    def clean_up(self) -> None:
        """Takes back each release that is under way, and fills in the result."""
        result = self.result
        if not result.finished:
            _give_up(self._mover, result)
        self._watch.catch_up()
        self._note_outages()
        present = list(filter(None, map(self._nodes.get, self._marked)))
        if result.finished:
            result.unplanned += [
                f"{node.name} was uncordoned meanwhile" for node in present if not node.cordoned
            ]
        self._unmark()
        result.cordoned = [node.name for node in present if node.cordoned]
        result.moved = list(map(PodRef.of, self._mover.evicted.values()))
        result.seconds = round(time.monotonic() - self._began)
        ready = self._mover.counts
        result.workloads = [
            Lowest(*key, ready.before[key], ready.lowest[key], ready.now[key])
            for key in sorted(self._planned)
        ]
