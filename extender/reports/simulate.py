"""Places workloads replica by replica, and plays their rolling updates."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack

from msgspec.structs import replace

from extender.cache.cluster import Cache
from extender.engine.affinity.filtering import judge
from extender.engine.affinity.scoring import Scoring, best_node
from extender.engine.fit.nodes import eligible
from extender.model.objects import Pod
from extender.reports import hints
from extender.reports.explain import NOT_JUDGED, explain
from extender.reports.shapes import Shape
from extender.reports.workloads import Workload


class Obstacle(Shape):
    nodes: int
    reason: str
    term: str


class WorkloadReport(Shape):
    kind: str
    namespace: str
    name: str
    replicas: int
    placeable: int
    rollout_blocked: bool
    update: bool
    placements: dict[str, int]
    stopped_by: list[Obstacle]
    rollout_stopped_by: list[Obstacle]
    hints: list[str]


class Simulation(Shape):
    workloads: list[WorkloadReport]
    note: str = NOT_JUDGED


class _Run:
    def __init__(self, cache: Cache, workload: Workload, scoring: Scoring) -> None:
        self._cache = cache
        self._workload = workload
        self._scoring = scoring
        first = workload.pod()
        self._nodes = {first.node} if first.node else set(eligible(first.constraints, cache.topology))
        neighbours = cache.labels.by_namespace.get(workload.namespace, ())
        self.running = sorted(filter(workload.owns, map(cache.pods.__getitem__, neighbours)), key=str)
        self.pending = [self._pod(ordinal, "new") for ordinal in reversed(range(workload.replicas))]
        self._placed: list[Pod] = []

    def _pod(self, ordinal: int, revision: str) -> Pod:
        return self._cache.with_policy(replace(self._workload.pod(ordinal, revision), node=""))

    def _on_best_node(self, pod: Pod) -> Pod | None:
        allowed = judge(self._cache, pod, self._nodes).allowed
        return replace(pod, node=best_node(self._cache, pod, allowed, self._scoring)) if allowed else None

    def advance(self) -> bool:
        """Places as many more replicas as fit, and says whether any did."""
        before = len(self._placed)
        while self.pending and (placed := self._on_best_node(self.pending[-1])):
            self._cache.swap(self.pending.pop().uid, placed)
            self._placed.append(placed)
        return len(self._placed) > before

    def _obstacles(self, pod: Pod) -> list[Obstacle]:
        refused = [node for node in explain(self._cache, pod, self._scoring).nodes if not node.allowed]
        counts = Counter(
            (
                node.reason,
                f"{'existing pods: ' * (node.term.owner != 'pod')}{node.term.text}" if node.term else "",
            )
            for node in refused
        )
        return [Obstacle(count, reason, term) for (reason, term), count in counts.most_common()]

    def _stalled_rollout(self, surge: int, unavailable: int) -> list[Obstacle] | None:
        """What stops the update, following the controller's two moves: scale up, scale down."""
        cache, replicas = self._cache, self._workload.replicas
        old = [pod for pod in self.running or self._placed if pod.node and not pod.deletion_timestamp]
        new: list[Pod] = []  # Created, and pending.
        created = placed = 0
        with ExitStack() as world:
            world.enter_context(cache.supposing(gone=self._placed + self.pending, present=old))
            while old:
                before = (len(old), placed)
                while created < replicas and len(old) + created < replicas + surge:
                    new.append(self._pod(created, "next"))
                    world.enter_context(cache.supposing(present=new[-1:]))
                    created += 1
                while new and (pod := self._on_best_node(new[-1])):
                    world.enter_context(cache.supposing(present=[pod]))
                    new.pop()
                    placed += 1
                while old and len(old) + placed > replicas - unavailable:
                    world.enter_context(cache.supposing(gone=[old.pop()]))
                if (len(old), placed) == before:
                    return self._obstacles(new[-1])
        return None

    def report(self) -> WorkloadReport:
        workload = self._workload
        stalled = self._stalled_rollout(*workload.rolling) if workload.rolling else None
        advice = hints.about_rules(self._cache, self._pod(0, "new"))
        if stalled is not None and not self.pending:
            advice.append(self._way_out(stalled))
        return WorkloadReport(
            kind=workload.kind,
            namespace=workload.namespace,
            name=workload.name,
            replicas=workload.replicas,
            placeable=len(self._placed),
            rollout_blocked=stalled is not None,
            update=bool(self.running),
            placements=dict(sorted(Counter(pod.node for pod in self._placed).items())),
            stopped_by=self._obstacles(self.pending[-1]) if self.pending else [],
            rollout_stopped_by=stalled or [],
            hints=advice,
        )

    def _way_out(self, stalled: list[Obstacle]) -> str:
        if self.running and any(obstacle.term.startswith("existing") for obstacle in stalled):
            return (
                "The running pods' own rule repels the new ones, whatever the new template says. "
                "Roll out once with maxUnavailable of 1 or more."
            )
        return (
            "No new pod fits until an old one goes, and no old one may go. Set maxUnavailable to 1 or more, "
            "or add matchLabelKeys: [pod-template-hash], which helps once the running pods have it."
        )


def simulate(cache: Cache, workloads: Sequence[Workload], scoring: Scoring) -> Simulation:
    """The workloads share the cluster, as after one `kubectl apply`. The cache is left as it was."""
    runs = [_Run(cache, workload, scoring) for workload in workloads]
    with cache.supposing(
        gone=[pod for run in runs for pod in run.running],
        present=[pod for run in runs for pod in run.pending],
    ):
        # Again and again, as a workload may need a partner that comes later in the file.
        while sum(run.advance() for run in runs):
            pass
        return Simulation([run.report() for run in runs])
