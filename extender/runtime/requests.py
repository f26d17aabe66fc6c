"""Makes the life cycle's requests of the API server."""

import logging
import time
from typing import Any

from extender.kube.api import Api
from extender.lifecycle import effects
from extender.lifecycle.events import Failed, RequestOutcome, Succeeded, failure
from extender.model.errors import ApiError
from extender.telemetry.metrics import Metrics

log = logging.getLogger(__name__)


def _make(api: Api, request: effects.Request) -> Any:
    match request:
        case effects.CreateBinding():
            return api.bind(request.pod, request.node, request.deletion_cost)
        case effects.GetPod():
            return api.get_pod(request.namespace, request.name, request.uid)
        case effects.PatchStatus():
            return api.patch_status(request.pod, request.reason, request.nominate)
        case effects.ListBudgets():
            return api.budgets(request.namespace)
        case effects.Evict():
            return api.evict(request.victim)
        case effects.RecordEvent():
            return api.record_event(
                request.pod, request.reason, request.message, request.warning, request.count
            )
    raise TypeError(request)


def perform(api: Api | None, metrics: Metrics, request: effects.Request) -> RequestOutcome:
    """Never raises: a procedure that got no outcome would keep its record for ever."""
    if isinstance(request, effects.Pause) or api is None:
        time.sleep(0.001)  # Long enough for a thread that waits for the lock to get it.
        return Succeeded(request)
    try:
        outcome: RequestOutcome = Succeeded(request, _make(api, request))
    except ApiError as error:
        outcome = failure(request, error)
        overtaken = error.no_longer_pending or error.status == 409
        if isinstance(request, effects.PatchStatus) and not overtaken:
            log.warning(
                "Cannot write to the status of %s (needs patch on pods/status): %s", request.pod, error
            )
    except Exception as error:
        log.exception("A request to the API server failed")
        outcome = failure(request, ApiError(0, f"internal error: {error}"))
    if isinstance(request, effects.PatchStatus | effects.Evict):
        kind = "eviction" if isinstance(request, effects.Evict) else request.reason.lower()
        metrics.writes.labels(kind, "error" if isinstance(outcome, Failed) else "ok").inc()
    return outcome
