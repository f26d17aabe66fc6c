"""Runs the controller of each group that a change has touched, and carries out what it writes."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from extender.model.admission import QUOTA
from extender.model.objects import Node, Pod
from extender.model.storage import CLAIM
from extender.model.workloads import HASH_LABELS, Workload, WorkloadKey
from extender.simulator import admission
from extender.simulator.causes import Cause, Final, OverQuota, Refused
from extender.simulator.controllers import daemonset, deployment, job, replicaset, statefulset
from extender.simulator.controllers.writes import Create, Delete, Put, Wait, Writes
from extender.simulator.groups import Group
from extender.simulator.owners import Behaviour
from extender.simulator.quota import claim_refusal
from extender.simulator.templates import renamed

if TYPE_CHECKING:
    from extender.simulator.run import Run


class Controllers:
    def __init__(self, run: "Run") -> None:
        self._run = run
        self._cluster = run.cluster
        self._groups: dict[Group, None] = {}
        self._deployments: dict[WorkloadKey, None] = {}
        self._daemons: dict[Group, daemonset.Progress] = {}
        self._ordinals: dict[Group, tuple[Workload, set[str]]] = {}
        self._over_quota: dict[str, dict[Group, None]] = {}

    def touch(self, group: Group) -> None:
        self._groups[group] = None
        if group.totals.key != group.key:
            self._deployments[group.totals.key] = None

    def quota_freed(self, namespace: str) -> None:
        waiting = self._waiting_for_quota(namespace)
        for group in waiting:
            self.touch(group)
        waiting.clear()

    def apply(self, workload: Workload, *, rescaled: bool) -> None:
        self._cluster.put_workload(workload)
        if workload.kind in HASH_LABELS:
            if rescaled:
                self._carry_out(None, deployment.rescale(self._cluster, workload))
            self._deployments[workload.key] = None
            return
        group = self._cluster.group_for(workload)
        self.touch(group)
        if workload.kind == "DaemonSet" and (blueprint := self._run.simulator.templates.blueprint(workload)):
            self._daemons[group], unwanted = daemonset.begin(self._cluster, workload, group, blueprint.pod)
            self._carry_out(group, map(Delete, unwanted))

    def daemons_wanted(self, group: Group) -> int:
        return self._daemons[group].wanted

    def needs_daemon(self, group: Group, node: str) -> None:
        self._daemons.setdefault(group, daemonset.Progress()).under_way[node] = None
        self.touch(group)

    def node_added(self, node: Node) -> None:
        for each in self._cluster.daemon_sets():
            blueprint = self._run.simulator.templates.blueprint(each)
            if each.template and blueprint and daemonset.runs_on(blueprint.pod, node):
                self.needs_daemon(self._cluster.group_for(each), node.name)

    def step(self) -> bool:
        if not (self._groups or self._deployments):
            return False
        groups, self._groups = self._groups, {}
        for group in self._run.chooser.ordered(list(groups)):
            self._run.trace.held_back.pop(group, None)
            self._carry_out(group, self._reconcile(group))
        if not self._groups:  # A Deployment reads the status that its ReplicaSets write.
            keys, self._deployments = self._deployments, {}
            for workload in filter(None, map(self._cluster.workload, keys)):
                self._carry_out(None, deployment.reconcile(self._cluster, workload))
        return True

    def _reconcile(self, group: Group) -> Writes:
        run, workload = self._run, self._cluster.controller(group)
        if workload is None:
            yield Wait(Final(_why_nobody(group)))
        elif group.belongs_to_nodes:
            if group in self._daemons:
                yield from daemonset.reconcile(self._cluster, workload, self._daemons[group])
        elif workload.kind == "Pod":
            if not group.pods and not run.trace.disruptions[group] and workload.replicas:
                yield Create(workload, workload.name)
        elif group.owner.behaviour is Behaviour.RECREATES:
            yield from statefulset.reconcile(workload, group, self._wanted_names(workload, group))
        elif workload.kind in ("Job", "CronJob") and (group.built_in or workload.applied):
            yield from job.reconcile(workload, group, run.trace.disruptions[group])
        else:
            yield from replicaset.reconcile(workload, group, run.now, run.chooser)

    def _wanted_names(self, workload: Workload, group: Group) -> set[str]:
        if group not in self._ordinals or self._ordinals[group][0] is not workload:
            self._ordinals[group] = workload, statefulset.wanted_names(workload, group)
        return self._ordinals[group][1]

    def _carry_out(self, group: Group | None, writes: Writes) -> None:
        run = self._run
        for write in writes:
            match write:
                case Delete(pod):
                    run.delete(pod)
                case Put(workload):
                    self._cluster.put_workload(workload)
                    self.touch(self._cluster.group_for(workload))
                case Wait(cause) if group:
                    run.trace.held_back[group] = cause
                case Create() if group and (refusal := self._create(group, write)):
                    run.trace.held_back[group] = refusal
                    run.trace.anything_waited = True
                    if isinstance(refusal, OverQuota):
                        self._waiting_for_quota(group.key[0])[group] = None
                    return

    def _waiting_for_quota(self, namespace: str) -> dict[Group, None]:
        if namespace not in self._over_quota:
            self._over_quota[namespace] = dict.fromkeys(self._run.simulator.short_of_pods(namespace))
        return self._over_quota[namespace]

    def _create(self, group: Group, write: Create) -> Cause | None:
        run, workload = self._run, write.workload
        blueprint = run.simulator.templates.blueprint(workload, write.name)
        if blueprint is None:
            return Refused("its template is not in the input")
        uid = run.new_uid()
        pod = renamed(blueprint.pod, write.name or f"{workload.name}-{uid}", uid)
        if write.node:
            pod = daemonset.pinned(pod, write.node)
        if blueprint.doubt:
            run.doubt(pod, f"{blueprint.doubt[0].upper()}{blueprint.doubt[1:]}.")
        if workload.failure and not self._cluster.cache.objects.knows(QUOTA):
            run.doubt(
                pod,
                f"Its controller cannot make pods today: {workload.failure}. "
                "Add resourcequotas to the input.",
            )
        refusal = (
            blueprint.refusal or self._add_claims(workload, pod) or admission.refusal(self._cluster, pod)
        )
        if refusal:
            return refusal
        if write.node:
            self._daemons[group].pods.setdefault(write.node, []).append(uid)
        run.create(pod, crashes=blueprint.crashes)
        return None

    def _add_claims(self, workload: Workload, pod: Pod) -> Cause | None:
        cluster = self._cluster
        for template in workload.claims:
            claim = replace(template, name=f"{template.name}-{pod.name}")
            if cluster.cache.objects.claim(pod.namespace, claim.name):
                continue
            for quota in cluster.objects(QUOTA, pod.namespace).values():
                if refusal := claim_refusal(quota, claim, cluster.objects(CLAIM, pod.namespace).values()):
                    return refusal
            cluster.put_object(CLAIM, (pod.namespace, claim.name), claim)
        return None


def _why_nobody(group: Group) -> str:
    if group.kind == "Pod":
        return "no controller makes another"
    if group.built_in:
        return f"its {group.key[1]} does not exist any more"
    return f"a {group.kind} never makes another"
