"""Pending pods, grouped by what keeps them pending, and pods that were never made."""

from collections.abc import Hashable, Iterable
from math import inf
from typing import NamedTuple

from msgspec import field

from extender.cache.cluster import Cache
from extender.engine.affinity.filtering import judge
from extender.engine.fit import nodes
from extender.engine.fit.chain import Fit
from extender.engine.obstacles import Obstacle, obstacles
from extender.model.objects import Pod
from extender.reports.pods.hints import Holdups
from extender.reports.pods.unmade import Shortfall
from extender.reports.shapes import PodRef, Shape
from extender.simulator.core.options import Options
from extender.simulator.core.unschedulable import equivalence_class
from extender.simulator.simulator import Simulator

_TOO_MANY = "Not judged here, as so many different pods are pending"


class PendingCause(Shape):
    cause: str
    count: int
    pods: list[PodRef]
    obstacles: list[Obstacle]  # Those of the first pod.
    not_judged: list[str]


class PendingReport(Shape):
    causes: list[PendingCause]
    never_made: list[Shortfall] = field(default_factory=list)


class _Judged(NamedTuple):
    cause: str
    obstacles: list[Obstacle]


def _deciding(cache: Cache, pod: Pod, found: list[Obstacle]) -> str:
    """A rule that sends the pod to some nodes is not to blame for what keeps it off them."""
    verdict = judge(cache, pod, cache.topology.nodes)
    narrowed = any(not check.term.anti for check in verdict.refused.values())
    if narrowed and verdict.allowed:
        found = obstacles(cache, pod, among=sorted(verdict.allowed))
    eligible = set(nodes.eligible(pod.constraints, cache.topology))
    if verdict.refused and not verdict.allowed:
        reasons = verdict.reasons()
        return "; ".join(sorted({reasons[name].value for name in eligible or reasons}))
    # Nodes that were never meant for the pod say little, unless there are no others.
    telling = [obstacle for obstacle in found if not obstacle.static] or found
    text = "; ".join(sorted({obstacle.reason for obstacle in telling}))
    return f"Where its affinity allows: {text}" if narrowed else text


def _judge(simulator: Simulator, pod: Pod) -> _Judged:
    if simulator.placer.search(pod, Fit(simulator.cache, pod)).names:
        return _Judged(f"A node is open, so its scheduler, {pod.scheduler}, can place it", [])
    found = obstacles(simulator.cache, pod)
    return _Judged(_deciding(simulator.cache, pod, found), found)


def by_message(pods: Iterable[Pod], not_judged: list[str]) -> PendingReport:
    """For when nothing but the pods is known."""
    groups: dict[str, list[PodRef]] = {}
    for pod in sorted(pods, key=str):
        groups.setdefault(pod.message or "The scheduler has said nothing yet", []).append(PodRef.of(pod))
    return PendingReport(
        [PendingCause(message, len(refs), refs, [], not_judged) for message, refs in groups.items()]
    )


def pending(cache: Cache, pods: Iterable[Pod], most: float = inf) -> PendingReport:
    """Judges at `most` so many different pods, each by every rule, as filter would."""
    waiting = [
        pod for pod in pods if not (pod.node or pod.deletion_timestamp or pod.annotations.placeholder_for)
    ]
    simulator = Simulator(cache, Options(our_schedulers=tuple({pod.scheduler for pod in waiting})))
    simulator.expect(len(waiting))
    holdups = Holdups(cache)
    causes: dict[str, PendingCause] = {}
    known: dict[Hashable, _Judged] = {}
    for pod in sorted(waiting, key=str):
        alike = equivalence_class(pod)
        if alike not in known and len(known) < most:
            known[alike] = _judge(simulator, pod)
        judged = known.get(alike, _Judged(_TOO_MANY, []))
        cause = holdups.of(pod) or judged.cause
        if cause not in causes:
            causes[cause] = PendingCause(cause, 0, [], judged.obstacles, Fit(cache, pod).all_not_judged())
        causes[cause].count += 1
        causes[cause].pods.append(PodRef.of(pod))
    for group in causes.values():
        group.cause += holdups.waited(cache.known(pod.uid for pod in group.pods))
    return PendingReport(sorted(causes.values(), key=lambda group: -group.count))
