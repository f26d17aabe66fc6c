"""Pending pods, grouped by what keeps them pending."""

from collections.abc import Iterable
from math import inf

from extender.cache.cluster import Cache
from extender.engine.affinity.scoring import Scoring
from extender.engine.fit.chain import Fit
from extender.model.objects import Pod
from extender.reports.hints import Holdups
from extender.reports.obstacles import Obstacle, obstacles
from extender.reports.placing import Placer
from extender.reports.sandbox import Sandbox
from extender.reports.shapes import PodRef, Shape

_FITS = "A node is open, so the pod should be placed soon"
_TOO_MANY = "Not judged here, as so many different pods are pending"


class Cause(Shape):
    cause: str
    count: int
    pods: list[PodRef]
    obstacles: list[Obstacle]  # Those of the first pod.
    not_judged: list[str]


class Pending(Shape):
    causes: list[Cause]


def _deciding(found: list[Obstacle]) -> str:
    """Nodes that were never meant for the pod say little, unless there are no others."""
    telling = [each for each in found if not each.static] or found
    return "; ".join(sorted({each.reason for each in telling})) or _TOO_MANY


def by_message(pods: Iterable[Pod], not_judged: list[str]) -> Pending:
    """For when nothing but the pods is known."""
    groups: dict[str, list[PodRef]] = {}
    for pod in sorted(pods, key=str):
        groups.setdefault(pod.message or "The scheduler has said nothing yet", []).append(PodRef.of(pod))
    return Pending([Cause(message, len(refs), refs, [], not_judged) for message, refs in groups.items()])


def pending(cache: Cache, pods: Iterable[Pod], most: float = inf) -> Pending:
    """Judges at `most` so many different pods."""
    causes: dict[str, Cause] = {}
    known: dict[object, list[Obstacle] | None] = {}
    holdups, placer = Holdups(cache), Placer(Sandbox(cache), Scoring(), sample=2)
    for pod in sorted((each for each in pods if not each.node and not each.deletion_timestamp), key=str):
        alike = (
            pod.namespace,
            frozenset(pod.labels.items()),
            pod.terms,
            pod.constraints,
            pod.needs,
            pod.claims,
            pod.priority,
            pod.problems,
            pod.nominated,
            pod.oversized,
        )
        if alike not in known and len(known) < most:
            known[alike] = None if placer.ranked(pod) else obstacles(cache, pod)
        found = known.get(alike, [])
        cause = holdups.of(pod) or (_FITS if found is None else _deciding(found))
        if cause not in causes:
            causes[cause] = Cause(cause, 0, [], found or [], Fit(cache, pod).not_judged())
        causes[cause].count += 1
        causes[cause].pods.append(PodRef.of(pod))
    return Pending(sorted(causes.values(), key=lambda each: -each.count))
