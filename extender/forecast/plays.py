"""Plays a scenario as often as timing, ties and races call for, and gives one outcome."""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import cycle

from extender.forecast.doubts import doubt_borrowed_room, doubt_match_conditions, doubt_unexplained
from extender.forecast.history import History
from extender.forecast.one_play import Played, play_once, played
from extender.forecast.outcome import Outcome, Result, all_come_back, is_ok
from extender.forecast.scenario import Scenario
from extender.forecast.ties import Ties, TieSearch
from extender.model.workloads import WorkloadKey
from extender.simulator.actions.action import Traits
from extender.simulator.core.causes import BudgetShort, Unschedulable
from extender.simulator.core.chooser import LIKELY, UNLUCKY, Variant
from extender.simulator.core.log import Attempt
from extender.simulator.core.timing import LIKELY_TIMING, OTHER_TIMINGS, QUICK_STOP, SLOW_STARTS, SLOW_STOP
from extender.simulator.play import LIKELY_PLAY
from extender.simulator.simulator import Simulator

_MOST_SAMPLES = 32
_TELLING_SAMPLES = 4
_ATTEMPTS_SAMPLED = 1500
_MOST_CAUSES_BY_LUCK = 20
_MANY_SCENARIOS = 100
_FEW_ATTEMPTS = 300
_SAMPLES_FOR_LUCK = 6  # They only tell bad luck from certainty.


def _budget_floor(result: Result) -> int:
    """The ready pods that evictions cannot go below, if a budget covers this workload alone."""
    floors = [status.desired for _, status in result.budgets if status.healthy == result.ready.after]
    return max(floors, default=0)


