"""Workloads, from a cluster or from a manifest, and the autoscalers that set their replicas."""

import uuid
from typing import NamedTuple

from msgspec import Struct

from extender.model.kinds import kind_called
from extender.model.objects import Pod
from extender.model.quantities import share_of
from extender.model.selectors import Selector
from extender.model.storage import Claim

AUTOSCALER = "HorizontalPodAutoscaler"
HASH_LABELS = {"Deployment": "pod-template-hash", "Rollout": "rollouts-pod-template-hash"}
REVISION_LABEL = "controller-revision-hash"
NAME_LABEL = "statefulset.kubernetes.io/pod-name"
INDEX_LABEL = "apps.kubernetes.io/pod-index"
# From Kubernetes 1.35, binding copies these from the node to the pod.
TOPOLOGY_LABELS = ("topology.kubernetes.io/zone", "topology.kubernetes.io/region")

SIMULATED = "simulated-"  # What the revision of a template that a forecast applies begins with.

WorkloadKey = tuple[str, str]  # The namespace, and Kind/name.


def made_up_uid(namespace: str, name: str) -> str:
    """The same on every run, so that results can be compared."""
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"affinity-extender:{namespace}/{name}"))


def workload_of(pod: Pod) -> str:
    """Kind/name of what people call the pod's workload: the Deployment, and not its ReplicaSet."""
    if is_released(pod):
        return f"Deployment/{pod.annotations.released_from.rpartition('-')[0]}"
    kind, _, name = pod.controller.partition("/")
    if kind == "ReplicaSet":
        for owner, label in HASH_LABELS.items():
            suffix = f"-{pod.labels.get(label)}"
            if label in pod.labels and name.endswith(suffix):
                return f"{owner}/{name.removesuffix(suffix)}"
    return pod.controller or f"Pod/{pod.name}"


def is_released(pod: Pod) -> bool:
    """Whether it was taken from its ReplicaSet, so that a replacement starts before it goes."""
    return bool(pod.annotations.released_from) and not pod.controller.startswith("ReplicaSet/")


def key_of_workload(pod: Pod) -> WorkloadKey:
    return pod.namespace, workload_of(pod)


def replica_set_key(pod: Pod) -> WorkloadKey:
    """For a Deployment's pod, released or not."""
    if is_released(pod):
        return pod.namespace, f"ReplicaSet/{pod.annotations.released_from}"
    return pod.namespace, pod.controller


def is_called(key: WorkloadKey, given: str) -> bool:
    """By NAME, KIND/NAME, NAMESPACE/NAME or NAMESPACE/KIND/NAME."""
    kind, namespace, own_name = Target.of(key)
    *qualifiers, name = given.lower().split("/")
    if name != own_name.lower():
        return False
    return all(word in (namespace, kind.lower()) or kind_called(word) == kind for word in qualifiers)


def shared_labels(pod: Pod) -> dict[str, str]:
    """Those that every pod of its workload has, whatever its revision and its node."""
    own = (*HASH_LABELS.values(), REVISION_LABEL, NAME_LABEL, INDEX_LABEL, *TOPOLOGY_LABELS)
    return {key: value for key, value in pod.labels.items() if key not in own}


def ordinal_of(name: str) -> int:
    """-1 for a name that ends in no number."""
    number = name.rpartition("-")[2]
    return int(number) if number.isdecimal() and len(number) < 12 else -1


class Strategy(Struct, frozen=True, gc=False):
    """How an update replaces pods. The counts may be percentages."""

    type: str = "RollingUpdate"
    surge: int | str = 0
    unavailable: int | str = 1
    all_at_once: bool = False  # No old pod goes until every new one is ready.
    partition: int = 0
    states_unavailable: bool = False


DEPLOYMENT_STRATEGY = Strategy(surge="25%", unavailable="25%")


class JobPolicy(Struct, frozen=True, gc=False):
    failures_left: int = 6  # One more than these fails the Job.
    failures_per_index: int | None = None
    on_disruption: str = "Count"  # The podFailurePolicy's action, or "" if an exit code decides.
    replaces_terminating: bool = True


class Hook(Struct, frozen=True, gc=False):
    events: frozenset[str]  # In Helm's words, such as pre-upgrade.
    weight: int


class Workload(Struct, frozen=True, gc=False):
    kind: str
    namespace: str
    name: str
    replicas: int | None = None  # None when that is left to an autoscaler, or to the nodes.
    template: bytes = b""  # As JSON. Without one, new pods are copies of running ones.
    digest: str = ""  # Of the template as it was before a snapshot cut it down.
    selector: Selector | None = None
    strategy: Strategy = Strategy()
    owner: str = ""  # Kind/name
    revision: str = ""  # What its newest pods are labelled with.
    generation: int = 0  # The place of a ReplicaSet in its Deployment's history.
    paused: bool = False
    first_ordinal: int = 0
    ordered: bool = False
    claims: tuple[Claim, ...] = ()
    job: JobPolicy = JobPolicy()
    failure: str = ""  # Why its controller says that it cannot make a pod.
    uid: str = ""
    min_ready: str | None = None  # The annotation on the workload itself.
    min_ready_seconds: int = 0
    opts_out: bool = False  # Of the guard.
    counted_pods: int | None = None  # How many pods its status says that it has.
    document: bytes = b""  # As JSON and without the template, for a patch to be applied to.
    # The rest is only for a workload that a forecast applies.
    applied: bool = False
    previous: "Workload | None" = None  # What made the pods that run now.
    hook: Hook | None = None
    is_whole: bool = True  # Its manifest gives all of it, and is no patch.
    file: str = ""
    line: int = 0
    hints: tuple[str, ...] = ()

    @property
    def key(self) -> WorkloadKey:
        return self.namespace, f"{self.kind}/{self.name}"

    @property
    def kind_and_name(self) -> str:
        return f"{self.kind}/{self.name}"

    @property
    def is_changed(self) -> bool:
        """Whether a forecast has given it a new template."""
        return self.revision.startswith(SIMULATED)

    def owns(self, pod: Pod) -> bool:
        if pod.namespace != self.namespace:
            return False
        if self.kind == "Pod":
            return pod.name == self.name
        if not pod.controller or is_released(pod):
            return self.selector is not None and self.selector.matches(pod.labels)
        if self.kind in HASH_LABELS:
            return pod.controller.rpartition("-")[0] == f"ReplicaSet/{self.name}"
        if self.kind == "CronJob":
            return pod.controller.rpartition("-")[0] == f"Job/{self.name}"
        return pod.controller == f"{self.kind}/{self.name}"


def rollout_allowances(workload: Workload) -> tuple[int, int]:
    """maxSurge and maxUnavailable of a rolling update, as counts."""
    replicas = workload.replicas or 0
    surge = share_of(workload.strategy.surge, replicas, "maxSurge")
    unavailable = share_of(workload.strategy.unavailable, replicas, "maxUnavailable", round_up=False)
    if not surge and not unavailable:
        unavailable = 1
    return surge, min(unavailable, replicas)


class PodAutoscaler(Struct, frozen=True, gc=False):
    namespace: str
    name: str
    target: str
    least: int
    most: int
    owner: str = ""
    document: bytes = b""  # As JSON, for a patch to be applied to.


class Target(NamedTuple):
    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, key: WorkloadKey) -> "Target":
        namespace, workload = key
        kind, _, name = workload.partition("/")
        return cls(kind, namespace, name)

    @property
    def workload_key(self) -> WorkloadKey:
        return self.namespace, str(self)

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}"
