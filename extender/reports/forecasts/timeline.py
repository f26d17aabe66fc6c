"""When each node has its turn, and when each workload is short of pods. Times are seconds from the start."""

from collections.abc import Iterator

from extender.forecast.history import Curve
from extender.forecast.outcome import Outcome, Result
from extender.reports.forecasts.what_if_shapes import Dip, StepReport


def _stretches(curve: Curve, level: int) -> list[Dip]:
    dips: list[Dip] = []
    for at, ready in curve.counts():
        is_outage = ready < level
        current = dips[-1] if dips and dips[-1].ends_at is None else None
        if current and ready < curve.before and current.is_outage == is_outage:
            current.ready = min(current.ready, ready)
            continue
        if current:
            current.ends_at = round(at)
        if ready < curve.before:
            dips.append(Dip(round(at), None, ready, is_outage))
    return dips


def dips_of(result: Result) -> list[Dip]:
    """Every outage is among them, also one that only a later stage or another play shows."""
    level = max(result.minimum.ready, int(result.is_down))
    dips = _stretches(result.ready, level)
    if not result.is_down or any(dip.is_outage for dip in dips):
        return dips
    # A Service can lose its last pod while the workload keeps its minimum.
    curve = result.outage_elsewhere or result.ready
    outages = [dip for dip in _stretches(curve, max(level, curve.lowest + 1)) if dip.is_outage]
    outages = outages or [Dip(0, None, result.ready_lowest, True)]
    if curve is not result.ready:
        for dip in outages:
            dip.only_if = f"once {result.comes_after} is past" if result.comes_after else "with bad luck"
    begun = {dip.starts_at for dip in outages if not dip.only_if}
    return [*(dip for dip in dips if dip.starts_at not in begun), *outages]


def steps_of(outcome: Outcome) -> Iterator[StepReport]:
    """The counts are of all the workloads that the action moves."""
    results = outcome.results.values()
    changes = []
    for result in results:
        previous = result.ready.before
        for count in result.ready.counts():
            changes.append((count.at, count.ready - previous))
            previous = count.ready
    changes.sort(key=lambda change: change[0])
    ready = sum(result.ready.before for result in results)
    position = 0
    for number, step in enumerate(outcome.steps, 1):
        lowest = ready
        is_last = number == len(outcome.steps)
        while position < len(changes) and (is_last or changes[position][0] <= step.at):
            ready += changes[position][1]
            lowest = min(lowest, ready)
            position += 1
        yield StepReport(
            step.nodes, lowest, ready, step.state, round(step.began), round(step.at), step.timed_out
        )
