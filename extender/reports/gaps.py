"""What a forecast was not given, as far as it concerns the pods that it moved."""

from collections.abc import Collection

from extender.cache.cluster import Cache
from extender.model.admission import LIMIT_RANGE, QUOTA
from extender.model.budgets import BUDGET
from extender.model.kinds import CONTROLLER_KINDS, RESOURCE_OF
from extender.model.objects import Pod
from extender.model.storage import CLAIM, CSI_NODE


def gaps(cache: Cache, pods: Collection[Pod], *, evicts: bool) -> list[str]:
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
    if lacking := [RESOURCE_OF[kind] for kind in wanted if not objects.knows(kind)]:
        found.append(f"Not in the input, so not judged: {', '.join(lacking)}.")
    return found
