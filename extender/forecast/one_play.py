"""Plays a scenario once, and reads the outcome."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from msgspec.structs import replace

from extender.forecast import lost_spread
from extender.forecast.history import History
from extender.forecast.outcome import Outcome, Result
from extender.forecast.outlook import outlook_of
from extender.forecast.scenario import Scenario
from extender.forecast.verdict import Judge, read_rollout
from extender.model.workloads import WorkloadKey
from extender.simulator.actions.action import Action, Ending
from extender.simulator.actions.apply import Applied, apply
from extender.simulator.core.causes import Cause
from extender.simulator.core.chooser import Variant
from extender.simulator.core.log import Attempt
from extender.simulator.core.unread import unread_for
from extender.simulator.diagnosis import Diagnosis
from extender.simulator.play import LIKELY_PLAY, Play, playing
from extender.simulator.simulator import Simulator


class Played(NamedTuple):
    play: Play
    outcome: Outcome
    history: History  # Of the last stage.


class _Stage:
    """A part of a play, which is judged by how the cluster was when it began."""

    def __init__(self, play: Play, *, explains: bool) -> None:
        self.play = play
        self._explains = explains
        self._first_entry = len(play.log)
        self._began = play.clock.now

    def diagnosis(self) -> Diagnosis:
        return Diagnosis(self.play.simulator, self.play.log, explains=self._explains)

    def history(self) -> History:
        return History(self.play.cluster, self.play.log[self._first_entry :], self._began)

    def read(self, ending: Ending, applied: dict[WorkloadKey, Applied], emptied: set[str]) -> Played:
        history = self.history()
        outcome = Outcome(
            variant=self.play.variant,
            ending=ending._replace(seconds=max(0, ending.seconds - self._began)),
            results=Judge(self.play.simulator, history, self.diagnosis(), emptied).results(applied),
            steps=history.steps,
            preempted=history.preempted,
            provisioned=history.provisioned,
            attempts=history.attempts,
        )
        return Played(self.play, outcome, history)


def _discount_lost_pods(play: Play) -> None:
    """A pod on a lost node says that it is ready until the node controller gets to it."""
    cache = play.cluster.cache
    for pod in [pod for name in cache.topology.down for pod in cache.on_node(name) if pod.ready]:
        play.cluster.put_pod(replace(pod, ready=False, unready=True))


def _make_writes(play: Play, scenario: Scenario) -> dict[WorkloadKey, Cause | None]:
    """Returns the workloads that the writes themselves harm, each with the cause if it is known."""
    if not scenario.writes:
        return {}
    stage = _Stage(play, explains=False)
    applied = {}
    for write in scenario.writes:
        if changed := write.perform(play):
            applied[changed.workload.key] = changed
    play.clock.settle()
    harmed: dict[WorkloadKey, Cause | None] = {}
    for totals, workload in stage.history().workloads.items():
        ready = workload.ready
        if ready.lowest < ready.before and workload.example:
            minimum = play.simulator.minimum(workload.example).ready
            if ready.after < ready.before or ready.lowest < minimum:
                harmed[totals.key] = None
    diagnosis = stage.diagnosis()
    for key, changed in applied.items():
        rollout = read_rollout(play.simulator, diagnosis, changed)
        if not rollout.is_complete:
            harmed[key] = rollout.cause
    return harmed


def _apply_manifests(play: Play, scenario: Scenario, *, explains: bool) -> Played:
    stage = _Stage(play, explains=explains)
    applied = apply(play, scenario.manifests)
    played = stage.read(Ending(True, 0), applied, set())
    rollouts = [result.rollout for result in played.outcome.results.values() if result.rollout]
    seconds = max((rollout.seconds for rollout in rollouts), default=0)
    played.outcome.ending = Ending(True, seconds)
    if scenario.action is None:
        for result in played.outcome.results.values():
            if result.rollout and result.rollout.is_complete and result.rollout.applied.rolls_out:
                result.spread_lost = lost_spread.broken_required_spread(play.cluster, result.key)
            if result.rollout and explains:
                result.outlook = outlook_of(play, result.rollout)
    return played


def _add_later_failures(outcome: Outcome, later: Outcome) -> None:
    """What the action would meet beyond the node at which it gives up.

    The counts stay those of that moment.
    """
    for key, result in later.results.items():
        earlier = outcome.results.get(key)
        if result.verdict == "ok" or (earlier and _has_nothing_new(result, earlier)):
            continue
        if earlier is None or earlier.verdict == "ok":
            result.comes_after = outcome.ending.stuck_at
        failed_before = {fate.pod.uid for fate in earlier.fates if fate.is_failure} if earlier else set()
        for fate in result.fates:
            fate.comes_after = "" if fate.pod.uid in failed_before else outcome.ending.stuck_at
        if result.is_down and not (earlier and earlier.is_down):
            result.comes_after = outcome.ending.stuck_at
            result.outage_elsewhere = result.ready
        result.ready_lowest = earlier.ready_lowest if earlier else result.ready.before
        result.seconds_down = earlier.seconds_down if earlier else 0
        result.evictions = earlier.evictions if earlier else 0
        result.ready = earlier.ready if earlier else result.ready.untouched()
        outcome.results[key] = result
    outcome.results = dict(sorted(outcome.results.items()))
    outcome.attempts = later.attempts


def _has_nothing_new(result: Result, earlier: Result) -> bool:
    kinds = {type(cause) for cause in result.causes}
    is_new = not kinds <= {type(cause) for cause in earlier.causes} or result.has_outage > earlier.has_outage
    return earlier.verdict != "ok" and not is_new


def _excuse(action: Action, result: Result) -> None:
    is_asked = any(consent.workload for consent in result.consents)
    if action.consent.accepts_outage_of(result.key) or is_asked:
        result.has_accepted_outage |= result.has_outage or any(fate.stays_down for fate in result.fates)
        result.has_outage = False
    if action.accepts_loss_of(result.key) and all(fate.outcome == "lost" for fate in result.fates):
        result.falls_short = False


def _act(play: Play, action: Action, *, explains: bool) -> Played:
    stage = _Stage(play, explains=explains)
    emptied = set(action.nodes) if action.leaves_nodes_empty else set()
    endings = action.perform(play)
    played = stage.read(next(endings), {}, emptied)
    if explains and action.replaces_nodes:
        for key in played.outcome.results:
            played.outcome.layouts[key] = lost_spread.layout(play.cluster, key)
    for ending in endings:
        _add_later_failures(played.outcome, stage.read(ending, {}, emptied).outcome)
    for result in played.outcome.results.values():
        _excuse(action, result)
    return played


def _carry_over(applying: Outcome, outcome: Outcome) -> None:
    """What went wrong with the manifests counts against the action that follows them."""
    outcome.attempts += applying.attempts
    for key, earlier in applying.results.items():
        if result := outcome.results.get(key):
            result.rollout = earlier.rollout
            result.falls_short |= earlier.falls_short
            result.has_outage |= earlier.has_outage
            result.doubts += earlier.doubts
            result.notes += earlier.notes
        elif earlier.verdict != "ok" or earlier.notes:
            outcome.results[key] = earlier


@contextmanager
def played(
    simulator: Simulator, scenario: Scenario, variant: Variant = LIKELY_PLAY, *, explains: bool = False
) -> Iterator[Played]:
    """Meanwhile the cluster is as the play left it. `explains` adds what only a reader needs."""
    cache = simulator.cache
    action = scenario.action
    pools = [*scenario.pools, *(action.pools(simulator.cluster) if action else ())]
    with playing(simulator, variant, pools) as play:
        _discount_lost_pods(play)
        unprepared = _make_writes(play, scenario)
        attempts_for_writes = sum(isinstance(entry, Attempt) for entry in play.log)
        if action is None:
            result = _apply_manifests(play, scenario, explains=explains)
        elif scenario.manifests:
            applying = _apply_manifests(play, scenario, explains=explains).outcome
            result = _act(play, action, explains=explains)
            _carry_over(applying, result.outcome)
        else:
            result = _act(play, action, explains=explains)
        outcome = result.outcome
        outcome.unprepared = unprepared
        outcome.attempts += attempts_for_writes
        applies = bool(scenario.manifests)
        outcome.doubts += unread_for(cache, outcome.examples, evicts=scenario.evicts, applies=applies)
        if cache.objects.cut_down:
            outcome.doubts.append(cache.objects.cut_down)
        yield result


def play_once(
    simulator: Simulator, scenario: Scenario, variant: Variant = LIKELY_PLAY, *, explains: bool = False
) -> Outcome:
    with played(simulator, scenario, variant, explains=explains) as result:
        return result.outcome
