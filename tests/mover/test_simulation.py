"""The live mover in a seeded world: kills, lost watches, two at once, rollouts, scaling and flapping."""

import os
import random
from contextlib import nullcontext

import pytest

from extender.cache.cluster import Cache
from extender.model.errors import ApiError
from extender.model.kinds import KIND_OF, RESOURCE_OF
from extender.operations.executor import Executor, Voice
from extender.operations.informer import Informer
from extender.operations.ledger import Ledger
from extender.operations.mover import Mover, Session
from extender.operations.watch_cache import WatchCache
from extender.simulator.actions.paced_drain import PacedDrain
from extender.simulator.core.options import Options
from extender.simulator.mover.goal import Consent
from extender.simulator.simulator import Simulator
from tests.harness.in_process import READER, raw
from tests.mover.world import RELEASED, World

SILENT = Voice(len, len, nullcontext)
SEEDS = range(*map(int, os.environ.get("MOVER_SEEDS", "0:24").split(":")))


class Killed(Exception):
    pass


class Watch(WatchCache):
    """It can stall, and notices that only after some seconds."""

    def __init__(self, world):
        super().__init__(None, READER, Cache(), KIND_OF)
        self._world = world
        self._informers = {kind: Informer(resource, self, READER) for kind, resource in RESOURCE_OF.items()}
        self.position = 0
        self.stalls_until = 0
        self.heard = world.now
        for kind in ("Deployment", "ReplicaSet", "StatefulSet", "Service", "PodDisruptionBudget"):
            self.cache.objects.declare(kind)
        self.catch_up()

    now = property(lambda self: self._world.now)
    as_of = property(lambda self: self.heard)

    def catch_up(self, seconds=0):
        if self.now >= self.stalls_until:
            for item, deleted in self._world.history[self.position :]:
                self._informers[item["kind"]].apply(raw(item), deleted=deleted)
            self.position = len(self._world.history)
            self.heard = self.now
        super().catch_up()

    def out_of_date(self):
        return ["pods"] if self.now > self.heard + 7 else []


class Process:
    """One run of `drain`. It is its own API client, and anything may happen around each of its requests."""

    def __init__(self, run, nodes):
        self.run, self.world, self.nodes = run, run.world, nodes
        self.is_dead = self.is_looking = self.is_done = False
        self.watch = Watch(self.world)
        session = Session("drain", Executor(self, SILENT), self.watch, Ledger(self), self._simulator)
        action = PacedDrain(tuple(nodes))
        self.mover = Mover(session, lambda simulator: action.pods(simulator.cluster), nodes, Consent(), "")

    def _simulator(self, cache):
        self.decided_at = self.watch.position
        return Simulator(cache, Options(READER))

    def look(self):
        self.is_looking = True
        try:
            self.is_done = not self.mover.look(lambda: None)
        except Killed:
            self.run.counts["kills"] += 1
        except ApiError:
            pass
        self.is_looking = False

    def _request(self, effect):
        self.run.meanwhile()
        self.is_dead |= self.run.happens(0.004)
        if self.is_dead:
            raise Killed
        answer = effect()
        self.world.publish()
        self.is_dead |= self.run.happens(0.004)
        if self.is_dead:
            raise Killed
        if self.run.happens(0.01):
            raise ApiError(0, "no answer")
        return answer

    def _could_not_know(self, app):
        return self.decided_at < app.changed_at

    def _evict(self, uid):
        pod = self.world.pods.get(uid)
        was_available = pod and not pod.is_leaving and self.world.is_available(pod)
        self.world.evict(uid)
        if was_available and not self._could_not_know(pod.app):
            self.run.counts["evictions"] += 1
            left = self.world.available(pod.app)
            floor = pod.app.floor
            assert left >= floor, (
                f"{pod.name} went at {self.world.now}, and left {left} of {pod.app.replicas}"
            )

    def _patch(self, seen, annotations):
        self.world.patch(seen, annotations)
        app = self.world.pods[seen.uid].app
        if annotations[RELEASED] and not self._could_not_know(app):
            self.run.counts["releases"] += 1
            assert sum(pod.is_released for pod in self.world.active(app)) <= app.max_surge

    def call(self, method, path, body=None):
        return self._request(lambda: self.world.call_lease(method, body))

    def evict(self, pod, grace_period):
        self._request(lambda: self._evict(pod.uid))

    def patch_pod_metadata(self, pod, metadata, dry_run=False):
        self._request(lambda: self._patch(pod, metadata["annotations"]))

    def record_event(self, *_):
        pass


class Run:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.world = World(self.rng)
        self.counts = dict.fromkeys(("kills", "evictions", "releases"), 0)
        self.calm_from = self.world.now + 150
        old = self.world.old
        shares = self.rng.choice([[old], [old[:1], old[1:]], [old[:2], old[1:]]])
        self.processes = [Process(self, nodes) for nodes in shares]

    def happens(self, chance):
        return self.world.now < self.calm_from and self.rng.random() < chance

    def meanwhile(self):
        for other in self.processes:
            if not (other.is_looking or other.is_dead) and self.happens(0.3):
                other.look()

    def play(self):
        world = self.world
        for _ in range(1500):
            world.tick()
            if self.happens(0.02):
                world.change(self.rng.choice(list(world.apps.values())))
            for number, process in enumerate(self.processes):
                if self.happens(0.04):
                    process.watch.stalls_until = world.now + self.rng.choice([3, 6, 25, 90])
                if process.is_dead:
                    self.processes[number] = Process(self, process.nodes)
                self.processes[number].look()
            if all(process.is_done for process in self.processes):
                return
        pytest.fail(f"it never ends: {[process.mover.look(lambda: None) for process in self.processes]}")


@pytest.mark.parametrize("seed", SEEDS)
def test_the_pace_holds_at_every_moment_and_the_nodes_end_empty(seed):
    run = Run(seed)
    run.play()
    assert [pod.name for pod in run.world.pods.values() if pod.node in run.world.old] == []


def test_the_simulation_finds_two_movers_that_spend_one_spare_pod(monkeypatch):
    monkeypatch.setattr(Ledger, "claim", lambda *_: True)
    with pytest.raises(AssertionError):
        for seed in range(24):
            Run(seed).play()
