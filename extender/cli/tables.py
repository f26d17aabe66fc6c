"""The reports as text for people. Whatever came from the cluster goes through `printable`."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import click

from extender.reports.explain import Explanation, NodeReport
from extender.reports.hints import some
from extender.reports.obstacles import Obstacle
from extender.reports.pending import Pending
from extender.reports.repair import Repair
from extender.reports.shapes import PodRef, TermRef
from extender.reports.simulate import Simulation
from extender.reports.violations import Audit, Violation
from extender.reports.what_if import Forecast, Scenario, WorkloadOutcome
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


def _count(number: int, thing: str) -> str:
    return f"{number} {thing}{'s' * (number != 1)}"


def _whose(term: TermRef) -> str:
    return f"{'its own' if term.owner == 'pod' else 'existing pods'}: {term.text}"


def _verdict(node: NodeReport) -> str:
    return "allowed" if node.allowed else "ruled out" if node.ruled_out else "refused"


def _story(nodes: list[NodeReport], most: int) -> Iterator[str]:
    first, verdict = nodes[0], _verdict(nodes[0])
    what = f"score {first.score}" if first.allowed else first.reason
    count = _count(len(nodes), "node")
    yield f"{click.style(f'{count} {verdict}', fg=_COLOURS[verdict], bold=True)}: {printable(what)}"
    yield _detail("nodes", some((node.name for node in nodes), most + 3))
    if first.term:
        yield _detail("term", _whose(first.term))
    if first.missing:
        yield _detail("missing", first.missing)
    details = list({node.detail: node for node in nodes if node.detail}.values())
    for node in details[:most]:
        yield _detail("because", f"{node.name}: {node.detail}" if len(details) > 1 else node.detail)
    if len(details) > most:
        yield _detail("because", f"and {len(details) - most} more: see -o wide")
    domains = list({node.domain: node for node in nodes if node.blockers and node.term}.values())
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
    if report.message:
        yield printable(f"The scheduler says: {report.message}") + "\n"
    if report.holdup:
        yield click.style(printable(report.holdup), bold=True) + "\n"
    yield printable(
        f"{report.pod}{where}" + f": {allowed} of {len(report.nodes)} nodes allowed" * bool(report.nodes)
    )
    for each in report.violations:
        yield _detail("breaks", f"{each.term.text}: {_others(each, wide)}")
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
    ending = [printable(f"Would refuse {some(each.nodes)}: {_whose(each.term)}") for each in report.trials]
    ending += _hints(hint for hint in report.hints if hint != report.holdup)
    ending += map(printable, report.not_judged)
    ending += [f"{click.style('Fix:', fg='green')} {printable(str(fix))}" for fix in report.fixes]
    yield from [""] * bool(ending) + ending


def pending(report: Pending, namespace: str | None, wide: bool) -> Iterator[str]:
    if not report.causes:
        yield printable(
            f"No pending pods in namespace {namespace}. Use -A for all." if namespace else "No pending pods."
        )
    for position, each in enumerate(report.causes):
        yield (
            "\n" * bool(position)
            + click.style(f"{_count(each.count, 'pod')}: ", bold=True)
            + printable(each.cause)
        )
        yield _detail("pods", _pods(each.pods, each.count, _ALL if wide else 6))
        yield from _obstacles("nodes", each.obstacles, _ALL if wide else 4)
        yield from (_detail("", gap) for gap in each.not_judged)


def _others(violation: Violation, wide: bool) -> str:
    return _pods(violation.others, violation.other_count, _ALL if wide else 2) or "<no partner>"


def violations(report: Audit, namespace: str | None, wide: bool) -> Iterator[str]:
    for flawed in report.unreadable[: _ALL if wide else 10]:
        yield printable(f"Not judged: {flawed.pod}: {flawed.problems[0]}")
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
            _others(each, wide),
            each.term.text
            + {None: "", True: " [can be improved]", False: " [no better place]"}[each.improvable],
        )
        for each in report.violations
    )
    yield from _table(("NAMESPACE", "POD", "NODE", "DOMAIN", "OTHER PARTY", "RULE"), rows)


def _obstacles(label: str, obstacles: Sequence[Obstacle], most: int) -> Iterator[str]:
    for obstacle in obstacles[:most]:
        yield _detail(label, f"{obstacle.nodes} {obstacle.reason}")
        if obstacle.term or obstacle.detail:
            yield _detail("", f"  {obstacle.term or obstacle.detail}")


def simulation(report: Simulation, wide: bool) -> Iterator[str]:
    most = _ALL if wide else 4
    rows = (
        (
            each.namespace,
            f"{each.kind}/{each.name}",
            "update" if each.update else "new",
            f"{each.placeable}/{each.replicas}",
            "blocked" if each.rollout_blocked else "ok" if each.ok else "-",
            some((f"{node} x{n}" if n > 1 else node for node, n in each.placements.items()), most),
        )
        for each in report.workloads
    )
    yield from _table(("NAMESPACE", "WORKLOAD", "CHANGE", "FIT", "ROLLOUT", "NODES"), rows)
    for each in report.workloads:
        if each.stopped_by or each.rollout_blocked or each.hints or each.not_judged:
            yield "\n" + click.style(printable(f"{each.kind}/{each.name}"), bold=True)
            yield from _obstacles("next pod", each.stopped_by, most)
            if each.rollout_stopped_by != each.stopped_by:
                yield from _obstacles("rollout", each.rollout_stopped_by, most)
            yield from _hints(each.hints)
            yield from map(printable, each.not_judged)
    for other in report.not_judged:
        yield "\n" + printable(f"{other.kind}/{other.name} is not judged: {other.reason}.")
    if report.note:
        yield "\n" + printable(report.note)


def _state(workload: WorkloadOutcome) -> str:
    if workload.ready_before and not workload.ready_after:
        return "goes to zero"
    return (
        "under its budget"
        if workload.under_budget
        else "held up"
        if workload.ready_after >= workload.ready_before and workload.reason
        else "degraded"
        if workload.reason
        else "ok"
    )


def _scenario(action: str, scenario: Scenario, most: int) -> Iterator[str]:
    outcomes = ", ".join(
        f"{count} {outcome}" for outcome, count in Counter(pod.outcome for pod in scenario.pods).items()
    )
    verdict = click.style("ok" if scenario.ok else "not ok", fg="green" if scenario.ok else "red", bold=True)
    yield (
        f"{action} {printable(scenario.name)}: {verdict} "
        f"({outcomes.replace('moves', 'moved') or 'no pods to move'})"
    )
    workloads = sorted(scenario.workloads, key=lambda each: (not each.reason, each.ready_after > 0))
    rows = [
        (
            each.namespace,
            each.workload,
            f"{each.ready_before} -> {each.ready_after}",
            "-" if each.budget is None else each.budget,
            _state(each),
        )
        for each in workloads[:most]
    ]
    yield from _table(("NAMESPACE", "WORKLOAD", "READY", "BUDGET", "RESULT"), rows) if rows else ()
    if len(workloads) > most:
        yield f"and {_count(len(workloads) - most, 'more workload')}: see -o wide"
    yield from (printable(each.reason) for each in workloads[:most] if each.reason)
    yield from (
        printable(f"{each.namespace}/{each.name} moves from {each.node} to {each.to}")
        for each in scenario.pods
        if each.to and most == _ALL
    )
    yield from (f"{click.style('Cure:', fg='green')} {printable(cure)}" for cure in scenario.cures)


def forecast(report: Forecast, wide: bool) -> Iterator[str]:
    failing = [each for each in report.scenarios if not each.ok]
    shown = report.scenarios if wide or len(report.scenarios) <= 5 else failing[:20]
    for position, scenario in enumerate(shown):
        yield from [""] * bool(position)
        yield from _scenario(report.action, scenario, _ALL if wide else 20)
    if len(report.scenarios) > 1:
        rest = " See -o wide for all." * (len(shown) < len(report.scenarios))
        yield (
            "\n" * bool(shown)
            + f"{len(report.scenarios) - len(failing)} of {len(report.scenarios)} scenarios are ok.{rest}"
        )
    yield from map(printable, report.not_judged)


def repair(report: Repair, wide: bool) -> Iterator[str]:
    if report.moves:
        rows = (
            (each.pod.namespace, each.pod.name, each.origin, each.to, some(each.mends, _ALL if wide else 1))
            for each in report.moves
        )
        yield from _table(("NAMESPACE", "POD", "FROM", "TO", "MENDS"), rows)
    for each in report.unmendable[: _ALL if wide else 20]:
        yield printable(f"Cannot mend {each.pod}: {each.reason}")
    if len(report.unmendable) > 20 and not wide:
        yield f"and {len(report.unmendable) - 20} more: see -o wide"
    if report.stopped:
        yield printable(f"Stopped: {report.stopped}")
    elif not report.moves:
        yield "Nothing to do."
    elif not report.applied:
        yield (
            f"Nothing was changed. --apply makes {'this move' if len(report.moves) == 1 else 'these moves'}."
        )
