"""How much the preferred rules like each node."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from extender.cache.cluster import Cache
from extender.cache.topology import Topology
from extender.engine.affinity.filtering import without_itself
from extender.model.objects import Pod
from extender.model.terms import SPEC, Term


class Scoring(Struct, frozen=True):
    """The two arguments of the built-in plugin."""

    hard_pod_affinity_weight: int = 1
    ignore_preferred_terms_of_existing_pods: bool = False


class Contribution(Struct, gc=False):
    """Each pod in `counts` adds `weight` to every node of its domain."""

    term: Term
    weight: int
    counts: Mapping[str, int]
    existing: bool


def own_contributions(cache: Cache, terms: Iterable[Term]) -> list[Contribution]:
    return [
        Contribution(term, term.weight, cache.tally((term.selection,)).counts(term.topology_key), False)
        for term in terms
        if not term.required
    ]


def contributions(cache: Cache, pod: Pod, scoring: Scoring) -> list[Contribution]:
    """The pod itself must not be counted on a node in the cache."""
    found = own_contributions(cache, pod.terms)
    if scoring.ignore_preferred_terms_of_existing_pods and not found:
        return []
    for term in cache.terms_selecting(pod):
        weight = term.weight
        if term.required and not term.anti:
            weight = scoring.hard_pod_affinity_weight
        if weight:
            found.append(Contribution(term, weight, cache.owners[term].counts, True))
    return found


def sums(found: Iterable[Contribution], nodes: set[str], topologies: Iterable[Topology]) -> dict[str, int]:
    """Nodes that no term reaches are left out."""
    raw: dict[str, int] = {}
    for topology in topologies:
        for part in found:
            key = part.term.topology_key
            counts = part.counts
            domain_of = topology.domain_of(key)
            # With many domains, finding the nodes that are reached would be a second pass over all of them.
            reached = nodes if len(counts) > len(nodes) else topology.within(key, counts, nodes)
            for name in reached:
                if count := counts.get(domain_of.get(name)):  # type: ignore[arg-type]
                    raw[name] = raw.get(name, 0) + part.weight * count
    return raw


def normalised(raw: dict[str, int], nodes: set[str]) -> dict[str, int]:
    """0 to 100. The floating-point steps are upstream's, in its order, so that rounding agrees."""
    values = set(raw.values())
    if len(raw) < len(nodes):
        values.add(0)
    if len(values) < 2:
        return {}
    low = min(values)
    high = max(values)
    scale = {value: int(100 * ((value - low) / (high - low))) for value in values}
    return dict.fromkeys(nodes, scale.get(0, 0)) | {name: scale[value] for name, value in raw.items()}


def _topologies(cache: Cache, uncached: Topology | None) -> list[Topology]:
    return [cache.topology] if uncached is None else [cache.topology, uncached]


def score(
    cache: Cache,
    pod: Pod,
    nodes: Iterable[str],
    scoring: Scoring,
    uncached: Topology | None = None,
    *,
    stock: bool = False,
) -> dict[str, int]:
    """0 to 100, or nothing at all when every node has 0. The stock scheduler reads only `spec.affinity`."""
    with without_itself(cache, pod):
        found = [part for part in contributions(cache, pod, scoring) if part.counts]
        if stock:
            found = [part for part in found if part.term.source == SPEC]
        among = set(nodes) if found else set()
        return normalised(sums(found, among, _topologies(cache, uncached)), among)


def strictly_best(cache: Cache, pod: Pod, nodes: set[str], uncached: Topology | None = None) -> set[str]:
    """The nodes with the highest sum of the pod's strict terms: never none of them."""
    terms = [term for term in pod.terms if term.strict]
    if not terms or not nodes:
        return nodes
    with without_itself(cache, pod):
        raw = sums(own_contributions(cache, terms), nodes, _topologies(cache, uncached))
    best = max(raw.get(name, 0) for name in nodes)
    return {name for name in nodes if raw.get(name, 0) == best}


def best_node(cache: Cache, pod: Pod, nodes: set[str], scoring: Scoring) -> str:
    """Among equals the one with the fewest pods, as the likeliest to have room."""
    best = strictly_best(cache, pod, nodes)
    scores = score(cache, pod, best, scoring)
    return min(best, key=lambda name: (-scores.get(name, 0), len(cache.by_node.get(name, ())), name))
