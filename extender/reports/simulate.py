"""Says whether workloads fit, and whether their updates can roll out."""

import dataclasses
from collections import Counter
from collections.abc import Sequence

from msgspec import field

from extender.cache.cluster import Cache
from extender.engine.affinity.scoring import Scoring
from extender.engine.fit.chain import Fit
from extender.inputs.manifests import Manifests, Unjudged
from extender.model.controllers import AUTOSCALER, Autoscaler
from extender.model.objects import Pod
from extender.model.workloads import Workload
from extender.reports import hints
from extender.reports.admission import with_defaults
from extender.reports.obstacles import Obstacle, obstacles
from extender.reports.placing import SAMPLE, Placer
from extender.reports.rollouts import Rollout, play, rollout
from extender.reports.sandbox import Sandbox
from extender.reports.shapes import Shape

_OTHER_TIE_BREAKS = 8
_MAX_REPLAYED = 500  # Replicas in all.
_ROLLING_KINDS = ("Deployment", "StatefulSet", "DaemonSet", "Rollout")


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
    file: str = ""
    line: int = 0
    decided_by_tie: bool = False
    not_judged: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return self.placeable >= self.replicas and not self.rollout_blocked


class Simulation(Shape):
    workloads: list[WorkloadReport]
    not_judged: list[Unjudged]
    note: str = ""


def _autoscaler(cache: Cache, workload: Workload) -> Autoscaler | None:
    wanted = workload.namespace, f"{workload.kind}/{workload.name}"
    return next(
        (each for each in cache.objects.of(AUTOSCALER).values() if (each.namespace, each.target) == wanted),
        None,
    )


def _replicas(cache: Cache, workload: Workload, running: Sequence[Pod]) -> int:
    live = cache.objects.of(workload.kind).get((workload.namespace, workload.name))
    count = workload.replicas
    if count is None:
        count = live.replicas if live and live.replicas is not None else len(running) or 1
    scaler = _autoscaler(cache, workload)
    return min(max(count, scaler.least), scaler.most, 150_000) if scaler and count else count


def _stuck(cache: Cache, run: Rollout) -> list[Obstacle]:
    waiting = run.pending or [pod for pod in run.old if not pod.node]
    found = obstacles(cache, waiting[0]) if waiting and not run.complete else []
    # The other nodes are no obstacle to a pod that is made for one.
    return [each for each in found if run.workload.kind != "DaemonSet" or not each.static]


def _way_out(workload: Workload, stalled: Sequence[Obstacle], update: bool) -> str:
    if workload.strategy and workload.strategy.all_at_once:
        return (
            "This strategy needs the old and the new set at once. Use a canary that may scale the old "
            "set down, or add room."
        )
    if update and any(each.existing for each in stalled):
        return (
            "The running pods' own rule repels the new ones, whatever the new template says. "
            "Roll out once with maxUnavailable of 1 or more."
        )
    cure = ", or add matchLabelKeys: [pod-template-hash], which helps once the running pods have it"
    cure *= workload.kind == "Deployment" and any(each.term for each in stalled)
    return (
        "No new pod fits until an old one goes, and no more old ones may go. Allow a larger "
        f"maxUnavailable{cure}."
    )


class _Forecast:
    def __init__(
        self, cache: Cache, workloads: Sequence[Workload], scoring: Scoring, seed: int | None = None
    ) -> None:
        self._cache, self._sandbox = cache, Sandbox(cache)
        self.placer = Placer(self._sandbox, scoring, seed=seed)
        with self._sandbox.trial():
            runs = [self._begin(workload) for workload in workloads]
            updates = [bool(run.old) for run in runs]
            play(runs)
            self.victims = list(self.placer.victims)
            self.reports = [self._report(run, update) for run, update in zip(runs, updates, strict=True)]

    def _begin(self, workload: Workload) -> Rollout:
        running = []
        for pod in sorted(
            filter(
                workload.owns, self._cache.known(self._cache.labels.by_namespace.get(workload.namespace, ()))
            ),
            key=str,
        ):
            if pod.deletion_timestamp:
                self._sandbox.remove(pod)
            else:
                running.append(pod)
        return rollout(self.placer, workload, _replicas(self._cache, workload, running), running)

    def _afresh(self, run: Rollout, replicas: int) -> tuple[list[Pod], list[Obstacle]]:
        """How many would fit with no old pod in the way."""
        with self._sandbox.trial():
            for pod in (*run.old, *run.placed, *run.pending):
                self._sandbox.remove(pod)
            play(
                [
                    fresh := rollout(
                        self.placer, dataclasses.replace(run.workload, strategy=None), replicas, []
                    )
                ]
            )
            return fresh.placed, _stuck(self._cache, fresh)

    def _report(self, run: Rollout, update: bool) -> WorkloadReport:
        cache, workload = self._cache, run.workload
        blocked, stalled = not run.complete and workload.kind in _ROLLING_KINDS, _stuck(cache, run)
        placed, stopped_by = (
            self._afresh(run, run.replicas) if run.old and not run.complete else (run.placed, stalled)
        )
        if run.complete and not update and workload.strategy:
            with self._sandbox.trial():
                play([following := rollout(self.placer, workload, run.replicas, run.placed, "next")])
                blocked, stalled = not following.complete, _stuck(cache, following)
        pod = cache.with_policy(workload.pod(workload.first_ordinal))
        advice = [*workload.hints, *hints.about_rules(cache, pod)]
        if blocked and len(placed) >= run.replicas:
            advice.append(_way_out(workload, stalled, update))
        if (scaler := _autoscaler(cache, workload)) and scaler.most > run.replicas:
            most = len(self._afresh(run, min(scaler.most, 150_000))[0])
            advice += [f"Its autoscaler may ask for {scaler.most} replicas, and only {most} fit."] * (
                most < scaler.most
            )
        return WorkloadReport(
            kind=workload.kind,
            namespace=workload.namespace,
            name=workload.name,
            replicas=run.replicas,
            placeable=len(placed),
            rollout_blocked=blocked,
            update=update,
            placements=dict(sorted(Counter(each.node for each in placed).items())),
            stopped_by=stopped_by,
            rollout_stopped_by=stalled if blocked else [],
            hints=advice,
            file=workload.file,
            line=workload.line,
            not_judged=Fit(cache, pod).not_judged(),
        )


def simulate(cache: Cache, manifests: Manifests, scoring: Scoring) -> Simulation:
    """The workloads share the cluster, as after one `kubectl apply`. The cache is left as it was."""
    workloads = [with_defaults(cache, each) for each in manifests.workloads]
    first = _Forecast(cache, workloads, scoring)
    small = (
        len(cache.topology.nodes) <= SAMPLE and sum(each.replicas for each in first.reports) <= _MAX_REPLAYED
    )
    for seed in range(_OTHER_TIE_BREAKS) if first.placer.tied and small else ():
        for report, other in zip(
            first.reports, _Forecast(cache, workloads, scoring, seed).reports, strict=True
        ):
            if not report.decided_by_tie and (report.placeable, report.rollout_blocked) != (
                other.placeable,
                other.rollout_blocked,
            ):
                report.decided_by_tie = True
                report.hints.append(
                    f"A tie between nodes decides this. With other choices {other.placeable} of "
                    f"{other.replicas} fit, "
                    f"and the rollout is {'blocked' if other.rollout_blocked else 'not blocked'}."
                )
    note = f"These pods would be preempted: {hints.some(first.victims, 10)}." if first.victims else ""
    return Simulation(first.reports, manifests.not_judged, note)
