"""What draining or losing some nodes would do."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Literal

from msgspec import field
from msgspec.structs import replace

from extender.cache.cluster import Cache
from extender.engine.affinity.scoring import Scoring
from extender.engine.fit.chain import Fit
from extender.engine.fit.nodes import CORDON
from extender.model.budgets import BUDGET, Budget
from extender.model.controllers import workload_of
from extender.model.decoding import InputError
from extender.model.objects import ZONE, Node, Pod, Taint
from extender.model.selectors import Selector
from extender.reports.disruption import Budgets, controller_of, evict, not_replaced, stays_with_node
from extender.reports.fixes import add_node_like, like
from extender.reports.hints import some
from extender.reports.obstacles import obstacles, summary
from extender.reports.placing import SAMPLE, Placer
from extender.reports.sandbox import Sandbox
from extender.reports.shapes import Shape

Action = Literal["drain", "lose"]
_UNREACHABLE = tuple(
    Taint("node.kubernetes.io/unreachable", effect=effect) for effect in ("NoSchedule", "NoExecute")
)
_MANY_PODS = 5000  # From here on each pod is scored on a smaller sample. Whether it fits stays exact.
_SMALL_SAMPLE = 4
_MAX_CURED = 20  # Scenarios.
_MAX_MODELS = 6


class PodOutcome(Shape):
    namespace: str
    name: str
    node: str
    to: str | None
    reason: str
    outcome: Literal["moves", "stranded", "blocked", "lost"]
    workload: str


class WorkloadOutcome(Shape):
    namespace: str
    workload: str
    ready_before: int
    ready_after: int
    budget: int | None  # The ready pods that its budget wants.
    under_budget: bool
    reason: str


class Scenario(Shape):
    name: str
    nodes: list[str]
    ok: bool
    pods: list[PodOutcome]
    workloads: list[WorkloadOutcome]
    cures: list[str] = field(default_factory=list)


class Forecast(Shape):
    action: Action
    scenarios: list[Scenario]
    not_judged: list[str]


def scenarios_of(
    cache: Cache, names: Sequence[str], selector: Selector | None, each: str | None
) -> dict[str, list[str]]:
    nodes = cache.topology.nodes
    if unknown := [name for name in names if name not in nodes]:
        raise InputError(f"there is no node {some(unknown)}")
    matching = [
        name for name, node in nodes.items() if selector is not None and selector.matches(node.labels)
    ]
    if selector is not None and not matching:
        raise InputError(f"no node matches the selector {selector}")
    chosen = sorted({*names, *matching}) or sorted(nodes)
    if each is None:
        return {some(chosen): chosen}
    groups: dict[str, list[str]] = {}
    for name in chosen:
        if each in nodes[name].labels:
            groups.setdefault(f"{each}={nodes[name].labels[each]}", []).append(name)
    if not groups:
        raise InputError(f"none of the nodes has the label {each}")
    return dict(sorted(groups.items()))


class _Play:
    """One scenario, played in the placer's sandbox."""

    def __init__(self, placer: Placer, budgets: Budgets, action: Action, names: Sequence[str]) -> None:
        self._placer, self._cache, self._budgets = placer, placer.cache, budgets
        self.originals: dict[str, Pod] = {}
        self.moved: dict[str, str] = {}
        self.lost: dict[str, str] = {}
        self.preempted_by: dict[str, Pod] = {}
        self.waiting: list[Pod] = []
        self.blocked: list[Pod] = []
        placer.excluded = frozenset(names if action == "lose" else ())
        for node in map(self._cache.topology.nodes.__getitem__, names):
            taints = tuple(dict.fromkeys((*node.taints, *(_UNREACHABLE if action == "lose" else (CORDON,)))))
            placer.sandbox.put_node(replace(node, cordoned=node.cordoned or action == "drain", taints=taints))
        for name in names:
            for pod in sorted(self._cache.on_node(name), key=str):
                if pod.deletion_timestamp or (action == "lose" and stays_with_node(pod)):
                    placer.sandbox.remove(pod)
                elif not stays_with_node(pod):
                    self.originals[pod.uid] = pod
                    self.blocked.append(pod) if action == "drain" else self._take_away(pod)
            # kubectl drains one node after another, and asks again for each eviction that is refused.
            while action == "drain" and self._evict() + self._schedule():
                pass
        while self._schedule():
            pass

    def _take_away(self, pod: Pod) -> None:
        if why := not_replaced(self._cache, pod):
            self._placer.sandbox.remove(pod)
            self.lost[pod.uid] = why
        else:
            self.waiting.append(evict(self._placer.sandbox, pod))

    def _evict(self) -> int:
        pods, self.blocked = self.blocked, []
        for pod in pods:
            self.blocked.append(pod) if self._budgets.refusing(pod) else self._take_away(pod)
        return len(pods) - len(self.blocked)

    def waits_for(self, pod: Pod) -> Pod | None:
        """An ordered StatefulSet makes no pod while one before it is not ready."""
        controller = controller_of(self._cache, pod)
        siblings = (
            each
            for each in self.waiting
            if (each.controller, each.namespace) == (pod.controller, pod.namespace)
        )
        earlier = (each for each in siblings if (len(each.name), each.name) < (len(pod.name), pod.name))
        return next(earlier, None) if controller and controller.ordered else None

    def _schedule(self) -> int:
        pods, self.waiting, count = (
            sorted(self.waiting, key=lambda pod: (-pod.priority, len(pod.name), pod.name)),
            [],
            0,
        )
        for pod in pods:
            if self.waits_for(pod) or not (placed := self._placer.place(pod)):
                self.waiting.append(pod)
                continue
            self.moved[pod.uid], count = placed.node, count + 1
            while self._placer.victims:
                victim = self._placer.victims.pop()
                self.originals.setdefault(victim.uid, victim)
                self.moved.pop(victim.uid, None)
                self.preempted_by[victim.uid] = pod
                self.blocked = [each for each in self.blocked if each.uid != victim.uid]
                self._take_away(victim)
        return count

    @property
    def ok(self) -> bool:
        return not (self.waiting or self.blocked or self.lost)


