"""Prints a report in the form that -o asks for."""

import json
import re
from collections.abc import Callable, Iterable
from typing import TypeVar

import click
import msgspec
import yaml

from extender.cli.text.layout import use_colour, wrapped

T = TypeVar("T")


def as_json(value: object) -> str:
    """Characters that could steer a terminal are escaped, which changes no value."""
    text = msgspec.json.format(msgspec.json.encode(value)).decode()
    return re.sub(
        r"[^\n -~]", lambda found: found[0] if found[0].isprintable() else json.dumps(found[0])[1:-1], text
    )


def show(report: T, output: str | None, table: Callable[[T, bool], Iterable[str]]) -> None:
    if output == "json":
        click.echo(as_json(report))
    elif output == "yaml":
        plain = msgspec.json.decode(msgspec.json.encode(report))
        dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
        click.echo(yaml.dump(plain, Dumper=dumper, sort_keys=False), nl=False)
    else:
        for text in table(report, output == "wide"):  # Each line is shown as soon as it is known.
            click.echo("\n".join(wrapped(text)), color=use_colour())
