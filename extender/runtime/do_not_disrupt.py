"""`--ask-for-nodes`: keeps autoscalers from removing the node of a pod that only our rules hold there."""

import logging
import time
from contextlib import suppress

from extender.cache.cluster import Cache
from extender.engine.stock import is_kept_here_by_our_rules
from extender.kube.api import Api
from extender.lifecycle.events import Undecided
from extender.model.errors import ApiError
from extender.model.objects import POD_MARKS, Pod, disruption_mark
from extender.runtime.inspection import Inspector
from extender.runtime.pacing import Pacer

log = logging.getLogger(__name__)

_SLICE = 0.005  # Reports wait no longer than this for their turn on the replica.


def set_mark(api: Api, seen: Pod, *, is_wanted: bool) -> None:
    """A value that the pod's owner has set is neither overwritten nor removed."""
    try:
        annotations, pod = api.annotations_of(seen)
        if is_wanted:
            patch = POD_MARKS.put_on(annotations, overrides=False)
        else:
            patch = POD_MARKS.taken_off(annotations)
        if patch:
            api.patch_pod_metadata(pod, {"annotations": patch})
    except ApiError as error:
        if error.status not in (404, 409):
            log.warning("Cannot set do-not-disrupt on %s (needs patch on pods): %s", seen, error)


def _wrongly_marked(cache: Cache, uids: list[str], schedulers: tuple[str, ...]) -> list[Pod]:
    """Takes as many from the list as fit in one slice of time."""
    wrong = []
    until = time.monotonic() + _SLICE
    while uids and time.monotonic() < until:
        pod = cache.pods.get(uids.pop())
        if pod is None or not pod.node or pod.deletion_timestamp:
            continue
        is_marked_by_another = disruption_mark(pod, int(time.time()))
        is_ours = pod.scheduler in schedulers and not is_marked_by_another
        is_wanted = is_ours and is_kept_here_by_our_rules(cache, pod)
        if is_wanted != pod.annotations.has_our_do_not_disrupt:
            wrong.append(pod)
    return wrong


def keep_marks(inspector: Inspector, api: Api, schedulers: tuple[str, ...]) -> None:
    """One round over all pods."""
    pacer = Pacer()
    with suppress(Undecided):
        uids = inspector.view(lambda cache: list(cache.pods))
        while uids:
            for pod in inspector.view(_wrongly_marked, uids, schedulers):
                set_mark(api, pod, is_wanted=not pod.annotations.has_our_do_not_disrupt)
            pacer.pause()
