"""The violations, simulate, what-if and resilience commands. They only read."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import click

from extender.cli import findings, forecast_tables, tables
from extender.cli.loading import load
from extender.cli.options import ReportOptions
from extender.cli.output import as_json, show
from extender.cli.progress import progress, warn
from extender.inputs import snapshot
from extender.inputs.files import Item, read_items
from extender.inputs.manifests import Manifests, read_manifests
from extender.model.errors import InputError
from extender.model.kinds import FOR_FORECASTS, WORKLOAD_KINDS
from extender.model.objects import Pod
from extender.model.selectors import Selector
from extender.planning.repair import is_improvable
from extender.readers.templates import plain_pod
from extender.reports.resilience import Survey
from extender.reports.simulate import simulate
from extender.reports.violations import audit
from extender.reports.what_if import key_of, mark_unknown, scenarios_of, what_if
from extender.simulator.question import Question
from extender.simulator.simulator import retrying_pending_pods
from extender.telemetry.logs import printable


def _read_manifests(options: ReportOptions) -> tuple[list[Item], Manifests]:
    if "-" in options.filename and "-" in options.snapshot:
        raise InputError("standard input can be the snapshot or the manifests, not both")
    items = list(read_items(options.filename, warn))
    return items, read_manifests(items, options.default_namespace(), options.reader) if items else Manifests()


def read_workloads(options: ReportOptions) -> tuple[list[Item], Manifests]:
    items, manifests = _read_manifests(options)
    if not (manifests.workloads or manifests.not_judged):
        raise InputError(
            f"{', '.join(options.filename)}: none of these kinds found: {', '.join(WORKLOAD_KINDS)}, Rollout"
        )
    return items, manifests


def choosing(namespace: str | None, selector: Selector | None) -> Callable[[Pod], bool]:
    def selects(pod: Pod) -> bool:
        return namespace in (None, pod.namespace) and (selector is None or selector.matches(pod.labels))

    return selects


def require_match(pods: Iterable[Pod], namespace: str | None, selector: Selector | None) -> None:
    if selector is not None and not any(map(choosing(namespace, selector), pods)):
        where = f" in namespace {namespace}" if namespace else ""
        raise InputError(f"no pod matches the selector {selector}{where}")


def violations_command(options: ReportOptions, all_namespaces: bool, preferred: bool) -> int:
    namespace = None if all_namespaces else options.default_namespace()
    cache = load(options)
    with progress("Checking the running pods"):
        improvable = partial(is_improvable, options.simulator(cache)) if preferred else None
        report = audit(cache, namespace=namespace, preferred=preferred, improvable=improvable)
    if options.output == "name":
        for where, name in dict.fromkeys(
            (each.pod.namespace, each.pod.name) for each in report.violations if each.enforced
        ):
            click.echo(printable(f"{where if all_namespaces else 'pod'}/{name}"))
    else:
        show(report, options.output, lambda found, wide: tables.violations(found, namespace, wide))
    return int(any(each.enforced for each in report.violations))


def _show_findings(found: Iterator[findings.Finding], output: str | None) -> None:
    if output == "sarif":
        click.echo(as_json(findings.sarif(found)))
    else:
        for finding in found:
            click.echo(findings.github(finding))


def simulate_command(options: ReportOptions, fail_on_hints: bool) -> int:
    items, manifests = read_workloads(options)
    cache = load(
        options, FOR_FORECASTS, items, [plain_pod(options.reader, each) for each in manifests.workloads]
    )
    with progress("Placing the replicas"):
        report = simulate(options.simulator(cache), manifests)
    if options.output in ("sarif", "github"):
        _show_findings(findings.of_simulation(report, fail_on_hints), options.output)
    else:
        show(report, options.output, forecast_tables.simulation)
    return int(not report.ok or (fail_on_hints and any(each.hints for each in report.workloads)))


def what_if_command(
    options: ReportOptions, question: Question, selector: Selector | None, each: str | None
) -> int:
    items, manifests = _read_manifests(options)
    if options.filename and not items:
        raise InputError(f"{', '.join(options.filename)}: no objects found")
    cache = load(
        options, FOR_FORECASTS, items, [plain_pod(options.reader, one) for one in manifests.workloads]
    )
    new_nodes = []
    if any(item.kind == "Node" for item in items):
        with retrying_pending_pods(cache, options.for_simulator()):
            new_nodes = snapshot.add_nodes(cache, items)
    question = dataclasses.replace(
        question, manifests=manifests.workloads, new_nodes=new_nodes, key=key_of(selector, each)
    )
    scenarios = scenarios_of(cache, [name.removeprefix("node/") for name in question.nodes], selector, each)
    with progress("Playing the scenarios") as say:
        report = what_if(
            options.simulator(cache),
            question,
            scenarios,
            lambda done, total: say(f"Played {done:,} of {total:,} scenarios"),
        )
    for other in manifests.not_judged:
        mark_unknown(report, f"{other.kind}/{other.name} is not judged: {other.reason}. Leave it out of -f.")
    show(report, options.output, forecast_tables.forecast)
    return int(not all(scenario.ok for scenario in report.scenarios))


def resilience_command(
    options: ReportOptions, all_namespaces: bool, selector: Selector | None, keys: Sequence[str]
) -> int:
    namespace = None if all_namespaces else options.default_namespace()
    cache = load(options, FOR_FORECASTS)
    require_match(cache.pods.values(), namespace, selector)
    with progress("Playing the failures") as say:
        survey = Survey(options.simulator(cache), choosing(namespace, selector), keys)
        report = survey.report(lambda done, total: say(f"Played {done:,} of {total:,} failures"))
    if options.output in ("sarif", "github"):
        _show_findings(findings.of_resilience(report), options.output)
    elif options.output == "name":
        for each in report.workloads:
            if each.verdict in ("down", "unknown"):
                kind, _, name = each.workload.partition("/")
                prefix = f"{each.namespace}/" if all_namespaces else ""
                click.echo(printable(f"{prefix}{kind.lower()}/{name}"))
    else:
        show(report, options.output, lambda found, wide: forecast_tables.resilience(found, namespace, wide))
    return int(not report.ok)
