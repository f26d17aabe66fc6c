"""One line per record, as text or JSON. What users wrote can never start a line or steer a terminal."""

import json
import logging
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime

_MAX_BACKLOG = 50_000  # Lines kept while nobody reads standard error.


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def fields(**values: object) -> dict[str, object]:
    """For `extra=`: values that a JSON line has as keys of its own."""
    return {"fields": values}


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        when = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        values = dict(getattr(record, "fields", {}))
        if record.exc_info:
            values["exception"] = self.formatException(record.exc_info)
        if self._as_json:
            return json.dumps(
                {"time": when, "level": record.levelname, "message": record.getMessage(), **values}
            )
        pairs = "".join(f" {key}={value}" for key, value in values.items())
        return printable(f"{when} {record.levelname} {record.getMessage()}{pairs}")


class _Batches(logging.Handler):
    """A thread does the writing, so logging under the scheduling lock is not I/O. It wakes once a batch."""

    def __init__(self) -> None:
        super().__init__()
        self._records: deque[logging.LogRecord] = deque(maxlen=_MAX_BACKLOG)
        self._pending = threading.Event()
        self._writing = threading.Lock()
        threading.Thread(target=self._run, name="log", daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        self._records.append(record)
        if not self._pending.is_set():
            self._pending.set()

    def _run(self) -> None:
        while self._pending.wait():
            self._pending.clear()
            self.flush()
            time.sleep(0.05)

    def flush(self) -> None:
        """`logging` calls this at exit too."""
        with self._writing, suppress(OSError):
            batch = [self._records.popleft() for _ in range(len(self._records))]
            sys.stderr.write("".join(f"{self.format(record)}\n" for record in batch))
            sys.stderr.flush()


def configure(log_format: str, level: str) -> None:
    handler = _Batches()
    handler.setFormatter(_Formatter(log_format == "json"))
    logging.basicConfig(level=level.upper(), handlers=[handler], force=True)
    logging.captureWarnings(True)
    for noisy in ("urllib3", "werkzeug"):
        logging.getLogger(noisy).setLevel(logging.ERROR)
