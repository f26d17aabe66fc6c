"""`drain --apply` and `drain --undo`. All that a later run needs to know is on the pods and the nodes."""

import time
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial

from extender.cache.cluster import Cache
from extender.model.durations import duration_in_words
from extender.model.errors import ApiError
from extender.model.objects import Pod
from extender.model.words import counted, some
from extender.model.workloads import Workload, WorkloadKey, is_released, workload_of
from extender.operations.executor import DEADLINE, Executor, Stop, within
from extender.operations.lease import DrainLease
from extender.operations.live_cluster import LiveCluster
from extender.reports.drain import DrainResult, Lowest
from extender.reports.shapes import PodRef
from extender.simulator.actions.filters import is_unmanaged
from extender.simulator.actions.paced_drain import PacedDrain
from extender.simulator.actions.pacing import Decision, PodStep, next_steps, pods_to_drain
from extender.simulator.core.minimum import outage_if_evicted
from extender.simulator.play import playing
from extender.simulator.simulator import Simulator

_LOOKS_EVERY = 1.0
_SHORTEST_REST = 0.2
_TRIES = 3


def _key(pod: Pod) -> WorkloadKey:
    return pod.namespace, workload_of(pod)


def _replica_set(cache: Cache, pod: Pod) -> Workload | None:
    name = pod.annotations.released_from or pod.controller.partition("/")[2]
    return cache.objects.of("ReplicaSet").get((pod.namespace, name))


def _is_the_live_one(cache: Cache, replica_set: Workload) -> bool:
    """One that a rollout is emptying would delete a pod that came back, whatever still needs that pod."""
    others = cache.objects.of("ReplicaSet").values()
    siblings = [
        other
        for other in others
        if (other.namespace, other.owner) == (replica_set.namespace, replica_set.owner)
    ]
    return bool(replica_set.replicas) and replica_set.generation >= max(
        other.generation for other in siblings
    )


def _take_back(executor: Executor, cache: Cache, seen: Pod, result: DrainResult) -> None:
    for _ in range(_TRIES):
        try:
            pod = within(DEADLINE, partial(executor.api.get_pod, seen.namespace, seen.name, seen.uid))
            if pod is None or pod.deletion_timestamp or not is_released(pod):
                return
            replica_set = _replica_set(cache, pod)
            if replica_set is None or not _is_the_live_one(cache, replica_set):
                break
            executor.take_back(pod, replica_set)
        except (ApiError, Stop) as error:
            if isinstance(error, ApiError) and error.status == 409:
                continue
            executor.voice.warn(f"cannot give {seen} back to its ReplicaSet: {error}")
            break
        executor.record(pod, "DrainTakenBack", "Given back to its ReplicaSet, as the drain did not finish")
        result.taken_back.append(PodRef.of(pod))
        return
    result.still_released.append(PodRef.of(seen))


def _released_on(cache: Cache, nodes: Iterable[str]) -> list[Pod]:
    return [
        pod
        for name in nodes
        for pod in cache.on_node(name)
        if is_released(pod) and not pod.deletion_timestamp
    ]


def undo(executor: Executor, cache: Cache, nodes: list[str]) -> DrainResult:
    result = DrainResult(finished=True)
    for pod in _released_on(cache, nodes):
        _take_back(executor, cache, pod, result)
    for name in nodes:
        if cache.topology.nodes[name].cordoned_by_drain:
            executor.uncordon(name)
            result.uncordoned.append(name)
    return result


class _ReadyCounts:
    """From every event of the watch, so that no dip between two looks is missed."""

    def __init__(self, live: LiveCluster) -> None:
        self.now = Counter(_key(pod) for pod in live.cache.pods.values() if pod.healthy)
        self.before = self.now.copy()
        self.lowest = self.now.copy()
        live.on_pod_change = self._count

    def _count(self, old: Pod | None, new: Pod | None) -> None:
        if new and new.healthy:
            self.now[_key(new)] += 1
        if old and old.healthy:
            key = _key(old)
            self.now[key] -= 1
            self.lowest[key] = min(self.lowest[key], self.now[key])


