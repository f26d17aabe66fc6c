"""The meaning of every required rule: each becomes a set of domains to be in, or to stay out of."""

from collections.abc import Collection, Iterator

from msgspec import Struct

from extender.cache.index import Index, Tally
from extender.engine.reasons import RANK, Reason
from extender.model.objects import Pod
from extender.model.terms import SPEC, Term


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
    return [together] * bool(together) + [(term,) for term in terms if term.source != SPEC]


def _holding(tally: Tally, least: int) -> Collection[str] | None:
    if least <= 0:
        return None
    if least == 1:
        return tally.counts
    return {domain for domain, count in tally.counts.items() if count >= least}


def _affinity(index: Index, pod: Pod, group: tuple[Term, ...]) -> Iterator[Check]:
    selections = tuple(term.selection for term in group)
    tallies = [index.tally(selections, term.topology_key) for term in group]
    member = all(index.selects(selection, pod) for selection in selections)
    first = member and not any(tally.counts for tally in tallies)
    for term, tally in zip(group, tallies, strict=True):
        if term.min_per_domain is not None:
            least = term.min_per_domain
            if member:
                least = min(least, max(tally.counts.values(), default=0))
            yield Check(Reason.MIN_PER_DOMAIN, term, _holding(tally, least), group)
        if term.match_all:
            starts = member and not tally.counted
            yield Check(
                Reason.MATCH_ALL, term, _holding(tally, 0 if starts else max(tally.counted, 1)), group
            )
        elif term.min_per_domain is None:
            yield Check(Reason.AFFINITY, term, None if first else tally.counts, group)


def _full(index: Index, pod: Pod, term: Term, limit: int) -> Collection[str] | None:
    """The domains that would hold more than the term allows, with this pod in them."""
    tally = index.tally((term.selection,), term.topology_key)
    selected = index.selects(term.selection, pod)
    if term.percent:
        known = index.pods.get(pod.uid)
        total = tally.total + selected - (known is not None and index.selects(term.selection, known))
        limit = -(-total * limit // 100)
    return _holding(tally, limit + 1 - selected)


def own_checks(index: Index, pod: Pod) -> list[Check]:
    """The pod itself must not be counted on a node in the index."""
    checks = [check for group in affinity_groups(pod) for check in _affinity(index, pod, group)]
    for term in pod.terms:
        if not (term.required and term.anti):
            continue
        if term.max_per_domain is None:
            taken = index.tally((term.selection,), term.topology_key).counts
            checks.append(Check(Reason.ANTI_AFFINITY, term, taken, (term,)))
        else:
            checks.append(
                Check(Reason.MAX_PER_DOMAIN, term, _full(index, pod, term, term.max_per_domain), (term,))
            )
    return checks


def all_checks(index: Index, pod: Pod) -> list[Check]:
    """The pod's own rules and those that others have about it, in the order that gives the reason."""
    checks = own_checks(index, pod)
    for term in index.terms_near(pod):
        if not (term.required and term.anti and index.selects(term.selection, pod)):
            continue
        owned: Collection[str] = index.owners[term].counts
        if term.max_per_domain is None:
            checks.append(Check(Reason.EXISTING_ANTI_AFFINITY, term, owned, (term,), existing=True))
            continue
        if (full := _full(index, pod, term, term.max_per_domain)) is not None:
            owned = {domain for domain in full if domain in owned}
        checks.append(Check(Reason.EXISTING_MAX_PER_DOMAIN, term, owned, (term,), existing=True))
    checks.sort(key=lambda check: RANK[check.reason])
    return checks


def interact(index: Index, one: Pod, other: Pod) -> bool:
    """Whether where one pod stands can change the verdict or the score of the other."""
    return (
        any(index.selects(term.selection, other) for term in one.terms)
        or any(index.selects(term.selection, one) for term in other.terms)
        # Two pods with no terms still compete for the room under a third pod's cap.
        or any(
            term.max_per_domain is not None
            and index.selects(term.selection, one)
            and index.selects(term.selection, other)
            for term in index.terms_near(one)
        )
    )
