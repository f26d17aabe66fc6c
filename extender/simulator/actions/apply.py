"""`kubectl apply` or `helm upgrade`, of workloads."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain

from msgspec.structs import replace

from extender.model.objects import Pod
from extender.model.workloads import AUTOSCALER, HASH_LABELS, Autoscaler, Workload, WorkloadKey
from extender.readers.digest import same_template
from extender.readers.workloads import MAX_REPLICAS
from extender.simulator.causes import Cause
from extender.simulator.cluster import Cluster
from extender.simulator.controllers import daemonset, deployment, statefulset
from extender.simulator.diagnosis import why_not_ready
from extender.simulator.groups import Group
from extender.simulator.run import Run

ROLLING_KINDS = (*HASH_LABELS, "StatefulSet", "DaemonSet")


@dataclass(slots=True)
class Applied:
    workload: Workload  # As the API server then has it.
    is_update: bool
    rolls_out: bool
    notes: list[str] = field(default_factory=list)
    ended: "Progress | None" = None  # For a hook, whose pods are gone by the end.


@dataclass(slots=True)
class Progress:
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


def autoscaler_of(cluster: Cluster, key: WorkloadKey) -> Autoscaler | None:
    return next(
        (each for each in cluster.objects(AUTOSCALER, key[0]).values() if each.target == key[1]), None
    )


def _running_pods(cluster: Cluster, workload: Workload) -> list[Pod]:
    totals = cluster.namespace(workload.namespace)
    groups = list(totals.totals(workload.key[1]).groups)
    if not any(group.pods for group in groups) and not cluster.workload(workload.key):
        groups = list(totals.groups.values())  # A snapshot may not say which pods are whose.
    return [
        pod
        for group in groups
        for pod in group.pods.values()
        if workload.owns(pod) or group.totals.key == workload.key
    ]


def _adopt(run: Run, workload: Workload, pods: list[Pod]) -> None:
    """Pods that its selector matches, and that no controller of its own has, become its old pods."""
    cluster = run.cluster
    strays = [pod for pod in pods if cluster.group_of(pod).totals.key != workload.key]
    if not strays:
        return
    holder = replace(workload, applied=False, revision="")
    if workload.kind in HASH_LABELS:
        name = f"{workload.name}-adopted"
        holder = Workload("ReplicaSet", workload.namespace, name, len(strays), owner=workload.key[1])
        cluster.put_workload(holder)
    cluster.group_for(holder)
    for pod in strays:
        if former := cluster.controller(cluster.group_of(pod)):
            cluster.put_workload(replace(former, replicas=0))
        cluster.put_pod(replace(pod, controller=holder.key[1]))


def _replicas(cluster: Cluster, workload: Workload, running: int, notes: list[str]) -> int | None:
    if workload.kind == "DaemonSet":
        return None
    live = cluster.workload(workload.key)
    count = workload.replicas
    if count is None:
        count = live.replicas if live and live.replicas is not None else running or 1
    scaler = autoscaler_of(cluster, workload.key)
    if scaler is None or count == 0:
        return count
    bounded = min(max(count, scaler.least), scaler.most, MAX_REPLICAS)
    if workload.replicas is not None and not workload.edits and workload.file:
        notes.append(
            f"The HorizontalPodAutoscaler {scaler.name} overrides replicas: {workload.replicas}, "
            f"and keeps from {scaler.least} to {scaler.most}. Leave replicas out of the manifest."
        )
    return bounded


def _without_gated_fields(workload: Workload, live: Workload | None, notes: list[str]) -> Workload:
    """A StatefulSet's maxUnavailable is behind a feature gate, which is on only if the live one has it."""
    strategy = workload.strategy
    if (
        workload.kind != "StatefulSet"
        or strategy.unavailable == 1
        or (live and live.strategy.unavailable != 1)
    ):
        return workload
    notes.append(
        "maxUnavailable is left out: the API server drops it unless MaxUnavailableStatefulSet is on."
    )
    return replace(workload, strategy=replace(strategy, unavailable=1))


def _maker_of_running_pods(cluster: Cluster, workload: Workload) -> Workload | None:
    """A Deployment's controller finds this among its ReplicaSets."""
    if workload.kind in HASH_LABELS or not (controller := cluster.controller(cluster.group_for(workload))):
        return None
    return controller.previous or controller


