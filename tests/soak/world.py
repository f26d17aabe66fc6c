"""Two pairs of scheduler and extender in a busy cluster, and the faults that befall them."""

import random
from collections import Counter
from unittest import mock

from extender.lifecycle import context
from extender.lifecycle.requeue import waiting
from tests.soak.checks import Broken, Checks
from tests.soak.extras import Extras
from tests.soak.process import LATEST, PROMPT, Process
from tests.soak.scheduler import SAMPLE, Scheduler
from tests.soak.server import Clock, Server
from tests.soak.storage import Storage
from tests.soak.workload import Workload

PLACEMENTS = 300
_WATCHED = ["pods", "pods", "nodes", "persistentvolumeclaims", "persistentvolumes"]


class World:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.clock = Clock()
        self.faults = True
        self.busy = True
        self.calm = self.random.choice([30, 75, 300])  # How many requests are answered for 25 that fail.
        self.urgency = self.random.choice([1, 1, 6])  # How likely a pod is to have a high priority.
        self.has_extras = seed % 4 == 0
        self.policy = []
        self.placements = 0
        self.victims = 0
        self.requests = Counter()
        self.taken = set()
        self.processes = []
        self.server = Server(self)
        self.checks = Checks(self)
        self.storage = Storage(self)
        self.workload = Workload(self)
        self.processes = [Process(self), Process(self)]
        self.scheduler = Scheduler(self, 0)
        self._fault()
        if self.has_extras:
            Extras(self)

    def _fault(self):
        for process in self.processes:
            for watch in process.watches.values():
                watch.lag = PROMPT
        if not self.faults:
            return
        pair = self.scheduler.pair if self.random.random() < 0.7 else 1 - self.scheduler.pair
        faults = {self._restart: 4, self._hand_over: 3, self._lag: 35, self._break_watch: 6, None: 52}
        if fault := self.random.choices(list(faults), faults.values())[0]:
            fault(pair)
        self.clock.after(self.random.uniform(1, 10), self._fault)

    def _restart(self, pair):
        if self.processes[pair].alive:
            self.checks.process_ending(self.processes[pair])
            self.processes[pair].kill()
            # A Binding that outlasts the restart is outside the promise.
            pause = LATEST if self.checks.has_binding_on_its_way(self.processes[pair]) else 0
            self.clock.after(pause + self.random.uniform(1, 5), self._start, pair)

    def _start(self, pair):
        self.processes[pair] = Process(self)

    def _hand_over(self, pair):
        """The leader's extender lives on, with all its records."""
        if self.scheduler.leads:
            self.scheduler.stop()
            self.checks.process_ending(self.processes[self.scheduler.pair])
            self.clock.after(self.random.choice([15, 45]), self._lead, 1 - pair)

    def _lead(self, pair):
        self.scheduler = Scheduler(self, pair)

    def _lag(self, pair):
        self.processes[pair].watches[self.random.choice(_WATCHED)].lag = self.random.choice([0.3, 2, 7])

    def _break_watch(self, pair):
        self.processes[pair].break_watch(self.random.choice(_WATCHED), self.random.choice([2, 10, 45]))

    def _run_for(self, seconds):
        end = self.clock.now + seconds
        while self.clock.now < end:
            self.clock.step()

    def run(self, placements):
        while self.placements < placements:
            self._run_for(5)
            if self.clock.now > 2000 + 60 * placements:
                raise Broken("hardly any pod is placed")
        self.busy = False
        self.workload.wind_down()
        self._run_for(50)
        self.faults = False
        self._run_for(800)  # Longer than an offer or a hold lasts.
        self.checks.at_rest()
        self.scheduler.stop()
        self._run_for(1000)  # Longer than a refused pod is remembered.
        self.checks.forgotten()


def play(seed, placements=PLACEMENTS):
    """Raises Broken, with the command that replays it."""
    with mock.patch.object(waiting, "_SAMPLED_FROM", SAMPLE), mock.patch.object(context, "STEP_WORK", 1):
        world = World(seed)
        try:
            world.run(placements)
        except Exception as error:
            replay = f"python -m tests.soak --seeds {seed}:{seed + 1} --log -"
            raise Broken(f"{error}, at {world.clock.now:.2f} s. Replay: {replay}") from error
    return world
