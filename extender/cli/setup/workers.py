"""Plays many scenarios on every core.

Each worker is a fork, so it shares the cache that is loaded already.
"""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

Task = TypeVar("Task")
Answer = TypeVar("Answer")

_WORTH_FORKING = 1.0  # Seconds of work that are left.
_TRIAL = 0.2
_MOST_WORKERS = 8  # Each comes to copy the parts of the cache that it touches.
_CHUNKS_FOR_EACH_WORKER = 16

_work: Callable[[Any], Any]


def _end_with_the_command() -> None:
    """A worker whose command was killed would otherwise wait for work for ever."""
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _adopt(work: Callable[[Any], Any]) -> None:
    global _work  # A fork inherits it, so it need not be pickled.
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=_end_with_the_command, daemon=True).start()


def _do(task: Any) -> Any:
    return _work(task)


def _cores() -> int:
    """Only Linux forks safely with the system's libraries loaded, and only Linux has this call."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 1


def on_every_core(work: Callable[[Task], Answer], tasks: Iterable[Task]) -> Iterator[Answer]:
    """Like `map`. The first tasks are done here, and show whether the rest is worth the forks."""
    pending = list(tasks)
    workers = min(_cores(), _MOST_WORKERS)
    started = time.monotonic()
    done = 0
    while done < len(pending):
        spent = time.monotonic() - started
        left = len(pending) - done
        if workers > 1 and left > 1 and done and spent > _TRIAL and spent / done * left > _WORTH_FORKING:
            break
        yield work(pending[done])
        done += 1
    rest = pending[done:]
    if not rest:
        return
    # Only here, so that a small question does not wait for them.
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _adopt, (work,))
    try:
        yield from pool.map(_do, rest, chunksize=max(1, len(rest) // (workers * _CHUNKS_FOR_EACH_WORKER)))
    finally:
        pool.shutdown(cancel_futures=True)
