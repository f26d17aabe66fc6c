"""Why a pod is not ready at the end of a run."""

from extender.engine.obstacles import obstacles
from extender.model.objects import Pod
from extender.simulator.causes import Cause, Unschedulable
from extender.simulator.controllers.daemonset import node_of
from extender.simulator.placement import SAMPLE, interleaved
from extender.simulator.run import Run
from extender.simulator.waitlist import likeness

_SMALL_SAMPLE = 12


def why_not_ready(run: Run, pod: Pod) -> Cause | None:
    """None for a pod that is ready, or was not before the run either."""
    if pod.node:
        return None if pod.ready else run.trace.not_starting.get(pod.uid)
    if not run.trace.explains:
        return Unschedulable(pod, [])
    key = likeness(pod)
    if key not in run.trace.unschedulable:
        run.trace.unschedulable[key] = _tally(run, pod)
    return run.trace.unschedulable[key]


def _tally(run: Run, pod: Pod) -> Unschedulable:
    """Of every node, until a forecast has tallied so many that it goes on with samples."""
    simulator, cache = run.simulator, run.cluster.cache
    names = interleaved(cache.topology)
    sampled = len(names) > SAMPLE and simulator.tallies_left < len(names)
    if run.cluster.group_of(pod).belongs_to_nodes:  # The other nodes are no obstacle to it.
        names, sampled = [name for name in [node_of(pod)] if name in cache.topology.nodes], False
    elif sampled:
        names = names[:: len(names) // _SMALL_SAMPLE | 1]
    simulator.tallies_left -= len(names)
    found = obstacles(cache, pod, stock=simulator.placer.is_stock(pod), among=sorted(names))
    return Unschedulable(pod, found, sampled)
