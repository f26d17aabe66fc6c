"""The smallest changes that would open a node to a pod. Each is tried on the engine before it is offered."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice

from msgspec.structs import replace

from extender.cache.cluster import Cache
from extender.engine.affinity.checks import Check, selections_of
from extender.engine.affinity.filtering import judge
from extender.engine.affinity.parties import Parties
from extender.engine.fit import nodes, resources, spread
from extender.engine.fit.chain import Fit
from extender.engine.fit.misfit import Misfit
from extender.model.needs import Toleration
from extender.model.objects import HOSTNAME, ZONE, Node, Pod
from extender.model.quantities import in_words
from extender.model.selectors import EVERYTHING
from extender.reports.hints import some
from extender.reports.placing import open_nodes
from extender.reports.sandbox import Sandbox
from extender.reports.shapes import Shape

_MAX_STEPS = 3
_MAX_MOVED = 3
_MAX_FIXES = 3
_Step = tuple[str, Pod] | None  # What was done in the sandbox, and the pod after it.


class Fix(Shape):
    node: str
    changes: list[str]

    def __str__(self) -> str:
        return f"{', and '.join(self.changes)}: opens {self.node}"


def add_node_like(sandbox: Sandbox, model: Node, number: int = 1) -> Node:
    """A new node with the model's size, labels and taints, which runs the same DaemonSet pods."""
    name = f"new-{number}-like-{model.name}"
    labels = {**model.labels, HOSTNAME: name} if HOSTNAME in model.labels else model.labels
    taints = tuple(each for each in model.taints if not each.key.startswith("node.kubernetes.io/"))
    sandbox.put_node(node := replace(model, name=name, labels=labels, taints=taints, cordoned=False))
    for pod in sandbox.cache.on_node(model.name):
        if pod.controller.startswith("DaemonSet/"):
            sandbox.put(replace(pod, uid=f"{pod.uid}-{name}", node=name))
    return node


def like(model: Node) -> str:
    return f"like {model.name}" + (f" in zone {model.labels[ZONE]}" if ZONE in model.labels else "")


def _move_away(sandbox: Sandbox, pod: Pod, others: Sequence[Pod]) -> _Step:
    if not 0 < len(others) <= _MAX_MOVED:
        return None
    for other in others:
        sandbox.remove(other)
    return f"move or remove {some(others)}", pod


def _for_misfit(sandbox: Sandbox, pod: Pod, node: Node, misfit: Misfit) -> _Step:
    constraints = pod.constraints
    match misfit.filter:
        case "cordon":
            sandbox.put_node(
                replace(
                    node,
                    cordoned=False,
                    taints=tuple(each for each in node.taints if each.key != nodes.CORDON.key),
                )
            )
            return f"uncordon {node.name}", pod
        case "taints":
            taints = nodes.untolerated(constraints, node)
            added = tuple(Toleration(each.key, "Equal", each.value, each.effect) for each in taints)
            return f"tolerate {some(taints)}", replace(
                pod, constraints=replace(constraints, tolerations=constraints.tolerations + added)
            )
        case "nodeAffinity" if not constraints.node_selector.matches(node.labels):
            return f"drop the nodeSelector {constraints.node_selector}", replace(
                pod, constraints=replace(constraints, node_selector=EVERYTHING)
            )
        case "nodeAffinity":
            return "drop the required node affinity", replace(
                pod, constraints=replace(constraints, node_affinity=None)
            )
        case "resources":
            left = {name: free for name, _, free in resources.shortages(sandbox.cache, pod, node)}
            if not left or not all(left.values()):
                largest = sorted(
                    sandbox.cache.on_node(node.name),
                    key=lambda each: [-dict(each.needs.requests).get(name, 0) for name in left],
                )
                return _move_away(
                    sandbox,
                    pod,
                    [each for each in largest if all(dict(each.needs.requests).get(name) for name in left)][
                        :1
                    ],
                )
            requests = tuple((name, left.get(name, asked)) for name, asked in pod.needs.requests)
            wanted = " and ".join(f"{name} request to {in_words(name, free)}" for name, free in left.items())
            return f"lower the {wanted}", replace(pod, needs=replace(pod.needs, requests=requests))
        case "spread":
            for skew in spread.skews(
                sandbox.cache, pod, [each for each in pod.needs.spread if each.required]
            ):
                key = skew.spread.topology_key
                if key in node.labels and (needed := skew.of(node.labels[key])) > skew.spread.max_skew:
                    looser = tuple(
                        replace(each, max_skew=needed) if each == skew.spread else each
                        for each in pod.needs.spread
                    )
                    return f"raise maxSkew by {key} to {needed}", replace(
                        pod, needs=replace(pod.needs, spread=looser)
                    )
    return _move_away(sandbox, pod, misfit.holders)


def _for_rule(sandbox: Sandbox, pod: Pod, node: Node, check: Check) -> _Step:
    cache, term = sandbox.cache, check.term
    if term.anti:
        blockers = Parties(cache).blockers(check, node.labels.get(term.topology_key))
        if step := _move_away(sandbox, pod, blockers if term.max_per_domain is None else blockers[-1:]):
            return step
    elif term.topology_key in node.labels:
        partners = (
            each
            for each in cache.selected(*selections_of(check.group))
            if each.uid != pod.uid and each.node != node.name
        )
        for partner in islice(partners, 1):
            with cache.supposing(gone=[partner]):
                movable = open_nodes(cache, replace(partner, node=""), [node.name])
            if movable:
                sandbox.put(replace(partner, node=node.name))
                return f"run {partner} on {node.name}", pod
    if check.existing:
        return None
    return f"make its {term} preferred", replace(pod, terms=tuple(each for each in pod.terms if each != term))


def _steps(sandbox: Sandbox, pod: Pod, name: str) -> list[str]:
    """Removes the node's obstacles one by one. Nothing, unless the node is then open."""
    cache, changes = sandbox.cache, list[str]()
    while not open_nodes(cache, pod, [name]):
        node, step = cache.topology.nodes[name], None
        if misfit := Fit(cache, pod).misfit(node):
            step = _for_misfit(sandbox, pod, node, misfit)
        elif check := judge(cache, pod, [name]).refused.get(name):
            step = _for_rule(sandbox, pod, node, check)
        if step is None or len(changes) == _MAX_STEPS:
            return []
        changes.append(step[0])
        pod = step[1]
    return changes


def _attempts(sandbox: Sandbox, pod: Pod, names: Iterable[str]) -> Iterator[Callable[[], Fix | None]]:
    def change(name: str) -> Fix | None:
        return Fix(name, changes) if (changes := _steps(sandbox, pod, name)) else None

    def add(name: str) -> Fix | None:
        model = sandbox.cache.topology.nodes[name]
        opened = open_nodes(sandbox.cache, pod, [add_node_like(sandbox, model).name])
        return Fix("the new node", [f"add a node {like(model)}"]) if opened else None

    for attempt in (change, add):
        yield from (partial(attempt, name) for name in names)


def fixes(cache: Cache, pod: Pod, promising: Sequence[str]) -> list[Fix]:
    """The pod must not be counted on a node. One fix of each kind, with the fewest changes first."""
    sandbox, found = Sandbox(cache), dict[tuple[str, ...], Fix]()
    for attempt in _attempts(sandbox, pod, promising):
        with sandbox.trial():
            if fix := attempt():
                found.setdefault(tuple(change.split()[0] for change in fix.changes), fix)
    return sorted(found.values(), key=lambda each: len(each.changes))[:_MAX_FIXES]
