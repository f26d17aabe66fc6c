"""Keeps each refused pod's allowed nodes current, by finding the pods that a change in the cache concerns."""

from collections.abc import Callable, Iterable

from extender.cache.cluster import Cache, Listener
from extender.cache.selection_index import SelectionIndex
from extender.engine.affinity.filtering import Verdict, judge
from extender.engine.affinity.reasons import Reason
from extender.engine.victims import is_too_full
from extender.lifecycle.records import Records
from extender.lifecycle.requeue.node_sets import NodeSets
from extender.lifecycle.states import Assumed, Binding, Offered, Record, Refused, Search, State
from extender.model.objects import Node, Pod
from extender.model.selectors import Labels
from extender.model.terms import Term

FORGET_AFTER = 15 * 60.0  # kube-scheduler retries every five minutes, so by then it has stopped asking us.
SETTLE = 0.1  # Lets the scheduler's own status write land first, and lets a run of changes end.
_FEW_NODES = 16


def refusing_terms(verdict: Verdict) -> frozenset[Term]:
    groups = {id(check.group): check.group for check in verdict.refused.values()}
    return frozenset(term for group in groups.values() for term in group)


class Searches(Listener):
    def __init__(self, cache: Cache, records: Records, clock: Callable[[], float]) -> None:
        self.sets = NodeSets(cache.topology)
        self._cache = cache
        self._records = records
        self._clock = clock
        self._by_term: dict[Term, dict[Record, None]] = {}
        self._terms: SelectionIndex[Term] = SelectionIndex()
        self._hidden: dict[Record, None] = {}  # Those with allowed nodes that sampling may be hiding.
        self._kept_out: dict[Record, None] = {}  # Those with nodes whose room is held or taken.

    def evaluate(self, record: Record, search: Search) -> Verdict:
        """Judges every node, and notes whether one has become allowed."""
        pod = self._cache.with_policy(record.pod)
        record.pod = pod
        verdict = judge(self._cache, pod, self._cache.topology.nodes)
        nodes = search.nodes
        allowed = 0
        if verdict.allowed:
            allowed = self.sets.mask(verdict.allowed) & self.sets.eligible(pod.constraints)
        # A try for a node that a rival has filled would fail, and would only put off a preemption.
        filled = self._too_full(pod, allowed & nodes.offered)
        allowed &= ~filled
        newly_allowed = allowed & ~nodes.allowed
        nodes.opened = (allowed & nodes.opened) | newly_allowed
        nodes.opened &= ~self._too_full(pod, nodes.opened)
        # A node that our rules refused was not turned down by the scheduler, so it may be nominated again.
        nodes.tried &= allowed & nodes.allowed
        nodes.allowed = allowed
        search.outdated = False
        nodes.held = self.sets.mask(name for name, why in verdict.unjudged.items() if why is Reason.HELD)
        nodes.held |= filled
        if nodes.held:
            self._kept_out[record] = None
        else:
            self._kept_out.pop(record, None)
        self._register(record, search, refusing_terms(verdict))
        self.track(record, search)
        return verdict

    def _too_full(self, pod: Pod, among: int) -> int:
        if among.bit_count() > _FEW_NODES:  # A needless try costs less than a look at so many.
            return 0
        return self.sets.mask(name for name in self.sets.names(among) if is_too_full(self._cache, pod, name))

    def renew(self, record: Record, pod: Pod) -> None:
        """Gives the record a later version of its pod."""
        before = record.pod
        record.pod = pod
        if not before.same_rules(pod) or before.constraints != pod.constraints:
            self.concern([record])
        elif record.search and before.nominated != pod.nominated:
            self._records.schedule(record, self._clock() + SETTLE)

    def track(self, record: Record, search: Search) -> None:
        if search.nodes.allowed and search.nodes.sampled:
            self._hidden[record] = None
        else:
            self._hidden.pop(record, None)

    def moving(self, record: Record, state: State) -> None:
        """The record is about to get this state."""
        if record.search and not isinstance(state, Refused):
            self._end(record, record.search)
        elif isinstance(record.state, Offered) and not isinstance(state, Assumed | Binding):
            self._offer_given_up(record.state)

    def _end(self, record: Record, search: Search) -> None:
        self._register(record, search, frozenset())
        self._kept_out.pop(record, None)
        self._hidden.pop(record, None)

    def _offer_given_up(self, offer: Offered) -> None:
        """The scheduler kept room on a node that we never learned, and may have turned that node down."""
        for record in self._hidden:
            search = record.search
            if search and search.refused_at >= offer.at and search.nodes.tried:
                search.nodes.try_again(search.nodes.tried)
                self._records.schedule(record, self._clock() + SETTLE)

    def bind_failed(self, node: str) -> None:
        """The scheduler gives up the room that it kept there, which our cache may never have shown."""
        self._free(self.sets.bit(node))

    def _register(self, record: Record, search: Search, terms: frozenset[Term]) -> None:
        for term in search.terms - terms:
            del self._by_term[term][record]
            if not self._by_term[term]:
                del self._by_term[term]
                self._terms.remove(term)
        for term in terms - search.terms:
            if term not in self._by_term:
                self._by_term[term] = {}
                self._terms.add(term, term.selection)
            self._by_term[term][record] = None
        search.terms = terms

    def concern(self, records: Iterable[Record]) -> None:
        due = self._clock() + SETTLE
        for record in records:
            if search := record.search:
                search.outdated = True
                self._records.schedule(record, due)

    def _free(self, bit: int, *, try_again: bool = True) -> None:
        for record in self._hidden:
            search = record.search
            if search and search.nodes.allowed & bit:
                if try_again:
                    search.nodes.try_again(bit)
                self._records.schedule(record, self._clock() + SETTLE)

    def _concern_kept_out(self, node: str) -> None:
        bit = self.sets.bit(node)
        self.concern(record for record in self._kept_out if record.search and record.search.nodes.held & bit)

    def pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if not self._records.refused:
            return
        if old and old.node:
            self._concern_kept_out(old.node)
        if old and new and (old.node, old.nominated) == (new.node, new.nominated) and old.same_rules(new):
            return
        if old and old.node and not (new and new.node == old.node):
            self._free(self.sets.bit(old.node))
        elif old and old.nominated and not (new and old.nominated in (new.node, new.nominated)):
            # Two pods that withdraw from a node in turn must not keep each other nominating it.
            self._free(self.sets.bit(old.nominated), try_again=new is None or bool(new.node))
        left = old is not None and bool(old.node or old.nominated)
        if old and left:
            for term in old.terms:
                self.concern(self._by_term.get(term, ()))
        for pod in filter(None, (old, new)):
            for term in self._terms.candidates(pod):
                # An arrival helps only as a partner, or by raising the total that a share is taken of.
                helps = left or term.out_of or (not term.anti and pod.node)
                if helps and self._cache.selects(term.selection, pod):
                    self.concern(self._by_term[term])

    def node_changed(self, old: Node | None, new: Node | None) -> None:
        node = new or old
        everyone = self._records.refused.values()
        assert node is not None
        bit = self.sets.changed(node.name)
        if old is None or new is None:
            for record in everyone:
                if record.search:
                    record.search.nodes.forget(bit)
        self._free(bit)
        self._concern_kept_out(node.name)
        if old is None or new is None or (old.taints, old.cordoned) != (new.taints, new.cordoned):
            self.concern(everyone)
        elif keys := {key for key, _ in old.labels.items() ^ new.labels.items()}:
            self.concern(record for record in everyone if record.pod.constraints.label_keys & keys)
            self._concern_terms(lambda term: term.topology_key in keys)

    def namespace_changed(self, name: str, old: Labels, new: Labels) -> None:
        self._concern_terms(lambda term: term.selection.coverage_differs(name, old, new))

    def policy_changed(self) -> None:
        self.concern(self._records.refused.values())

    def _concern_terms(self, affected: Callable[[Term], bool]) -> None:
        for term, records in self._by_term.items():
            if affected(term):
                self.concern(records)
