"""Reads what a pod's spec says of the time that it takes to start and to stop."""

import re
from typing import Any

from extender.model.needs import Lifetime
from extender.readers.parts.containers import WireContainer, WithContainers
from extender.readers.parts.decoding import Wire, convert

_SLEEP = re.compile(r"\bsleep +([0-9]{1,6})")


class _Gate(Wire):
    condition_type: str = ""


class _Spec(WithContainers):
    termination_grace_period_seconds: int | None = None
    readiness_gates: list[_Gate] | None = None


def pre_stop_sleep(container: WireContainer) -> int:
    """Seconds, whether the hook is a sleep action or a command that runs `sleep`."""
    handler = container.lifecycle.pre_stop if container.lifecycle else None
    if handler is None:
        return 0
    if handler.sleep:
        return handler.sleep.seconds
    words = handler.exec.command if handler.exec else None
    script = " ".join(map(str, words or ()))
    return sum(map(int, _SLEEP.findall(script)))


def _probe_delay(container: WireContainer) -> int:
    probes = filter(None, (container.readiness_probe, container.startup_probe))
    return max((probe.initial_delay_seconds or 0 for probe in probes), default=0)


def read_lifetime(given: Any) -> Lifetime:
    spec = convert(given, _Spec, "spec")
    containers = spec.all_containers
    grace_period = spec.termination_grace_period_seconds
    if grace_period is None:
        grace_period = Lifetime().grace_period
    return Lifetime(
        has_probe=any(each.readiness_probe or each.startup_probe for each in spec.containers or ()),
        probe_delay=max(map(_probe_delay, containers), default=0),
        pre_stop=max(map(pre_stop_sleep, containers), default=0),
        grace_period=grace_period,
        readiness_gates=tuple(gate.condition_type for gate in spec.readiness_gates or ()),
    )
