"""What becomes of a pod that is evicted, by the kind of its controller."""

from enum import StrEnum, auto
from typing import NamedTuple

from extender.model.errors import InputError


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


BUILT_IN = {
    ("ReplicaSet", "apps"): Owner(Behaviour.REPLACES),
    ("ReplicationController", ""): Owner(Behaviour.REPLACES),
    ("Job", "batch"): Owner(Behaviour.REPLACES),
    ("StatefulSet", "apps"): Owner(Behaviour.RECREATES),
    ("DaemonSet", "apps"): Owner(Behaviour.NODE),
    ("Node", ""): Owner(Behaviour.NODE),
}
# Each row follows that project's own documentation.
OPERATORS = {
    ("CloneSet", "apps.kruise.io"): Owner(Behaviour.REPLACES),
    ("StatefulSet", "apps.kruise.io"): Owner(Behaviour.RECREATES),
    ("DaemonSet", "apps.kruise.io"): Owner(Behaviour.NODE),
    ("StrimziPodSet", "core.strimzi.io"): Owner(Behaviour.RECREATES),
    ("Cluster", "postgresql.cnpg.io"): Owner(Behaviour.RECREATES, rewrites_budgets=True),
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
    return (kind, group) in BUILT_IN or (not group and any(kind == each for each, _ in BUILT_IN))


def owner_of(kind: str, group: str, given: Owners) -> Owner:
    if not kind:
        return Owner(Behaviour.NEVER)
    if is_built_in(kind, group):
        return next(owner for (each, _), owner in BUILT_IN.items() if each == kind)
    found = given.get((kind, group)) or given.get((kind, "*")) or OPERATORS.get((kind, group))
    return found or Owner(Behaviour.UNKNOWN)
