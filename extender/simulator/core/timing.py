"""How long pods take to start and to stop."""

from statistics import median_low
from typing import NamedTuple

from extender.model.objects import Pod

DEFAULT_STARTUP = 20
DEFAULT_NODE_STARTUP = 120
_LONGEST_STARTUP = 1800  # A pod whose conditions show more than this has been unready since it started.


class Timing(NamedTuple):
    startup_factor: int = 1
    exit_seconds: int | None = 1  # After the preStop sleep. None: a pod uses its whole grace period.

    def stop_seconds(self, pod: Pod) -> int:
        lifetime = pod.needs.lifetime
        if self.exit_seconds is None:
            return lifetime.grace_period
        return min(lifetime.pre_stop + self.exit_seconds, lifetime.grace_period)

    def __str__(self) -> str:
        parts = []
        if self.startup_factor > 1:
            parts.append("pods take twice as long to start")
        if self.exit_seconds is None:
            parts.append("pods use their whole grace period")
        elif self.exit_seconds == 0:
            parts.append("pods stop at once")
        return " and ".join(parts)


LIKELY_TIMING = Timing()
# A quick stop brings the next drain forward. A slow one delays a StatefulSet, and runs into time-outs.
QUICK_STOP = Timing(2, 0)
SLOW_STOP = Timing(2, None)
SLOW_STARTS = (QUICK_STOP, SLOW_STOP)
OTHER_TIMINGS = (*SLOW_STARTS, Timing(1, None))


def observed_startup(pods: list[Pod]) -> int | None:
    """The typical time from PodScheduled to Ready, or None if none of the pods shows it."""
    seen = []
    for pod in pods:
        if pod.startup is not None and pod.startup <= _LONGEST_STARTUP + pod.needs.lifetime.probe_delay:
            seen.append(pod.startup)
    return max(1, median_low(seen)) if seen else None
