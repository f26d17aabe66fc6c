"""Why each node is or is not open to a pod. The verdicts are filter's own."""

from functools import cache as memoised

from msgspec import Struct, field

from extender.cache.cluster import Cache
from extender.engine.affinity.checks import Check
from extender.engine.affinity.filtering import Verdict, judge, without_itself
from extender.engine.affinity.parties import Parties
from extender.engine.affinity.reasons import Reason
from extender.engine.affinity.scoring import Scoring, contributions, score, strictly_best
from extender.engine.fit.nodes import misfit
from extender.model.objects import Pod
from extender.reports import hints
from extender.reports.shapes import PodRef, Shape, TermRef

NOT_JUDGED = "Resources, volumes, ports and topology spread are not judged."
_BLOCKERS_IN_ALL = 50_000  # Shared among the nodes, as a zone's blockers are listed for each of its nodes.


class ScorePart(Struct, frozen=True, gc=False):
    term: TermRef
    weight: int
    pods: int


class NodeReport(Shape):
    name: str
    allowed: bool = False
    reason: str = ""
    score: int = 0
    blockers: list[PodRef] = field(default_factory=list)
    blocker_count: int = 0
    ruled_out: bool = False
    term: TermRef | None = None
    domain: str | None = None
    missing: str = ""
    score_parts: list[ScorePart] = field(default_factory=list)


class Explanation(Shape):
    pod: PodRef
    nodes: list[NodeReport]
    hints: list[str]
    note: str = NOT_JUDGED


def _missing(check: Check, domain: str | None) -> str:
    if check.term.anti:
        return ""
    if domain is None:
        return f"the node label {check.term.topology_key}"
    if check.reason is Reason.MATCH_ALL:
        return f"every pod with {check.term.selection}, in one domain"
    wanted = " and ".join(dict.fromkeys(str(term.selection) for term in check.group))
    return f"{'enough pods' if check.reason is Reason.MIN_PER_DOMAIN else 'a pod'} with {wanted}"


def _add_refusals(cache: Cache, verdict: Verdict, reports: dict[str, NodeReport]) -> list[Pod]:
    """Returns the blockers that it listed."""
    parties, listed = Parties(cache), {}
    most = max(10, _BLOCKERS_IN_ALL // max(len(verdict.refused), 1))
    describe = memoised(lambda check: TermRef.of(check.term, existing=check.existing))
    for name, check in verdict.refused.items():
        report = reports[name]
        report.term = describe(check)
        report.domain = cache.topology.nodes[name].labels.get(check.term.topology_key)
        report.missing = _missing(check, report.domain)
        if name in verdict.nominees:
            with cache.supposing(present=verdict.nominees[name]):
                blockers = Parties(cache).blockers(check, report.domain)
        else:
            blockers = parties.blockers(check, report.domain)
        report.blockers, report.blocker_count = [PodRef.of(each) for each in blockers[:most]], len(blockers)
        listed.update({each.uid: each for each in blockers[:most]})
    return list(listed.values())


def explain(cache: Cache, pod: Pod, scoring: Scoring) -> Explanation:
    pod = cache.with_policy(pod)
    nodes = cache.topology.nodes
    reports = {
        name: NodeReport(name, reason=m.reasons[0] if (m := misfit(pod.constraints, nodes[name])) else "")
        for name in sorted(nodes)
    }
    with without_itself(cache, pod):
        verdict = judge(cache, pod, [name for name, report in reports.items() if not report.reason])
        for report in reports.values():
            report.ruled_out = bool(report.reason)
        best = strictly_best(cache, pod, verdict.allowed)
        for name, reason in (
            verdict.reasons() | dict.fromkeys(verdict.allowed - best, Reason.STRICT)
        ).items():
            reports[name].reason = reason.value
        blockers = _add_refusals(cache, verdict, reports)
        scores = score(cache, pod, best, scoring)
        for name in best:
            reports[name].allowed, reports[name].score = True, scores.get(name, 0)
        for part in contributions(cache, pod, scoring):
            term, key = TermRef.of(part.term, existing=part.existing), part.term.topology_key
            for name in cache.topology.within(key, part.counts, verdict.allowed):
                reports[name].score_parts.append(
                    ScorePart(term, part.weight, part.counts[nodes[name].labels[key]])
                )
    found = hints.about_rules(cache, pod) + hints.about_blockers(blockers)
    return Explanation(PodRef.of(pod), list(reports.values()), found)
