"""What every part of the life cycle works on."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct, field

from extender.cache.cluster import Cache
from extender.cache.index import STEP_WORK
from extender.cache.tallies import Selections
from extender.engine.affinity.checks import needed_tallies
from extender.engine.affinity.filtering import unjudgeable
from extender.engine.affinity.parties import missing_namespaces
from extender.engine.affinity.scoring import Scoring
from extender.lifecycle.effects import Effect, Log, PatchStatus, Pause
from extender.lifecycle.events import RequestOutcome, Succeeded, Undecided
from extender.lifecycle.freshness import Freshness
from extender.lifecycle.preempt.ledger import VictimLedger
from extender.lifecycle.procedures import Procedure, Procedures, Until
from extender.lifecycle.records import Records
from extender.lifecycle.requeue.searches import Searches
from extender.model.objects import DEFAULT_SCHEDULER, OUR_SCHEDULER, Pod

DEFAULT_SCHEDULER_NAMES = (OUR_SCHEDULER, DEFAULT_SCHEDULER)
_CATCH_UP_TIMEOUT = 3.0  # Below kube-scheduler's default patience of 5 s.


class Settings(Struct, frozen=True):
    bind_wait: float = 0.25
    scoring: Scoring = field(default_factory=Scoring)
    preemption: Literal["off", "node", "domain"] = "off"
    scheduler_names: tuple[str, ...] = DEFAULT_SCHEDULER_NAMES
    max_staleness: float = 30.0
    read_only: bool = False
    keep_spread: bool = False


class Context:
    """With no `resources` to watch, the cache is a snapshot and nothing is asked of an API server."""

    def __init__(self, cache: Cache, settings: Settings, resources: Iterable[str], now: float) -> None:
        self.cache = cache
        self.settings = settings
        self.now = now
        self.epoch = 0.0  # Added to `now`, it gives the time of day.
        self.effects: list[Effect] = []
        self.emit = self.effects.append
        self.procedures = Procedures(self.emit)
        self.records = Records(cache, self.emit, lambda record, state: self.searches.moving(record, state))
        self.searches = Searches(cache, self.records, lambda: self.now)
        cache.listener = self.searches
        self.freshness = Freshness(
            resources, settings.max_staleness, lambda: self.records.oldest_accepted, now
        )
        self.ledger = VictimLedger(cache, self.freshness.limit)
        self.schedulers = set(settings.scheduler_names)
        self.adopted = False
        self.next_event_at = now
        self.live = bool(self.freshness.watches)
        self.writes = self.live and not settings.read_only

    def warn(self, message: str) -> None:
        self.emit(Log("warning", message))

    def require_ready(self) -> None:
        if reason := self.freshness.not_ready(self.now):
            self.freshness.turned_away(self.now)
            raise Undecided(reason)

    def decidable(self, pod: Pod) -> Pod:
        """The pod with its policy terms, or Undecided."""
        self.require_ready()
        if not pod.uid:
            raise Undecided("the pod has no metadata.uid, so it cannot be told from other pods")
        pod = self.cache.with_policy(pod)
        # A live cluster keeps pods of a Namespace that was removed by force; only a snapshot is incomplete.
        if missing := missing_namespaces(self.cache, pod, of_others=not self.live):
            raise Undecided(
                f"a namespaceSelector needs the labels of the unknown Namespace {', '.join(missing[:5])}"
            )
        return pod

    def untallied(self, pod: Pod) -> list[Selections]:
        cache = self.cache
        if unjudgeable(cache, pod):
            return []
        return [selections for selections in needed_tallies(cache, pod) if not cache.is_tallied(selections)]

    def count_in_steps(self, pod: Pod) -> Procedure[None]:
        """A selector's first use can scan the cluster, so other events get their turn meanwhile."""
        work = 0
        for selections in self.untallied(pod):
            for step in self.cache.build_tally(selections):
                work += step
                if work >= STEP_WORK:
                    work = 0
                    yield Pause()

    def patch(self, request: PatchStatus) -> Procedure[RequestOutcome]:
        outcome: RequestOutcome = yield request
        if isinstance(outcome, Succeeded):
            written: Pod = outcome.result
            self.freshness.wrote(written.version, self.now)
            # The next nomination names the pod's version, and the informer may be slow to show this one.
            record = self.records.get(written.uid)
            if record and record.search and not written.node and written.version > record.pod.version:
                self.searches.renew(record, self.cache.with_policy(written))
        return outcome

    def reach(self, version: int, patience: float = _CATCH_UP_TIMEOUT) -> Procedure[None]:
        """Ends once the pod watch has got as far as this version of a pod, or raises Undecided."""
        watch = self.freshness.watches.get("pods")
        if watch is None or watch.version >= version:
            return
        has_reached = yield Until(self.now + patience, lambda: watch.version >= version)
        if not has_reached:
            raise Undecided("the cache has not caught up with the API server yet")

    def catch_up(self, pod: Pod) -> Procedure[Pod]:
        """Ends once the cache shows all that happened before it began, with the pod's new version."""
        outcome = yield from self.patch(PatchStatus(pod, "CatchUp"))
        written: Pod = outcome.value()
        if written.node:
            return written
        yield from self.reach(written.version)
        self.freshness.mark_caught_up(self.now)
        return written
