"""What all runs over one state of a cluster share."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from extender.cache.cluster import Cache
from extender.engine.affinity.scoring import Scoring
from extender.engine.deletion_cost import cost_at_bind
from extender.engine.fit.chain import Fit
from extender.model.objects import ASKS_FOR_NODES, DEFAULT_SCHEDULER, OUR_SCHEDULER, Pod
from extender.model.selectors import Selector
from extender.readers.objects import PodReader
from extender.simulator.autoscaler import Model, Pool, distinct_models
from extender.simulator.cluster import Cluster
from extender.simulator.groups import Group
from extender.simulator.owners import Behaviour, Owners
from extender.simulator.placement import SAMPLE, Placer
from extender.simulator.preemption import may_preempt
from extender.simulator.run import Run
from extender.simulator.templates import Templates
from extender.simulator.waitlist import Batch, Waitlist, likeness

_SCORES_IN_ALL = 40_000
_SMALLEST_SAMPLE = 3
_NODES_TALLIED = 30_000
_ATTEMPTS_FOR_LUCK = 400


@dataclass(frozen=True)
class Options:
    reader: PodReader = field(default_factory=PodReader)
    scoring: Scoring = field(default_factory=Scoring)
    our_schedulers: tuple[str, ...] = (OUR_SCHEDULER,)
    owners: Owners = field(default_factory=dict)
    pools: tuple[Pool, ...] = ()
    ask_for_nodes: bool = False
    keep_spread: bool = False


@dataclass
class Backlog:
    """The pods that are pending today."""

    waitlist: Waitlist
    placeable: list[Batch] = field(default_factory=list)
    unexplained: dict[Group, Pod] = field(default_factory=dict)  # They fit, though the scheduler says not.
    unexplained_batches: list[Batch] = field(default_factory=list)

    @property
    def unexplained_uids(self) -> set[str]:
        return {uid for batch in self.unexplained_batches for uid in batch.uids}


def _none_in_flight(pod: Pod) -> None:
    """In a run, a pod has its cost as soon as it has its node."""


def _go_on() -> None:
    """Nobody waits for the processor, or wants to stop the run."""


class Simulator:
    """The cache is left as it was after each run. `pause` is called between steps, and may raise."""

    def __init__(self, cache: Cache, options: Options, pause: Callable[[], None] = _go_on) -> None:
        self.cache = cache
        self.options = options
        self.pause = pause
        self.cluster = Cluster(cache, options.owners)
        self.templates = Templates(self.cluster, options.reader)
        self.placer = Placer(self.cluster, options.scoring, options.our_schedulers)
        self.lacks_namespaces = bool(cache.labels.by_namespace.keys() - cache.namespaces.keys())
        self.pods_kept = 0
        self.replays_left = _ATTEMPTS_FOR_LUCK
        self.tallies_left = _NODES_TALLIED
        self._models: dict[Selector, list[Model]] = {}
        self._short: dict[str, list[Group]] = {}

    def expect(self, placements: int) -> None:
        """The more pods there are to place in a large cluster, the fewer nodes are scored for each."""
        self.placer.sample = max(_SMALLEST_SAMPLE, min(SAMPLE, _SCORES_IN_ALL // max(placements, 1)))

    @contextmanager
    def run(self, seed: int = 0, *, places_unexplained: bool = False) -> Iterator[Run]:
        for pool in self.options.pools:
            self.models(pool.selector)
        backlog = self.backlog
        if places_unexplained:
            backlog = Backlog(backlog.waitlist, backlog.placeable + backlog.unexplained_batches)
        with self.cluster.fork():
            yield Run(self, seed, backlog)

    def models(self, selector: Selector) -> list[Model]:
        """To be asked first outside a run."""
        if selector not in self._models:
            self._models[selector] = distinct_models(self.cluster, selector)
        return self._models[selector]

    @cached_property
    def backlog(self) -> Backlog:
        backlog = Backlog(Waitlist(self.cache))
        batches: dict[Hashable, Batch] = {}
        schedulers = (DEFAULT_SCHEDULER, *self.options.our_schedulers)
        for pod in sorted(self.cache.on_node(""), key=lambda each: (each.created, str(each))):
            is_placeholder = bool(pod.annotations.placeholder_for)
            if not (pod.gates or pod.deletion_timestamp or is_placeholder) and pod.scheduler in schedulers:
                key = likeness(pod)
                batches.setdefault(key, Batch(key, pod)).uids.append(pod.uid)
        for batch in batches.values():
            pod, fit = batch.model, Fit(self.cache, batch.model)
            fits = bool(self.placer.search(pod, fit).names)
            if fits and pod.unschedulable and not pod.nominated:
                backlog.unexplained[self.cluster.group_of(pod)] = pod
                backlog.unexplained_batches.append(batch)
            elif fits or pod.nominated or (may_preempt(self.cluster, pod) and not pod.unschedulable):
                backlog.placeable.append(batch)
            else:
                batch.worth_trying = set()
                backlog.waitlist.park(batch)
        return backlog

    @cached_property
    def keeps_spread(self) -> bool:
        """Whether the cluster's extender sets deletion costs."""
        return self.options.keep_spread or any(
            pod.annotations.cost_is_ours for pod in self.cache.pods.values()
        )

    @cached_property
    def asks_for_nodes(self) -> bool:
        """Whether the cluster's extender makes placeholders. The chart says so in a label of its pods."""
        pods = self.cache.pods.values()
        seen = any(pod.annotations.placeholder_for or ASKS_FOR_NODES in pod.labels for pod in pods)
        return self.options.ask_for_nodes or seen

    def short_of_pods(self, namespace: str) -> list[Group]:
        """The controllers that have fewer pods than they want today."""
        if namespace not in self._short:
            self._short[namespace] = []
            for kind in ("ReplicaSet", "ReplicationController", "StatefulSet", "Job"):
                for workload in self.cluster.objects(kind, namespace).values():
                    group = self.cluster.group_for(workload)
                    if (workload.replicas or 0) > sum(not pod.deletion_timestamp for pod in group.originals):
                        self._short[namespace].append(group)
        return self._short[namespace]

    def doubt_about_owner(self, group: Group, pod: Pod) -> str:
        """What we would have to know to say whether the pod is made again."""
        if group.owner.behaviour is Behaviour.UNKNOWN:
            kind = f"{group.kind}.{pod.controller_group}".rstrip(".")
            note = f" ({group.owner.note})" if group.owner.note else ""
            return (
                f"What a {kind} does when its pod goes is not known{note}. "
                f"Say so with --owner {kind}=replaces, recreates, node or never."
            )
        if group.built_in and group.kind == "Job" and (job := self.cluster.controller(group)):
            if not job.template and not self.cache.objects.knows("Job"):
                return f"Whether Job {group.name} survives a failed pod is not known: add jobs to the input."
            if not job.job.on_disruption:
                return f"The podFailurePolicy of Job {group.name} goes by the exit code, which is not known."
        return ""

    def deletion_cost(self, pod: Pod) -> int | None:
        """What the extender would give a pod that has just been placed."""
        return cost_at_bind(self.cache, pod, _none_in_flight) if self.keeps_spread else None


@contextmanager
def retrying_pending_pods(cache: Cache, options: Options) -> Iterator[None]:
    """For a change to the cache. The scheduler's refusal of a pod that the change lets in is out of date."""
    before = Simulator(cache, options).backlog.unexplained_uids
    yield
    for pod in cache.known(Simulator(cache, options).backlog.unexplained_uids - before):
        cache.put_pod(replace(pod, unschedulable=False))
