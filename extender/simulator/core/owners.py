"""What becomes of a pod that is evicted, by the kind of its controller."""

from enum import StrEnum, auto
from typing import NamedTuple

from extender.model.errors import InputError
from extender.model.objects import CONTROL_PLANE, Pod


class Behaviour(StrEnum):
    REPLACES = auto()  # A new pod, as soon as the old one is terminating.
    RECREATES = auto()  # A pod of the same name and claims, once the old one is gone.
    NODE = auto()  # The pod belongs to its node.
    NEVER = auto()
    UNKNOWN = auto()


class Owner(NamedTuple):
    behaviour: Behaviour
    rewrites_budgets: bool = False  # It changes its own budgets when a node is cordoned.
    note: str = ""
    has_scale: bool = True  # Without a scale subresource, a budget can give only a whole minAvailable.
    runs_as: tuple[str, ...] = ()  # How the name of the operator's own Deployment ends.
    is_static: bool = False  # A kubelet runs the pod from a file.


BUILT_IN = {
    ("ReplicaSet", "apps"): Owner(Behaviour.REPLACES),
    ("ReplicationController", ""): Owner(Behaviour.REPLACES),
    ("Job", "batch"): Owner(Behaviour.REPLACES, has_scale=False),
    ("StatefulSet", "apps"): Owner(Behaviour.RECREATES),
    ("DaemonSet", "apps"): Owner(Behaviour.NODE, has_scale=False),
    ("Node", ""): Owner(Behaviour.NODE, has_scale=False, is_static=True),
    (CONTROL_PLANE, ""): Owner(Behaviour.NODE, has_scale=False, is_static=True),
}
_BUILT_IN_KINDS = {kind: owner for (kind, _), owner in BUILT_IN.items()}
_KRUISE = ("kruise-controller-manager",)
_CLOUDNATIVE_PG = "postgresql.cnpg.io"
ROLE_LABELS = ("cnpg.io/instanceRole", "role")
# Each row follows that project's own documentation.
OPERATORS = {
    ("CloneSet", "apps.kruise.io"): Owner(Behaviour.REPLACES, runs_as=_KRUISE),
    ("StatefulSet", "apps.kruise.io"): Owner(Behaviour.RECREATES, runs_as=_KRUISE),
    ("DaemonSet", "apps.kruise.io"): Owner(Behaviour.NODE, has_scale=False, runs_as=_KRUISE),
    ("StrimziPodSet", "core.strimzi.io"): Owner(
        Behaviour.RECREATES, has_scale=False, runs_as=("strimzi-cluster-operator",)
    ),
    ("Cluster", _CLOUDNATIVE_PG): Owner(
        Behaviour.RECREATES, runs_as=("cnpg-controller-manager", "cloudnative-pg")
    ),
    ("InstanceManager", "longhorn.io"): Owner(Behaviour.NODE, rewrites_budgets=True),
    ("TaskRun", "tekton.dev"): Owner(Behaviour.NEVER),
    ("VirtualMachineInstance", "kubevirt.io"): Owner(
        Behaviour.UNKNOWN,
        rewrites_budgets=True,
        note="KubeVirt may start the new pod before the old one goes",
    ),
}

Owners = dict[tuple[str, str], Owner]


def parse_owner(text: str) -> Owners:
    """KIND[.GROUP]=BEHAVIOUR. With no group, it stands for that kind in every group."""
    name, _, behaviour = text.partition("=")
    kind, _, group = name.strip().partition(".")
    if not kind or behaviour.strip().lower() not in list(Behaviour):
        raise InputError(f"--owner {text}: expected KIND[.GROUP]= and one of {', '.join(Behaviour)}")
    return {(kind, group or "*"): Owner(Behaviour(behaviour.strip().lower()))}


def is_built_in(kind: str, group: str) -> bool:
    """A reference that was typed by hand may lack its apiVersion."""
    return (kind, group) in BUILT_IN or (not group and kind in _BUILT_IN_KINDS)


def owner_of(kind: str, group: str, given: Owners) -> Owner:
    if not kind:
        return Owner(Behaviour.NEVER)
    if is_built_in(kind, group):
        return _BUILT_IN_KINDS[kind]
    known = OPERATORS.get((kind, group), Owner(Behaviour.UNKNOWN))
    said = given.get((kind, group)) or given.get((kind, "*"))
    if said is None:
        return known
    return known._replace(behaviour=said.behaviour, rewrites_budgets=False, note="")


def is_primary(pod: Pod) -> bool:
    """Of a CloudNativePG cluster."""
    if pod.controller_group != _CLOUDNATIVE_PG:
        return False
    return any(pod.labels.get(key) == "primary" for key in ROLE_LABELS)
