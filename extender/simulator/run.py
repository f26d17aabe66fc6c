"""One play: steps the controllers, the scheduler and the kubelets until nothing changes."""

from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from msgspec.structs import replace

from extender.model.needs import Toleration
from extender.model.objects import Node, Pod
from extender.model.storage import CLAIM
from extender.model.workloads import WorkloadKey
from extender.simulator.autoscaler import Autoscaler
from extender.simulator.chooser import Chooser
from extender.simulator.controllers.daemonset import node_of, pinned
from extender.simulator.controllers.manager import Controllers
from extender.simulator.groups import Covered, Group, Totals
from extender.simulator.kubelet import Kubelets
from extender.simulator.owners import Behaviour
from extender.simulator.scheduler import Scheduler
from extender.simulator.trace import Course, Displaced, Trace

if TYPE_CHECKING:
    from extender.simulator.simulator import Backlog, Simulator

_NEW = "new-"  # What the UID of every pod that a run makes begins with.
_DELETED = "9999-01-01T00:00:00Z"
_SECONDS_PER_START = 2
Step = Callable[[], bool]


def _nothing() -> bool:
    return False


def _past_the_scheduler(pod: Pod, node: str) -> Pod:
    """Only what the kubelet checks can keep it off its node."""
    tolerations = (*pod.constraints.tolerations, Toleration(operator="Exists", effect="NoSchedule"))
    return pinned(replace(pod, constraints=replace(pod.constraints, tolerations=tolerations)), node)


