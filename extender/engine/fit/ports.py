"""Host ports."""

from collections.abc import Sequence

from extender.cache.cluster import Cache
from extender.engine.fit.failed_filter import FailedFilter, Filter
from extender.model.needs import HostPort
from extender.model.objects import Node, Pod

_REASON = ("node(s) didn't have free ports for the requested pod ports",)


def _conflict(one: HostPort, other: HostPort) -> bool:
    same_address = one.ip == other.ip or "0.0.0.0" in (one.ip, other.ip)
    return same_address and (one.port, one.protocol) == (other.port, other.protocol)


def prepare(cache: Cache, pod: Pod) -> Filter | None:
    if not pod.needs.ports:
        return None
    wanted: dict[int, list[HostPort]] = {}
    for port in pod.needs.ports:
        wanted.setdefault(port.port, []).append(port)

    def check(node: Node, nominated: Sequence[Pod]) -> FailedFilter | None:
        held = {
            f"host port {port} is held by {other}": other
            for other in (*cache.on_node(node.name), *nominated)
            for port in other.needs.ports
            if any(_conflict(port, wanted_port) for wanted_port in wanted.get(port.port, ()))
        }
        return FailedFilter("ports", _REASON, lambda: "; ".join(held), list(held.values())) if held else None

    return check
