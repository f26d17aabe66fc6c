"""Answers the calls that must be quick straight off the connection.

gunicorn's parser, its hand-overs between threads and Flask took longer than the decisions in them. Only a
request of a plain, known shape is taken here. Any other goes the ordinary way, to the same function.
"""

import re
import socket
import ssl
import struct
from collections.abc import Callable, Sequence
from functools import lru_cache

from extender.web.origin import foreign

_REPLY = b"HTTP/1.1 %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n%s\r\n%s"
_STATUS = {200: b"200 OK", 400: b"400 Bad Request"}
_Mark = Callable[[], bool]  # Tells the worker how far a request has come. False: the server is stopping.
_LINGER = 0.1  # How long a thread stays with a connection that has gone quiet.
_TIMEOUTS = (TimeoutError, BlockingIOError)


@lru_cache(maxsize=16)
def _is_foreign(host: bytes, local_names_only: bool) -> bool:
    return bool(foreign({"HTTP_HOST": host.decode()}, local_names_only=local_names_only))


def _set_timeouts(connection: socket.socket, seconds: float) -> None:
    """0 is none. Python's own timeout polls before every read and write, which doubles the system calls."""
    if isinstance(connection, ssl.SSLSocket):
        connection.settimeout(seconds or None)
    else:
        connection.setblocking(True)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 0, int(seconds * 1e6)))


class DirectPath:
    """`head` has the groups `route`, `host` and `length`. `answer` takes the route and the body."""

    def __init__(
        self,
        head: re.Pattern[bytes],
        answer: Callable[[str, bytes], tuple[int, bytes]],
        *,
        local_names_only: bool,
    ) -> None:
        self._head = head
        self._answer = answer
        self._local_names_only = local_names_only

    def serve(self, connection: socket.socket, data: bytes, marks: Sequence[_Mark]) -> bytes | None:
        """Takes and returns what is read but not answered. None means that the connection has ended."""
        _set_timeouts(connection, _LINGER)
        try:
            return self._serve(connection, data, marks)
        finally:
            _set_timeouts(connection, 0)

    def _serve(self, connection: socket.socket, data: bytes, marks: Sequence[_Mark]) -> bytes | None:
        at_head, at_body, at_answer = marks
        while True:
            try:
                data = data or connection.recv(65536)
            except _TIMEOUTS:
                return b""
            if not data:
                return None
            head = self._head.match(data)
            if head is None or _is_foreign(head["host"], self._local_names_only):
                return data
            end = head.end() + int(head["length"])
            if len(data) < end:
                at_body()
            while len(data) < end:
                try:
                    more = connection.recv(end - len(data))
                except _TIMEOUTS:
                    return data
                if not more:
                    return None
                data += more
            at_answer()
            status, body = self._answer(head["route"].decode(), data[head.end() : end])
            keep = at_answer()
            reply = _REPLY % (_STATUS[status], len(body), b"" if keep else b"Connection: close\r\n", body)
            self._send(connection, reply)
            if not keep:
                return None
            data = data[end:]
            at_head()

    @staticmethod
    def _send(connection: socket.socket, reply: bytes) -> None:
        rest = memoryview(reply)
        while rest:
            try:
                rest = rest[connection.send(rest) :]
            except _TIMEOUTS:  # The worker ends a connection that stays stuck.
                continue
