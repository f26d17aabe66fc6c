"""A Binding is taken for refused only when that is certain, whatever comes back."""

import json
import socketserver
import threading

import pytest

from extender.kube.transport import Transport
from extender.model.errors import ApiError
from tests.harness.processes import free_port

CREATED = b"HTTP/1.1 201 Created\r\nContent-Length: 2\r\n\r\n{}"
HANG_UP, SILENCE = object(), object()


class Replies(socketserver.StreamRequestHandler):
    def handle(self):
        self.server.connections += 1
        while self.rfile.readline():
            head = b"".join(iter(self.rfile.readline, b"\r\n")).decode()
            headers = dict(line.split(": ", 1) for line in head.splitlines())
            self.server.requests.append((headers, self.rfile.read(int(headers["Content-Length"]))))
            for part in self.server.replies.pop(0):
                if part is HANG_UP:
                    return
                if part is not SILENCE:
                    self.wfile.write(part)


@pytest.fixture
def server():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Replies) as server:
        server.daemon_threads, server.connections, server.requests = True, 0, []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def connect(write):
    def connect(port, **user):
        config = {
            "current-context": "c",
            "clusters": [{"name": "c", "cluster": {"server": f"http://127.0.0.1:{port}"}}],
            "users": [{"name": "c", "user": {"token": "t"} | user}],
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}],
        }
        return Transport(str(write(json.dumps(config), "config")), None)

    return connect


def outcome(transport, timeout=30):
    try:
        transport.post("/binding", {"a": "é"}, timeout)
    except ApiError as error:
        return error.status, error.certainly_not_applied
    return "bound"


@pytest.mark.parametrize(
    ("reply", "expected", "connections"),
    [
        ([CREATED], "bound", 1),
        ([bytes([byte]) for byte in CREATED], "bound", 1),
        ([b"HTTP/1.1 100 Continue\r\n\r\n", CREATED], "bound", 1),
        ([b"HTTP/1.1 201 Created\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n"], "bound", 1),
        ([CREATED.replace(b"Content", b"Connection: close\r\nContent"), HANG_UP], "bound", 2),
        ([CREATED.replace(b"201", b"409")], (409, True), 1),
        ([CREATED.replace(b"201", b"504")], (504, False), 1),
        ([CREATED[:-1], HANG_UP], (0, False), 2),
        ([b"nonsense\r\n"], (0, False), 2),
        ([HANG_UP], (0, False), 2),
        ([SILENCE], (0, False), 2),
    ],
)
def test_each_answer_and_the_request_after_it(server, connect, reply, expected, connections):
    server.replies = [reply, [CREATED]]
    transport = connect(server.server_address[1], **{"as": "person"})
    assert outcome(transport, 0.3 if reply == [SILENCE] else 30) == expected
    assert (outcome(transport), server.connections) == ("bound", connections)
    headers, body = server.requests[-1]
    assert (headers["Authorization"], headers["Impersonate-User"]) == ("Bearer t", "person")
    assert json.loads(body) == {"a": "é"}


def test_a_long_retry_after_is_handed_to_the_caller(server, connect):
    server.replies = [[b"HTTP/1.1 429 Slow\r\nretry-after: 20\r\nContent-Length: 0\r\n\r\n"]]
    with pytest.raises(ApiError, match="Too Many Requests") as raised:
        connect(server.server_address[1]).post("/binding", {}, 30)
    assert raised.value.retry_after == 20


def test_what_cannot_be_sent_was_certainly_not_applied(server, connect):
    assert outcome(connect(free_port())) == (0, True)
    assert outcome(connect(server.server_address[1], token="t\r\nMore: 1")) == (0, True)
    assert server.requests == []
