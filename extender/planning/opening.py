"""The smallest changes that would open a node to a pod. Each is tried on a fork before it is offered."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from extender.engine.affinity.checks import Check, selections_of
from extender.engine.affinity.filtering import judge
from extender.engine.affinity.parties import Parties
from extender.engine.fit import nodes, resources, spread
from extender.engine.fit.chain import Fit
from extender.engine.fit.failed_filter import FailedFilter
from extender.model.admission import SYSTEM_PRIORITIES
from extender.model.needs import Toleration
from extender.model.objects import Node, Pod
from extender.model.quantities import in_words
from extender.model.selectors import EVERYTHING
from extender.model.words import some
from extender.model.workloads import Target, key_of_workload, workload_of
from extender.planning import edits
from extender.planning.changes import Edit, Fix
from extender.simulator.actions import writes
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
    """Removes one node's obstacles one by one. Each change is made at once, to the play or to the pod."""

    def __init__(self, play: Play, pod: Pod, name: str, *, is_daemon: bool) -> None:
        self._play = play
        self._cache = play.cluster.cache
        self._placer = play.simulator.placer
        self._pod = pod
        self._name = name
        self._is_daemon = is_daemon

    @property
    def _node(self) -> Node:
        return self._play.cluster.nodes[self._name]

    def fix(self) -> Fix:
        """Nothing, unless the node is then open."""
        changes: list[Edit] = []
        while not self._placer.open_among(self._pod, [self._name]):
            change = self._next_change(self._pod)
            if change is None or len(changes) == _MOST_CHANGES:
                return ()
            changes.append(change)
            if change.write:
                change.write.perform(self._play)
        return tuple(changes)

    def _next_change(self, pod: Pod) -> Edit | None:
        if failed_filter := Fit(self._cache, pod).failed_filter(self._node):
            return self._for_failed_filter(pod, failed_filter)
        check = judge(self._cache, pod, [self._name]).refused.get(self._name)
        return self._for_rule(pod, check) if check else None

    def _move_away(self, pod: Pod, others: Sequence[Pod]) -> Edit | None:
        """Never a replica of the same workload, which would only be pending in its turn."""
        staying = [other for other in others if not other.deletion_timestamp]
        if not 0 < len(others) <= _MOST_MOVED or key_of_workload(pod) in map(key_of_workload, staying):
            return None
        for other in others:
            self._play.cluster.remove_pod(other)
        return Edit(f"move or remove {some(others)}", "neighbours")

    def _for_failed_filter(self, pod: Pod, failed_filter: FailedFilter) -> Edit | None:
        match failed_filter.filter:
            case "cordon":
                return Edit(f"uncordon {self._name}", "cordon", writes.UncordonNode(self._name))
            case "taints":
                return self._for_taints(pod)
            case "nodeAffinity":
                return self._for_node_labels(pod)
            case "resources":
                return self._for_resources(pod)
            case "spread":
                return self._for_spread(pod)
        return self._move_away(pod, failed_filter.holders)

    def _for_taints(self, pod: Pod) -> Edit | None:
        taints = tuple(nodes.untolerated(pod.constraints, self._node))
        if any(map(is_from_node_condition, taints)):
            return None  # The node is in trouble, and a pod that tolerated that would not run.
        if all(map(is_left_by_a_drain, taints)):
            text = f"remove the taint {some(taints)}, if a drain or an upgrade left it"
            return Edit(text, "taints", writes.UntaintNode(self._name, taints))
        added = tuple(Toleration(taint.key, "Equal", taint.value, taint.effect) for taint in taints)
        constraints = replace(pod.constraints, tolerations=pod.constraints.tolerations + added)
        self._pod = replace(pod, constraints=constraints)
        return Edit(f"tolerate {some(taints)}", "tolerations")

    def _for_node_labels(self, pod: Pod) -> Edit | None:
        selector = pod.constraints.node_selector
        if not selector.matches(self._node.labels):
            self._pod = replace(pod, constraints=replace(pod.constraints, node_selector=EVERYTHING))
            return Edit(f"drop the nodeSelector {selector}", "nodeSelector")
        if self._is_daemon:
            return None
        self._pod = replace(pod, constraints=replace(pod.constraints, node_affinity=None))
        return Edit("drop the required node affinity", "nodeAffinity")

    def _for_resources(self, pod: Pod) -> Edit | None:
        left = {name: free for name, _, free in resources.shortages(self._cache, pod, self._node)}
        if left and all(left.values()) and not self._is_daemon:
            requests = dict(pod.needs.requests) | left
            self._pod = replace(pod, needs=replace(pod.needs, requests=tuple(requests.items())))
            wanted = (f"{name} request to {in_words(name, amount)}" for name, amount in left.items())
            return Edit(f"lower the {' and '.join(wanted)}", "requests")

        def held(other: Pod) -> list[int]:
            return [dict(other.needs.requests).get(name, 0) for name in left]

        neighbours = sorted(self._cache.on_node(self._name), key=str)
        others = [other for other in neighbours if workload_of(other) != workload_of(pod)]
        movable = [other for other in others if not self._play.cluster.group_of(other).belongs_to_nodes]
        holders = [other for other in movable if all(held(other))]
        return self._move_away(pod, [max(holders, key=held)]) if holders else None

    def _for_spread(self, pod: Pod) -> Edit | None:
        for skew in spread.skews(self._cache, pod):
            domain = self._node.labels.get(skew.spread.topology_key)
            if domain is not None and skew.refuses(self._node):
                looser = replace(skew.spread, max_skew=skew.of(domain))
                constraints = tuple(looser if each == skew.spread else each for each in pod.needs.spread)
                self._pod = replace(pod, needs=replace(pod.needs, spread=constraints))
                return Edit(f"raise maxSkew by {looser.topology_key} to {looser.max_skew}", "maxSkew")
        return None

    def _bring_partner(self, pod: Pod, check: Check) -> Edit | None:
        selected = self._cache.selected(*selections_of(check.group))
        elsewhere = (other for other in selected if other.uid != pod.uid and other.node != self._name)
        partner = next(elsewhere, None)
        if partner is None:
            return None
        with self._cache.supposing(gone=[partner]):
            if not self._placer.open_among(replace(partner, node=""), [self._name]):
                return None
        self._play.cluster.put_pod(replace(partner, node=self._name))
        return Edit(f"run {partner} on {self._name}", "partner")

    def _for_rule(self, pod: Pod, check: Check) -> Edit | None:
        term = check.term
        change = None
        if term.anti:
            blockers = Parties(self._cache).blockers(check, self._node.labels.get(term.topology_key))
            change = self._move_away(pod, blockers if term.max_per_domain is None else blockers[-1:])
        elif term.topology_key in self._node.labels:
            change = self._bring_partner(pod, check)
        if change or check.existing:
            return change
        self._pod = replace(pod, terms=tuple(other for other in pod.terms if other != term))
        return Edit(f"make its {term} preferred", "terms")


