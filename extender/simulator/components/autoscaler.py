"""A node autoscaler. A pod that has waited for as long as a node takes to start gets one that it fits on."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from extender.engine.stock import only_our_rules_refuse
from extender.model.objects import ZONE, Pod
from extender.simulator.apiserver.server import ApiServer
from extender.simulator.core import log
from extender.simulator.core.clock import Phase
from extender.simulator.core.node_templates import NodeTemplate
from extender.simulator.core.options import Pool
from extender.simulator.placeholders import placeholder_spec
from extender.simulator.simulator import Simulator

_LOWEST_PRIORITY = -10  # Cluster Autoscaler adds no node for a pod below this.
_SCAN_INTERVAL = 10
_MOST_UNREADY_SHARE = 0.45  # Beyond both of these, Cluster Autoscaler stops altogether.
_MOST_UNREADY_NODES = 3


class NodeAutoscaler:
    def __init__(self, simulator: Simulator, api: ApiServer, pools: list[Pool]) -> None:
        self._simulator = simulator
        self._api = api
        self._clock = api.clock
        self._cluster = api.cluster
        self._pools = pools
        self._node_takes = _SCAN_INTERVAL + simulator.options.node_startup
        self._templates = {pool: simulator.node_templates.distinct(pool.selector) for pool in pools}
        self._added = Counter[Pool]()
        self._nodes_for = Counter[str]()  # By the UID of the pod.
        pending_today = simulator.backlog.unschedulable.batches.values()
        # Pods that waited longer may take the first nodes that are added for a pod.
        self._most_for_a_pod = 1 + sum(len(batch.uids) for batch in pending_today)
        self._emptied_zones: set[str | None] = set()
        api.watch(log.Created, self._created)
        api.watch(log.NodeEvent, self._node_changed)

    def _node_changed(self, event: log.NodeEvent) -> None:
        if event.new and (event.new.cordoned or event.new.is_down):
            self._emptied_zones.add(event.new.labels.get(ZONE))

    def _created(self, event: log.Created) -> None:
        if not event.group.belongs_to_nodes:
            self._clock.after(0, partial(self._ask_for_node, event.pod.uid), Phase.AUTOSCALER)

    def _waiting(self, uid: str) -> Pod | None:
        pod = self._cluster.cache.pods.get(uid)
        if pod is None or pod.node or self._nodes_for[uid] >= self._most_for_a_pod:
            return None
        return pod

    def _why_stopped(self) -> str:
        nodes = self._cluster.nodes
        unready = len(self._cluster.cache.topology.down)
        if unready > max(_MOST_UNREADY_NODES, _MOST_UNREADY_SHARE * len(nodes)):
            return f"Cluster Autoscaler stops while {unready} of {len(nodes)} nodes are unready"
        dependencies = self._simulator.dependencies
        return str(dependencies.autoscaler_away() or dependencies.control_plane_away("") or "")

    def _ask_for_node(self, uid: str) -> None:
        pod = self._waiting(uid)
        if pod is None:
            return
        is_by_hand = any(pool.only_for for pool in self._pools)
        why = "" if is_by_hand else self._why_stopped()
        if why:
            self._api.note(pod, f"No node is added for it while this lasts: {why}.")
            self._clock.retry(self._clock.every(_SCAN_INTERVAL), partial(self._ask_for_node, uid))
            return
        self._clock.after(self._node_takes, partial(self._add_node, uid), Phase.AUTOSCALER)

    def _would_see(self, pod: Pod) -> bool:
        """An autoscaler asks only its own copy of the stock filters, which must find no room."""
        simulator = self._simulator
        if pod.priority < _LOWEST_PRIORITY or self._why_stopped():
            return False
        if simulator.placer.is_stock(pod) or not only_our_rules_refuse(simulator.cache, pod):
            return True
        return simulator.asks_for_nodes and placeholder_spec(simulator, pod) is not None

    def _pools_for(self, pod: Pod) -> Iterator[Pool]:
        workload = self._cluster.group_of(pod).totals.key
        for pool in self._pools:
            if pool.only_for and workload not in pool.only_for:
                continue
            if pool.most is not None and self._added[pool] >= pool.most:
                continue
            if pool.only_for or self._would_see(pod):
                yield pool

    def _is_lost(self, zone: str | None) -> bool:
        if zone is None:
            return False
        topology = self._cluster.cache.topology
        return topology.down.issuperset(topology.domains(ZONE).get(zone, ()))

    def _template_for(self, pool: Pool, pod: Pod) -> NodeTemplate | None:
        """A zone that is losing nodes is the first choice, unless it has lost them all."""
        templates = [template for template in self._templates[pool] if template.like.name not in pool.avoids]
        if not pool.only_for:
            templates = [template for template in templates if not self._is_lost(template.zone)]
        templates.sort(key=lambda template: template.zone not in self._emptied_zones)
        fitting = (template for template in templates if self._simulator.fits_on_new_node(template, pod))
        return next(fitting, None)

    def _add_node(self, uid: str) -> None:
        pod = self._waiting(uid)
        if pod is None:
            return
        for pool in self._pools_for(pod):
            if template := self._template_for(pool, pod):
                self._added[pool] += 1
                self._api.log.append(log.NodeProvisioned(self._clock.now, template.like.name))
                self._api.add_node(template)
                self._nodes_for[uid] += 1
                self._add_node_soon(uid)
                return
        self._clock.retry(self._clock.every(self._node_takes), partial(self._add_node_soon, uid))

    def _add_node_soon(self, uid: str) -> None:
        """Once the scheduler has had its turn."""
        self._clock.after(0, partial(self._add_node, uid), Phase.AUTOSCALER)
