"""The controllers, each as the moves that it makes in a sandbox until nothing more can happen."""

from collections.abc import Sequence

from msgspec.structs import replace

from extender.engine.fit import nodes
from extender.model.decoding import share_of
from extender.model.needs import Toleration
from extender.model.objects import Pod
from extender.model.selectors import NodeSelectorTerm, Selector
from extender.model.workloads import Strategy, Workload
from extender.reports.placing import Placer, add_claims

_DAEMON_TOLERATIONS = tuple(
    Toleration(f"node.kubernetes.io/{key}", "Exists", effect=effect)
    for effect, keys in (
        ("NoExecute", "not-ready unreachable"),
        ("NoSchedule", "disk-pressure memory-pressure pid-pressure unschedulable"),
    )
    for key in keys.split()
)


class Rollout:
    """Removes every old pod and makes every new one. Subclasses replace them as their controllers do."""

    def __init__(
        self, placer: Placer, workload: Workload, replicas: int, old: Sequence[Pod], revision: str = "new"
    ) -> None:
        self.workload, self.replicas, self.old = workload, replicas, list(old)
        self.placed: list[Pod] = []
        self.pending: list[Pod] = []
        self._placer, self._sandbox, self._revision = placer, placer.sandbox, revision
        self._strategy = workload.strategy or Strategy(0, "100%")
        self._created = 0

    @property
    def complete(self) -> bool:
        return len(self.placed) >= self.replicas

    def _new_pod(self, ordinal: int) -> Pod:
        return self.workload.pod(ordinal, self._revision)

    def _create(self, ordinal: int) -> None:
        cache, pod = self._placer.cache, self._new_pod(ordinal)
        add_claims(self._sandbox, self.workload, pod)
        if pod.node:
            pod = _pinned(pod, pod.node)
        self.pending.append(self._sandbox.put(cache.with_policy(pod)))
        self._created += 1

    def _delete(self, pod: Pod) -> None:
        self.old.remove(pod)
        self._sandbox.remove(pod)

    def _control(self) -> None:
        for pod in list(self.old):
            self._delete(pod)
        while self._created < self.replicas:
            self._create(self.workload.first_ordinal + self._created)

    def step(self) -> bool:
        """One round of the controller and one of the scheduler. Says whether anything changed."""
        before, waiting = (len(self.old), self._created, len(self.placed)), []
        self._control()
        for position, pod in enumerate(self.pending):
            if placed := self._placer.place(pod):
                self.placed.append(placed)
            elif self.workload.kind in ("StatefulSet", "DaemonSet"):
                waiting.append(pod)
            else:  # The others are just the same.
                waiting = self.pending[position:]
                break
        self.pending = waiting
        return before != (len(self.old), self._created, len(self.placed))


class RollingReplicas(Rollout):
    """A Deployment, or an Argo Rollout."""

    _scaled = False

    def _scale_old(self) -> None:
        """A change of replicas is applied to the old ReplicaSet first."""
        self._scaled = True
        self.old.sort(key=lambda pod: (not pod.node, str(pod)))
        while len(self.old) > self.replicas:
            self._delete(self._most_expendable())
        for number in range(len(self.old), self.replicas) if self.old else ():
            extra = self._sandbox.put(replace(self.old[0], uid=f"{self.old[0].uid}-{number}", node=""))
            self.old.append(self._placer.place(extra) or extra)

    def _most_expendable(self) -> Pod:
        """A pending one first, and in a small set one that shares its node with others."""
        if not self.old[-1].node or len(self.old) > 100:
            return self.old[-1]
        on_nodes = [each.node for each in self.old + self.placed]
        return max(reversed(self.old), key=lambda pod: on_nodes.count(pod.node))

    def _control(self) -> None:
        if not self._scaled:
            self._scale_old()
        surge = share_of(self._strategy.surge, self.replicas, "maxSurge")
        unavailable = share_of(self._strategy.unavailable, self.replicas, "maxUnavailable", round_up=False)
        least = self.replicas - (
            unavailable or int(not surge)
        )  # The controller does the same when both are 0.
        while (
            self.old
            and len(self.old) + len(self.placed) > least
            and (self.complete or not self._strategy.all_at_once)
        ):
            self._delete(self._most_expendable())
        while self._created < self.replicas and len(self.old) + self._created < self.replicas + surge:
            self._create(self._created)


def _ordinal(pod: Pod) -> int:
    number = pod.name.rpartition("-")[2]
    return int(number) if number.isdecimal() and len(number) < 12 else -1


