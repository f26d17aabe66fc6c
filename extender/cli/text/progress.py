"""A line on the terminal that says what a command is doing, and for how long."""

import os
import shutil
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import click

from extender.model.words import printable
from extender.operations.executor import Voice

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
        with suppress(OSError):  # The terminal has hung up.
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


def _say_while_moving(text: str) -> None:
    """A reader that has gone ends the run as Ctrl-C does, and must not end its clean-up."""
    try:
        say(text)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
        if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
            raise KeyboardInterrupt from None


TERMINAL = Voice(_say_while_moving, lambda message: _say_while_moving(f"warning: {message}"), progress)


def hear_interrupts() -> None:
    """Each of these then raises KeyboardInterrupt. A shell starts background jobs deaf to the first."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # As it is under nohup.
        signal.signal(signal.SIGHUP, signal.default_int_handler)


def ignore_interrupts() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
