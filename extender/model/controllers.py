"""What reports need to know of workloads, autoscalers and the objects that give pods their defaults."""

from collections.abc import Callable
from sys import intern
from typing import Any

from msgspec import Raw, Struct, field

from extender.model.decoding import Wire, convert, decode_any
from extender.model.objects import Pod
from extender.model.quantities import Quantity
from extender.model.storage import Metadata

AUTOSCALER, LIMIT_RANGE = "HorizontalPodAutoscaler", "LimitRange"
RUNTIME_CLASS, PRIORITY_CLASS = "RuntimeClass", "PriorityClass"
_HASH_LABELS = {"pod-template-hash": "Deployment", "rollouts-pod-template-hash": "Rollout"}


def workload_of(pod: Pod) -> str:
    """Kind/name of what people call the pod's workload: the Deployment, and not its ReplicaSet."""
    kind, _, name = pod.controller.partition("/")
    for label, owner in _HASH_LABELS.items() if kind == "ReplicaSet" else ():
        if label in pod.labels and name.endswith(suffix := f"-{pod.labels[label]}"):
            return f"{owner}/{name.removesuffix(suffix)}"
    return pod.controller or f"Pod/{pod.name}"


class Controller(Struct, frozen=True, gc=False):
    namespace: str
    name: str
    replicas: int | None
    ordered: bool  # A StatefulSet that makes a pod only once those before it are ready.
    pinned: bool  # Its template names a node.


class Autoscaler(Struct, frozen=True, gc=False):
    namespace: str
    name: str
    target: str
    least: int
    most: int


class Defaults(Struct, frozen=True, gc=False):
    """A LimitRange, RuntimeClass or PriorityClass: what admission adds to a pod."""

    namespace: str
    name: str
    requests: dict[str, Quantity] = {}
    overhead: dict[str, Quantity] = {}
    node_selector: dict[str, str] = {}
    tolerations: list[Any] = []
    priority: int = 0
    preemption_policy: str | None = None
    global_default: bool = False


class _Reference(Wire):
    kind: str = ""
    name: str = ""


class _Limit(Wire):
    type: str = ""
    max: dict[str, Quantity] | None = None
    min: dict[str, Quantity] | None = None
    default: dict[str, Quantity] | None = None
    default_request: dict[str, Quantity] | None = None


class _PodSpec(Wire):
    node_name: str | None = None


class _Template(Wire):
    spec: _PodSpec | None = None


class _Spec(Wire):
    replicas: int | None = None
    pod_management_policy: str | None = None
    template: _Template | None = None
    scale_target_ref: _Reference = field(default_factory=_Reference)
    min_replicas: int | None = None
    max_replicas: int = 1
    limits: list[_Limit] | None = None


class _Scheduling(Wire):
    node_selector: dict[str, str] | None = None
    tolerations: list[Any] | None = None


class _Object(Wire):
    metadata: Metadata = field(default_factory=Metadata)
    spec: _Spec = field(default_factory=_Spec)
    overhead: dict[str, dict[str, Quantity]] | None = None
    scheduling: _Scheduling | None = None
    value: Any = 0
    preemption_policy: str | None = None
    global_default: bool | None = None


def controller_reader(*, stateful: bool) -> Callable[[bytes | Raw, str], Controller]:
    def read(data: bytes | Raw, namespace: str = "default") -> Controller:
        wire = convert(decode_any(data), _Object, "")
        spec, template = wire.spec, wire.spec.template
        return Controller(
            intern(wire.metadata.namespace or namespace),
            wire.metadata.name,
            spec.replicas,
            stateful and spec.pod_management_policy != "Parallel",
            bool(template and template.spec and template.spec.node_name),
        )

    return read


def read_autoscaler(data: bytes | Raw, namespace: str = "default") -> Autoscaler:
    wire = convert(decode_any(data), _Object, "")
    spec, target = wire.spec, wire.spec.scale_target_ref
    least = 1 if spec.min_replicas is None else spec.min_replicas
    return Autoscaler(
        wire.metadata.namespace or namespace,
        wire.metadata.name,
        f"{target.kind}/{target.name}",
        least,
        spec.max_replicas,
    )


def read_limit_range(data: bytes | Raw, namespace: str = "default") -> Defaults:
    wire, requests = convert(decode_any(data), _Object, ""), {}
    for limit in wire.spec.limits or ():
        # The API server fills each of these in from the one before.
        for given in (
            (limit.min, limit.max, limit.default, limit.default_request) if limit.type == "Container" else ()
        ):
            requests.update(given or {})
    return Defaults(wire.metadata.namespace or namespace, wire.metadata.name, requests)


def read_class(data: bytes | Raw, namespace: str = "") -> Defaults:
    wire = convert(decode_any(data), _Object, "")
    scheduling, value = wire.scheduling or _Scheduling(), str(wire.value)
    return Defaults(
        "",
        wire.metadata.name,
        overhead=(wire.overhead or {}).get("podFixed", {}),
        node_selector=scheduling.node_selector or {},
        tolerations=scheduling.tolerations or [],
        priority=convert(int(value) if value.removeprefix("-").isdecimal() else value, int, "value"),
        preemption_policy=wire.preemption_policy,
        global_default=bool(wire.global_default),
    )
