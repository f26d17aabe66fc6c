"""How a pod looks to the stock scheduler, and so to an autoscaler."""

from extender.cache.cluster import Cache
from extender.engine.affinity.filtering import judge
from extender.engine.fit.chain import Fit
from extender.model.objects import Pod
from extender.model.terms import SPEC


def only_our_rules_refuse(cache: Cache, pod: Pod) -> bool:
    """For a pod that fits nowhere: whether the stock filters alone would find it a node."""
    if all(term.source == SPEC for term in (*pod.terms, *cache.terms_selecting(pod))):
        return False
    fit = Fit(cache, pod)
    allowed = judge(cache, pod, cache.topology.nodes, stock=True).allowed
    return not all(fit.failed_filter(cache.topology.nodes[name]) for name in allowed)
