"""What the API server adds to a pod as it is created, and that a manifest therefore lacks."""

from dataclasses import replace
from typing import Any

from extender.cache.cluster import Cache
from extender.model.controllers import LIMIT_RANGE, PRIORITY_CLASS, RUNTIME_CLASS, Defaults
from extender.model.workloads import Workload

_SYSTEM_PRIORITIES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}


def _with_requests(container: Any, defaults: dict[str, Any]) -> Any:
    resources = (container.get("resources") or {}) if isinstance(container, dict) else None
    if not isinstance(resources, dict) or not all(
        isinstance(each or {}, dict) for each in (resources.get("limits"), resources.get("requests"))
    ):
        return container
    requests = defaults | (resources.get("limits") or {}) | (resources.get("requests") or {})
    return container | {"resources": {"requests": requests}}


def with_defaults(cache: Cache, workload: Workload) -> Workload:
    spec, objects, hints = dict(workload.spec), cache.objects, list(workload.hints)
    requests: dict[str, Any] = {}
    for limits in objects.of(LIMIT_RANGE).values():
        if limits.namespace == workload.namespace:
            requests = limits.requests | requests
    for name in ("containers", "initContainers") if requests else ():
        if isinstance(spec.get(name), list):
            spec[name] = [_with_requests(each, requests) for each in spec[name]]
    runtime: Defaults | None = objects.of(RUNTIME_CLASS).get(("", str(spec.get("runtimeClassName"))))
    if (
        runtime
        and isinstance(spec.get("nodeSelector") or {}, dict)
        and isinstance(spec.get("tolerations") or [], list)
    ):
        spec["overhead"] = runtime.overhead
        spec["nodeSelector"] = (spec.get("nodeSelector") or {}) | runtime.node_selector
        spec["tolerations"] = (spec.get("tolerations") or []) + runtime.tolerations
    elif spec.get("runtimeClassName") and not spec.get("overhead"):
        hints.append(
            f"The RuntimeClass {spec['runtimeClassName']} is not in the input, so its overhead is not judged."
        )
    classes: list[Defaults] = list(objects.of(PRIORITY_CLASS).values())
    wanted = str(spec.get("priorityClassName") or "")
    if spec.get("priority") is None:
        chosen = next(
            (each for each in classes if (each.name == wanted if wanted else each.global_default)), None
        )
        spec["priority"] = chosen.priority if chosen else _SYSTEM_PRIORITIES.get(wanted, 0)
        spec.setdefault("preemptionPolicy", chosen and chosen.preemption_policy)
    return replace(workload, spec=spec, hints=tuple(hints))
