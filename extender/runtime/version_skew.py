"""Reports a kube-scheduler that is too far from the API server's version."""

import logging
import re
import time

from extender.kube.api import Api
from extender.model.errors import ApiError

log = logging.getLogger(__name__)


def _minor(version: str) -> int | None:
    found = re.match(r"v?1\.([0-9]{1,4})", version)
    return int(found[1]) if found else None


def is_supported(scheduler: str, server: str) -> bool:
    """Kubernetes allows the scheduler to be one minor version behind, and never ahead."""
    own = _minor(scheduler)
    theirs = _minor(server)
    return own is None or theirs is None or 0 <= theirs - own <= 1


def report_skew(api: Api, scheduler: str) -> None:
    """Waits for as long as the API server takes to answer."""
    while True:
        try:
            server = api.server_version()
            break
        except ApiError:
            time.sleep(10)
    if not is_supported(scheduler, server):
        log.error(
            "kube-scheduler %s is too far from the API server's version %s: it may be one minor version "
            "behind, and never ahead. Set the chart's scheduler.image.tag",
            scheduler,
            server,
        )
