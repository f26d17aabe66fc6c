"""Places a pod as kube-scheduler would: every filter, the default scores, and then preemption."""

import random
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, zip_longest

from msgspec.structs import replace

from extender.cache.cluster import Cache
from extender.engine.affinity.filtering import judge
from extender.engine.affinity.scoring import Scoring, score, strictly_best
from extender.engine.fit.chain import Fit
from extender.engine.fit.scores import default_scores
from extender.model.objects import ZONE, Node, Pod
from extender.model.selectors import NodeSelectorTerm, Selector
from extender.model.storage import CLAIM, VOLUME, Volume
from extender.model.workloads import Workload
from extender.reports.sandbox import Sandbox

SAMPLE = 100  # Up to here kube-scheduler scores every node. Beyond, it too stops at a sample.
_EXTENDER_WEIGHT = 2
_PREEMPTION_CANDIDATES = 10


def open_nodes(cache: Cache, pod: Pod, names: Collection[str], fit: Fit | None = None) -> list[str]:
    """Those that pass every filter. The pod must not be counted on a node."""
    fit, allowed, nodes = fit or Fit(cache, pod), judge(cache, pod, names).allowed, cache.topology.nodes
    return [name for name in names if name in allowed and not fit.misfit(nodes[name])]


def add_claims(sandbox: Sandbox, workload: Workload, pod: Pod) -> None:
    """Those that a StatefulSet would make for this pod."""
    for template in workload.claims:
        if sandbox.cache.objects.claim(pod.namespace, name := f"{template.name}-{pod.name}") is None:
            sandbox.put_object(CLAIM, (pod.namespace, name), replace(template, name=name))


def _interleaved(cache: Cache) -> list[str]:
    """One node of each zone in turn, as the scheduler walks them, so that a sample has every zone."""
    if "interleaved" not in cache.topology.by_labels:
        zones: dict[str, list[str]] = {}
        for name, node in sorted(cache.topology.nodes.items()):
            zones.setdefault(node.labels.get(ZONE, ""), []).append(name)
        cache.topology.by_labels["interleaved"] = list(
            filter(None, chain.from_iterable(zip_longest(*zones.values())))
        )
    order: list[str] = cache.topology.by_labels["interleaved"]
    return order


def _few_nodes(cache: Cache, terms: Sequence[NodeSelectorTerm] | None) -> list[str] | None:
    """A short list that has every node which meets one of the terms, if their labels or names give one."""
    names: list[str] = []
    for term in terms or ():
        options: list[list[Collection[str]]] = [
            [each.values] for each in term.fields.requirements if each.operator == "In"
        ]
        options += [
            [cache.topology.domains(each.key).get(value, ()) for value in each.values]
            for each in term.labels.requirements
            if each.operator == "In"
        ]
        if not (short := [each for each in options if sum(map(len, each)) <= SAMPLE]):
            return None
        names += chain.from_iterable(short[0])
    return None if terms is None else sorted(cache.topology.nodes.keys() & set(names))


