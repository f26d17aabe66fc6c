"""What the guard answers when someone asks to evict one pod. The webhook and its forecast both go by this."""

from enum import StrEnum, auto
from math import inf
from typing import NamedTuple

from extender.cache.cluster import Cache
from extender.model.durations import duration_in_words
from extender.model.guard import NOTICES, OPT_OUT, is_being_drained, opts_out
from extender.model.moves import NO_CLAIMS, Claims
from extender.model.objects import HOSTNAME, Node, Pod
from extender.model.workloads import is_released, key_of_workload, replica_set_key
from extender.simulator.apiserver import admission
from extender.simulator.core.causes import Doubted, NeedsConsent, OverQuota
from extender.simulator.core.cluster import Cluster
from extender.simulator.mover.goal import Consent, Decision, Goal, Step
from extender.simulator.mover.pace import Pace
from extender.simulator.mover.protections import is_pinned
from extender.simulator.mover.steps import next_steps
from extender.simulator.play import Play

SETTLES_IN = 30  # Seconds after a pod has gone, for which its controller is trusted to make another.
_AWAITS_PODS_FOR = 600  # A pod that is younger, and not ready, may be an earlier eviction's replacement.
_NEXT_TRY = 15  # No drainer that knows of a node's end waits longer to ask again.
_WITHOUT_PACE = ("", "Job", "DaemonSet")  # The kinds of controller that no rollout's pace applies to.
# Local data and a Job's work are the drainer's business.
_CONSENT = Consent(empty_dirs=True, host_paths=True, unmanaged_pods=True, work=True)


class Ruling(StrEnum):
    IGNORED = auto()  # It is not the guard's business.
    PASSED = auto()
    HELD = auto()
    CANNOT_HELP = auto()
    STEPPED_ASIDE = auto()
    STALE = auto()  # The last two are for a guard that cannot tell, and so lets the eviction pass.
    ERROR = auto()


class Question(NamedTuple):
    pod: Pod
    asked_since: int
    held_until: float  # From `deadline`.
    claims: Claims = NO_CLAIMS
    lost_a_pod_at: float = -inf  # When one of its workload's pods last went.
    no_surge: str = ""  # Why a release would not help, if the caller knows of a reason.


class Answer(NamedTuple):
    ruling: Ruling
    why: str = ""
    step: Decision | None = None  # For the caller to take. An eviction only has to be counted.
    due: float = inf  # When time alone next changes the answer.


def is_guarded(cache: Cache, pod: Pod) -> bool:
    """But for whether its node is being drained."""
    is_serving = pod.healthy and pod.node not in cache.topology.down
    if not is_serving or pod.controller.partition("/")[0] in _WITHOUT_PACE:
        return False
    workload = cache.objects.workload(key_of_workload(pod))
    if workload and workload.opts_out:
        return False
    of_namespace = cache.namespace_labels(pod.namespace)
    return not (opts_out(pod.labels.get(OPT_OUT)) or opts_out(of_namespace.get(OPT_OUT)))


def deadline(pod: Pod, node: Node, asked_since: int, patience: float, node_ends_at: int = 0) -> float:
    """The pod is held no longer, so that it keeps its whole grace period."""
    ends = [asked_since + NOTICES[taint.key] for taint in node.taints if taint.key in NOTICES]
    ends += filter(None, (node.ends_at, node_ends_at))
    return min(asked_since + patience, min(ends, default=inf) - pod.needs.lifetime.grace_period - _NEXT_TRY)


def no_domain_left(cache: Cache, pod: Pod, siblings: list[Pod]) -> str:
    """A new node brings no new zone, so the pod itself would keep its replacement out."""
    for term in pod.terms:
        if not (term.required and term.anti) or term.topology_key == HOSTNAME or term.max_per_domain:
            continue
        domain_of = cache.topology.domain_of(term.topology_key)
        taken = {domain_of.get(other.node) for other in siblings if not other.deletion_timestamp} - {None}
        all_are_taken = len(taken) >= len(cache.topology.domains(term.topology_key)) > 0
        if all_are_taken and cache.selects(term.selection, pod):
            return f"its anti-affinity leaves no {term.topology_key} for one more pod"
    return ""


