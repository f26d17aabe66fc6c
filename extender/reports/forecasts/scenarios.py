"""Turns what a user names into scenarios: nodes, selectors, failure domains and manifests."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from extender.cache.cluster import Cache
from extender.forecast.scenario import Scenario
from extender.inputs.manifests import Manifests
from extender.model.errors import InputError
from extender.model.guard import DEFAULT_PATIENCE
from extender.model.objects import HOSTNAME, ZONE
from extender.model.selectors import Selector
from extender.model.words import some
from extender.model.workloads import AUTOSCALER, Target
from extender.planning.commands import KubectlFlags
from extender.simulator.actions import writes
from extender.simulator.actions.action import Action
from extender.simulator.actions.drain import Drain
from extender.simulator.actions.lose import Lose
from extender.simulator.actions.upgrade import Upgrade
from extender.simulator.core.node_templates import POOL_LABELS, NodeTemplate
from extender.simulator.simulator import Simulator

_SHORT_KEYS = {
    "node": (HOSTNAME,),
    "zone": (ZONE, "failure-domain.beta.kubernetes.io/zone"),
    "pool": POOL_LABELS,
}


class ForecastSettings(NamedTuple):
    """How the flags shape a what-if, for the command and the page alike."""

    drain: Drain = Drain()
    upgrade: Upgrade = Upgrade()
    access: KubectlFlags = KubectlFlags()

    def action(self, verb: str, nodes: tuple[str, ...], deleted: bool, guard: bool) -> Action:
        actions = {"drain": self.drain, "replace": self.upgrade, "lose": Lose(deleted=deleted)}
        return replace(actions[verb], nodes=nodes, guard=DEFAULT_PATIENCE if guard else 0)


def node_named(cache: Cache, given: str) -> str:
    """Its whole name, or a start that only one name has."""
    nodes = cache.topology.nodes
    name = given.removeprefix("node/")
    if name in nodes:
        return name
    if name in cache.topology.domains(ZONE):
        raise InputError(f"{name} is a zone, not a node: give -l {ZONE}={name}")
    matching = sorted(other for other in nodes if name and other.startswith(name))
    if len(matching) > 1:
        raise InputError(f"more than one node begins with {name}: {some(matching)}")
    if not matching:
        raise InputError(f"there is no node {name}")
    return matching[0]


def label_key(cache: Cache, given: str) -> str:
    """`zone` stands for the label that ends in it, unless a label has that very name."""
    keys = set(cache.topology.label_keys())
    if given in keys or given == HOSTNAME:
        return given
    for key in _SHORT_KEYS.get(given, ()):
        if key in keys or key == HOSTNAME:
            return key
    matching = sorted(key for key in keys if key.endswith(f"/{given}"))
    if len(matching) > 1:
        raise InputError(f"{given} could be any of the labels {some(matching)}")
    return matching[0] if matching else given


def chosen_nodes(cache: Cache, names: Sequence[str], selector: Selector | None) -> list[str]:
    """Every node, if none is chosen."""
    nodes = cache.topology.nodes
    chosen = {node_named(cache, name) for name in names}
    if selector is not None:
        matching = [name for name, node in nodes.items() if selector.matches(node.labels)]
        if not matching:
            raise InputError(f"no node matches the selector {selector}")
        chosen.update(matching)
    return sorted(chosen or nodes)


def _domains(cache: Cache, names: list[str], key: str) -> dict[str, list[str]]:
    domains: dict[str, list[str]] = {}
    for name in names:
        value = cache.topology.nodes[name].labels.get(key, name if key == HOSTNAME else None)
        if value is not None:
            domains.setdefault(f"{key}={value}", []).append(name)
    if not domains:
        raise InputError(f"none of the nodes has the label {key}")
    return dict(sorted(domains.items()))


def _key_of(selector: Selector | None) -> str:
    """The label that names the failure domain, if one does."""
    requirements = selector.requirements if selector else ()
    if len(requirements) == 1 and requirements[0].operator == "In" and len(requirements[0].values) == 1:
        return requirements[0].key
    return ""


def base_scenario(simulator: Simulator, manifests: Manifests, action: Action | None = None) -> Scenario:
    """What -f asks for. For an upgrade, its Nodes are the new pool. Otherwise they join beforehand."""
    cache = simulator.cache
    templates = [simulator.node_templates.of(node_named(cache, name)) for name in manifests.nodes_like]
    if isinstance(action, Upgrade):
        action = replace(action, new_pool=tuple(manifests.new_nodes))
    else:
        templates += map(NodeTemplate, manifests.new_nodes)
    found: list[writes.Write] = [writes.CreateNodes(tuple(templates))] if templates else []
    applied = {workload.key for workload in manifests.workloads}
    for key, autoscaler in sorted(cache.objects.of(AUTOSCALER).items()):
        is_given = (AUTOSCALER, key) in cache.objects.from_manifests
        if is_given and (autoscaler.namespace, autoscaler.target) not in applied:
            found.append(writes.Patch(Target(AUTOSCALER, *key), {}))  # It then scales its workload.
    return Scenario(action, manifests.workloads, tuple(found))


def scenarios_of(
    cache: Cache, base: Scenario, selector: Selector | None = None, each_key: str | None = None
) -> dict[str, Scenario]:
    """By their names. The action of `base` has the nodes as they were typed."""
    assert base.action is not None
    names = chosen_nodes(cache, base.action.nodes, selector)
    key = _key_of(selector)
    groups = {some(names): names}
    if each_key is not None:
        key = label_key(cache, each_key)
        groups = _domains(cache, names, key)
    scenarios = {}
    for name, nodes in groups.items():
        action = replace(base.action, nodes=tuple(nodes))
        scenarios[name] = replace(base, action=action, key=key)
    return scenarios
