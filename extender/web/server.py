"""gunicorn's threaded worker, run in this process and with no arbiter.

A second worker would be a second cache that knows nothing of the first one's reservations. Without an
arbiter no setting, variable or signal can start one, and SIGKILL leaves no orphan that goes on binding.
"""

import logging
import os
import signal
import socket
import threading
from collections.abc import Callable
from typing import Any

from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger
from gunicorn.workers.gthread import ThreadWorker
from werkzeug.serving import make_server

from extender.model.decoding import InputError
from extender.scheduling.binding import MAX_BINDS
from extender.web.tls import Certificates

_SETTINGS = {
    "threads": MAX_BINDS + 64,
    "worker_connections": 2000,
    "keepalive": 120,  # Above Go's 90 s, so the scheduler never writes to a connection that we are closing.
    "graceful_timeout": 25,
}


def listen(host: str, port: int) -> socket.socket:
    try:
        family, _, _, _, address = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        number = getattr(error, "errno", None)
        raise InputError(
            f"cannot listen on {host}:{port}: {os.strerror(number) if number and number > 0 else error}"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve_status(app: Flask, listener: socket.socket) -> None:
    """On threads of its own, so probes are answered while every one of gunicorn's is busy."""
    host, port = listener.getsockname()[:2]
    server = make_server(host, port, app, threaded=True, fd=listener.fileno())
    threading.Thread(target=server.serve_forever, name="status", daemon=True).start()


class _Log(Logger):  # type: ignore[misc]
    def setup(self, cfg: Any) -> None:
        self.error_log.propagate = True
        self.error_log.setLevel(logging.WARNING)


class _Worker(ThreadWorker):  # type: ignore[misc]
    def init_signals(self) -> None:
        super().init_signals()
        signal.signal(signal.SIGINT, self.handle_exit)
        for ignored in (signal.SIGHUP, signal.SIGUSR2, signal.SIGTTIN, signal.SIGTTOU):
            signal.signal(ignored, signal.SIG_IGN)

    def is_parent_alive(self) -> bool:
        return True

    def notify(self) -> None:
        """The heartbeat is for an arbiter."""


class _Application(BaseApplication):  # type: ignore[misc]
    def __init__(self, app: Callable[..., Any], settings: dict[str, object]) -> None:
        self._app, self._settings = app, settings
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._settings.items():
            self.cfg.set(name, value)

    def load(self) -> Callable[..., Any]:
        return self._app


def serve(app: Callable[..., Any], listener: socket.socket, certificates: Certificates | None) -> None:
    """Returns after SIGTERM or SIGINT, once the requests in flight are answered."""
    settings: dict[str, object] = dict(_SETTINGS)
    if os.access("/dev/shm", os.W_OK):  # The worker makes one empty file, also under a read-only root.
        settings["worker_tmp_dir"] = "/dev/shm"
    if certificates is not None:
        settings |= {
            "certfile": certificates.cert,
            "keyfile": certificates.key,
            "ssl_context": lambda _config, _default: certificates.context(),
        }
    application = _Application(app, settings)
    _Worker(
        0, os.getppid(), [listener], application, 0, application.cfg, _Log(application.cfg)
    ).init_process()
