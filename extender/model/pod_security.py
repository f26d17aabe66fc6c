"""The Pod Security Standards: which checks a namespace's level enforces."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from extender.model.selectors import Labels

ENFORCE = "pod-security.kubernetes.io/enforce"
VERDICT = "affinity-extender/pod-security"  # In a snapshot: the checks that a pod fails, joined by commas.


class Standard(NamedTuple):
    level: str
    since: int = 0  # The minor version of Kubernetes that added the check.


STANDARDS = {
    "hostProcess": Standard("baseline"),
    "hostNamespaces": Standard("baseline"),
    "privileged": Standard("baseline"),
    "addedCapabilities": Standard("baseline"),
    "hostPathVolumes": Standard("baseline"),
    "hostPorts": Standard("baseline"),
    "hostProbes": Standard("baseline", 34),
    "appArmorProfile": Standard("baseline"),
    "seLinuxOptions": Standard("baseline"),
    "procMount": Standard("baseline"),
    "unconfinedSeccomp": Standard("baseline", 19),
    "sysctls": Standard("baseline"),
    "volumeTypes": Standard("restricted"),
    "allowPrivilegeEscalation": Standard("restricted", 8),
    "runAsNonRoot": Standard("restricted"),
    "runAsUser": Standard("restricted", 23),
    "seccompProfile": Standard("restricted", 19),
    "capabilities": Standard("restricted", 22),
}


def enforced_level(namespace_labels: Labels) -> str:
    """Nothing for `privileged`. The admission plugin takes a level that it cannot read for `restricted`."""
    level = namespace_labels.get(ENFORCE, "privileged")
    if level == "privileged":
        return ""
    return level if level == "baseline" else "restricted"


def enforced_among(failed_checks: Iterable[str], namespace_labels: Labels) -> list[str]:
    level = enforced_level(namespace_labels)
    if not level:
        return []
    version = re.fullmatch(r"v1\.([0-9]{1,4})", namespace_labels.get(f"{ENFORCE}-version", ""))
    found = []
    for check in failed_checks:
        standard = STANDARDS[check]
        is_too_new = version is not None and int(version[1]) < standard.since
        if standard.level in ("baseline", level) and not is_too_new:
            found.append(check)
    return found
