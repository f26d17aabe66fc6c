"""A real scheduler's calls have the one shape that is answered straight off the connection."""

import re
import socket
import threading
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from types import SimpleNamespace

from tests.harness.build import loners, nodes


class Tap(ThreadingTCPServer):
    """Passes bytes on unchanged, and keeps them."""

    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), BaseRequestHandler)
        self.port, self.calls, self.replies = port, [], []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def finish_request(self, caller, _):
        def copy(source, sink, kept):
            with suppress(OSError):
                while data := source.recv(65536):
                    kept.append(data)
                    sink.sendall(data)
                sink.shutdown(socket.SHUT_WR)

        with socket.create_connection(("127.0.0.1", self.port)) as extender:
            threading.Thread(target=copy, args=(extender, caller, self.replies), daemon=True).start()
            copy(caller, extender, self.calls)


def test_a_real_schedulers_calls_take_the_direct_path(stage, plane, client):
    client.create(*nodes(30), *loners(20))
    extender = stage.start(scheduler=False)
    with Tap(extender.port) as tap:
        plane.scheduler(SimpleNamespace(url=f"http://127.0.0.1:{tap.server_address[1]}"))
        client.wait_placed(20)
        tap.shutdown()
    assert set(re.findall(rb"POST /(\w+)", b"".join(tap.calls))) == {b"filter", b"prioritize", b"bind"}
    # Only gunicorn's replies have a Date. It takes over a request whose body is late.
    replies = b"".join(tap.replies)
    assert "Date" in extender.get("/healthz").headers
    assert replies.count(b"\r\nDate: ") < replies.count(b"HTTP/1.1 200") / 10
