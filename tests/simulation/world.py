"""Wires the actors to the life cycle, and brings on the workload and the faults."""

import random
from collections import Counter
from unittest import mock

from extender.cache.cluster import Cache
from extender.lifecycle import waiting
from extender.lifecycle.context import Context, Settings
from extender.lifecycle.effects import Evict, Log, MoreDue, PatchStatus, Pause, Reply, Request
from extender.lifecycle.events import Observed, Outcome, Tick, Undecided
from extender.lifecycle.informers import key_of
from extender.lifecycle.machine import handle
from extender.model.api_error import ApiError
from extender.model.kinds import CORE, STORAGE
from extender.model.read_objects import read_namespace, read_node
from extender.model.storage import read_claim, read_storage_class
from tests.harness import build
from tests.harness.build import ZONE, rules, term
from tests.harness.in_process import READER
from tests.simulation.checks import Broken, Checks
from tests.simulation.scheduler import SAMPLE, Scheduler
from tests.simulation.server import Clock, Server, leaving, raw

APPS = {
    "plain": {},
    "loner": {"apart": [term("loner")]},
    "zonal": {"apart": [term("zonal", ZONE)]},
    "capped": {"extra": rules(apart=[term("capped", ZONE, maxPerDomain=2)])},
    "shy": {"apart": [term("guarded"), term("loner")]},
}
RESOURCES = (*CORE, *STORAGE)


