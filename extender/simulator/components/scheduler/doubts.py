"""What we would have to know to be sure of a placement. Each doubt says how to settle it."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from extender.engine.affinity.parties import missing_namespaces
from extender.engine.fit import nodes
from extender.engine.fit.chain import Fit
from extender.model.objects import ARCHITECTURE, DEFAULT_SCHEDULER, Node, Pod
from extender.simulator.core.node_templates import NodeTemplate
from extender.simulator.simulator import Simulator


def about_pod(simulator: Simulator, pod: Pod, fit: Fit) -> Iterator[str]:
    yield from fit.not_judged()
    if simulator.placer.is_stock(pod) and pod.scheduler != DEFAULT_SCHEDULER:
        yield (
            f"The scheduler {pod.scheduler} is not modelled. "
            f"If it calls this extender, give --scheduler-name {pod.scheduler}."
        )
    if pod.oversized:
        yield "Its affinity terms are past the limits, and are not judged. Give it fewer."
    if simulator.lacks_namespaces:
        for namespace in missing_namespaces(simulator.cache, pod, of_others=True)[:1]:
            yield f"A namespaceSelector needs the Namespace {namespace}: add namespaces to the input."


def about_architectures(simulator: Simulator, pod: Pod, open_nodes: Sequence[str]) -> Iterator[str]:
    """The scheduler does not know what an image runs on, so any open node may get the pod."""
    if not simulator.architectures or ARCHITECTURE in pod.constraints.label_keys:
        return
    architecture_of = simulator.cache.topology.domain_of(ARCHITECTURE)
    possible = {architecture_of[name] for name in open_nodes if name in architecture_of}
    for container in pod.needs.containers:
        image = container.image
        if image not in simulator.architectures or image in simulator.options.trusted:
            continue
        for architecture in sorted(possible - simulator.architectures[image]):
            yield (
                f"The image {image} has not been seen on {architecture}. If it is built for that, give "
                f"--trust {image}. If not, give the pod a nodeSelector for {ARCHITECTURE}."
            )


def about_node(
    simulator: Simulator, pod: Pod, node: Node, templates_used: Mapping[str, NodeTemplate]
) -> Iterator[str]:
    if node.allocatable is None and len(pod.needs.requests) > 1:
        yield f"Resources are not judged on {node.name}. Give it a status.allocatable."
    template = templates_used.get(node.name)
    if template is None:
        return
    for key in sorted(template.doubtful_labels - simulator.options.trusted):
        labels = {other: value for other, value in node.labels.items() if other != key}
        if not nodes.matches(pod.constraints, replace(node, labels=labels)):
            yield (
                f"It needs the label {key}, which only some nodes of the pool "
                "carry, so new nodes may lack it. "
                f"If they get it, give --trust {key} or --new-node {key}={node.labels[key]}."
            )
