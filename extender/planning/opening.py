"""The smallest changes that would open a node to a pod. Each is tried on a fork before it is offered."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from extender.engine.affinity.checks import Check, selections_of
from extender.engine.affinity.filtering import judge
from extender.engine.affinity.parties import Parties
from extender.engine.fit import nodes, resources, spread
from extender.engine.fit.chain import Fit
from extender.engine.fit.failed_filter import FailedFilter
from extender.model.admission import SYSTEM_PRIORITIES
from extender.model.objects import Node, Pod
from extender.model.workloads import workload_of
from extender.planning import pod_changes
from extender.planning.changes import AddNodes, Change, Fix, GivePriority
from extender.planning.pod_changes import PodChange
from extender.simulator.actions.writes import Target
from extender.simulator.core.daemons import node_of
from extender.simulator.core.node_templates import is_from_node_condition, is_left_by_a_drain
from extender.simulator.play import Play, playing
from extender.simulator.simulator import Simulator

_MOST_CHANGES = 3
_MOST_MOVED = 3
_MOST_FIXES = 3


class Opening(NamedTuple):
    node: str
    fix: Fix


class _Opener:
    """Removes one node's obstacles one by one."""

    def __init__(self, play: Play, name: str, *, is_daemon: bool) -> None:
        self._play = play
        self._cache = play.cluster.cache
        self._placer = play.simulator.placer
        self._name = name
        self._is_daemon = is_daemon

    @property
    def _node(self) -> Node:
        return self._play.cluster.nodes[self._name]

    def fix(self, pod: Pod) -> Fix:
        """Nothing, unless the node is then open."""
        changes: list[Change] = []
        while not self._placer.open_among(pod, [self._name]):
            change = self._next_change(pod)
            if change is None or len(changes) == _MOST_CHANGES:
                return ()
            changes.append(change)
            pod = change.make(self._play, pod)
        return tuple(changes)

    def _next_change(self, pod: Pod) -> PodChange | None:
        if failed_filter := Fit(self._cache, pod).failed_filter(self._node):
            return self._for_failed_filter(pod, failed_filter)
        check = judge(self._cache, pod, [self._name]).refused.get(self._name)
        return self._for_rule(pod, check) if check else None

    def _move_away(self, pod: Pod, others: Sequence[Pod]) -> PodChange | None:
        """Never a replica of the same workload, which would only be pending in its turn."""
        own = pod.namespace, workload_of(pod)
        if not 0 < len(others) <= _MOST_MOVED:
            return None
        staying = [other for other in others if not other.deletion_timestamp]
        if any((other.namespace, workload_of(other)) == own for other in staying):
            return None
        return pod_changes.MoveAway(tuple(others))

    def _for_failed_filter(self, pod: Pod, failed_filter: FailedFilter) -> PodChange | None:
        selector = pod.constraints.node_selector
        match failed_filter.filter:
            case "cordon":
                return pod_changes.Uncordon(self._name)
            case "taints":
                return self._for_taints(pod)
            case "nodeAffinity" if not selector.matches(self._node.labels):
                return pod_changes.DropNodeSelector(selector)
            case "nodeAffinity":
                return None if self._is_daemon else pod_changes.DropNodeAffinity()
            case "resources":
                return self._for_resources(pod)
            case "spread":
                return self._for_spread(pod)
        return self._move_away(pod, failed_filter.holders)

    def _for_taints(self, pod: Pod) -> PodChange | None:
        taints = tuple(nodes.untolerated(pod.constraints, self._node))
        if any(map(is_from_node_condition, taints)):
            return None  # The node is in trouble, and a pod that tolerated that would not run.
        if all(map(is_left_by_a_drain, taints)):
            return pod_changes.RemoveTaints(self._name, taints)
        return pod_changes.Tolerate(taints)

    def _for_resources(self, pod: Pod) -> PodChange | None:
        left = {name: free for name, _, free in resources.shortages(self._cache, pod, self._node)}
        if left and all(left.values()) and not self._is_daemon:
            return pod_changes.LowerRequests(tuple(left.items()))

        def held(other: Pod) -> list[int]:
            return [dict(other.needs.requests).get(name, 0) for name in left]

        cluster = self._play.cluster
        others = [
            other for other in self._cache.on_node(self._name) if workload_of(other) != workload_of(pod)
        ]
        movable = [other for other in sorted(others, key=str) if not cluster.group_of(other).belongs_to_nodes]
        holders = [other for other in movable if all(held(other))]
        return self._move_away(pod, [max(holders, key=held)]) if holders else None

    def _for_spread(self, pod: Pod) -> PodChange | None:
        required = [constraint for constraint in pod.needs.spread if constraint.required]
        for skew in spread.skews(self._cache, pod, required):
            domain = self._node.labels.get(skew.spread.topology_key)
            if domain is not None and skew.refuses(self._node):
                return pod_changes.RaiseMaxSkew(skew.spread, skew.of(domain))
        return None

    def _bring_partner(self, pod: Pod, check: Check) -> PodChange | None:
        selected = self._cache.selected(*selections_of(check.group))
        partner = next(
            (other for other in selected if other.uid != pod.uid and other.node != self._name), None
        )
        if partner is None:
            return None
        with self._cache.supposing(gone=[partner]):
            is_movable = self._placer.open_among(replace(partner, node=""), [self._name])
        return pod_changes.BringPartner(partner, self._name) if is_movable else None

    def _for_rule(self, pod: Pod, check: Check) -> PodChange | None:
        term = check.term
        change = None
        if term.anti:
            blockers = Parties(self._cache).blockers(check, self._node.labels.get(term.topology_key))
            change = self._move_away(pod, blockers if term.max_per_domain is None else blockers[-1:])
        elif term.topology_key in self._node.labels:
            change = self._bring_partner(pod, check)
        if change or check.existing:
            return change
        return pod_changes.MakePreferred(term)


