"""The smallest changes that would open a node to a pod. Each is tried on a fork before it is offered."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from extender.engine.affinity.checks import Check, selections_of
from extender.engine.affinity.filtering import judge
from extender.engine.affinity.parties import Parties
from extender.engine.fit import nodes, resources, spread
from extender.engine.fit.chain import Fit
from extender.engine.fit.misfit import Misfit
from extender.model.needs import Toleration
from extender.model.objects import Node, Pod
from extender.model.quantities import in_words
from extender.model.selectors import EVERYTHING
from extender.model.words import some
from extender.model.workloads import workload_of
from extender.simulator.autoscaler import fits_on_copy, model_of
from extender.simulator.simulator import Simulator

_MAX_STEPS = 3
_MAX_MOVED = 3
_MAX_FIXES = 3
# Tools put such taints on a node that they are about to empty, and an interrupted upgrade leaves them there.
_LEFT_BY_A_DRAIN = re.compile("drain|upgrad|cordon|maintenance|reboot|ToBeDeleted|disrupt", re.IGNORECASE)


class Fix(Struct, gc=False):
    """These field names are public."""

    node: str
    changes: list[str]

    def __str__(self) -> str:
        return f"{', and '.join(self.changes)}: opens {self.node}"


class _Step(NamedTuple):
    change: str
    pod: Pod  # After the change.


class _Opener:
    """Removes one node's obstacles one by one, in a fork."""

    def __init__(self, simulator: Simulator, name: str) -> None:
        self._cluster = simulator.cluster
        self._cache = simulator.cache
        self._placer = simulator.placer
        self._name = name

    @property
    def _node(self) -> Node:
        return self._cluster.nodes[self._name]

    def changes(self, pod: Pod) -> list[str]:
        """Nothing, unless the node is then open."""
        changes: list[str] = []
        while not self._placer.open_among(pod, [self._name]):
            step = None
            if misfit := Fit(self._cache, pod).misfit(self._node):
                step = self._for_misfit(pod, misfit)
            elif check := judge(self._cache, pod, [self._name]).refused.get(self._name):
                step = self._for_rule(pod, check)
            if step is None or len(changes) == _MAX_STEPS:
                return []
            changes.append(step.change)
            pod = step.pod
        return changes

    def _move_away(self, pod: Pod, others: Sequence[Pod]) -> _Step | None:
        """Never a replica of the same workload, which would only be pending in its turn."""
        own = pod.namespace, workload_of(pod)
        if not 0 < len(others) <= _MAX_MOVED:
            return None
        if any((each.namespace, workload_of(each)) == own and not each.deletion_timestamp for each in others):
            return None
        for other in others:
            self._cluster.remove_pod(other)
        return _Step(f"move or remove {some(others)}", pod)

    def _for_misfit(self, pod: Pod, misfit: Misfit) -> _Step | None:
        node, constraints = self._node, pod.constraints
        match misfit.filter:
            case "cordon":
                taints = tuple(each for each in node.taints if each.key != nodes.CORDON.key)
                self._cluster.put_node(replace(node, cordoned=False, taints=taints))
                return _Step(f"uncordon {node.name}", pod)
            case "taints":
                return self._for_taints(pod)
            case "nodeAffinity" if not constraints.node_selector.matches(node.labels):
                looser = replace(constraints, node_selector=EVERYTHING)
                return _Step(
                    f"drop the nodeSelector {constraints.node_selector}", replace(pod, constraints=looser)
                )
            case "nodeAffinity":
                looser = replace(constraints, node_affinity=None)
                return _Step("drop the required node affinity", replace(pod, constraints=looser))
            case "resources":
                return self._for_resources(pod)
            case "spread":
                return self._for_spread(pod)
        return self._move_away(pod, misfit.holders)

    def _for_taints(self, pod: Pod) -> _Step | None:
        node, constraints = self._node, pod.constraints
        taints = nodes.untolerated(constraints, node)
        if any(each.key.startswith("node.kubernetes.io/") for each in taints):
            return None  # The node is in trouble, and a pod that tolerated that would not run.
        if all(_LEFT_BY_A_DRAIN.search(f"{each.key} {each.value}") for each in taints):
            self._cluster.put_node(
                replace(node, taints=tuple(each for each in node.taints if each not in taints))
            )
            command = f"kubectl taint node {node.name} {' '.join(f'{each.key}-' for each in taints)}"
            return _Step(
                f"remove the taint {some(taints)}, if a drain or an upgrade left it ({command})", pod
            )
        added = tuple(Toleration(each.key, "Equal", each.value, each.effect) for each in taints)
        tolerant = replace(constraints, tolerations=constraints.tolerations + added)
        return _Step(f"tolerate {some(taints)}", replace(pod, constraints=tolerant))

    def _for_resources(self, pod: Pod) -> _Step | None:
        left = {name: free for name, _, free in resources.shortages(self._cache, pod, self._node)}
        if left and all(left.values()):
            requests = tuple((name, left.get(name, asked)) for name, asked in pod.needs.requests)
            wanted = " and ".join(f"{name} request to {in_words(name, free)}" for name, free in left.items())
            return _Step(f"lower the {wanted}", replace(pod, needs=replace(pod.needs, requests=requests)))

        def held(other: Pod) -> list[int]:
            return [dict(other.needs.requests).get(name, 0) for name in left]

        others = [each for each in self._cache.on_node(self._name) if workload_of(each) != workload_of(pod)]
        holders = [each for each in sorted(others, key=str) if all(held(each))]
        return self._move_away(pod, [max(holders, key=held)]) if holders else None

    def _for_spread(self, pod: Pod) -> _Step | None:
        for skew in spread.skews(self._cache, pod, [each for each in pod.needs.spread if each.required]):
            key = skew.spread.topology_key
            if key in self._node.labels and skew.refuses(self._node):
                needed = skew.of(self._node.labels[key])
                looser = [
                    replace(each, max_skew=needed) if each == skew.spread else each
                    for each in pod.needs.spread
                ]
                needs = replace(pod.needs, spread=tuple(looser))
                return _Step(f"raise maxSkew by {key} to {needed}", replace(pod, needs=needs))
        return None

    def _bring_partner(self, pod: Pod, check: Check) -> _Step | None:
        selected = self._cache.selected(*selections_of(check.group))
        for partner in islice(
            (each for each in selected if each.uid != pod.uid and each.node != self._name), 1
        ):
            with self._cache.supposing(gone=[partner]):
                is_movable = self._placer.open_among(replace(partner, node=""), [self._name])
            if is_movable:
                self._cluster.put_pod(replace(partner, node=self._name))
                return _Step(f"run {partner} on {self._name}", pod)
        return None

    def _for_rule(self, pod: Pod, check: Check) -> _Step | None:
        term, step = check.term, None
        if term.anti:
            blockers = Parties(self._cache).blockers(check, self._node.labels.get(term.topology_key))
            step = self._move_away(pod, blockers if term.max_per_domain is None else blockers[-1:])
        elif term.topology_key in self._node.labels:
            step = self._bring_partner(pod, check)
        if step or check.existing:
            return step
        return _Step(
            f"make its {term} preferred",
            replace(pod, terms=tuple(each for each in pod.terms if each != term)),
        )


def fixes(simulator: Simulator, pod: Pod, promising: Sequence[str]) -> list[Fix]:
    """The pod must not be counted on a node. One fix of each kind, with the fewest changes first."""
    found: dict[tuple[str, ...], Fix] = {}
    for name in promising:
        with simulator.cluster.fork():
            if changes := _Opener(simulator, name).changes(pod):
                found.setdefault(tuple(change.split()[0] for change in changes), Fix(name, changes))
    for name in promising:
        model = model_of(simulator.cluster, simulator.cluster.nodes[name])
        if ("add",) not in found and fits_on_copy(simulator, model, pod):
            found["add",] = Fix("the new node", [f"add a node {model}"])
    return sorted(found.values(), key=lambda each: len(each.changes))[:_MAX_FIXES]
