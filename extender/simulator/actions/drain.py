"""`kubectl drain`: cordons every node, and then evicts the pods of one node after another."""

from collections import deque
from collections.abc import Sequence

from msgspec.structs import replace

from extender.engine.fit.nodes import CORDON
from extender.model.budgets import BUDGET
from extender.model.objects import Pod, Taint
from extender.readers.objects import seconds_of
from extender.simulator.causes import BudgetRefusal, BudgetShort, NodeIsDown
from extender.simulator.disruption import eviction_refusal
from extender.simulator.groups import Covered
from extender.simulator.run import Run

_STUCK_AFTER = 300  # Seconds past its grace period.


class Drain:
    def __init__(self, run: Run, names: Sequence[str], *, together: bool = False) -> None:
        self._run = run
        self._cache = run.cluster.cache
        self._names = names
        self._to_do = deque([list(names)] if together else [[name] for name in names])
        self._awaited: list[str] = []  # The pods of the node that is being drained.
        self._blocked: dict[Covered, dict[str, None]] = {}
        self._with_unready: set[Covered] = set()
        self._asked: list[str] = []

    def play(self) -> bool:
        """Says whether it finishes."""
        run = self._run
        nodes = map(run.cluster.nodes.__getitem__, self._names)
        run.put_nodes([replace(node, cordoned=True, taints=_with_cordon(node.taints)) for node in nodes])
        run.settle(self._step, self._next_node)
        remaining = self._cache.known(self._asked)
        for pod in remaining:
            run.displace(pod).stuck = NodeIsDown(pod.node) if pod.deletion_timestamp else self._refusal(pod)
        run.trace.stuck_at = remaining[0].node if remaining else ""
        return not remaining

    def _refusal(self, pod: Pod) -> BudgetRefusal | None:
        refusal = eviction_refusal(self._run.cluster, pod)
        if refusal and self._run.cluster.group_of(pod).owner.rewrites_budgets:
            self._run.doubt(
                pod, f"The operator of {pod.controller} changes its budgets once a node is cordoned."
            )
        return refusal

    def _step(self) -> bool:
        if self._ask_again():
            return True
        while self._awaited and self._awaited[-1] not in self._cache.pods:
            self._awaited.pop()
        return not self._awaited and self._next_node()

    def _next_node(self) -> bool:
        """Also when a node is stuck, so that the forecast shows all that would go wrong."""
        if not self._to_do:
            return False
        pods = [pod for name in self._to_do.popleft() for pod in sorted(self._cache.on_node(name), key=str)]
        pods = [pod for pod in pods if self._is_evicted(pod)]
        self._awaited = [pod.uid for pod in pods]
        self._asked += self._awaited
        if len(pods) > 1:
            self._run.chooser.had_choice = True
        for pod in self._run.chooser.ordered(pods):
            if pod.deletion_timestamp:
                self._wait_for(pod)
            else:
                self._note(pod)
                self._evict(pod)
        return True

    def _is_evicted(self, pod: Pod) -> bool:
        group = self._run.cluster.group_of(pod)
        if pod.annotations.placeholder_for:
            return False
        if group.belongs_to_nodes:  # Only a budget keeps an operator's pod from going with its node.
            return not group.built_in and eviction_refusal(self._run.cluster, pod) is not None
        return True

    def _wait_for(self, pod: Pod) -> None:
        run = self._run
        deadline = seconds_of(pod.deletion_timestamp)
        if 0 < deadline < run.cluster.now - _STUCK_AFTER:
            run.doubt(
                pod, f"{pod.name} is stuck Terminating, and the drain waits for it. Look at its finalizers."
            )
        run.kubelets.stopping.append(pod.uid)

    def _note(self, pod: Pod) -> None:
        run = self._run
        run.displace(pod)
        notes = run.course(run.cluster.group_of(pod).totals).notes
        if pod.needs.local_data:
            notes["kubectl drain needs --delete-emptydir-data, and the data in its emptyDir is lost."] = None
        if not pod.controller:
            notes["kubectl drain needs --force, as the pod has no controller."] = None
        if annotation := pod.annotations.do_not_disrupt:
            notes[f"An autoscaler would not evict it, because of {annotation}. kubectl drain does."] = None
        if why := self._cache.objects.withheld.get(BUDGET):
            run.doubt(pod, f"Whether a budget stops the eviction is not known: {why}.")

    def _evict(self, pod: Pod) -> BudgetRefusal | None:
        run = self._run
        if refusal := eviction_refusal(run.cluster, pod):
            for covered in run.cluster.namespace(pod.namespace).covering(pod):
                self._blocked.setdefault(covered, {})[pod.uid] = None
                if not pod.ready:
                    self._with_unready.add(covered)
        else:
            run.disrupt(pod)
        return refusal

    def _ask_again(self) -> bool:
        run = self._run
        changed, run.healthier = [each for each in run.healthier if each in self._blocked], {}
        evicted = False
        for covered in changed:
            blocked = self._blocked[covered]
            for uid in list(blocked):
                pod = self._cache.pods.get(uid)
                if pod is None or pod.deletion_timestamp:
                    del blocked[uid]
                elif not (refusal := self._evict(pod)):
                    evicted = True
                elif isinstance(refusal, BudgetShort) and pod.ready and covered not in self._with_unready:
                    break  # Then it refuses the others too.
        return evicted


def _with_cordon(taints: tuple[Taint, ...]) -> tuple[Taint, ...]:
    return taints if CORDON in taints else (*taints, CORDON)
