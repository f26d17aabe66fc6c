"""Reads Karpenter's NodeClaims."""

from msgspec import Raw, field

from extender.model.durations import seconds_of
from extender.model.guard import NodeClaim
from extender.model.objects import NODE_ENDS_AT
from extender.readers.parts.decoding import Wire, decode
from extender.readers.parts.metadata import Metadata


class _Status(Wire):
    node_name: str = ""


class _NodeClaim(Wire):
    metadata: Metadata
    status: _Status = field(default_factory=_Status)


def read_node_claim(data: bytes | Raw) -> NodeClaim:
    wire = decode(data, _NodeClaim)
    ends_at = seconds_of(str((wire.metadata.annotations or {}).get(NODE_ENDS_AT)))
    return NodeClaim(wire.metadata.name, wire.status.node_name, ends_at)