class LiveDrain:
    def __init__(
        self,
        executor: Executor,
        live: LiveCluster,
        lease: DrainLease,
        simulator_of: Callable[[Cache], Simulator],
        action: PacedDrain,
        grace_period: int | None,
    ) -> None:
        self.result = DrainResult()
        self._executor = executor
        self._live = live
        self._cache = live.cache
        self._lease = lease
        self._simulator_of = simulator_of
        self._action = action
        self._grace_period = grace_period
        self._ready = _ReadyCounts(live)
        self._began = time.monotonic()
        self._advanced_at = self._began
        self._fewest_left = float("inf")
        self._released: dict[str, Pod] = {}  # Noted before the write, as its answer may never come.
        self._cordoned: set[str] = set()
        self._moved: dict[WorkloadKey, bool] = {}  # Whether each is to get its ready pods back.

    def _await_own_write(self, is_seen: Callable[[], bool]) -> None:
        """A step that was judged without it could take the same spare pod twice."""
        if not self._live.wait_until(is_seen, DEADLINE):
            raise Stop("the watch does not show what was just written")

    def _cordon(self) -> None:
        nodes = self._cache.topology.nodes
        for name in self._action.nodes:
            if name in nodes and not nodes[name].cordoned:
                self._cordoned.add(name)
                self._executor.cordon(name)
        self._await_own_write(
            lambda: all(nodes[name].cordoned for name in self._action.nodes if name in nodes)
        )
        self._executor.voice.say(f"Cordoned {some(self._action.nodes, 10)}")

    def _why_not_now(self) -> str:
        if self._lease.is_lost:
            raise Stop("another drain has taken over")
        if not self._lease.is_held:
            return "the lease cannot be renewed"
        stale = self._live.out_of_date()
        return f"the watch of {some(stale)} is down" if stale else ""

    def _release(self, pod: Pod) -> str:
        replica_set = _replica_set(self._cache, pod)
        if replica_set is None or not _is_the_live_one(self._cache, replica_set):
            return "a rollout has begun"
        self._released[pod.uid] = pod
        self._executor.release(pod, replica_set)
        self._await_own_write(lambda: self._live.pod(pod.uid) != pod)
        self._executor.record(
            pod, "DrainReleased", "Released from its ReplicaSet, so that its replacement starts first"
        )
        return ""

    def _evict(self, pod: Pod) -> str:
        if _key(pod) not in self._action.settings.allowed_outages:
            simulator = self._simulator_of(self._cache)
            if outage := outage_if_evicted(simulator.cluster, simulator.dependencies, pod):
                return outage
        self._executor.evict(pod, grace_period=self._grace_period)
        self.result.moved.append(PodRef.of(pod))

        def is_leaving() -> bool:
            now = self._live.pod(pod.uid)
            return now is None or bool(now.deletion_timestamp)

        self._await_own_write(is_leaving)
        self._executor.record(pod, "Drain", f"Evicted to empty {pod.node}")
        return ""

    def _take(self, decision: Decision) -> str:
        """Looks again first. Returns why the step was not taken, or nothing."""
        self._live.catch_up()
        pod = self._live.pod(decision.pod.uid)
        if pod is None or pod.deletion_timestamp:
            return "it is leaving already"
        if why := self._why_not_now():
            return why
        self._moved.setdefault(_key(pod), not is_unmanaged(pod) and not pod.controller.startswith("Job/"))
        try:
            return self._release(pod) if decision.step is PodStep.RELEASE else self._evict(pod)
        except ApiError as error:
            if error.certainly_not_applied or error.status == 500:  # A webhook that is away gives 500.
                return str(error)
            raise

    def _short_workloads(self, simulator: Simulator) -> list[str]:
        short = []
        for key, comes_back in self._moved.items():
            wanted = min(self._ready.before[key], simulator.cluster.replicas(key))
            if comes_back and self._ready.now[key] < wanted:
                short.append(f"{'/'.join(key)} has {self._ready.now[key]} of {wanted} pods ready")
        return short

    def _round(self) -> list[str]:
        """Takes the steps that are safe now. Returns what it waits for, which is nothing once it is done."""
        if why := self._why_not_now():
            return [why]
        simulator = self._simulator_of(self._cache)
        with playing(simulator) as play:
            pods = pods_to_drain(play, self._action.nodes, self._action.settings)
            decisions = next_steps(play, self._action.nodes, self._action.settings)
        short = self._short_workloads(simulator)
        if len(pods) + len(short) < self._fewest_left:
            self._fewest_left = len(pods) + len(short)
            self._advanced_at = time.monotonic()
        waits = [
            f"{decision.pod}: {decision.cause}" for decision in decisions if decision.step is PodStep.WAIT
        ]
        for decision in decisions:
            if decision.step is PodStep.WAIT:
                continue
            if why := self._take(decision):
                waits.insert(0, f"{decision.pod}: {why}")
            else:
                self._advanced_at = time.monotonic()
        return waits + short or [f"{pod} is still on {pod.node}" for pod in pods]

    def run(self, timeout: float, tell: Callable[[str], None]) -> None:
        self._cordon()
        while True:
            began = time.monotonic()
            self._live.catch_up()
            waits = self._round()
            if not waits:
                self.result.finished = True
                return
            if timeout and time.monotonic() > self._advanced_at + timeout:
                raise Stop(f"no step was safe for {duration_in_words(timeout)}: {'; '.join(waits[:5])}")
            tell(f"{counted(len(self.result.moved), 'pod')} moved. Waiting for {waits[0]}")
            time.sleep(max(_SHORTEST_REST, min(time.monotonic() - began, _LOOKS_EVERY)))
            self._live.catch_up(_LOOKS_EVERY)

    def clean_up(self) -> None:
        """Takes back each release that is under way, and fills in the result."""
        result = self.result
        self._live.catch_up()
        if not result.finished and not self._lease.is_lost:
            released = self._released | {
                pod.uid: pod for pod in _released_on(self._cache, self._action.nodes)
            }
            for pod in released.values():
                if self._live.pod(pod.uid):
                    _take_back(self._executor, self._cache, pod, result)
        nodes = self._cache.topology.nodes
        present = [name for name in self._action.nodes if name in nodes]
        result.cordoned = [name for name in present if nodes[name].cordoned or name in self._cordoned]
        result.seconds = round(time.monotonic() - self._began)
        ready = self._ready
        result.workloads = [
            Lowest(*key, ready.before[key], ready.lowest[key], ready.now[key]) for key in sorted(self._moved)
        ]
