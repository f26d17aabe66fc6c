"""The reports as text for people. Whatever came from the cluster goes through `printable`."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence

import click

from extender.reports.explain import Explanation, NodeReport
from extender.reports.hints import some
from extender.reports.shapes import PodRef, TermRef
from extender.reports.simulate import Obstacle, Simulation
from extender.reports.violations import Audit
from extender.telemetry.logs import printable

_ALL = 10**9
_COLOURS = {"allowed": "green", "refused": "red", "ruled out": "yellow"}


def use_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    cells = [list(header), *([printable(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ("   ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
    yield click.style(next(lines), bold=True)
    yield from lines


def _detail(label: str, text: str) -> str:
    return printable(f"    {label:<9}{text}")


def _hints(hints: Iterable[str]) -> Iterator[str]:
    for hint in hints:
        yield f"{click.style('Hint:', fg='yellow')} {printable(hint)}"


def _pods(pods: Sequence[PodRef], count: int, most: int) -> str:
    names = [f"{pod}{' (terminating)' * pod.terminating}" for pod in pods[:most]]
    return ", ".join(names) + (f" and {count - len(names)} more" if count > len(names) else "")


def _whose(term: TermRef) -> str:
    return f"{'its own' if term.owner == 'pod' else 'existing pods'}: {term.text}"


def _verdict(node: NodeReport) -> str:
    return "allowed" if node.allowed else "ruled out" if node.ruled_out else "refused"


def _story(nodes: list[NodeReport], most: int) -> Iterator[str]:
    first, verdict = nodes[0], _verdict(nodes[0])
    what = f"score {first.score}" if first.allowed else first.reason
    count = f"{len(nodes)} node{'s' * (len(nodes) > 1)}"
    yield f"{click.style(f'{count} {verdict}', fg=_COLOURS[verdict], bold=True)}: {printable(what)}"
    yield _detail("nodes", some((node.name for node in nodes), most + 3))
    if first.term:
        yield _detail("term", _whose(first.term))
    if first.missing:
        yield _detail("missing", first.missing)
    domains = list({node.domain: node for node in nodes if node.blockers}.values())
    for node in domains[:most]:
        yield _detail("blocked", f"in {node.domain} by {_pods(node.blockers, node.blocker_count, most)}")
    if len(domains) > most:
        yield _detail("blocked", f"in {len(domains) - most} more domains")
    for part in first.score_parts[:most]:
        yield _detail(f"{part.weight * part.pods:+}", f"{part.pods} x {_whose(part.term)}")


def explanation(report: Explanation, wide: bool) -> Iterator[str]:
    stories: dict[object, list[NodeReport]] = {}
    for node in sorted(report.nodes, key=lambda node: (not node.allowed, node.ruled_out, -node.score)):
        stories.setdefault((node.reason, node.term, node.missing, node.score, *node.score_parts), []).append(
            node
        )
    allowed = sum(node.allowed for node in report.nodes)
    where = f" (now on {report.pod.node})" if report.pod.node else ""
    yield printable(f"{report.pod}{where}: {allowed} of {len(report.nodes)} nodes allowed")
    for verdict in _COLOURS:
        groups = [nodes for nodes in stories.values() if _verdict(nodes[0]) == verdict]
        if verdict != "allowed":
            groups.sort(key=len, reverse=True)
        shown = groups if wide else groups[:4]
        for nodes in shown:
            yield ""
            yield from _story(nodes, _ALL if wide else 3)
        if rest := groups[len(shown) :]:
            yield f"\n{sum(map(len, rest))} more {verdict}, in {len(rest)} groups: see -o wide"
    yield ""
    yield from _hints(report.hints)
    yield report.note


def violations(report: Audit, namespace: str | None, wide: bool) -> Iterator[str]:
    if not report.violations:
        yield printable(
            f"No violations in namespace {namespace}. Use -A for all." if namespace else "No violations."
        )
        return
    rows = (
        (
            each.pod.namespace,
            each.pod.name,
            each.node,
            "<no such label>" if each.domain is None else each.domain,
            _pods(each.others, each.other_count, _ALL if wide else 2) or "<no partner>",
            each.term.text,
        )
        for each in report.violations
    )
    yield from _table(("NAMESPACE", "POD", "NODE", "DOMAIN", "OTHER PARTY", "RULE"), rows)


def _obstacles(label: str, obstacles: Sequence[Obstacle], most: int) -> Iterator[str]:
    for obstacle in obstacles[:most]:
        yield _detail(label, f"{obstacle.nodes} {obstacle.reason}")
        if obstacle.term:
            yield _detail("", f"  {obstacle.term}")


def simulation(report: Simulation, wide: bool) -> Iterator[str]:
    most = _ALL if wide else 4
    rows = (
        (
            each.namespace,
            f"{each.kind}/{each.name}",
            "update" if each.update else "new",
            f"{each.placeable}/{each.replicas}",
            "blocked" if each.rollout_blocked else "ok",
            some((f"{node} x{n}" if n > 1 else node for node, n in each.placements.items()), most),
        )
        for each in report.workloads
    )
    yield from _table(("NAMESPACE", "WORKLOAD", "CHANGE", "FIT", "ROLLOUT", "NODES"), rows)
    for each in report.workloads:
        if each.stopped_by or each.rollout_blocked or each.hints:
            yield "\n" + click.style(printable(f"{each.kind}/{each.name}"), bold=True)
            yield from _obstacles("next pod", each.stopped_by, most)
            yield from _obstacles("rollout", each.rollout_stopped_by, most)
            yield from _hints(each.hints)
    yield "\n" + report.note
