"""One line per record, as text or JSON. What users wrote can never start a line or steer a terminal."""

import atexit
import json
import logging
import queue
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime
from logging.handlers import QueueHandler, QueueListener

from extender.model.words import printable

_MAX_BACKLOG = 50_000  # Lines kept while nobody reads standard error.


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        when = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        values = dict(getattr(record, "fields", {}))  # From `extra=`. A JSON line has them as its own keys.
        if record.exc_info:
            values["exception"] = self.formatException(record.exc_info)
        if self._as_json:
            return json.dumps(
                {"time": when, "level": record.levelname, "message": record.getMessage(), **values}
            )
        pairs = "".join(f" {key}={value}" for key, value in values.items())
        return printable(f"{when} {record.levelname} {record.getMessage()}{pairs}")


class _Queue(QueueHandler):
    def prepare(self, record: logging.LogRecord) -> logging.LogRecord:
        return record

    def enqueue(self, record: logging.LogRecord) -> None:
        with suppress(queue.Full):
            super().enqueue(record)


class _Writer(QueueListener):
    def dequeue(self, block: bool) -> logging.LogRecord:
        """Waking for every line would cost a bind more than writing it does."""
        while True:
            with suppress(queue.Empty):
                return super().dequeue(False)
            time.sleep(0.05)


def configure(log_format: str, level: str) -> None:
    """A thread formats and writes, so a standard error that nobody reads stops no request."""
    lines: queue.Queue[logging.LogRecord] = queue.Queue(_MAX_BACKLOG)
    stream = logging.StreamHandler(sys.stderr)
    handler = _Queue(lines)
    writer = _Writer(lines, stream)
    stream.setFormatter(_Formatter(log_format == "json"))
    writer.start()
    atexit.register(writer.stop)
    logging.basicConfig(level=level.upper(), handlers=[handler], force=True)
    logging.logThreads = False
    logging.logProcesses = False
    logging.logMultiprocessing = False
    logging.captureWarnings(True)
    for noisy in ("urllib3", "werkzeug"):
        logging.getLogger(noisy).setLevel(logging.ERROR)
