"""Asks more of the state that manifests leave: would they fit afresh, roll out again, and scale up?"""

from msgspec.structs import replace

from extender.engine.fit.chain import Fit
from extender.engine.mistakes import about_rules
from extender.forecast.outcome import Outlook, Rollout
from extender.forecast.verdict import read_rollout
from extender.readers.kinds.workloads import MAX_REPLICAS
from extender.simulator.actions.apply import ROLLING_KINDS, Applied, submit, withdraw
from extender.simulator.diagnosis import Diagnosis
from extender.simulator.play import Play


def _restart(play: Play, applied: Applied, replicas: int | None, *, afresh: bool) -> Rollout:
    with play.branch() as branch:
        if afresh:
            withdraw(branch, applied)
        again = submit(branch, replace(applied.workload, replicas=replicas), restart=True)
        branch.clock.settle()
        diagnosis = Diagnosis(play.simulator, [*play.log, *branch.log], explains=True)
        return read_rollout(play.simulator, diagnosis, again)


def outlook_of(play: Play, rollout: Rollout) -> Outlook:
    applied = rollout.applied
    workload = applied.workload
    outlook = Outlook()
    has_just_rolled_out = applied.is_update and applied.rolls_out
    if rollout.old_pods:
        outlook.afresh = _restart(play, applied, workload.replicas, afresh=True)
    elif rollout.is_complete and workload.kind in ROLLING_KINDS and not has_just_rolled_out:
        outlook.next_rollout = _restart(play, applied, workload.replicas, afresh=False)
    autoscaler = play.cluster.autoscaler_of(workload.key)
    if autoscaler and autoscaler.most > rollout.wanted:
        fitting = _restart(play, applied, min(autoscaler.most, MAX_REPLICAS), afresh=True).placements.total()
        if fitting < autoscaler.most:
            outlook.hints.append(
                f"Its autoscaler may ask for {autoscaler.most} replicas, and only {fitting} fit."
            )
    first_name = f"{workload.name}-{workload.first_ordinal}" if workload.kind == "StatefulSet" else ""
    if blueprint := play.simulator.templates.blueprint(workload, first_name):
        outlook.hints[:0] = about_rules(play.cluster.cache, blueprint.pod)
        outlook.not_judged = Fit(play.cluster.cache, blueprint.pod).all_not_judged()
    return outlook
