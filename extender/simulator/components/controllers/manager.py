"""Runs the controller of each group that an event has touched, and carries out what it writes."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from extender.model.admission import QUOTA
from extender.model.needs import Toleration
from extender.model.objects import Pod
from extender.model.storage import CLAIM
from extender.model.workloads import HASH_LABELS, Workload, WorkloadKey
from extender.simulator.apiserver.server import ApiServer
from extender.simulator.apiserver.templates import renamed
from extender.simulator.components.controllers import daemonset, deployment, job, replicaset, statefulset
from extender.simulator.components.controllers.writes import CreatePod, DeletePod, Wait, Writes
from extender.simulator.core import log
from extender.simulator.core.causes import Cause, Final, Refused
from extender.simulator.core.chooser import Chooser
from extender.simulator.core.clock import back_off
from extender.simulator.core.daemons import node_of, pinned, runs_on
from extender.simulator.core.groups import Group
from extender.simulator.core.owners import Behaviour
from extender.simulator.core.quota import claim_refusal
from extender.simulator.simulator import Simulator


def _past_the_scheduler(pod: Pod) -> Pod:
    """For a template that names its node. Only what the kubelet checks can keep the pod off it."""
    tolerations = (*pod.constraints.tolerations, Toleration(operator="Exists", effect="NoSchedule"))
    return pinned(replace(pod, constraints=replace(pod.constraints, tolerations=tolerations)), pod.node)


def _why_nobody(group: Group) -> str:
    if group.kind == "Pod":
        return "no controller makes another"
    if group.built_in:
        return f"its {group.controller} does not exist any more"
    return f"a {group.kind} never makes another"


def _doubt_about_owner(group: Group, pod: Pod) -> str:
    kind = f"{group.kind}.{pod.controller_group}".rstrip(".")
    note = f" ({group.owner.note})" if group.owner.note else ""
    return (
        f"What a {kind} does when its pod goes is not known{note}. "
        f"Say so with --owner {kind}=replaces, recreates, node or never."
    )


class Controllers:
    def __init__(self, simulator: Simulator, api: ApiServer, chooser: Chooser) -> None:
        self._simulator = simulator
        self._api = api
        self._clock = api.clock
        self._cluster = api.cluster
        self._chooser = chooser
        self._is_due = False
        self._touched_groups: dict[Group, None] = {}
        self._touched_deployments: dict[WorkloadKey, None] = {}
        self._at_rest: set[WorkloadKey] = set()  # Deployments that do nothing until something is applied.
        self._held_back: set[Group] = set()
        self._back_offs: dict[Group, Iterator[float]] = {}
        self._retrying: set[Group] = set()
        self._daemons: dict[Group, daemonset.WorkList] = {}
        self._ordinals: dict[Group, tuple[Workload, set[str]]] = {}
        self._failures: dict[Group, job.Failures] = {}
        self._disrupted: set[Group] = set()
        self._quota_freed: set[str] = set()
        api.watch(log.Updated, self._updated)
        api.watch(log.Released, lambda event: self._touch(event.group))
        api.watch(log.Deleted, self._deleted)
        api.watch(log.Removed, self._removed)
        api.watch(log.NodeEvent, self._node_changed)
        api.watch(log.ObjectChanged, self._object_changed)
        api.watch(log.WorkloadApplied, self._applied)

    def _run_soon(self) -> None:
        if not self._is_due:
            self._is_due = True
            self._clock.after(0, self._run)

    def _touch(self, group: Group) -> None:
        self._touched_groups[group] = None
        if group.totals.key != group.key and group.totals.key not in self._at_rest:
            self._touched_deployments[group.totals.key] = None
        self._run_soon()

    def _updated(self, event: log.Updated) -> None:
        self._touch(event.group)
        workload = self._cluster.workload(event.group.totals.key)
        if workload and workload.min_ready_seconds and event.pod.ready:
            self._clock.after(workload.min_ready_seconds, partial(self._touch, event.group))

    def _deleted(self, event: log.Deleted) -> None:
        group = event.group
        self._touch(group)
        if not event.is_disruption:
            return
        self._disrupted.add(group)
        if group.owner.behaviour is Behaviour.UNKNOWN:
            self._api.doubt(event.pod, _doubt_about_owner(group, event.pod))
        elif group.built_in and group.kind == "Job":
            self._job_pod_failed(group, event.pod)
        elif group.kind == "DaemonSet" and event.preempted_by:
            self._needs_daemon(group, node_of(event.pod))

    def _job_pod_failed(self, group: Group, pod: Pod) -> None:
        workload = self._cluster.controller(group)
        if workload is None:
            return
        if doubt := job.doubt(workload, jobs_are_known=self._simulator.cache.objects.knows("Job")):
            self._api.doubt(pod, doubt)
        seconds = self._failures.setdefault(group, job.Failures()).add(pod, self._clock.now)
        self._clock.after(seconds, partial(self._touch, group))

    def _removed(self, event: log.Removed) -> None:
        self._touch(event.group)
        self._wake_those_short_today(event.pod.namespace)

    def _object_changed(self, event: log.ObjectChanged) -> None:
        if event.kind == QUOTA:
            namespace, _ = event.key
            self._wake_those_short_today(namespace)

    def _wake_those_short_today(self, namespace: str) -> None:
        """Their back-off is not known, so they may be the first to take quota that is freed."""
        if namespace not in self._quota_freed and self._cluster.namespace(namespace).usages:
            self._quota_freed.add(namespace)
            for group in self._simulator.short_of_pods(namespace):
                self._touch(group)

    def _node_changed(self, event: log.NodeEvent) -> None:
        if event.old or event.new is None:
            return
        for workload in self._cluster.daemon_sets():
            blueprint = self._simulator.templates.blueprint(workload)
            if workload.template and blueprint and runs_on(blueprint.pod, event.new):
                self._needs_daemon(self._cluster.group_for(workload), event.new.name)

    def _needs_daemon(self, group: Group, node: str) -> None:
        self._daemons.setdefault(group, daemonset.WorkList()).under_way[node] = None
        self._touch(group)

    def _applied(self, event: log.WorkloadApplied) -> None:
        workload = event.workload
        self._at_rest.clear()
        if workload.kind in HASH_LABELS:
            if event.is_rescaled:
                self._scale(deployment.rescale(self._cluster, workload))
            self._touched_deployments[workload.key] = None
            self._run_soon()
            return
        group = self._cluster.group_for(workload)
        self._touch(group)
        blueprint = self._simulator.templates.blueprint(workload) if workload.kind == "DaemonSet" else None
        if blueprint:
            self._daemons[group], unwanted = daemonset.begin(self._cluster, workload, group, blueprint.pod)
            self._carry_out(group, map(DeletePod, unwanted))

    def _run(self) -> None:
        while self._touched_groups or self._touched_deployments:
            groups = self._chooser.ordered(list(self._touched_groups))
            self._touched_groups = {}
            for group in groups:
                self._simulator.pause()
                self._sync(group)
            if not self._touched_groups:  # A Deployment reads the status that its ReplicaSets write.
                self._sync_deployments()
        self._is_due = False

    def _sync_deployments(self) -> None:
        keys = self._touched_deployments
        self._touched_deployments = {}
        for workload in filter(None, map(self._cluster.workload, keys)):
            if deployment.is_at_rest(self._cluster, workload):
                self._at_rest.add(workload.key)
            else:
                self._scale(deployment.reconcile(self._cluster, workload, self._clock.wall_time))

    def _scale(self, replica_sets: Iterator[Workload]) -> None:
        for replica_set in replica_sets:
            self._cluster.put_workload(replica_set)
            self._touch(self._cluster.group_for(replica_set))

    def _sync(self, group: Group) -> None:
        dependencies = self._simulator.dependencies
        if group.built_in:
            cause: Cause | None = dependencies.control_plane_away("kube-controller-manager")
        else:
            cause = dependencies.operator_away(group)
        if cause:
            self._retry_later(group)
        else:
            cause = self._carry_out(group, self._reconcile(group))
        if cause:
            self._held_back.add(group)
            self._api.log.append(log.HeldBack(self._clock.now, group, cause))
        elif group in self._held_back:
            self._held_back.remove(group)
            self._back_offs.pop(group, None)
            self._api.log.append(log.HeldBack(self._clock.now, group, None))

    def _retry_later(self, group: Group) -> None:
        if group not in self._retrying:
            self._retrying.add(group)
            times = self._back_offs.setdefault(group, back_off(self._clock.now))
            self._clock.retry(times, partial(self._retry, group))

    def _retry(self, group: Group) -> None:
        self._retrying.remove(group)
        self._touch(group)

    def _reconcile(self, group: Group) -> Writes:
        workload = self._cluster.controller(group)
        now = self._clock.wall_time
        if workload is None:
            yield Wait(Final(_why_nobody(group)))
        elif group.belongs_to_nodes:
            if group in self._daemons:
                yield from daemonset.reconcile(self._cluster, workload, self._daemons[group], now)
        elif workload.kind == "Pod":
            if workload.replicas and not group.pods and group not in self._disrupted:
                yield CreatePod(workload, workload.name)
        elif group.owner.behaviour is Behaviour.RECREATES:
            yield from statefulset.reconcile(workload, group, self._wanted_names(workload, group), now)
        elif workload.kind in ("Job", "CronJob") and (group.built_in or workload.applied):
            failures = self._failures.setdefault(group, job.Failures())
            yield from job.reconcile(workload, group, failures, self._clock.now)
        else:
            yield from replicaset.reconcile(self._cluster, workload, group, now, self._chooser)

    def _wanted_names(self, workload: Workload, group: Group) -> set[str]:
        known, names = self._ordinals.get(group, (None, set()))
        if known is not workload:
            names = statefulset.wanted_names(workload, group)
            self._ordinals[group] = workload, names
        return names

    def _carry_out(self, group: Group, writes: Writes) -> Cause | None:
        """Returns what holds the controller back."""
        cause = None
        for write in writes:
            if isinstance(write, DeletePod):
                self._api.delete(write.pod)
            elif isinstance(write, Wait):
                cause = write.cause
            elif refusal := self._create(group, write):
                self._retry_later(group)
                return refusal
        return cause

    def _create(self, group: Group, write: CreatePod) -> Cause | None:
        workload = write.workload
        blueprint = self._simulator.templates.blueprint(workload, write.name)
        if blueprint is None:
            return Refused("its template is not in the input")
        uid = self._cluster.new_uid()
        pod = renamed(blueprint.pod, write.name or f"{workload.name}-{uid}", uid)
        if write.node:
            pod = pinned(pod, write.node)
        elif pod.node:
            pod = _past_the_scheduler(pod)
        if write.index_failures:
            pod = replace(pod, annotations=replace(pod.annotations, index_failures=write.index_failures))
        if workload.failure and not self._simulator.cache.objects.knows(QUOTA):
            text = (
                f"Its controller cannot make pods today: {workload.failure}. Add resourcequotas to the input."
            )
            self._api.doubt(pod, text)
        refusal = blueprint.refusal or self._add_claims(workload, pod) or self._api.create(pod, blueprint)
        if write.node and not refusal:
            self._daemons[group].pods.setdefault(write.node, []).append(uid)
        return refusal

    def _add_claims(self, workload: Workload, pod: Pod) -> Cause | None:
        cluster = self._cluster
        for template in workload.claims:
            claim = replace(template, name=f"{template.name}-{pod.name}")
            if cluster.cache.objects.claim(pod.namespace, claim.name):
                continue
            for quota in cluster.objects(QUOTA, pod.namespace).values():
                if refusal := claim_refusal(quota, claim, cluster.objects(CLAIM, pod.namespace).values()):
                    return refusal
            self._api.put_object(CLAIM, (pod.namespace, claim.name), claim)
        return None
