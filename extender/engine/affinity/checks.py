"""The meaning of every required rule: each becomes a set of domains to be in, or to stay out of."""

import math
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from extender.cache.index import Index
from extender.cache.tallies import Selections
from extender.engine.affinity.reasons import RANK, Reason
from extender.model.objects import Pod
from extender.model.selectors import EVERYTHING
from extender.model.terms import MAX_CAPS_ON_A_POD, SPEC, Term


class Check(Struct, eq=False, gc=False):
    """An affinity term passes only nodes in `domains`. An anti-affinity term refuses only those."""

    reason: Reason
    term: Term
    domains: Collection[str] | None  # None: every domain of the term's key.
    group: tuple[Term, ...]  # The terms that one pod must meet together.
    existing: bool = False  # The term belongs to other pods.


def affinity_groups(pod: Pod) -> list[tuple[Term, ...]]:
    """In `spec.affinity` one partner must meet all the terms. Every other term stands alone."""
    terms = [term for term in pod.terms if term.required and not term.anti]
    together = tuple(term for term in terms if term.source == SPEC)
    alone: list[tuple[Term, ...]] = [(term,) for term in terms if term.source != SPEC]
    return [together, *alone] if together else alone


def selections_of(group: tuple[Term, ...]) -> Selections:
    return tuple(dict.fromkeys(term.selection for term in group))


class _AtLeast(Collection[str]):
    """The domains with at least so many pods. Asking about one domain does not cost all of them."""

    def __init__(self, counts: Mapping[str, int], least: int, among: Collection[str]) -> None:
        self._counts = counts
        self._least = least
        self._among = among

    def __contains__(self, domain: object) -> bool:
        return domain in self._among and self._counts.get(domain, 0) >= self._least  # type: ignore[call-overload]

    def __iter__(self) -> Iterator[str]:
        return filter(self.__contains__, self._among)

    def __len__(self) -> int:
        """An upper bound."""
        return len(self._among)


def _holding(counts: Mapping[str, int], least: int) -> Collection[str] | None:
    if least <= 0:
        return None
    return counts if least == 1 else _AtLeast(counts, least, counts)


def _affinity(index: Index, pod: Pod, group: tuple[Term, ...]) -> Iterator[Check]:
    selections = selections_of(group)
    tally = index.tally(selections)
    by_term = [tally.counts(term.topology_key) for term in group]
    member = all(index.selects(selection, pod) for selection in selections)
    first = member and not any(by_term)
    for term, counts in zip(group, by_term, strict=True):
        if term.min_per_domain is not None:
            least = term.min_per_domain
            if member:
                least = min(least, max(counts.values(), default=0))
            yield Check(Reason.MIN_PER_DOMAIN, term, _holding(counts, least), group)
        if term.match_all:
            starts_the_group = member and not tally.counted
            least = 0 if starts_the_group else max(tally.counted, 1)
            yield Check(Reason.MATCH_ALL, term, _holding(counts, least), group)
        elif term.min_per_domain is None:
            yield Check(Reason.AFFINITY, term, None if first else counts, group)


def _full_at(index: Index, pod: Pod, term: Term, limit: int) -> tuple[Mapping[str, int], int]:
    """The counts by domain, and the count at which a domain has no room for this pod."""
    tally = index.tally((term.selection,))
    selected = index.selects(term.selection, pod)
    if term.out_of:
        known = index.pods.get(pod.uid)
        total = tally.total
        if known and index.selects(term.selection, known):
            total -= 1  # Only this version of the pod counts.
        if selected:
            total += 1
        limit = math.ceil(total * limit / term.out_of)
    # A pod that the term does not select takes no room, so it may join a domain that is just at the limit.
    full_at = limit if selected else limit + 1
    return tally.counts(term.topology_key), full_at


