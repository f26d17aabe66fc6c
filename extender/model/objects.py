"""Pods, nodes and namespaces, cut down to the fields that decisions read."""

from collections.abc import Mapping
from itertools import dropwhile
from sys import intern

from msgspec import Struct
from msgspec.structs import fields, replace

from extender.model.marks import Marks
from extender.model.needs import NO_NEEDS, Needs, NodeConstraints
from extender.model.selectors import Labels
from extender.model.terms import Term

DEFAULT_SCHEDULER = "default-scheduler"
HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
UNREACHABLE = "node.kubernetes.io/unreachable"
DOWN = (UNREACHABLE, "node.kubernetes.io/not-ready")
OUR_SCHEDULER = "affinity-scheduler"
MIN_READY = "affinity-extender/min-ready"
DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"
OUR_DELETION_COST = "affinity-extender/deletion-cost"
PLACEHOLDER_FOR = "affinity-extender/placeholder-for"
NOMINATED = "affinity-extender/Nominated"  # A condition whose message is the last node that we nominated.
ASKS_FOR_NODES = "affinity-extender/asks-for-nodes"
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
NODE_ENDS_AT = "karpenter.sh/nodeclaim-termination-timestamp"
ARCHITECTURE = "kubernetes.io/arch"
OUR_DO_NOT_DISRUPT = "affinity-extender/do-not-disrupt"
DRAINING = "affinity-extender/draining"  # On a node that `drain` is emptying.
RELEASED = "affinity-extender/released"  # On a pod that was taken from its ReplicaSet: that one's name.
RELEASE = "affinity-extender/release"  # Beside it: by whom, when, and with how many pods available.
CORDONED = "affinity-extender/cordoned"  # On a node that `drain` cordoned.
HELM_RELEASE = "meta.helm.sh/release-name"
ARGO_TRACKING = "argocd.argoproj.io/tracking-id"
INDEX_FAILURES = "batch.kubernetes.io/job-index-failure-count"
JOB_FINALIZER = "batch.kubernetes.io/job-tracking"
CONTROL_PLANE = "ControlPlane"  # The kind that stands for the controller of these components' mirror pods.
COMPONENTS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
POD_MARKS = Marks(OUR_DO_NOT_DISRUPT, {DO_NOT_DISRUPT: "true", SAFE_TO_EVICT: "false"})
NODE_MARKS = Marks(
    DRAINING, {DO_NOT_DISRUPT: "true", "cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"}
)


class Taint(Struct, frozen=True, gc=False):
    key: str = ""
    value: str = ""
    effect: str = ""

    def __str__(self) -> str:
        if self.value:
            return f"{self.key}={self.value}:{self.effect}"
        return f"{self.key}:{self.effect}"


class Release(Struct, frozen=True, gc=False):
    """It stands on a released pod."""

    by: str  # drain, repair or guard.
    at: int  # In seconds since 1970.
    available: int  # How many pods its workload had available before.


class Annotations(Struct, frozen=True, gc=False):
    # These two are the autoscalers' marks, unless we set them.
    do_not_disrupt_for: float = 0  # Seconds from the pod's start.
    is_unsafe_to_evict: bool = False
    min_ready: str | None = None
    deletion_cost: int | None = None
    cost_is_ours: bool = False
    placeholder_for: str = ""  # The UID of the pod that this one asks for a node for.
    has_our_do_not_disrupt: bool = False
    released_from: str = ""  # The name of a ReplicaSet.
    release: Release | None = None
    index_failures: int = 0  # Of an indexed Job's pod.


NO_ANNOTATIONS = Annotations()


