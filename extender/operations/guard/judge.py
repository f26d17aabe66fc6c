"""Rules on pods that were asked for, and takes back what is no longer needed. It is for one thread."""

import logging
from math import inf
from typing import NamedTuple

from cachetools import TTLCache

from extender.kube.api import Api
from extender.model.errors import ApiError
from extender.model.guard import is_being_drained
from extender.model.moves import GUARD, NO_CLAIMS, Claims, short_id
from extender.model.objects import Pod
from extender.model.workloads import WorkloadKey, key_of_workload
from extender.operations.guard.cache import GuardCache
from extender.operations.guard.holds import Holds
from extender.operations.guard.writer import Writer
from extender.operations.ledger import Ledger
from extender.operations.watch_cache import WatchCache
from extender.simulator.core.options import Options
from extender.simulator.mover import guard
from extender.simulator.mover.goal import Goal, Step
from extender.simulator.mover.guard import Answer, Question, Ruling
from extender.simulator.mover.steps import steps_back
from extender.simulator.play import playing
from extender.simulator.simulator import Simulator

log = logging.getLogger(__name__)

BUSY = Answer(Ruling.HELD, "many evictions are being decided, and its turn is yet to come")
_TRIES = 5
_GIVEN_UP_AFTER = 45  # Seconds with no request. The slowest drainer asks every 20 s.
_WATCH_LAG = 3  # A cordon may be this much ahead of the watch.
_REFUSAL_LASTS = 60
_MOST_REFUSALS = 10_000
_WARNINGS = {
    Ruling.CANNOT_HELP: ("GuardCannotHelp", "Its eviction passes at once, as"),
    Ruling.STEPPED_ASIDE: ("GuardSteppedAside", "Its eviction passes, although"),
}


class GuardSettings(NamedTuple):
    patience: float
    audit: bool
    options: Options


class Ask(NamedTuple):
    uid: str
    since: int
    held_until: float


class GuardJudge:
    def __init__(
        self, api: Api, watch: WatchCache, cache: GuardCache, settings: GuardSettings, writer: Writer
    ) -> None:
        self.holds = Holds(api)
        self.writer = writer
        self._watch = watch
        self._cache = cache
        self._settings = settings
        self._ledger = Ledger(api, GUARD)
        self._started_at = watch.now
        self._no_surge: TTLCache[WorkloadKey, str] = TTLCache(_MOST_REFUSALS, _REFUSAL_LASTS)
        self._to_withdraw: list[Pod] = []

    def _answer(self, ask: Ask, claims: Claims) -> Answer:
        cache = self._cache
        pod = cache.pods.get(ask.uid)
        if pod is None:
            return Answer(Ruling.IGNORED)
        key = key_of_workload(pod)
        part = cache.part_for(pod)
        question = Question(
            part.pods[pod.uid],
            ask.since,
            ask.held_until,
            claims,
            # What came before the start is not known.
            max(self._started_at, cache.lost_a_pod_at.get(key, -inf)),
            self._no_surge.get(key) or guard.no_domain_left(cache, pod, cache.siblings(pod)),
        )
        with playing(Simulator(part, self._settings.options)) as play:
            return guard.answer(play, question, self._watch.now)

    def _answer_each(self, asks: list[Ask], claims: Claims) -> list[Answer]:
        """Each is judged with the steps before it."""
        evictions = set(claims.evictions)
        surges = set(claims.surges)
        answers = []
        for ask in asks:
            answer = self._answer(ask, claims._replace(evictions=evictions, surges=surges))
            answers.append(answer)
            decision = answer.step
            if decision is None or not decision.available:
                continue
            if decision.step is Step.EVICT:
                evictions.add(short_id(decision.pod))
            else:
                surges.add(short_id(decision.pod))
        return answers

    def _claim(self, answers: list[Answer]) -> bool:
        steps = [answer.step for answer in answers if answer.step and answer.step.available]
        return not steps or self._ledger.claim(steps, self._watch.now)

    def _act_on(self, pod: Pod, answer: Answer) -> None:
        if self._settings.audit and answer.why:
            would = "be held" if answer.ruling is Ruling.HELD else "pass unguarded"
            self.writer.record(pod, "GuardAudit", f"Its eviction would {would}: {answer.why}")
        elif answer.ruling in _WARNINGS:
            reason, opening = _WARNINGS[answer.ruling]
            self.writer.record(pod, reason, f"{opening} {answer.why}", warning=True)
        elif answer.step and answer.step.step is not Step.EVICT:
            self.writer.take(self._cache, answer.step, self._watch.now)

    def rule_on(self, asks: list[Ask]) -> list[Answer]:
        """An eviction passes only once the ledger counts it. One write serves them all."""
        for _ in range(_TRIES):
            claims = self._ledger.read(self._watch.now)
            self._watch.catch_up()
            self._note_unreleased()
            answers = self._answer_each(asks, claims)
            if self._settings.audit or self._claim(answers):
                break
        else:
            return [BUSY] * len(asks)
        for ask, answer in zip(asks, answers, strict=True):
            if pod := self._cache.pods.get(ask.uid):
                self._act_on(pod, answer)
        return answers

    def _note_unreleased(self) -> None:
        found = [self.writer.unreleased.get() for _ in range(self.writer.unreleased.qsize())]
        self._no_surge.update((key_of_workload(pod), refusal) for pod, refusal in found if refusal)
        self._to_withdraw += (pod for pod, _ in found)

    def _is_given_up(self, pod: Pod) -> bool:
        release = pod.annotations.release
        last_asked = max(self.holds.last_asked(pod), release.at if release else 0)
        if not is_being_drained(self._cache.topology.nodes.get(pod.node)):
            return self._watch.now > last_asked + _WATCH_LAG
        return self._watch.now > max(last_asked, self._started_at) + _GIVEN_UP_AFTER

    def give_back(self, pods: list[Pod]) -> None:
        claims = self._ledger.read(self._watch.now) if pods else NO_CLAIMS
        for pod in pods:
            goal = Goal((pod.uid,), frozenset(), self._watch.now, claims=claims)
            with playing(Simulator(self._cache.part_for(pod), self._settings.options)) as play:
                for decision in steps_back(play, goal, self._watch.now):
                    if decision.step is Step.GIVE_BACK:
                        self.writer.take(self._cache, decision, self._watch.now)

    def tidy(self) -> None:
        cache = self._cache
        drained = [node.name for node in cache.topology.nodes.values() if is_being_drained(node)]
        draining = {short_id(pod) for name in drained for pod in cache.on_node(name) if pod.healthy}
        self._note_unreleased()
        try:
            if self._settings.audit:
                self.holds.keep_only(draining, self._watch.now)
            else:
                self.holds.share(draining, self._watch.now)
            self._ledger.withdraw(self._to_withdraw, self._watch.now)
            self._to_withdraw = []
            self.give_back(list(filter(self._is_given_up, cache.known(cache.released))))
        except ApiError as error:
            log.warning("Cannot use the Leases that the replicas share: %s", error)
