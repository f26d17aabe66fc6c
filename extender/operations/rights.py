"""Asks the API server for the rights that a drain needs, before anything is changed."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from extender.model.errors import InputError
from extender.model.kinds import KINDS
from extender.model.words import some
from extender.operations.lease import LEASE_GROUP, LEASE_NAME, LEASE_NAMESPACE

if TYPE_CHECKING:
    from extender.kube.api import Api

_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


class Right(NamedTuple):
    verb: str
    resource: str
    group: str = ""
    namespace: str = ""
    subresource: str = ""
    name: str = ""

    def __str__(self) -> str:
        resource = f"{self.resource}/{self.subresource}" if self.subresource else self.resource
        return f"{self.verb} {resource} in {self.namespace}" if self.namespace else f"{self.verb} {resource}"


def to_drain() -> list[Right]:
    rights = [Right("patch", "nodes"), Right("create", "leases", LEASE_GROUP, LEASE_NAMESPACE)]
    rights += [
        Right(verb, "leases", LEASE_GROUP, LEASE_NAMESPACE, name=LEASE_NAME) for verb in ("get", "update")
    ]
    rights += [
        Right(verb, resource, kind.group) for resource, kind in KINDS.items() for verb in ("list", "watch")
    ]
    return rights


def to_move_pods(namespaces: Iterable[str]) -> list[Right]:
    rights = []
    for namespace in sorted(namespaces):
        rights.append(Right("create", "pods", namespace=namespace, subresource="eviction"))
        rights += [Right(verb, "pods", namespace=namespace) for verb in ("get", "patch")]
        rights.append(Right("create", "events", namespace=namespace))
    return rights


def _is_granted(api: "Api", right: Right) -> bool:
    review = api.call("POST", _REVIEWS, {"spec": {"resourceAttributes": right._asdict()}})
    return bool(review["status"]["allowed"])


def require(api: "Api", rights: Iterable[Right]) -> None:
    missing = [right for right in rights if not _is_granted(api, right)]
    if missing:
        raise InputError(
            f"drain needs these rights, and has changed nothing: {some(missing, 12)}. "
            "The chart's ClusterRole for drain has them all"
        )
