"""Services, and the objects that send traffic or API requests to them."""

from msgspec import Struct

from extender.model.selectors import Selector

SERVICE = "Service"
INGRESS = "Ingress"
HTTP_ROUTE = "HTTPRoute"
API_SERVICE = "APIService"

ServiceKey = tuple[str, str]  # The namespace and the name.


class Service(Struct, frozen=True, gc=False):
    namespace: str
    name: str
    selector: Selector | None  # None if its endpoints are written by hand.
    is_external: bool = False  # A LoadBalancer or a NodePort, or it has external IPs.

    @property
    def key(self) -> ServiceKey:
        return self.namespace, self.name

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


class Route(Struct, frozen=True, gc=False):
    """An Ingress, an HTTPRoute or an APIService."""

    namespace: str
    name: str
    backends: tuple[ServiceKey, ...]
