"""Counts by domain, kept current, so that a decision costs its terms and domains and not the pods."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from operator import attrgetter

from cachetools import LRUCache

from extender.cache.label_index import LabelIndex, Uids, enter, leave
from extender.cache.selection_index import SelectionIndex
from extender.cache.topology import Topology
from extender.model.objects import Node, Pod
from extender.model.selectors import Labels
from extender.model.terms import NAMESPACE_NAME, Selection, Term

MAX_TALLIES = 4096
_TallyKey = tuple[tuple[Selection, ...], str]


def _bump(counts: dict[str, int], domain: str, change: int) -> None:
    """No zero stays, so the keys are the domains that hold something."""
    if count := counts.get(domain, 0) + change:
        counts[domain] = count
    else:
        del counts[domain]


class Tally:
    """The pods that every one of some selections selects."""

    __slots__ = ("counted", "counts", "key", "selections", "total")

    def __init__(self, selections: tuple[Selection, ...], key: str) -> None:
        self.selections = selections
        self.key = key
        self.counts: dict[str, int] = {}
        self.counted = 0  # With those on nodes that lack the key.
        self.total = 0  # With pending ones too.

    def add(self, node: Node | None, change: int) -> None:
        self.total += change
        if node is not None:
            self.counted += change
            if self.key in node.labels:
                _bump(self.counts, node.labels[self.key], change)


class Owners:
    """The counted pods that own a term, on nodes that have its key."""

    __slots__ = ("counts", "uids")

    def __init__(self) -> None:
        self.counts: dict[str, int] = {}
        self.uids: Uids = {}


class _Tallies(LRUCache[_TallyKey, Tally]):
    def __init__(self, size: int, evicted: Callable[[Tally], None]) -> None:
        super().__init__(size)
        self._evicted = evicted

    def popitem(self) -> tuple[_TallyKey, Tally]:
        key, tally = super().popitem()
        self._evicted(tally)
        return key, tally


class Index:
    """Every unfinished pod, with `Pod.node` saying where it counts. All changes go through `swap`."""

    def __init__(self, max_tallies: int = MAX_TALLIES) -> None:
        self.pods: dict[str, Pod] = {}
        self.topology = Topology()
        self.namespaces: dict[str, Labels] = {}
        self.by_node: dict[str, Uids] = {}  # Pending pods are under "".
        self.owners: dict[Term, Owners] = {}
        self.priorities: Counter[int] = Counter()
        self.labels = LabelIndex(self.namespace_labels)
        self._owned: SelectionIndex[Term] = SelectionIndex()
        self._tallied: SelectionIndex[Tally] = SelectionIndex()
        self.tallies = _Tallies(max_tallies, self._tallied.remove)

    def namespace_labels(self, name: str) -> Labels:
        return self.namespaces.get(name) or {NAMESPACE_NAME: name}

    def selects(self, selection: Selection, pod: Pod) -> bool:
        return (
            selection.selector is not None
            and selection.selector.matches(pod.labels)
            and not (selection.ignore_terminating and pod.deletion_timestamp)
            and (
                pod.namespace in selection.namespaces
                or selection.covers(pod.namespace, self.namespace_labels(pod.namespace))
            )
        )

    def counts(self, pod: Pod) -> bool:
        return pod.node in self.topology.nodes

    def known(self, uids: Iterable[str]) -> list[Pod]:
        """The current versions of those that are still here."""
        return [self.pods[uid] for uid in uids if uid in self.pods]

    def on_node(self, name: str) -> list[Pod]:
        return [self.pods[uid] for uid in self.by_node.get(name, ())]

    def selected(self, *selections: Selection) -> Iterator[Pod]:
        """The pods that all the selections select, counted or not."""
        pods: Iterator[Pod] = map(self.pods.__getitem__, self.labels.candidates(selections))
        for selection in selections:
            pods = filter(partial(self.selects, selection), pods)
        return pods

    def terms_near(self, pod: Pod) -> list[Term]:
        """The terms of counted pods that select this pod, among some that do not."""
        return self._owned.candidates(pod)

    def terms_selecting(self, pod: Pod) -> list[Term]:
        return [term for term in self.terms_near(pod) if self.selects(term.selection, pod)]

    def tally(self, selections: tuple[Selection, ...], key: str) -> Tally:
        """Built on first use. It is good until the next change to the index."""
        tally = self.tallies.get((selections, key))
        if tally is None:
            tally = Tally(selections, key)
            for node, count in Counter(map(attrgetter("node"), self.selected(*selections))).items():
                tally.add(self.topology.nodes.get(node), count)
            self.tallies[selections, key] = tally
            self._tallied.add(tally, selections[0])
        return tally

    def relabel_namespace(self, name: str, labels: Labels | None) -> None:
        old, new = self.namespace_labels(name), labels or {NAMESPACE_NAME: name}
        uids = self.labels.by_namespace.get(name, {})
        adjusted = []
        for key in list(self.tallies) if uids else ():
            if any(each.coverage_differs(name, old, new) for each in key[0]):
                if self.tallies[key].total > len(uids):
                    adjusted.append(self.tallies[key])
                else:  # Cheaper to build again, if it is ever needed.
                    self._tallied.remove(self.tallies.pop(key))
        for uid in uids if adjusted else ():
            self._count_in(adjusted, self.pods[uid], -1)
        if labels is None:
            del self.namespaces[name]
        else:
            self.namespaces[name] = labels
        for uid in uids if adjusted else ():
            self._count_in(adjusted, self.pods[uid], +1)

    def _count_in(self, tallies: list[Tally], pod: Pod, change: int) -> None:
        for tally in tallies:
            if all(self.selects(selection, pod) for selection in tally.selections):
                tally.add(self.topology.nodes.get(pod.node), change)

    def swap(self, uid: str, new: Pod | None) -> Pod | None:
        """Puts a version of a pod in place of the one held, and returns that. None means no pod."""
        old = self.pods.get(uid)
        if new is None:
            self.pods.pop(uid, None)
        else:
            self.pods[uid] = new
        same_labels = False
        if old is not None and new is not None and old.namespace == new.namespace:
            if old.node == new.node and old.priority == new.priority and old.same_rules(new):
                return old
            same_labels = old.labels == new.labels
        if old is not None:
            self.count(old, -1)
            leave(self.by_node, old.node, uid)
            if not same_labels:
                self.labels.remove(old)
        if new is not None:
            self.count(new, +1)
            enter(self.by_node, new.node, uid)
            if not same_labels:
                self.labels.add(new)
        return old

    def count(self, pod: Pod, change: int) -> None:
        """Adds a pod to every count, or takes it out, by the labels that its node has now."""
        self._count_in(self._tallied.candidates(pod), pod, change)
        node = self.topology.nodes.get(pod.node)
        if node is None:
            return
        self.priorities[pod.priority] += change
        if not self.priorities[pod.priority]:
            del self.priorities[pod.priority]
        for term in pod.terms:
            domain = node.labels.get(term.topology_key)
            if domain is not None and not (term.selection.ignore_terminating and pod.deletion_timestamp):
                self._count_owner(term, pod.uid, domain, change)

    def _count_owner(self, term: Term, uid: str, domain: str, change: int) -> None:
        owners = self.owners.get(term)
        if owners is None:
            owners = self.owners[term] = Owners()
            self._owned.add(term, term.selection)
        _bump(owners.counts, domain, change)
        if change > 0:
            owners.uids[uid] = None
        else:
            owners.uids.pop(uid, None)  # A pod may list one term twice.
        if not owners.counts:
            del self.owners[term]
            self._owned.remove(term)
