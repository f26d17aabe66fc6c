"""Sends a Binding over one of urllib3's connections, and reads the answer with httptools.

The standard library reads a reply's headers with its mail parser. That, and the layers above it, cost a bind
more processor time than its check does.
"""

import socket
from collections.abc import Iterable
from typing import Any, NamedTuple

import httptools
from urllib3 import HTTPConnectionPool
from urllib3.exceptions import ProtocolError


class ShortResponse(NamedTuple):
    status: int
    retry_after: str
    body: bytes


class _Reader:
    """The methods that start with `on_` are httptools' callbacks."""

    def __init__(self) -> None:
        self.is_complete = False
        self.may_keep_alive = False
        self._retry_after = b""
        self._body = b""
        self._parser = httptools.HttpResponseParser(self)

    def on_header(self, name: bytes, value: bytes) -> None:
        if name.lower() == b"retry-after":
            self._retry_after = value

    def on_body(self, body: bytes) -> None:
        self._body += body

    def on_message_complete(self) -> None:
        self.is_complete = self._parser.get_status_code() >= 200
        self.may_keep_alive = self._parser.should_keep_alive()

    def read(self, connection: socket.socket) -> ShortResponse:
        try:
            while not self.is_complete:
                data = connection.recv(65536)
                if not data:
                    raise ProtocolError("the connection was closed")
                self._parser.feed_data(data)
            return ShortResponse(
                self._parser.get_status_code(), self._retry_after.decode("latin-1"), self._body
            )
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            raise ProtocolError(f"the answer is not HTTP: {error}") from None
        finally:
            del self._parser  # It refers back to this reader, and the garbage collector runs rarely.


class ShortRequests:
    def __init__(self, pool: HTTPConnectionPool, host: str, connect_timeout: float) -> None:
        self._pool: Any = pool
        self._host = host
        self._connect_timeout = connect_timeout

    def post(
        self, target: str, headers: Iterable[tuple[str, str]], body: bytes, timeout: float
    ) -> ShortResponse:
        """Raises what urllib3 would. No target or header may hold a line break."""
        lines = [f"POST {target} HTTP/1.1", f"Host: {self._host}", f"Content-Length: {len(body)}"]
        lines += [f"{name}: {value}" for name, value in headers]
        head = "\r\n".join(lines) + "\r\n\r\n"
        reader = _Reader()
        connection = self._pool._get_conn()
        try:
            if connection.sock is None:
                connection.timeout = self._connect_timeout
                connection.connect()
            if connection.sock.gettimeout() != timeout:
                connection.sock.settimeout(timeout)
            connection.sock.sendall(head.encode() + body)
            return reader.read(connection.sock)
        finally:
            if not (reader.is_complete and reader.may_keep_alive):
                connection.close()
            self._pool._put_conn(connection)
