"""Tries every order, and every tie between nodes, that differs for a few pods which compete.

Only the scheduler's part is tried, against the other changes in the log. An order that leaves a pod
without a node is then played in full, so a verdict always comes from a whole play.
"""

from collections import Counter
from collections.abc import Generator, Hashable

from msgspec import Struct, field
from msgspec.structs import replace

from extender.engine.fit import nodes
from extender.engine.fit.chain import Fit
from extender.forecast.rivals import Rival, Room, ties_by_rules
from extender.model.objects import HOSTNAME, Pod
from extender.model.storage import CLAIM, VOLUME
from extender.simulator.core import log
from extender.simulator.core.chooser import Placement
from extender.simulator.core.cluster import Cluster
from extender.simulator.core.groups import Totals
from extender.simulator.core.placement import volume_writes
from extender.simulator.core.unschedulable import equivalence_class, is_ruled

_SMALL_CLUSTER = 16
_NODES_FOR_A_STEP = 4

Script = tuple[Placement, ...]
_Waiting = tuple[tuple[Pod, Rival], ...]


class OutOfSteps(Exception):
    """The search has not tried every order."""


class _Wave(Struct):
    """Pods that reach the scheduler at one moment, after the changes that came before them."""

    changes: list[log.Entry] = field(default_factory=list)
    arrivals: list[tuple[Pod, Rival]] = field(default_factory=list)
    at: float | None = None


def _write(cluster: Cluster, entry: log.Entry, *, undo: bool = False) -> None:
    if isinstance(entry, log.PodEvent):
        pod = entry.old if undo else entry.new
        if pod:
            cluster.put_pod(pod)
        else:
            cluster.remove_pod(entry.pod)
    elif isinstance(entry, log.NodeEvent):
        node = entry.new or entry.old
        assert node is not None
        cluster.put_node(node.name, entry.old if undo else entry.new)
    elif isinstance(entry, log.ObjectChanged):
        cluster.put_object(entry.kind, entry.key, entry.old if undo else entry.new)


def _binds_a_volume(entry: log.ObjectChanged) -> bool:
    return entry.kind == VOLUME or (entry.kind == CLAIM and bool(entry.new and entry.new.volume))


