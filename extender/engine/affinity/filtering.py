"""Which nodes the required rules allow."""

from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager, nullcontext

from msgspec import Struct
from msgspec.structs import replace

from extender.cache.cluster import Cache
from extender.cache.topology import Topology
from extender.engine.affinity.checks import Check, TooManyCaps, all_checks, interact
from extender.engine.affinity.reasons import RANK, Reason
from extender.engine.fit.resources import shortages
from extender.model.objects import Pod
from extender.model.terms import MAX_NAMESPACE_TERMS, SPEC


class Verdict(Struct, gc=False):
    allowed: set[str]
    refused: dict[str, Check]
    unjudged: dict[str, Reason] = {}  # Refused, but by no term.
    # For a node that is refused only because of nominations or holds: the pending pods that count there.
    nominees: dict[str, list[Pod]] = {}

    def reasons(self) -> dict[str, Reason]:
        return {name: check.reason for name, check in self.refused.items()} | self.unjudged


def without_itself(cache: Cache, pod: Pod) -> AbstractContextManager[None]:
    known = cache.pods.get(pod.uid)
    if known and known.node:
        return cache.supposing(present=[replace(known, node="")])
    return nullcontext()


def refused_by(check: Check, topology: Topology, among: set[str]) -> set[str]:
    inside = topology.within(check.term.topology_key, check.domains, among)
    return inside if check.term.anti else among - inside


def _apply(checks: Iterable[Check], topology: Topology, allowed: set[str]) -> dict[str, Check]:
    refused: dict[str, Check] = {}
    for check in checks:
        if not allowed:
            break
        if names := refused_by(check, topology, allowed):
            refused.update(dict.fromkeys(names, check))
            allowed -= names
    return refused


def unjudgeable(cache: Cache, pod: Pod) -> Reason | None:
    if pod.oversized:
        return Reason.POD_LIMIT
    if pod.node:
        return None
    if pod.problems:
        return Reason.UNREADABLE
    is_namespace_full = cache.terms_by_namespace.get(pod.namespace, 0) >= MAX_NAMESPACE_TERMS
    if is_namespace_full and any(term not in cache.owners for term in pod.terms):
        return Reason.NAMESPACE_LIMIT
    return None


def checks_for(cache: Cache, pod: Pod, *, stock: bool) -> list[Check]:
    """The stock scheduler knows only the terms of `spec.affinity`."""
    checks = all_checks(cache, pod)
    if stock:
        return [check for check in checks if check.term.source == SPEC]
    return checks


def judge(
    cache: Cache, pod: Pod, nodes: Collection[str], topology: Topology | None = None, *, stock: bool = False
) -> Verdict:
    """The pod must have its policy terms. `topology` is for nodes that the cache does not have."""
    topology = topology or cache.topology
    offered = set(nodes)
    reason = unjudgeable(cache, pod)
    if reason and (pod.oversized or not stock):
        return Verdict(set(), {}, dict.fromkeys(offered, reason))
    unknown = offered.difference(topology.nodes)
    allowed = offered - unknown if unknown else offered
    held: set[str] = set()
    try:
        with without_itself(cache, pod):
            verdict = Verdict(allowed, _apply(checks_for(cache, pod, stock=stock), topology, allowed))
            if cache.holds or cache.nominated:
                _honour_nominees(cache, pod, topology, verdict, stock)
            if cache.holds and not stock:
                held = _held_room(cache, pod, topology, allowed)
    except TooManyCaps:
        return Verdict(set(), {}, dict.fromkeys(nodes, Reason.NAMESPACE_LIMIT))
    verdict.allowed -= held
    verdict.unjudged = dict.fromkeys(unknown, Reason.UNKNOWN_NODE) | dict.fromkeys(held, Reason.HELD)
    return verdict


def _held_room(cache: Cache, pod: Pod, topology: Topology, among: set[str]) -> set[str]:
    """The nodes where the pod would take what a preemptor needs. The scheduler knows only of nominations."""
    holders: dict[str, list[Pod]] = {}
    for other in cache.holds.values():
        if other.node in among and other.outranks(pod):
            holders.setdefault(other.node, []).append(other)
    # Two equals that hold one node must not keep each other off it.
    if own := cache.holds.get(pod.uid):
        holders.pop(own.node, None)
    return {name for name, pods in holders.items() if shortages(cache, pod, topology.nodes[name], pods)}


def _honour_nominees(cache: Cache, pod: Pod, topology: Topology, verdict: Verdict, stock: bool) -> None:
    """A hold blocks over its whole domain and a nomination on its one node. Neither is ever a partner."""

    def outranks(other: Pod) -> bool:
        return other.uid != pod.uid and other.priority >= pod.priority and interact(cache, pod, other)

    def judge_with(pending: list[Pod], among: set[str]) -> None:
        with cache.supposing(present=pending):
            checks = [check for check in checks_for(cache, pod, stock=stock) if check.term.anti]
            refused = _apply(checks, topology, among)
        for name, check in refused.items():
            if name in verdict.allowed or RANK[check.reason] < RANK[verdict.refused[name].reason]:
                verdict.allowed.discard(name)
                verdict.refused[name] = check
                verdict.nominees[name] = pending

    held = [other for other in cache.holds.values() if outranks(other)]
    if held:
        judge_with(held, set(verdict.allowed))
    for name, uids in cache.nominated.items():
        if name in verdict.allowed or name in verdict.refused:
            ours = [
                other for other in cache.known(uids) if other.scheduler == pod.scheduler and not other.node
            ]
            if nominees := [replace(other, node=name) for other in ours if outranks(other)]:
                judge_with(held + nominees, {name})
