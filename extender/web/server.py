"""gunicorn's threaded worker, run in this process and with no arbiter.

A second worker would be a second cache that knows nothing of the first one's reservations. Without an
arbiter no setting, variable or signal can start one, and SIGKILL leaves no orphan that goes on binding.
"""

import logging
import os
import signal
import socket
import ssl
import threading
import time
from contextlib import suppress
from typing import Any

from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger
from gunicorn.workers.gthread import ThreadWorker
from werkzeug.serving import make_server

from extender.model.decoding import InputError
from extender.scheduling.binding import MAX_BINDS
from extender.web.express import Express
from extender.web.tls import Certificates

log = logging.getLogger(__name__)

REQUEST_DEADLINE = 60.0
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
    def __init__(self, application: "_Application", listener: socket.socket, express: Express) -> None:
        super().__init__(0, os.getppid(), [listener], application, 0, application.cfg, _Log(application.cfg))
        self._express = express
        self._busy_since: dict[Any, float] = {}
        self._swept_at = 0.0

    def handle(self, conn: Any) -> object:
        def carry_on() -> bool:
            self._busy_since[conn] = time.monotonic()
            return bool(self.alive)

        carry_on()
        try:
            conn.init()
            unreader = conn.parser.unreader
            rest = self._express.serve(conn.sock, unreader.take_buffered(), carry_on)
            if rest:
                unreader.unread(rest)
            keep = super().handle(conn) if rest else rest is not None
        except OSError as error:
            if isinstance(error, ssl.SSLError) and not isinstance(error, ssl.SSLEOFError):
                log.warning("Refused a TLS connection from %s: %s", conn.client[0], error.reason)
            keep = False
        finally:
            del self._busy_since[conn]
        if not keep:  # Here, because it waits for the peer, which on the main thread would stall everyone.
            with suppress(OSError):
                conn.close(graceful=True)
        return keep

    def finish_request(self, conn: Any, fs: Any) -> None:
        if conn.sock.fileno() < 0:
            self.nr_conns -= 1
        else:
            super().finish_request(conn, fs)

    def notify(self) -> None:
        """The main loop's tick. With no arbiter to tell, it frees the threads that silent clients hold."""
        now = time.monotonic()
        if now - self._swept_at > 1:
            self._swept_at = now
            self.hang_up(busy_before=now - REQUEST_DEADLINE)

    def hang_up(self, busy_before: float) -> None:
        for conn, since in self._busy_since.copy().items():
            if since < busy_before:
                with suppress(OSError):
                    socket.socket.shutdown(conn.sock, socket.SHUT_RDWR)  # Beneath TLS.

    def init_signals(self) -> None:
        super().init_signals()
        signal.signal(signal.SIGINT, self.handle_exit)
        for ignored in (signal.SIGHUP, signal.SIGUSR2, signal.SIGTTIN, signal.SIGTTOU):
            signal.signal(ignored, signal.SIG_IGN)

    def is_parent_alive(self) -> bool:
        return True


class _Application(BaseApplication):  # type: ignore[misc]
    def __init__(self, app: Flask, settings: dict[str, object]) -> None:
        self._app, self._settings = app, settings
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._settings.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        return self._app


def serve(app: Flask, express: Express, listener: socket.socket, certificates: Certificates | None) -> None:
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
    worker = _Worker(_Application(app, settings), listener, express)
    worker.init_process()
    worker.hang_up(busy_before=time.monotonic())  # Or a silent client's thread would keep the process.