def _lacks_quota(cluster: Cluster, pace: Pace, pod: Pod) -> bool:
    """For a released pod: whether it holds the share that its replacement needs."""
    if pace.owned >= pace.replicas:
        return False
    replica_set = cluster.workload(replica_set_key(pod))
    if replica_set and "exceeded quota" in replica_set.failure:
        return True
    return isinstance(admission.refusal(cluster, pod), OverQuota)


def _what_is_awaited(pace: Pace) -> str:
    for pod in pace.on_its_way:
        if pod.message and not pod.node:
            return f" ({pod.name} has no node: {pod.message})"
    return f" ({pace.on_its_way[0].name} is not ready)" if pace.released and pace.on_its_way else ""


def _goal(cluster: Cluster, question: Question, now: int) -> Goal:
    pod = question.pod
    key = key_of_workload(pod)
    nodes = {other.node for other in cluster.pods_of(key) if is_being_drained(cluster.nodes.get(other.node))}
    return Goal(
        pods=(pod.uid,),
        nodes=frozenset({pod.node, *nodes}),
        since=now - _AWAITS_PODS_FOR,
        proven_from=question.asked_since,
        consent=_CONSENT,
        claims=question.claims,
        moved={key: cluster.replicas(key)} if now < question.lost_a_pod_at + SETTLES_IN else {},
        looks_ahead=False,  # A pending replacement is what makes an autoscaler add a node.
        no_surge=f"it is pinned to {pod.node}" if is_pinned(cluster, pod) else question.no_surge,
    )


def _by_the_mover(play: Play, question: Question, now: int) -> Answer:
    cluster = play.cluster
    pod = question.pod
    goal = _goal(cluster, question, now)
    pace = Pace(play.simulator, goal, key_of_workload(pod), now)
    eviction = Decision(pod, Step.EVICT, available=len(pace.available))
    if is_released(pod) and pace.left_without(pod) >= pace.replicas - 1 and _lacks_quota(cluster, pace, pod):
        return Answer(Ruling.CANNOT_HELP, "its quota has no room for a replacement beside it", eviction)
    steps = next_steps(play, goal, now)
    if steps.failure:
        return Answer(Ruling.HELD, steps.failure)
    (decision,) = steps.decisions
    if decision.step is Step.EVICT:
        return Answer(Ruling.PASSED, step=decision)
    if decision.step is Step.RELEASE:
        return Answer(Ruling.HELD, "its replacement is being started first", decision)
    if decision.step is Step.GIVE_BACK:
        return Answer(Ruling.HELD, "its Deployment is scaled to zero, and will remove it", decision)
    if isinstance(decision.cause, NeedsConsent):
        return Answer(Ruling.CANNOT_HELP, decision.cause.why, eviction)
    if isinstance(decision.cause, Doubted):
        return Answer(Ruling.CANNOT_HELP, str(decision.cause), eviction)
    due = min([*pace.due, question.lost_a_pod_at + SETTLES_IN if goal.moved else inf])
    return Answer(Ruling.HELD, f"{decision.cause}{_what_is_awaited(pace)}", due=due)


def answer(play: Play, question: Question, now: int) -> Answer:
    """For a pod on a node that is being drained."""
    pod = question.pod
    if not is_guarded(play.cluster.cache, pod) or play.cluster.group_of(pod).belongs_to_nodes:
        return Answer(Ruling.IGNORED)
    if question.claims.is_evicted_by_a_command(pod):
        return Answer(Ruling.PASSED)
    found = _by_the_mover(play, question, now)
    if found.ruling is not Ruling.HELD:
        return found
    if now < question.held_until:
        return found._replace(due=min(found.due, question.held_until))
    waited = duration_in_words(now - question.asked_since)
    is_unreplaced = found.step is not None and found.step.step is Step.RELEASE
    why = "there is no time to start its replacement first" if is_unreplaced else found.why
    return Answer(Ruling.STEPPED_ASIDE, f"after {waited}, {why}", Decision(pod, Step.EVICT, available=1))
