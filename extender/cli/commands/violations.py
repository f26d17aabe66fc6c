"""The violations command. It only reads."""

import click

from extender.cli.setup.loading import load
from extender.cli.setup.options import ReportOptions
from extender.cli.text import tables
from extender.cli.text.output import show
from extender.cli.text.progress import progress
from extender.model.words import printable
from extender.reports.pods.violations import audit
from extender.reports.subjects import require_namespace


def run(options: ReportOptions, preferred: bool) -> int:
    namespace = options.chosen_namespace()
    cache = load(options)
    if namespace:
        require_namespace(cache, options.namespace)
    with progress("Checking the running pods"):
        report = audit(cache, namespace=namespace, preferred=options.for_simulator() if preferred else None)
    pods = [*(violation.pod for violation in report.violations if violation.enforced), *report.released]
    if options.output == "name":
        for name in dict.fromkeys(f"pod/{pod.name}" if namespace else str(pod) for pod in pods):
            click.echo(printable(name))
    else:
        show(report, options.output, lambda found, wide: tables.violations(found, namespace, wide))
    return int(bool(pods))
