"""One extender process: the life cycle, with watches and requests that lag, fail and get lost."""

import json

from extender.cache.cluster import Cache
from extender.lifecycle import informers
from extender.lifecycle.context import Context, Settings
from extender.lifecycle.effects import CreateBinding, Evict, Log, MoreDue, Pause, Reply, Request
from extender.lifecycle.events import (
    Observed,
    PolicyChanged,
    Succeeded,
    Tick,
    Undecided,
    WatchFailed,
    failure,
)
from extender.lifecycle.machine import handle
from extender.model.errors import ApiError
from extender.model.kinds import KIND_OF
from extender.readers.by_kind import reader_of
from extender.readers.rules.policy import read_policy
from tests.harness.in_process import READER, raw
from tests.harness.script import kind_of
from tests.soak.server import name_of

PROMPT = 0.002
LATEST = 12  # How long a request can be on its way. It is shorter than the scheduler's Lease.


def _read(resource, item):
    return reader_of(KIND_OF[resource], READER)(raw(item))


class Watch:
    def __init__(self):
        self.lag = PROMPT
        self.last_arrival = 0
        self.stream = None  # A new object for each connection, and None while there is none.
        self.heard_at = 0
        self.shown = {}  # The objects as this watch has delivered them.


class Process:
    def __init__(self, world):
        self.world, self.server, self.clock, self.random = world, world.server, world.clock, world.random
        self.alive = True
        self.watches = {resource: Watch() for resource in self.server.objects}
        cache = Cache(max_tallies=self.random.choice([6, 4096]))
        self.context = Context(
            cache, Settings(preemption="domain", keep_spread=world.has_extras), self.watches, self.clock.now
        )
        self.context.records.taken = world.taken
        self.deleted = set(world.checks.deleted)  # The pods that it knows to be gone.
        self._calls = {}
        self.load_policy()
        self.server.watchers.append(self._written)
        for resource in self.watches:
            self._list(resource)
        self._tick()
        self._heartbeat()

    def kill(self):
        self.alive = False
        self.server.watchers.remove(self._written)
        for answered in self._calls.values():
            self.clock.after(0.001, answered, None, Undecided("connection reset"))

    def load_policy(self):
        self.policy = self.world.policy
        self._send(PolicyChanged(read_policy(json.dumps(self.policy))))

    def call(self, call, answered):
        if self.alive:
            self._calls[call] = answered
            self._send(call)
        else:
            answered(None, Undecided("connection refused"))

    def _send(self, event):
        if not self.alive:
            return False
        effects = handle(self.context, event, self.clock.now)
        for effect in effects:
            if isinstance(effect, Reply):
                if effect.error and not isinstance(effect.error, Undecided):
                    raise effect.error
                self._calls.pop(effect.call)(effect.result, effect.error)
            elif isinstance(effect, Request):
                self._request(effect)
            elif isinstance(effect, Log) and effect.error:
                raise effect.error
        self.world.checks.after_step(self)
        return any(isinstance(effect, MoreDue) for effect in effects)

    def _tick(self):
        while self._send(Tick()):
            pass
        if self.alive:
            self.clock.after(0.2 if self.world.faults else 2, self._tick)

    def _request(self, request):
        self.world.requests[kind_of(request)] += 1
        if isinstance(request, Evict):
            self.world.checks.evicting(self, request.victim)
        elif isinstance(request, CreateBinding):
            self.world.checks.sending(self, request)
        self.clock.after(self._latency(), self._arrive, request)

    def _latency(self):
        if self.world.faults and self.random.random() < 0.1:
            return self.random.uniform(0, 2)
        return self.random.choice([0.001, 0.003, 0.01])

    def _arrive(self, request):
        """A request that has been sent arrives whether or not the process still lives."""
        fate = "answered"
        if self.world.faults and not isinstance(request, Pause):
            fates = {"answered": self.world.calm, "refused": 10, "lost": 5, "late": 5, "reply lost": 5}
            fate = self.random.choices(list(fates), fates.values())[0]
        outcome = failure(request, ApiError(429 if fate == "refused" else 0, fate))
        if fate == "answered":
            outcome = self._perform(request)
        elif fate == "reply lost":
            self._perform(request)
        elif fate == "late" and not isinstance(request, Evict):
            self.clock.after(self.random.uniform(0, LATEST - 2), self._perform, request)
        self.clock.after(self._latency(), self._send, outcome)

    def _perform(self, request):
        self.world.workload.race(request)
        try:
            result = self.server.perform(request)
        except ApiError as error:
            return failure(request, error)
        if isinstance(request, Evict):
            self.world.checks.evicted(self, request.victim)
        return Succeeded(request, result)

    def _written(self, resource, old, new):
        watch = self.watches[resource]
        if watch.stream:
            # Events keep their order, however the lag changes.
            watch.last_arrival = max(watch.last_arrival + 1e-6, self.clock.now + watch.lag)
            delay = watch.last_arrival - self.clock.now
            self.clock.after(delay, self._deliver, resource, watch.stream, self.server.version, old, new)

    def _deliver(self, resource, stream, version, old, new):
        watch = self.watches[resource]
        if watch.stream is not stream:
            return
        watch.heard_at = self.clock.now
        if new:
            watch.shown[name_of(new)] = new
            self._send(Observed(resource, version, [_read(resource, new)]))
        elif old:
            del watch.shown[name_of(old)]
            if resource == "pods":
                self.deleted.add(name_of(old))
            self._send(Observed(resource, version, (), [informers.key_of(_read(resource, old))]))
        else:
            self._send(Observed(resource, version))

    def _heartbeat(self):
        for resource in self.watches:
            self._written(resource, None, None)
        if self.alive:
            self.clock.after(10, self._heartbeat)

    def break_watch(self, resource, seconds):
        """What it has not delivered is lost, and it begins again with a list."""
        if self.watches[resource].stream:
            self.watches[resource].stream = None
            if self.random.random() < 0.7:  # Or else it only falls silent.
                self._send(WatchFailed(resource, 0))
            self.clock.after(seconds, self._list, resource)

    def _list(self, resource):
        watch = self.watches[resource]
        watch.stream = object()
        watch.heard_at = self.clock.now
        watch.shown = dict(self.server.objects[resource])
        values = [_read(resource, item) for item in watch.shown.values()]
        listed = set(map(informers.key_of, values))
        absent = [key for key in informers.keys(self.context, resource) if key not in listed]
        if resource == "pods":
            self.deleted |= self.world.checks.deleted
        changed = informers.changes_among(values, self.context)
        self._send(Observed(resource, self.server.version, changed, absent, listed=True))
