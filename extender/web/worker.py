"""gunicorn's threaded worker, with deadlines and limits so that no idle or slow client keeps others out."""

import errno
import logging
import os
import selectors
import signal
import socket
import ssl
import time
from contextlib import suppress
from enum import IntEnum
from functools import partial
from math import inf
from typing import Any

from gunicorn.glogging import Logger
from gunicorn.workers.gthread import ThreadWorker

from extender.web.direct import DirectPath

log = logging.getLogger(__name__)

HEAD_DEADLINE = 5.0
REQUEST_DEADLINE = 60.0
_PATIENCE_WHEN_FULL = 0.2


class _Phase(IntEnum):
    """In the order in which connections are dropped to make room."""

    HEAD = 0
    BODY = 1
    ANSWER = 2


class _Log(Logger):  # type: ignore[misc]
    def setup(self, cfg: Any) -> None:
        self.error_log.propagate = True
        self.error_log.setLevel(logging.WARNING)


class Worker(ThreadWorker):  # type: ignore[misc]
    def __init__(
        self, application: Any, listener: socket.socket, direct: DirectPath | None, *, main: bool
    ) -> None:
        super().__init__(0, os.getppid(), [listener], application, 0, application.cfg, _Log(application.cfg))
        self.lingers = 0.0  # Seconds for which it goes on after SIGTERM, and ends each connection it answers.
        self._stops_at = inf
        self._direct = direct
        self._main = main
        self._busy: dict[Any, tuple[_Phase, float]] = {}
        self._swept_at = 0.0

    def accept(self, listener: socket.socket) -> None:
        try:
            super().accept(listener)
        except OSError as error:
            if error.errno not in (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM):
                raise
            if not self._close_idle():
                time.sleep(0.05)

    def enqueue_req(self, conn: Any) -> None:
        """A new connection gets no thread until it has sent something."""
        if conn.initialized or conn.data_ready:
            super().enqueue_req(conn)
            return
        conn.timeout = time.monotonic() + HEAD_DEADLINE
        self.pending_conns.append(conn)
        self.poller.register(conn.sock, selectors.EVENT_READ, partial(self.on_pending_socket_readable, conn))

    def _close_idle(self) -> bool:
        if self.pending_conns:
            oldest = self.pending_conns[0]
            came_at = oldest.timeout - HEAD_DEADLINE
            # One that has only just come must get the chance to send its request.
            if came_at < time.monotonic() - _PATIENCE_WHEN_FULL:
                oldest.timeout = 0
                self.murder_pending()
                return True
        if self.keepalived_conns:
            self.keepalived_conns[0].timeout = 0
            self.murder_keepalived()
            return True
        return False

    def _enter(self, conn: Any, phase: _Phase) -> bool:
        self._busy[conn] = phase, time.monotonic()
        return bool(self.alive) and self._stops_at == inf

    def _serve(self, conn: Any) -> object:
        """Whether to keep the connection. What the direct path does not take goes gunicorn's way."""
        if self._direct is None:
            return super().handle(conn)
        unreader = conn.parser.unreader
        marks = [partial(self._enter, conn, phase) for phase in _Phase]
        rest = self._direct.serve(conn.sock, unreader.take_buffered(), marks)
        if rest is None:
            return False
        if not rest:
            return True
        unreader.unread(rest)
        return super().handle(conn)

    def handle(self, conn: Any) -> object:
        self._enter(conn, _Phase.HEAD)
        try:
            conn.init()
            keep = self._serve(conn)
        except OSError as error:
            if isinstance(error, ssl.SSLError) and not isinstance(error, ssl.SSLEOFError):
                log.warning("Refused a TLS connection from %s: %s", conn.client[0], error.reason)
            keep = False
        if not keep:  # Here, because it waits for the peer, which on the main thread would stall everyone.
            self._enter(conn, _Phase.HEAD)
            with suppress(OSError):
                conn.close(graceful=True)
        del self._busy[conn]
        return keep

    def handle_request(self, req: Any, conn: Any) -> object:
        sends_body = any(name in ("CONTENT-LENGTH", "TRANSFER-ENCODING") for name, _ in req.headers)
        self._enter(conn, _Phase.BODY if sends_body else _Phase.ANSWER)
        if self._stops_at < inf:
            req.force_close()
        return super().handle_request(req, conn)

    def finish_request(self, conn: Any, fs: Any) -> None:
        if conn.sock.fileno() < 0:
            self.nr_conns -= 1
        else:
            super().finish_request(conn, fs)

    def _is_full(self) -> bool:
        return bool(self.nr_conns - len(self.pending_conns) - len(self.keepalived_conns) >= self.cfg.threads)

    def wait_for_and_dispatch_events(self, timeout: float) -> None:
        crowded = self._is_full() or self.nr_conns >= self.worker_connections
        super().wait_for_and_dispatch_events(min(timeout, 0.02) if crowded else timeout)

    def notify(self) -> None:
        """The main loop's tick. With no arbiter to tell, it frees what silent clients hold."""
        now = time.monotonic()
        if now > self._stops_at:
            self.alive = False
        while self.nr_conns >= self.worker_connections and self._close_idle():
            pass
        if now - self._swept_at < (0.04 if self._is_full() else 0.5):
            return
        self._swept_at = now
        busy = sorted(self._busy.copy().items(), key=lambda entry: entry[1])
        for conn, (phase, since) in busy:
            if now - since > (HEAD_DEADLINE if phase is _Phase.HEAD else REQUEST_DEADLINE):
                _hang_up(conn)
        if self._is_full():
            slow = [
                conn
                for conn, (phase, since) in busy
                if phase < _Phase.ANSWER and now - since > _PATIENCE_WHEN_FULL
            ]
            for conn in slow[: self.cfg.threads // 2]:
                _hang_up(conn)

    def hang_up(self) -> None:
        for conn in self._busy.copy():
            _hang_up(conn)

    def init_signals(self) -> None:
        if not self._main:
            return
        super().init_signals()
        signal.signal(signal.SIGINT, self.handle_exit)
        for ignored in (signal.SIGHUP, signal.SIGUSR2, signal.SIGTTIN, signal.SIGTTOU):
            signal.signal(ignored, signal.SIG_IGN)

    def handle_exit(self, number: int, frame: object) -> None:
        if self.lingers and number == signal.SIGTERM:
            self._stops_at = min(self._stops_at, time.monotonic() + self.lingers)
        else:
            super().handle_exit(number, frame)

    def is_parent_alive(self) -> bool:
        return True


def _hang_up(conn: Any) -> None:
    with suppress(OSError):
        socket.socket.shutdown(conn.sock, socket.SHUT_RDWR)  # Beneath TLS.
