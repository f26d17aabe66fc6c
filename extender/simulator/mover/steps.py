"""The one function that decides every step. It keeps nothing, so a restart is no special case.

A step needs evidence that it is safe. Without that, the pod waits, with the reason.
"""

from extender.model.objects import Pod, Release
from extender.model.workloads import WorkloadKey, is_released, key_of_workload
from extender.simulator.core.causes import Cause, Doubted, GoesLast, NotYet, Unproven, Unschedulable
from extender.simulator.core.minimum import services_left_empty
from extender.simulator.core.node_templates import pool_of
from extender.simulator.mover.failures import failure_of
from extender.simulator.mover.goal import Decision, Goal, Step, Steps
from extender.simulator.mover.lookahead import Landing, try_eviction, try_surge
from extender.simulator.mover.pace import Pace, counts_as_available, is_serving
from extender.simulator.mover.protections import is_pinned, is_unmanaged, needs_outage, protection
from extender.simulator.mover.surge import is_rolling_out, may_be_given_back, why_no_surge
from extender.simulator.play import Play


def next_steps(play: Play, goal: Goal, now: int) -> Steps:
    """A decision for each pod of the goal that is not leaving yet. The cluster is left as it was."""
    with play.branch() as branch:
        return _Round(branch, goal, now).steps()


def steps_back(play: Play, goal: Goal, now: int) -> list[Decision]:
    """For a goal that is given up: a decision for each of its released pods."""
    decisions = []
    for pod in play.cluster.cache.known(goal.pods):
        if not is_released(pod) or pod.deletion_timestamp or goal.claims.evicts(pod):
            continue
        if may_be_given_back(play.cluster, Pace(play.simulator, goal, key_of_workload(pod), now), pod):
            decisions.append(Decision(pod, Step.GIVE_BACK))
        else:
            decisions.append(_wait(pod, NotYet("its ReplicaSet would delete it, and it is still needed")))
    return decisions


def carry_out(play: Play, decision: Decision) -> None:
    if decision.step is Step.RELEASE:
        play.api.release(decision.pod, Release("", play.clock.wall_time, decision.available))
    elif decision.step is Step.EVICT:
        play.api.delete(decision.pod, is_disruption=True)
    elif decision.step is Step.GIVE_BACK:
        play.api.give_back(decision.pod)


def _wait(pod: Pod, cause: Cause) -> Decision:
    return Decision(pod, Step.WAIT, cause)


def _needs_a_partner(decision: Decision) -> bool:
    """Such a pod may have no place until its partner has moved."""
    has_partner = any(term.required and not term.anti for term in decision.pod.terms)
    return has_partner and isinstance(decision.cause, Unschedulable)


