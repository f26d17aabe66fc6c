"""What a forecast was not given, as far as it concerns the pods that it moved."""

from collections.abc import Collection, Iterator

from extender.cache.cluster import Cache
from extender.model.admission import LIMIT_RANGE, QUOTA
from extender.model.budgets import BUDGET
from extender.model.kinds import CONTROLLER_KINDS, NAMED, RESOURCE_OF
from extender.model.objects import Pod
from extender.model.services import SERVICE
from extender.model.storage import CLAIM, CSI_NODE
from extender.model.webhooks import MUTATING, VALIDATING
from extender.model.words import counted, some
from extender.model.workloads import workload_of
from extender.readers.kinds.references import references
from extender.readers.pods.templates import template_parts
from extender.simulator.core.timing import DEFAULT_NODE_STARTUP, DEFAULT_STARTUP
from extender.simulator.simulator import Simulator


def _unchecked_references(cache: Cache, pods: Collection[Pod]) -> list[str]:
    """A snapshot's templates do not show what they name."""
    objects = cache.objects
    unchecked = {kind.name for kind in NAMED.values()} - objects.checked - objects.by_kind.keys()
    named: set[str] = set()
    for controller in filter(None, map(objects.workload, {(pod.namespace, pod.controller) for pod in pods})):
        if unchecked <= named:
            break
        if controller.digest:
            named |= unchecked
        elif controller.template:
            named.update(reference.kind for reference in references(template_parts(controller)[1]))
    return sorted(RESOURCE_OF[kind] for kind in unchecked & named)


def _unmatched_minimums(cache: Cache) -> Iterator[str]:
    for position, entry in enumerate(cache.policy.minimums):
        if not any(entry.workload in ("", workload_of(pod)) for pod in cache.selected(entry.applies_to)):
            subject = f"The policy's entry minReady[{position}] {entry.workload}".rstrip()
            yield f"{subject} matches no pod, so it sets no minimum. Look for a typo."


def not_given(cache: Cache, pods: Collection[Pod], *, evicts: bool) -> list[str]:
    objects = cache.objects
    found = []
    if evicts and not objects.knows(BUDGET):
        found.append("Budgets are not judged: the snapshot has none, or they may not be listed.")
    owners = {pod.controller.partition("/")[0] for pod in pods}
    wanted = [kind for kind in CONTROLLER_KINDS if kind in owners]
    if pods:
        wanted += [QUOTA, LIMIT_RANGE]
    if any(pod.claims for pod in pods):
        wanted += [CLAIM, CSI_NODE]
    lacking = [RESOURCE_OF[kind] for kind in wanted if not objects.knows(kind)]
    if pods and not (objects.knows(MUTATING) or objects.knows(VALIDATING)):
        lacking.append("webhooks")
    if lacking:
        found.append(f"Not in the input, so not judged: {', '.join(lacking)}.")
    if pods and not objects.knows(SERVICE):
        found.append("The input has no Services, so every workload but a Job counts as served.")
    if unchecked := _unchecked_references(cache, pods):
        found.append(
            f"Whether the {some(unchecked)} that pods name still exist is not judged: they were not listed."
        )
    return [*found, *_unmatched_minimums(cache)]


def assumed_times(simulator: Simulator, pods: Collection[Pod], *, adds_nodes: bool = False) -> list[str]:
    examples = {(pod.namespace, pod.controller): pod for pod in pods}
    groups = map(simulator.cluster.group_of, examples.values())
    keys = {group.totals.key for group in groups if not group.belongs_to_nodes}
    found = []
    if unseen := sum(simulator.startup_of(key) is None for key in keys):
        found.append(
            f"No start-up time shows for {counted(unseen, 'workload')}: the "
            f"default of {DEFAULT_STARTUP} s is assumed."
        )
    if (adds_nodes or simulator.options.pools) and simulator.options.node_startup == DEFAULT_NODE_STARTUP:
        found.append(f"A new node is taken to be ready after {DEFAULT_NODE_STARTUP} s: see --node-startup.")
    return found
