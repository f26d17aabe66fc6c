"""We trust the certificates that kubectl trusts, and no others."""

import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from extender.kube import transport
from extender.model.errors import ApiError
from tests.harness.pki import Authority


class Empty(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()


@pytest.fixture
def get(tmp_path, write, monkeypatch):
    """Asks a server whose CA is bare, with the strict defaults that Python has from 3.13."""
    create = transport.create_urllib3_context

    def strict(**options):
        context = create(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(transport, "create_urllib3_context", strict)
    monkeypatch.setattr("urllib3.connection.create_urllib3_context", strict)
    authority = Authority(tmp_path, bare=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*authority.issue("server"))
    with HTTPServer(("127.0.0.1", 0), Empty) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()

        def get(**fields):
            cluster = {
                "server": f"https://127.0.0.1:{server.server_port}",
                "certificate-authority": str(authority.cert),
            }
            config = {
                "current-context": "c",
                "clusters": [{"name": "c", "cluster": cluster | fields}],
                "users": [{"name": "c", "user": {"token": "t"}}],
                "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}],
            }
            return (
                transport.Transport(str(write(json.dumps(config), "config")), None).request("GET", "/").status
            )

        yield get
        server.shutdown()


def test_a_bare_ca_is_accepted_and_the_chain_and_the_name_are_still_verified(get, tmp_path):
    assert get() == 200
    stranger = Authority(tmp_path, "stranger", bare=True)
    for fields in ({"certificate-authority": str(stranger.cert)}, {"tls-server-name": "elsewhere.test"}):
        with pytest.raises(ApiError, match="certificate verify failed"):
            get(**fields)