class _Forecaster:
    def __init__(self, cache: Cache, scoring: Scoring, action: Action, sample: int) -> None:
        self._cache, self._action, self._sandbox = cache, action, Sandbox(cache)
        self._placer, self._budgets = Placer(self._sandbox, scoring, sample=sample), Budgets(cache)
        self._ready = Counter(
            (pod.namespace, workload_of(pod)) for pod in cache.pods.values() if pod.healthy and pod.node
        )
        self._cured = 0

    def scenario(self, name: str, nodes: list[str]) -> Scenario:
        with self._sandbox.trial():
            play = _Play(self._placer, self._budgets, self._action, nodes)
            pods = self._outcomes(play)
            scenario = Scenario(name, nodes, play.ok, list(pods.values()), self._workloads(play, pods))
            stopping = {budget for pod in play.blocked if (budget := self._budgets.refusing(pod))}
        if not play.ok and self._cured < _MAX_CURED:
            self._cured += 1
            scenario.cures = list(self._cures(nodes, play, sorted(stopping, key=str)))
        return scenario

    def _outcomes(self, play: _Play) -> dict[str, PodOutcome]:
        found = {
            uid: PodOutcome(
                pod.namespace, pod.name, pod.node, play.moved.get(uid), "", "moves", workload_of(pod)
            )
            for uid, pod in play.originals.items()
        }
        for uid, why in play.lost.items():
            found[uid].outcome, found[uid].reason = "lost", why
        for pod in play.blocked:
            budget = self._budgets.refusing(pod)
            found[pod.uid].outcome, found[pod.uid].reason = (
                "blocked",
                self._budgets.why(pod, budget) if budget else "",
            )
        reasons: dict[object, str] = {}
        for pod in play.waiting:
            if earlier := play.waits_for(pod):
                reason = f"its StatefulSet waits for {earlier.name} first"
            elif not (reason := reasons.get(alike := (pod.namespace, pod.controller, pod.claims), "")):
                reason = reasons[alike] = summary(obstacles(self._cache, pod, self._placer.excluded))
            found[pod.uid].outcome, found[pod.uid].reason = "stranded", reason
        for uid, preemptor in play.preempted_by.items():
            found[uid].reason = "; ".join(filter(None, (f"preempted by {preemptor}", found[uid].reason)))
        return found

    def _workloads(self, play: _Play, pods: Mapping[str, PodOutcome]) -> list[WorkloadOutcome]:
        found: dict[tuple[str, str], WorkloadOutcome] = {}
        for uid, each in pods.items():
            pod, key = play.originals[uid], (each.namespace, each.workload)
            if key not in found:
                budget = next(iter(self._budgets.covering(pod)), None)
                wanted = None if budget is None else self._budgets.desired(budget)
                under = (
                    budget is not None
                    and not play.ok
                    and self._budgets.healthy(budget) < self._budgets.desired(budget)
                )
                found[key] = WorkloadOutcome(*key, self._ready[key], self._ready[key], wanted, under, "")
            if each.outcome != "blocked":
                found[key].ready_after += (each.outcome == "moves") - pod.healthy
            if each.outcome != "moves" and (not found[key].reason or each.outcome == "stranded"):
                found[key].reason = f"{each.name} is {each.outcome}: {each.reason}"
        return [found[key] for key in sorted(found)]

    def _cured_by(self, nodes: list[str], change: Callable[[], object]) -> bool:
        with self._sandbox.trial():
            change()
            play = _Play(self._placer, self._budgets, self._action, nodes)
            return not (play.waiting or play.blocked)

    def _cures(self, nodes: list[str], play: _Play, stopping: Sequence[Budget]) -> Iterator[str]:
        known, gone = self._cache.topology.nodes, set(nodes)
        # A zone that is lost can supply no node.
        origins = (
            [play.originals[pod.uid].node for pod in play.waiting]
            if self._action == "drain" or len(nodes) == 1
            else []
        )
        models: dict[object, Node] = {}
        for node in map(
            known.__getitem__,
            (*origins, *(name for name in sorted(known) if name not in gone)) if play.waiting else (),
        ):
            models.setdefault(
                (node.labels.get(ZONE), node.taints, tuple((node.allocatable or {}).items())), node
            )
        most = min(len(play.waiting) + len(play.blocked), 64)
        counts = sorted({min(most, count) for count in (1, 2, 3, 4, 8, 16, 64)})
        for count, model in (
            product(counts, list(models.values())[:_MAX_MODELS]) if len(play.originals) < _MANY_PODS else ()
        ):
            if self._cured_by(nodes, partial(self._add_nodes, model, count)):
                yield f"Add {'one more node' if count == 1 else f'{count} more nodes'} {like(model)}."
                break
        if stopping:
            for budget in stopping:
                self._budgets.relax(budget, 1)
            if self._cured_by(nodes, bool):
                yield f"Let {some(stopping)} allow one more disruption."
            for budget in stopping:
                self._budgets.relax(budget, -1)

    def _add_nodes(self, model: Node, count: int) -> None:
        for number in range(count):
            add_node_like(self._sandbox, model, number)


def what_if(
    cache: Cache,
    action: Action,
    scenarios: Mapping[str, list[str]],
    scoring: Scoring,
    progress: Callable[[int, int], None] = lambda *_: None,
) -> Forecast:
    """Each scenario starts from today's state. The cache is left as it was."""
    pods = [pod for nodes in scenarios.values() for name in nodes for pod in cache.on_node(name)]
    forecaster, played = (
        _Forecaster(cache, scoring, action, _SMALL_SAMPLE if len(pods) > _MANY_PODS else SAMPLE),
        [],
    )
    for name, nodes in scenarios.items():
        played.append(forecaster.scenario(name, nodes))
        progress(len(played), len(scenarios))
    kinds = {
        (bool(pod.claims), len(pod.needs.requests) > 1, pod.needs.not_judged): pod
        for pod in pods
        if not stays_with_node(pod)
    }
    gaps = [gap for pod in kinds.values() for gap in Fit(cache, pod).not_judged()]
    gaps += ["Budgets are not judged: the snapshot has none, or they may not be listed."] * (
        not cache.objects.knows(BUDGET)
    )
    return Forecast(action, played, list(dict.fromkeys(gaps)))
