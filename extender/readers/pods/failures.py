"""Reads why a pod does not start, from its containers' states."""

from extender.readers.parts.decoding import Wire, decode_or
from extender.readers.pods.needs import FitStatus

_STARTING = (None, "", "ContainerCreating", "PodInitializing")
_LONGEST_MESSAGE = 300


class _State(Wire):
    reason: str | None = None
    message: str | None = None
    exit_code: int = 0


class _States(Wire):
    waiting: _State | None = None
    terminated: _State | None = None


def container_failure(status: FitStatus) -> str:
    for container in (*(status.init_container_statuses or ()), *(status.container_statuses or ())):
        now = decode_or(_States(), container.state, _States)
        if now.waiting and now.waiting.reason not in _STARTING:
            return f"{now.waiting.reason}: {now.waiting.message or ''}".removesuffix(": ")[:_LONGEST_MESSAGE]
        ended = now.terminated or decode_or(_States(), container.last_state, _States).terminated
        if ended and ended.exit_code:
            return f"{ended.reason or 'Error'}: a container has exited with code {ended.exit_code}"
    return ""