class Run:
    """It must be made, and used, inside a fork of the cluster."""

    def __init__(self, simulator: "Simulator", seed: int, backlog: "Backlog") -> None:
        self.simulator = simulator
        self.cluster = simulator.cluster
        self.chooser = Chooser(seed)
        self.trace = Trace()
        self.healthier: dict[Covered, None] = {}  # Whose budgets may allow more than when this was cleared.
        self.controllers = Controllers(self)
        self.scheduler = Scheduler(self, backlog)
        self.kubelets = Kubelets(self)
        self.autoscaler = Autoscaler(self)
        self._elapsed = 0
        self._last_serial = simulator.pods_kept
        # Most pods take longer to start than to stop, and to stop than to be scheduled.
        self._stops_at_once = self.chooser.sometimes(0.3)
        self._starts_at_once = self.chooser.sometimes(0.3)
        simulator.placer.offset = seed * 7919  # Each play of a large cluster samples other nodes.

    @property
    def now(self) -> int:
        return self.cluster.now + 60 + self._elapsed

    def tick(self) -> int:
        self._elapsed += _SECONDS_PER_START
        return self.now

    def new_uid(self) -> str:
        self._last_serial += 1
        return f"{_NEW}{self._last_serial}"

    def keep(self) -> None:
        """Later runs begin from where this one has ended, so they need other UIDs."""
        self.simulator.pods_kept = self._last_serial

    @contextmanager
    def branch(self) -> Iterator["Run"]:
        """Another run from here, which is taken back."""
        kept = self.simulator.pods_kept
        self.keep()
        with self.simulator.run(self.chooser.seed) as run:
            run.trace.not_starting = dict(self.trace.not_starting)
            yield run
        self.simulator.pods_kept = kept

    @staticmethod
    def is_new(pod: Pod) -> bool:
        return pod.uid.startswith(_NEW)

    def settle(self, action: Step = _nothing, when_idle: Step = _nothing) -> None:
        """`action` has its turn when pods have gone, and `when_idle` when nothing else can happen."""
        steps = [self.controllers.step, self.scheduler.step, self.kubelets.stop, action, self.kubelets.start]
        if self._starts_at_once:
            steps.insert(2, steps.pop())
        if self._stops_at_once:
            steps.remove(self.kubelets.stop)
            steps.insert(1, self.kubelets.stop)
        steps += [self.kubelets.end_grace_periods, self.autoscaler.step, when_idle]
        while any(step() for step in steps):
            self.simulator.pause()

    def begin_again(self, edited: Container[WorkloadKey]) -> None:
        """What has happened so far was preparation. A workload that it only helped is measured by today."""
        old = self.trace
        self.trace = Trace(not_starting=old.not_starting, held_back=old.held_back, explains=old.explains)
        for key, course in old.courses.items():
            if key not in edited and course.totals.ready > course.ready_before:
                own = self.course(course.totals)
                own.ready_before, own.placed_before = course.ready_before, course.placed_before
                own.last_node = course.last_node

    def course(self, totals: Totals) -> Course:
        """To be asked for before the workload is changed."""
        if totals.key not in self.trace.courses:
            self.trace.courses[totals.key] = Course(totals, totals.ready, totals.placed, totals.ready)
        return self.trace.courses[totals.key]

    def doubt(self, pod: Pod, text: str) -> None:
        group = self.cluster.group_of(pod)
        self.course(group.totals).doubts[text] = None

    def put(self, pod: Pod) -> Group:
        group = self.cluster.group_of(pod)
        course = self.course(group.totals)
        before = group.totals.ready
        self.cluster.put_pod(pod)
        self._changed(group, course, pod, group.totals.ready - before)
        return group

    def _changed(self, group: Group, course: Course, pod: Pod, ready_change: int) -> None:
        self.controllers.touch(group)
        if ready_change >= 0:
            self.healthier.update(dict.fromkeys(self.cluster.namespace(pod.namespace).covering(pod)))
        if ready_change and not group.belongs_to_nodes:
            course.ready_lowest = min(course.ready_lowest, group.totals.ready)
            self.trace.ready_change += ready_change
            self.trace.lowest_ready_change = min(self.trace.lowest_ready_change, self.trace.ready_change)

    def create(self, pod: Pod, *, crashes: bool = False) -> None:
        node = pod.node  # A template that names a node passes the scheduler by.
        pod = replace(pod, node="", gates=(), created=self.now)
        course = self.course(self.put(pod).totals)
        if crashes:
            self.kubelets.crashing.add(pod.uid)
        namesakes = [each for each in course.unreplaced if each.pod.name == pod.name]
        if origins := namesakes or course.unreplaced[:1]:
            course.unreplaced.remove(origins[0])
            origins[0].successor = pod.uid
            self.trace.displaced[pod.uid] = origins[0]
        if node:
            pod = _past_the_scheduler(pod, node)
            self.put(pod)
        self.scheduler.add(pod)

    def bind(self, pod: Pod, node: str) -> None:
        pod = replace(pod, node=node, nominated="")
        self.course(self.put(pod).totals).last_node = node
        if (cost := self.simulator.deletion_cost(pod)) is not None:
            self.put(
                replace(pod, annotations=replace(pod.annotations, deletion_cost=cost, cost_is_ours=True))
            )
        self.kubelets.starting.append(pod.uid)
        self.scheduler.tell(lambda waitlist: waitlist.after_arrival(pod), node)

    def displace(self, pod: Pod) -> Displaced:
        """The pod has to leave its node."""
        if pod.uid not in self.trace.displaced:
            displaced = self.trace.displaced[pod.uid] = Displaced(pod)
            self.course(self.cluster.group_of(pod).totals).displaced.append(displaced)
        return self.trace.displaced[pod.uid]

    def _vacate(self, pod: Pod) -> None:
        """The next pod that its workload makes is the successor."""
        if displaced := self.trace.displaced.get(pod.uid):
            displaced.successor = ""
            displaced.stuck = None
            self.course(self.cluster.group_of(pod).totals).unreplaced.append(displaced)

    def delete(self, pod: Pod) -> None:
        if pod.deletion_timestamp:
            return
        self._vacate(pod)
        if not pod.node:
            self.remove(replace(pod, deletion_timestamp=_DELETED))
            return
        self.put(replace(pod, deletion_timestamp=_DELETED))
        self.kubelets.stopping.append(pod.uid)
        self.scheduler.tell(lambda waitlist: waitlist.after_terminating(pod), pod.node)

    def disrupt(self, pod: Pod) -> None:
        """An eviction, a preemption or the loss of its node ends the pod."""
        group = self.cluster.group_of(pod)
        if not pod.deletion_timestamp and not group.belongs_to_nodes:
            self.displace(pod)
            self.course(group.totals).evictions += 1
            self.trace.disruptions[group] += 1
            if doubt := self.simulator.doubt_about_owner(group, pod):
                self.doubt(pod, doubt)
        self.delete(pod)

    def preempt(self, victim: Pod, preemptor: Pod) -> None:
        group = self.cluster.group_of(victim)
        if not victim.deletion_timestamp:
            self.trace.preempted.append(victim)
            self.trace.anything_waited = True
            self.disrupt(victim)
            if not group.belongs_to_nodes:
                origin = self.trace.displaced.get(preemptor.uid)
                self.trace.displaced[victim.uid].preempted_by = origin.pod if origin else preemptor
        self.remove(self.cluster.cache.pods[victim.uid])
        if group.owner.behaviour is Behaviour.NODE and group.kind == "DaemonSet":
            self.controllers.needs_daemon(group, node_of(victim))

    def remove(self, pod: Pod) -> None:
        cluster = self.cluster
        group = cluster.group_of(pod)
        course = self.course(group.totals)
        before = group.totals.ready
        cluster.remove_pod(pod)
        self._changed(group, course, pod, group.totals.ready - before)
        for claim in pod.needs.ephemeral:
            cluster.put_object(CLAIM, (pod.namespace, f"{pod.name}-{claim.name}"), None)
        self.kubelets.gone(pod)
        self.quota_freed(pod.namespace)
        node = cluster.nodes.get(pod.node)
        if node:
            self.simulator.placer.room_opened(node)
        self.scheduler.tell(lambda waitlist: waitlist.after_departure(pod, node), pod.node)

    def quota_freed(self, namespace: str) -> None:
        if self.cluster.namespace(namespace).usages:
            self.controllers.quota_freed(namespace)

    def put_nodes(self, nodes: list[Node]) -> None:
        """Changes nodes that exist."""
        for node in nodes:
            self.cluster.put_node(node)
        self.scheduler.tell(lambda waitlist: waitlist.after_node_change(added=False), "")

    def add_node(self, node: Node) -> None:
        self.cluster.put_node(node)
        self.controllers.node_added(node)
        self.scheduler.tell(lambda waitlist: waitlist.after_node_change(added=True), node.name)

    def delete_nodes(self, names: list[str]) -> None:
        """Their pods go with them."""
        for name in names:
            for pod in sorted(self.cluster.cache.on_node(name), key=str):
                self.disrupt(pod)
                self.remove(self.cluster.cache.pods[pod.uid])
            self.cluster.remove_node(name)
        self.scheduler.tell(lambda waitlist: waitlist.after_node_change(added=False), "")
