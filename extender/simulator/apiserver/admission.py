"""What the API server adds to a new pod, and why it may refuse one."""

from collections.abc import Iterator, Mapping
from typing import Any

from extender.model.admission import (
    LIMIT_RANGE,
    PRIORITY_CLASS,
    QUOTA,
    RUNTIME_CLASS,
    SYSTEM_PRIORITIES,
    Bounds,
    LimitRange,
    PriorityClass,
    RuntimeClass,
)
from extender.model.kinds import Json
from extender.model.objects import Pod
from extender.model.pod_security import enforced_among, enforced_level
from extender.model.quantities import in_words
from extender.simulator.core.causes import BreaksPodSecurity, Cause, Refused
from extender.simulator.core.cluster import Cluster


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _with_resources(container: Any, limit_range: LimitRange) -> Any:
    if not isinstance(container, dict):
        return container
    resources = _mapping(container.get("resources"))
    limits = _mapping(resources.get("limits"))
    requests = {**limit_range.requests, **limits, **_mapping(resources.get("requests"))}
    return container | {"resources": {"requests": requests, "limits": {**limit_range.limits, **limits}}}


def _add_runtime_class(cluster: Cluster, spec: Json) -> None:
    runtime: RuntimeClass | None = cluster.objects(RUNTIME_CLASS, "").get(str(spec.get("runtimeClassName")))
    if runtime and isinstance(spec.get("tolerations") or [], list):
        spec["overhead"] = runtime.overhead
        spec["nodeSelector"] = _mapping(spec.get("nodeSelector")) | runtime.node_selector
        spec["tolerations"] = (spec.get("tolerations") or []) + runtime.tolerations


def _add_priority(cluster: Cluster, spec: Json) -> None:
    classes: Mapping[str, PriorityClass] = cluster.objects(PRIORITY_CLASS, "")
    if name := str(spec.get("priorityClassName") or ""):
        chosen = classes.get(name)
    else:
        chosen = next((known for known in classes.values() if known.global_default), None)
    if chosen:
        spec["priorityClassName"] = chosen.name
        spec.setdefault("preemptionPolicy", chosen.preemption_policy)
    if spec.get("priority") is None:
        spec["priority"] = chosen.priority if chosen else SYSTEM_PRIORITIES.get(name, 0)


def with_defaults(cluster: Cluster, namespace: str, given: Json) -> Json:
    spec = dict(given)
    for limit_range in cluster.objects(LIMIT_RANGE, namespace).values():
        for name in ("containers", "initContainers"):
            if isinstance(spec.get(name), list):
                spec[name] = [_with_resources(container, limit_range) for container in spec[name]]
    _add_runtime_class(cluster, spec)
    _add_priority(cluster, spec)
    return spec


def absent_classes(cluster: Cluster, spec: Json) -> Iterator[tuple[str, str]]:
    """The kind and name of each class that the spec names and the input lacks."""
    for kind, field in ((PRIORITY_CLASS, "priorityClassName"), (RUNTIME_CLASS, "runtimeClassName")):
        name = str(spec.get(field) or "")
        if name and name not in cluster.objects(kind, "") and name not in SYSTEM_PRIORITIES:
            yield kind, name


def _out_of_bounds(bounds: Bounds, requests: dict[str, int], limits: dict[str, int]) -> str:
    for name, least in bounds.least.items():
        if requests.get(name, 0) < least:
            return f"must request at least {in_words(name, least)} of {name}"
    for name, most in bounds.most.items():
        if name not in limits or max(limits[name], requests.get(name, 0)) > most:
            return f"must have a {name} limit, and may use at most {in_words(name, most)}"
    for name, ratio in bounds.ratio.items():
        if not limits.get(name) or limits[name] > ratio * requests.get(name, 0):
            return f"must have a {name} limit of at most {ratio:g} times its request"
    return ""


def _limit_range_problem(limit_range: LimitRange, pod: Pod) -> str:
    containers = [(dict(container.requests), dict(container.limits)) for container in pod.needs.containers]
    for bounds in limit_range.bounds:
        if not bounds.per_pod:
            for requests, limits in containers:
                if problem := _out_of_bounds(bounds, requests, limits):
                    return f"each container {problem}"
        elif problem := _out_of_bounds(bounds, dict(pod.needs.requests), dict(pod.needs.limits)):
            return f"a pod {problem}"
    for requests, limits in containers:
        for name in limit_range.limits.keys() & limits.keys():
            if requests.get(name, 0) > limits[name]:
                return f"a container requests more {name} than the limit of {in_words(name, limits[name])}"
    return ""


def _pod_security_refusal(cluster: Cluster, pod: Pod) -> Cause | None:
    labels = cluster.cache.namespace_labels(pod.namespace)
    checks = enforced_among(pod.needs.failed_security_checks, labels, cluster.minor_version)
    if checks and cluster.cache.objects.shows_pod_security:
        return BreaksPodSecurity(pod.namespace, enforced_level(labels), checks)
    return None


def refusal(cluster: Cluster, pod: Pod) -> Cause | None:
    if cause := _pod_security_refusal(cluster, pod):
        return cause
    for limit_range in cluster.objects(LIMIT_RANGE, pod.namespace).values():
        if problem := _limit_range_problem(limit_range, pod):
            return Refused(f"the LimitRange {limit_range.name} refuses it: {problem}")
    for usage in cluster.namespace(pod.namespace).usages:
        if cause := usage.refusal(cluster.objects(QUOTA, pod.namespace)[usage.name], pod):
            return cause
    return None
