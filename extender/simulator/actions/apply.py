"""`kubectl apply` or `helm upgrade`, of workloads."""

from collections.abc import Sequence
from itertools import chain

from msgspec import Struct, field
from msgspec.structs import replace

from extender.model.objects import Pod
from extender.model.workloads import HASH_LABELS, SIMULATED, Workload, WorkloadKey, is_released
from extender.readers.kinds.workloads import MAX_REPLICAS
from extender.readers.parts.digest import same_template
from extender.simulator.core.causes import Cause
from extender.simulator.core.cluster import Cluster
from extender.simulator.core.daemons import runs_on
from extender.simulator.core.groups import Group
from extender.simulator.core.revisions import is_outdated_daemon, is_outdated_member, newest_replica_set
from extender.simulator.diagnosis import Diagnosis
from extender.simulator.play import Play
from extender.simulator.simulator import Simulator

ROLLING_KINDS = (*HASH_LABELS, "StatefulSet", "DaemonSet")


class Applied(Struct):
    workload: Workload  # As the API server then has it.
    is_update: bool
    rolls_out: bool
    notes: list[str] = field(default_factory=list)
    ended: "RolloutProgress | None" = None  # For a hook, whose pods are gone by the end.


class RolloutProgress(Struct):
    wanted: int
    new: list[Pod]  # Of the applied template, and not terminating.
    old: list[Pod]
    groups: list[Group]
    cause: Cause | None = None  # For a hook that is stuck.

    @property
    def running(self) -> list[Pod]:
        return [pod for pod in self.new if pod.node and not pod.unready]

    @property
    def is_complete(self) -> bool:
        return len(self.running) >= self.wanted and not self.old


def _running_pods(cluster: Cluster, workload: Workload) -> list[Pod]:
    pods = cluster.pods_of(workload.key)
    if pods or cluster.workload(workload.key):
        return pods
    groups = cluster.namespace(workload.namespace).groups.values()  # A snapshot may not say which are whose.
    return [pod for group in groups for pod in group.pods.values() if workload.owns(pod)]


def _adopt(cluster: Cluster, workload: Workload, pods: list[Pod]) -> None:
    """Pods that its selector matches, and that no controller of its own has, become its old pods."""
    strays = [pod for pod in pods if cluster.group_of(pod).totals.key != workload.key]
    if not strays:
        return
    holder = replace(workload, applied=False, revision="")
    if workload.kind in HASH_LABELS:
        name = f"{workload.name}-adopted"
        holder = Workload("ReplicaSet", workload.namespace, name, len(strays), owner=workload.kind_and_name)
        cluster.put_workload(holder)
    cluster.group_for(holder)
    for pod in strays:
        if former := cluster.controller(cluster.group_of(pod)):
            cluster.put_workload(replace(former, replicas=0))
        cluster.put_pod(replace(pod, controller=holder.kind_and_name))


def _replicas(cluster: Cluster, workload: Workload, running: int, notes: list[str]) -> int | None:
    if workload.kind == "DaemonSet":
        return None
    live = cluster.workload(workload.key)
    count = workload.replicas
    if count is None:
        count = live.replicas if live and live.replicas is not None else running or 1
    autoscaler = cluster.autoscaler_of(workload.key)
    if autoscaler is None or count == 0:
        return count
    if workload.replicas is not None and workload.file and workload.is_whole:
        notes.append(
            f"The HorizontalPodAutoscaler {autoscaler.name} overrides replicas: {workload.replicas}, "
            f"and keeps from {autoscaler.least} to {autoscaler.most}. Leave replicas out of the manifest."
        )
    return min(max(count, autoscaler.least), autoscaler.most, MAX_REPLICAS)


def _without_gated_fields(cluster: Cluster, workload: Workload, notes: list[str]) -> Workload:
    """A StatefulSet's maxUnavailable is behind a feature gate.

    While that is on, live objects show the field.
    """
    strategy = workload.strategy
    if workload.kind != "StatefulSet" or strategy.unavailable == 1:
        return workload
    if any(live.strategy.states_unavailable for live in cluster.cache.objects.workloads("StatefulSet")):
        return workload
    notes.append(
        "maxUnavailable is left out: the API server drops it unless MaxUnavailableStatefulSet is on."
    )
    return replace(workload, strategy=replace(strategy, unavailable=1))


def _maker_of_running_pods(cluster: Cluster, workload: Workload) -> Workload | None:
    """A Deployment's controller finds this among its ReplicaSets."""
    if workload.kind in HASH_LABELS:
        return None
    controller = cluster.controller(cluster.group_for(workload))
    return controller and (controller.previous or controller)


