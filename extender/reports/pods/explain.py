"""Why each node is or is not open to a pod. The verdicts are filter's own."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache as memoised
from itertools import chain, islice

from msgspec import Struct, field
from msgspec.structs import replace

from extender.cache.cluster import Cache
from extender.engine.affinity.checks import Check, TooManyCaps, all_checks, selections_of
from extender.engine.affinity.filtering import Verdict, judge, refused_by, without_itself
from extender.engine.affinity.parties import Parties
from extender.engine.affinity.reasons import Reason
from extender.engine.affinity.scoring import Scoring, contributions, score, strictly_best
from extender.engine.fit import resources
from extender.engine.fit.chain import Fit
from extender.engine.mistakes import about_rules
from extender.model.objects import Pod
from extender.model.words import some
from extender.planning.commands import KubectlFlags, command_of
from extender.planning.opening import Opening, openings
from extender.reports.pods import hints
from extender.reports.pods.violations import MAX_OTHERS, Violation, violations_of
from extender.reports.shapes import PodRef, Shape, TermRef
from extender.simulator.core.options import Options
from extender.simulator.simulator import Simulator

_PROMISING = 3  # Nodes for each cause, on which fixes are tried.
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
    other_terms: list[TermRef] = field(default_factory=list)  # These refuse the node too.
    domain: str | None = None
    missing: str = ""
    score_parts: list[ScorePart] = field(default_factory=list)
    reasons: tuple[str, ...] = ()
    detail: str = ""


class RuleOnTrial(Shape):
    """A rule with `enforce: false`, and the allowed nodes that it would refuse."""

    term: TermRef
    nodes: list[str]


class Fix(Shape):
    """All of its changes are needed to open the node."""

    node: str
    changes: list[str]
    commands: list[str]

    @classmethod
    def of(cls, opening: Opening, access: KubectlFlags) -> "Fix":
        commands = [command_of(change, access) for change in opening.fix]
        return cls(opening.node, [str(change) for change in opening.fix], list(filter(None, commands)))

    def __str__(self) -> str:
        return f"{', and '.join(self.changes)}: opens {self.node}"


class Explanation(Shape):
    pod: PodRef
    nodes: list[NodeReport]
    hints: list[str]
    note: str = ""
    message: str = ""
    holdup: str = ""
    fixes: list[Fix] = field(default_factory=list)
    not_judged: list[str] = field(default_factory=list)
    violations: list[Violation] = field(default_factory=list)
    trials: list[RuleOnTrial] = field(default_factory=list)


def _missing(check: Check, domain: str | None) -> str:
    if check.term.anti:
        return ""
    if domain is None:
        return f"the node label {check.term.topology_key}"
    if check.reason is Reason.MATCH_ALL:
        return f"every pod with {check.term.selection}, in one domain"
    wanted = " and ".join(dict.fromkeys(str(term.selection) for term in check.group))
    return f"{'enough pods' if check.reason is Reason.MIN_PER_DOMAIN else 'a pod'} with {wanted}"


def _where_partners_run(cache: Cache, pod: Pod, check: Check) -> str:
    if check.term.anti:
        return ""
    selections = selections_of(check.group)
    running = islice(filter(cache.counts, cache.selected(*selections)), 3)
    if listed := sorted(f"{partner} on {partner.node}" for partner in running):
        more = cache.tally(selections).counted - len(listed)
        return f"partners run: {', '.join(listed)}" + (f" and {more} more" if more else "")
    if pending := [partner for partner in islice(cache.selected(*selections), 4) if partner.uid != pod.uid]:
        return f"no such pod runs yet: {some(pending)} must be placed first"
    return "no such pod runs anywhere"


def _refusing(cache: Cache, pod: Pod, verdict: Verdict) -> dict[str, list[Check]]:
    """For each refused node every check that refuses it. The one that decides comes first."""
    found = {name: [check] for name, check in verdict.refused.items()}
    by_placed_pods = found.keys() - verdict.nominees.keys()
    if not by_placed_pods:
        return found
    for check in all_checks(cache, pod):
        for name in refused_by(check, cache.topology, by_placed_pods):
            if (check.term, check.existing) != (found[name][0].term, found[name][0].existing):
                found[name].append(check)
    return found


def _add_refusals(
    cache: Cache, pod: Pod, verdict: Verdict, reports: dict[str, NodeReport], all_at: str | None
) -> list[Pod]:
    """Returns the blockers that it listed."""
    shared = Parties(cache)
    listed = {}
    describe = memoised(lambda check: TermRef.of(check.term, existing=check.existing))
    partners = memoised(lambda check: _where_partners_run(cache, pod, check))
    for name, (check, *others) in _refusing(cache, pod, verdict).items():
        labels = cache.topology.nodes[name].labels
        report = reports[name]
        report.term = describe(check)
        report.other_terms = list(map(describe, others))
        report.domain = labels.get(check.term.topology_key)
        report.missing = _missing(check, report.domain)
        report.detail = partners(check)
        parties = Parties(cache) if name in verdict.nominees else shared
        with cache.supposing(present=verdict.nominees.get(name, ())):
            lists = [parties.blockers(each, labels.get(each.term.topology_key)) for each in (check, *others)]
        blockers = list({each.uid: each for each in chain(*lists)}.values()) if others else lists[0]
        most = len(blockers) if name == all_at else max(10, _BLOCKERS_IN_ALL // len(verdict.refused))
        report.blockers = [PodRef.of(blocker) for blocker in blockers[:most]]
        report.blocker_count = len(blockers)
        listed.update({blocker.uid: blocker for blocker in blockers[:most]})
    return list(listed.values())


def _add_failed_filters(cache: Cache, fit: Fit, reports: dict[str, NodeReport], all_at: str | None) -> None:
    for name, report in reports.items():
        if failed_filter := fit.failed_filter(cache.topology.nodes[name]):
            holders = failed_filter.holders
            report.ruled_out = True
            report.reasons = failed_filter.reasons
            report.detail = failed_filter.detail()
            report.reason = ", ".join(failed_filter.reasons)
            report.blockers = list(map(PodRef.of, holders if name == all_at else holders[:10]))
            report.blocker_count = len(holders)


def _add_score_parts(
    cache: Cache, pod: Pod, scoring: Scoring, allowed: set[str], reports: dict[str, NodeReport]
) -> None:
    for part in contributions(cache, pod, scoring):
        term = TermRef.of(part.term, existing=part.existing)
        domain_of = cache.topology.domain_of(part.term.topology_key)
        for name in cache.topology.within(part.term.topology_key, part.counts, allowed):
            reports[name].score_parts.append(ScorePart(term, part.weight, part.counts[domain_of[name]]))


def _trials(cache: Cache, pod: Pod, allowed: set[str]) -> Iterator[RuleOnTrial]:
    with suppress(TooManyCaps):
        for check in all_checks(cache, pod, trial=True):
            if nodes := refused_by(check, cache.topology, allowed):
                yield RuleOnTrial(TermRef.of(check.term, existing=check.existing), sorted(nodes))


def _promising(cache: Cache, pod: Pod, reports: dict[str, NodeReport]) -> list[str]:
    """For each cause, the nodes that come closest."""

    def distance(report: NodeReport) -> tuple[float, int]:
        short = resources.shortages(cache, pod, cache.topology.nodes[report.name])
        return sum(1 - left / asked for _, asked, left in short), report.blocker_count

    by_cause: dict[str, list[str]] = {}
    for report in sorted(reports.values(), key=lambda candidate: (candidate.ruled_out, distance(candidate))):
        by_cause.setdefault(report.reason, []).append(report.name)
    return [name for names in islice(by_cause.values(), 6) for name in names[:_PROMISING]]


def explain(
    cache: Cache, pod: Pod, options: Options, access: KubectlFlags = KubectlFlags(), all_at: str | None = None
) -> Explanation:
    """A running pod is judged as if it were placed anew. No list is cut short for the node `all_at`."""
    pod = cache.with_policy(pod)
    scoring = options.scoring
    simulator = Simulator(cache, replace(options, our_schedulers=(pod.scheduler,)))
    reports = {name: NodeReport(name) for name in sorted(cache.topology.nodes)}
    report = Explanation(PodRef.of(pod), list(reports.values()), [], message=pod.message)
    with without_itself(cache, pod):
        fit = Fit(cache, pod)
        _add_failed_filters(cache, fit, reports, all_at)
        verdict = judge(cache, pod, [name for name, node in reports.items() if not node.ruled_out])
        best = strictly_best(cache, pod, verdict.allowed)
        reasons = verdict.reasons() | dict.fromkeys(verdict.allowed - best, Reason.STRICT)
        for name, reason in reasons.items():
            reports[name].reason = reason.value
            reports[name].reasons = (reason.value,)
        blockers = _add_refusals(cache, pod, verdict, reports, all_at)
        if best:
            scores = score(cache, pod, best, scoring)
            for name in best:
                reports[name].allowed = True
                reports[name].score = scores.get(name, 0)
            _add_score_parts(cache, pod, scoring, verdict.allowed, reports)
            report.trials = list(_trials(cache, pod, best))
        elif not (verdict.unjudged or fit.nowhere):
            found = openings(simulator, pod, _promising(cache, pod, reports))
            report.fixes = [Fix.of(opening, access) for opening in found]
    holdups = hints.Holdups(cache)
    report.holdup = holdups.of(pod) + holdups.waited([pod])
    if report.holdup:
        report.hints.append(report.holdup)
    report.hints += about_rules(cache, pod) + hints.about_blockers(cache, blockers)
    if not (best or pod.node):
        report.hints += hints.about_autoscalers(simulator, pod)
    report.not_judged = fit.all_not_judged()
    report.note = " ".join(report.not_judged)
    most = MAX_OTHERS if all_at is None else len(cache.pods)
    report.violations = list(violations_of(cache, pod, most=most)) if pod.uid in cache.pods else []
    return report