def _priority_for_daemon(simulator: Simulator, pod: Pod, name: str) -> list[Opening]:
    """If preempting would open its node."""
    priority = SYSTEM_PRIORITIES[edits.DAEMON_PRIORITY]
    kind, _, workload = pod.controller.partition("/")
    lower = [other for other in simulator.cache.on_node(name) if other.priority < priority]
    with simulator.cache.supposing(gone=lower):
        if kind != "DaemonSet" or pod.priority >= priority or not simulator.placer.open_among(pod, [name]):
            return []
    return [Opening(name, (edits.give_priority(Target(kind, pod.namespace, workload)),))]


def _new_node(simulator: Simulator, pod: Pod, promising: Sequence[str]) -> list[Opening]:
    for template in map(simulator.node_templates.of, promising):
        if simulator.fits_on_new_node(template, pod):
            return [Opening("the new node", (edits.add_nodes((template,)),))]
    return []


def openings(simulator: Simulator, pod: Pod, promising: Sequence[str]) -> list[Opening]:
    """The pod must not be counted on a node. One fix of each kind, with the fewest changes first."""
    is_daemon = simulator.cluster.group_of(pod).belongs_to_nodes and node_of(pod) in simulator.cluster.nodes
    by_kind: dict[Hashable, Opening] = {}
    names = [node_of(pod)] if is_daemon else promising
    for name in names:
        with playing(simulator) as play:
            if fix := _Opener(play, pod, name, is_daemon=is_daemon).fix():
                by_kind.setdefault(tuple(change.slot for change in fix), Opening(name, fix))
    if is_daemon:
        found = [*_priority_for_daemon(simulator, pod, node_of(pod)), *by_kind.values()]
    else:
        found = [*by_kind.values(), *_new_node(simulator, pod, promising)]
    return sorted(found, key=lambda opening: len(opening.fix))[:_MOST_FIXES]