def submit(play: Play, given: Workload, *, restart: bool = False) -> Applied:
    """With `restart`, every pod is replaced even if the template is the same."""
    cluster = play.cluster
    notes: list[str] = []
    live = cluster.workload(given.key)
    pods = _running_pods(cluster, given)
    active = sum(not pod.deletion_timestamp for pod in pods)
    _adopt(cluster, given, pods)
    for pod in pods:
        if pod.deletion_timestamp:
            play.api.await_end(pod)
    workload = _without_gated_fields(cluster, given, notes)
    workload = replace(workload, replicas=_replicas(cluster, given, active, notes), applied=True)
    has_same_template = not given.template or (live is not None and same_template(live, given))
    is_same = has_same_template and not restart
    if is_same and given.kind in (*ROLLING_KINDS, "ReplicaSet", "ReplicationController"):
        kept = live or workload
        workload = replace(workload, revision=kept.revision, previous=kept.previous, digest=kept.digest)
    else:
        revision = f"{SIMULATED}{cluster.new_uid()}"
        workload = replace(workload, revision=revision, previous=_maker_of_running_pods(cluster, given))
        if restart:
            workload = replace(workload, digest=workload.revision)
        if given.kind not in ROLLING_KINDS:  # Nothing updates these, so they are judged as if made anew.
            for pod in cluster.cache.known(pod.uid for pod in pods):
                play.api.delete(pod)
    play.api.apply_workload(workload, is_rescaled=workload.replicas != (live.replicas if live else active))
    return Applied(workload, active > 0, rolls_out=not is_same, notes=notes)


def _outdated(cluster: Cluster, workload: Workload, pods: list[Pod]) -> list[Pod]:
    if workload.kind in HASH_LABELS:
        newest = newest_replica_set(workload, cluster.replica_sets(workload))
        return [pod for pod in pods if newest is None or pod.controller != newest.kind_and_name]
    if workload.kind == "StatefulSet":
        return [pod for pod in pods if is_outdated_member(workload, pod)]
    if workload.kind == "DaemonSet":
        return [pod for pod in pods if is_outdated_daemon(workload, pod)]
    return []


def _wanted(simulator: Simulator, workload: Workload) -> int:
    blueprint = simulator.templates.blueprint(workload) if workload.kind == "DaemonSet" else None
    if blueprint:
        return sum(runs_on(blueprint.pod, node) for node in simulator.cluster.nodes.values())
    return workload.replicas or 0


def progress(simulator: Simulator, applied: Applied) -> RolloutProgress:
    if applied.ended:
        return applied.ended
    cluster = simulator.cluster
    workload = applied.workload
    pods = [pod for pod in cluster.pods_of(workload.key) if not (pod.deletion_timestamp or is_released(pod))]
    old = _outdated(cluster, workload, pods)
    old_uids = {pod.uid for pod in old}
    new = [pod for pod in pods if pod.uid not in old_uids]
    return RolloutProgress(_wanted(simulator, workload), new, old, cluster.groups_of(workload.key))


def why_incomplete(diagnosis: Diagnosis, state: RolloutProgress) -> Cause | None:
    causes = chain(
        [state.cause],
        map(diagnosis.why_not_ready, sorted(state.new, key=str)),
        map(diagnosis.why_not_ready, sorted(state.old, key=str)),
        map(diagnosis.held_back.get, reversed(state.groups)),
    )
    return next(filter(None, causes), None)


def withdraw(play: Play, applied: Applied) -> None:
    """Takes away the workload's pods, and keeps its controller from making more."""
    cluster = play.cluster
    cluster.put_workload(replace(applied.workload, replicas=0))
    for group in cluster.groups_of(applied.workload.key):
        if controller := cluster.controller(group):
            cluster.put_workload(replace(controller, replicas=0))
        for pod in list(group.pods.values()):
            play.api.remove(pod)


def _run_hook(play: Play, hook: Workload, event: str) -> Applied:
    applied = submit(play, hook)
    play.clock.settle()
    ended = progress(play.simulator, applied)
    if not ended.is_complete:
        applied.notes.append(f"It is a {event} hook, and the release fails if it does not finish.")
        ended.cause = why_incomplete(Diagnosis(play.simulator, play.log, explains=True), ended)
    if hook.kind in ("Job", "Pod"):
        applied.ended = ended
        withdraw(play, applied)
    return applied


def _run_hooks(play: Play, hooks: Sequence[Workload], event: str) -> list[Applied]:
    """Each runs to its end before the next begins."""
    weights = {hook.key: hook.hook.weight for hook in hooks if hook.hook and event in hook.hook.events}
    due = [hook for hook in hooks if hook.key in weights]
    due.sort(key=lambda hook: (weights[hook.key], hook.name))
    return [_run_hook(play, hook, event) for hook in due]


def _helm_event(cluster: Cluster, release: list[Workload], hooks: list[Workload]) -> str:
    if release:
        is_upgrade = any(cluster.workload(item.key) or _running_pods(cluster, item) for item in release)
    else:  # With nothing else to go by, each hook is played once.
        is_upgrade = any(item.hook and "upgrade" in "".join(item.hook.events) for item in hooks)
    return "upgrade" if is_upgrade else "install"


def apply(play: Play, workloads: Sequence[Workload]) -> dict[WorkloadKey, Applied]:
    """The order in which they are given changes nothing. Hooks for other events are left out."""
    unique = {workload.key: workload for workload in workloads}
    ordered = [unique[key] for key in sorted(unique)]
    hooks = [workload for workload in ordered if workload.hook]
    release = [workload for workload in ordered if not workload.hook]
    event = _helm_event(play.cluster, release, hooks)
    done = _run_hooks(play, hooks, f"pre-{event}")
    done += [submit(play, workload) for workload in play.chooser.ordered(release)]
    play.clock.settle()
    done += _run_hooks(play, hooks, f"post-{event}")
    return {applied.workload.key: applied for applied in done}