def submit(run: Run, given: Workload, *, restart: bool = False) -> Applied:
    """With `restart`, every pod is replaced even if the template is the same."""
    cluster, notes = run.cluster, list[str]()
    live = cluster.workload(given.key)
    pods = _running_pods(cluster, given)
    active = sum(not pod.deletion_timestamp for pod in pods)
    _adopt(run, given, pods)
    run.course(cluster.namespace(given.namespace).totals(given.key[1]))
    run.kubelets.stopping += [pod.uid for pod in pods if pod.deletion_timestamp]
    workload = _without_gated_fields(given, live, notes)
    workload = replace(workload, replicas=_replicas(cluster, given, active, notes), applied=True)
    is_same = given.edits == (live.edits if live else ()) and not given.template
    is_same = not restart and (is_same or (live is not None and same_template(live, given)))
    if is_same and given.kind in (*ROLLING_KINDS, "ReplicaSet", "ReplicationController"):
        kept = live or workload
        workload = replace(workload, revision=kept.revision, previous=kept.previous, digest=kept.digest)
    else:
        revision = f"simulated-{run.new_uid()}"
        workload = replace(workload, revision=revision, previous=_maker_of_running_pods(cluster, given))
        if restart:
            workload = replace(workload, digest=workload.revision)
        if given.kind not in ROLLING_KINDS:  # Nothing updates these, so they are judged as if made anew.
            for pod in cluster.cache.known(pod.uid for pod in pods):
                run.delete(pod)
    rescaled = workload.replicas != (live.replicas if live else active)
    run.controllers.apply(workload, rescaled=rescaled)
    return Applied(workload, active > 0, rolls_out=not is_same, notes=notes)


def progress(run: Run, applied: Applied) -> Progress:
    if applied.ended:
        return applied.ended
    cluster, workload = run.cluster, applied.workload
    groups = cluster.namespace(workload.namespace).totals(workload.key[1]).groups
    pods = [pod for group in groups for pod in group.pods.values() if not pod.deletion_timestamp]
    wanted = workload.replicas or 0
    outdated: Iterable[Pod] = ()
    if workload.kind in HASH_LABELS:
        newest = deployment.updated(cluster, workload)
        outdated = (pod for pod in pods if newest is None or pod.controller != newest.key[1])
    elif workload.kind == "StatefulSet":
        outdated = (pod for pod in pods if statefulset.is_outdated(workload, pod))
    elif workload.kind == "DaemonSet":
        outdated = (pod for pod in pods if daemonset.is_outdated(workload, pod))
        wanted = run.controllers.daemons_wanted(cluster.group_for(workload))
    old = {pod.uid: pod for pod in outdated}
    return Progress(wanted, [pod for pod in pods if pod.uid not in old], list(old.values()), groups)


def withdraw(run: Run, applied: Applied) -> None:
    """Takes away the workload's pods, and keeps its controller from making more."""
    cluster, workload = run.cluster, applied.workload
    cluster.put_workload(replace(workload, replicas=0))
    for group in cluster.namespace(workload.namespace).totals(workload.key[1]).groups:
        if controller := cluster.controller(group):
            cluster.put_workload(replace(controller, replicas=0))
        for pod in list(group.pods.values()):
            run.remove(pod)


def _run_hooks(run: Run, hooks: Sequence[Workload], event: str) -> list[Applied]:
    """Each runs to its end before the next begins."""
    done = []
    for hook in sorted(hooks, key=lambda each: (each.hook.weight if each.hook else 0, each.name)):
        if hook.hook and event in hook.hook.events:
            done.append(applied := submit(run, hook))
            run.settle()
            ended = progress(run, applied)
            if not ended.is_complete:
                applied.notes.append(f"It is a {event} hook, and the release fails if it does not finish.")
                ended.cause = why_incomplete(run, ended)
            if hook.kind in ("Job", "Pod"):
                applied.ended = ended
                withdraw(run, applied)
    return done


def apply(run: Run, workloads: Sequence[Workload]) -> dict[WorkloadKey, Applied]:
    """The order in which they are given changes nothing. Hooks for other events are left out."""
    unique = {each.key: each for each in workloads}
    ordered = [unique[key] for key in sorted(unique)]
    hooks = [each for each in ordered if each.hook]
    release = [each for each in ordered if not each.hook]
    exists = any(run.cluster.workload(each.key) or _running_pods(run.cluster, each) for each in release)
    event = "upgrade" if exists else "install"
    if not release:  # With nothing else to go by, each hook is played once.
        event = (
            "upgrade"
            if any(each.hook and "upgrade" in "".join(each.hook.events) for each in hooks)
            else event
        )
    applied = _run_hooks(run, hooks, f"pre-{event}")
    applied += [submit(run, each) for each in run.chooser.ordered(release)]
    run.settle()
    applied += _run_hooks(run, hooks, f"post-{event}")
    return {each.workload.key: each for each in applied}


def why_incomplete(run: Run, state: Progress) -> Cause | None:
    causes = chain(
        [state.cause],
        (why_not_ready(run, pod) for pod in sorted(state.new, key=str)),
        (why_not_ready(run, pod) for pod in sorted(state.old, key=str)),
        map(run.trace.held_back.get, reversed(state.groups)),
    )
    return next(filter(None, causes), None)
