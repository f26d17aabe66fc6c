"""How a pod looks to the stock scheduler, and so to an autoscaler."""

from collections.abc import Collection

from extender.cache.cluster import Cache
from extender.engine.affinity.filtering import judge, without_itself
from extender.engine.fit.chain import Fit
from extender.model.objects import Pod
from extender.model.terms import SPEC


def _has_our_rules(cache: Cache, pod: Pod) -> bool:
    return any(term.required and term.source != SPEC for term in (*pod.terms, *cache.terms_selecting(pod)))


def _fits_among(cache: Cache, pod: Pod, names: Collection[str], *, stock: bool) -> bool:
    fit = Fit(cache, pod)
    allowed = judge(cache, pod, names, stock=stock).allowed
    return not all(fit.failed_filter(cache.topology.nodes[name]) for name in allowed)


def only_our_rules_refuse(cache: Cache, pod: Pod) -> bool:
    """For a pod that fits nowhere: whether the stock filters alone would find it a node."""
    if all(term.source == SPEC for term in (*pod.terms, *cache.terms_selecting(pod))):
        return False
    return _fits_among(cache, pod, cache.topology.nodes, stock=True)


def is_kept_here_by_our_rules(cache: Cache, pod: Pod) -> bool:
    """Whether the stock filters would find a running pod another node, and our rules would not.

    An autoscaler would then remove its node, and the pod would have to ask for one again.
    """
    if not _has_our_rules(cache, pod) or not cache.counts(pod):
        return False
    with without_itself(cache, pod):
        others = cache.topology.nodes.keys() - {pod.node}
        if _fits_among(cache, pod, others, stock=False):
            return False
        return _fits_among(cache, pod, others, stock=True)
