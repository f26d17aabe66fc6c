"""Finds and scores nodes as kube-scheduler does. Whether a pod fits anywhere is exact at any size."""

import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, zip_longest
from typing import NamedTuple

from msgspec.structs import replace

from extender.cache.cluster import Cache
from extender.cache.objects import Key
from extender.cache.topology import Topology
from extender.engine.affinity.checks import Check, TooManyCaps
from extender.engine.affinity.filtering import checks_for, judge, refused_by
from extender.engine.affinity.scoring import Scoring, score, strictly_best
from extender.engine.fit import nodes
from extender.engine.fit.chain import Fit
from extender.engine.fit.scores import default_scores
from extender.engine.fit.volumes import reaches
from extender.model.needs import NodeConstraints
from extender.model.objects import ZONE, Node, Pod
from extender.model.selectors import EVERYTHING, NodeSelectorTerm, Selector
from extender.model.storage import CLAIM, VOLUME, Claim, Volume
from extender.simulator.core.cluster import Cluster
from extender.simulator.core.room import RoomIndex

SAMPLE = 100  # Up to here kube-scheduler scores every node. Beyond, it too stops at a sample.
_AFFINITY_WEIGHT = 2
_WORK_FOR_A_SEARCH = 40  # In nodes. It stands for all else that a placement takes.
_WORTH_THE_INDEX = 20
_FEW_DOMAINS = 32
_ANYWHERE = NodeConstraints()


class Found(NamedTuple):
    names: list[str]
    estimate: int  # Of the open nodes in the whole cluster.


def interleaved(topology: Topology) -> list[str]:
    """One node of each zone in turn, as the scheduler walks them, so that a sample has every zone."""
    if "interleaved" not in topology.by_labels:
        zones = nodes.admitted(_ANYWHERE, topology, (ZONE,))
        topology.by_labels["interleaved"] = list(filter(None, chain.from_iterable(zip_longest(*zones))))
    order: list[str] = topology.by_labels["interleaved"]
    return order


def _few_nodes(topology: Topology, terms: Sequence[NodeSelectorTerm]) -> list[str] | None:
    """A short list that has every node which meets one of the terms, if their labels or names give one."""
    names: set[str] = set()
    for term in terms:
        options: list[list[Collection[str]]] = []
        for requirement in term.fields.requirements:
            if requirement.operator == "In":
                options.append([requirement.values])
        for requirement in term.labels.requirements:
            if requirement.operator == "In":
                domains = topology.domains(requirement.key)
                options.append([domains.get(value, ()) for value in requirement.values])
        shortest = min(options, key=lambda option: sum(map(len, option)), default=None)
        if shortest is None or sum(map(len, shortest)) > _FEW_DOMAINS:
            return None
        names.update(*shortest)
    return sorted(topology.nodes.keys() & names)