class _Forecast:
    def __init__(
        self,
        simulator: Simulator,
        scenario: Scenario,
        is_good: Callable[[Outcome], bool],
        explains: bool,
        most_samples: int,
    ) -> None:
        self._simulator = simulator
        self._scenario = scenario
        self._is_good = is_good
        self._explains = explains
        self._most_samples = most_samples
        action = scenario.action
        self._traits = action.traits(simulator.cluster) if action else Traits()
        self._tie_search = TieSearch(simulator, self._traits)
        self._bad_orders: deque[Variant] = deque()
        self._ties = Ties()
        self._had_choice = False
        self._timing_matters = False
        self._was_placed_first = False
        self._had_to_wait: set[WorkloadKey] = set()  # Those with a pod that found no node at first.

    def _dips_may_deepen(self, outcome: Outcome, history: History) -> bool:
        """Whether another timing could take a workload or a Service lower, or find a webhook away."""
        if self._scenario.action is None:
            return self._touches_a_dependency(history)
        for result in outcome.results.values():
            floor = result.ready.before - sum(fate.pod.healthy for fate in result.fates)
            if self._traits.moves_pods_twice or self._was_placed_first:
                floor = 0
            if self._scenario.evicts:
                floor = max(floor, _budget_floor(result))
            if result.fates and result.ready.lowest > floor:
                return True
        if self._scenario.evicts and any(len(service.workloads) > 1 for service in history.services.values()):
            return True
        return self._touches_a_dependency(history)

    def _touches_a_dependency(self, history: History) -> bool:
        dependencies = self._simulator.dependencies
        for totals, workload in history.workloads.items():
            if workload.example is None or not workload.ready.lowest == 0 < workload.ready.before:
                continue
            if dependencies.is_needed(totals, dependencies.services_of(workload.example)):
                return True
        return False

    def _examine(self, result: Played) -> None:
        """Notes what other plays could do differently."""
        play, outcome, history = result
        self._had_choice |= play.chooser.had_choice
        if self._scenario.action and (self._scenario.manifests or self._scenario.writes):
            self._was_placed_first |= history.attempts < sum(isinstance(entry, Attempt) for entry in play.log)
        self._timing_matters |= self._traits.has_timeout or self._dips_may_deepen(outcome, history)
        if not self._is_good(outcome) or not play.chooser.had_choice:
            return
        for entry in play.log:
            if isinstance(entry, Attempt) and not entry.open_nodes:
                self._had_to_wait.add(play.cluster.group_of(entry.pod).totals.key)
        ties = self._tie_search.examine(play.log)
        self._ties.is_plain &= ties.is_plain and not outcome.preempted
        self._ties.is_settled &= ties.is_settled and not outcome.preempted
        self._bad_orders += (play.variant._replace(script=script) for script in ties.bad_orders)
        if ties.bad_orders:  # If their plays end well after all, the search was not true to this scenario.
            self._ties.is_settled = False

    def _play(self, variant: Variant, *, explains: bool = False) -> Outcome:
        with played(self._simulator, self._scenario, variant, explains=explains) as result:
            has_likely_order = variant == Variant(timing=variant.timing)
            if variant == LIKELY_PLAY or (has_likely_order and not self._ties.is_plain):
                self._examine(result)
            return result.outcome

    @property
    def _landing_matters(self) -> bool:
        """Whether the node that a tie gives a pod decides when, or whether, it is evicted."""
        placed_pods_may_move = self._traits.moves_pods_twice or self._was_placed_first
        return placed_pods_may_move and self._had_choice and self._timing_matters

    @property
    def _needs_samples(self) -> bool:
        return self._landing_matters or not self._ties.is_settled

    def _samples(self, likely: Outcome) -> int:
        if self._simulator.scenarios > _MANY_SCENARIOS:
            return 0
        return min(self._most_samples, _ATTEMPTS_SAMPLED // max(likely.attempts, 1))

    def _other_variants(self, likely: Outcome) -> Iterator[Variant]:
        """The likeliest to fail come first."""
        samples = self._samples(likely)
        if not samples:  # So large a question is varied in timing and in order at once.
            if self._timing_matters:
                yield Variant(UNLUCKY, QUICK_STOP)
                yield Variant(UNLUCKY + 1, SLOW_STOP)
            elif self._needs_samples:
                yield Variant(UNLUCKY, SLOW_STOP)
            yield from self._bad_orders
            return
        while self._bad_orders:
            yield self._bad_orders.popleft()
        if self._timing_matters or not self._ties.is_plain:
            yield from (Variant(timing=timing) for timing in OTHER_TIMINGS)
        while self._bad_orders:
            yield self._bad_orders.popleft()
        timings = (LIKELY_TIMING, *OTHER_TIMINGS)
        if self._needs_samples:
            yield from map(Variant, range(UNLUCKY, UNLUCKY + samples), cycle(timings))
        elif self._timing_matters and self._had_choice:
            yield from map(Variant, range(UNLUCKY, UNLUCKY + samples), timings)

    def _can_spare(self, outcome: Outcome) -> bool:
        """Whether an answer that is not ok anyway may have one more play, to be the more exact."""
        self._simulator.spare_attempts -= max(outcome.attempts, 1)
        return self._explains and self._simulator.spare_attempts >= 0

    def outcome(self) -> Outcome:
        likely = self._play(LIKELY_PLAY, explains=self._explains)
        shown = likely
        others = [likely]
        for variant in self._other_variants(likely):
            may_deepen_a_dip = self._explains and self._timing_matters and variant.timing in SLOW_STARTS
            is_cheap = len(others) < 3 and likely.attempts < _FEW_ATTEMPTS
            is_needed = self._is_good(shown) or (may_deepen_a_dip and is_cheap)
            if not is_needed and not self._can_spare(likely):
                break
            other = self._play(variant)
            others.append(other)
            if self._is_good(shown) and not self._is_good(other):
                shown = self._play(variant, explains=True) if self._explains else other
        if self._is_good(shown):
            doubt_unexplained(self._simulator, self._scenario, shown, self._is_good)
            if not self._ties.is_settled and self._samples(likely) < _TELLING_SAMPLES:
                doubt_borrowed_room(self._simulator, self._scenario, shown, self._had_to_wait)
            is_sampled = not self._ties.is_settled or self._dips_rest_on_sample(likely)
            shown.rests_on_sample = is_sampled and self._is_good(shown)
        else:
            doubt_match_conditions(self._simulator, self._scenario, shown)
            if self._explains:
                self._tell_luck(shown, likely)
        shown.bad_variants = _telling_variants(others)
        _take_the_worst(shown, likely, others)
        return shown

    def _dips_rest_on_sample(self, outcome: Outcome) -> bool:
        unprotected = (_budget_floor(result) < result.minimum.ready for result in outcome.results.values())
        return self._landing_matters and any(unprotected)

    def _is_good_with(self, variant: Variant) -> bool:
        """Only asked once the likely play has been good."""
        return variant == LIKELY_PLAY or self._is_good(play_once(self._simulator, self._scenario, variant))

    def _tell_luck(self, shown: Outcome, likely: Outcome) -> None:
        if shown is likely:
            shown.decided_by_tie = self._has_a_lucky_order(likely)
            return
        variant = shown.variant
        if variant.timing != LIKELY_TIMING:
            shown.decided_by_timing = self._is_good_with(variant._replace(timing=LIKELY_TIMING))
        if variant.seed != LIKELY or variant.script:
            shown.decided_by_tie = self._is_good_with(Variant(timing=variant.timing))

    def _has_a_lucky_order(self, likely: Outcome) -> bool:
        causes = likely.causes
        if len(causes) > _MOST_CAUSES_BY_LUCK:
            return False
        depends_on_places = any(isinstance(cause, Unschedulable | BudgetShort) for cause in causes)
        if not (self._had_choice and depends_on_places):
            return False
        for seed in range(UNLUCKY, _SAMPLES_FOR_LUCK):
            if not self._can_spare(likely):
                break
            if self._is_good(play_once(self._simulator, self._scenario, Variant(seed))):
                return True
        return False


def _telling_variants(plays: list[Outcome]) -> list[Variant]:
    """Those that are the first to show a workload's failure."""
    first_to_show: dict[object, Variant] = {}
    for outcome in plays:
        for key in outcome.with_verdict("not ok"):
            first_to_show.setdefault(key, outcome.variant)
    return list(dict.fromkeys(first_to_show.values()))


def _take_the_worst(shown: Outcome, likely: Outcome, plays: list[Outcome]) -> None:
    """The lowest counts and the outages are those of any play. The times are those of the likely one."""
    for other in plays:
        for key, result in other.results.items():
            own = shown.results.get(key)
            if own is None and (result.ready_lowest < result.ready.before or result.has_outage):
                own = result.untouched()
                shown.results[key] = own
            if own is None:
                continue
            own.ready_lowest = min(own.ready_lowest, result.ready_lowest)
            if result.has_outage and not own.has_outage and not own.doubts and other is not shown:
                own.has_outage = True
                own.services_down = result.services_down
                own.comes_after = result.comes_after
                own.outage_elsewhere = result.outage_elsewhere or result.ready
    shown.results = dict(sorted(shown.results.items()))
    if shown is not likely:
        shown.ending = shown.ending._replace(seconds=likely.ending.seconds)
        for key, own in shown.results.items():
            usual = likely.results.get(key)
            own.seconds_down = usual.seconds_down if usual else 0
            if own.rollout and usual and usual.rollout:
                own.rollout.seconds = usual.rollout.seconds


def forecast(
    simulator: Simulator,
    scenario: Scenario,
    is_good: Callable[[Outcome], bool] = is_ok,
    *,
    explains: bool = True,
    most_samples: int = _MOST_SAMPLES,
) -> Outcome:
    """The first play that is not good, or else the likeliest."""
    outcome = _Forecast(simulator, scenario, is_good, explains, most_samples).outcome()
    fails_by_a_dip_alone = not is_good(outcome) and all_come_back(outcome)
    is_cheap = outcome.attempts <= simulator.spare_attempts / 4
    if not (explains and fails_by_a_dip_alone and is_cheap):
        return outcome
    # A certain dip must not hide a tie that leaves a pod without a node.
    unlucky = _Forecast(simulator, scenario, all_come_back, explains, most_samples).outcome()
    if all_come_back(unlucky):
        return outcome
    unlucky.bad_variants = list(dict.fromkeys([*outcome.bad_variants, unlucky.variant]))
    return unlucky
