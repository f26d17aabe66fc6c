"""Drives the mover on a cluster: looks, claims the steps in the ledger, and takes them."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from extender.cache.cluster import Cache
from extender.model.durations import duration_in_words
from extender.model.errors import ApiError
from extender.model.moves import Claims, short_id
from extender.model.objects import Pod, Release
from extender.model.words import counted, some
from extender.model.workloads import is_released, key_of_workload
from extender.operations.executor import WAS_GIVEN_BACK, WAS_RELEASED, Executor, Stop, owners_of
from extender.operations.ledger import CLAIM_LASTS, Ledger
from extender.operations.ready_counts import ReadyCounts
from extender.operations.watch_cache import WatchCache
from extender.simulator.mover.goal import Consent, Decision, Goal, Step, Steps
from extender.simulator.mover.steps import next_steps, steps_back
from extender.simulator.play import playing
from extender.simulator.simulator import Simulator

_LOOKS_EVERY = 1.0
_SHORTEST_REST = 0.2
_DECISION_LASTS = 5.0  # Steps that have not been taken by then are decided again.
_FIRST_LIST = 300.0
_OWN_WRITE = 5.0
_TRIES = 3


class OutOfTime(Stop):
    pass


class ReplacementFailed(Stop):
    pass


class Session(NamedTuple):
    """What the movers of one command share."""

    name: str  # drain or repair.
    executor: Executor
    watch: WatchCache
    ledger: Ledger
    simulator_of: Callable[[Cache], Simulator]


def load(watch: WatchCache) -> None:
    watch.set_clock()
    watch.start()
    if not watch.wait_until(lambda: bool(watch.refused) or not watch.out_of_date(), _FIRST_LIST):
        raise Stop(f"cannot list {', '.join(watch.out_of_date())}. Nothing was changed")
    _require_access(watch)


def _require_access(watch: WatchCache) -> None:
    for resource, status in watch.refused.items():
        raise Stop(f"the API server answered {status} to the watch of {resource}")


def _expected_seconds(simulator: Simulator, decision: Decision) -> int:
    """For so long, a replacement is starting as its siblings did, and that is progress."""
    pod = decision.pod
    key = key_of_workload(pod)
    seconds = 2 * max(simulator.startup_of(key) or 0, pod.needs.lifetime.probe_delay)
    if workload := simulator.cluster.workload(key):
        seconds += workload.min_ready_seconds
    if simulator.options.pools:
        seconds += int(simulator.options.node_startup)
    if decision.step is Step.EVICT:
        seconds += pod.needs.lifetime.grace_period
    return seconds


class Mover:
    """`wanted` gives the pods that are yet to go."""

    def __init__(
        self,
        session: Session,
        wanted: Callable[[Simulator], list[Pod]],
        nodes: Iterable[str],
        consent: Consent,
        eviction_note: str,
    ) -> None:
        self.goal = Goal((), frozenset(nodes), session.watch.now, consent)
        self.counts = ReadyCounts(session.watch.cache)
        self.evicted: dict[str, Pod] = {}
        self.given_back: list[Pod] = []
        self.still_released: list[Pod] = []
        self._name = session.name
        self._executor = session.executor
        self._watch = session.watch
        self._ledger = session.ledger
        self._simulator_of = session.simulator_of
        self._wanted = wanted
        self._eviction_note = eviction_note
        self._cache = session.watch.cache
        self._released: dict[str, Pod] = {}  # Noted before the write, as its answer may never come.
        self._claimed_at = 0
        self._fewest_left = float("inf")
        self._expected_until = session.watch.now  # The time-out runs from here.

    def _expect(self, until: int) -> None:
        self._expected_until = max(self._expected_until, until)

    def _release(self, decision: Decision) -> None:
        pod = decision.pod
        self._released[pod.uid] = pod
        release = Release(self._name, self._watch.now, decision.available)
        try:
            self._executor.release(pod, owners_of(self._cache, pod), release)
        except ApiError as error:
            if error.is_worth_another_try:
                raise
            raise Stop(f"{pod} cannot be released: {error}") from None
        self._executor.voice.say(f"Starting a replacement for {pod}")
        self._executor.record(pod, f"{self._name.capitalize()}Released", WAS_RELEASED)

    def _evict(self, pod: Pod) -> None:
        self.counts.evicted.add(pod.uid)
        self._executor.evict(pod)
        self.evicted[pod.uid] = pod
        self._executor.voice.say(f"Evicted {pod} from {pod.node}")
        self._executor.record(pod, self._name.capitalize(), self._eviction_note)

    def _give_back(self, pod: Pod) -> None:
        self._executor.give_back(pod, owners_of(self._cache, pod))
        self._released.pop(pod.uid, None)
        self.given_back.append(pod)
        self._executor.record(pod, f"{self._name.capitalize()}TakenBack", WAS_GIVEN_BACK)

    def _take(self, decision: Decision) -> None:
        if decision.step is Step.RELEASE:
            self._release(decision)
        elif decision.step is Step.EVICT:
            self._evict(decision.pod)
        else:
            self._give_back(decision.pod)

    def _claim(self, steps: list[Decision], lingering: list[Pod]) -> bool:
        """An eviction that was accepted may be carried out minutes later, so its claim is renewed."""
        now = self._watch.now
        if not steps and not (lingering and now > self._claimed_at + CLAIM_LASTS / 3):
            return True
        if not self._ledger.claim([*steps, *(Decision(pod, Step.EVICT) for pod in lingering)], now):
            return False
        self._claimed_at = now
        return True

    def _take_all(self, simulator: Simulator, steps: list[Decision], check: Callable[[], None]) -> list[str]:
        """Returns the refusals. A workload's later steps rest on its earlier ones, so they wait after one."""
        refusals = {}
        untaken = list(steps)
        setbacks = self.counts.setbacks.copy()
        concerned = {*self.goal.moved, *(key_of_workload(step.pod) for step in steps)}
        stale_at = time.monotonic() + _DECISION_LASTS
        seconds = {step.pod.uid: _expected_seconds(simulator, step) for step in steps}
        try:
            for step in steps:
                self._watch.catch_up()
                check()
                had_a_setback = any(self.counts.setbacks[key] > setbacks[key] for key in concerned)
                if had_a_setback or time.monotonic() > stale_at:
                    break
                if key_of_workload(step.pod) in refusals:
                    continue
                untaken.remove(step)
                try:
                    self._take(step)
                except ApiError as error:
                    # A webhook that is away gives 500.
                    if error.certainly_not_applied or error.status == 500:
                        untaken.append(step)
                    else:
                        self.goal = self.goal.after(step)
                    if error.status in (401, 403):
                        raise Stop(f"it may not {step.step} {step.pod}: {error}") from None
                    refusals[key_of_workload(step.pod)] = f"{step.pod}: {error}"
                else:
                    self.goal = self.goal.after(step)
                    self._expect(self._watch.now + seconds[step.pod.uid])
        finally:
            self._withdraw([step.pod for step in untaken])
        return list(refusals.values())

    def _withdraw(self, pods: list[Pod]) -> None:
        with suppress(ApiError):
            self._ledger.withdraw(pods, self._watch.now)

    def _decide(self, simulator: Simulator, pods: list[Pod], claims: Claims) -> Steps:
        own = frozenset(map(short_id, self.evicted.values()))
        uids = tuple(pod.uid for pod in pods if pod.uid not in self.evicted)
        claims = claims._replace(evictions=claims.evictions | own)
        self.goal = replace(self.goal, pods=uids, claims=claims)
        with playing(simulator) as play:
            return next_steps(play, self.goal, self._watch.as_of)

    def look(self, check: Callable[[], None]) -> list[str]:
        """Takes the steps that are safe now. Returns what it waits for, which is nothing once it is done."""
        claims = self._ledger.read(self._watch.now)
        self._watch.catch_up()
        _require_access(self._watch)
        if stale := self._watch.out_of_date():
            return [f"the watch of {some(stale)} is down"]
        simulator = self._simulator_of(self._cache)
        pods = self._wanted(simulator)
        steps = self._decide(simulator, pods, claims)
        if steps.failure:
            raise ReplacementFailed(steps.failure)
        if len(pods) + len(steps.short) < self._fewest_left:
            self._fewest_left = len(pods) + len(steps.short)
            self._expect(self._watch.now)
        if not (pods or steps.short):
            return []
        check()
        waiting = [each for each in steps.decisions if each.step is Step.WAIT]
        for decision in waiting:
            if release := decision.pod.annotations.release:
                self._expect(release.at + _expected_seconds(simulator, decision))
        to_take = [each for each in steps.decisions if each.step is not Step.WAIT]
        lingering = [pod for pod in pods if pod.uid in self.evicted and not pod.deletion_timestamp]
        if not self._claim(to_take, lingering):
            return ["another mover has just taken a step"]
        refusals = self._take_all(simulator, to_take, check)
        waits = [*refusals, *steps.short, *(f"{each.pod}: {each.cause}" for each in waiting)]
        return waits or [f"{pod} is still on {pod.node}" for pod in pods]

    def _look_or_wait(self, check: Callable[[], None]) -> list[str]:
        try:
            return self.look(check)
        except ApiError as error:
            if error.status in (401, 403):
                raise Stop(f"it may not use the Lease that movers share: {error}") from None
            return [str(error)]

    def run(self, timeout: float, doing: str, check: Callable[[], None] = lambda: None) -> None:
        """Until the pods have gone and are replaced. `check` raises `Stop` if the run should end."""
        with self._executor.voice.progress(doing) as tell:
            began = time.monotonic()
            while waits := self._look_or_wait(check):
                if timeout and self._watch.now > self._expected_until + timeout:
                    why = "; ".join(waits[:5])
                    raise OutOfTime(f"no step was safe for {duration_in_words(timeout)}: {why}")
                tell(f"{counted(len(self.evicted), 'pod')} moved. Waiting for {waits[0]}")
                time.sleep(max(_SHORTEST_REST, min(time.monotonic() - began, _LOOKS_EVERY)))
                self._watch.catch_up(_LOOKS_EVERY)
                began = time.monotonic()

    def _steps_back(self) -> list[Decision]:
        simulator = self._simulator_of(self._cache)
        done = {*self.evicted, *(pod.uid for pod in self.given_back)}
        uids = tuple(pod.uid for pod in self._wanted(simulator) if pod.uid not in done)
        with playing(simulator) as play:
            return steps_back(play, replace(self.goal, pods=uids), self._watch.now)

    def _try_giving_back(self, decision: Decision) -> object:
        """Returns what stood in the way, if anything did."""
        if decision.step is Step.WAIT:
            return decision.cause
        try:
            self._give_back(decision.pod)
        except (ApiError, Stop) as error:
            return error
        return None

    def give_up(self) -> None:
        """Gives each released pod back to its ReplicaSet, where that is safe."""
        self._watch.wait_until(lambda: all(map(is_released, self._cache.known(self._released))), _OWN_WRITE)
        problems: dict[str, object] = {}
        for _ in range(_TRIES):
            problems = {each.pod.uid: self._try_giving_back(each) for each in self._steps_back()}
            if not any(isinstance(each, ApiError) and each.status == 409 for each in problems.values()):
                break
            self._watch.catch_up(_LOOKS_EVERY)
        self.still_released = self._cache.known(uid for uid, problem in problems.items() if problem)
        for pod in self.still_released:
            self._executor.voice.warn(f"cannot give {pod} back to its ReplicaSet: {problems[pod.uid]}")
        self._withdraw(self.given_back)
