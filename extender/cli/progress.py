"""A line on the terminal that says what a command is doing, and for how long."""

import shutil
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from extender.model.words import printable
from extender.operations.voice import Voice

_CLEAR = "\r\x1b[K"


def say(text: str) -> None:
    """A line on standard error, in place of the progress line."""
    start = _CLEAR if sys.stderr.isatty() else ""
    click.echo(start + printable(text), err=True)


def warn(message: str) -> None:
    say(f"warning: {message}")


@contextmanager
def progress(text: str) -> Iterator[Callable[[str], None]]:
    """Gives a function that changes the text. Nothing is shown unless standard error is a terminal."""
    ended = threading.Event()
    started = time.monotonic()

    def change(new: str) -> None:
        nonlocal text
        text = new

    def show() -> None:
        seconds = int(time.monotonic() - started)
        ending = f"... {seconds} s" if seconds > 1 else "..."
        room = shutil.get_terminal_size().columns - len(ending) - 1  # A line that wraps cannot be cleared.
        click.echo(f"{_CLEAR}{printable(text)[:room]}{ending}", err=True, nl=False)

    def keep_showing() -> None:
        while not ended.wait(0.25):
            show()
        click.echo(_CLEAR, err=True, nl=False)

    thread = threading.Thread(target=keep_showing, daemon=True)
    if on_terminal := sys.stderr.isatty():
        show()
        thread.start()
    try:
        yield change
    finally:
        ended.set()
        if on_terminal:
            thread.join()


TERMINAL = Voice(say, warn, progress)


def hear_interrupts() -> None:
    """Each of these then raises KeyboardInterrupt. A shell starts background jobs deaf to the first."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
