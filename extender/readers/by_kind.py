"""The reader of each kind besides pods, nodes and namespaces."""

from collections.abc import Callable
from functools import partial
from typing import Any

from extender.model.admission import LIMIT_RANGE, PRIORITY_CLASS, QUOTA, RUNTIME_CLASS
from extender.model.budgets import BUDGET
from extender.model.guard import NODE_CLAIM
from extender.model.kinds import CONTROLLER_KINDS, NAMED
from extender.model.moves import EVENT
from extender.model.services import API_SERVICE, HTTP_ROUTE, INGRESS, SERVICE
from extender.model.storage import CLAIM, CSI_DRIVER, CSI_NODE, STORAGE_CLASS, VOLUME
from extender.model.webhooks import MUTATING, VALIDATING
from extender.model.workloads import AUTOSCALER
from extender.readers import storage
from extender.readers.kinds import admission, services
from extender.readers.kinds.budgets import read_budget
from extender.readers.kinds.events import read_warning
from extender.readers.kinds.node_claims import read_node_claim
from extender.readers.kinds.references import read_name
from extender.readers.kinds.webhooks import read_webhook_configuration
from extender.readers.kinds.workloads import read_autoscaler, read_workload
from extender.readers.pods.objects import PodReader, read_namespace, read_node

# Each takes the JSON, and the namespace for an object that names none.
READERS: dict[str, Callable[..., Any]] = {
    CLAIM: storage.read_claim,
    VOLUME: storage.read_volume,
    STORAGE_CLASS: storage.read_storage_class,
    CSI_NODE: storage.read_csi_node,
    CSI_DRIVER: storage.read_csi_driver,
    BUDGET: read_budget,
    AUTOSCALER: read_autoscaler,
    QUOTA: admission.read_quota,
    LIMIT_RANGE: admission.read_limit_range,
    RUNTIME_CLASS: admission.read_runtime_class,
    PRIORITY_CLASS: admission.read_priority_class,
    SERVICE: services.read_service,
    INGRESS: services.read_route,
    HTTP_ROUTE: services.read_route,
    API_SERVICE: services.read_api_service,
    MUTATING: partial(read_webhook_configuration, MUTATING),
    VALIDATING: partial(read_webhook_configuration, VALIDATING),
    **{kind.name: read_name for kind in NAMED.values()},
    **{kind: partial(read_workload, kind) for kind in CONTROLLER_KINDS},
}


def reader_of(kind: str, pods: PodReader) -> Callable[..., Any]:
    """For any kind that is watched."""
    others: dict[str, Callable[..., Any]] = {
        "Pod": pods.read,
        "Node": read_node,
        "Namespace": read_namespace,
        EVENT: read_warning,
        NODE_CLAIM: read_node_claim,
    }
    return others.get(kind) or READERS[kind]
