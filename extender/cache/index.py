"""Counts by domain, kept current, so that a decision costs its terms and domains and not the pods."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice

from msgspec import Struct, field

from extender.cache.differences import Difference, split
from extender.cache.label_index import LabelIndex, Uids, bump, enter, leave
from extender.cache.selection_index import SelectionIndex
from extender.cache.tallies import Selections, Tallies, Tally
from extender.cache.topology import Topology
from extender.model.objects import Pod
from extender.model.selectors import Labels, Selector
from extender.model.terms import NAMESPACE_NAME, Selection, Term

MAX_TALLIES = 4096
_FEW_PODS = 12
PADDING = {"cpu": "cpu padding", "memory": "memory padding"}  # Where `Index.requested` has `Needs.padding`.
STEP_WORK = 50_000  # Pods times the size of the selections: some tens of milliseconds.


class Owners(Struct, eq=False):
    """The counted pods that own a term, on nodes that have its key."""

    namespace: str  # Whose limit the term counts against: its first owner's.
    counts: dict[str, int] = field(default_factory=dict)
    uids: Uids = field(default_factory=dict)


def _labels_of(namespaces: dict[str, Labels], name: str) -> Labels:
    """Not a method, so that the label index holds no reference back to its owner."""
    return namespaces.get(name) or {NAMESPACE_NAME: name}


def _take_same_room(old: Pod, new: Pod) -> bool:
    return old.node == new.node and old.needs == new.needs and old.claims == new.claims


class Index:
    """Every unfinished pod, with `Pod.node` saying where it counts. All changes go through `swap`."""

    def __init__(self, max_tallies: int = MAX_TALLIES) -> None:
        self.pods: dict[str, Pod] = {}
        self.topology = Topology()
        self.namespaces: dict[str, Labels] = {}
        self.by_node: dict[str, Uids] = {}  # Pending pods are under "".
        self.owners: dict[Term, Owners] = {}
        self.priorities: Counter[int] = Counter()
        self.labels = LabelIndex(self.pods, partial(_labels_of, self.namespaces))
        self.requested: dict[str, dict[str, int]] = {}  # By node and resource.
        self.by_claim: dict[str, Uids] = {}  # By namespace/name.
        self.terms_by_namespace: dict[str, int] = {}
        self._owned: dict[bool, SelectionIndex[Term]] = {False: SelectionIndex(), True: SelectionIndex()}
        self._tallied: SelectionIndex[Tally] = SelectionIndex()
        self._building: dict[object, tuple[Selections, Counter[str]]] = {}
        self.tallies = Tallies(max_tallies, self._tallied.remove)

    def namespace_labels(self, name: str) -> Labels:
        return _labels_of(self.namespaces, name)

    def selects(self, selection: Selection, pod: Pod) -> bool:
        if selection.selector is None or not selection.selector.matches(pod.labels):
            return False
        if selection.ignore_terminating and pod.deletion_timestamp:
            return False
        if pod.namespace in selection.namespaces:
            return True
        return selection.covers(pod.namespace, self.namespace_labels(pod.namespace))

    def counts(self, pod: Pod) -> bool:
        return pod.node in self.topology.nodes

    def known(self, uids: Iterable[str]) -> list[Pod]:
        """The current versions of those that are still here."""
        return [self.pods[uid] for uid in uids if uid in self.pods]

    def on_node(self, name: str) -> list[Pod]:
        return [self.pods[uid] for uid in self.by_node.get(name, ())]

    def by_domain(self, pods: Iterable[Pod], key: str) -> dict[str | None, list[Pod]]:
        domain_of = self.topology.domain_of(key)
        found: dict[str | None, list[Pod]] = {}
        for pod in pods:
            found.setdefault(domain_of.get(pod.node), []).append(pod)
        return found

    def in_namespace(self, name: str) -> list[Pod]:
        return self.known(self.labels.by_namespace.get(name, ()))

    def matching(self, namespace: str, selector: Selector | None) -> Iterator[Pod]:
        """It looks for them only once the first is asked for."""
        yield from self.selected(Selection(selector, frozenset({namespace})))

    def users_of(self, namespace: str, claim: str) -> list[Pod]:
        return self.known(self.by_claim.get(f"{namespace}/{claim}", ()))

    def selected(self, *selections: Selection) -> Iterator[Pod]:
        """The pods that all the selections select, counted or not."""
        pods: Iterator[Pod] = map(self.pods.__getitem__, self.labels.candidates(selections))
        for selection in selections:
            pods = filter(partial(self.selects, selection), pods)
        return pods

    def terms_near(self, pod: Pod, *, trial: bool = False) -> list[Term]:
        """The terms of counted pods that select this pod, among some that do not."""
        return self._owned[trial].candidates(pod)

    def terms_selecting(self, pod: Pod) -> list[Term]:
        return [term for term in self.terms_near(pod) if self.selects(term.selection, pod)]

    def tally(self, selections: Selections) -> Tally | Difference:
        """Built on first use. It is good until the next change to the index."""
        first, *others = split(selections)
        if not others:
            return self._kept_tally(first)
        return Difference(self._kept_tally(first), [self._kept_tally(sibling) for sibling in others])

    def tally_once(self, selection: Selection) -> Tally | Difference:
        """As `tally`, but a few pods are counted and forgotten. To keep them current would cost more."""
        selections = (selection,)
        if selections not in self.tallies:
            candidates = list(islice(self.labels.candidates(selections), _FEW_PODS + 1))
            if len(candidates) <= _FEW_PODS:
                by_node: dict[str, int] = {}
                for pod in self._selected_among(self.known(candidates), selections):
                    bump(by_node, pod.node, +1)
                return Tally(selections, self.topology, by_node)
        return self.tally(selections)

    def is_tallied(self, selections: Selections) -> bool:
        return all(piece in self.tallies for piece in split(selections))

    def _kept_tally(self, selections: Selections) -> Tally:
        if selections not in self.tallies:
            for _ in self._build(selections):
                pass
        return self.tallies[selections]

    def build_tally(self, selections: Selections) -> Iterator[int]:
        """Builds what `tally` needs in steps, and gives each one's work. The index may change meanwhile."""
        for part in split(selections):
            yield from self._build(part)

    def _build(self, selections: Selections) -> Iterator[int]:
        size = sum(1 + selection.size for selection in selections)
        while selections not in self.tallies:
            # The pods as they are now, plus every change from now on, add up to the pods at the end.
            pods = list(map(self.pods.__getitem__, self.labels.candidates(selections)))
            by_node = Counter[str]()
            token = object()
            self._building[token] = selections, by_node
            pods_in_a_step = max(1, STEP_WORK // size)
            try:
                for start in range(0, len(pods), pods_in_a_step):
                    step = pods[start : start + pods_in_a_step]
                    by_node.update(pod.node for pod in self._selected_among(step, selections))
                    yield size * len(step)
            finally:
                undisturbed = self._building.pop(token, None)
            if undisturbed and selections not in self.tallies:
                tally = Tally(selections, self.topology, by_node)
                self.tallies[selections] = tally
                self._tallied.add(tally, selections[0])

    def _selected_among(self, pods: list[Pod], selections: Selections) -> Iterator[Pod]:
        """Replicas share their labels, and so the answer."""
        answers: dict[tuple[int, str, str], bool] = {}
        for pod in pods:
            key = id(pod.labels), pod.namespace, pod.deletion_timestamp
            if key not in answers:
                answers[key] = all(self.selects(selection, pod) for selection in selections)
            if answers[key]:
                yield pod

    def relabel_namespace(self, name: str, labels: Labels | None) -> None:
        old = self.namespace_labels(name)
        new = labels or {NAMESPACE_NAME: name}
        uids = self.labels.by_namespace.get(name, {})
        for token, (selections, _) in list(self._building.items()):
            if any(selection.coverage_differs(name, old, new) for selection in selections):
                del self._building[token]  # It starts again.
        adjusted = []
        if uids:
            adjusted = self._tallies_to_adjust(name, old, new, len(uids))
        pods = [self.pods[uid] for uid in uids] if adjusted else []
        for pod in pods:
            self._count_in(adjusted, pod, -1)
        if labels is None:
            del self.namespaces[name]
        else:
            self.namespaces[name] = labels
        for pod in pods:
            self._count_in(adjusted, pod, +1)

    def _tallies_to_adjust(self, namespace: str, old: Labels, new: Labels, pod_count: int) -> list[Tally]:
        """It drops those that are cheaper to build again, if they are ever needed."""
        adjusted = []
        for key in list(self.tallies):
            if not any(selection.coverage_differs(namespace, old, new) for selection in key):
                continue
            if self.tallies[key].total > pod_count:
                adjusted.append(self.tallies[key])
            else:
                self._tallied.remove(self.tallies.pop(key))
        return adjusted

    def _selecting(self, tallies: Iterable[Tally], pod: Pod) -> list[Tally]:
        found = []
        for tally in tallies:
            for selection in tally.selections:
                if not self.selects(selection, pod):
                    break
            else:
                found.append(tally)
        return found

    def _count_in(self, tallies: list[Tally], pod: Pod, change: int) -> None:
        for tally in self._selecting(tallies, pod):
            tally.add(self.topology.nodes.get(pod.node), change)

    def swap(self, uid: str, new: Pod | None) -> Pod | None:
        """Puts a version of a pod in place of the one held, and returns that. None means no pod."""
        old = self.pods.get(uid)
        if new is None:
            self.pods.pop(uid, None)
        else:
            self.pods[uid] = new
        for selections, by_node in self._building.values():
            for pod, change in ((old, -1), (new, +1)):
                if pod and all(self.selects(selection, pod) for selection in selections):
                    by_node[pod.node] += change
        same_room = False
        same_labels = False
        tallies = None
        if old is not None and new is not None and old.namespace == new.namespace:
            same_room = _take_same_room(old, new)
            if same_room and old.priority == new.priority and old.same_rules(new):
                return old
            same_labels = old.labels == new.labels
            if same_labels and old.deletion_timestamp == new.deletion_timestamp:
                tallies = self._selecting(self._tallied.candidates(new), new)
        if old is not None:
            self.count(old, -1, tallies)
            if not same_room:
                leave(self.by_node, old.node, uid)
                self._count_needs(old, -1)
            if not same_labels:
                self.labels.remove(old)
        if new is not None:
            self.count(new, +1, tallies)
            if not same_room:
                enter(self.by_node, new.node, uid)
                self._count_needs(new, +1)
            if not same_labels:
                self.labels.add(new)
        return old

    def _count_needs(self, pod: Pod, change: int) -> None:
        if pod.claims:
            post = enter if change > 0 else leave
            for name in set(pod.claims):
                post(self.by_claim, f"{pod.namespace}/{name}", pod.uid)
        if pod.node:
            requested = self.requested.setdefault(pod.node, {})
            for resource, amount in pod.needs.requests:
                requested[resource] = requested.get(resource, 0) + change * amount
            for resource, amount in pod.needs.padding:
                requested[PADDING[resource]] = requested.get(PADDING[resource], 0) + change * amount
            if pod.node not in self.by_node:
                del self.requested[pod.node]

    def count(self, pod: Pod, change: int, tallies: list[Tally] | None = None) -> None:
        """Adds a pod to every count, or takes it out, by the labels that its node has now."""
        node = self.topology.nodes.get(pod.node)
        if tallies is None:
            tallies = self._selecting(self._tallied.candidates(pod), pod)
        for tally in tallies:
            tally.add(node, change)
        if node is None:
            return
        bump(self.priorities, pod.priority, change)
        for term in pod.terms + pod.trial_terms:
            domain = node.labels.get(term.topology_key)
            if domain is not None and not (term.selection.ignore_terminating and pod.deletion_timestamp):
                self._count_owner(term, pod, domain, change)

    def _count_owner(self, term: Term, pod: Pod, domain: str, change: int) -> None:
        owners = self.owners.get(term)
        if owners is None:
            owners = Owners(pod.namespace)
            self.owners[term] = owners
            self._owned[term.trial].add(term, term.selection)
            bump(self.terms_by_namespace, pod.namespace, +1)
        bump(owners.counts, domain, change)
        if change > 0:
            owners.uids[pod.uid] = None
        else:
            owners.uids.pop(pod.uid, None)  # A pod may list one term twice.
        if not owners.counts:
            del self.owners[term]
            self._owned[term.trial].remove(term)
            bump(self.terms_by_namespace, owners.namespace, -1)
