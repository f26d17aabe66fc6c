"""Reads a workload's template as a pod."""

from typing import Any

import msgspec
from msgspec.structs import replace

from extender.model.errors import InputError
from extender.model.objects import Pod
from extender.model.workloads import Workload, made_up_uid
from extender.readers.parts.decoding import decode_any
from extender.readers.pods.objects import PodReader
from extender.readers.pods.volumes import claims_only_read


def template_parts(workload: Workload) -> tuple[dict[str, Any], dict[str, Any]]:
    """The metadata and the spec."""
    template = decode_any(workload.template)
    return template.get("metadata") or {}, template["spec"]


def template_pod(
    reader: PodReader,
    workload: Workload,
    name: str,
    metadata: dict[str, Any],
    spec: dict[str, Any],
    labels: dict[str, str],
    *,
    exact: bool = False,
) -> Pod:
    """`labels` are added to the template's."""
    uid = metadata.get("uid") if workload.kind == "Pod" else None
    own = {
        "name": name,
        "namespace": workload.namespace,
        "uid": uid,
        "labels": (metadata.get("labels") or {}) | labels,
        "annotations": metadata.get("annotations"),
    }
    pod = reader.read(msgspec.json.encode({"metadata": own, "spec": spec}), exact=exact)
    controller = "" if workload.kind == "Pod" else workload.kind_and_name
    return replace(
        pod, uid=uid or made_up_uid(workload.namespace, f"{workload.kind}/{name}"), controller=controller
    )


def plain_pod(reader: PodReader, workload: Workload) -> Pod:
    """With nothing that a controller or admission would add. Only its rules may be unreadable."""
    return template_pod(reader, workload, workload.name, *template_parts(workload), {}, exact=True)


def read_only_claims(workload: Workload) -> frozenset[str]:
    """Those of its template's claims that no container can write."""
    if not workload.template:
        return frozenset()
    try:
        return claims_only_read(workload.template)
    except InputError:
        return frozenset()