class Placer:
    """The pods that it is asked about must not be counted on a node."""

    def __init__(self, cluster: Cluster, scoring: Scoring, our_schedulers: Collection[str]) -> None:
        self.sample = SAMPLE
        self.work = 0  # It grows by about as much for each search as the search costs.
        self.offset = 0  # Where the next sample begins.
        self._always_sampled: list[str] = []
        self._cache = cluster.cache
        self._topology = cluster.cache.topology
        self._scoring = scoring
        self._ours = our_schedulers
        self.room = RoomIndex(cluster)

    @contextmanager
    def sampling(self, node: str) -> Iterator[None]:
        """Every search meanwhile looks at this node too."""
        self._always_sampled = [node]
        try:
            yield
        finally:
            self._always_sampled = []

    def is_stock(self, pod: Pod) -> bool:
        return pod.scheduler not in self._ours

    def open_among(self, pod: Pod, names: Collection[str], fit: Fit | None = None) -> list[str]:
        """Those that pass every filter."""
        self.work += _WORK_FOR_A_SEARCH + len(names)
        if not any(self.room.has_room(name, pod.needs.requests) for name in names):
            return []
        allowed = judge(self._cache, pod, names, stock=self.is_stock(pod)).allowed
        if not allowed:
            return []
        fit = fit or Fit(self._cache, pod)
        return [
            name for name in names if name in allowed and not fit.failed_filter(self._topology.nodes[name])
        ]

    def pinned_nodes(self, pod: Pod, fit: Fit) -> list[str] | None:
        """A short list that has every node where the pod could go, if there is one."""
        if len(self._topology.nodes) <= SAMPLE:
            return interleaved(self._topology)
        pins = [pod.constraints.node_affinity]
        if pod.constraints.node_selector.requirements:
            pins.append((NodeSelectorTerm(pod.constraints.node_selector, EVERYTHING),))
        pins += [volume.node_affinity for volume in fit.bound_volumes]
        for terms in pins:
            few = None if terms is None else _few_nodes(self._topology, terms)
            if few is not None:
                return few
        return None

    def search(self, pod: Pod, fit: Fit) -> Found:
        """Some open nodes, and none only if there is none."""
        if fit.nowhere:
            return Found([], 0)
        few = self.pinned_nodes(pod, fit)
        if few is not None:
            if len(few) > _WORTH_THE_INDEX:
                usable = self.room.nodes_for(pod)
                few = [name for name in few if name in usable]
            found = self.open_among(pod, few, fit)
            return Found(found, len(found))
        sample = self._sample(pod, fit)
        extra = [name for name in self._always_sampled if name not in sample.names]
        if extra and sample.names:
            sample.names.extend(self.open_among(pod, extra, fit))
        return sample

    def _sample(self, pod: Pod, fit: Fit) -> Found:
        # A spread constraint closes most zones most of the time, so a sample of all nodes would be wasted.
        cells = list(self._open_cells(pod, fit)) if fit.skews else [interleaved(self._topology)]
        if not cells:
            return Found([], 0)
        share = math.ceil(self.sample / len(cells))
        batch = [name for cell in cells for name in next(self._batches(cell, share))]
        found = self.open_among(pod, batch, fit)
        if len(found) * 2 >= len(batch):
            return Found(found, len(found) * sum(map(len, cells)) // len(batch))
        usable = self.room.nodes_for(pod)
        if len(usable) <= _FEW_DOMAINS:
            found = self.open_among(pod, sorted(usable), fit)
            return Found(found, len(found))
        found = []
        estimate = 0
        for cell in self._open_cells(pod, fit):
            in_cell = self._search_cell(pod, fit, cell, usable)
            found += in_cell.names
            estimate += in_cell.estimate
        return Found(found, estimate)

    def _batches(self, names: list[str], size: int) -> Iterator[list[str]]:
        """All the names, from where the last search ended, in ever larger pieces."""
        start = self.offset
        seen = 0
        while seen < len(names):
            size = min(size, len(names) - seen)
            first = (start + seen) % len(names)
            self.offset += size
            yield names[first : first + size] + names[: max(0, first + size - len(names))]
            seen += size
            size *= 4

    def _checks(self, pod: Pod) -> list[Check]:
        try:
            return checks_for(self._cache, pod, stock=self.is_stock(pod))
        except TooManyCaps:
            return []  # Then `judge` refuses every node.

    def _open_cells(self, pod: Pod, fit: Fit) -> Iterator[list[str]]:
        """Rules by zone, and by any other key with few domains, rule out whole cells at once."""
        topology = self._topology

        def is_coarse(key: str) -> bool:
            return len(topology.domains(key)) <= _FEW_DOMAINS

        checks = [check for check in self._checks(pod) if is_coarse(check.term.topology_key)]
        skews = [skew for skew in fit.skews if is_coarse(skew.spread.topology_key)]
        keys = {check.term.topology_key for check in checks} | {skew.spread.topology_key for skew in skews}
        keys.add(ZONE)
        volumes = [volume for volume in fit.bound_volumes if all(map(is_coarse, volume.label_keys))]
        keys.update(*(volume.label_keys for volume in volumes))
        for cell in nodes.admitted(pod.constraints, topology, tuple(sorted(keys))):
            node = topology.nodes[cell[0]]
            if any(refused_by(check, topology, {node.name}) for check in checks):
                continue
            if any(skew.refuses(node) for skew in skews):
                continue
            if all(reaches(node, volume) for volume in volumes):
                yield cell

    def _search_cell(self, pod: Pod, fit: Fit, cell: list[str], usable: set[str]) -> Found:
        seen = 0
        # A batch of this size has about a sample's worth of usable nodes.
        size = self.sample * len(self._topology.nodes) // len(usable)
        for batch in self._batches(cell, size):
            seen += len(batch)
            names = list(filter(usable.__contains__, batch))
            if names and (found := self.open_among(pod, names, fit)):
                return Found(found[: self.sample], len(found) * len(cell) // seen)
        return Found([], 0)

    def best(self, pod: Pod, open_nodes: Sequence[str]) -> list[str]:
        """Those with the highest total score, by name."""
        cache = self._cache
        stock = self.is_stock(pod)
        names = sorted(open_nodes if stock else strictly_best(cache, pod, set(open_nodes)))
        if len(names) < 2:
            return names
        totals = default_scores(cache, pod, [self._topology.nodes[name] for name in names])
        if scores := score(cache, pod, names, self._scoring, stock=stock):
            step = 1 if stock else 10  # An extender's scores go from 0 to 10.
            for position, name in enumerate(names):
                totals[position] += _AFFINITY_WEIGHT * (scores[name] // step * step)
        top = max(totals)
        return [name for name, total in zip(names, totals, strict=True) if total == top]


def may_preempt(cluster: Cluster, pod: Pod) -> bool:
    return pod.may_preempt and pod.priority > min(cluster.cache.priorities, default=pod.priority)


def _provisioned(claim: Key, node: Node, driver: str) -> Volume:
    """Most provisioners make zonal disks, and nothing in a StorageClass says otherwise."""
    affinity = None
    if ZONE in node.labels:
        affinity = (NodeSelectorTerm(Selector.equal_to({ZONE: node.labels[ZONE]}), EVERYTHING),)
    return Volume("/".join(claim), {}, node_affinity=affinity, driver=driver)


def volume_writes(cache: Cache, fit: Fit, node: Node) -> list[tuple[str, Key, Claim | Volume]]:
    """What binds a pod's unbound claims, once the pod has this node."""
    if fit.volumes is None or not fit.volumes.unbound:
        return []
    chosen = fit.volumes.bindings(node)
    if isinstance(chosen, Claim):
        return []
    writes: list[tuple[str, Key, Claim | Volume]] = []
    for claim in fit.volumes.unbound:
        key = claim.namespace, claim.name
        volume = chosen[claim.name] or _provisioned(key, node, cache.objects.driver_of(claim))
        writes.append((VOLUME, ("", volume.name), replace(volume, claim=key)))
        writes.append((CLAIM, key, replace(claim, volume=volume.name)))
    return writes
