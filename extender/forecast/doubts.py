"""Makes a verdict unknown where another play shows that it rests on something that we cannot know."""

from collections.abc import Callable, Collection

from extender.forecast.one_play import play_once, played
from extender.forecast.outcome import Outcome, Result, is_ok
from extender.forecast.scenario import Scenario
from extender.model.words import some
from extender.model.workloads import WorkloadKey
from extender.simulator.core.causes import NotInjected, WebhookDown
from extender.simulator.core.chooser import Variant
from extender.simulator.simulator import Simulator

_BORROWED_ROOM = (
    "It does not roll out by itself. It needs room that the other updates free, and too many pods "
    "compete for that room to say whether it gets it. Apply it after the others, and ask again then."
)


def _make_unknown(result: Result, doubt: str) -> None:
    result.doubts.append(doubt)
    result.has_outage = False
    result.impairments = []
    for fate in result.fates:
        fate.outcome = "unknown"
        fate.to = None


def doubt_match_conditions(simulator: Simulator, scenario: Scenario, shown: Outcome) -> None:
    """A webhook's match condition that we cannot evaluate matters only if it decides the verdict."""
    webhooks = [webhook for webhook in simulator.cluster.webhooks() if webhook.has_other_conditions]
    if not webhooks:
        return
    names = {cause.webhook.name for cause in shown.causes if isinstance(cause, WebhookDown | NotInjected)}
    conditional = {webhook.name for webhook in webhooks}
    names = (names & conditional) or conditional
    without = play_once(simulator, scenario, shown.variant._replace(conditions_match=False))
    doubt = (
        "It fails if the match conditions of the webhook "
        f"{some(sorted(names))} hold, which are not evaluated. "
        "To ask as if they do or do not, give the webhook without them, or without its rules, through -f."
    )
    for key, result in shown.with_verdict("not ok").items():
        if key not in without.results or without.results[key].verdict == "ok":
            _make_unknown(result, doubt)


def doubt_unexplained(
    simulator: Simulator, scenario: Scenario, outcome: Outcome, is_good: Callable[[Outcome], bool]
) -> None:
    """A pod that fits, and that the scheduler refuses today, may yet take another's room."""
    batches = simulator.backlog.unexplained
    if not batches or not outcome.attempts:
        return
    other = play_once(simulator, scenario, Variant(places_unexplained=True))
    if is_good(other):
        return
    names = some([str(batch.example) for batch in batches])
    doubt = f"It fails if {names} is placed, which seems to fit but is pending. Run explain on that pod."
    concerned = [outcome.results[key] for key in other.not_known_ok if key in outcome.results]
    if not concerned:  # The harm is to a workload that the scenario itself leaves alone.
        concerned = list(outcome.results.values())
    for result in concerned:
        _make_unknown(result, doubt)


def doubt_borrowed_room(
    simulator: Simulator, scenario: Scenario, outcome: Outcome, had_to_wait: Collection[WorkloadKey]
) -> None:
    """For a release that is too large to play in many orders. One good order may have been luck."""
    if len(scenario.manifests) < 2:
        return
    waiting = [workload for workload in scenario.manifests if workload.key in had_to_wait]
    if not waiting:
        return
    with played(simulator, Scenario(writes=scenario.writes)):
        for workload in waiting:
            alone = play_once(simulator, Scenario(manifests=[workload], pools=scenario.pools))
            own = alone.results.get(workload.key)
            if own is None:
                outcome.doubts.append(f"{workload.kind_and_name}: {_BORROWED_ROOM}")
            if own is None or is_ok(alone):
                continue
            # The outcome of an action has only the workloads that it moves.
            _make_unknown(outcome.results.setdefault(workload.key, own.untouched()), _BORROWED_ROOM)
    outcome.results = dict(sorted(outcome.results.items()))
