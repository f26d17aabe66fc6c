"""Which nodes the required rules allow."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext

from msgspec import Struct
from msgspec.structs import replace

from extender.cache.cluster import Cache
from extender.cache.topology import Topology
from extender.engine.checks import Check, all_checks, interact
from extender.engine.reasons import RANK, Reason
from extender.model.objects import Pod


class Verdict(Struct, gc=False):
    allowed: set[str]
    refused: dict[str, Check]
    checks: list[Check]  # Every check that was made, whether or not it refused a node.
    unjudged: dict[str, Reason] = {}  # Refused, but by no term.
    # For a node that only a pending pod's claim refuses: the claims that stood there.
    claims: dict[str, list[Pod]] = {}

    def reasons(self) -> dict[str, Reason]:
        return {name: check.reason for name, check in self.refused.items()} | self.unjudged


def without_itself(cache: Cache, pod: Pod) -> AbstractContextManager[None]:
    known = cache.pods.get(pod.uid)
    return cache.supposing(present=[replace(known, node="")]) if known and known.node else nullcontext()


def refused_by(check: Check, topology: Topology, among: set[str]) -> set[str]:
    inside = topology.within(check.term.topology_key, check.domains, among)
    return inside if check.term.anti else among - inside


def _apply(checks: Iterable[Check], topology: Topology, allowed: set[str]) -> dict[str, Check]:
    refused: dict[str, Check] = {}
    for check in checks:
        if names := refused_by(check, topology, allowed):
            refused.update(dict.fromkeys(names, check))
            allowed -= names
    return refused


def judge(cache: Cache, pod: Pod, nodes: Iterable[str], topology: Topology | None = None) -> Verdict:
    """The pod must be `admitted`. `topology` is for nodes that the cache does not have."""
    topology = topology or cache.topology
    offered = set(nodes)
    if pod.problems and not pod.node:
        return Verdict(set(), {}, [], dict.fromkeys(offered, Reason.UNREADABLE))
    unknown = offered.difference(topology.nodes)
    allowed = offered - unknown if unknown else offered
    with without_itself(cache, pod):
        checks = all_checks(cache, pod)
        verdict = Verdict(allowed, _apply(checks, topology, allowed), checks)
        if cache.holds or cache.nominated:
            _honour_claims(cache, pod, topology, verdict)
    verdict.unjudged = dict.fromkeys(unknown, Reason.UNKNOWN_NODE)
    return verdict


def _honour_claims(cache: Cache, pod: Pod, topology: Topology, verdict: Verdict) -> None:
    """A hold blocks over its whole domain and a nomination on its one node. Neither is ever a partner."""

    def outranks(other: Pod) -> bool:
        return other.uid != pod.uid and other.priority >= pod.priority and interact(cache, pod, other)

    def judge_with(claims: list[Pod], among: set[str]) -> None:
        with cache.supposing(present=claims):
            checks = [check for check in all_checks(cache, pod) if check.term.anti]
            refused = _apply(checks, topology, among)
        verdict.checks += checks
        for name, check in refused.items():
            if name in verdict.allowed or RANK[check.reason] < RANK[verdict.refused[name].reason]:
                verdict.allowed.discard(name)
                verdict.refused[name] = check
                verdict.claims[name] = claims

    held = [other for other in cache.holds.values() if outranks(other)]
    if held:
        judge_with(held, set(verdict.allowed))
    nominees: dict[str, list[Pod]] = {}
    for uid in cache.nominated:
        other = cache.pods.get(uid)
        if other is None or other.scheduler != pod.scheduler:
            continue
        if (other.nominated in verdict.allowed or other.nominated in verdict.refused) and outranks(other):
            nominees.setdefault(other.nominated, []).append(replace(other, node=other.nominated))
    for name, claims in nominees.items():
        judge_with(held + claims, {name})
