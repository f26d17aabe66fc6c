"""Holds a fix to this: with it, no single node is harder to drain than it was."""

from collections.abc import Iterator

from msgspec.structs import replace

from extender.forecast.one_play import played
from extender.forecast.outcome import Outcome, is_ok
from extender.forecast.plays import forecast
from extender.forecast.scenario import Scenario
from extender.model.budgets import BUDGET
from extender.planning.changes import Fix, with_fix
from extender.simulator.actions import writes
from extender.simulator.actions.drain import Drain
from extender.simulator.core import log
from extender.simulator.simulator import Simulator

_SMALL_CLUSTER = 16  # Up to here every node is drained. Beyond, some of those that the fix has a pod on.
_NODES_TRIED = 6
_SAMPLES = 6


class SideEffects:
    """`base` has the manifests and writes of the question.

    With `spares_may_wait`, a drain is no worse for leaving pending a pod that the fix itself has added.
    """

    def __init__(self, simulator: Simulator, base: Scenario, *, spares_may_wait: bool = False) -> None:
        self._spares_may_wait = spares_may_wait
        self._simulator = simulator
        self._base = Scenario(manifests=base.manifests, writes=base.writes)
        self._before: dict[str, Outcome] = {}
        self._known: list[tuple[Fix, str]] = []

    def _drain(self, scenario: Scenario, name: str) -> Outcome:
        draining = replace(scenario, action=Drain((name,)))
        return forecast(self._simulator, draining, explains=False, most_samples=_SAMPLES)

    def _nodes_concerned(self, entries: list[log.Entry], nodes: set[str]) -> list[str]:
        cache = self._simulator.cache
        found: dict[str, None] = {}
        for entry in entries:
            if isinstance(entry, log.Bound):
                found[entry.pod.node] = None
            elif isinstance(entry, log.ObjectChanged) and entry.kind == BUDGET:
                budget = entry.old or entry.new
                pods = cache.matching(budget.namespace, budget.selector)
                found.update(dict.fromkeys(sorted(pod.node for pod in pods)[:_NODES_TRIED]))
        names = [name for name in found if name in nodes]
        return names[:: max(1, len(names) // _NODES_TRIED)]

    def _drains_after(self, fixed: Scenario) -> Iterator[tuple[str, Outcome]]:
        """In a large cluster the fix is played once, and each drain starts from there."""
        nodes = set(self._simulator.cache.topology.nodes)
        if len(nodes) <= _SMALL_CLUSTER:
            yield from ((name, self._drain(fixed, name)) for name in sorted(nodes))
            return
        with played(self._simulator, fixed) as result:
            names = self._nodes_concerned(result.play.log, nodes)
            outcomes = [(name, self._drain(Scenario(), name)) for name in names]
        yield from outcomes

    def _costs_only_spares(self, outcome: Outcome) -> bool:
        for key, result in outcome.results.items():
            ready_today = self._simulator.cluster.totals(key).ready
            if result.has_outage or result.doubts or result.ready.after < ready_today:
                return False
        return outcome.ending.finished and not outcome.unprepared

    def _is_worse(self, name: str, after: Outcome) -> bool:
        if is_ok(after) or (self._spares_may_wait and self._costs_only_spares(after)):
            return False
        if name not in self._before:
            self._before[name] = self._drain(self._base, name)
        before = self._before[name]
        return is_ok(before) or (before.ending.finished and not after.ending.finished)

    def harmed_node(self, fix: Fix) -> str:
        """A node whose drain the fix makes worse, or nothing."""
        lasting = tuple(each for each in fix if each.write and not isinstance(each.write, writes.OneOff))
        if all(isinstance(change.write, writes.CreateNodes) for change in lasting):
            return ""
        for known, name in self._known:
            if known == lasting:
                return name
        fixed = with_fix(self._base, lasting)
        harmed = (name for name, after in self._drains_after(fixed) if self._is_worse(name, after))
        self._known.append((lasting, next(harmed, "")))
        _, name = self._known[-1]
        return name
