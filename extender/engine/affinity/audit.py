"""The rules of a running pod that would no longer let it onto its node."""

from msgspec.structs import replace

from extender.cache.cluster import Cache
from extender.engine.affinity.checks import Check, own_checks
from extender.engine.affinity.filtering import refused_by, without_itself
from extender.model.objects import Pod
from extender.model.terms import Term


def _binds(term: Term, pod: Pod) -> bool:
    return not (term.selection.ignore_terminating and pod.deletion_timestamp)


def broken(cache: Cache, pod: Pod, preferred: bool = False) -> list[tuple[Term, Check]]:
    if pod.oversized:
        return []
    asked_about = [term for term in pod.terms + pod.trial_terms if term.required or preferred]
    terms = tuple(term for term in asked_about if _binds(term, pod))
    if not terms or not cache.counts(pod):
        return []
    with without_itself(cache, pod):
        checks = [(check.term, check) for check in own_checks(cache, replace(pod, terms=terms))]
        for term in terms:
            if not term.required:  # A preference is unmet where the same term, required, would be broken.
                alone = replace(pod, terms=(replace(term, required=True),))
                checks += [(term, check) for check in own_checks(cache, alone)]
        return [(term, check) for term, check in checks if refused_by(check, cache.topology, {pod.node})]
