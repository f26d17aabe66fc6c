"""Asks the API server whether it would admit the steps of a plan, before anything is changed."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from extender.cache.cluster import Cache
from extender.model.errors import ApiError
from extender.model.objects import Pod, Release
from extender.model.workloads import Workload, is_released
from extender.operations import rights
from extender.operations.executor import DEADLINE, Executor, owners_of, within
from extender.readers.pods.templates import template_parts

_GONE_OR_CHANGED = (404, 409)


def _new_pod(controller: Workload, old: Pod) -> dict[str, Any]:
    metadata, spec = template_parts(controller)
    claims = [
        {"name": claim.name, "persistentVolumeClaim": {"claimName": f"{claim.name}-{old.name}"}}
        for claim in controller.claims
    ]
    names = {claim.name for claim in controller.claims}
    volumes = [volume for volume in spec.get("volumes") or () if volume.get("name") not in names]
    version = {"Job": "batch/v1", "ReplicationController": "v1"}.get(controller.kind, "apps/v1")
    owner = {"apiVersion": version, "kind": controller.kind, "name": controller.name, "uid": controller.uid}
    own = {
        "generateName": f"{controller.name}-",
        "namespace": controller.namespace,
        "ownerReferences": [owner | {"controller": True}],
    }
    return {"metadata": metadata | own, "spec": spec | {"volumes": volumes + claims}}


def _release_refusal(executor: Executor, cache: Cache, pod: Pod) -> str:
    try:
        executor.release(pod, owners_of(cache, pod), Release("drain", 0, 0), dry_run=True)
    except ApiError as error:
        if error.status not in _GONE_OR_CHANGED:
            return f"{pod} could not be released: {error}"
    return ""


def _creation_refusal(executor: Executor, cache: Cache, pod: Pod) -> str:
    controller = cache.objects.workload((pod.namespace, pod.controller))
    if controller is None or not controller.template:
        return ""
    if not rights.is_granted(executor.api, rights.Right("create", "pods", namespace=pod.namespace)):
        return ""
    try:
        within(DEADLINE, partial(executor.api.create, "pods", _new_pod(controller, pod), dry_run=True))
    except ApiError as error:
        # The old pod still holds its share, and the plan has counted that.
        if "exceeded quota" not in str(error):
            return f"a replacement for {pod} would not be admitted: {error}"
    return ""


def _one_of_each_controller(pods: Iterable[Pod]) -> Iterable[Pod]:
    return {(pod.namespace, pod.controller): pod for pod in pods if not is_released(pod)}.values()


def refusals(executor: Executor, cache: Cache, surged: Iterable[Pod], evicted: Iterable[Pod]) -> list[str]:
    surges = {pod.uid: pod for pod in _one_of_each_controller(surged)}
    proven = {(pod.namespace, pod.controller) for pod in surges.values()}
    found = [_release_refusal(executor, cache, pod) for pod in surges.values()]
    for pod in _one_of_each_controller(evicted):
        if (pod.namespace, pod.controller) not in proven:
            found.append(_creation_refusal(executor, cache, pod))
    return list(filter(None, found))
