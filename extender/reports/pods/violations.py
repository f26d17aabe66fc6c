"""Running pods that their own rules would no longer let onto their node."""

from collections.abc import Iterator
from itertools import islice
from operator import attrgetter

from extender.cache.cluster import Cache
from extender.engine.affinity.audit import broken
from extender.engine.affinity.checks import Check, selections_of
from extender.engine.fit import spread
from extender.model.objects import Pod
from extender.model.terms import Selection
from extender.model.workloads import is_released
from extender.planning.repair import is_improvable
from extender.reports.shapes import PodRef, Shape, TermRef
from extender.simulator.core.options import Options
from extender.simulator.simulator import Simulator

MAX_OTHERS = 20
_OVERSIZED = (
    "spec.affinity is past the limits: its required anti-affinity is honoured, and nothing is audited"
)


class Violation(Shape):
    pod: PodRef
    node: str
    required: bool
    reason: str
    term: TermRef
    topology_key: str
    domain: str | None
    others: list[PodRef]
    other_count: int
    enforced: bool = True
    improvable: bool | None = None  # For a preference: whether a replacement would be placed better.
    relation: str = ""  # What the others are to the pod, in words that their names can follow.


class Unreadable(Shape):
    pod: PodRef
    problems: tuple[str, ...]


class Audit(Shape):
    violations: list[Violation]
    unreadable: list[Unreadable]
    released: list[PodRef]  # By a drain, which has yet to evict them.


def _selected_in(cache: Cache, selection: Selection, key: str, domain: str) -> Iterator[Pod]:
    nodes = cache.topology.members_in_order(key, domain)
    return (pod for name in nodes for pod in cache.on_node(name) if cache.selects(selection, pod))


def _others(cache: Cache, pod: Pod, check: Check, domain: str | None, most: int) -> tuple[list[Pod], int]:
    """For anti-affinity the pods that are too near, for affinity the partners that are too far."""
    term = check.term
    selections = selections_of(check.group)
    tally = cache.tally(selections)
    domain_of = cache.topology.domain_of(term.topology_key)
    counts = tally.counts(term.topology_key)
    # Nodes without the key count as one domain.
    here = tally.counted - sum(counts.values()) if domain is None else counts.get(domain, 0)
    count = tally.counted - here
    if term.anti:
        count = here - 1 if cache.selects(term.selection, pod) else here
    if term.anti and domain is not None and tally.counted > 10 * MAX_OTHERS:
        # Many are selected, so the domain's own pods are the shorter way to some of them.
        pods = _selected_in(cache, term.selection, term.topology_key, domain)
    else:
        counted = filter(cache.counts, cache.selected(*selections))
        pods = (other for other in counted if (domain_of.get(other.node) == domain) == term.anti)
    listed = islice((other for other in pods if other.uid != pod.uid), most)
    return sorted(listed, key=attrgetter("namespace", "name")), count


def _relation(cache: Cache, pod: Pod, check: Check, others: int) -> str:
    if check.term.anti:
        return "conflicts with"
    if others:
        return "is too far from"
    partners = cache.selected(*selections_of(check.group))
    near = [partner for partner in islice(partners, MAX_OTHERS) if partner.uid != pod.uid]
    if any(map(cache.counts, near)):
        return "has too few partners"
    return "has a partner that is still pending" if near else "has no partner"


def _spread_violations(cache: Cache, pod: Pod, most: int) -> Iterator[Violation]:
    for skew in spread.broken(cache, pod):
        key = skew.spread.topology_key
        domain = cache.topology.domain_of(key)[pod.node]
        beside = _selected_in(cache, skew.selection, key, domain)
        others = islice((other for other in beside if other.uid != pod.uid), most)
        yield Violation(
            PodRef.of(pod),
            pod.node,
            True,
            spread.REASON,
            TermRef(str(skew.spread), "spec.topologySpreadConstraints", key, "pod"),
            key,
            domain,
            [PodRef.of(other) for other in sorted(others, key=str)],
            skew.counts[domain] - skew.itself,
            relation="crowds its domain with",
        )


def violations_of(
    cache: Cache, pod: Pod, preferred: bool = False, most: int = MAX_OTHERS
) -> Iterator[Violation]:
    for term, check in broken(cache, pod, preferred):
        domain = cache.topology.domain_of(term.topology_key).get(pod.node)
        others, count = _others(cache, pod, check, domain, most)
        reason = check.reason.value if term.required else "the preference is not met"
        listed = [PodRef.of(other) for other in others]
        yield Violation(
            PodRef.of(pod),
            pod.node,
            term.required,
            reason,
            TermRef.of(term),
            term.topology_key,
            domain,
            listed,
            count,
            not term.trial,
            relation=_relation(cache, pod, check, count),
        )
    yield from _spread_violations(cache, pod, most)


def _unreadable(cache: Cache, namespace: str | None) -> Iterator[Unreadable]:
    for pod in sorted(cache.known(cache.unreadable), key=str):
        if namespace in (None, pod.namespace):
            problems = pod.problems[:100]
            yield Unreadable(PodRef.of(pod), (*problems, _OVERSIZED) if pod.oversized else problems)


def audit(cache: Cache, *, namespace: str | None = None, preferred: Options | None = None) -> Audit:
    """With `preferred`, preferences count too, and a replacement is placed by those options."""
    simulator = Simulator(cache, preferred) if preferred else None
    violations = []
    released = []
    for pod in list(cache.pods.values()):
        if namespace not in (None, pod.namespace):
            continue
        if is_released(pod) and not pod.deletion_timestamp:
            released.append(PodRef.of(pod))
        if not (pod.terms or pod.trial_terms or pod.needs.spread):
            continue
        found = list(violations_of(cache, pod, bool(preferred)))
        preferences = [violation for violation in found if not violation.required]
        if simulator and preferences:
            improvable = is_improvable(simulator, pod)
            for preference in preferences:
                preference.improvable = improvable
        violations += found
    violations.sort(key=lambda violation: (violation.pod.namespace, violation.pod.name))
    return Audit(violations, list(_unreadable(cache, namespace)), sorted(released, key=str))
