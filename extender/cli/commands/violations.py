"""The violations command. It only reads."""

from functools import partial

import click

from extender.cli.setup.loading import load
from extender.cli.setup.options import ReportOptions
from extender.cli.text import tables
from extender.cli.text.output import show
from extender.cli.text.progress import progress
from extender.model.words import printable
from extender.planning.repair import is_improvable
from extender.reports.pods.violations import audit
from extender.reports.subjects import require_namespace


def run(options: ReportOptions, all_namespaces: bool, preferred: bool) -> int:
    namespace = None if all_namespaces else options.default_namespace()
    cache = load(options)
    if namespace:
        require_namespace(cache, options.namespace)
    with progress("Checking the running pods"):
        improvable = partial(is_improvable, options.simulator(cache)) if preferred else None
        report = audit(cache, namespace=namespace, preferred=preferred, improvable=improvable)
    pods = [*(violation.pod for violation in report.violations if violation.enforced), *report.released]
    if options.output == "name":
        names = (f"{pod.namespace if all_namespaces else 'pod'}/{pod.name}" for pod in pods)
        for name in dict.fromkeys(names):
            click.echo(printable(name))
    else:
        show(report, options.output, lambda found, wide: tables.violations(found, namespace, wide))
    return int(bool(pods))
