"""Why a pod fits nowhere, tallied as the scheduler tallies it."""

from collections import Counter
from collections.abc import Collection, Sequence

from extender.cache.cluster import Cache
from extender.engine.affinity.filtering import judge
from extender.engine.fit.chain import Fit
from extender.engine.fit.misfit import Misfit
from extender.engine.fit.nodes import STATIC
from extender.model.objects import Pod
from extender.reports.shapes import Shape


class Obstacle(Shape):
    nodes: int
    reason: str
    term: str
    detail: str = ""  # For one of the nodes.
    existing: bool = False  # The term belongs to other pods.
    static: bool = False  # A cordon, a taint or the node's labels.


def obstacles(cache: Cache, pod: Pod, excluded: Collection[str] = ()) -> list[Obstacle]:
    """The commonest first. The pod must not be counted on a node."""
    fit, rest, counts = Fit(cache, pod), [], Counter[str]()
    examples: dict[str, tuple[str, Misfit]] = {}
    for name, node in cache.topology.nodes.items():
        if misfit := fit.misfit(node):
            for reason in misfit.reasons:
                counts[reason] += 1
                examples.setdefault(reason, (name, misfit))
        elif name not in excluded:
            rest.append(name)
    found = [
        Obstacle(
            counts[reason],
            reason,
            "",
            misfit.detail() if misfit is fit.nowhere else f"{name}: {misfit.detail()}",
            static=misfit.filter in STATIC,
        )
        for reason, (name, misfit) in examples.items()
    ]
    verdict = judge(cache, pod, rest)
    for check, count in Counter(verdict.refused.values()).items():
        found.append(
            Obstacle(
                count,
                check.reason.value,
                f"{'existing pods: ' * check.existing}{check.term}",
                "",
                check.existing,
            )
        )
    found += [
        Obstacle(count, reason.value, "") for reason, count in Counter(verdict.unjudged.values()).items()
    ]
    return sorted(found, key=lambda each: (-each.nodes, each.reason, each.term))


def summary(found: Sequence[Obstacle]) -> str:
    counts = Counter[str]()
    for each in found:
        counts[each.reason] += each.nodes
    return ", ".join(f"{count} {reason}" for reason, count in counts.items())
