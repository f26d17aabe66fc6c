"""An upgrade: each pool's nodes are replaced as its provider does it.

Only a budget waits for a replacement.
"""

from collections.abc import Iterator
from typing import Any

from msgspec import field

from extender.model.objects import ZONE, Node
from extender.model.quantities import share_of
from extender.model.selectors import Selector
from extender.model.workloads import WorkloadKey
from extender.simulator.actions.action import Action, Ending, Traits
from extender.simulator.actions.guarded import PlayedGuard
from extender.simulator.actions.pool_upgrade import PoolUpgrade, Successors
from extender.simulator.actions.providers import NewNodes, Provider, provider_of
from extender.simulator.core.cluster import Cluster
from extender.simulator.core.node_templates import NodeEdit
from extender.simulator.core.options import Pool
from extender.simulator.play import Play


class Upgrade(Action, frozen=True):
    provider: Provider | None = None  # By default each node's own. The next four override its row.
    surge: int | None = None
    parallel: int | None = None
    pause: float | None = None
    drain_timeout: float | None = None
    new_pool: tuple[Node, ...] = ()  # These come in place of copies of the old nodes.
    node_edit: NodeEdit = field(default_factory=NodeEdit)
    forfeits: frozenset[WorkloadKey] = frozenset()  # Their local claims are deleted once the node has gone.

    verb = "replace"
    meets_guard = True
    replaces_nodes = True

    def _settings(self, provider: Provider, nodes: list[Node]) -> Provider:
        """The provider's row, with the overrides, and with plain numbers for this pool."""
        surge = self.surge
        if surge is None:
            zones = {node.labels.get(ZONE) for node in nodes}
            surge = provider.surge_for_each_zone * len(zones) or provider.surge
        by_default = provider.parallel or surge or 1
        parallel = self.parallel or share_of(by_default, len(nodes), "parallel")
        overrides: dict[str, Any] = {"surge": surge, "parallel": parallel}
        if self.pause is not None:
            overrides["pause"] = self.pause
        if self.drain_timeout is not None:
            overrides["drain_timeout"] = self.drain_timeout
        differs = self.new_pool or self.node_edit != NodeEdit()
        if provider.new_nodes is NewNodes.WHERE_NEEDED and (differs or self.surge is not None):
            overrides["new_nodes"] = NewNodes.AHEAD
            overrides["surge"] = parallel if self.surge is None else surge
        return provider._replace(**overrides)

    def _node_pools(self, cluster: Cluster) -> list[tuple[Provider, list[Node]]]:
        """Pools are upgraded one after another."""
        pools: dict[tuple[Provider, str], list[Node]] = {}
        for node in filter(None, map(cluster.nodes.get, self.nodes)):
            provider = self.provider or provider_of(node)
            pools.setdefault((provider, node.labels.get(provider.pool_label, "")), []).append(node)
        return [(self._settings(provider, nodes), nodes) for (provider, _), nodes in pools.items()]

    def providers(self, cluster: Cluster) -> list[str]:
        return list(dict.fromkeys(provider.name for provider, _ in self._node_pools(cluster)))

    def traits(self, cluster: Cluster) -> Traits:
        providers = [provider for provider, _ in self._node_pools(cluster)]
        batch = max((int(provider.parallel or 1) for provider in providers), default=1)
        has_surge = all(
            provider.new_nodes is NewNodes.AHEAD and provider.waits_for_new_nodes and provider.surge >= batch
            for provider in providers
        )
        return Traits(
            has_timeout=any(provider.drain_timeout is not None for provider in providers),
            moves_pods_twice=len(self.nodes) > batch,
            nodes_short=0 if has_surge and not self.new_pool else batch,
        )

    def pools(self, cluster: Cluster) -> list[Pool]:
        """Karpenter also makes a node for a pod that turns out to fit nowhere."""
        found = []
        for provider, nodes in self._node_pools(cluster):
            if provider.new_nodes is NewNodes.WHERE_NEEDED:
                own = {key: value for key, value in nodes[0].labels.items() if key == provider.pool_label}
                found.append(Pool(Selector.equal_to(own)))
        return found

    def perform(self, play: Play) -> Iterator[Ending]:
        clock = play.clock
        successors = Successors(play, self.nodes, self.new_pool, self.node_edit)
        guard = PlayedGuard(play, self.guard)
        stuck_at = ""
        for provider, nodes in self._node_pools(play.cluster):
            upgrade = PoolUpgrade(
                play, provider, [node.name for node in nodes], successors, self.forfeits, guard
            )
            for ending in upgrade.run():
                if not stuck_at:
                    stuck_at = ending.stuck_at
                    yield ending
        ending = Ending(not stuck_at, clock.now, stuck_at)
        clock.settle()
        yield ending
