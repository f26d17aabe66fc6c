"""explain, violations and repair as text for people."""

from collections.abc import Iterator, Sequence

import click

from extender.cli.text.layout import ALL, command_lines, detail, hint_lines, obstacle_lines, table
from extender.model.words import counted, printable, some
from extender.reports.pods.explain import Explanation, NodeReport
from extender.reports.pods.pending import PendingReport
from extender.reports.pods.repair import Repair
from extender.reports.pods.violations import Audit, Violation
from extender.reports.shapes import PodRef, TermRef

_COLOURS = {"allowed": "green", "refused": "red", "ruled out": "yellow"}


def _pods(pods: Sequence[PodRef], count: int, most: int) -> str:
    names = [f"{pod} (terminating)" if pod.terminating else str(pod) for pod in pods[:most]]
    return ", ".join(names) + (f" and {count - len(names)} more" if count > len(names) else "")


def _whose(term: TermRef) -> str:
    return f"{'its own' if term.owner == 'pod' else 'existing pods'}: {term.text}"


def _verdict(node: NodeReport) -> str:
    if node.allowed:
        return "allowed"
    return "ruled out" if node.ruled_out else "refused"


def _story(nodes: list[NodeReport], most: int) -> Iterator[str]:
    first = nodes[0]
    verdict = _verdict(nodes[0])
    what = f"score {first.score}" if first.allowed else first.reason
    count = counted(len(nodes), "node")
    yield f"{click.style(f'{count} {verdict}', fg=_COLOURS[verdict], bold=True)}: {printable(what)}"
    yield detail("nodes", some((node.name for node in nodes), most + 3))
    for term in filter(None, (first.term, *first.other_terms)):
        yield detail("term", _whose(term))
    if first.missing:
        yield detail("missing", first.missing)
    details = list({node.detail: node for node in nodes if node.detail}.values())
    for node in details[:most]:
        yield detail("because", f"{node.name}: {node.detail}" if len(details) > 1 else node.detail)
    if len(details) > most:
        yield detail("because", f"and {len(details) - most} more: see -o wide")
    domains = list(
        {(node.domain, node.blocker_count): node for node in nodes if node.blockers and node.term}.values()
    )
    for node in domains[:most]:
        yield detail("blocked", f"in {node.domain} by {_pods(node.blockers, node.blocker_count, most)}")
    if len(domains) > most:
        yield detail("blocked", f"in {len(domains) - most} more domains")
    for part in first.score_parts[:most]:
        yield detail(f"{part.weight * part.pods:+}", f"{part.pods} x {_whose(part.term)}")


def explanation(report: Explanation, wide: bool) -> Iterator[str]:
    stories: dict[object, list[NodeReport]] = {}
    for node in sorted(report.nodes, key=lambda node: (not node.allowed, node.ruled_out, -node.score)):
        story = node.reason, node.term, node.missing, node.score, *node.score_parts, *node.other_terms
        stories.setdefault(story, []).append(node)
    allowed = sum(node.allowed for node in report.nodes)
    where = f" (now on {report.pod.node})" if report.pod.node else ""
    if report.message:
        yield printable(f"The scheduler says: {report.message}") + "\n"
    if report.holdup:
        yield click.style(printable(report.holdup), bold=True) + "\n"
    headline = f"{report.pod}{where}"
    if report.nodes:
        headline += f": {allowed} of {len(report.nodes)} nodes allowed"
    yield printable(headline)
    for violation in report.violations:
        yield detail("breaks", f"{violation.term.text}: {_others(violation, wide)}")
    for verdict in _COLOURS:
        groups = [nodes for nodes in stories.values() if _verdict(nodes[0]) == verdict]
        if verdict != "allowed":
            groups.sort(key=len, reverse=True)
        shown = groups if wide else groups[:4]
        for nodes in shown:
            yield ""
            yield from _story(nodes, ALL if wide else 3)
        if rest := groups[len(shown) :]:
            yield f"\n{sum(map(len, rest))} more {verdict}, in {len(rest)} groups: see -o wide"
    ending = [printable(f"Would refuse {some(trial.nodes)}: {_whose(trial.term)}") for trial in report.trials]
    ending += hint_lines(hint for hint in report.hints if hint != report.holdup)
    ending += map(printable, report.not_judged)
    for position, fix in enumerate(report.fixes):
        ending.append(f"{click.style('Or:' if position else 'Fix:', fg='green')} {printable(str(fix))}")
        ending += command_lines(fix.commands)
    if ending:
        yield from ("", *ending)


def _none_of(what: str, namespace: str | None) -> str:
    return printable(f"No {what} in namespace {namespace}. Use -A for all." if namespace else f"No {what}.")


def pending(report: PendingReport, namespace: str | None, wide: bool) -> Iterator[str]:
    for shortfall in report.never_made:
        yield click.style("Never made: ", bold=True) + printable(f"{shortfall.namespace}/{shortfall}")
    if not (report.causes or report.never_made):
        yield _none_of("pending pods", namespace)
    for position, group in enumerate(report.causes):
        if position:
            yield ""
        yield click.style(f"{counted(group.count, 'pod')}: ", bold=True) + printable(group.cause)
        yield detail("pods", _pods(group.pods, group.count, ALL if wide else 6))
        yield from obstacle_lines("nodes", group.obstacles, ALL if wide else 4)
        yield from (detail("", line) for line in group.not_judged)


def _others(violation: Violation, wide: bool) -> str:
    others = _pods(violation.others, violation.other_count, ALL if wide else 2)
    return others or f"<{violation.relation.removeprefix('has ')}>"


def _rule(violation: Violation) -> str:
    if violation.improvable is None:
        return violation.term.text
    outlook = "can be improved" if violation.improvable else "no better place"
    return f"{violation.term.text} [{outlook}]"


def violations(report: Audit, namespace: str | None, wide: bool) -> Iterator[str]:
    for pod in report.released:
        yield printable(
            f"{pod} was released from its ReplicaSet by a drain that has not finished. "
            f"Run kubectl affinity drain {pod.node} with --apply, or with --undo."
        )
    for flawed in report.unreadable[: ALL if wide else 10]:
        yield printable(f"Not judged: {flawed.pod}: {flawed.problems[0]}")
    if not report.violations:
        yield _none_of("violations", namespace)
        return
    rows = []
    for violation in report.violations:
        pod = violation.pod
        domain = "<no such label>" if violation.domain is None else violation.domain
        rows.append((pod.namespace, pod.name, pod.node, domain, _others(violation, wide), _rule(violation)))
    yield from table(("NAMESPACE", "POD", "NODE", "DOMAIN", "OTHER PARTY", "RULE"), rows)


def repair(report: Repair, wide: bool) -> Iterator[str]:
    rows = []
    for move in report.moves:
        mends = some(move.mends, ALL if wide else 1)
        rows.append((move.pod.namespace, move.pod.name, move.origin, move.to or "<no node>", mends))
    if rows:
        yield from table(("NAMESPACE", "POD", "FROM", "TO", "MENDS"), rows)
    for stuck in report.unmendable[: ALL if wide else 20]:
        yield printable(f"Cannot mend {stuck.pod}: {stuck.reason}")
    if len(report.unmendable) > 20 and not wide:
        yield f"and {len(report.unmendable) - 20} more: see -o wide"
    if report.stopped:
        yield printable(f"Stopped: {report.stopped}")
    elif not report.moves:
        yield "Nothing to do."
    elif not report.applied:
        moves = "this move" if len(report.moves) == 1 else "these moves"
        yield f"Nothing was changed. --apply makes {moves}."
