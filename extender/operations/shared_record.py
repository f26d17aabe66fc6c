"""A value that several processes share. It stands in a Lease, and is written with compare-and-swap."""

from typing import Generic, TypeVar

import msgspec

from extender.kube.api import Api
from extender.model.errors import ApiError

T = TypeVar("T")
LEASE_GROUP = "coordination.k8s.io"
LEASE_NAMESPACE = "kube-system"
_LEASES = f"/apis/{LEASE_GROUP}/v1/namespaces/{LEASE_NAMESPACE}/leases"


class SharedRecord(Generic[T]):
    def __init__(self, api: Api, name: str, annotation: str, entry_type: type[T]) -> None:
        self._api = api
        self._name = name
        self._annotation = annotation
        self._decoder = msgspec.json.Decoder(list[entry_type])  # type: ignore[valid-type]
        self._version: str | None = None

    def read(self) -> list[T]:
        try:
            metadata = self._api.call("GET", f"{_LEASES}/{self._name}")["metadata"]
        except ApiError as error:
            if error.status != 404:
                raise
            metadata = {}
        self._version = metadata.get("resourceVersion")
        try:
            return self._decoder.decode(metadata.get("annotations", {}).get(self._annotation, "[]"))
        except msgspec.DecodeError as error:
            lease = f"{LEASE_NAMESPACE}/{self._name}"
            raise ApiError(0, f"the Lease {lease} cannot be read, so delete it: {error}") from None

    def write(self, entries: list[T]) -> bool:
        """False if anyone has written since the last read."""
        metadata = {
            "name": self._name,
            "annotations": {self._annotation: msgspec.json.encode(entries).decode()},
        }
        try:
            if self._version is None:
                self._api.call("POST", _LEASES, {"metadata": metadata})
            else:
                lease = {"metadata": metadata | {"resourceVersion": self._version}}
                self._api.call("PUT", f"{_LEASES}/{self._name}", lease)
        except ApiError as error:
            if error.status in (404, 409):
                return False
            raise
        return True
