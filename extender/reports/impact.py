"""What a result means to people: why it is not ok, and who notices."""

from collections.abc import Iterable

from extender.forecast.outcome import Fate, Result
from extender.model.durations import duration_in_words
from extender.model.objects import MIN_READY
from extender.model.words import counted, some
from extender.simulator.core.dependencies import WIDEST_FIRST, Exposure
from extender.simulator.core.minimum import Source
from extender.simulator.simulator import Simulator

_WHO: dict[Exposure, str] = {
    "cluster": "The whole cluster notices:",
    "outside": "Outside users notice:",
    "pods": "Other pods notice:",
    "nobody": "No Service is hit, but",
}


def whole_seconds(seconds: float | None) -> int | None:
    return None if seconds is None else round(seconds)


def exposure_of(simulator: Simulator, result: Result) -> Exposure:
    dependencies = simulator.dependencies
    services = dependencies.services_of(result.example) if result.example else []
    return dependencies.exposure(simulator.cluster.totals(result.key), services)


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


def outage_in_words(result: Result) -> str:
    minimum = result.minimum
    when = how_long(result.seconds_down)
    if result.services_down:
        names = some(sorted({service.name for service in result.services_down}))
        return f"the Service {names} has no ready pod {when}"
    if not result.ready_lowest:
        return f"none of its pods is ready {when}"
    why = ""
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
    failing = [fate for fate in result.fates if fate.outcome not in ("moves", "unknown")]
    if failing:
        fate = min(failing, key=lambda fate: fate.outcome != "stranded")
        state = "returns" if fate.outcome == "returns" else f"is {fate.outcome}"
        return f"{fate.pod.name} {state}: {pod_reason(fate, result)}"
    if result.rollout and not result.rollout.is_complete:
        return f"{result.workload} does not roll out: {result.rollout.cause or 'it is paused'}"
    if result.impairments:
        return f"{result.workload} is harmed: {result.impairments[0]}"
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


def what_users_see(simulator: Simulator, results: Iterable[Result]) -> str:
    """The widest outage, as one sentence, or nothing."""
    outages = [(exposure_of(simulator, result), result) for result in results if result.is_down]
    if not outages:
        return ""
    exposure, widest = min(
        outages, key=lambda pair: (WIDEST_FIRST.index(pair[0]), pair[1].seconds_down is not None)
    )
    text = f"{_WHO[exposure]} {'/'.join(widest.key)} is down {how_long(widest.seconds_down)}"
    if effect := _effect_on_cluster(simulator, widest):
        text += f", and {effect}"
    if len(outages) > 1:
        text += f". It is the widest of {counted(len(outages), 'outage')}"
    return f"{text}."
