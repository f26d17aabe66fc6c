"""What all plays over one state of a cluster share."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import cached_property

from msgspec import Struct, field
from msgspec.structs import replace

from extender.cache.cluster import Cache
from extender.engine.fit.chain import Fit
from extender.model.objects import ARCHITECTURE, ASKS_FOR_NODES, DEFAULT_SCHEDULER, Pod
from extender.model.storage import CSI_NODE
from extender.model.workloads import WorkloadKey, is_called, key_of_workload
from extender.simulator.apiserver.templates import Templates
from extender.simulator.core.cluster import Cluster
from extender.simulator.core.daemons import runs_on
from extender.simulator.core.dependencies import Dependencies
from extender.simulator.core.groups import Group
from extender.simulator.core.minimum import Minimum, minimum_of
from extender.simulator.core.node_templates import NodeTemplate, NodeTemplates
from extender.simulator.core.options import Options
from extender.simulator.core.placement import SAMPLE, Placer, may_preempt
from extender.simulator.core.timing import observed_startup
from extender.simulator.core.unschedulable import Batch, UnschedulablePods, equivalence_class

_SCORES_IN_ALL = 40_000
_SMALLEST_SAMPLE = 3
_NODES_TALLIED = 30_000
_SPARE_ATTEMPTS = 3_000
_FEW_SCENARIOS = 20
_TRIAL_NODE = "a new node"


class Backlog(Struct):
    """The pods that are pending today."""

    unschedulable: UnschedulablePods
    placeable: list[Batch] = field(default_factory=list)
    unexplained: list[Batch] = field(default_factory=list)  # They fit, though the scheduler says not.

    @property
    def unexplained_uids(self) -> set[str]:
        return {uid for batch in self.unexplained for uid in batch.uids}


class Simulator:
    """The cache is left as it was after each play. `pause` is called between steps, and may raise."""

    def __init__(self, cache: Cache, options: Options, pause: Callable[[], None] = lambda: None) -> None:
        self.cache = cache
        self.options = options
        self.pause = pause
        self.cluster = Cluster(cache, options.owners)
        self.templates = Templates(self.cluster, options.reader)
        self.node_templates = NodeTemplates(self.cluster)
        self.placer = Placer(self.cluster, options.scoring, options.our_schedulers)
        self.lacks_namespaces = bool(cache.labels.by_namespace.keys() - cache.namespaces.keys())
        # These two bound the work that only improves the wording of an answer that is not ok.
        self.spare_attempts = _SPARE_ATTEMPTS
        self.tallies_left = _NODES_TALLIED
        self.scenarios = 1
        self._short: dict[str, list[Group]] = {}
        self._startups: dict[WorkloadKey, int | None] = {}

    def expect(self, placements: int, scenarios: int = 1) -> None:
        """The more pods there are to place in a large cluster, the fewer nodes are scored for each."""
        self.placer.sample = max(_SMALLEST_SAMPLE, min(SAMPLE, _SCORES_IN_ALL // max(placements, 1)))
        self.scenarios = scenarios

    def reset_spare_work(self) -> None:
        """Each scenario gets the same share, so that its answer does not depend on the others."""
        self.spare_attempts = _SPARE_ATTEMPTS // self.scenarios if self.scenarios <= _FEW_SCENARIOS else 0
        self.tallies_left = _NODES_TALLIED // self.scenarios

    def precompute(self) -> None:
        """Works out all that is about today's cluster, before a play changes it."""
        _ = self.backlog, self.dependencies, self.cluster.now, self.keeps_spread, self.architectures

    @cached_property
    def dependencies(self) -> Dependencies:
        return Dependencies(self.cluster, nodes_grow=bool(self.options.pools))

    @cached_property
    def _workloads_that_may_be_trusted(self) -> set[WorkloadKey]:
        """An input may have the pods and not their workload."""
        kinds = ("Deployment", "StatefulSet")
        listed = {workload.key for workload in self.cache.objects.workloads(*kinds)}
        of_pods = map(key_of_workload, self.cache.pods.values())
        return listed | {(namespace, name) for namespace, name in of_pods if name.partition("/")[0] in kinds}

    def may_run_twice(self, key: WorkloadKey) -> bool:
        """Whether --trust names this workload, and no other by the same words."""
        for name in [name for name in self.options.trusted if is_called(key, name)]:
            if not any(is_called(other, name) for other in self._workloads_that_may_be_trusted - {key}):
                return True
        return False

    def minimum(self, *pods: Pod) -> Minimum:
        """Of the workload that these pods belong to."""
        return minimum_of(self.cluster, self.dependencies, pods)

    @cached_property
    def backlog(self) -> Backlog:
        backlog = Backlog(UnschedulablePods(self.cache))
        batches: dict[Hashable, Batch] = {}
        schedulers = (DEFAULT_SCHEDULER, *self.options.our_schedulers)
        for pod in sorted(self.cache.on_node(""), key=lambda pod: (pod.created, str(pod))):
            is_placeholder = bool(pod.annotations.placeholder_for)
            if not (pod.gates or pod.deletion_timestamp or is_placeholder) and pod.scheduler in schedulers:
                key = equivalence_class(pod)
                batches.setdefault(key, Batch(key, pod)).uids.append(pod.uid)
        for batch in batches.values():
            pod = batch.example
            fits = self.fits_somewhere(pod)
            if fits and pod.unschedulable and not pod.nominated:
                backlog.unexplained.append(batch)
            elif fits or pod.nominated or (may_preempt(self.cluster, pod) and not pod.unschedulable):
                backlog.placeable.append(batch)
            else:
                batch.worth_trying = set()
                backlog.unschedulable.park(batch)
        return backlog

    def fits_somewhere(self, pod: Pod) -> bool:
        return bool(self.placer.search(pod, Fit(self.cache, pod)).names)

    def fits_on_new_node(self, template: NodeTemplate, pod: Pod) -> bool:
        """Beside the daemons that such a node would get."""
        cluster = self.cluster
        node = template.node(_TRIAL_NODE)
        daemons = list(template.daemons)
        with cluster.fork():
            if csi_node := cluster.objects(CSI_NODE, "").get(template.like.name):
                cluster.put_object(CSI_NODE, ("", node.name), replace(csi_node, name=node.name))
            # Most templates fail on their labels or their size, which costs no change to the topology.
            if Fit(self.cache, replace(pod, needs=replace(pod.needs, spread=()))).failed_filter(node):
                return False
            cluster.put_node(node.name, node)
            for blueprint in map(self.templates.blueprint, cluster.daemon_sets()):
                if blueprint and runs_on(blueprint.pod, node):
                    daemons.append(blueprint.pod)
            placed = [replace(daemon, uid=f"daemon-{i}", node=node.name) for i, daemon in enumerate(daemons)]
            with self.cache.supposing(present=placed):
                return bool(self.placer.open_among(pod, [node.name]))

    @cached_property
    def keeps_spread(self) -> bool:
        """Whether the cluster's extender sets deletion costs."""
        if self.options.keep_spread:
            return True
        return any(pod.annotations.cost_is_ours for pod in self.cache.pods.values())

    @cached_property
    def asks_for_nodes(self) -> bool:
        """Whether the cluster's extender makes placeholders. The chart says so in a label of its pods."""
        if self.options.ask_for_nodes:
            return True
        pods = self.cache.pods.values()
        return any(pod.annotations.placeholder_for or ASKS_FOR_NODES in pod.labels for pod in pods)

    @cached_property
    def architectures(self) -> dict[str, set[str]]:
        """For each image, the architectures on which it runs today."""
        found: dict[str, set[str]] = {}
        architecture_of = self.cache.topology.domain_of(ARCHITECTURE)
        if not architecture_of:
            return found
        kinds = {(pod.needs, architecture_of.get(pod.node)) for pod in self.cache.pods.values() if pod.ready}
        for needs, architecture in kinds:
            for container in needs.containers:
                if architecture:
                    found.setdefault(container.image, set()).add(architecture)
        return found

    def startup_of(self, key: WorkloadKey) -> int | None:
        """As the workload's pods showed it before any play, if they did."""
        if key not in self._startups:
            pods = [pod for group in self.cluster.groups_of(key) for pod in group.originals]
            self._startups[key] = observed_startup(pods)
        return self._startups[key]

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


@contextmanager
def retrying_pending_pods(cache: Cache, options: Options) -> Iterator[None]:
    """For a change to the cache. The scheduler's refusal of a pod that the change lets in is out of date."""
    before = Simulator(cache, options).backlog.unexplained_uids
    yield
    for pod in cache.known(Simulator(cache, options).backlog.unexplained_uids - before):
        cache.put_pod(replace(pod, unschedulable=False))