class Placer:
    """With a `seed` ties are broken at random, and otherwise by name. No pod goes to an `excluded` node."""

    def __init__(
        self, sandbox: Sandbox, scoring: Scoring, *, sample: int = SAMPLE, seed: int | None = None
    ) -> None:
        self.sandbox, self.cache, self._scoring = sandbox, sandbox.cache, scoring
        self.excluded: Collection[str] = ()
        self.victims: list[Pod] = []
        self.tied = False
        self._sample = (
            sample if len(self.cache.topology.nodes) > SAMPLE else len(self.cache.topology.nodes) + SAMPLE
        )
        self._random = None if seed is None else random.Random(seed)
        self._start = 0

    def _batches(self, pod: Pod, fit: Fit) -> Iterator[list[str]]:
        selector = pod.constraints.node_selector
        pins = [
            pod.constraints.node_affinity,
            [NodeSelectorTerm(selector, Selector())] if selector.requirements else None,
        ]
        for terms in pins + [
            volume.node_affinity for _, volume in (fit.volumes.bound if fit.volumes else ())
        ]:
            if terms is not None and (few := _few_nodes(self.cache, terms)) is not None:
                yield few
                return
        order, seen, size = _interleaved(self.cache), 0, self._sample
        while seen < len(order):
            start, size = self._start % len(order), min(size, len(order) - seen)
            self._start, seen = start + size, seen + size
            yield order[start : start + size] + order[: max(0, start + size - len(order))]
            size *= 2

    def ranked(self, pod: Pod, fit: Fit | None = None) -> dict[str, int]:
        """The total score of each open node in the sample."""
        cache, fit, seen = self.cache, fit or Fit(self.cache, pod), 0
        found: list[str] = []
        for batch in () if fit.nowhere else self._batches(pod, fit):
            found += (name for name in open_nodes(cache, pod, batch, fit) if name not in self.excluded)
            seen += len(batch)
            if len(found) * 2 >= self._sample or (found and seen >= 3 * self._sample):
                break
        names = sorted(strictly_best(cache, pod, set(found[: self._sample])))
        if len(names) < 2:
            return dict.fromkeys(names, 0)
        affinity = score(cache, pod, names, self._scoring)
        others = default_scores(cache, pod, [cache.topology.nodes[name] for name in names])
        return {
            name: points + _EXTENDER_WEIGHT * affinity.get(name, 0)
            for name, points in zip(names, others, strict=True)
        }

    def place(self, pod: Pod, *, preempt: bool = True) -> Pod | None:
        """Puts the pod on a node in the sandbox. Pods that it preempts are added to `victims`."""
        fit = Fit(self.cache, pod)
        if scores := self.ranked(pod, fit):
            top = max(scores.values())
            best = [name for name, points in scores.items() if points == top]
            self.tied |= len(best) > 1
            return self.put_on(pod, self._random.choice(best) if self._random else best[0], fit)
        if preempt and (found := self._preemption(pod, fit)):
            self.victims += found[1]
            for victim in found[1]:
                self.sandbox.remove(victim)
            return self.put_on(pod, found[0], fit)
        return None

    def put_on(self, pod: Pod, name: str, fit: Fit) -> Pod:
        if (
            fit.volumes
            and fit.volumes.unbound
            and isinstance(found := fit.volumes.bindings(node := self.cache.topology.nodes[name]), dict)
        ):
            for claim in fit.volumes.unbound:
                key = claim.namespace, claim.name
                volume = replace(found[claim.name] or _provisioned("/".join(key), node), claim=key)
                self.sandbox.put_object(VOLUME, ("", volume.name), volume)
                self.sandbox.put_object(CLAIM, key, replace(claim, volume=volume.name))
        return self.sandbox.put(replace(pod, node=name, nominated="", started=True, ready=True))

    def _preemption(self, pod: Pod, fit: Fit) -> tuple[str, list[Pod]] | None:
        cache = self.cache
        if fit.nowhere or not pod.may_preempt or pod.priority <= min(cache.priorities, default=pod.priority):
            return None

        def opens(name: str, gone: list[Pod]) -> bool:
            with cache.supposing(gone=gone):
                return bool(open_nodes(cache, pod, [name]))

        options = []
        for name in chain.from_iterable(self._batches(pod, fit)):
            victims = sorted(
                (each for each in cache.on_node(name) if each.priority < pod.priority),
                key=lambda each: (-each.priority, str(each)),
            )
            if victims and name not in self.excluded and opens(name, victims):
                for spared in list(victims):
                    if opens(name, rest := [each for each in victims if each is not spared]):
                        victims = rest
                options.append((name, victims))
            if len(options) == _PREEMPTION_CANDIDATES:
                break
        return min(
            options,
            key=lambda each: (max((v.priority for v in each[1]), default=0), len(each[1]), each[0]),
            default=None,
        )


def _provisioned(name: str, node: Node) -> Volume:
    """Most provisioners make zonal disks, and nothing in a StorageClass says otherwise."""
    if ZONE not in node.labels:
        return Volume(name, {})
    return Volume(
        name, {}, node_affinity=(NodeSelectorTerm(Selector.equal_to({ZONE: node.labels[ZONE]}), Selector()),)
    )
