"""Takes requests from many threads, and has one judge rule on them. Whatever goes wrong, it fails open."""

import logging
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import msgspec

from extender.kube.api import Api
from extender.model.errors import ApiError, InputError
from extender.model.guard import is_being_drained
from extender.model.objects import Node, Pod
from extender.model.workloads import key_of_workload
from extender.operations.guard.cache import RESOURCES, GuardCache
from extender.operations.guard.crowd import Crowd
from extender.operations.guard.judge import BUSY, Ask, GuardJudge, GuardSettings
from extender.operations.guard.writer import Writer
from extender.operations.loop import Loop
from extender.operations.watch_cache import WatchCache
from extender.readers.pods.objects import read_node
from extender.simulator.mover.guard import Answer, Ruling, deadline, is_guarded
from extender.telemetry.metrics import GuardMetrics

log = logging.getLogger(__name__)

_BATCH = 16
_LONGEST_QUEUE = 24  # Beyond it, a request is told at once to ask again, and its pod is judged meanwhile.
_LONGEST_WAIT = 2.0  # Well within the webhook's time-out.
_LOOKS_EVERY = 0.025
_TIDIES_EVERY = 1.0
_HOLD_STANDS = 0.5
_PASS_STANDS = 20.0  # Its claim lasts much longer.


class _Ruled(NamedTuple):
    """An answer that is repeated until its workload changes, or its time is up."""

    answer: Answer
    changes: int
    until: float


class Guard:
    def __init__(self, api: Api, cache: GuardCache, settings: GuardSettings) -> None:
        self.metrics = GuardMetrics()
        self.settings = settings
        self.loop = Loop("guard", self._step)
        self.watch = WatchCache(api, settings.options.reader, cache, (*RESOURCES, "nodeclaims"))
        self._crowd = Crowd()
        self.judge = GuardJudge(api, self.watch, cache, settings, Writer(api, self.metrics, self._crowd))
        self._api = api
        self._cache = cache
        self._asks: dict[str, tuple[Ask, Future[Answer]]] = {}
        self._has_asks = threading.Condition()
        self._ruled: dict[str, _Ruled] = {}
        self._tidied_at = 0.0
        for ruling in Ruling:  # An alert sees the first of a kind only if its count was there before.
            self.metrics.answers.labels(ruling)
        self.metrics.ready.set_function(lambda: not self.not_ready())
        self.metrics.asked_for.set_function(lambda: len(self.judge.holds))
        self.metrics.released.set_function(lambda: len(cache.released))

    def _stale(self) -> list[str]:
        """A cluster need not have Karpenter."""
        lacking = {*self.watch.out_of_date(), *self.watch.refused.copy()}
        return [resource for resource in RESOURCES if resource in lacking]

    def not_ready(self) -> str:
        if stale := self._stale():
            return f"the watch of {', '.join(stale)} is down, or may not be made"
        return "" if self._tidied_at else "it has not read what its other replicas hold"

    def _drained_node(self, pod: Pod) -> Node | None:
        """An eviction can come before the watch shows the cordon, so the API server has the last word."""
        node = self._cache.topology.nodes.get(pod.node)
        if not is_being_drained(node):
            current = self._api.get_node(pod.node)
            node = read_node(msgspec.json.encode(current)) if current else None
        return node if is_being_drained(node) else None

    def _wait_for(self, future: Future[Answer]) -> Answer:
        for _ in range(int(_LONGEST_WAIT / _LOOKS_EVERY)):
            with suppress(TimeoutError):
                return future.result(_LOOKS_EVERY)
            if self._crowd.is_there:
                break
        return BUSY

    def _ask(self, pod: Pod, node: Node) -> Answer:
        ruled = self._ruled.get(pod.uid)
        since = self.judge.holds.ask(pod, self.watch.now)
        changes = self._cache.changes[key_of_workload(pod)]
        if ruled and ruled.changes == changes and time.monotonic() < ruled.until:
            return ruled.answer
        ends_at = self._cache.node_ends_at.get(node.name, 0)
        ask = Ask(pod.uid, since, deadline(pod, node, since, self.settings.patience, ends_at))
        with self._has_asks:
            _, future = self._asks.setdefault(pod.uid, (ask, Future()))
            is_crowded = len(self._asks) > _LONGEST_QUEUE
            self._has_asks.notify()
        if is_crowded:
            self._crowd.note()
        answer = BUSY if is_crowded else self._wait_for(future)
        if answer is BUSY and self.watch.now >= ask.held_until:
            return Answer(Ruling.STEPPED_ASIDE)
        return answer

    def answer(self, namespace: str, name: str, uid: str | None) -> Answer:
        """Nothing but these three is taken from a request. All else is what the cluster says."""
        if self.not_ready():
            return Answer(Ruling.STALE)
        pod = self._cache.find(namespace, name)
        if pod is None or uid not in (None, pod.uid) or not is_guarded(self._cache, pod):
            return Answer(Ruling.IGNORED)
        try:
            node = self._drained_node(pod)
        except (ApiError, InputError) as error:
            log.warning("Cannot read the node of %s, so its eviction passes: %s", pod, error)
            return Answer(Ruling.ERROR)
        return self._ask(pod, node) if node else Answer(Ruling.IGNORED)

    def _rule_on(self, batch: list[tuple[Ask, Future[Answer]]]) -> None:
        answers = [Answer(Ruling.ERROR)] * len(batch)
        try:
            answers = self.judge.rule_on([ask for ask, _ in batch])
        except ApiError as error:
            log.warning("Cannot use the Lease that movers share, so evictions pass: %s", error)
        finally:
            for (ask, future), answer in zip(batch, answers, strict=True):
                if (pod := self._cache.pods.get(ask.uid)) and answer.ruling is not Ruling.IGNORED:
                    stands = _HOLD_STANDS if answer.ruling is Ruling.HELD else _PASS_STANDS
                    changes = self._cache.changes[key_of_workload(pod)]
                    self._ruled[ask.uid] = _Ruled(answer, changes, time.monotonic() + stands)
                with self._has_asks:
                    del self._asks[ask.uid]
                future.set_result(answer)

    def _step(self) -> None:
        self._crowd.make_way()
        with self._has_asks:
            self._has_asks.wait_for(lambda: self._asks, _LOOKS_EVERY)
            batch = list(islice(self._asks.values(), _BATCH))
        if batch:
            self._rule_on(batch)
        self.watch.catch_up()
        now = time.monotonic()
        if now > self._tidied_at + _TIDIES_EVERY and not self._stale():
            self._ruled = {uid: ruled for uid, ruled in self._ruled.items() if now < ruled.until}
            self.judge.tidy()
            self._tidied_at = time.monotonic()

    def start(self) -> None:
        self.watch.start()
        self.loop.start()

    def give_all_back(self, seconds: float) -> bool:
        """In place of `start`, once the webhook is gone. Says whether no pod is still released."""
        self.watch.start()
        self._tidied_at = time.monotonic()
        ends_at = time.monotonic() + seconds
        while self._stale() or self._cache.released:
            if time.monotonic() > ends_at:
                return False
            self.watch.wait_until(lambda: False, _TIDIES_EVERY)
            if not self._stale():
                with suppress(ApiError):
                    self.judge.give_back(self._cache.known(self._cache.released))
        return True
