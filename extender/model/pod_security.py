"""The Pod Security Standards: which checks a namespace's level enforces."""

import re
from collections.abc import Collection
from typing import NamedTuple

from extender.model.selectors import Labels

ENFORCE = "pod-security.kubernetes.io/enforce"
VERDICT = "affinity-extender/pod-security"  # In a snapshot: the checks that a pod fails, joined by commas.
# No level enforces it. It stands among the checks of a pod with hostUsers: false.
USER_NAMESPACE = "userNamespace"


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
    USER_NAMESPACE: Standard("none"),
}
_RELAXED_SINCE = 35


def enforced_level(namespace_labels: Labels) -> str:
    """Nothing for `privileged`. The admission plugin takes a level that it cannot read for `restricted`."""
    level = namespace_labels.get(ENFORCE, "privileged")
    if level == "privileged":
        return ""
    return level if level == "baseline" else "restricted"


def enforced_among(failed_checks: Collection[str], namespace_labels: Labels, minor_version: int) -> list[str]:
    level = enforced_level(namespace_labels)
    if not level:
        return []
    version = re.fullmatch(r"v1\.([0-9]{1,4})", namespace_labels.get(f"{ENFORCE}-version", ""))
    relaxed = set()
    if version:
        minor_version = min(minor_version, int(version[1]))
    if USER_NAMESPACE in failed_checks and minor_version >= _RELAXED_SINCE:
        relaxed = {"runAsNonRoot", "runAsUser"} | ({"procMount"} if level == "baseline" else set())
    found = []
    for check in failed_checks:
        standard = STANDARDS[check]
        is_too_new = version is not None and int(version[1]) < standard.since
        if standard.level in ("baseline", level) and not is_too_new and check not in relaxed:
            found.append(check)
    return found
