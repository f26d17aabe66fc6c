"""Takes back the deletion costs that `--keep-spread` wrote."""

from extender.kube.api import Api
from extender.model.errors import ApiError, InputError
from extender.model.objects import DELETION_COST, OUR_DELETION_COST
from extender.model.words import counted
from extender.operations.listing import listed
from extender.readers.pods.objects import PodReader


def remove_deletion_costs(api: Api, reader: PodReader) -> int:
    """Says from how many pods. A cost that someone else has set stays."""
    removed = 0
    try:
        for item in listed(api, "pods"):
            seen = reader.read(item.data)
            if not seen.annotations.cost_is_ours:
                continue
            pod = api.get_pod(seen.namespace, seen.name, seen.uid)
            if pod and pod.annotations.cost_is_ours:
                api.patch_pod_metadata(pod, {"annotations": {DELETION_COST: None, OUR_DELETION_COST: None}})
                removed += 1
    except ApiError as error:
        raise InputError(f"stopped after {counted(removed, 'pod')}, and can be run again: {error}") from None
    return removed