def own_checks(index: Index, pod: Pod) -> list[Check]:
    """The pod itself must not be counted on a node in the index."""
    checks = [check for group in affinity_groups(pod) for check in _affinity(index, pod, group)]
    for term in pod.terms:
        if not (term.required and term.anti):
            continue
        if term.max_per_domain is None:
            taken = index.tally((term.selection,)).counts(term.topology_key)
            checks.append(Check(Reason.ANTI_AFFINITY, term, taken, (term,)))
        else:
            counts, full_at = _full_at(index, pod, term, term.max_per_domain)
            checks.append(Check(Reason.MAX_PER_DOMAIN, term, _holding(counts, full_at), (term,)))
    return checks


class TooManyCaps(Exception):
    """More maxPerDomain terms bear on a pod than the limit lets us count."""


def _repelling(index: Index, pod: Pod, trial: bool) -> list[Term]:
    """Other pods' required anti-affinity terms that select this one."""
    near = index.terms_near(pod, trial=trial)
    terms = [term for term in near if term.required and term.anti and index.selects(term.selection, pod)]
    if sum(term.max_per_domain is not None for term in terms) <= MAX_CAPS_ON_A_POD:
        return terms
    return _without_idle_caps(index, terms)


def _without_idle_caps(index: Index, terms: list[Term]) -> list[Term]:
    """A cap above the number of all pods in its fullest domain cannot refuse anything, and needs no count."""
    fullest: dict[object, int] = {}  # By namespaces and key. Each costs a count, as a cap does.
    kept = []
    caps = 0
    for term in terms:
        if term.max_per_domain is None:
            kept.append(term)
            continue
        scope = term.selection.namespaces, term.selection.namespace_selector, term.topology_key
        if scope not in fullest:
            everyone = replace(term.selection, selector=EVERYTHING, ignore_terminating=False)
            counts = index.tally((everyone,)).counts(term.topology_key)
            fullest[scope] = max(counts.values(), default=0)
        if term.out_of or fullest[scope] >= term.max_per_domain:
            kept.append(term)
            caps += 1
        if caps + len(fullest) > MAX_CAPS_ON_A_POD:
            raise TooManyCaps
    return kept


def all_checks(index: Index, pod: Pod, *, trial: bool = False) -> list[Check]:
    """The pod's own rules and those that others have about it, in the order that gives the reason."""
    checks = own_checks(index, replace(pod, terms=pod.trial_terms) if trial else pod)
    for term in _repelling(index, pod, trial):
        owned: Collection[str] = index.owners[term].counts
        if term.max_per_domain is None:
            checks.append(Check(Reason.EXISTING_ANTI_AFFINITY, term, owned, (term,), existing=True))
        else:
            counts, full_at = _full_at(index, pod, term, term.max_per_domain)
            full = _AtLeast(counts, full_at, among=owned)
            checks.append(Check(Reason.EXISTING_MAX_PER_DOMAIN, term, full, (term,), existing=True))
    checks.sort(key=lambda check: RANK[check.reason])
    return checks


def needed_tallies(index: Index, pod: Pod) -> Iterator[Selections]:
    """What a verdict and a score for the pod would count, so that a caller can build it in steps."""
    yield from map(selections_of, affinity_groups(pod))
    yield from ((term.selection,) for term in pod.terms if term.anti or not term.required)
    with suppress(TooManyCaps):
        yield from [
            (term.selection,) for term in _repelling(index, pod, False) if term.max_per_domain is not None
        ]


def interact(index: Index, one: Pod, other: Pod, *, required: bool = False) -> bool:
    """Whether where one pod stands can change the other's verdict or, unless `required`, its score."""
    for owner, selected in ((one, other), (other, one)):
        for term in owner.terms:
            if (term.required or not required) and index.selects(term.selection, selected):
                return True
    # Two pods with no terms still compete for the room under a third pod's cap.
    caps = [term for term in index.terms_near(one) if term.max_per_domain is not None]
    return any(index.selects(cap.selection, other) and index.selects(cap.selection, one) for cap in caps)
