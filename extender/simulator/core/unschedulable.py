"""Pods that fit nowhere, kept so that a change finds those that it could help."""

from collections import deque
from collections.abc import Hashable, Iterator

from msgspec import Struct, field

from extender.cache.cluster import Cache
from extender.cache.selection_index import SelectionIndex
from extender.engine.fit.nodes import CORDON, tolerated
from extender.engine.fit.spread import selection_of
from extender.model.objects import HOSTNAME, Node, Pod
from extender.model.terms import Selection, Term


def equivalence_class(pod: Pod) -> Hashable:
    """Pods that are alike in this get the same verdicts."""
    return (
        pod.namespace,
        frozenset(pod.labels.items()),
        pod.terms,
        pod.constraints,
        pod.needs,
        pod.claims,
        pod.priority,
        pod.may_preempt,
        pod.scheduler,
        pod.problems,
        pod.nominated,
        pod.oversized,
    )


def is_ruled(cache: Cache, pod: Pod) -> bool:
    """Whether other pods can matter to it by more than the room that they take."""
    needs = pod.needs
    has_own = pod.terms or needs.spread or needs.ports or needs.disks or pod.claims
    return bool(has_own or cache.terms_selecting(pod))


class Batch(Struct, eq=False):
    """Pending pods that are alike, the oldest first."""

    key: Hashable  # Their equivalence class.
    example: Pod
    uids: deque[str] = field(default_factory=deque)
    worth_trying: set[str] | None = None  # None stands for every node.
    queued: bool = False


class _Interest(Struct, eq=False):
    batch: Batch
    selection: Selection
    arrivals_help: bool
    by_host: bool  # A departure opens only its own node.


Helped = tuple[Batch, bool]  # With whether the change may help it on any node, or only on the one concerned.


class UnschedulablePods:
    """Each `after_` method gives the batches that such a change may help."""

    def __init__(self, cache: Cache) -> None:
        self.batches: dict[Hashable, Batch] = {}
        self._cache = cache
        self._interests: SelectionIndex[_Interest] = SelectionIndex()
        self._repelled: dict[Term, dict[Batch, None]] = {}
        self._by_claim: dict[tuple[str, str], list[Batch]] = {}
        self._ignoring_cordons: list[Batch] = []

    def park(self, batch: Batch) -> None:
        pod = batch.example
        for term in self._cache.terms_selecting(pod):
            if term.required and term.anti:
                self._repelled.setdefault(term, {})[batch] = None
                if term.max_per_domain is not None and batch.key not in self.batches:
                    self._watch(batch, term.selection, arrivals_help=bool(term.out_of), by_host=False)
        if batch.key in self.batches:
            return
        self.batches[batch.key] = batch
        for term in pod.terms:
            if term.required:
                plain_anti = term.anti and not term.out_of
                self._watch(
                    batch, term.selection, not plain_anti, plain_anti and term.topology_key == HOSTNAME
                )
        for spread in pod.needs.required_spread:
            self._watch(batch, selection_of(spread, pod), arrivals_help=True, by_host=False)
        for name in pod.claims:
            self._by_claim.setdefault((pod.namespace, name), []).append(batch)
        if tolerated(pod.constraints, CORDON):
            self._ignoring_cordons.append(batch)

    def _watch(self, batch: Batch, selection: Selection, arrivals_help: bool, by_host: bool) -> None:
        self._interests.add(_Interest(batch, selection, arrivals_help, by_host), selection)

    def _interested_in(self, pod: Pod) -> list[_Interest]:
        return [each for each in self._interests.candidates(pod) if self._cache.selects(each.selection, pod)]

    def after_arrival(self, pod: Pod) -> Iterator[Helped]:
        return ((interest.batch, True) for interest in self._interested_in(pod) if interest.arrivals_help)

    def after_terminating(self, pod: Pod) -> Iterator[Helped]:
        """`pod` is as it was before."""
        for interest in self._interested_in(pod):
            if interest.selection.ignore_terminating:
                yield interest.batch, not interest.by_host
        for term in pod.terms:
            if term.selection.ignore_terminating:
                yield from ((batch, True) for batch in self._repelled.get(term, ()))

    def after_departure(self, pod: Pod, node: Node | None) -> Iterator[Helped]:
        """But for the room that it leaves on an open node, which may help any batch."""
        for interest in self._interested_in(pod):
            yield interest.batch, not interest.by_host
        for term in pod.terms:
            yield from ((batch, term.topology_key != HOSTNAME) for batch in self._repelled.get(term, ()))
        for name in pod.claims:
            yield from ((batch, True) for batch in self._by_claim.get((pod.namespace, name), ()))
        if node and node.cordoned and not node.is_down:
            yield from ((batch, False) for batch in self._ignoring_cordons)

    def after_node_change(self, *, opened: bool) -> Iterator[Helped]:
        for batch in self.batches.values():
            if batch.example.needs.required_spread:
                yield batch, True
            elif opened:
                yield batch, False
