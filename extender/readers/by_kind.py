"""How each kind is read. A kind's struct also says which of its fields a snapshot keeps."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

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
from extender.readers.kinds import admission, budgets, events, node_claims, references, services, webhooks
from extender.readers.kinds.workloads import WireWorkload, read_autoscaler, read_workload
from extender.readers.parts.decoding import Wire
from extender.readers.pods.objects import PodReader, read_namespace, read_node


class Reader(NamedTuple):
    wire: type[Wire]
    read: Callable[..., Any]  # It takes the JSON, and the namespace for an object that names none.


READERS = {
    CLAIM: Reader(storage.WireStorage, storage.read_claim),
    VOLUME: Reader(storage.WireStorage, storage.read_volume),
    STORAGE_CLASS: Reader(storage.WireStorage, storage.read_storage_class),
    CSI_NODE: Reader(storage.WireStorage, storage.read_csi_node),
    CSI_DRIVER: Reader(storage.WireStorage, storage.read_csi_driver),
    BUDGET: Reader(budgets.WireBudget, budgets.read_budget),
    AUTOSCALER: Reader(WireWorkload, read_autoscaler),
    QUOTA: Reader(admission.WireAdmission, admission.read_quota),
    LIMIT_RANGE: Reader(admission.WireAdmission, admission.read_limit_range),
    RUNTIME_CLASS: Reader(admission.WireAdmission, admission.read_runtime_class),
    PRIORITY_CLASS: Reader(admission.WireAdmission, admission.read_priority_class),
    SERVICE: Reader(services.WireService, services.read_service),
    INGRESS: Reader(services.WireRoute, services.read_route),
    HTTP_ROUTE: Reader(services.WireRoute, services.read_route),
    API_SERVICE: Reader(services.WireRoute, services.read_api_service),
    MUTATING: Reader(webhooks.WireConfiguration, partial(webhooks.read_configuration, MUTATING)),
    VALIDATING: Reader(webhooks.WireConfiguration, partial(webhooks.read_configuration, VALIDATING)),
    **{kind.name: Reader(Wire, references.read_name) for kind in NAMED.values()},
    **{kind: Reader(WireWorkload, partial(read_workload, kind)) for kind in CONTROLLER_KINDS},
}


def reader_of(kind: str, pods: PodReader) -> Callable[..., Any]:
    """For any kind that is watched."""
    others: dict[str, Callable[..., Any]] = {
        "Pod": pods.read,
        "Node": read_node,
        "Namespace": read_namespace,
        EVENT: events.read_warning,
        NODE_CLAIM: node_claims.read_node_claim,
    }
    return others.get(kind) or READERS[kind].read
