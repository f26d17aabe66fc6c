"""The pieces that text for people is made of. Whatever came from the cluster goes through `printable`."""

import os
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence

import click

from extender.engine.obstacles import Obstacle
from extender.telemetry.logs import printable

ALL = 10**9
_NARROWEST = 40
_NARROWEST_COLUMN = 9


def use_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def terminal_width() -> int:
    """Text that goes to a file or a pipe is not wrapped, unless COLUMNS asks for it."""
    if sys.stdout.isatty() or os.environ.get("COLUMNS"):
        return max(_NARROWEST, shutil.get_terminal_size().columns)
    return ALL


class Unbroken(str):
    """A line that must stay one line, such as a command to paste."""


def _shortened(text: str, width: int) -> str:
    """Names differ at both of their ends."""
    if len(text) <= width:
        return text
    tail = (width - 1) // 2
    return f"{text[: width - 1 - tail]}…{text[-tail:]}"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    cells = [list(header), *([printable(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    gap = "   " if sum(widths) + 3 * (len(widths) - 1) <= terminal_width() else "  "
    room = terminal_width() - len(gap) * (len(widths) - 1)
    while sum(widths) > room and max(widths) > _NARROWEST_COLUMN:
        widths[widths.index(max(widths))] -= 1
    for position, row in enumerate(cells):
        padded = (_shortened(cell, width).ljust(width) for cell, width in zip(row, widths, strict=True))
        line = gap.join(padded).rstrip()
        yield Unbroken(line if position else click.style(line, bold=True))


def wrapped(text: str) -> Iterator[str]:
    width = terminal_width()
    for line in text.split("\n"):
        if isinstance(text, Unbroken) or len(click.unstyle(line)) <= width:
            yield line
        else:
            indent = " " * (len(line) - len(line.lstrip()) + 2)
            yield from textwrap.wrap(line, width, subsequent_indent=indent, break_on_hyphens=False)


def command_lines(commands: Iterable[str], indent: int = 4) -> Iterator[str]:
    for command in commands:
        yield Unbroken(printable(" " * indent + command))


def labelled(label: str, colour: str, texts: Iterable[str]) -> Iterator[str]:
    for text in texts:
        yield f"{click.style(label, fg=colour)} {printable(text)}"


def detail(label: str, text: str) -> str:
    return printable(f"    {label:<9}{text}")


def hint_lines(hints: Iterable[str]) -> Iterator[str]:
    return labelled("Hint:", "yellow", hints)


def obstacle_lines(label: str, obstacles: Sequence[Obstacle], most: int) -> Iterator[str]:
    for obstacle in obstacles[:most]:
        yield detail(label, f"{obstacle.nodes} {obstacle.reason}" if obstacle.nodes else obstacle.reason)
        if obstacle.term or obstacle.detail:
            yield detail("", f"  {obstacle.term or obstacle.detail}")
