"""The parts of a pod's spec that its needs, its lifetime and Pod Security are read from."""

from typing import Any

from msgspec import field

from extender.model.quantities import Quantity
from extender.readers.parts.decoding import Wire


class Resources(Wire):
    requests: dict[str, Quantity] | None = None
    limits: dict[str, Quantity] | None = None


class Port(Wire):
    host_port: int | None = None
    container_port: int | None = None
    protocol: str | None = None
    host_ip: str | None = field(default=None, name="hostIP")


class _Action(Wire):
    host: str | None = None
    seconds: int = 0
    command: list[Any] | None = None


class Handler(Wire):
    """A probe or a hook."""

    http_get: _Action | None = None
    tcp_socket: _Action | None = None
    sleep: _Action | None = None
    exec: _Action | None = None
    initial_delay_seconds: int | None = None


class Hooks(Wire):
    post_start: Handler | None = None
    pre_stop: Handler | None = None


class WireContainer(Wire):
    """Also a container's status."""

    name: str | None = None
    image: Any = None
    resources: Resources | None = None
    allocated_resources: dict[str, Quantity] | None = None
    ports: list[Port] | None = None
    restart_policy: str | None = None
    security_context: Any = None
    liveness_probe: Handler | None = None
    readiness_probe: Handler | None = None
    startup_probe: Handler | None = None
    lifecycle: Hooks | None = None


class WithContainers(Wire):
    containers: list[WireContainer] | None = None
    init_containers: list[WireContainer] | None = None
    host_network: bool | None = None

    @property
    def all_containers(self) -> list[WireContainer]:
        return [*(self.containers or ()), *(self.init_containers or ())]
