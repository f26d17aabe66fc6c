"""The pods that a workload's controller would make."""

from collections.abc import Hashable
from dataclasses import dataclass

from msgspec.structs import replace

from extender.model.kinds import RESOURCE_OF
from extender.model.objects import Pod
from extender.model.workloads import (
    HASH_LABELS,
    INDEX_LABEL,
    NAME_LABEL,
    REVISION_LABEL,
    Workload,
    ordinal_of,
)
from extender.readers.objects import PodReader
from extender.readers.templates import template_parts, template_pod
from extender.simulator import admission, webhooks
from extender.simulator.causes import Refused
from extender.simulator.cluster import Cluster

_SIBLINGS_COMPARED = 20


@dataclass(slots=True)
class Blueprint:
    pod: Pod
    refusal: Refused | None = None
    crashes: bool = False
    doubt: str = ""


def unplaced(pod: Pod) -> Pod:
    """A pod as it was when it was new."""
    return replace(
        pod,
        node="",
        deletion_timestamp="",
        started=False,
        ready=False,
        unready=False,
        restarts=0,
        nominated="",
        message="",
        unschedulable=False,
        gates=(),
        annotations=replace(pod.annotations, deletion_cost=None, cost_is_ours=False),
    )


def renamed(pod: Pod, name: str, uid: str) -> Pod:
    """The claims of its ephemeral volumes are named after it."""
    claims = pod.claims
    if pod.needs.ephemeral:
        moved = {f"{pod.name}-{each.name}": f"{name}-{each.name}" for each in pod.needs.ephemeral}
        claims = tuple(moved.get(each, each) for each in claims)
    return replace(pod, name=name, uid=uid, claims=claims)


def _images(pod: Pod) -> set[str]:
    return {each.image for each in pod.needs.containers}


class Templates:
    def __init__(self, cluster: Cluster, reader: PodReader) -> None:
        self._cluster = cluster
        self._reader = reader
        self._made: dict[Hashable, Blueprint | None] = {}

    def blueprint(self, workload: Workload, name: str = "") -> Blueprint | None:
        """`name` is for a workload whose pods each have their own. None if there is nothing to go by."""
        source = workload.previous or workload
        key = (workload.key, workload.template, workload.revision, workload.edits, source.key, name)
        if key not in self._made:
            if blueprint := self._make(workload, source, name):
                for edit in workload.edits:
                    blueprint.pod = edit(blueprint.pod)
                blueprint.pod = self._cluster.cache.with_policy(blueprint.pod)
            self._made[key] = blueprint
        return self._made[key]

    def _siblings(self, workload: Workload) -> list[Pod]:
        """The pods that came from this template before the run, the newest first."""
        if workload.kind in HASH_LABELS:  # Its pods are its ReplicaSets'.
            return []
        pods = self._cluster.group_for(workload).originals
        if workload.revision and workload.kind == "StatefulSet":
            pods = [pod for pod in pods if pod.labels.get(REVISION_LABEL) == workload.revision]
        return sorted(pods, key=lambda pod: (bool(pod.deletion_timestamp), -pod.created, pod.name))

    def _all_crash(self, siblings: list[Pod]) -> bool:
        nodes = self._cluster.nodes
        running = [pod for pod in siblings if pod.node in nodes and not nodes[pod.node].is_down]
        running = [pod for pod in running if not pod.deletion_timestamp]
        return any(pod.unready for pod in running) and not any(pod.ready for pod in running)

    def _make(self, workload: Workload, source: Workload, name: str) -> Blueprint | None:
        siblings = self._siblings(source)
        if not workload.template:
            return self._copy(workload, siblings, name)
        pod = self._from_template(workload, name or workload.name)
        if siblings and source.template:
            made = pod if source is workload and not name else self._from_template(source, siblings[0].name)
            pod = webhooks.mutated(pod, made, siblings[:_SIBLINGS_COMPARED])
        blueprint = Blueprint(pod)
        if self._all_crash(siblings) and (source is workload or _images(pod) <= _images(siblings[0])):
            blueprint.crashes = True
            if source is not workload:
                blueprint.doubt = "none of its pods is ready, and the new ones have the same images"
        if pod.gates:
            blueprint.doubt = f"its pods wait for someone to lift the scheduling gate {pod.gates[0]}"
        for kind, wanted in admission.absent_classes(self._cluster, template_parts(workload)[1]):
            if self._cluster.cache.objects.knows(kind):
                blueprint.refusal = Refused(f"the {kind} {wanted} does not exist, so its pods are refused")
            elif not (siblings and source is workload):
                blueprint.doubt = f"the {kind} {wanted} is not in the input: add {RESOURCE_OF[kind]} to it"
        return blueprint

    def _copy(self, workload: Workload, siblings: list[Pod], name: str) -> Blueprint | None:
        if not siblings:
            return None
        model = unplaced(next((pod for pod in siblings if pod.name == name), siblings[0]))
        labels = model.labels
        if workload.applied:
            labels = {**labels, **identity_labels(workload, name or model.name)}
        pod = replace(model, labels=labels, controller=workload.key[1])
        return Blueprint(pod, crashes=self._all_crash(siblings))

    def _from_template(self, workload: Workload, name: str) -> Pod:
        metadata, spec = template_parts(workload)
        spec = admission.with_defaults(self._cluster, workload.namespace, spec)
        pod = template_pod(self._reader, workload, name, metadata, spec, identity_labels(workload, name))
        return replace(pod, claims=(*pod.claims, *(f"{claim.name}-{name}" for claim in workload.claims)))


def identity_labels(workload: Workload, name: str) -> dict[str, str]:
    """What a controller adds to its template's labels."""
    labels = {}
    if workload.kind == "StatefulSet":
        labels = {NAME_LABEL: name, INDEX_LABEL: str(ordinal_of(name))}
    if not workload.revision:
        return labels
    if workload.kind in ("StatefulSet", "DaemonSet"):
        labels[REVISION_LABEL] = workload.revision
    elif workload.kind in ("Job", "CronJob"):
        for key, value in (("job-name", workload.name), ("controller-uid", workload.revision)):
            labels[key] = labels[f"batch.kubernetes.io/{key}"] = value
    elif label := HASH_LABELS.get(workload.owner.partition("/")[0] or workload.kind):
        labels[label] = workload.revision
    return labels