def _priority_for_daemon(simulator: Simulator, pod: Pod, name: str) -> list[Opening]:
    """If preempting would open its node."""
    priority = SYSTEM_PRIORITIES[GivePriority.priority_class]
    kind, _, workload = pod.controller.partition("/")
    lower = [other for other in simulator.cache.on_node(name) if other.priority < priority]
    with simulator.cache.supposing(gone=lower):
        if kind != "DaemonSet" or pod.priority >= priority or not simulator.placer.open_among(pod, [name]):
            return []
    return [Opening(name, (GivePriority(Target(kind, pod.namespace, workload)),))]


def _new_node(simulator: Simulator, pod: Pod, promising: Sequence[str]) -> list[Opening]:
    for template in map(simulator.node_templates.of, promising):
        if simulator.fits_on_new_node(template, pod):
            return [Opening("the new node", (AddNodes((template,)),))]
    return []


def openings(simulator: Simulator, pod: Pod, promising: Sequence[str]) -> list[Opening]:
    """The pod must not be counted on a node. One fix of each kind, with the fewest changes first."""
    is_daemon = simulator.cluster.group_of(pod).belongs_to_nodes and node_of(pod) in simulator.cluster.nodes
    by_kind: dict[tuple[type, ...], Opening] = {}
    names = [node_of(pod)] if is_daemon else promising
    for name in names:
        with playing(simulator) as play:
            if fix := _Opener(play, name, is_daemon=is_daemon).fix(pod):
                by_kind.setdefault(tuple(map(type, fix)), Opening(name, fix))
    if is_daemon:
        found = [*_priority_for_daemon(simulator, pod, node_of(pod)), *by_kind.values()]
    else:
        found = [*by_kind.values(), *_new_node(simulator, pod, promising)]
    return sorted(found, key=lambda opening: len(opening.fix))[:_MOST_FIXES]
