"""Which workloads would go down with any one node, zone or other failure domain."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from msgspec import field

from extender.model.errors import InputError
from extender.model.min_ready import min_ready
from extender.model.objects import HOSTNAME, ZONE, Pod
from extender.model.workloads import WorkloadKey
from extender.planning.cures import Goal, Search
from extender.reports.cures import Remedy
from extender.reports.gaps import gaps
from extender.reports.shapes import Shape
from extender.reports.what_if import reason_of
from extender.simulator.outcome import Outcome, Result
from extender.simulator.question import Question, forecast, play
from extender.simulator.simulator import Simulator

Verdict = Literal["down", "unknown", "degraded", "dip"]
WORST_FIRST: tuple[Verdict, ...] = ("down", "unknown", "degraded", "dip")
_MAX_CURED = 20  # Failure domains.


class Failure(Shape):
    key: str
    domain: str
    verdict: Verdict
    ready_lowest: int
    ready_after: int
    recovers: bool | None  # By itself. None if that is not known.
    reason: str
    cures: list[str] = field(default_factory=list)
    remedies: list[Remedy] = field(default_factory=list)


class WorkloadResilience(Shape):
    namespace: str
    workload: str
    replicas: int
    ready: int
    minimum: int  # 0 for a single replica that does not ask for one.
    single_replica: bool
    verdict: Verdict = "dip"
    failures: list[Failure] = field(default_factory=list)


class Resilience(Shape):
    keys: list[str]
    workloads: list[WorkloadResilience]
    not_judged: list[str]

    @property
    def ok(self) -> bool:
        return not any(each.verdict in ("down", "unknown") for each in self.workloads)


class Domain(NamedTuple):
    key: str
    name: str
    nodes: list[str]


def _stop(error: InputError) -> None:
    raise error


def _ignore(done: int, total: int) -> None:
    """Nobody is watching."""


class Survey:
    """`unreadable` hears of each min-ready annotation that cannot be read, which then does not count."""

    def __init__(
        self,
        simulator: Simulator,
        selects: Callable[[Pod], bool],
        keys: Sequence[str] = (),
        unreadable: Callable[[InputError], None] = _stop,
    ) -> None:
        self._simulator = simulator
        self._cache = simulator.cache
        self._unreadable = unreadable
        if absent := [key for key in keys if not self._cache.topology.domains(key)]:
            raise InputError(f"--key {absent[0]}: none of the nodes has this label")
        self.keys = list(dict.fromkeys([HOSTNAME, ZONE, *keys]))
        self.workloads: dict[WorkloadKey, WorkloadResilience] = {}
        self._models: list[Pod] = []
        self._annotated: set[WorkloadKey] = set()
        for pod in list(self._cache.pods.values()):
            simulator.pause()
            if pod.node and not pod.deletion_timestamp and selects(pod):
                self._add(pod)
        self._lowest_priority = min((pod.priority for pod in self._models), default=0)

    def _add(self, pod: Pod) -> None:
        cluster = self._simulator.cluster
        group = cluster.group_of(pod)
        key, asked = group.totals.key, pod.annotations.min_ready
        if group.belongs_to_nodes or (group.kind == "Job" and asked is None):
            return
        if key not in self.workloads:
            replicas = cluster.replicas(key)
            single = replicas <= 1
            self.workloads[key] = WorkloadResilience(
                *key, replicas, group.totals.ready, int(not single), single
            )
            self._models.append(pod)
        if asked is not None:
            try:
                self._raise_minimum(self.workloads[key], min_ready(asked, self.workloads[key].replicas))
            except InputError as error:
                self._unreadable(InputError(f"pod {pod}: {error}"))

    def _raise_minimum(self, workload: WorkloadResilience, minimum: int) -> None:
        """The annotation takes the default's place. Where pods disagree, the highest counts."""
        key = workload.namespace, workload.workload
        workload.minimum = max(minimum, workload.minimum) if key in self._annotated else minimum
        self._annotated.add(key)

    def _domains(self) -> Iterator[Domain]:
        topology = self._cache.topology
        yield from (Domain(HOSTNAME, name, [name]) for name in sorted(topology.nodes))
        for key in self.keys[1:]:
            yield from (
                Domain(key, name, sorted(nodes)) for name, nodes in sorted(topology.domains(key).items())
            )

    def _pods(self, domain: Domain) -> list[tuple[WorkloadKey, Pod]]:
        groups = (
            (self._simulator.cluster.group_of(pod), pod)
            for name in domain.nodes
            for pod in self._cache.on_node(name)
        )
        return [(group.totals.key, pod) for group, pod in groups if not group.belongs_to_nodes]

    def _may_cascade(self, pods: list[tuple[WorkloadKey, Pod]]) -> bool:
        """Whether a replacement could preempt pods outside the domain."""
        return any(pod.may_preempt and pod.priority > self._lowest_priority for _, pod in pods)

    def _is_down(self, result: Result) -> bool:
        workload = self.workloads.get(result.key)
        if workload is None:
            return False
        minimum = workload.minimum
        if (
            result.replicas != workload.replicas
            and result.fates
            and result.fates[0].pod.annotations.min_ready
        ):
            minimum = min_ready(result.fates[0].pod.annotations.min_ready, result.replicas)
        return result.ready_lowest < minimum

    def _failure(self, domain: Domain, result: Result) -> Failure:
        recovers = None if result.doubts else not result.falls_short
        verdict: Verdict = "dip" if recovers else "degraded"
        if self._is_down(result):
            verdict = "down"
        elif result.doubts:
            verdict = "unknown" if self.workloads[result.key].minimum else "dip"
        reason = ""
        if result.doubts:
            reason = result.doubts[0]
        elif result.falls_short:
            reason = reason_of(result)
        return Failure(
            domain.key, domain.name, verdict, result.ready_lowest, result.ready_after, recovers, reason
        )

    def _add_cures(self, question: Question, outcome: Outcome, failures: dict[WorkloadKey, Failure]) -> None:
        search = Search(
            self._simulator, question, outcome, Goal(self._is_down, self._is_down, only_dips=True)
        )
        for key, cure in search.first_of_each().items():
            failures[key].remedies = [Remedy.of(cure, names_what_it_cures=False)]
            failures[key].cures = [str(each) for each in failures[key].remedies]

    def report(self, progress: Callable[[int, int], None] = _ignore) -> Resilience:
        domains = list(self._domains())
        self._simulator.expect(len(self.keys) * len(self._cache.pods))
        cured = 0
        for done, domain in enumerate(domains):
            progress(done, len(domains))
            pods = self._pods(domain)
            if not (any(key in self.workloads for key, _ in pods) or self._may_cascade(pods)):
                continue
            question = Question("lose", domain.nodes, key=domain.key)
            outcome = forecast(self._simulator, question, tells_luck=False)
            results = [each for each in outcome.results.values() if each.key in self.workloads]
            failures = {each.key: self._failure(domain, each) for each in results}
            if cured < _MAX_CURED and any(each.verdict == "down" for each in failures.values()):
                cured += 1
                self._add_cures(question, outcome, failures)
            for key, failure in failures.items():
                self.workloads[key].failures.append(failure)
        for workload in self.workloads.values():
            workload.failures.sort(key=lambda each: (WORST_FIRST.index(each.verdict), each.ready_lowest))
            if workload.failures:
                workload.verdict = workload.failures[0].verdict
        ordered = sorted(
            self.workloads.items(), key=lambda each: (WORST_FIRST.index(each[1].verdict), each[0])
        )
        keys = [key for key in self.keys if key == HOSTNAME or self._cache.topology.domains(key)]
        return Resilience(keys, [each for _, each in ordered], gaps(self._cache, self._models, evicts=False))

    def at_risk(self) -> set[tuple[str, str, str]]:
        """Namespace, workload and key of each `down`. A domain is played only where counting will not do."""
        self._simulator.expect(len(self.keys) * len(self._cache.pods))
        found = set()
        for domain in self._domains():
            self._simulator.pause()
            pods = self._pods(domain)
            lost = Counter[WorkloadKey]()
            for key, pod in pods:
                lost[key] += pod.healthy
            for key, count in lost.items():
                if (workload := self.workloads.get(key)) and workload.ready - count < workload.minimum:
                    found.add((*key, domain.key))
            if self._may_cascade(pods):
                outcome = play(self._simulator, Question("lose", domain.nodes))
                found |= {(*each.key, domain.key) for each in outcome.results.values() if self._is_down(each)}
        return found
