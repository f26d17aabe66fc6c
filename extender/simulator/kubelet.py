"""The kubelets: a pod becomes ready, or does not, and its deletion is confirmed."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from extender.model.objects import Pod
from extender.model.storage import CSI_DRIVER
from extender.simulator.causes import Cause, Crashes, MultiAttach, NodeIsDown
from extender.simulator.quota import OVERDUE

if TYPE_CHECKING:
    from extender.simulator.run import Run

_SHARED_MODES = {"ReadWriteMany", "ReadOnlyMany"}


class Kubelets:
    def __init__(self, run: "Run") -> None:
        self.starting: list[str] = []
        self.stopping: list[str] = []
        self.crashing: set[str] = set()
        self._run = run
        self._cache = run.cluster.cache
        self._unconfirmed: list[str] = []
        self._waiting_for: dict[str, list[str]] = {}  # By the pod that has their volume.

    def _take(self, uids: list[str]) -> list[Pod]:
        """All of them, or just one that is quicker than the others."""
        chooser = self._run.chooser
        count = 1 if chooser.sometimes(0.5) else len(uids)
        taken = chooser.ordered(uids)[:count]
        del uids[:count]
        return self._cache.known(taken)

    def _is_down(self, pod: Pod) -> bool:
        node = self._cache.topology.nodes.get(pod.node)
        return node is not None and node.is_down

    def stop(self) -> bool:
        if not self.stopping:
            return False
        for pod in self._take(self.stopping):
            if self._is_down(pod):
                self._unconfirmed.append(pod.uid)
            else:
                self._run.remove(pod)
        return True

    def end_grace_periods(self) -> bool:
        pods, self._unconfirmed = self._cache.known(self._unconfirmed), []
        for pod in pods:
            if self._run.cluster.namespace(pod.namespace).usages:
                self._run.put(replace(pod, deletion_timestamp=OVERDUE))
                self._run.quota_freed(pod.namespace)
        return bool(pods)

    def gone(self, pod: Pod) -> None:
        self.starting += self._waiting_for.pop(pod.uid, ())

    def _attached_elsewhere(self, pod: Pod) -> MultiAttach | None:
        objects = self._cache.objects
        for name in pod.claims:
            claim = objects.claim(pod.namespace, name)
            if (
                claim is None
                or _SHARED_MODES.intersection(claim.modes)
                or not (driver := objects.driver_of(claim))
            ):
                continue
            about = objects.of(CSI_DRIVER).get(("", driver))
            if about and not about.attach_required:
                continue
            for other in self._cache.known(self._cache.by_claim[f"{pod.namespace}/{name}"]):
                if other.node not in ("", pod.node) and other.started:
                    return MultiAttach(name, other)
        return None

    def _obstacle(self, pod: Pod) -> Cause | None:
        if self._is_down(pod):
            return NodeIsDown(pod.node)
        if pod.claims and (held := self._attached_elsewhere(pod)):
            self._waiting_for.setdefault(held.holder.uid, []).append(pod.uid)
            return held
        return Crashes() if pod.uid in self.crashing else None

    def start(self) -> bool:
        if not self.starting:
            return False
        run = self._run
        for pod in self._take(self.starting):
            if pod.deletion_timestamp:
                continue
            if obstacle := self._obstacle(pod):
                run.trace.not_starting[pod.uid] = obstacle
                run.trace.anything_waited = True
                run.put(replace(pod, started=isinstance(obstacle, Crashes), unready=True))
            else:
                run.put(replace(pod, started=True, ready=True, unready=False, ready_since=run.tick()))
        return True
