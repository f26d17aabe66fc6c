"""The violations, simulate and what-if commands. They only read."""

from collections.abc import Sequence

import click

from extender.cli import findings, tables
from extender.cli.loading import load
from extender.cli.options import ReportOptions
from extender.cli.output import as_json, show
from extender.cli.progress import progress, warn
from extender.inputs.files import Item, read_items
from extender.inputs.manifests import Manifests, read_manifests
from extender.model.decoding import InputError
from extender.model.kinds import ADMISSION, CONTROLLERS, WORKLOAD_KINDS
from extender.model.selectors import Selector
from extender.reports.repair import improvable
from extender.reports.simulate import simulate
from extender.reports.violations import audit
from extender.reports.what_if import Action, scenarios_of, what_if
from extender.telemetry.logs import printable

DISRUPTION = ("poddisruptionbudgets", *CONTROLLERS)


def read_workloads(options: ReportOptions) -> tuple[list[Item], Manifests]:
    if "-" in options.filename and "-" in options.snapshot:
        raise InputError("standard input can be the snapshot or the manifests, not both")
    items = list(read_items(options.filename, warn))
    manifests = read_manifests(items, options.default_namespace(), options.reader)
    if not (manifests.workloads or manifests.not_judged):
        raise InputError(
            f"{', '.join(options.filename)}: none of these kinds found: {', '.join(WORKLOAD_KINDS)}, Rollout"
        )
    return items, manifests


def violations_command(options: ReportOptions, all_namespaces: bool, preferred: bool) -> int:
    namespace, cache = None if all_namespaces else options.default_namespace(), load(options)
    with progress("Checking the running pods"):
        better = improvable(cache, options.scoring) if preferred else None
        report = audit(cache, namespace=namespace, preferred=preferred, improvable=better)
    if options.output == "name":
        for pod in dict.fromkeys(
            (each.pod.namespace, each.pod.name) for each in report.violations if each.enforced
        ):
            click.echo(printable(f"{pod[0] if all_namespaces else 'pod'}/{pod[1]}"))
    else:
        show(report, options.output, lambda found, wide: tables.violations(found, namespace, wide))
    return int(any(each.enforced for each in report.violations))


def simulate_command(options: ReportOptions, fail_on_hints: bool) -> int:
    items, manifests = read_workloads(options)
    also = (*ADMISSION, "horizontalpodautoscalers", "deployments", "statefulsets")
    cache = load(options, also, items, [each.pod() for each in manifests.workloads])
    with progress("Placing the replicas"):
        report = simulate(cache, manifests, options.scoring)
    if options.output == "sarif":
        click.echo(as_json(findings.sarif(findings.findings(report, fail_on_hints))))
    elif options.output == "github":
        for finding in findings.findings(report, fail_on_hints):
            click.echo(findings.github(finding))
    else:
        show(report, options.output, tables.simulation)
    return int(any(not each.ok or (fail_on_hints and each.hints) for each in report.workloads))


def what_if_command(
    options: ReportOptions, action: Action, nodes: Sequence[str], selector: Selector | None, each: str | None
) -> int:
    cache = load(options, DISRUPTION)
    scenarios = scenarios_of(cache, [name.removeprefix("node/") for name in nodes], selector, each)
    with progress("Playing the scenarios") as say:
        report = what_if(
            cache,
            action,
            scenarios,
            options.scoring,
            lambda done, total: say(f"Played {done:,} of {total:,} scenarios"),
        )
    show(report, options.output, tables.forecast)
    return int(not all(scenario.ok for scenario in report.scenarios))
