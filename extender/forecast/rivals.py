"""Which of a play's pods compete for the same nodes, and whether there is room for them in any order."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from math import inf

from msgspec import Struct, field

from extender.cache.cluster import Cache
from extender.cache.selection_index import SelectionIndex
from extender.engine.fit import nodes
from extender.engine.fit.spread import selection_of
from extender.engine.fit.volumes import Volumes, reaches
from extender.model.objects import HOSTNAME, Node, Pod
from extender.model.storage import CSI_NODE
from extender.model.terms import Selection, Term
from extender.simulator.core import log
from extender.simulator.core.cluster import is_new
from extender.simulator.core.groups import Totals
from extender.simulator.core.unschedulable import equivalence_class
from extender.simulator.simulator import Simulator


def _is_wide(term: Term) -> bool:
    return term.required and not (term.anti and term.topology_key == HOSTNAME)


class Rival(Struct, eq=False):
    """The pods of one equivalence class that the scheduler tried."""

    key: Hashable
    example: Pod
    totals: Totals
    uids: set[str] = field(default_factory=set)
    fewest_options: float = inf
    has_hazard: bool = False

    @property
    def wide_keys(self) -> set[str]:
        """The keys of its required rules that reach beyond one node."""
        keys = {constraint.topology_key for constraint in self.example.needs.required_spread}
        return keys | {term.topology_key for term in filter(_is_wide, self.example.terms)}

    def selections(self, *, only_wide: bool) -> list[Selection]:
        pod = self.example
        found = [selection_of(rule, pod) for rule in pod.needs.spread if rule.required or not only_wide]
        return found + [term.selection for term in pod.terms if _is_wide(term) or not only_wide]


def rivals_in(simulator: Simulator, entries: Iterable[log.Entry]) -> list[Rival]:
    """Daemons have one node each, so no order gives them another."""
    found: dict[Hashable, Rival] = {}
    for entry in entries:
        if type(entry) is not log.Attempt:
            continue
        group = simulator.cluster.group_of(entry.pod)
        if group.belongs_to_nodes:
            continue
        key = equivalence_class(entry.pod)
        rival = found.get(key) or found.setdefault(key, Rival(key, entry.pod, group.totals))
        rival.uids.add(entry.pod.uid)
        rival.fewest_options = min(rival.fewest_options, entry.open_nodes)
        rival.has_hazard |= entry.has_hazard
    return list(found.values())


def pod_count(rivals: Iterable[Rival]) -> int:
    return sum(len(rival.uids) for rival in rivals)


def ties_by_rules(
    simulator: Simulator, rivals: Sequence[Rival], *, only_wide: bool
) -> list[tuple[Rival, Rival]]:
    """Each rival with one that a rule of its own selects, which may be itself."""
    index: SelectionIndex[tuple[Rival, Selection]] = SelectionIndex()
    for rival in rivals:
        for selection in set(rival.selections(only_wide=only_wide)):
            index.add((rival, selection), selection)
    return [
        (owner, rival)
        for rival in rivals
        for owner, selection in index.candidates(rival.example)
        if simulator.cache.selects(selection, rival.example)
    ]


class Room:
    """It judges by the state in which a play ended."""

    def __init__(self, simulator: Simulator, entries: Sequence[log.Entry], nodes_short: int) -> None:
        self.simulator = simulator
        self._cache = simulator.cache
        self.entries = entries
        self._nodes_short = nodes_short
        self._eligible: dict[Hashable, list[Node]] = {}

    def _nodes_key(self, pod: Pod) -> Hashable:
        volumes = Volumes(self._cache, pod).bound if pod.claims else []
        return pod.constraints, tuple(volume.node_affinity for _, volume in volumes)

    def eligible(self, pod: Pod) -> list[Node]:
        """The nodes that the pod could use if they were empty."""
        key = self._nodes_key(pod)
        if key not in self._eligible:
            # A volume that the play made is where a tie put it, so it rules nothing out.
            bound = Volumes(self._cache, pod).bound if pod.claims else []
            volumes = [volume for _, volume in bound if "/" not in volume.name]
            self._eligible[key] = [
                node
                for node in self._cache.topology.nodes.values()
                if not nodes.failed_filter(pod.constraints, node)
                and all(reaches(node, volume) for volume in volumes)
            ]
        return self._eligible[key]

    def separate(self, rivals: list[Rival]) -> list[list[Rival]]:
        """Into sets that share no node and no rule, and so cannot affect each other."""
        leaders: dict[Hashable, Hashable] = {}

        def leader(member: Hashable) -> Hashable:
            while leaders.setdefault(member, member) != member:
                leaders[member] = leaders[leaders[member]]
                member = leaders[member]
            return member

        joined = set()
        for rival in rivals:
            key = self._nodes_key(rival.example)
            leaders[leader(rival)] = leader(key)
            if key not in joined:
                joined.add(key)
                for node in self.eligible(rival.example):
                    leaders[leader(node.name)] = leader(key)
        for owner, selected in ties_by_rules(self.simulator, rivals, only_wide=False):
            leaders[leader(owner)] = leader(selected)
        found: dict[Hashable, list[Rival]] = {}
        for rival in rivals:
            found.setdefault(leader(rival), []).append(rival)
        return list(found.values())

    def is_enough_by_count(self, rivals: list[Rival]) -> bool:
        """Each pod had more open nodes than all the others could close, or the order cannot matter."""
        if any(rival.has_hazard for rival in rivals):
            return False
        pods = pod_count(rivals)
        if pods <= 1:
            return True
        ties = ties_by_rules(self.simulator, rivals, only_wide=True)
        if len(rivals) == 1 and not self._nodes_short:
            return not ties or self._is_interchangeable(rivals[0])
        if any(owner is not selected or len(owner.uids) > 1 for owner, selected in ties):
            return False
        return all(rival.fewest_options >= pods for rival in rivals)

    def _is_interchangeable(self, rival: Rival) -> bool:
        """With one rule that only keeps them apart, as many of them fit whichever domain comes first."""
        attracts = any(term.required and not term.anti for term in rival.example.terms)
        return len(rival.wide_keys) == 1 and not attracts

    def is_enough_by_capacity(self, rivals: list[Rival]) -> bool:
        """All the pods together are too small to close every node of any one of them."""
        if any(rival.has_hazard for rival in rivals):
            return False
        ties = ties_by_rules(self.simulator, rivals, only_wide=True)
        if any(owner is not selected or not self._is_interchangeable(owner) for owner, selected in ties):
            return False
        capacity = _Capacity(self._cache, self.entries, rivals)
        spare_nodes: dict[Hashable, int] = {}
        for rival in rivals:
            pod = rival.example
            keys = tuple(sorted(rival.wide_keys))
            shape = self._nodes_key(pod), pod.needs.requests, keys
            if shape not in spare_nodes:
                spare_nodes[shape] = capacity.spare_nodes(pod, self.eligible(pod), keys)
            if spare_nodes[shape] <= self._nodes_short + self._closed_by_host_rules(rival, rivals):
                return False
        return True

    def _closed_by_host_rules(self, rival: Rival, rivals: list[Rival]) -> int:
        """The most nodes that anti-affinity, ports and attach limits can close.

        Old and new pods both count.
        """
        cache = self._cache
        pod = rival.example
        closed = 0
        for term in pod.terms:
            if term.required and term.anti and term.topology_key == HOSTNAME:
                closed += 2 * cache.tally((term.selection,)).total
        for term in cache.terms_selecting(pod):
            if term.required and term.anti and term not in pod.terms:
                if term.topology_key != HOSTNAME:
                    return len(cache.topology.nodes)
                closed += 2 * len(cache.owners[term].uids)
        if pod.needs.ports or pod.needs.disks:
            closed += sum(bool(other.needs.ports or other.needs.disks) for other in cache.pods.values())
        if pod.claims and cache.objects.of(CSI_NODE):
            closed += pod_count(other for other in rivals if other.example.claims)
        return closed


class _Capacity:
    """Measures pods and nodes in one unit: the largest share of a node, among the resources."""

    def __init__(self, cache: Cache, entries: Sequence[log.Entry], rivals: list[Rival]) -> None:
        self._cache = cache
        self._unit: dict[str, int] = {}
        for node in self._cache.topology.nodes.values():
            for resource, size in (node.allocatable or {}).items():
                self._unit[resource] = max(size, self._unit.get(resource, 1))
        self._held: dict[str, Counter[str]] = {}  # By the rivals, on each node.
        for rival in rivals:
            for pod in self._cache.known(rival.uids):
                self._held.setdefault(pod.node, Counter()).update(dict(pod.needs.requests))
        self._demand = self._peak_demand(entries, rivals)

    def _size(self, pod: Pod) -> float:
        shares = [
            asked / self._unit[resource] for resource, asked in pod.needs.requests if resource in self._unit
        ]
        return max(shares, default=0)

    def _peak_demand(self, entries: Sequence[log.Entry], rivals: list[Rival]) -> float:
        """Each workload at its largest: its new pods, and the old ones among them until they go."""
        own = {uid for rival in rivals for uid in rival.uids}
        workloads = {rival.totals for rival in rivals}
        initial = Counter[Totals]()
        growth = Counter[Totals]()
        peak = Counter[Totals]()
        sizes: dict[Totals, float] = {}
        for rival in rivals:
            sizes[rival.totals] = max(self._size(rival.example), sizes.get(rival.totals, 0))
            initial[rival.totals] += sum(not is_new(uid) for uid in rival.uids)
        for entry in entries:
            if not isinstance(entry, log.Created | log.Deleted) or entry.group.totals not in workloads:
                continue
            totals = entry.group.totals
            pod = entry.pod
            if isinstance(entry, log.Created):
                growth[totals] += 1
                peak[totals] = max(peak[totals], growth[totals])
            elif pod.uid in own:
                growth[totals] -= 1
            elif self._is_open(pod.node):
                initial[totals] += 1
                growth[totals] -= 1
                sizes[totals] = max(sizes[totals], self._size(pod))
        return sum(size * (initial[totals] + peak[totals]) for totals, size in sizes.items())

    def _is_open(self, name: str) -> bool:
        node = self._cache.topology.nodes.get(name)
        return node is not None and not (node.cordoned or node.is_down)

    def _price(self, pod: Pod, node: Node) -> float:
        """The least that rivals must put on the node to close it to the pod.

        Negative if it is closed anyway.
        """
        if node.allocatable is None:
            return inf
        requested = self._cache.requested.get(node.name, {})
        held: Mapping[str, int] = self._held.get(node.name, {})
        prices = [inf]
        for resource, asked in pod.needs.requests:
            if resource != "pods" or resource in node.allocatable:
                taken = requested.get(resource, 0) - held.get(resource, 0)
                prices.append(
                    (node.allocatable.get(resource, 0) - taken - asked) / self._unit.get(resource, 1)
                )
        return min(prices)

    def spare_nodes(self, pod: Pod, eligible: list[Node], keys: tuple[str, ...]) -> int:
        """How many nodes stay open whatever the rivals do, in the domain where that is the fewest."""
        prices: dict[tuple[str | None, ...], list[float]] = {}
        for node in eligible:
            price = self._price(pod, node)
            if price >= 0:
                prices.setdefault(tuple(map(node.labels.get, keys)), []).append(price)
        return min(map(self._nodes_left_open, prices.values()), default=0)

    def _nodes_left_open(self, prices: list[float]) -> int:
        left = self._demand
        for closed, price in enumerate(sorted(prices)):
            left -= price
            if left <= 0:
                return len(prices) - closed
        return 0
