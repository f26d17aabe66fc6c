"""Plays one step to its end before it is taken, to learn whether the replacement would start."""

from typing import NamedTuple

from extender.model.objects import Pod
from extender.model.webhooks import UPDATE
from extender.model.workloads import is_released
from extender.simulator.core import log
from extender.simulator.core.causes import Cause, Doubted, Final, NotYet, Returns
from extender.simulator.core.minimum import services_left_empty
from extender.simulator.diagnosis import Diagnosis
from extender.simulator.mover.protections import is_unmanaged
from extender.simulator.play import Play


class Landing(NamedTuple):
    obstacle: Cause | None = None  # Why the replacement would not start, or would cost another pod's place.
    node: str = ""


def _harm_in(trial: Play) -> Cause | None:
    doubts = [entry.text for entry in trial.log if isinstance(entry, log.Doubt)]
    if doubts:
        return Doubted(list(dict.fromkeys(doubts)))
    for entry in trial.log:
        if isinstance(entry, log.Impaired):
            return entry.cause
        # Pods of a negative priority are there to be preempted.
        if isinstance(entry, log.Deleted) and entry.preempted_by and entry.pod.priority >= 0:
            return NotYet(f"its replacement would preempt {entry.pod}")
    return None


def _landing(trial: Play, pod: Pod, emptied: frozenset[str]) -> Landing:
    cluster = trial.cluster
    group = cluster.group_of(pod)
    trial.clock.settle()
    if harm := _harm_in(trial):
        return Landing(harm)
    if is_unmanaged(pod) or is_released(pod) or group.belongs_to_nodes:
        return Landing()
    diagnosis = Diagnosis(trial.simulator, trial.log, explains=True)
    made = cluster.cache.known(entry.pod.uid for entry in trial.log if isinstance(entry, log.Created))
    successors = [new for new in made if cluster.group_of(new).totals is group.totals]
    if not successors:
        return Landing(diagnosis.held_back.get(group) or Final("its controller would make no other pod now"))
    for successor in successors:
        if successor.node in emptied:
            return Landing(Returns(successor.node))
        cause = diagnosis.why_not_ready(successor)
        if cause and (pod.healthy or not successor.node):
            return Landing(cause)
    return Landing(node=successors[0].node)


def try_eviction(play: Play, pod: Pod, emptied: frozenset[str]) -> Landing:
    with play.branch() as trial:
        trial.api.webhooks.name_those_that_rule_on_eviction(play.cluster.group_of(pod), pod)
        trial.api.delete(pod, is_disruption=True)
        return _landing(trial, pod, emptied)


def try_surge(play: Play, pod: Pod, emptied: frozenset[str]) -> Cause | None:
    """Why the replacement could not start first, or the pod could not go once it has."""
    with play.branch() as trial:
        if refusal := trial.api.refusal(UPDATE, pod):
            return refusal
        trial.api.release(pod, None)
        if obstacle := _landing(trial, pod, emptied).obstacle:
            return obstacle
        released = play.cluster.cache.pods[pod.uid]
        if services := services_left_empty(play.cluster, released, lambda other: other.healthy):
            return NotYet(f"its replacement would not serve the Service {services[0]}")
        return trial.api.eviction_refusal(released) or try_eviction(trial, released, emptied).obstacle
