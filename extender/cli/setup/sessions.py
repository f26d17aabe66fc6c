"""Sets up a command that moves pods."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from extender.cli.setup.loading import empty_cache
from extender.cli.setup.options import ReportOptions
from extender.cli.text.progress import TERMINAL, hear_interrupts, ignore_interrupts, progress
from extender.model.errors import ApiError, InputError
from extender.model.kinds import FOR_MOVERS
from extender.operations import mover, rights
from extender.operations.executor import Executor, Stop
from extender.operations.ledger import Ledger
from extender.operations.watch_cache import WatchCache

INTERRUPTED = 130


@contextmanager
def moving(
    name: str,
    options: ReportOptions,
    also_needs: Iterable[rights.Right] = (),
    grace_period: int | None = None,
) -> Iterator[mover.Session]:
    """What stops it before it has changed anything is an error of its input."""
    hear_interrupts()
    logging.getLogger("extender.kube").setLevel(logging.ERROR)  # The mover itself says when a watch is down.
    api = options.connect()
    watch = WatchCache(api, options.reader, empty_cache(options), FOR_MOVERS)
    try:
        rights.require(api, name, [*also_needs, *rights.to_follow()])
        with progress("Loading the cluster"):
            mover.load(watch)
        yield mover.Session(
            name, Executor(api, TERMINAL, grace_period), watch, Ledger(api), options.simulator
        )
    except (Stop, ApiError) as reason:
        raise InputError(str(reason)) from None


def supervised(work: Callable[[], None], clean_up: Callable[[], None]) -> tuple[int, str]:
    """The exit status, and why the work stopped if it did."""
    try:
        work()
    except (Stop, ApiError, InputError) as reason:
        return 1, str(reason)
    except KeyboardInterrupt:
        return INTERRUPTED, "interrupted"
    finally:
        ignore_interrupts()  # Each step of the clean-up has a deadline.
        clean_up()
    return 0, ""
