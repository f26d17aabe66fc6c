"""Requests against what a node has left."""

from collections.abc import Sequence

from extender.cache.cluster import Cache
from extender.engine.fit.failed_filter import FailedFilter, Filter
from extender.model.objects import Node, Pod
from extender.model.quantities import in_words
from extender.model.words import some


def shortages(
    cache: Cache, pod: Pod, node: Node, nominated: Sequence[Pod] = ()
) -> list[tuple[str, int, int]]:
    """Each resource that is short, with what is asked and what is free."""
    if node.allocatable is None:
        return []
    found = []
    requested = cache.requested.get(node.name, {})
    for resource, asked in pod.needs.requests:
        left = node.allocatable.get(resource, 0) - requested.get(resource, 0)
        for other in nominated:
            left -= dict(other.needs.requests).get(resource, 0)
        # Every real node has a figure for pods, so a node without one was typed by hand.
        if asked > left and (resource != "pods" or resource in node.allocatable):
            found.append((resource, asked, max(left, 0)))
    return found


def _in_words(resource: str, asked: int, left: int) -> str:
    if resource == "pods":
        return "holds as many pods as it may"
    name = "CPU" if resource == "cpu" else resource
    return f"needs {in_words(resource, asked)} {name}, {in_words(resource, left)} free"


def _detail(short: list[tuple[str, int, int]], nominated: Sequence[Pod]) -> str:
    text = "; ".join(_in_words(*shortage) for shortage in short)
    if nominated:
        text += f", as room is held for the nominated {some(nominated)}"
    return text


def prepare(cache: Cache, pod: Pod) -> Filter | None:
    def check(node: Node, nominated: Sequence[Pod]) -> FailedFilter | None:
        short = shortages(cache, pod, node, nominated)
        if not short:
            return None
        reasons = tuple("Too many pods" if name == "pods" else f"Insufficient {name}" for name, _, _ in short)
        return FailedFilter("resources", reasons, lambda: _detail(short, nominated))

    return check
