"""A loopback proxy in front of the real API server, which breaks on request."""

import http.client
import json
import re
import socket
import ssl
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.harness.processes import free_port


def failure(code, message="injected"):
    return {"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "message": message}


def answer(code, **headers):
    """A fault: the request never reaches the server."""
    return lambda exchange: exchange.reply(code, json.dumps(failure(code)).encode(), headers)


def lose_reply(exchange):
    exchange.forward().read()
    exchange.hang_up()


def lose_request(exchange):
    exchange.hang_up()


def after(gate):
    """A fault: the request waits for an Event."""
    return lambda exchange: (gate.wait(120), exchange.relay())


@dataclass
class Fault:
    pattern: str
    action: object
    times: float
    hits: int = 0


class _Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    silent = False
    upstream = None

    def log_message(self, *_):
        pass

    def _handle(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.writing = threading.Lock()
        action = self.server.note(f"{self.command} {self.path}")
        try:
            action(self) if action else self.relay()
        except (OSError, http.client.HTTPException):
            self.hang_up()

    do_DELETE = do_GET = do_POST = do_PATCH = do_PUT = _handle

    def finish(self):
        if self.upstream:
            self.upstream.close()
        with suppress(OSError):
            super().finish()

    def forward(self):
        self.upstream = self.upstream or self.server.connect()
        self.upstream.request(
            self.command, self.path, self.body or None, {**self.headers, "Accept-Encoding": "identity"}
        )
        return self.upstream.getresponse()

    def reply(self, code, body, headers=()):
        self.send_response(code)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(body),
            **dict(headers),
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def hang_up(self):
        self.close_connection = True
        with suppress(OSError):
            self.connection.shutdown(socket.SHUT_RDWR)

    def send_chunk(self, data):
        with self.writing, suppress(OSError):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def relay(self):
        response = self.forward()
        content_type = response.getheader("Content-Type", "")
        is_json = "json" in content_type
        if "watch=true" not in self.path or response.status != 200:
            return self.reply(response.status, response.read(), {"Content-Type": content_type})
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.send_header("Content-Type", content_type)
        self.end_headers()
        self.server.watches.add(self)
        try:
            while not self.close_connection:
                line = response.readline() if is_json else response.read1()
                if self.server.holds_only in self.headers["User-Agent"]:
                    self.server.flowing.wait()
                if line and "/pods?" in self.path:
                    time.sleep(self.server.trickle)
                if not self.silent:
                    self.send_chunk(line)
                if not line:
                    break
            if self.silent:
                self.connection.recv(1)  # Until the client gives up.
                self.hang_up()
        finally:
            self.server.watches.discard(self)
        return None


class Proxy(ThreadingHTTPServer):
    request_queue_size = 512
    block_on_close = False

    def __init__(self, plane, tls=False, holds_only=""):
        """`holds_only` is a part of the User-Agent of the client whose watches can be held back."""
        super().__init__(("127.0.0.1", free_port()), _Exchange)
        self.holds_only = holds_only
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*plane.authority.issue("proxy"))
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self._plane, self._tls = plane, ssl.create_default_context(cafile=plane.authority.cert)
        self._lock = threading.Lock()
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.kubeconfig = plane.write_kubeconfig(f"proxy-{self.server_port}", self.url)
        self.requests, self.faults, self.watches = [], [], set()
        self.flowing = threading.Event()  # Clear it to hold every watch back.
        self.flowing.set()
        self.trickle = 0  # Seconds between two events of the pod watch.
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def handle_error(self, *_):
        pass  # Its clients get killed.

    def __exit__(self, *_):
        self.flowing.set()
        self.cut_watches()
        self.shutdown()
        self.server_close()

    def connect(self):
        return http.client.HTTPSConnection("127.0.0.1", self._plane.port, context=self._tls)

    def note(self, request):
        with self._lock:
            self.requests.append(request)
            for fault in self.faults:
                if fault.hits < fault.times and re.search(fault.pattern, request):
                    fault.hits += 1
                    return fault.action
        return None

    def fail(self, pattern, action, times=1):
        self.faults.append(Fault(pattern, action, times))
        return self.faults[-1]

    def count(self, pattern):
        return sum(bool(re.search(pattern, request)) for request in self.requests)

    @property
    def writes(self):
        """To pods. Events are counted apart."""
        return self.count("^(POST|PATCH) .*/pods/")

    def cut_watches(self, last_words=b""):
        for watch in self.watches.copy():
            watch.silent = True
            if last_words:
                watch.send_chunk(last_words)
            watch.hang_up()

    def expire_watches(self):
        self.cut_watches(json.dumps({"type": "ERROR", "object": failure(410)}).encode() + b"\n")

    def silence_watches(self):
        for watch in self.watches.copy():
            watch.silent = True

    def inject(self, resource, event):
        for watch in self.watches.copy():
            if f"/{resource}?" in watch.path:
                watch.send_chunk(json.dumps(event).encode() + b"\n")
