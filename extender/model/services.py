"""Services, and the objects that send traffic or API requests to them."""

from msgspec import Struct

from extender.model.selectors import Selector

SERVICE = "Service"
INGRESS = "Ingress"
HTTP_ROUTE = "HTTPRoute"
API_SERVICE = "APIService"
EXTERNAL_POLICY = "externalTrafficPolicy"
# Each annotation, with what its value holds if a balancer sends straight to the pods.
DIRECT_TARGETS = {
    "alb.ingress.kubernetes.io/target-type": "ip",
    "service.beta.kubernetes.io/aws-load-balancer-nlb-target-type": "ip",
    "service.beta.kubernetes.io/aws-load-balancer-type": "nlb-ip",
    "cloud.google.com/neg": "",
}

ServiceKey = tuple[str, str]  # The namespace and the name.


class Service(Struct, frozen=True, gc=False):
    namespace: str
    name: str
    selector: Selector | None  # None if its endpoints are written by hand.
    is_external: bool = False  # A LoadBalancer or a NodePort, or it has external IPs.
    serves_only_metrics: bool = False
    local_policies: tuple[str, ...] = ()  # Those of its two traffic policies that are Local.
    targets_pods: bool = False  # A cloud's balancer sends to its pods, and not to their nodes.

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
    targets_pods: bool = False
