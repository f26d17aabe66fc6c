"""Why a node is refused. kube-scheduler tallies these by their text, so each is a constant."""

from enum import StrEnum


class Reason(StrEnum):
    """In the order that they are checked. The names, in lower case, are metric labels."""

    UNREADABLE = "node(s) were not judged because the pod's rules cannot be read"
    POD_LIMIT = "node(s) were not judged because the pod's affinity terms are past affinity-extender's limits"
    NAMESPACE_LIMIT = (
        "node(s) were not judged because the rules of other pods are past affinity-extender's limits"
    )
    UNKNOWN_NODE = "node(s) were not yet known to affinity-extender"
    AFFINITY = "node(s) didn't match pod affinity rules"
    ANTI_AFFINITY = "node(s) didn't match pod anti-affinity rules"
    EXISTING_ANTI_AFFINITY = "node(s) didn't satisfy existing pods anti-affinity rules"
    MIN_PER_DOMAIN = "node(s) didn't have enough selected pods in their domain (minPerDomain)"
    MATCH_ALL = "node(s) didn't have every selected pod in their domain (match: all)"
    MAX_PER_DOMAIN = "node(s) would exceed the pod's maxPerDomain"
    EXISTING_MAX_PER_DOMAIN = "node(s) would exceed existing pods maxPerDomain"
    HELD = "node(s) had no room beside a pod that has preempted there"
    STRICT = "node(s) weren't the best for the pod's strict preferences"
    GANG = "node(s) weren't the one chosen for this member of a pod group"


RANK = {reason: rank for rank, reason in enumerate(Reason)}


def reasons_in(message: str) -> list[Reason]:
    """Ours among those that kube-scheduler has tallied into a pod's condition."""
    return [reason for reason in Reason if reason in message]
