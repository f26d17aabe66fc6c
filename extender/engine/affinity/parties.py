"""The pods behind a count: who blocks, who attracts, and what we would have to know."""

from collections.abc import Iterable
from operator import attrgetter

from extender.cache.cluster import Cache
from extender.engine.affinity.checks import Check, selections_of
from extender.model.objects import Pod
from extender.model.terms import Term


class Parties:
    """Remembers its lookups, so it is good only while the cache stands still."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._found: dict[tuple[tuple[Term, ...], str, bool], dict[str | None, list[Pod]]] = {}

    def by_domain(self, group: tuple[Term, ...], key: str, *, owners: bool) -> dict[str | None, list[Pod]]:
        """The counted pods that own the group's one term, or else those that the whole group selects."""
        if (group, key, owners) not in self._found:
            cache = self._cache
            pods: Iterable[Pod]
            if owners:
                owning = cache.owners.get(group[0])
                pods = [cache.pods[uid] for uid in owning.uids] if owning else []
            else:
                pods = filter(cache.counts, cache.selected(*selections_of(group)))
            in_order = sorted(pods, key=attrgetter("namespace", "name"))
            self._found[group, key, owners] = cache.by_domain(in_order, key)
        return self._found[group, key, owners]

    def blockers(self, check: Check, domain: str | None) -> list[Pod]:
        """The pods whose leaving could lift an anti-affinity check in this domain."""
        if not check.term.anti or domain is None:
            return []
        key = check.term.topology_key
        owners = self.by_domain(check.group, key, owners=True).get(domain, []) if check.existing else []
        if check.existing and check.term.max_per_domain is None:
            return owners
        selected = self.by_domain(check.group, key, owners=False).get(domain, [])
        return list({pod.uid: pod for pod in owners + selected}.values()) if owners else selected


def missing_namespaces(cache: Cache, pod: Pod, *, of_others: bool) -> list[str]:
    """The Namespace objects that the cache lacks, and whose labels could change the pod's verdict."""
    missing = set()
    if pod.namespace not in cache.namespaces:
        about_it = [term.selection for term in (*pod.terms, *cache.terms_near(pod)) if term.required]
        for selection in about_it + [entry.applies_to for entry in cache.policy.entries]:
            has_its_labels = selection.selector and selection.selector.matches(pod.labels)
            if has_its_labels and selection.needs_namespace_labels:
                missing.add(pod.namespace)
    if of_others and any(term.required and term.selection.needs_namespace_labels for term in pod.terms):
        missing |= cache.labels.by_namespace.keys() - cache.namespaces.keys()
    return sorted(missing)