class World:
    def __init__(self, seed):
        self.random, self.clock = random.Random(seed), Clock()
        self.faults = self.busy = True
        self.node_objects = build.nodes(6)
        self.nodes = {each["metadata"]["name"]: each["metadata"]["labels"] for each in self.node_objects}
        for each in self.node_objects:
            each["status"] = {"allocatable": {"pods": "3"}}
        self.server = Server(self)
        self.scheduler, self.checks = Scheduler(self), Checks(self)
        self.placements = self.victims = self._created = 0
        self.requests, self._rival_came = Counter(), False
        self.context, self._calls, self._lag, self._watch_at = None, {}, {}, {}
        self._start()
        for _ in range(4):
            self._create("guarded")
        for repeated in (self._tick, self._heartbeat, self._churn, self._fault, self._controllers):
            repeated()

    def _start(self):
        self.context = Context(Cache(), Settings(preemption="domain"), RESOURCES, self.clock.now)
        self._lag, self._watch_at = dict.fromkeys(RESOURCES, 0.002), dict.fromkeys(RESOURCES, 0)
        listed = {
            "namespaces": [read_namespace(raw(build.namespace("default")))],
            "nodes": [read_node(raw(each)) for each in self.node_objects],
            "pods": [READER.read(raw(each)) for each in self.server.pods.values()],
            "persistentvolumeclaims": [read_claim(raw(each)) for each in self.server.claims.values()],
            "storageclasses": [read_storage_class(raw(build.storage_class()))],
        }
        for resource in RESOURCES:
            self._send(
                self.context, Observed(resource, self.server.version, listed.get(resource, []), listed=True)
            )

    def _restart(self):
        self.context, calls, self._calls = None, self._calls, {}
        self.checks.cleared.clear()
        self.checks.deleted.clear()
        for answered in calls.values():
            self.clock.after(0.001, answered, None, Undecided("connection reset"))
        self.clock.after(self.random.uniform(1, 5), self._start)

    def _send(self, context, event):
        if context is not self.context or context is None:
            return False
        effects = handle(context, event, self.clock.now)
        if isinstance(event, Observed) and event.resource == "pods":
            self.checks.deleted.update(event.removed)
        for effect in effects:
            if isinstance(effect, Reply):
                if effect.error and not isinstance(effect.error, Undecided):
                    raise effect.error
                self._calls.pop(effect.call)(effect.result, effect.error)
            elif isinstance(effect, Request):
                if isinstance(effect, Evict):
                    self.checks.evicting(context, effect.victim)
                slow = self.faults and self.random.random() < 0.1
                self.clock.after(self.random.uniform(0, 2) if slow else 0.003, self._perform, context, effect)
            elif isinstance(effect, Log) and effect.error:
                raise effect.error
        self.checks.after_step(context)
        return any(isinstance(effect, MoreDue) for effect in effects)

    def call(self, call, answered):
        def arrive():
            if self.context is None:
                answered(None, Undecided("connection refused"))
            else:
                self._calls[call] = answered
                self._send(self.context, call)

        self.clock.after(0.001, arrive)

    def _perform(self, context, request):
        if context is not self.context:
            return
        self.requests[request.reason if isinstance(request, PatchStatus) else type(request).__name__] += 1
        fault = self.random.random() if self.faults and not isinstance(request, Pause) else 1
        fault /= 1 if self.busy or not self.faults or fault == 1 else 3
        try:
            if fault < 0.15:
                raise ApiError(429 if fault < 0.1 else 0, "refused, or lost on the way")
            self._maybe_take_the_node(request)
            outcome = Outcome(request, self.server.perform(request))
            if isinstance(request, Evict):
                for record in context.records.preempting.values():
                    if record.hold and request.victim.uid in record.hold.victims:
                        self.checks.cleared[record.pod.uid] = record.hold.node, self.clock.now
            if fault < 0.18:
                raise ApiError(0, "the reply was lost")
        except ApiError as error:
            outcome = Outcome(request, error=error)
        self.clock.after(self.random.choice([0.001, 0.01]), self._send, context, outcome)

    def _watch(self, resource, changed=(), removed=()):
        """Events keep their order, however the lag changes."""
        self._watch_at[resource] = at = max(
            self._watch_at[resource] + 1e-6, self.clock.now + self._lag[resource]
        )
        self.clock.after(
            at - self.clock.now,
            self._send,
            self.context,
            Observed(resource, self.server.version, changed, removed),
        )

    def written(self, old, new):
        is_pod = (old or new)["kind"] == "Pod"
        value = (READER.read if is_pod else read_claim)(raw(new or old))
        self._watch(
            "pods" if is_pod else "persistentvolumeclaims",
            [value] if new else [],
            [] if new else [key_of(value)],
        )
        if is_pod:
            self.scheduler.written(old, new)

    def _tick(self):
        while self._send(self.context, Tick()):
            pass
        self.clock.after(0.2 if self.faults else 1, self._tick)

    def _heartbeat(self):
        for resource in RESOURCES:
            self._watch(resource)
        self.clock.after(10, self._heartbeat)

    def _controllers(self):
        """The kubelets, the guarded pods' owner, and a disruption controller that is often late."""
        for pod in list(self.server.pods.values()):
            if "nodeName" in pod["spec"] and "phase" not in pod["status"]:
                self.server.put_pod(pod, status=build.READY)
        if sum(not leaving(pod) for pod in self.server.guarded()) < 4:
            self._create("guarded")
        if not self.faults or self.random.random() < 0.2:
            self.server.sync_budget()
        self.clock.after(1 if self.faults else 5, self._controllers)

    def _create(self, app):
        self._created += 1
        name, options = f"{app}-{self._created}", dict(APPS.get(app, {}))
        options["priority"] = -1 if app == "guarded" else self.random.choice([0, 0, 0, 1, 2])
        if app in ("zonal", "capped") and not options["priority"] and self.random.random() < 0.7:
            self.server.put_claim(name)
            options["volumes"] = build.mounts(name)
        if self.random.random() < 0.3:
            options["preemptionPolicy"] = "Never"
        self.server.put_pod(build.known(name, app, status={}, **options))

    def _churn(self):
        if not self.busy:
            return
        names = [name for name in self.server.pods if not name.startswith("guarded")]
        if len(names) < self.random.randint(6, 22):
            app = self.random.choice(list(APPS))
            for _ in range(self.random.randint(1, 3)):
                self._create(app)
        else:
            self.random.choice([self.server.terminate, self.server.remove])(self.random.choice(names))
        self.clock.after(self.random.expovariate(1.5), self._churn)

    def _remove_one(self):
        placed = [
            name
            for name, pod in self.server.pods.items()
            if "nodeName" in pod["spec"] and not name.startswith("guarded")
        ]
        for name in self.random.sample(placed, min(1, len(placed))):
            self.server.remove(name)

    def _add_picky_pod(self):
        """Only one node will do for it, so in an emptied cluster it depends on a nomination."""
        for name in [name for name in self.server.pods if not name.startswith("guarded")] * (
            self.random.random() < 0.5
        ):
            self.server.remove(name)
        self.server.put_pod(build.known("anchor", "anchor", on="n0", status={}, priority=9))
        self.server.put_pod(
            build.known("picky", "picky", near=[term("anchor")], apart=[term("rival")], status={}, priority=0)
        )

    def _add_pinned_pod(self):
        """Its volume leaves it too few nodes to sample, so it depends on a wake-up."""
        self.server.put_pod(build.known("blocker", "blocker", on="n1", status={}, priority=9))
        self.server.put_claim("pinned", selected="n1", volume="pv-pinned")
        rule = [term("blocker", ZONE)]
        self.server.put_pod(
            build.known("pinned", "pinned", apart=rule, status={}, priority=0, volumes=build.mounts("pinned"))
        )
        self.clock.after(self.random.uniform(5, 15), self.server.remove, "blocker")

    def _maybe_take_the_node(self, request):
        """Another scheduler's pod gets there just before the nomination."""
        if getattr(request, "nominate", None) and request.pod.name == "picky" and not self._rival_came:
            self._rival_came = True
            self.server.put_pod(build.known("rival", "rival", on=request.nominate, status={}, priority=9))
            self.clock.after(self.random.uniform(2, 10), self.server.remove, "rival")

    def _fault(self):
        self._lag = dict.fromkeys(RESOURCES, 0.002)
        if not self.faults:
            return
        if self.random.random() < 0.04 and self.context:
            self._restart()
        elif self.random.random() < 0.4:
            self._lag[self.random.choice(["pods", "persistentvolumeclaims"])] = self.random.choice(
                [0.3, 2, 7]
            )
        self.clock.after(self.random.uniform(1, 10), self._fault)

    def _run_until(self, done):
        while not done():
            self.clock.step()

    def run(self, placements):
        self._run_until(lambda: self.placements >= placements or self.clock.now > 1000 + 60 * placements)
        # The last changes only make room, so nothing but the extender can get a waiting pod moving.
        self.busy, quiet = False, self.clock.now
        for delay in (15, 18, 21, 24):
            self.clock.after(delay, self._remove_one)
        self.clock.after(26, self._add_picky_pod)
        self.clock.after(27, self._add_pinned_pod)
        self._run_until(lambda: self.clock.now > quiet + 50)
        self.faults, calm = False, self.clock.now
        # Longer than a hold lasts, and shorter than a refused pod is remembered.
        self._run_until(lambda: self.clock.now > calm + 700)
        self.checks.at_rest(self.context)


def play(seed, placements=100):
    """Raises Broken, with the command that replays it."""
    with mock.patch.object(waiting, "_SAMPLED_FROM", SAMPLE):
        world = World(seed)
        try:
            world.run(placements)
        except Broken as error:
            raise Broken(
                f"{error}, at {world.clock.now:.2f} s. Replay: python -m tests.simulation --seed {seed}"
            ) from None
    return world
