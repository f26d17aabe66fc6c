"""How an operation tells a person what it does."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NamedTuple


class Voice(NamedTuple):
    say: Callable[[str], None]
    warn: Callable[[str], None]
    progress: Callable[[str], AbstractContextManager[Callable[[str], None]]]
