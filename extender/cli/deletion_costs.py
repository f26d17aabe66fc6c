"""The remove-deletion-costs command."""

import click

from extender.cli.options import ReportOptions
from extender.model.errors import ApiError, InputError
from extender.model.objects import DELETION_COST, OUR_DELETION_COST
from extender.model.words import counted
from extender.operations.listing import listed


def run(options: ReportOptions) -> int:
    api = options.connect()
    removed = 0
    try:
        for item in listed(api, "pods"):
            seen = options.reader.read(item.data)
            pod = api.get_pod(seen.namespace, seen.name, seen.uid) if seen.annotations.cost_is_ours else None
            if pod and pod.annotations.cost_is_ours:
                api.patch_pod_metadata(pod, {"annotations": {DELETION_COST: None, OUR_DELETION_COST: None}})
                removed += 1
    except ApiError as error:
        raise InputError(f"stopped after {counted(removed, 'pod')}, and can be run again: {error}") from None
    click.echo(f"Removed our deletion cost from {counted(removed, 'pod')}.")
    return 0
