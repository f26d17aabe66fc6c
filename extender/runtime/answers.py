"""Keeps the page's answers for a while, so that open pages take a bounded share of the processor."""

import threading
import time
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import msgspec
from cachetools import LRUCache

_SHORTEST = 1.0
_REST_FOR_WORK = 20  # An answer is kept this many times as long as it took to make.
_MAX_BYTES = 16 * 1024**2


class _Answer(NamedTuple):
    body: bytes
    made_at: float
    expires: float


class Answers:
    def __init__(self) -> None:
        self._kept: LRUCache[Hashable, _Answer] = LRUCache(
            _MAX_BYTES, lambda answer: min(len(answer.body) + 1000, _MAX_BYTES)
        )
        self._turn = threading.Lock()

    def get(self, question: Hashable, make: Callable[[], Any]) -> tuple[bytes, float]:
        """The JSON, and its age in seconds."""
        with self._turn:
            answer = self._kept.get(question)
            if answer is None or answer.expires <= time.monotonic():
                made_at = time.monotonic()
                started = time.thread_time()
                body = msgspec.json.encode(make())
                rest = max(_SHORTEST, _REST_FOR_WORK * (time.thread_time() - started))
                answer = _Answer(body, made_at, made_at + rest)
                self._kept[question] = answer
        return answer.body, time.monotonic() - answer.made_at
