"""Reads why a pod does not start, from its containers' states."""

from msgspec import Raw

from extender.model.errors import InputError
from extender.readers.parts.decoding import ABSENT, Wire, decode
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


def _states(data: Raw) -> _States:
    try:
        return _States() if data == ABSENT else decode(data, _States)
    except InputError:
        return _States()


def container_failure(status: FitStatus) -> str:
    for container in (*(status.init_container_statuses or ()), *(status.container_statuses or ())):
        now = _states(container.state)
        if now.waiting and now.waiting.reason not in _STARTING:
            return f"{now.waiting.reason}: {now.waiting.message or ''}".removesuffix(": ")[:_LONGEST_MESSAGE]
        ended = now.terminated or _states(container.last_state).terminated
        if ended and ended.exit_code:
            return f"{ended.reason or 'Error'}: a container has exited with code {ended.exit_code}"
    return ""
