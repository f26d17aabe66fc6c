"""How fast one workload may be moved: never more harshly than its own rollout would move it."""

from extender.model.objects import Pod
from extender.model.workloads import Workload, WorkloadKey, is_released, rollout_allowances
from extender.simulator.core.cluster import Cluster
from extender.simulator.core.owners import Behaviour
from extender.simulator.core.revisions import is_available
from extender.simulator.core.timing import DEFAULT_STARTUP
from extender.simulator.mover.goal import Goal
from extender.simulator.mover.protections import is_pinned
from extender.simulator.simulator import Simulator

_PATIENCE = 300  # Seconds beyond twice its start-up, for which someone else's new pod is on its way.


def is_serving(cluster: Cluster, pod: Pod) -> bool:
    """A pod on a lost node goes on saying that it is ready."""
    node = cluster.nodes.get(pod.node)
    return pod.healthy and node is not None and not node.is_down


def counts_as_available(cluster: Cluster, goal: Goal, pod: Pod, now: int) -> bool:
    if not is_serving(cluster, pod) or goal.claims.evicts(pod):
        return False
    workload = cluster.workload(cluster.group_of(pod).totals.key)
    return workload is None or is_available(workload, pod, now)


def _is_yet_to_be_replaced(cluster: Cluster, terminating: Pod) -> bool:
    group = cluster.group_of(terminating)
    if group.owner.behaviour is not Behaviour.REPLACES or group.is_job:
        return group.comes_back_by_name
    controller = cluster.controller(group)
    if controller is None or controller.failure:
        return False
    return group.active < (controller.replicas or 0)


def _allowances(workload: Workload | None) -> tuple[int, int]:
    """How many pods may be added, and how many may be away."""
    if workload is None or workload.strategy.type != "RollingUpdate":
        return 0, 1
    if workload.kind == "Deployment":
        return rollout_allowances(workload)
    if workload.kind == "StatefulSet" and workload.strategy.states_unavailable:
        _, unavailable = rollout_allowances(workload)
        return 0, unavailable
    return 0, 1


class Pace:
    """One workload at one moment."""

    def __init__(self, simulator: Simulator, goal: Goal, key: WorkloadKey, now: int) -> None:
        cluster = simulator.cluster
        self._simulator = simulator
        self._goal = goal
        self._now = now
        self.key = key
        self.workload = cluster.workload_or_implied(key)
        self.replicas = cluster.replicas(key)
        self.max_surge, self.max_unavailable = _allowances(self.workload)
        pods = cluster.pods_of(key)
        active = [pod for pod in pods if not pod.deletion_timestamp]
        self.available = {pod.uid: pod for pod in active if counts_as_available(cluster, goal, pod, now)}
        self.released = [pod for pod in active if is_released(pod)]
        self.owned = len(active) - len(self.released)
        self.proof = [pod for pod in self.available.values() if self._is_replacement(pod)]
        self.on_its_way = [pod for pod in pods if self._is_on_its_way(pod)]
        # Steps that some mover has claimed, and that the cache does not show yet.
        self._evictions = {pod.uid for pod in active if goal.claims.evicts(pod)}
        self._releases = {pod.uid for pod in active if goal.claims.releases(pod) and not is_released(pod)}

    def _is_replacement(self, pod: Pod) -> bool:
        goal = self._goal
        return pod.created >= max(goal.since, goal.proven_from) and pod.node not in goal.nodes

    def _given_up_at(self, pod: Pod) -> int:
        startup = max(self._simulator.startup_of(self.key) or DEFAULT_STARTUP, pod.needs.lifetime.probe_delay)
        return pod.created + 2 * startup + _PATIENCE

    def _is_on_its_way(self, pod: Pod) -> bool:
        """Whether the pod, or its successor, should become available with no step of ours."""
        cluster = self._simulator.cluster
        if pod.deletion_timestamp:
            return _is_yet_to_be_replaced(cluster, pod) and not is_pinned(cluster, pod)
        if pod.uid in self.available or is_released(pod) or self._goal.claims.evicts(pod):
            return False
        if is_serving(cluster, pod):
            return True
        if pod.node in self._goal.nodes or (not pod.node and is_pinned(cluster, pod)):
            return False
        if pod.node in cluster.cache.topology.down:
            return False
        if pod.created >= self._goal.since:
            return True
        return self._now < self._given_up_at(pod) and not pod.unschedulable

    @property
    def due(self) -> list[int]:
        """The times at which a pod becomes available, or is no longer waited for."""
        min_ready_seconds = self.workload.min_ready_seconds if self.workload else 0
        times = []
        for pod in self.on_its_way:
            if pod.healthy:
                times.append(pod.ready_since + min_ready_seconds)
            elif pod.created < self._goal.since:
                times.append(self._given_up_at(pod))
        return [time for time in times if time > self._now]

    def left_without(self, pod: Pod) -> int:
        if pod.uid in self.available:
            return len(self.available) - 1
        return len(self.available)

    def is_busy(self, but_for: str = "") -> bool:
        """Whether an earlier step, ours or another mover's, has yet to run its course."""
        if self.on_its_way or (self._evictions | self._releases) - {but_for}:
            return True
        awaits_a_new_pod = bool(self.released) or self.key in self._goal.moved
        wanted = min(self.replicas, self._goal.moved.get(self.key, self.replicas))
        return awaits_a_new_pod and self.owned < wanted

    def may_surge(self, pod: Pod) -> bool:
        """Until a replacement has become available, one pod moves alone."""
        if len(self.released) + len(self._releases - {pod.uid}) >= self.max_surge:
            return False
        return bool(self.proof) or not self.is_busy(pod.uid)

    def may_dip(self, pod: Pod) -> bool:
        """Whether the rollout's maxUnavailable has room for this pod."""
        return bool(self.proof) and self.left_without(pod) >= self.replicas - self.max_unavailable

    def is_replaced(self, released: Pod) -> bool:
        """Whether the workload is as well off without the pod as it was when that was released."""
        left = self.left_without(released)
        if left >= self.replicas:
            return True
        release = released.annotations.release
        return release is not None and left >= release.available and not self.is_busy(released.uid)

    @property
    def available_before(self) -> int:
        """Without the replacements of pods that are still released."""
        releases = filter(None, (pod.annotations.release for pod in self.released))
        return min((release.available for release in releases), default=len(self.available))
