"""The pieces that text for people is made of. Whatever came from the cluster goes through `printable`."""

import os
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence

import click

from extender.engine.obstacles import Obstacle
from extender.model.words import printable

ALL = 10**9
_NARROWEST = 40
_NARROWEST_COLUMN = 24


def use_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def terminal_width() -> int:
    """Text that goes to a file or a pipe is not wrapped, unless COLUMNS asks for it."""
    if sys.stdout.isatty() or os.environ.get("COLUMNS"):
        return max(_NARROWEST, shutil.get_terminal_size().columns)
    return ALL


class Unbroken(str):
    """A line that must stay one line, such as a command to paste."""


def _as_records(header: Sequence[str], rows: list[list[str]]) -> Iterator[str]:
    """For a terminal that is too narrow for the table. Nothing is cut off."""
    for row in rows:
        yield " ".join(row[:2])
        facts = (
            f"{title.lower()} {cell}" for title, cell in zip(header[2:], row[2:], strict=True) if cell != "-"
        )
        yield f"    {'; '.join(facts)}"


def table(header: Sequence[str], rows: Iterable[Iterable[object]]) -> Iterator[str]:
    """The last column may run over several lines."""
    body = [[printable(str(cell)) for cell in row] for row in rows]
    *widths, last = (max(map(len, column)) for column in zip(header, *body, strict=True))
    gap = "   " if sum(widths) + 3 * len(widths) + last <= terminal_width() else "  "
    indent = sum(widths) + len(gap) * len(widths)
    room = terminal_width() - indent
    if room < min(last, _NARROWEST_COLUMN):
        yield from _as_records(header, body)
        return
    for position, (*cells, final) in enumerate([header, *body]):
        first, *others = textwrap.wrap(final, room, break_on_hyphens=False) or [""]
        line = gap.join([*map(str.ljust, cells, widths), first]).rstrip()
        yield Unbroken(line if position else click.style(line, bold=True))
        yield from (Unbroken(" " * indent + other) for other in others)


def wrapped(text: str) -> Iterator[str]:
    width = terminal_width()
    for line in text.split("\n"):
        if isinstance(text, Unbroken) or len(click.unstyle(line)) <= width:
            yield line
        else:
            indent = " " * (len(line) - len(line.lstrip()) + 3)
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
