"""What a result means to people: why it is not ok, and who notices."""

from math import inf

from extender.forecast.outcome import Fate, Outcome, Result
from extender.model.durations import duration_in_words
from extender.model.objects import MIN_READY
from extender.model.words import counted, some
from extender.simulator.core.causes import NoBalancerTarget
from extender.simulator.core.dependencies import WIDEST_FIRST, Exposure
from extender.simulator.core.minimum import Source
from extender.simulator.simulator import Simulator

_WHO: dict[Exposure, str] = {
    "cluster": "The whole cluster notices:",
    "outside": "Outside users notice:",
    "pods": "Other pods notice:",
    "nobody": "No Service is hit, but",
}
_WEIGHTS: dict[Exposure, float] = {"cluster": 3, "outside": 2, "pods": 1, "nobody": 0.01}


def whole_seconds(seconds: float | None) -> int | None:
    return None if seconds is None else round(seconds)


def exposure_of(simulator: Simulator, result: Result) -> Exposure:
    return simulator.dependencies.exposure(simulator.cluster.totals(result.key), result.example)


def _effect_on_cluster(simulator: Simulator, result: Result) -> str:
    if result.example is None or (result.ready_lowest and not result.workload.startswith("ControlPlane/")):
        return ""
    dependencies = simulator.dependencies
    services = dependencies.services_of(result.example)
    return dependencies.holds_up_cluster(simulator.cluster.totals(result.key), services)


def how_long(seconds_down: float | None) -> str:
    if seconds_down is None:
        return "until someone steps in"
    return f"for {duration_in_words(seconds_down)}" if seconds_down else "for a moment, with bad luck"


def pod_reason(fate: Fate, result: Result) -> str:
    parts = [f"preempted by {fate.preempted_by}"] if fate.preempted_by else []
    if fate.outcome == "unknown":
        parts.append(result.doubts[0])
    elif fate.cause:
        parts.append(str(fate.cause))
    return "; ".join(parts)


def seconds_down_of(result: Result) -> float | None:
    """Also for an outage beyond the node at which the action gives up."""
    if result.comes_after and result.outage_elsewhere:
        return result.outage_elsewhere.seconds_below(max(result.minimum.ready, 1))
    return result.seconds_down


def outage_in_words(result: Result) -> str:
    minimum = result.minimum
    when = how_long(seconds_down_of(result))
    if result.services_down:
        names = some(sorted({service.name for service in result.services_down}))
        return f"the Service {names} has no ready pod {when}"
    if not result.ready_lowest:
        return f"none of its pods is ready {when}"
    why = ""
    if result.is_overloaded:
        why = f" (by default at most half of its replicas; {MIN_READY} sets another)"
    if minimum.source is Source.INFERRED:
        why = f" (its majority, inferred from its budget; {MIN_READY} sets another)"
    return (
        f"it has only {counted(result.ready_lowest, 'ready pod')} {when}, "
        f"below its minimum of {minimum.ready}{why}"
    )


def reason_of(result: Result) -> str:
    """Why a workload is not ok, or not known to be."""
    if result.verdict == "ok":
        return ""
    if result.verdict == "unknown":
        return f"{result.workload} is unknown: {result.doubts[0]}"
    failing = [fate for fate in result.fates if fate.is_failure]
    if failing:
        fate = min(failing, key=lambda fate: fate.outcome != "stranded")
        state = "returns" if fate.outcome == "returns" else f"is {fate.outcome}"
        return f"{fate.pod.name} {state}: {pod_reason(fate, result)}"
    if result.rollout and not result.rollout.is_complete:
        return f"{result.workload} does not roll out: {result.rollout.cause or 'it is paused'}"
    if result.impairments:
        return f"{result.workload} is harmed: {result.impairments[0]}"
    if result.is_overloaded:
        return f"{result.workload} is overloaded: {outage_in_words(result)}"
    if result.has_outage:
        return f"{result.workload} has an outage: {outage_in_words(result)}"
    cause = next(filter(None, (fate.cause for fate in result.fates)), "")
    return f"{result.workload} ends with fewer ready pods: {cause}".removesuffix(": ")


def quorum_hints(result: Result) -> list[str]:
    majority = result.minimum.possible_quorum
    if result.ready_lowest >= min(majority, result.ready.before):
        return []
    return [
        f"It goes below its majority of {majority}. If it is a quorum, give "
        f"it a budget, or {MIN_READY}: majority."
    ]


def outage_rank(exposure: Exposure, seconds_down: float | None, keeps_data: bool) -> tuple[float, int]:
    """The worst comes first. A second counts for more as more people notice it, and double with data."""
    seconds = inf if seconds_down is None else max(seconds_down, 1)
    if keeps_data:
        seconds *= 2
    return -seconds * _WEIGHTS[exposure], WIDEST_FIRST.index(exposure)


def _worst(simulator: Simulator, results: list[Result]) -> str:
    def rank(result: Result) -> tuple[float, int]:
        return outage_rank(exposure_of(simulator, result), result.seconds_down, result.keeps_data)

    worst = min(results, key=rank)
    who = _WHO[exposure_of(simulator, worst)]
    state = "is overloaded" if worst.is_overloaded else "is down"
    text = f"{who} {'/'.join(worst.key)} {state} {how_long(worst.seconds_down)}"
    if effect := _effect_on_cluster(simulator, worst):
        text += f", and {effect}"
    return text


def what_users_see(simulator: Simulator, outcome: Outcome) -> str:
    """The worst outage, or nothing."""
    results = outcome.results.values()
    outages = [result for result in results if result.is_down]
    accepted = [result for result in results if result.has_accepted_outage]
    if len(outages) > 1:
        return f"{_worst(simulator, outages)}. It is the worst of {counted(len(outages), 'outage')}."
    if outages:
        return f"{_worst(simulator, outages)}."
    for result in results:
        if any(isinstance(cause, NoBalancerTarget) for cause in result.impairments):
            return f"{_WHO['outside']} the balancer of {'/'.join(result.key)} is left with no target."
    if outcome.all_doubts:
        return "What users will see is not known."
    if not accepted:
        return ""
    if any(result.consents for result in accepted):
        return f"With the flags that it needs, {counted(len(accepted), 'workload')} would have an outage."
    others = f", with {counted(len(accepted) - 1, 'other outage')}" if len(accepted) > 1 else ""
    return f"{_worst(simulator, accepted)}. That is accepted{others}."


def without_their_pods(outcome: Outcome) -> list[str]:
    """The workloads that the scenario's writes have harmed."""
    return [f"{name} does not get its pods: {cause}" for (_, name), cause in outcome.unprepared.items()]