class OrderSearch:
    """`bystanders` are the other rivals of the play. They are left out, as if they came last."""

    def __init__(self, room: Room, rivals: list[Rival], bystanders: list[Rival]) -> None:
        simulator = room.simulator
        self._simulator = simulator
        self._cluster = simulator.cluster
        self._cache = simulator.cache
        self._entries = room.entries
        self._rivals = {uid: rival for rival in rivals for uid in rival.uids}
        self._left_out = {uid for rival in bystanders for uid in rival.uids}
        self._workloads = {rival.totals for rival in rivals}
        self._ignored = {rival.totals for rival in bystanders} - self._workloads
        self._eligible = {rival: {node.name for node in room.eligible(rival.example)} for rival in rivals}
        self._has_wide_ties = bool(ties_by_rules(simulator, rivals, only_wide=True))
        self._has_rules = any(is_ruled(self._cache, rival.example) for rival in rivals)
        self._waves = self._read_waves()
        # A pod that got no node in the play itself is excused.
        self._excused = Counter(
            self._rivals[pod.uid].totals for pod in self._cache.known(self._rivals) if not pod.node
        )
        self._numbers = {rival.key: number for number, rival in enumerate(rivals)}
        self._seen: set[Hashable] = set()
        self._kind_by_name: dict[tuple[int, str], int] = {}
        self._kinds_of_node: dict[Hashable, int] = {}
        self._steps_left = 0

    def _concerns_the_search(self, entry: log.Entry) -> bool:
        if isinstance(entry, log.ObjectChanged):
            return not _binds_a_volume(entry)
        if not isinstance(entry, log.PodEvent):
            return isinstance(entry, log.NodeEvent)
        if entry.pod.uid in self._rivals:
            return isinstance(entry, log.Removed)
        return entry.pod.uid not in self._left_out and entry.group.totals not in self._ignored

    def _read_waves(self) -> list[_Wave]:
        waves = [_Wave()]
        arrived = set()
        for entry in self._entries:
            if isinstance(entry, log.Attempt) and entry.pod.uid in self._rivals:
                if waves[-1].at not in (None, entry.at):
                    waves.append(_Wave())
                waves[-1].at = entry.at
                if entry.pod.uid not in arrived:
                    arrived.add(entry.pod.uid)
                    waves[-1].arrivals.append((entry.pod, self._rivals[entry.pod.uid]))
            elif self._concerns_the_search(entry):
                if waves[-1].at not in (None, entry.at):
                    waves.append(_Wave())
                waves[-1].changes.append(entry)
        return waves

    @property
    def shape(self) -> Hashable:
        """Two plays of the same shape have the same orders."""
        return tuple(
            (len(wave.changes), frozenset(Counter(rival.key for _, rival in wave.arrivals).items()))
            for wave in self._waves
            if wave.arrivals
        )

    def bad_orders(self, most_steps: int, most_orders: int) -> tuple[list[Script], bool]:
        """With whether the search came to its end."""
        self._steps_left = most_steps
        found: list[Script] = []
        with self._cluster.fork():
            for entry in reversed(self._entries):
                _write(self._cluster, entry, undo=True)
            search = self._enter_wave(0, (), ())
            try:
                for script in search:
                    found.append(script)
                    if len(found) == most_orders:
                        return found, False
            except OutOfSteps:
                return found, False
            finally:
                search.close()
        return found, True

    def _enter_wave(self, number: int, waiting: _Waiting, script: Script) -> Generator[Script, None, None]:
        if number == len(self._waves):
            stranded = Counter[Totals](rival.totals for pod, rival in waiting if pod.uid in self._cache.pods)
            if stranded - self._excused:
                yield script
            return
        wave = self._waves[number]
        with self._cluster.fork():
            for entry in wave.changes:
                _write(self._cluster, entry)
            for pod, _ in wave.arrivals:
                self._cluster.put_pod(pod)
            waiting = tuple(
                (pod, rival) for pod, rival in (*waiting, *wave.arrivals) if pod.uid in self._cache.pods
            )
            yield from self._place_next(number, waiting, script)

    def _open_nodes(self, pod: Pod, rival: Rival, fit: Fit) -> list[str]:
        self._steps_left -= 1
        if self._steps_left < 0:
            raise OutOfSteps
        self._simulator.pause()
        placer = self._simulator.placer
        names = set(self._cluster.nodes)
        if len(names) > _SMALL_CLUSTER:
            names &= placer.room.nodes_for(pod) & self._eligible[rival]
            # A step then costs as much as its nodes, and the scenarios share the steps.
            self._steps_left -= self._simulator.scenarios * len(names) // _NODES_FOR_A_STEP
        return placer.open_among(pod, sorted(names), fit)

    def _kind_of_node(self, number: int, name: str) -> int:
        """The same for nodes that no rival can tell apart, but for the rivals that they have got."""
        if (number, name) not in self._kind_by_name:
            node = self._cluster.nodes[name]
            pods = [pod for pod in self._cache.on_node(name) if pod.uid not in self._rivals]
            ruled = [
                pod
                for pod in pods
                if self._has_rules or self._cluster.group_of(pod).totals in self._workloads
            ]
            traits = (
                frozenset((key, value) for key, value in node.labels.items() if key != HOSTNAME),
                (node.taints, node.cordoned, node.images, frozenset((node.allocatable or {}).items())),
                frozenset(Counter((pod.needs.requests, pod.needs.padding) for pod in pods).items()),
                frozenset(Counter(map(equivalence_class, ruled)).items()),
                tuple(name in eligible for eligible in self._eligible.values()),
                tuple(nodes.preference(rival.example.constraints, node) for rival in self._eligible),
            )
            kind = self._kinds_of_node.setdefault(traits, len(self._kinds_of_node))
            self._kind_by_name[number, name] = kind
        return self._kind_by_name[number, name]

    def _state(self, number: int, script: Script) -> Hashable:
        by_node: dict[str, list[int]] = {}
        for placement in script:
            by_node.setdefault(placement.node, []).append(self._numbers[placement.equivalence_class])
        present = by_node.keys() & self._cluster.nodes.keys()
        nodes_used = sorted((self._kind_of_node(number, name), sorted(by_node[name])) for name in present)
        return number, len(script), tuple((kind, *placed) for kind, placed in nodes_used)

    def _place_next(self, number: int, waiting: _Waiting, script: Script) -> Generator[Script, None, None]:
        firsts = {rival: pod for pod, rival in reversed(waiting)}
        fits = {rival: Fit(self._cache, pod) for rival, pod in firsts.items()}
        options = {rival: self._open_nodes(pod, rival, fits[rival]) for rival, pod in firsts.items()}
        if not any(options.values()):
            yield from self._enter_wave(number + 1, waiting, script)
            return
        is_last = not any(wave.arrivals for wave in self._waves[number + 1 :])
        if is_last and not self._has_wide_ties and min(map(len, options.values())) >= len(waiting):
            return
        moves = []
        # Pods with many nodes to choose from go first, as that is how others come to lose their last.
        for rival in sorted(firsts, key=lambda rival: -len(options[rival])):
            for name in self._simulator.placer.best(firsts[rival], options[rival]):
                writes = volume_writes(self._cache, fits[rival], self._cluster.nodes[name])
                moves.append((rival, name, writes))
        for rival, name, writes in moves:
            longer = (*script, Placement(rival.key, name))
            state = self._state(number, longer)
            if state in self._seen:
                continue
            self._seen.add(state)
            with self._cluster.fork():
                for kind, key, value in writes:
                    self._cluster.put_object(kind, key, value)
                self._cluster.put_pod(replace(firsts[rival], node=name))
                rest = tuple((pod, other) for pod, other in waiting if pod is not firsts[rival])
                yield from self._place_next(number, rest, longer)
