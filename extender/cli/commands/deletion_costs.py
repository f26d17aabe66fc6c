"""The remove-deletion-costs command."""

import click

from extender.cli.setup.options import ReportOptions
from extender.model.words import counted
from extender.operations.deletion_costs import remove_deletion_costs


def run(options: ReportOptions) -> int:
    removed = remove_deletion_costs(options.connect(), options.reader)
    click.echo(f"Removed our deletion cost from {counted(removed, 'pod')}.")
    return 0
