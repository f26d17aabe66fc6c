"""Ready is not reachable: whose requests may fail although it keeps its ready pods."""

from collections.abc import Iterable, Iterator

from extender.forecast.outcome import Result
from extender.model.objects import Pod
from extender.model.services import EXTERNAL_POLICY, SERVICE
from extender.model.words import some
from extender.reports.forecasts.what_if_shapes import RequestRisk
from extender.simulator.simulator import Simulator

NO_PRE_STOP = "no preStop sleep"
_LOST = "its lost pods get requests until the loss is noticed"


def _of_a_move(simulator: Simulator, pod: Pod) -> Iterator[str]:
    lifetime = pod.needs.lifetime
    if not simulator.cache.objects.shows_pod_security:
        yield "this old snapshot shows no probes or hooks"
        return
    if not (lifetime.has_probe or lifetime.readiness_gates):
        yield "no readiness probe"
    if not (lifetime.pre_stop and lifetime.grace_period):
        yield NO_PRE_STOP
    if pod.needs.ports:
        yield "its host port moves to another address"
    for service in simulator.dependencies.services_of(pod):
        for policy in service.local_policies:
            sender = "a balancer" if policy == EXTERNAL_POLICY else "a client"
            yield f"{policy}: Local can leave {sender} with no backend on its node"
        if simulator.dependencies.is_direct_target(service) and not lifetime.readiness_gates:
            yield "a balancer's direct target with no readiness gate"


def _is_served(simulator: Simulator, result: Result, pod: Pod) -> bool:
    if not simulator.cache.objects.knows(SERVICE):
        return not result.is_job
    return bool(pod.needs.ports or simulator.dependencies.services_of(pod))


def request_risks(simulator: Simulator, results: Iterable[Result], *, evicts: bool) -> list[RequestRisk]:
    """A workload that has an outage is left out, as that says more."""
    risks = []
    for result in results:
        pod = next((fate.pod for fate in result.fates if fate.pod.healthy and not fate.is_awaited), None)
        has_outage = result.is_down or result.has_accepted_outage
        if pod is None or has_outage or not _is_served(simulator, result, pod):
            continue
        reasons = list(dict.fromkeys(_of_a_move(simulator, pod))) if evicts else [_LOST]
        if reasons:
            risks.append(RequestRisk(result.namespace, result.workload, reasons))
    return risks


def risks_in_words(risks: Iterable[RequestRisk]) -> str:
    """One sentence, or nothing."""
    by_reason: dict[str, list[str]] = {}
    for risk in risks:
        for reason in risk.reasons:
            by_reason.setdefault(reason, []).append(risk.full_name)
    by_names: dict[str, list[str]] = {}
    for reason, names in by_reason.items():
        by_names.setdefault(some(names, 2), []).append(reason)
    parts = [f"{names} ({'; '.join(reasons)})" for names, reasons in by_names.items()]
    return f"Requests may fail for {', and for '.join(parts)}." if parts else ""
