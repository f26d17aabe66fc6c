"""Running pods that their own rules would no longer let onto their node."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import islice

from msgspec.structs import replace

from extender.cache.cluster import Cache
from extender.engine.affinity.checks import Check, own_checks
from extender.engine.affinity.filtering import refused_by, without_itself
from extender.engine.affinity.parties import Parties
from extender.model.objects import Pod
from extender.model.terms import Term
from extender.reports.shapes import PodRef, Shape, TermRef

_SLICE = 10  # Pods for each taking of the lock.
_MAX_OTHERS = 20
Guard = Callable[[], AbstractContextManager[object]]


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


class Unreadable(Shape):
    pod: PodRef
    problems: tuple[str, ...]


class Audit(Shape):
    violations: list[Violation]
    unreadable: list[Unreadable]


def _broken(cache: Cache, pod: Pod, preferred: bool) -> list[tuple[Term, Check]]:
    terms = tuple(t for t in pod.terms if not (t.selection.ignore_terminating and pod.deletion_timestamp))
    with without_itself(cache, pod):
        checks = [(check.term, check) for check in own_checks(cache, replace(pod, terms=terms))]
        for term in terms if preferred else ():
            if not term.required:  # A preference is unmet where the same term, required, would be broken.
                alone = replace(pod, terms=(replace(term, required=True),))
                checks += [(term, check) for check in own_checks(cache, alone)]
        return [(term, check) for term, check in checks if refused_by(check, cache.topology, {pod.node})]


def broken_rules(
    cache: Cache, guard: Guard, *, namespace: str | None = None, preferred: bool = False
) -> Iterator[tuple[Pod, Term, Check]]:
    """Works in slices, each inside `guard()`, so that a server can keep answering. Items come unguarded."""
    with guard():
        pods = list(cache.pods.values())
    owners = (
        pod.uid
        for pod in pods
        if pod.terms
        and namespace in (None, pod.namespace)
        and any(preferred or t.required for t in pod.terms)
    )
    while uids := list(islice(owners, _SLICE)):
        with guard():
            current = [pod for pod in cache.known(uids) if cache.counts(pod)]
            found = [(pod, term, check) for pod in current for term, check in _broken(cache, pod, preferred)]
        yield from found


def audit(
    cache: Cache, guard: Guard = nullcontext, *, namespace: str | None = None, preferred: bool = False
) -> Audit:
    parties, violations = Parties(cache), []
    for pod, term, check in broken_rules(cache, guard, namespace=namespace, preferred=preferred):
        key = term.topology_key
        with guard():
            domain = cache.topology.domain_of(key).get(pod.node)
            by_domain = parties.by_domain(check.group, key, owners=False)
        # For anti-affinity the pods that are too near, for affinity the partners that are too far.
        groups = [pods for where, pods in by_domain.items() if (where == domain) == term.anti]
        others = (other for pods in groups for other in pods if other.uid != pod.uid)
        listed = [PodRef.of(other) for other in islice(others, _MAX_OTHERS)]
        count = sum(map(len, groups)) - (term.anti and cache.selects(term.selection, pod))
        reason = check.reason.value if term.required else "the preference is not met"
        violations.append(
            Violation(
                PodRef.of(pod), pod.node, term.required, reason, TermRef.of(term), key, domain, listed, count
            )
        )
    with guard():
        flawed = [cache.pods[uid] for uid in cache.unreadable]
    return Audit(
        sorted(violations, key=lambda each: (each.pod.namespace, each.pod.name)),
        [
            Unreadable(PodRef.of(pod), pod.problems)
            for pod in sorted(flawed, key=str)
            if namespace in (None, pod.namespace)
        ],
    )
