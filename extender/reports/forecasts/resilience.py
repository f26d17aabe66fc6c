"""Which workloads would go down with any one node, zone or other failure domain."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from msgspec import field

from extender.forecast.one_play import play_once, played
from extender.forecast.outcome import Result, all_come_back
from extender.forecast.plays import forecast
from extender.forecast.scenario import Scenario
from extender.model.errors import InputError
from extender.model.objects import HOSTNAME, ZONE, Pod
from extender.model.workloads import WorkloadKey
from extender.reports.cures.advisor import Cure
from extender.reports.forecasts import impact
from extender.reports.forecasts.not_judged import assumed_times, not_given
from extender.reports.forecasts.scenarios import label_key
from extender.reports.shapes import OfWorkload, Shape
from extender.simulator.actions.lose import Lose
from extender.simulator.core.dependencies import WIDEST_FIRST, Exposure
from extender.simulator.core.unread import unread_for
from extender.simulator.simulator import Simulator

Verdict = Literal["down", "overloaded", "unknown", "degraded", "dip"]
WORST_FIRST: tuple[Verdict, ...] = ("down", "overloaded", "unknown", "degraded", "dip")
BELOW_MINIMUM = ("down", "overloaded")
FAILING = (*BELOW_MINIMUM, "unknown")
_SAMPLES = 4  # For each domain.
_PLAIN_CONTROLLERS = ("ReplicaSet", "StatefulSet")


class Failure(Shape):
    key: str
    domain: str
    verdict: Verdict
    ready_lowest: int
    ready_after: int
    recovers: bool | None  # By itself. None if that is not known.
    reason: str
    seconds_down: int | None
    cures: list[str] = field(default_factory=list)
    remedies: list[Cure] = field(default_factory=list)


class WorkloadResilience(OfWorkload):
    replicas: int
    ready: int
    minimum: int
    single_replica: bool
    minimum_source: str
    exposure: Exposure
    verdict: Verdict = "dip"
    failures: list[Failure] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    no_cure: str = ""

    @property
    def only_moves(self) -> bool:
        """Such single replicas are listed apart."""
        return self.single_replica and self.verdict == "dip"


class Resilience(Shape):
    keys: list[str]
    workloads: list[WorkloadResilience]
    not_judged: list[str]
    unknown: list[str] = field(default_factory=list)  # Why the answer as a whole cannot be relied on.
    rests_on_sample: bool = False

    @property
    def ok(self) -> bool:
        return not self.unknown and not any(workload.verdict in FAILING for workload in self.workloads)


class Domain(NamedTuple):
    key: str
    name: str
    nodes: list[str]

    @property
    def loss(self) -> Scenario:
        return Scenario(Lose(tuple(self.nodes)), key=self.key)


class Loss(NamedTuple):
    """What the loss of one domain does."""

    failures: dict[WorkloadKey, Failure]
    down: list[Result]
    rests_on_sample: bool = False


Mapper = Callable[[Callable[[Domain], Loss], Iterable[Domain]], Iterable[Loss]]


def apply_for_good(simulator: Simulator, base: Scenario) -> list[str]:
    """Makes what -f gives a part of the cluster. Returns what did not go well."""
    if not (base.manifests or base.writes):
        return []
    simulator.expect(base.replicas)
    outcome = forecast(simulator, base)
    with played(simulator, base, outcome.variant) as result:
        result.play.fork.is_committed = True
    problems = [impact.reason_of(result) for result in outcome.not_known_ok.values()]
    problems += impact.without_their_pods(outcome)
    return [f"With -f, {problem}" for problem in problems]


class Survey:
    def __init__(
        self,
        simulator: Simulator,
        selects: Callable[[Pod], bool] = lambda pod: True,
        keys: Sequence[str] = (),
    ) -> None:
        self.simulator = simulator
        self._cache = simulator.cache
        keys = [label_key(self._cache, key) for key in keys]
        for key in keys:
            if key != HOSTNAME and not self._cache.topology.domains(key):
                raise InputError(f"--key {key}: none of the nodes has this label")
        self.keys = list(dict.fromkeys([HOSTNAME, ZONE, *keys]))
        self.workloads: dict[WorkloadKey, WorkloadResilience] = {}
        self.unreadable: dict[WorkloadKey, str] = {}  # Why the minimum of each of these is not known.
        self._examples: dict[WorkloadKey, Pod] = {}
        # Single replicas that are down even if they only move.
        self._needs_every_pod: set[WorkloadKey] = set()
        self.worst: dict[WorkloadKey, Result] = {}  # Of each workload that goes down. Cures start from it.
        simulator.precompute()
        for pod in list(self._cache.pods.values()):
            if pod.node and not pod.deletion_timestamp and selects(pod):
                self._add(pod)
        self._lowest_priority = min((pod.priority for pod in self._examples.values()), default=0)
        simulator.expect(len(self.keys) * len(self._cache.pods), len(self._cache.topology.nodes))

    def _add(self, pod: Pod) -> None:
        simulator = self.simulator
        group = simulator.cluster.group_of(pod)
        key = group.totals.key
        if key in self.workloads:
            return
        simulator.pause()
        minimum = simulator.minimum(pod)
        if (group.belongs_to_nodes or group.kind == "Job") and not minimum.ready:
            return
        replicas = simulator.cluster.replicas(key)
        dependencies = simulator.dependencies
        exposure = dependencies.exposure(group.totals, pod)
        self.workloads[key] = WorkloadResilience(
            *key, replicas, group.totals.ready, minimum.ready, replicas <= 1, minimum.source.value, exposure
        )
        self._examples[key] = pod
        if minimum.is_stated or exposure == "cluster":
            self._needs_every_pod.add(key)
        if minimum.problem:
            self.unreadable[key] = minimum.problem
            self.workloads[key].notes.append(minimum.problem)

    def domains(self) -> Iterator[Domain]:
        topology = self._cache.topology
        for name in sorted(topology.nodes):
            yield Domain(HOSTNAME, name, [name])
        for key in self.keys[1:]:
            for name, nodes in sorted(topology.domains(key).items()):
                yield Domain(key, name, sorted(nodes))

    def _pods(self, domain: Domain) -> list[tuple[WorkloadKey, Pod]]:
        group_of = self.simulator.cluster.group_of
        return [(group_of(pod).totals.key, pod) for name in domain.nodes for pod in self._cache.on_node(name)]

    def _may_cascade(self, pods: list[tuple[WorkloadKey, Pod]]) -> bool:
        """Whether a replacement could preempt pods outside the domain."""
        group_of = self.simulator.cluster.group_of
        higher = (pod for _, pod in pods if pod.may_preempt and pod.priority > self._lowest_priority)
        return any(not group_of(pod).belongs_to_nodes for pod in higher)

    def _may_restart(self, key: WorkloadKey) -> bool:
        return self.workloads[key].single_replica and key not in self._needs_every_pod

    def _is_down(self, result: Result) -> bool:
        if result.key not in self.workloads:
            return False
        return result.is_gone if self._may_restart(result.key) else result.is_down

    def _failure(self, domain: Domain, result: Result) -> Failure:
        recovers = None if result.doubts else not result.falls_short
        verdict: Verdict = "dip" if recovers else "degraded"
        if self._is_down(result):
            verdict = "overloaded" if result.is_overloaded else "down"
        elif result.doubts and not result.minimum.accepts_dip:
            verdict = "unknown"
        reason = ""
        if result.doubts:
            reason = result.doubts[0]
        elif result.falls_short or verdict in BELOW_MINIMUM:
            reason = impact.reason_of(result)
        reason = reason or "".join(impact.quorum_hints(result))
        seconds_down = impact.whole_seconds(result.seconds_down)
        return Failure(
            domain.key,
            domain.name,
            verdict,
            result.ready_lowest,
            result.ready.after,
            recovers,
            reason,
            seconds_down,
        )

    def _play(self, domain: Domain) -> Loss:
        pods = self._pods(domain)
        if not (any(key in self.workloads for key, _ in pods) or self._may_cascade(pods)):
            return Loss({}, [])
        self.simulator.reset_spare_work()
        # Other plays are only worth making while none has shown more than a dip.
        outcome = forecast(self.simulator, domain.loss, all_come_back, most_samples=_SAMPLES)
        results = [result for result in outcome.results.values() if result.key in self.workloads]
        failures = {result.key: self._failure(domain, result) for result in results}
        return Loss(failures, list(filter(self._is_down, results)), outcome.rests_on_sample)

    def _note(self, loss: Loss) -> None:
        for key, failure in loss.failures.items():
            self.workloads[key].failures.append(failure)
        for result in loss.down:
            earlier = self.worst.get(result.key)
            if earlier is None or result.ready_lowest < earlier.ready_lowest:
                self.worst[result.key] = result

    def is_decided_by_count(self, keys: Iterable[WorkloadKey], domain: Domain) -> bool:
        """Whether these workloads stay up through the loss if enough of their pods stand elsewhere."""
        if self._may_cascade(self._pods(domain)):
            return False
        cluster = self.simulator.cluster
        for key in keys:
            pods = cluster.pods_of(key)
            if any(cluster.group_of(pod).kind not in _PLAIN_CONTROLLERS for pod in pods):
                return False
            services = {frozenset(self.simulator.dependencies.services_of(pod)) for pod in pods}
            if len(services) > 1:  # A Service that selects only some of them can lose them all.
                return False
        return True

    def report(self, progress: Callable[[str], None] = lambda text: None, mapper: Mapper = map) -> Resilience:
        domains = list(self.domains())
        rests_on_sample = False
        for done, loss in enumerate(mapper(self._play, domains)):
            progress(f"Played {done:,} of {len(domains):,} failures")
            self._note(loss)
            rests_on_sample |= loss.rests_on_sample
        unknown: dict[str, None] = {}
        for key, workload in self.workloads.items():
            doubts = unread_for(self._cache, [self._examples[key]], evicts=False)
            doubts = list(filter(None, [self._cache.objects.cut_down, *doubts]))
            unknown |= dict.fromkeys(doubts)
            workload.failures.sort(key=lambda each: (WORST_FIRST.index(each.verdict), each.ready_lowest))
            if workload.failures:
                workload.verdict = workload.failures[0].verdict
            if doubts and workload.verdict not in BELOW_MINIMUM:
                workload.verdict = "unknown"
        keys = [key for key in self.keys if key == HOSTNAME or self._cache.topology.domains(key)]
        pods = self._examples.values()
        not_judged = not_given(self._cache, pods, evicts=False) + assumed_times(self.simulator, pods)
        return Resilience(
            keys, sorted(self.workloads.values(), key=rank), not_judged, list(unknown), rests_on_sample
        )

    def at_risk(self) -> set[tuple[str, str, str]]:
        """Namespace, workload and key of each `down`. A domain is played only where counting will not do."""
        found = set()
        for domain in self.domains():
            self.simulator.pause()
            pods = self._pods(domain)
            lost = Counter(key for key, pod in pods if pod.healthy and key in self.workloads)
            needs_play = self._may_cascade(pods)
            for key, count in lost.items():
                workload = self.workloads[key]
                if self._may_restart(key):
                    needs_play |= (*key, domain.key) not in found
                elif workload.ready - count < min(workload.minimum, workload.replicas):
                    found.add((*key, domain.key))
            if needs_play:
                results = play_once(self.simulator, domain.loss).results.values()
                found |= {(*result.key, domain.key) for result in results if self._is_down(result)}
        return found


def rank(workload: WorkloadResilience) -> tuple[int, int, str, str]:
    exposure = WIDEST_FIRST.index(workload.exposure) if workload.verdict in BELOW_MINIMUM else 0
    return WORST_FIRST.index(workload.verdict), exposure, workload.namespace, workload.workload
