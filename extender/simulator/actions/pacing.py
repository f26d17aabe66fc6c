"""Decides the next steps of `kubectl affinity drain`. Its forecast and the live command both ask this."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import NamedTuple

from extender.model.objects import Pod
from extender.model.quantities import share_of
from extender.model.selectors import EVERYTHING, Selector
from extender.model.workloads import HASH_LABELS, is_released
from extender.simulator.actions.evictions import why_it_stays
from extender.simulator.actions.filters import Consent, is_unmanaged, missing_consent, pods_to_move
from extender.simulator.apiserver.server import released
from extender.simulator.core import log
from extender.simulator.core.causes import Cause, Final, NeedsConsent, NotYet, Returns
from extender.simulator.core.groups import Totals
from extender.simulator.core.minimum import outage_if_evicted
from extender.simulator.core.timing import DEFAULT_STARTUP
from extender.simulator.diagnosis import Diagnosis
from extender.simulator.play import Play

_HASH = HASH_LABELS["Deployment"]
_PATIENCE = 300  # Seconds beyond twice its start-up, for which a new pod counts as being on its way.


class PodStep(StrEnum):
    EVICT = auto()
    RELEASE = auto()  # From its ReplicaSet, which then starts a replacement while this pod goes on serving.
    WAIT = auto()


class Decision(NamedTuple):
    pod: Pod
    step: PodStep
    cause: Cause | None = None  # Why it waits.


@dataclass(frozen=True)
class DrainSettings:
    consent: Consent = Consent()
    allowed_outages: frozenset[tuple[str, str]] = frozenset()  # The keys of workloads.
    pod_selector: Selector = EVERYTHING


def pods_to_drain(play: Play, nodes: Collection[str], settings: DrainSettings) -> list[Pod]:
    return [pod for pod in pods_to_move(play.cluster, nodes) if settings.pod_selector.matches(pod.labels)]


def carry_out(play: Play, decision: Decision) -> None:
    if decision.step is PodStep.RELEASE:
        play.api.release(decision.pod)
    elif decision.step is PodStep.EVICT:
        play.api.delete(decision.pod, is_disruption=True)


def next_steps(play: Play, nodes: Collection[str], settings: DrainSettings) -> list[Decision]:
    """One for each pod that is yet to be evicted. Each is safe once those before it are carried out."""
    decisions = []
    with play.branch() as branch:
        pods = [pod for pod in pods_to_drain(branch, nodes, settings) if not pod.deletion_timestamp]
        pacer = _Pacer(branch, set(nodes), settings, pods)
        for pod in pods:
            decisions.append(pacer.decide(pod))
            if decisions[-1].step is not PodStep.WAIT:
                carry_out(branch, decisions[-1])
                branch.clock.sleep(0)  # Its replacement takes its room before the next pod is judged.
    return decisions


class _Pacer:
    def __init__(self, play: Play, nodes: set[str], settings: DrainSettings, pods: list[Pod]) -> None:
        self._play = play
        self._cluster = play.cluster
        self._simulator = play.simulator
        self._nodes = nodes
        self._settings = settings
        self._needed = {self._totals(pod) for pod in pods if self._is_needed(pod)}
        stranded = [totals for totals in self._needed if not self._is_ready_elsewhere(totals)]
        self._awaited = min(stranded, key=lambda totals: totals.key, default=None)

    def _totals(self, pod: Pod) -> Totals:
        return self._cluster.group_of(pod).totals

    def _is_needed(self, pod: Pod) -> bool:
        dependencies = self._simulator.dependencies
        return pod.healthy and dependencies.is_needed(self._totals(pod), dependencies.services_of(pod))

    def _is_ready_elsewhere(self, totals: Totals) -> bool:
        return any(pod.healthy and pod.node not in self._nodes for pod in self._cluster.pods_of(totals.key))

    def decide(self, pod: Pod) -> Decision:
        if cause := missing_consent(pod, self._settings.consent) or self._dependency_to_wait_for(pod):
            return Decision(pod, PodStep.WAIT, cause)
        outage = self._outage(pod)
        refusal = why_it_stays(self._play, pod)
        cause = refusal or outage
        if is_released(pod):
            if cause:
                return Decision(pod, PodStep.WAIT, NotYet("its replacement is not ready"))
            return Decision(pod, PodStep.EVICT)
        cause = cause or self._trial(Decision(pod, PodStep.EVICT))
        if cause is None:
            return Decision(pod, PodStep.EVICT)
        if self._has_pod_on_its_way(pod):
            return Decision(pod, PodStep.WAIT, cause)
        why_no_surge = self._why_no_surge(pod) or self._trial(Decision(pod, PodStep.RELEASE))
        if why_no_surge is None:
            return Decision(pod, PodStep.RELEASE)
        if refusal or not outage:
            return Decision(pod, PodStep.WAIT, cause)
        return self._decide_outage(pod, outage, why_no_surge)

    def _decide_outage(self, pod: Pod, outage: Cause, why_no_surge: Cause) -> Decision:
        totals = self._totals(pod)
        if cause := self._trial(Decision(pod, PodStep.EVICT)):
            return Decision(pod, PodStep.WAIT, cause)
        if totals.key in self._settings.allowed_outages:
            return Decision(pod, PodStep.EVICT)
        why = f"{outage}, and its replacement cannot start first: {why_no_surge}"
        return Decision(pod, PodStep.WAIT, NeedsConsent(why, f"--allow-outage {'/'.join(totals.key)}"))

    def _dependency_to_wait_for(self, pod: Pod) -> Cause | None:
        if self._awaited is None or self._totals(pod) in self._needed:
            return None
        return NotYet(f"{self._awaited.workload}, which other pods need, is not ready on another node")

    def _outage(self, pod: Pod) -> Cause | None:
        text = outage_if_evicted(self._cluster, self._simulator.dependencies, pod)
        return NotYet(text) if text else None

    def _has_pod_on_its_way(self, pod: Pod) -> bool:
        """Whether the workload will soon have another ready pod, with no step of ours."""
        totals = self._totals(pod)
        startup = max(
            self._simulator.startup_of(totals.key) or DEFAULT_STARTUP, pod.needs.lifetime.probe_delay
        )
        born_after = self._play.clock.wall_time - 2 * startup - _PATIENCE
        for sibling in self._cluster.pods_of(totals.key):
            if sibling.node in self._nodes:
                comes_back = bool(sibling.deletion_timestamp) and pod.controller.startswith("StatefulSet/")
                is_on_its_way = comes_back or is_released(sibling)
            else:
                is_starting = (
                    not (sibling.ready or sibling.deletion_timestamp) and sibling.created > born_after
                )
                is_on_its_way = is_starting and (
                    self._cluster.cache.counts(sibling) or not sibling.unschedulable
                )
            if is_on_its_way:
                return True
        return False

    def _why_no_surge(self, pod: Pod) -> Cause | None:
        cluster = self._cluster
        deployment = cluster.workload(self._totals(pod).key)
        if deployment is None or deployment.kind != "Deployment" or _HASH not in pod.labels:
            return NotYet("only a Deployment's pod can run twice")
        if deployment.strategy.type == "Recreate":
            return NotYet("its strategy is Recreate")
        if not share_of(deployment.strategy.surge, deployment.replicas or 0, "maxSurge"):
            return NotYet("its maxSurge is 0")
        if sum(bool(replica_set.replicas) for replica_set in cluster.replica_sets(deployment)) > 1:
            return NotYet("it is in the middle of a rollout")
        if any(_HASH in covered.selector.keys for covered in cluster.covering(pod)):
            return NotYet(f"a Service or a budget selects it by {_HASH}")
        labels = released(pod).labels
        for kind in ("ReplicaSet", "ReplicationController"):
            for other in cluster.objects(kind, pod.namespace).values():
                if other.owner or other.selector is None or _HASH in other.selector.keys:
                    continue
                if other.selector.matches(labels):
                    return NotYet(f"{other.kind_and_name} would adopt it")
        return None

    def _trial(self, decision: Decision) -> Cause | None:
        """Plays one step to its end.

        Returns why the replacement would have no place, or would cost another's.
        """
        pod = decision.pod
        if is_unmanaged(pod) or self._cluster.group_of(pod).belongs_to_nodes:
            return None
        with self._play.branch() as trial:
            carry_out(trial, decision)
            trial.clock.settle()
            cause = self._why_not_replaced(trial, pod)
            if cause is None and decision.step is PodStep.RELEASE:
                free = self._cluster.cache.pods[pod.uid]
                cause = trial.api.eviction_refusal(free) or self._outage(free)
            return cause

    def _why_not_replaced(self, trial: Play, pod: Pod) -> Cause | None:
        group = self._cluster.group_of(pod)
        diagnosis = Diagnosis(self._simulator, trial.log, explains=True)
        for entry in trial.log:
            if isinstance(entry, log.Impaired):
                return entry.cause
            # Pods of a negative priority are there to be preempted.
            if isinstance(entry, log.Deleted) and entry.preempted_by and entry.pod.priority >= 0:
                return NotYet(f"its replacement would preempt {entry.pod}")
        made = [entry.pod.uid for entry in trial.log if isinstance(entry, log.Created)]
        successors = [new for new in self._cluster.cache.known(made) if self._totals(new) is group.totals]
        if not successors:
            cause = diagnosis.held_back.get(group)
            is_surplus = cause is None and group.totals.placed >= self._cluster.replicas(group.totals.key)
            return None if is_surplus else cause or Final("its controller would make no other pod now")
        for successor in successors:
            if successor.node in self._nodes:
                return Returns(successor.node)
            cause = diagnosis.why_not_ready(successor)
            if cause and (pod.healthy or not successor.node):
                return cause
        return None
