"""Why a pod fits nowhere, tallied as the scheduler tallies it."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from extender.cache.cluster import Cache
from extender.engine.affinity.filtering import judge
from extender.engine.fit.chain import Fit
from extender.engine.fit.failed_filter import FailedFilter
from extender.engine.fit.nodes import STATIC
from extender.engine.fit.volumes import VOLUME_ELSEWHERE
from extender.model.objects import Pod


class Obstacle(Struct, rename="camel", gc=False):
    """These field names are public."""

    nodes: int
    reason: str
    term: str
    detail: str = ""  # For one of the nodes.
    existing: bool = False  # The term belongs to other pods.
    static: bool = False  # A cordon, a taint or the node's labels.


def obstacles(cache: Cache, pod: Pod, *, stock: bool = False, among: Sequence[str] = ()) -> list[Obstacle]:
    """The commonest first, over all nodes or those given. The pod must not be counted on a node."""
    fit = Fit(cache, pod)
    fitting = []
    counts = Counter[str]()
    examples: dict[str, tuple[str, FailedFilter]] = {}
    for name in among or sorted(cache.topology.nodes):
        if failed_filter := fit.failed_filter(cache.topology.nodes[name]):
            for reason in failed_filter.reasons:
                counts[reason] += 1
                examples.setdefault(reason, (name, failed_filter))
        else:
            fitting.append(name)
    found = []
    for reason, (name, failed_filter) in examples.items():
        where = "" if failed_filter is fit.nowhere else f"{name}: "
        detail = where + failed_filter.detail()
        found.append(Obstacle(counts[reason], reason, "", detail, static=failed_filter.filter in STATIC))
    verdict = judge(cache, pod, fitting, stock=stock)
    for check, count in Counter(verdict.refused.values()).items():
        term = f"existing pods: {check.term}" if check.existing else str(check.term)
        found.append(Obstacle(count, check.reason.value, term, "", check.existing))
    for unjudged, count in Counter(verdict.unjudged.values()).items():
        found.append(Obstacle(count, unjudged.value, ""))
    return sorted(found, key=lambda obstacle: (-obstacle.nodes, obstacle.reason, obstacle.term))


def summary(found: Sequence[Obstacle]) -> str:
    counts = Counter[str]()
    volume = ""
    for obstacle in found:
        counts[obstacle.reason] += obstacle.nodes
        if obstacle.reason == VOLUME_ELSEWHERE:
            volume = f" ({obstacle.detail.partition(': ')[2]})"
    return ", ".join(f"{count} {reason}" if count else reason for reason, count in counts.items()) + volume