class _Round:
    """Each step is carried out on a branch, so the next pod is judged with its effect."""

    def __init__(self, play: Play, goal: Goal, now: int) -> None:
        self._play = play
        self._cluster = play.cluster
        self._simulator = play.simulator
        self._goal = goal
        self._now = now
        self._paces: dict[WorkloadKey, Pace] = {}
        self._decisions: dict[str, Decision] = {}
        pods = [pod for pod in play.cluster.cache.known(goal.pods) if not pod.deletion_timestamp]
        self._needed = {key_of_workload(pod) for pod in pods if self._is_needed(pod)}
        self._pods = sorted(pods, key=self._turn)
        self._begun = {*goal.moved, *(key_of_workload(pod) for pod in pods if is_released(pod))}
        self._under_way = {key for key in self._begun if self._pace(key).is_busy()}
        concerned = self._begun | set(map(key_of_workload, pods))
        self._proven_pools = {self._pool(pod.node) for key in concerned for pod in self._pace(key).proof}
        self._may_go_unproven = False
        self._may_go_last = False

    def _is_needed(self, pod: Pod) -> bool:
        dependencies = self._simulator.dependencies
        totals = self._cluster.group_of(pod).totals
        return pod.healthy and dependencies.is_needed(totals, dependencies.services_of(pod))

    def _turn(self, pod: Pod) -> tuple[bool, bool, bool]:
        return (
            key_of_workload(pod) not in self._needed,
            not self._goal.claims.evicts(pod),
            not is_released(pod),
        )

    def _pace(self, key: WorkloadKey) -> Pace:
        if key not in self._paces:
            self._paces[key] = Pace(self._simulator, self._goal, key, self._now)
        return self._paces[key]

    def _pool(self, node: str) -> str | None:
        """None for a pod that has no node yet."""
        return pool_of(self._cluster.nodes[node]) if node in self._cluster.nodes else None

    def steps(self) -> Steps:
        for key in sorted(self._begun):
            if failure := failure_of(self._cluster, self._pace(key), self._goal.since):
                return Steps(steps_back(self._play, self._goal, self._now), failure)
        short = tuple(filter(None, map(self._shortfall, self._goal.moved)))
        due = min((time for pace in self._paces.values() for time in pace.due), default=None)
        self._decide_each(self._pods)
        # No surge could prove the pool, so one pod must go first.
        self._may_go_unproven = True
        if not self._under_way:
            self._decide_each(self._waiting_for(Unproven))
        others = [each for each in self._decisions.values() if not isinstance(each.cause, GoesLast)]
        self._may_go_last = all(map(_needs_a_partner, others)) and not short
        if self._may_go_last and not self._under_way:
            self._decide_each(self._waiting_for(GoesLast))
        return Steps(list(self._decisions.values()), short=short, due=due)

    def _shortfall(self, key: WorkloadKey) -> str:
        pace = self._pace(key)
        wanted = min(self._goal.moved[key], pace.replicas)
        if len(pace.available) >= wanted:
            return ""
        return f"{'/'.join(key)} has {len(pace.available)} of {wanted} pods available"

    def _waiting_for(self, kind: type[Cause]) -> list[Pod]:
        return [each.pod for each in self._decisions.values() if isinstance(each.cause, kind)]

    def _decide_each(self, pods: list[Pod]) -> None:
        for pod in pods:
            decision = self._decide(pod)
            self._decisions.pop(pod.uid, None)
            self._decisions[pod.uid] = decision
            if decision.step is not Step.WAIT:
                self._take(decision)

    def _take(self, decision: Decision) -> None:
        key = key_of_workload(decision.pod)
        carry_out(self._play, decision)
        if self._goal.looks_ahead:
            self._play.clock.sleep(0)  # Its replacement takes its room before the next pod is judged.
        self._goal = self._goal.after(decision)
        self._paces.pop(key)
        if key in self._goal.moved and self._pace(key).is_busy():
            self._under_way.add(key)

    def _decide(self, pod: Pod) -> Decision:
        pace = self._pace(key_of_workload(pod))
        if is_released(pod) and not pace.replicas and may_be_given_back(self._cluster, pace, pod):
            return Decision(pod, Step.GIVE_BACK)  # At zero, a budget would refuse its eviction for good.
        if cause := protection(self._cluster, self._goal, pod, self._now):
            return _wait(pod, cause)
        if is_released(pod):
            return self._decide_released(pace, pod)
        if cause := self._dependency_on_its_way(pace) or self._controller_at_work(pace):
            return _wait(pod, cause)
        group = self._cluster.group_of(pod)
        if is_unmanaged(pod):
            return self._evict_last(pod, Decision(pod, Step.EVICT))
        if group.is_job or group.belongs_to_nodes or not is_serving(self._cluster, pod):
            return self._decide_without_pace(pace, pod)
        return self._decide_at_pace(pace, pod)

    def _dependency_on_its_way(self, pace: Pace) -> Cause | None:
        """What other pods need in order to start is ready on another node first."""
        if pace.key in self._needed:
            return None
        for key in sorted(self._needed & self._under_way):
            if all(pod.node in self._goal.nodes for pod in self._pace(key).available.values()):
                return NotYet(f"{'/'.join(key)}, which other pods need, is not ready on another node")
        return None

    def _controller_at_work(self, pace: Pace) -> Cause | None:
        """A controller that is about to delete pods would spend the same spare pod as we."""
        workload = self._cluster.workload(pace.key)
        if workload is None or workload.kind not in ("Deployment", "StatefulSet", "ReplicaSet"):
            return None
        if workload.kind == "Deployment" and is_rolling_out(self._cluster, workload):
            is_stuck = workload.paused or (len(pace.available) < pace.owned and not pace.on_its_way)
            return None if is_stuck else NotYet("it is in the middle of a rollout")
        if pace.owned > pace.replicas:
            return NotYet("it is being scaled down")
        return None

    def _decide_released(self, pace: Pace, pod: Pod) -> Decision:
        if is_serving(self._cluster, pod):
            may_dip = pace.may_dip(pod) and not self._below_minimum(pace, pod)
            if not (pace.is_replaced(pod) or may_dip) or self._service_left_empty(pod):
                return _wait(pod, NotYet("its replacement is not available yet"))
        if cause := self._play.api.eviction_refusal(pod) or self._try_eviction(pod).obstacle:
            return _wait(pod, cause)
        return Decision(pod, Step.EVICT, available=pace.available_before)

    def _decide_without_pace(self, pace: Pace, pod: Pod) -> Decision:
        """For a pod that no rollout would count."""
        landing = self._try_eviction(pod)
        if isinstance(landing.obstacle, Unschedulable) and is_pinned(self._cluster, pod):
            return self._with_outage(pace, Decision(pod, Step.EVICT, stays_down=True), _pinned(pod))
        return self._evict(landing, Decision(pod, Step.EVICT))

    def _decide_at_pace(self, pace: Pace, pod: Pod) -> Decision:
        is_busy = pace.is_busy(pod.uid)
        if is_busy and not (pace.may_dip(pod) or pace.may_surge(pod)):
            return _wait(pod, self._why_busy(pace))
        no_surge = why_no_surge(self._simulator, pace, pod) or self._try_surge(pod)
        if isinstance(no_surge, Doubted):
            return _wait(pod, no_surge)
        is_own_pace = no_surge is None or not pace.max_surge
        eviction = Decision(pod, Step.EVICT, no_surge, len(pace.available))
        if is_own_pace and pace.may_dip(pod) and not self._outage(pace, pod):
            decision = self._evict(self._try_eviction(pod), eviction)
            if decision.step is Step.EVICT:
                return decision
        if no_surge is None and pace.may_surge(pod):
            return Decision(pod, Step.RELEASE, available=max(1, pace.available_before))
        if is_busy or any(other.uid in self._goal.pods for other in pace.released):
            return _wait(pod, self._why_busy(pace))
        return self._decide_one_at_a_time(pace, eviction)

    def _decide_one_at_a_time(self, pace: Pace, eviction: Decision) -> Decision:
        pod = eviction.pod
        landing = self._try_eviction(pod)
        if isinstance(landing.obstacle, Unschedulable) and is_pinned(self._cluster, pod):
            return self._with_outage(pace, eviction._replace(stays_down=True), _pinned(pod))
        if landing.obstacle:
            return _wait(pod, self._play.api.eviction_refusal(pod) or landing.obstacle)
        outage = self._outage(pace, pod)
        if not outage and pace.left_without(pod) < pace.replicas - 1:
            outage = f"only {len(pace.available)} of its {pace.replicas} pods are available"
        if not outage:
            return self._evict(landing, eviction)
        why = eviction.cause or "its maxSurge is used up"
        return self._with_outage(pace, eviction, f"{outage}, and its replacement cannot start first: {why}")

    def _why_busy(self, pace: Pace) -> Cause:
        if pace.on_its_way:
            return NotYet(f"{pace.on_its_way[0].name} is not available yet")
        return NotYet("another of its workload's pods is being moved")

    def _with_outage(self, pace: Pace, eviction: Decision, why: str) -> Decision:
        if not self._goal.consent.accepts_outage_of(pace.key):
            return _wait(eviction.pod, needs_outage(eviction.pod, why))
        return self._evict_last(eviction.pod, eviction)

    def _evict_last(self, pod: Pod, eviction: Decision) -> Decision:
        """An outage is only worth having once everything else has moved."""
        if not self._may_go_last or self._under_way:
            return _wait(pod, GoesLast())
        if cause := self._play.api.eviction_refusal(pod):
            return _wait(pod, cause)
        if is_unmanaged(pod) and (obstacle := self._try_eviction(pod).obstacle):
            return _wait(pod, obstacle)
        return eviction

    def _evict(self, landing: Landing, eviction: Decision) -> Decision:
        pod = eviction.pod
        if cause := self._play.api.eviction_refusal(pod) or landing.obstacle or self._unproven(landing):
            return _wait(pod, cause)
        return eviction

    def _unproven(self, landing: Landing) -> Cause | None:
        """No pod is given up for a pool until a replacement has become available there, if one can try it."""
        pool = self._pool(landing.node)
        if pool in self._proven_pools:
            return None
        if not self._proven_pools:
            return None if self._may_go_unproven and not self._under_way else Unproven()
        trying = {self._pool(pod.node) for key in self._under_way for pod in self._pace(key).on_its_way}
        return Unproven() if landing.node and trying & {pool, None} else None

    def _try_eviction(self, pod: Pod) -> Landing:
        return try_eviction(self._play, pod, self._goal.nodes) if self._goal.looks_ahead else Landing()

    def _try_surge(self, pod: Pod) -> Cause | None:
        if self._goal.no_surge:
            return NotYet(self._goal.no_surge)
        return try_surge(self._play, pod, self._goal.nodes) if self._goal.looks_ahead else None

    def _below_minimum(self, pace: Pace, pod: Pod) -> str:
        minimum = self._simulator.minimum(pod)
        left = pace.left_without(pod)
        if minimum.problem:
            return minimum.problem
        if left < minimum.ready:
            return f"it would leave {left} ready, below the minimum of {minimum.ready}"
        return ""

    def _service_left_empty(self, pod: Pod) -> str:
        if self._simulator.minimum(pod).accepts_dip:
            return ""

        def counts(other: Pod) -> bool:
            return counts_as_available(self._cluster, self._goal, other, self._now)

        services = services_left_empty(self._cluster, pod, counts)
        return f"it would leave the Service {services[0]} with no ready pod" if services else ""

    def _outage(self, pace: Pace, pod: Pod) -> str:
        return self._below_minimum(pace, pod) or self._service_left_empty(pod)


def _pinned(pod: Pod) -> str:
    return f"it is pinned to {pod.node}, so its replacement would wait for that node to return"
