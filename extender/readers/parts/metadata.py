"""The metadata that every kind of object has."""

from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Raw

from extender.model.errors import InputError
from extender.readers.parts.decoding import Wire, decode_or


class OwnerReference(Wire):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    controller: Any = None


class Metadata(Wire):
    name: str = ""
    generate_name: str | None = None
    namespace: str | None = None
    uid: str | None = None
    resource_version: str | None = None
    generation: int = 0
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None
    labels: dict[str, str] | None = None
    annotations: dict[str, Any] | None = None
    owner_references: list[OwnerReference] | None = None

    def key(self, namespace: str) -> tuple[str, str]:
        """`namespace` is for an object that names none."""
        return self.namespace or namespace, self.name

    @property
    def controller(self) -> str:
        """Kind/name, or nothing."""
        owner = controller_among(self.owner_references or ())
        return f"{owner.kind}/{owner.name}" if owner else ""


def controller_among(owners: Iterable[OwnerReference]) -> OwnerReference | None:
    for owner in owners:
        if owner.controller is True:
            return owner
    return None


def document_of(given: dict[str, Any]) -> bytes:
    """An object as JSON, without the two fields that repeat all the others."""
    metadata = dict(given.get("metadata") or {})
    metadata.pop("managedFields", None)
    metadata.pop("resourceVersion", None)  # Or every write of a status would count as a change.
    if metadata.get("annotations"):
        metadata["annotations"] = dict(metadata["annotations"])
        metadata["annotations"].pop("kubectl.kubernetes.io/last-applied-configuration", None)
    return msgspec.json.encode(given | {"metadata": metadata})


class _Name(Wire):
    namespace: str | None = None
    name: str = ""


class _Named(Wire):
    metadata: _Name


def key_in(data: bytes | Raw, namespace: str = "") -> tuple[str, str]:
    """The namespace and the name, and nothing else. Both are empty if they cannot be read."""
    named = decode_or(None, data, _Named)
    return (named.metadata.namespace or namespace, named.metadata.name) if named else ("", "")


def unreadable_in_words(kind: str, key: tuple[str, str], error: InputError) -> str:
    name = "/".join(filter(None, key))
    subject = f"the {kind} {name}" if name else f"a {kind}"
    return f"{subject} cannot be read ({error})"
