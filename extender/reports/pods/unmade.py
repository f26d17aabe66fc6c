"""Workloads that are short of replicas, because their pods were never made."""

from collections.abc import Iterator

from extender.model.kinds import CONTROLLER_KINDS
from extender.model.objects import Pod
from extender.model.workloads import Workload
from extender.reports.shapes import OfWorkload
from extender.simulator.core.groups import Group
from extender.simulator.diagnosis import Diagnosis
from extender.simulator.play import playing
from extender.simulator.simulator import Simulator


class Shortfall(OfWorkload):
    missing: int
    reason: str

    def __str__(self) -> str:
        return f"{self.workload} lacks {self.missing} of its pods: {self.reason}"


def _reason(simulator: Simulator, group: Group, controller: Workload) -> str:
    with playing(simulator) as play:
        play.api.apply_workload(controller, is_rescaled=False)
        play.clock.sleep(0)
        cause = Diagnosis(simulator, play.log, explains=False).held_back.get(group)
    said = f"{controller.kind_and_name} says: {controller.failure}" if controller.failure else ""
    unknown = "nothing that is known here stops them; look at its Events, and at kube-controller-manager"
    return ". ".join(filter(None, (str(cause or ""), said))) or unknown


def shortfalls(simulator: Simulator, namespace: str | None) -> Iterator[tuple[Shortfall, Pod | None]]:
    """Each with the pod that its controller would make."""
    kinds = simulator.cache.objects.by_kind
    namespaces = {where for kind in CONTROLLER_KINDS for where, _ in kinds.get(kind, ())}
    if namespace is not None:
        namespaces &= {namespace}
    for where in sorted(namespaces):
        for group in simulator.short_of_pods(where):
            if controller := simulator.cluster.controller(group):
                missing = (controller.replicas or 0) - group.active
                blueprint = simulator.templates.blueprint(controller)
                reason = _reason(simulator, group, controller)
                yield Shortfall(*group.totals.key, missing, reason), blueprint.pod if blueprint else None
