"""gunicorn's threaded worker, run in this process and with no arbiter.

A second worker would be a second cache that knows nothing of the first one's reservations. Without an
arbiter no setting, variable or signal can start one, and SIGKILL leaves no orphan that goes on binding.
"""

import gc
import os
import resource
import socket
import sys
import threading
from collections.abc import Sequence

from flask import Flask
from gunicorn.app.base import BaseApplication

from extender.model.errors import InputError
from extender.runtime.core import MAX_BINDS
from extender.web.direct import DirectPath
from extender.web.tls import Certificates
from extender.web.worker import Worker

_MAX_CONNECTIONS = 2000
_SIDE_CONNECTIONS = 128
_OTHER_FILES = 500  # For the side ports and the connections to the API server.
_SETTINGS = {
    "threads": MAX_BINDS + 64,
    "keepalive": 120,  # Above Go's 90 s, so the scheduler never writes to a connection that we are closing.
    "graceful_timeout": 25,
}


def listen(host: str, port: int) -> socket.socket:
    try:
        family, _, _, _, address = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        number = getattr(error, "errno", None) or 0
        cause = os.strerror(number) if number > 0 else error
        raise InputError(f"cannot listen on {host}:{port}: {cause}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class _Application(BaseApplication):  # type: ignore[misc]
    def __init__(self, app: Flask, settings: dict[str, object]) -> None:
        self._app = app
        self._settings = settings
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._settings.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        return self._app


def tune_interpreter() -> None:
    # A request gives up the GIL at every socket call, and by default a busy informer then keeps it for 5 ms.
    sys.setswitchinterval(0.0002)
    # The cache makes no cycles, and a full collection would walk all of it.
    gc.collect()
    gc.freeze()
    gc.set_threshold(20_000, 20, 100)


def _most_connections() -> int:
    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if files == resource.RLIM_INFINITY:
        return _MAX_CONNECTIONS
    files_to_spare = max(files - _OTHER_FILES, files // 2)
    return min(_MAX_CONNECTIONS, files_to_spare)


def serve(
    app: Flask,
    direct: DirectPath | None,
    listener: socket.socket,
    certificates: Certificates | None,
    side_ports: Sequence[tuple[Flask, socket.socket]],
    lingers: float = 0,
) -> None:
    """Returns after SIGTERM or SIGINT, once the requests in flight are answered.

    Each side port has threads of its own, so probes are answered while the main port's are all busy.
    """
    settings: dict[str, object] = dict(_SETTINGS)
    if os.access("/dev/shm", os.W_OK):  # A worker makes one empty file, also under a read-only root.
        settings["worker_tmp_dir"] = "/dev/shm"
    small = settings | {
        "threads": _SIDE_CONNECTIONS * 3 // 4,
        "worker_connections": _SIDE_CONNECTIONS,
        "keepalive": 5,
    }
    sides = [Worker(_Application(side, small), port, None, main=False) for side, port in side_ports]
    for side in sides:
        threading.Thread(target=side.init_process, name="side-port", daemon=True).start()
    settings["worker_connections"] = _most_connections()
    if certificates is not None:
        settings |= {
            "certfile": certificates.cert,
            "keyfile": certificates.key,
            "ssl_context": lambda _config, _default: certificates.context(),
        }
    worker = Worker(_Application(app, settings), listener, direct, main=True)
    worker.lingers = lingers
    worker.init_process()
    for serving in (*sides, worker):
        serving.alive = False
        serving.hang_up()  # Or a silent client's thread would keep the process.
