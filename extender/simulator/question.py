"""A question about a cluster, played once, or as often as ties and races call for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from extender.cache.objects import Key, Named
from extender.model.objects import ZONE
from extender.model.selectors import EVERYTHING
from extender.model.words import some
from extender.model.workloads import DEPLOYMENT_STRATEGY, HASH_LABELS, Workload, WorkloadKey, workload_of
from extender.simulator.actions.apply import Applied, apply, submit
from extender.simulator.actions.drain import Drain
from extender.simulator.actions.lose import lose
from extender.simulator.actions.upgrade import upgrade
from extender.simulator.autoscaler import Model, Pool, add_copy
from extender.simulator.causes import BudgetsOverlap, Cause, Final, NeverEvicted, Refused, StaysTerminating
from extender.simulator.outcome import Outcome, read_outcome, read_rollout
from extender.simulator.run import Run
from extender.simulator.simulator import Simulator

Action = Literal["drain", "lose", "replace"]
_MOST_PLAYS = 24
_PLAYS_OF_A_FAILURE = 6  # It is not ok anyway. They only tell bad luck from certainty.
_ATTEMPTS_REPLAYED = 1500
_FEW_OPTIONS = 3
_MOST_NODES_FOR_A_CURE = 64
_CERTAIN = (Final, Refused, BudgetsOverlap, NeverEvicted, StaysTerminating)


@dataclass(frozen=True)
class Question:
    action: Action | None = None  # None asks only about the manifests.
    nodes: Sequence[str] = ()
    manifests: Sequence[Workload] = ()
    new_nodes: Sequence[str] = ()  # They are in the cache, and have yet to get their daemons.
    deleted: bool = False
    surge: int = 1
    parallel: int = 1
    key: str = ""  # The node label that the nodes were chosen by.
    afterwards: Callable[[Run, Outcome], None] | None = None  # Looks at the end state before it is undone.


@dataclass(frozen=True)
class Change:
    """Something that is done before the action."""

    workload: WorkloadKey | None = None
    edit: Callable[[Workload], Workload] | None = None
    objects: tuple[tuple[str, Key, Named | None], ...] = ()
    evict: str = ""  # A UID.
    nodes: tuple[Model, ...] = ()
    grows: bool = False  # Nodes are added as this workload needs them.
    deletes_nodes: bool = False


def as_workload(simulator: Simulator, key: WorkloadKey) -> Workload | None:
    """Where the input lacks it, it has the defaults, and its pods stand for its template."""
    cluster = simulator.cluster
    if workload := cluster.workload(key):
        return workload
    kind, _, name = key[1].partition("/")
    if kind in HASH_LABELS:
        return Workload(kind, key[0], name, cluster.replicas(key), strategy=DEPLOYMENT_STRATEGY)
    groups = cluster.namespace(key[0]).totals(key[1]).groups
    return cluster.controller(groups[0]) if groups else None


def _edited(workload: Workload, changes: Sequence[Change]) -> Workload:
    for change in changes:
        if change.edit and change.workload == workload.key:
            workload = change.edit(workload)
    return workload


def _prepare(run: Run, question: Question, changes: Sequence[Change]) -> list[Applied]:
    """Makes the changes to what is in the cluster, and returns the workloads that they edit."""
    cluster = run.cluster
    for name in question.new_nodes:
        run.controllers.node_added(cluster.nodes[name])
    for change in changes:
        for kind, key, new in change.objects:
            cluster.put_object(kind, key, new)
            run.quota_freed(key[0])
        for number, model in enumerate(change.nodes):
            add_copy(run, model, number)
        for pod in cluster.cache.known([change.evict]):
            run.disrupt(pod)
    keys = {change.workload for change in changes if change.edit and change.workload}
    keys -= {each.key for each in question.manifests}
    workloads = filter(None, (as_workload(run.simulator, key) for key in sorted(keys)))
    edited = [submit(run, _edited(each, changes)) for each in workloads]
    if changes or question.new_nodes:
        run.settle()
    return edited


def _let_nodes_be_added(run: Run, question: Question, changes: Sequence[Change]) -> None:
    zones = (run.cluster.nodes[name].labels.get(ZONE, "") for name in question.nodes)
    run.autoscaler.preferred = set(zones)
    if served := {change.workload for change in changes if change.grows}:
        run.autoscaler.pools.append(
            Pool(
                EVERYTHING,
                _MOST_NODES_FOR_A_CURE,
                serves=lambda pod: (pod.namespace, workload_of(pod)) in served,
                any_zone=len(question.nodes) == 1 and question.key != ZONE,
            )
        )


def _act(run: Run, question: Question, changes: Sequence[Change]) -> bool:
    """Says whether the action finishes."""
    if question.action == "drain":
        return Drain(run, question.nodes).play()
    if question.action == "replace":
        return upgrade(run, question.nodes, question.surge, question.parallel)
    if question.action == "lose":
        deleted = question.deleted or any(change.deletes_nodes for change in changes)
        lose(run, question.nodes, deleted=deleted)
    return True


def play(
    simulator: Simulator,
    question: Question,
    changes: Sequence[Change] = (),
    seed: int = 0,
    *,
    explains: bool = False,
    places_unexplained: bool = False,
) -> Outcome:
    """Without `explains`, nothing is worked out that only a reader needs."""
    if any(change.grows for change in changes):
        simulator.models(EVERYTHING)
    with simulator.run(seed, places_unexplained=places_unexplained) as run:
        run.trace.explains = explains
        _let_nodes_be_added(run, question, changes)
        unprepared = _unprepared(run, _prepare(run, question, changes))
        run.begin_again({change.workload for change in changes if change.edit and change.workload})
        applied = {}
        if question.manifests:
            applied = apply(run, [_edited(each, changes) for each in question.manifests])
        outcome = read_outcome(run, finished=True, applied=applied)
        if question.action:
            outcome = _after_action(run, question, changes, outcome)
        outcome.unprepared = unprepared
        if question.afterwards and explains:
            question.afterwards(run, outcome)
        return outcome


def _unprepared(run: Run, edited: list[Applied]) -> dict[WorkloadKey, Cause | None]:
    """The workloads that the changes themselves leave short, each with the cause if it is known."""
    courses = run.trace.courses.items()
    found: dict[WorkloadKey, Cause | None] = {
        key: None for key, each in courses if each.totals.ready < each.ready_before
    }
    for each in edited:
        if not (rollout := read_rollout(run, each)).is_complete:
            found[each.workload.key] = rollout.cause
    return found


def _after_action(run: Run, question: Question, changes: Sequence[Change], applying: Outcome) -> Outcome:
    if question.manifests:
        run.begin_again(applying.results)
    finished = _act(run, question, changes)
    drained = set(question.nodes) if question.action == "drain" else ()
    outcome = read_outcome(run, finished=finished, drained=drained)
    if question.manifests:
        _carry_over(applying, outcome)
    return outcome


def _carry_over(applying: Outcome, outcome: Outcome) -> None:
    """What went wrong with the manifests counts against the action that follows them."""
    outcome.trace.anything_waited |= applying.trace.anything_waited
    outcome.trace.fewest_options = min(outcome.trace.fewest_options, applying.trace.fewest_options)
    outcome.trace.attempts += applying.trace.attempts
    for key, earlier in applying.results.items():
        if result := outcome.results.get(key):
            result.rollout = earlier.rollout
            result.falls_short |= earlier.falls_short
            result.doubts += earlier.doubts
            result.notes += earlier.notes
        elif earlier.verdict != "ok" or earlier.notes:
            outcome.results[key] = earlier


def _plays_needed(outcome: Outcome) -> int:
    """One is enough if no order of the pods could have left one of them without a node."""
    trace = outcome.trace
    contested = trace.anything_waited or trace.shares_rules
    if not outcome.had_choice or not (contested or trace.fewest_options < trace.attempts):
        return 1
    if not contested and trace.fewest_options > _FEW_OPTIONS:
        return 2
    return max(2, min(_MOST_PLAYS, _ATTEMPTS_REPLAYED // max(trace.attempts, 1)))


def _is_ok(outcome: Outcome) -> bool:
    return outcome.verdict == "ok"


def forecast(
    simulator: Simulator,
    question: Question,
    changes: Sequence[Change] = (),
    is_good: Callable[[Outcome], bool] = _is_ok,
    *,
    tells_luck: bool = True,
) -> Outcome:
    """The first play that is not good, or else the likeliest, with the lowest dip of any."""
    first = play(simulator, question, changes, explains=not changes)
    plays = _plays_needed(first)
    if not is_good(first):
        if tells_luck and not changes:
            first.luckier = _luckier(simulator, question, first, min(plays, _PLAYS_OF_A_FAILURE))
        return first
    seed = 1
    while seed < plays:
        other = play(simulator, question, changes, seed)
        if not is_good(other):
            if not changes:
                other = play(simulator, question, seed=seed, explains=True)
            other.luckier = first
            return other
        for key, result in other.results.items():
            if own := first.results.get(key):
                own.ready_lowest = min(own.ready_lowest, result.ready_lowest)
        plays = max(plays, _plays_needed(other))
        seed += 1
    _doubt_unexplained(simulator, question, changes, first, is_good)
    return first


def _doubt_unexplained(
    simulator: Simulator,
    question: Question,
    changes: Sequence[Change],
    outcome: Outcome,
    is_good: Callable[[Outcome], bool],
) -> None:
    """A pod that fits, and that the scheduler refuses today, may yet be placed and take another's room."""
    batches = simulator.backlog.unexplained_batches
    rivals = sum(len(each.uids) for each in batches)
    if not rivals or outcome.trace.fewest_options >= outcome.trace.attempts + rivals:
        return
    other = play(simulator, question, changes, places_unexplained=True)
    if is_good(other):
        return
    names = some([str(each.model) for each in batches])
    doubt = f"It fails if {names} is placed, which seems to fit but is pending. Run explain on that pod."
    failing = [key for key, result in other.results.items() if result.verdict != "ok"]
    for key in outcome.results.keys() & failing or outcome.results:
        outcome.results[key].doubts.append(doubt)
        for fate in outcome.results[key].fates:
            fate.outcome, fate.to = "unknown", None


def _luckier(simulator: Simulator, question: Question, first: Outcome, plays: int) -> Outcome | None:
    causes = [cause for each in first.results.values() for cause in each.causes]
    if first.verdict == "unknown" or any(isinstance(each, _CERTAIN) for each in causes):
        return None
    for seed in range(1, plays):
        simulator.replays_left -= first.trace.attempts
        if simulator.replays_left < 0:
            break
        if (other := play(simulator, question, seed=seed)).verdict == "ok":
            return other
    return None
