"""`--ask-for-nodes`: which placeholders to make and delete."""

from collections.abc import Container, Hashable

from msgspec import Struct, field

from extender.cache.cluster import Cache
from extender.model.kinds import Json
from extender.model.objects import Pod
from extender.model.selectors import EVERYTHING, Selector
from extender.model.terms import Selection
from extender.simulator.core.unschedulable import equivalence_class
from extender.simulator.placeholders import (
    LABEL,
    as_made,
    placeholder_manifest,
    placeholder_name,
    placeholder_spec,
)
from extender.simulator.simulator import Simulator

_MOST_JUDGED = 200  # Different pending pods, in one plan.


class PlaceholderPlan(Struct):
    create: list[tuple[Pod, Json]] = field(default_factory=list)  # Each after the pod that it is for.
    delete: list[Pod] = field(default_factory=list)


def is_placeholder(pod: Pod) -> bool:
    return LABEL in pod.labels and pod.name == placeholder_name(pod.annotations.placeholder_for)


def placeholders(cache: Cache) -> list[Pod]:
    labelled = Selection(Selector.equal_to({LABEL: "true"}), namespace_selector=EVERYTHING)
    return [pod for pod in cache.selected(labelled) if is_placeholder(pod)]


def _is_current(simulator: Simulator, placeholder: Pod, pod: Pod, spec: Json) -> bool:
    made = as_made(simulator, pod, spec)
    same_domains = made.constraints.node_affinity == placeholder.constraints.node_affinity
    return not placeholder.node and same_domains and set(made.terms) <= set(placeholder.terms)


def _waiting(simulator: Simulator) -> list[Pod]:
    pods = [pod for pod in simulator.cache.on_node("") if pod.unschedulable and not pod.deletion_timestamp]
    return [pod for pod in pods if not (simulator.placer.is_stock(pod) or is_placeholder(pod))]


def plan_placeholders(
    simulator: Simulator, image: str, most: int, resting: Container[str] = ()
) -> PlaceholderPlan:
    """Pods that have a placeholder keep it, and then the most important come first."""
    existing = {pod.annotations.placeholder_for: pod for pod in placeholders(simulator.cache)}
    waiting = _waiting(simulator)
    waiting.sort(key=lambda pod: (pod.uid not in existing, -pod.priority, pod.created, pod.uid))
    plan = PlaceholderPlan()
    specs: dict[Hashable, Json | None] = {}
    kept = 0
    for pod in waiting:
        if kept + len(plan.create) >= most:
            break
        key = equivalence_class(pod)
        if key not in specs and len(specs) < _MOST_JUDGED:
            specs[key] = placeholder_spec(simulator, pod, image)
        spec = specs.get(key)
        if spec is None:
            continue
        if pod.uid not in existing and pod.uid not in resting:
            plan.create.append((pod, placeholder_manifest(simulator.cache, pod, spec)))
        elif pod.uid in existing and _is_current(simulator, existing[pod.uid], pod, spec):
            del existing[pod.uid]
            kept += 1
    plan.delete = list(existing.values())
    return plan
