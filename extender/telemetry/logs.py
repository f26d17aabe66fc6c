"""One line per record, as text or JSON. What users wrote can never start a line or steer a terminal."""

import atexit
import json
import logging
import sys
from datetime import UTC, datetime
from logging.handlers import QueueHandler, QueueListener
from queue import SimpleQueue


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


class _Enqueue(QueueHandler):
    def prepare(self, record: logging.LogRecord) -> logging.LogRecord:
        return record


def configure(log_format: str, level: str) -> None:
    """A thread does the writing, so logging under the scheduling lock is not I/O."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter(log_format == "json"))
    queue: SimpleQueue[logging.LogRecord] = SimpleQueue()
    listener = QueueListener(queue, handler)
    listener.start()
    atexit.register(listener.stop)
    logging.basicConfig(level=level.upper(), handlers=[_Enqueue(queue)], force=True)
    logging.captureWarnings(True)
    for noisy in ("urllib3", "werkzeug"):
        logging.getLogger(noisy).setLevel(logging.ERROR)
