"""--keep-spread and --ask-for-nodes, with an autoscaler and a stock scheduler for the placeholders."""

from extender.cache.cluster import Cache
from extender.cache.replica import apply_changes, everything
from extender.engine.deletion_cost import wrong_costs
from extender.planning.placeholders import plan_placeholders
from extender.simulator.core.options import Options
from extender.simulator.placeholders import PRIORITY
from extender.simulator.simulator import Simulator
from tests.harness.in_process import READER
from tests.soak.server import name_of, with_cost

_MOST = 3


class Extras:
    def __init__(self, world):
        self.world, self.server, self.clock, self.random = world, world.server, world.clock, world.random
        self._step()

    def _step(self):
        process = self.world.processes[self.world.scheduler.pair]
        if process.alive and not process.context.freshness.not_ready(self.clock.now):
            cache = Cache()
            apply_changes(cache, everything(process.context.cache))
            self._patch_costs(cache)
            self._place_placeholders(plan_placeholders(Simulator(cache, Options(READER)), "pause", _MOST))
        self.clock.after(15 if self.world.faults else 200, self._step)

    def _patch_costs(self, cache):
        replica_sets = {}
        for pod in cache.pods.values():
            replica_sets.setdefault(pod.controller, []).append(pod)
        for replicas in replica_sets.values():
            for pod, cost in wrong_costs(cache, replicas):
                if item := self.server.pods.get(pod.name):
                    self.server.put(item, metadata=with_cost(item, cost))

    def _place_placeholders(self, plan):
        for placeholder in plan.delete:
            self.server.remove(placeholder.name)
        for _, manifest in plan.create:
            if name_of(manifest) not in self.world.checks.deleted | self.server.pods.keys():
                self.world.requests["placeholder"] += 1
                spec = {"priority": PRIORITY, "schedulerName": "other"}
                self.server.put(manifest | {"status": {}}, metadata={"uid": name_of(manifest)}, spec=spec)
                self.clock.after(5, self._grow, name_of(manifest))

    def _grow(self, name):
        """The placeholder gets to the new node first."""
        if self.world.busy and (pod := self.server.pods.get(name)):
            node = self.world.workload.add_node()
            self.server.put(pod, spec={"nodeName": name_of(node)})
