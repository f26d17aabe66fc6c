"""Reads Warning Events."""

from msgspec import Raw, field

from extender.model.durations import seconds_of
from extender.model.moves import WarningEvent
from extender.readers.parts.decoding import Wire, decode
from extender.readers.parts.metadata import Metadata

_LONGEST_MESSAGE = 400


class _Subject(Wire):
    kind: str = ""
    name: str = ""
    uid: str = ""


class _Event(Wire):
    metadata: Metadata
    involved_object: _Subject = field(default_factory=_Subject)
    reason: str = ""
    message: str = ""
    last_timestamp: str | None = None


def read_warning(data: bytes | Raw, namespace: str = "default") -> WarningEvent:
    wire = decode(data, _Event)
    subject = wire.involved_object
    return WarningEvent(
        *wire.metadata.key(namespace),
        f"{subject.kind}/{subject.name}",
        subject.uid,
        wire.reason,
        wire.message[:_LONGEST_MESSAGE],
        seconds_of(wire.last_timestamp or wire.metadata.creation_timestamp or ""),
    )
