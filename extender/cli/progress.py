"""A line on the terminal that says what a command is doing, and for how long."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from extender.telemetry.logs import printable

_CLEAR = "\r\x1b[K"


def say(text: str) -> None:
    """A line on standard error, in place of the progress line."""
    click.echo(_CLEAR * sys.stderr.isatty() + printable(text), err=True)


def warn(message: str) -> None:
    say(f"warning: {message}")


@contextmanager
def progress(text: str) -> Iterator[Callable[[str], None]]:
    """Gives a function that changes the text. Nothing is shown unless standard error is a terminal."""
    texts, ended, started = [text], threading.Event(), time.monotonic()

    def show() -> None:
        seconds = int(time.monotonic() - started)
        click.echo(f"{_CLEAR}{printable(texts[0])}...{f' {seconds} s' * (seconds > 1)}", err=True, nl=False)

    def keep_showing() -> None:
        while not ended.wait(0.25):
            show()
        click.echo(_CLEAR, err=True, nl=False)

    thread = threading.Thread(target=keep_showing, daemon=True)
    if on_terminal := sys.stderr.isatty():
        show()
        thread.start()
    try:
        yield lambda changed: texts.__setitem__(0, changed)
    finally:
        ended.set()
        if on_terminal:
            thread.join()
