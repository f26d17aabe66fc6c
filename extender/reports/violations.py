"""Running pods that their own rules would no longer let onto their node."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from operator import attrgetter

from msgspec.structs import replace

from extender.cache.cluster import Cache
from extender.engine.affinity.checks import Check, own_checks, selections_of
from extender.engine.affinity.filtering import refused_by, without_itself
from extender.model.objects import Pod
from extender.model.terms import Term
from extender.reports.shapes import PodRef, Shape, TermRef

_MAX_OTHERS = 20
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


class Unreadable(Shape):
    pod: PodRef
    problems: tuple[str, ...]


class Audit(Shape):
    violations: list[Violation]
    unreadable: list[Unreadable]


def broken(cache: Cache, pod: Pod, preferred: bool = False) -> list[tuple[Term, Check]]:
    terms = tuple(
        term
        for term in (() if pod.oversized else pod.terms + pod.trial_terms)
        if (term.required or preferred) and not (term.selection.ignore_terminating and pod.deletion_timestamp)
    )
    if not terms or not cache.counts(pod):
        return []
    with without_itself(cache, pod):
        checks = [(check.term, check) for check in own_checks(cache, replace(pod, terms=terms))]
        for term in terms:
            if not term.required:  # A preference is unmet where the same term, required, would be broken.
                alone = replace(pod, terms=(replace(term, required=True),))
                checks += [(term, check) for check in own_checks(cache, alone)]
        return [(term, check) for term, check in checks if refused_by(check, cache.topology, {pod.node})]


def _others(cache: Cache, pod: Pod, check: Check, domain: str | None) -> tuple[list[Pod], int]:
    """For anti-affinity the pods that are too near, for affinity the partners that are too far."""
    term, selections, topology = check.term, selections_of(check.group), cache.topology
    tally, domain_of = cache.tally(selections), topology.domain_of(term.topology_key)
    here = (
        tally.counts(term.topology_key).get(domain, 0)
        if domain is not None
        else tally.counted - sum(tally.counts(term.topology_key).values())
    )
    count = here - cache.selects(term.selection, pod) if term.anti else tally.counted - here
    pods: Iterable[Pod]
    if term.anti and domain is not None and tally.counted > 10 * _MAX_OTHERS:
        # Many are selected, so the domain's own pods are the shorter way to some of them.
        nodes = topology.members_in_order(term.topology_key, domain)
        pods = (each for name in nodes for each in cache.on_node(name) if cache.selects(term.selection, each))
    else:
        pods = (
            each
            for each in cache.selected(*selections)
            if cache.counts(each) and (domain_of.get(each.node) == domain) == term.anti
        )
    listed = islice((each for each in pods if each.uid != pod.uid), _MAX_OTHERS)
    return sorted(listed, key=attrgetter("namespace", "name")), count


def violations_of(cache: Cache, pod: Pod, preferred: bool = False) -> Iterator[Violation]:
    for term, check in broken(cache, pod, preferred):
        domain = cache.topology.domain_of(term.topology_key).get(pod.node)
        others, count = _others(cache, pod, check, domain)
        reason = check.reason.value if term.required else "the preference is not met"
        listed = [PodRef.of(each) for each in others]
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
        )


def unreadable(cache: Cache, namespace: str | None = None) -> list[Unreadable]:
    return [
        Unreadable(PodRef.of(pod), pod.problems[:100] + (_OVERSIZED,) * pod.oversized)
        for pod in sorted(cache.known(cache.unreadable), key=str)
        if namespace in (None, pod.namespace)
    ]


def audit(
    cache: Cache,
    *,
    namespace: str | None = None,
    preferred: bool = False,
    improvable: Callable[[Pod], bool] | None = None,
) -> Audit:
    violations = []
    for pod in [
        pod
        for pod in cache.pods.values()
        if (pod.terms or pod.trial_terms) and namespace in (None, pod.namespace)
    ]:
        found = list(violations_of(cache, pod, preferred))
        if improvable and (wishes := [each for each in found if not each.required]):
            better = improvable(pod)
            for each in wishes:
                each.improvable = better
        violations += found
    return Audit(
        sorted(violations, key=lambda each: (each.pod.namespace, each.pod.name)), unreadable(cache, namespace)
    )