class RollingOrdinals(Rollout):
    """A StatefulSet."""

    _missing: list[int] | None = None

    def _begin(self) -> list[int]:
        first = self.workload.first_ordinal
        wanted = range(first, first + self.replicas)
        for pod in list(self.old):
            if _ordinal(pod) not in wanted:
                self._delete(pod)
            elif _ordinal(pod) < first + self._strategy.partition and pod.node:
                self.old.remove(pod)
                self.placed.append(pod)
        self.old.sort(key=_ordinal)
        return sorted(set(wanted) - set(map(_ordinal, self.old + self.placed)))

    def _control(self) -> None:
        if self._missing is None:
            self._missing = self._begin()
        ordered, stuck = self.workload.ordered, [pod for pod in self.old if not pod.node]
        if ordered and (self.pending or stuck):
            return
        if self._missing:
            while self._missing and not (ordered and self.pending):
                self._create(self._missing.pop(0))
            return
        at_once = max(
            1, share_of(self._strategy.unavailable, self.replicas, "maxUnavailable", round_up=False)
        )
        for _ in range(at_once - len(self.pending)):
            if self.old:
                self._missing.insert(0, _ordinal(self.old[-1]))
                self._delete(self.old[-1])


def _pinned(pod: Pod, node: str) -> Pod:
    only = NodeSelectorTerm(Selector(), Selector.equal_to({"metadata.name": node}))
    return replace(pod, node="", constraints=replace(pod.constraints, node_affinity=(only,)))


def _target(pod: Pod) -> str:
    names = (
        each.values[0]
        for term in pod.constraints.node_affinity or ()
        for each in term.fields.requirements
        if each.values
    )
    return pod.node or next(names, "")


class RollingDaemons(Rollout):
    """A DaemonSet, which has one replica for each node that its pod's selectors and tolerations admit."""

    def __init__(
        self, placer: Placer, workload: Workload, _replicas: int, old: Sequence[Pod], revision: str = "new"
    ) -> None:
        pod = workload.pod(0, revision)
        network = (Toleration("node.kubernetes.io/network-unavailable", "Exists"),) * bool(
            workload.spec.get("hostNetwork")
        )
        self._constraints = replace(
            pod.constraints, tolerations=pod.constraints.tolerations + _DAEMON_TOLERATIONS + network
        )
        self._nodes = sorted(
            name
            for name in nodes.eligible(self._constraints, placer.cache.topology)
            if pod.node in ("", name)
        )
        self._to_do = dict(enumerate(self._nodes))
        self._old_on = {_target(each): each for each in old}
        super().__init__(placer, workload, len(self._nodes), old, revision)

    def _new_pod(self, ordinal: int) -> Pod:
        return _pinned(
            replace(super()._new_pod(ordinal), constraints=self._constraints), self._nodes[ordinal]
        )

    def _control(self) -> None:
        surge = share_of(self._strategy.surge, self.replicas, "maxSurge")
        at_once = surge or max(1, share_of(self._strategy.unavailable, self.replicas, "maxUnavailable"))
        done = (
            [each.node for each in self.placed[-at_once:]]
            if self._created
            else list(self._old_on.keys() - set(self._nodes))
        )
        for name in done if surge or not self._created else ():
            if name in self._old_on:
                self._delete(self._old_on.pop(name))
        for ordinal, name in list(self._to_do.items()) if not self._created else ():
            if name not in self._old_on or not self._old_on[name].node:
                self._replace(ordinal, keep_old=False)
        while self._to_do and len(self.pending) < at_once:
            self._replace(next(iter(self._to_do)), keep_old=bool(surge))

    def _replace(self, ordinal: int, *, keep_old: bool) -> None:
        name = self._to_do.pop(ordinal)
        if name in self._old_on and not keep_old:
            self._delete(self._old_on.pop(name))
        self._create(ordinal)


def rollout(
    placer: Placer, workload: Workload, replicas: int, old: Sequence[Pod], revision: str = "new"
) -> Rollout:
    if workload.kind == "DaemonSet":
        return RollingDaemons(placer, workload, replicas, old, revision)
    if workload.kind == "StatefulSet":
        return RollingOrdinals(placer, workload, replicas, old, revision)
    return (RollingReplicas if workload.strategy else Rollout)(placer, workload, replicas, old, revision)


def play(rollouts: Sequence[Rollout]) -> None:
    """Side by side, as after one `kubectl apply`: a workload may need a partner that comes later."""
    while sum(each.step() for each in rollouts):
        pass
