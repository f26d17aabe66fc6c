"""New nodes: copies of existing ones, and an autoscaler that adds them for pending pods."""

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from msgspec.structs import replace

from extender.engine.fit.chain import Fit
from extender.engine.stock import only_our_rules_refuse
from extender.model.objects import HOSTNAME, ZONE, Node, Pod
from extender.model.selectors import Selector
from extender.model.storage import CSI_NODE
from extender.simulator.cluster import Cluster
from extender.simulator.controllers.daemonset import pinned, runs_on
from extender.simulator.templates import renamed, unplaced

if TYPE_CHECKING:
    from extender.simulator.run import Run
    from extender.simulator.simulator import Simulator

_LOWEST_PRIORITY = -10  # Cluster Autoscaler adds no node for a pod below this.
_PASSING_TAINTS = ("node.kubernetes.io/", "ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupt")


@dataclass(frozen=True)
class Pool:
    selector: Selector
    most: int | None = None  # How many nodes a run may add.
    serves: Callable[[Pod], bool] | None = None  # By default, the pods that an autoscaler would see.
    any_zone: bool = False  # Even one that is lost.


@dataclass(frozen=True)
class Model:
    """A node to copy, with what runs on it because it is that node."""

    node: Node
    daemons: tuple[Pod, ...]

    def __str__(self) -> str:
        zone = self.node.labels.get(ZONE)
        return f"like {self.node.name} in zone {zone}" if zone else f"like {self.node.name}"


def model_of(cluster: Cluster, node: Node) -> Model:
    """It lists only the daemons that no DaemonSet in the input would make."""
    daemons = []
    for pod in sorted(cluster.cache.on_node(node.name), key=str):
        group = cluster.group_of(pod)
        if group.belongs_to_nodes and not (group.built_in and cluster.workload(group.key)):
            daemons.append(pod)
    return Model(node, tuple(daemons))


def _copy(cluster: Cluster, model: Node, name: str) -> Node:
    """Every label that holds the model's name gets the new one, so no local volume can be reached."""
    own = (model.name, model.labels.get(HOSTNAME))
    labels = {key: name if value in own else value for key, value in model.labels.items()}
    if ZONE in model.labels:
        labels[ZONE] = model.labels[ZONE]
    taints = tuple(each for each in model.taints if not each.key.startswith(_PASSING_TAINTS))
    if csi_node := cluster.objects(CSI_NODE, "").get(model.name):
        cluster.put_object(CSI_NODE, ("", name), replace(csi_node, name=name))
    return replace(model, name=name, labels=labels, taints=taints, cordoned=False, images=())


def _free_name(cluster: Cluster, model: Node, start: int) -> str:
    name = f"{model.name}-new" if start == 0 else f"{model.name}-new-{start}"
    return _free_name(cluster, model, start + 1) if name in cluster.nodes else name


def add_copy(run: "Run", model: Model, number: int = 0) -> Node:
    node = _copy(run.cluster, model.node, _free_name(run.cluster, model.node, number))
    run.add_node(node)
    for daemon in model.daemons:
        uid = run.new_uid()
        run.create(pinned(renamed(unplaced(daemon), f"{daemon.name}-{uid}", uid), node.name))
    return node


def fits_on_copy(simulator: "Simulator", model: Model, pod: Pod) -> bool:
    cluster = simulator.cluster
    daemons = list(model.daemons)
    with cluster.fork():
        node = _copy(cluster, model.node, "a new node")
        # Most models fail on their labels or their size, which costs no change to the topology.
        if Fit(cluster.cache, replace(pod, needs=replace(pod.needs, spread=()))).misfit(node):
            return False
        cluster.put_node(node)
        for blueprint in filter(None, map(simulator.templates.blueprint, cluster.daemon_sets())):
            if runs_on(blueprint.pod, node):
                daemons.append(blueprint.pod)
        placed = [replace(each, uid=f"daemon-{i}", node=node.name) for i, each in enumerate(daemons)]
        with cluster.cache.supposing(present=placed):
            return bool(simulator.placer.open_among(pod, [node.name]))


def distinct_models(cluster: Cluster, selector: Selector) -> list[Model]:
    """One node of each zone, size and set of labels."""
    found: dict[Hashable, Node] = {}
    topology = cluster.cache.topology
    shared_keys = [
        key for key in topology.label_keys() if len(topology.domains(key)) < len(topology.domain_of(key))
    ]
    for name, node in sorted(cluster.nodes.items()):
        if selector.matches(node.labels):
            labels = tuple(map(node.labels.get, (ZONE, *shared_keys)))
            taints = tuple(each for each in node.taints if not each.key.startswith(_PASSING_TAINTS))
            unique = frozenset(key for key, value in node.labels.items() if value != name)
            found.setdefault((labels, unique, taints, (node.allocatable or {}).get("cpu")), node)
    return [model_of(cluster, node) for node in found.values()]


class Autoscaler:
    def __init__(self, run: "Run") -> None:
        self.pools = list(run.simulator.options.pools)
        self.lost_zones: set[str] = set()
        self.preferred: set[str] = set()  # Zones that are the first choice.
        self.added: list[Model] = []
        self._run = run
        self._taken = Counter[Pool]()
        self._hopeless: set[tuple[Pool, str]] = set()

    def _would_see(self, pod: Pod) -> bool:
        """An autoscaler asks only its own copy of the stock filters, which must find no room."""
        simulator, cache = self._run.simulator, self._run.cluster.cache
        if pod.priority < _LOWEST_PRIORITY:
            return False
        if simulator.placer.is_stock(pod) or not only_our_rules_refuse(cache, pod):
            return True
        return simulator.asks_for_nodes

    def _model_for(self, pool: Pool, pod: Pod) -> Model | None:
        models = self._run.simulator.models(pool.selector)
        if not pool.any_zone:
            models = [each for each in models if each.node.labels.get(ZONE) not in self.lost_zones]
        for model in sorted(models, key=lambda each: self._is_second_choice(each)):
            if fits_on_copy(self._run.simulator, model, pod):
                return model
        return None

    def _is_second_choice(self, model: Model) -> bool:
        return model.node.labels.get(ZONE) not in self.preferred

    def step(self) -> bool:
        for pool in self.pools:
            if pool.most is not None and self._taken[pool] >= pool.most:
                continue
            for pod in self._run.scheduler.waiting():
                if (pool, pod.uid) in self._hopeless or self._run.cluster.group_of(pod).belongs_to_nodes:
                    continue
                self._hopeless.add((pool, pod.uid))  # No pod is given a second node.
                if (pool.serves or self._would_see)(pod) and (model := self._model_for(pool, pod)):
                    self._taken[pool] += 1
                    self.added.append(model)
                    add_copy(self._run, model, len(self.added))
                    return True
        return False
