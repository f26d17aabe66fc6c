"""Asks the API server for the rights that a mover needs, before anything is changed."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from extender.kube.api import Api
from extender.model.errors import InputError
from extender.model.kinds import FOR_MOVERS, NAMED
from extender.model.words import some
from extender.operations.ledger import LEASE_NAME
from extender.operations.shared_record import LEASE_GROUP, LEASE_NAMESPACE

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


TO_CORDON = Right("patch", "nodes")


def to_follow() -> Iterator[Right]:
    """The cluster, and the other movers."""
    yield Right("create", "leases", LEASE_GROUP, LEASE_NAMESPACE)
    for verb in ("get", "update"):
        yield Right(verb, "leases", LEASE_GROUP, LEASE_NAMESPACE, name=LEASE_NAME)
    for resource, kind in FOR_MOVERS.items():
        if resource not in NAMED:
            yield from (Right(verb, resource, kind.group) for verb in ("list", "watch"))


def to_move_pods(namespaces: Iterable[str]) -> Iterator[Right]:
    for namespace in sorted(namespaces):
        yield Right("create", "pods", namespace=namespace, subresource="eviction")
        yield from (Right(verb, "pods", namespace=namespace) for verb in ("get", "patch"))
        yield Right("create", "events", namespace=namespace)


def is_granted(api: Api, right: Right) -> bool:
    review = api.call("POST", _REVIEWS, {"spec": {"resourceAttributes": right._asdict()}})
    return bool(review["status"]["allowed"])


def require(api: Api, command: str, rights: Iterable[Right]) -> None:
    missing = [right for right in rights if not is_granted(api, right)]
    if missing:
        raise InputError(
            f"{command} needs these rights, and has changed nothing: {some(missing, 12)}. "
            f"The chart's ClusterRole for {command} has them all"
        )
