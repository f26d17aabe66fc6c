"""What pods and claims use of a ResourceQuota."""

from collections import Counter
from collections.abc import Iterable

from extender.model.admission import Quota
from extender.model.objects import Pod
from extender.model.selectors import Requirement
from extender.model.storage import Claim
from extender.simulator.core.causes import Cause, OverQuota, Refused

_MUST_BE_STATED = ("cpu", "memory")


def _scopes_of(pod: Pod) -> dict[str, str]:
    stated = {name for name, _ in pod.needs.requests + pod.needs.limits}
    scopes = {
        "Terminating" if pod.needs.has_deadline else "NotTerminating": "",
        "BestEffort" if stated.isdisjoint(_MUST_BE_STATED) else "NotBestEffort": "",
    }
    if pod.priority_class:
        scopes["PriorityClass"] = pod.priority_class
    for term in pod.terms:
        if term.selection.namespace_selector is not None or term.selection.namespaces != {pod.namespace}:
            scopes["CrossNamespacePodAffinity"] = ""
    return scopes


def _in_scope(scopes: tuple[Requirement, ...], pod: Pod) -> bool:
    return not scopes or all(scope.matches(_scopes_of(pod)) for scope in scopes)


def _asked(pod: Pod) -> dict[str, int]:
    asked = {"count/pods": 1}
    for name, value in pod.needs.requests:
        asked[name] = value
        asked[f"requests.{name}"] = value
    for name, value in pod.needs.limits:
        asked[f"limits.{name}"] = value
    return asked


def _unstated(quota: Quota, pod: Pod) -> str:
    for container in pod.needs.containers:
        for name in _MUST_BE_STATED:
            if quota.hard.keys() & {name, f"requests.{name}"} and name not in dict(container.requests):
                return f"requests.{name}"
            if f"limits.{name}" in quota.hard and name not in dict(container.limits):
                return f"limits.{name}"
    return ""


class Usage:
    """Of the pods in one quota's scopes."""

    def __init__(self, quota: Quota) -> None:
        self.name = quota.name
        self._scopes = quota.scopes
        self._used = Counter[str]()

    def count(self, pod: Pod, change: int) -> None:
        if _in_scope(self._scopes, pod):
            for name, value in _asked(pod).items():
                self._used[name] += change * value

    def trust(self, quota: Quota) -> None:
        """The quota's own status may count pods that the input lacks."""
        self._used |= Counter(quota.used)

    def refusal(self, quota: Quota, pod: Pod) -> Cause | None:
        if not _in_scope(self._scopes, pod):
            return None
        if unstated := _unstated(quota, pod):
            return Refused(
                f"the ResourceQuota {quota.name} refuses it: every container must state {unstated}"
            )
        return _excess(quota, _asked(pod), self._used)


def _excess(quota: Quota, asked: dict[str, int], used: Counter[str]) -> OverQuota | None:
    for name, hard in quota.hard.items():
        if asked.get(name) and used[name] + asked[name] > hard:
            return OverQuota(quota, name, asked, dict(used))
    return None


def _claimed(claim: Claim) -> dict[str, int]:
    asked = {"persistentvolumeclaims": 1, "requests.storage": claim.size}
    of_class = {f"{claim.storage_class}.storageclass.storage.k8s.io/{name}": n for name, n in asked.items()}
    return asked | of_class | {"count/persistentvolumeclaims": 1}


def claim_refusal(quota: Quota, claim: Claim, existing: Iterable[Claim]) -> OverQuota | None:
    asked = _claimed(claim)
    if quota.scopes or quota.hard.keys().isdisjoint(asked):
        return None
    used = Counter[str]()
    for other in existing:
        used.update(_claimed(other))
    return _excess(quota, asked, used)
