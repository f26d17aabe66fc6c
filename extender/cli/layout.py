"""The pieces that text for people is made of. Whatever came from the cluster goes through `printable`."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence

import click

from extender.engine.obstacles import Obstacle
from extender.telemetry.logs import printable

ALL = 10**9


def use_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    cells = [list(header), *([printable(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ("   ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
    yield click.style(next(lines), bold=True)
    yield from lines


def detail(label: str, text: str) -> str:
    return printable(f"    {label:<9}{text}")


def hint_lines(hints: Iterable[str]) -> Iterator[str]:
    for hint in hints:
        yield f"{click.style('Hint:', fg='yellow')} {printable(hint)}"


def obstacle_lines(label: str, obstacles: Sequence[Obstacle], most: int) -> Iterator[str]:
    for obstacle in obstacles[:most]:
        yield detail(label, f"{obstacle.nodes} {obstacle.reason}" if obstacle.nodes else obstacle.reason)
        if obstacle.term or obstacle.detail:
            yield detail("", f"  {obstacle.term or obstacle.detail}")
