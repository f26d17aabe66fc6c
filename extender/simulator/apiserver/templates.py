"""The pods that a workload's controller would make."""

from collections.abc import Hashable

from msgspec import Struct, field
from msgspec.structs import replace

from extender.model import workloads
from extender.model.kinds import RESOURCE_OF
from extender.model.objects import Pod
from extender.model.pod_security import enforced_level
from extender.readers.kinds.references import Reference, never_pulled, recorded_as_missing, references
from extender.readers.pods.objects import PodReader
from extender.readers.pods.templates import template_parts, template_pod
from extender.simulator.apiserver import admission, mutations
from extender.simulator.core.causes import Refused
from extender.simulator.core.cluster import Cluster

_SIBLINGS_COMPARED = 20
_LACKS = "the {} {} does not exist, so its pods are refused"


class Blueprint(Struct):
    pod: Pod
    refusal: Refused | None = None
    lacks: Reference | None = None  # Its pods are made and placed, and do not start without that.
    never_pulled: tuple[str, ...] = ()  # Images that a node must have already.
    crashes: bool = False
    doubts: list[str] = field(default_factory=list)
    injected: tuple[str, ...] | None = None  # What webhooks add to its pods. None if no template tells.


def unplaced(pod: Pod) -> Pod:
    """A pod as it was when it was new."""
    return replace(
        pod,
        labels={key: value for key, value in pod.labels.items() if key not in workloads.TOPOLOGY_LABELS},
        startup=None,
        node="",
        deletion_timestamp="",
        started=False,
        ready=False,
        unready=False,
        restarts=0,
        failure="",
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
        moved = {f"{pod.name}-{volume.name}": f"{name}-{volume.name}" for volume in pod.needs.ephemeral}
        claims = tuple(moved.get(claim, claim) for claim in claims)
    return replace(pod, name=name, uid=uid, claims=claims)


def _images(pod: Pod) -> set[str]:
    return {container.image for container in pod.needs.containers}


class Templates:
    def __init__(self, cluster: Cluster, reader: PodReader) -> None:
        self._cluster = cluster
        self._reader = reader
        self._made: dict[Hashable, Blueprint | None] = {}

    def blueprint(self, workload: workloads.Workload, name: str = "") -> Blueprint | None:
        """`name` is for a workload whose pods each have their own. None if there is nothing to go by."""
        source = workload.previous or workload
        key = (workload.key, workload.template, workload.revision, source.key, name)
        if key not in self._made:
            blueprint = self._make(workload, source, name)
            if blueprint:
                blueprint.pod = self._cluster.cache.with_policy(blueprint.pod)
                blueprint.doubts += self._doubts_about_pod_security(workload.namespace)
            self._made[key] = blueprint
        return self._made[key]

    def _doubts_about_pod_security(self, namespace: str) -> list[str]:
        cache = self._cluster.cache
        if cache.objects.shows_pod_security or not enforced_level(cache.namespace_labels(namespace)):
            return []
        return [
            f"The namespace {namespace} enforces Pod Security, which this "
            "snapshot cannot show. Take a new one."
        ]

    def _siblings(self, workload: workloads.Workload) -> list[Pod]:
        """The pods that came from this template before the run, the newest first."""
        if workload.kind in workloads.HASH_LABELS:  # Its pods are its ReplicaSets'.
            return []
        pods = self._cluster.group_for(workload).originals
        if workload.revision and workload.kind == "StatefulSet":
            pods = [pod for pod in pods if pod.labels.get(workloads.REVISION_LABEL) == workload.revision]
        return sorted(pods, key=lambda pod: (bool(pod.deletion_timestamp), -pod.created, pod.name))

    def _all_crash(self, siblings: list[Pod]) -> bool:
        nodes = self._cluster.nodes
        running = [pod for pod in siblings if pod.node in nodes and not nodes[pod.node].is_down]
        running = [pod for pod in running if not pod.deletion_timestamp]
        return any(pod.unready for pod in running) and not any(pod.ready for pod in running)

    def _make(self, workload: workloads.Workload, source: workloads.Workload, name: str) -> Blueprint | None:
        siblings = self._siblings(source)
        if not workload.template:
            return self._copy(workload, siblings, name)
        pod = self._from_template(workload, name or workload.name)
        blueprint = Blueprint(pod, injected=())
        if siblings and source.template:
            made = pod if source is workload and not name else self._from_template(source, siblings[0].name)
            blueprint.pod = mutations.mutated(pod, made, siblings[:_SIBLINGS_COMPARED])
            blueprint.injected = tuple(mutations.injected(made, siblings[0]))
        all_crash = self._all_crash(siblings)
        if all_crash and (source is workload or _images(blueprint.pod) <= _images(siblings[0])):
            blueprint.crashes = True
            if source is not workload:
                blueprint.doubts.append(
                    "None of its pods is ready, and the new ones have the same images. Mend those first."
                )
        blueprint.never_pulled = never_pulled(template_parts(workload)[1])
        for reference in self._missing_references(workload, source):
            if reference.kind == "ServiceAccount":
                blueprint.refusal = Refused(_LACKS.format(*reference))
            else:
                blueprint.lacks = reference
        for gate in pod.gates[:1]:
            blueprint.doubts.append(
                f"Its pods wait for someone to lift the scheduling gate {gate}. "
                "Ask without the gate, through -f."
            )
        for kind, wanted in admission.absent_classes(self._cluster, template_parts(workload)[1]):
            if self._cluster.cache.objects.knows(kind):
                blueprint.refusal = Refused(_LACKS.format(kind, wanted))
            elif not (siblings and source is workload):
                blueprint.doubts.append(
                    f"The {kind} {wanted} is not in the input: add {RESOURCE_OF[kind]} to it."
                )
        return blueprint

    def _missing_references(
        self, workload: workloads.Workload, source: workloads.Workload
    ) -> list[Reference]:
        """Only those that the running pods name too. What a new release names may yet be made."""
        if source.applied or not source.template:
            return []
        objects = self._cluster.cache.objects
        namespace = workload.namespace
        metadata, spec = template_parts(source)
        missing = [each for each in references(spec) if objects.lacks(each.kind, (namespace, each.name))]
        missing += recorded_as_missing(metadata)
        metadata, spec = template_parts(workload)
        named = {*references(spec), *recorded_as_missing(metadata)} if missing else set()
        given = objects.from_manifests
        return [
            each for each in missing if each in named and (each.kind, (namespace, each.name)) not in given
        ]

    def _copy(self, workload: workloads.Workload, siblings: list[Pod], name: str) -> Blueprint | None:
        if not siblings:
            return None
        sibling = unplaced(next((pod for pod in siblings if pod.name == name), siblings[0]))
        labels = sibling.labels
        if workload.applied:
            labels = {**labels, **identity_labels(workload, name or sibling.name)}
        pod = replace(sibling, labels=labels, controller=workload.kind_and_name)
        return Blueprint(pod, crashes=self._all_crash(siblings))

    def _from_template(self, workload: workloads.Workload, name: str) -> Pod:
        metadata, spec = template_parts(workload)
        spec = admission.with_defaults(self._cluster, workload.namespace, spec)
        pod = template_pod(self._reader, workload, name, metadata, spec, identity_labels(workload, name))
        return replace(pod, claims=(*pod.claims, *(f"{claim.name}-{name}" for claim in workload.claims)))


def identity_labels(workload: workloads.Workload, name: str) -> dict[str, str]:
    """What a controller adds to its template's labels."""
    labels = {}
    if workload.kind == "StatefulSet":
        labels = {workloads.NAME_LABEL: name, workloads.INDEX_LABEL: str(workloads.ordinal_of(name))}
    if not workload.revision:
        return labels
    if workload.kind in ("StatefulSet", "DaemonSet"):
        labels[workloads.REVISION_LABEL] = workload.revision
    elif workload.kind in ("Job", "CronJob"):
        for key, value in (("job-name", workload.name), ("controller-uid", workload.revision)):
            labels[key] = value
            labels[f"batch.kubernetes.io/{key}"] = value
    elif label := workloads.HASH_LABELS.get(workload.owner.partition("/")[0] or workload.kind):
        labels[label] = workload.revision
    return labels
