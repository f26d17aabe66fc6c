"""The protocol's own cost: an extender that passes every node and scores none, from a bare socket."""

import re
import socket
import sys
import threading


def _serve(connection: socket.socket) -> None:
    with connection, connection.makefile("rb") as stream:
        while request := stream.readline():
            head = b"".join(iter(stream.readline, b"\r\n"))
            length = re.search(rb"(?i)content-length: (\d+)", head)
            body = stream.read(int(length[1])) if length else b""
            reply = b"{" + body[body.rindex(b'"NodeNames"') :] if b"/filter" in request else b"[]"
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(reply), reply))


def main(port: int) -> None:
    with socket.create_server(("127.0.0.1", port)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while True:
            threading.Thread(target=_serve, args=(listener.accept()[0],), daemon=True).start()


if __name__ == "__main__":
    main(int(sys.argv[1]))
