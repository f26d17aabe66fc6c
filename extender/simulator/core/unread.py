"""What was not read is unknown. This says which verdicts each kind could decide."""

from collections.abc import Callable, Collection

from extender.cache.cluster import Cache
from extender.model.admission import LIMIT_RANGE, PRIORITY_CLASS, QUOTA, RUNTIME_CLASS
from extender.model.budgets import BUDGET
from extender.model.kinds import CONTROLLER_KINDS
from extender.model.objects import Pod
from extender.model.services import SERVICE
from extender.model.storage import CLAIM, CSI_DRIVER, CSI_NODE, STORAGE_CLASS, VOLUME
from extender.model.webhooks import MUTATING, VALIDATING
from extender.model.workloads import AUTOSCALER, workload_of

_STORAGE = (CLAIM, VOLUME, STORAGE_CLASS, CSI_NODE, CSI_DRIVER)
# The other kinds only say who notices, or are checked by name where the caller may read them.
_QUESTIONS = {
    BUDGET: "Whether a budget stops an eviction",
    SERVICE: "Which Services and webhooks lose their pods",
    AUTOSCALER: "How many replicas an autoscaler asks for",
    **dict.fromkeys((MUTATING, VALIDATING), "Whether a webhook refuses a new pod"),
    **dict.fromkeys((QUOTA, LIMIT_RANGE, PRIORITY_CLASS, RUNTIME_CLASS), "Whether a new pod is admitted"),
    **dict.fromkeys(_STORAGE, "Where a pod's volumes let it go"),
    **dict.fromkeys(CONTROLLER_KINDS, "What replaces a pod"),
    **dict.fromkeys(("Pod", "Node", "Namespace"), "Where a new pod has a place"),
}


def _concerns(kind: str, namespace: str, name: str) -> Callable[[Pod], bool]:
    """With no name, it is about the whole kind."""
    if kind in CONTROLLER_KINDS and name:
        owner = f"{kind}/{name}"
        return lambda pod: pod.namespace == namespace and owner in (pod.controller, workload_of(pod))
    if kind == CLAIM and name:
        return lambda pod: pod.namespace == namespace and name in pod.claims
    if kind in CONTROLLER_KINDS:
        return lambda pod: any(owner.startswith(f"{kind}/") for owner in (pod.controller, workload_of(pod)))
    if kind in _STORAGE:
        return lambda pod: bool(pod.claims)
    # A Service may stand before a webhook for every namespace.
    if namespace and kind not in (SERVICE, "Pod"):
        return lambda pod: pod.namespace == namespace
    return lambda pod: True


def unread_for(cache: Cache, pods: Collection[Pod], *, evicts: bool, applies: bool = False) -> list[str]:
    """A sentence for each thing that could decide what becomes of these pods."""
    objects = cache.objects
    gaps = {(kind, ("", "")): why for kind, why in objects.withheld.items()} | objects.unreadable
    found = []
    for (kind, (namespace, name)), why in gaps.items():
        if kind not in _QUESTIONS or (kind == BUDGET and not evicts) or (kind == AUTOSCALER and not applies):
            continue
        if any(map(_concerns(kind, namespace, name), pods)):
            found.append(f"{_QUESTIONS[kind]} is not known: {why}.")
    return found