class Pod(Struct, frozen=True, gc=False):
    uid: str
    namespace: str
    name: str
    labels: Labels
    node: str = ""
    terms: tuple[Term, ...] = ()
    constraints: NodeConstraints = NodeConstraints()
    priority: int = 0
    scheduler: str = DEFAULT_SCHEDULER
    controller: str = ""  # Kind/name
    deletion_timestamp: str = ""
    finished: bool = False
    problems: tuple[str, ...] = ()  # What could not be read, each with its field.
    oversized: bool = False  # Past the limits. Of spec.affinity only required anti-affinity is kept.
    trial_terms: tuple[Term, ...] = ()  # From policy entries with `enforce: false`.
    needs: Needs = NO_NEEDS
    claims: tuple[str, ...] = ()
    started: bool = False  # Its phase is past Pending.
    ready: bool = False
    may_preempt: bool = True
    unready: bool = False  # Its status says so. A pod that was typed with no status is neither.
    controller_group: str = ""  # The API group of its controller.
    priority_class: str = ""
    annotations: Annotations = NO_ANNOTATIONS
    created: int = 0  # These two are seconds since 1970.
    ready_since: int = 0
    restarts: int = 0
    startup: int | None = None  # Seconds from PodScheduled to Ready, if its conditions still show that.
    failure: str = ""  # Why a container of a pod that is not ready does not run, in the kubelet's words.
    finalizers: tuple[str, ...] = ()  # But for the Job controller's, which that always lifts.
    # The rest is kept only while the pod has no node.
    version: int = 0
    nominated: str = ""
    nominated_by_extender: bool = False  # This process or another, and not the scheduler.
    message: str = ""  # Of its PodScheduled condition.
    unschedulable: bool = False  # The reason of that condition: the scheduler has parked the pod.
    gates: tuple[str, ...] = ()
    gang: str = ""

    @property
    def healthy(self) -> bool:
        """As a disruption budget counts it."""
        return self.ready and not self.deletion_timestamp

    def bound_to(self, node: str) -> "Pod":
        """Without the fields that only a pod with no node keeps."""
        return replace(self, node=intern(node), **_ONLY_WHILE_PENDING)

    def outranks(self, other: "Pod") -> bool:
        """Whether this pod's nomination holds against the other."""
        return self.uid != other.uid and self.priority >= other.priority and self.scheduler == other.scheduler

    def same_rules(self, other: "Pod") -> bool:
        """Whether the rules see no difference between two versions, wherever they stand."""
        return (
            self.labels == other.labels
            and self.terms == other.terms
            and self.deletion_timestamp == other.deletion_timestamp
            and self.problems == other.problems
            and self.trial_terms == other.trial_terms
        )

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


_ONLY_WHILE_PENDING = {
    field.name: field.default for field in dropwhile(lambda field: field.name != "version", fields(Pod))
}


def do_not_disrupt_ends(pod: Pod) -> float:
    """Karpenter's mark may be a duration, from the pod's start. 0 without the mark."""
    lasts = pod.annotations.do_not_disrupt_for
    if not lasts:
        return 0
    started = max(pod.created, pod.ready_since - (pod.startup or 0))
    return started + lasts


def karpenter_leaves_alone(pod: Pod, now: int) -> bool:
    return now < do_not_disrupt_ends(pod)


def disruption_mark(pod: Pod, now: int) -> str:
    """The annotation by which the pod's owner keeps autoscalers from evicting it, if there is one."""
    if karpenter_leaves_alone(pod, now):
        return DO_NOT_DISRUPT
    return SAFE_TO_EVICT if pod.annotations.is_unsafe_to_evict else ""


class Node(Struct, frozen=True, gc=False):
    name: str
    labels: Labels
    taints: tuple[Taint, ...] = ()
    cordoned: bool = False
    allocatable: Mapping[str, int] | None = None  # None when the input does not say.
    problems: tuple[str, ...] = ()
    images: tuple[tuple[str, int], ...] = ()  # Each name, with the size.
    unready: bool = False  # Its Ready condition says so.
    do_not_disrupt: bool = False  # By Karpenter's annotation, unless we set it.
    cordoned_by_drain: bool = False
    is_marked_by_drain: bool = False
    ends_at: int = 0  # When it is deleted, whatever still runs on it, if that was announced.
    minor_version: int = 0  # Of its kubelet's Kubernetes.

    @property
    def is_down(self) -> bool:
        """No kubelet acts for it. A dead node may have either taint, or only its condition."""
        if self.unready:
            return True
        return bool(self.taints) and any(taint.key in DOWN for taint in self.taints)


class Namespace(Struct, frozen=True, gc=False):
    name: str
    labels: Labels
    problems: tuple[str, ...] = ()
