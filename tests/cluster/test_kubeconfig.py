"""A kubeconfig means to us what it means to the real kubectl."""

import json
import select
import socket
import socketserver
import subprocess
import threading

import pytest

from tests.harness import tools
from tests.harness.build import namespace, nodes, pod
from tests.harness.extender import command
from tests.harness.processes import clean_environment, free_port


@pytest.fixture
def config(plane, client):
    client.create(*nodes(1), namespace("one"), namespace("two"))
    client.create(*(pod(f"in-{name}", ns=name) for name in ("one", "two")))
    given = json.loads(plane.kubeconfig.read_text())
    contexts = [
        {"name": name, "context": {"cluster": "test", "user": "test", "namespace": name}}
        for name in ("one", "two")
    ]
    return given | {"contexts": contexts, "current-context": "one"}


@pytest.fixture
def both(write, tmp_path):
    """The pending pods that we see, which must be those that kubectl sees, and our result."""

    def run(*files):
        paths = [
            write(each if isinstance(each, str) else json.dumps(each), f"{i}/config")
            for i, each in enumerate(files)
        ]
        environment = {"KUBECONFIG": ":".join(map(str, paths)), "HOME": str(tmp_path)}
        words = [tools.kubernetes("kubectl"), "get", "pods", "-ojsonpath={.items[*].metadata.name}"]
        theirs = subprocess.run(
            words,
            capture_output=True,
            text=True,
            env=clean_environment(**environment),
            stdin=subprocess.DEVNULL,
        )
        ours = command("explain", "-ojson", **environment)
        names = [
            each["name"]
            for cause in json.loads(ours.stdout or '{"causes": []}')["causes"]
            for each in cause["pods"]
        ]
        assert (names, bool(ours.returncode)) == (theirs.stdout.split(), bool(theirs.returncode)), ours.stderr
        return names, ours

    return run


def with_user(config, **fields):
    return config | {"users": [{"name": "test", "user": fields}]}


def test_several_files(config, both, plane, write):
    assert (
        both(config, {"current-context": "two"})[0]
        == both("", config, {"current-context": ""})[0]
        == ["in-one"]
    )
    assert both({"current-context": "two"}, config, with_user(config, token="wrong"))[0] == ["in-two"]
    write(plane.token, "0/token")
    assert both(with_user({}, tokenFile="token"), config)[0] == ["in-one"]


def test_impersonation_and_a_user_who_may_read_one_namespace(config, both, plane, client):
    limited = with_user(config, token=plane.token, **{"as": "tenant", "as-groups": ["team"]})
    names, ours = both(limited)
    assert (names, ours.returncode) == ([], 2)
    assert 'User "tenant"' in ours.stderr
    plane.kubectl("create", "role", "reader", "-n", "one", "--verb=list", "--resource=pods")
    plane.kubectl("create", "rolebinding", "reader", "-n", "one", "--role=reader", "--group=team")
    condition = {"type": "PodScheduled", "status": "False", "message": "0/1 nodes are available"}
    client.patch("/api/v1/namespaces/one/pods/in-one/status", {"status": {"conditions": [condition]}})
    (cause,) = json.loads(both(limited)[1].stdout)["causes"]
    assert cause["cause"] == "0/1 nodes are available"
    assert "list namespaces, nodes, pods" in cause["notJudged"][0]
    plane.kubectl("delete", "role,rolebinding", "reader", "-n", "one")


def test_exec_plugins(config, both, plane, write):
    version = "client.authentication.k8s.io/v1"
    credential = json.dumps(
        {"apiVersion": version, "kind": "ExecCredential", "status": {"token": plane.token}}
    )
    write(f"#!/bin/sh\necho '{credential}'", "0/login").chmod(0o755)
    plugin = {"apiVersion": version, "interactiveMode": "Never", "installHint": "Install it first"}
    assert both(with_user(config, exec=plugin | {"command": "./login"}))[0] == ["in-one"]
    _, ours = both(with_user(config, exec=plugin | {"command": "no-such-login"}))
    assert (ours.returncode, ours.stderr.count("\n")) == (2, 1)
    assert all(each in ours.stderr for each in ("no-such-login", "Install it first"))


def test_a_socks_proxy(config, both, plane):
    connections = []

    class Socks(socketserver.BaseRequestHandler):
        """It leads to the test's API server, whatever is asked for."""

        def handle(self):
            for reply in (b"\5\0", b"\5\0\0\1" + bytes(6)):
                self.request.recv(300)
                self.request.sendall(reply)
            connections.append(self)
            with socket.create_connection(("127.0.0.1", plane.port)) as upstream:
                other = {self.request: upstream, upstream: self.request}
                while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Socks) as server:
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, daemon=True).start()
        # Nothing listens at the address, so only the proxy gets there.
        config["clusters"][0]["cluster"] |= {
            "server": f"https://127.0.0.1:{free_port()}",
            "proxy-url": f"socks5://127.0.0.1:{server.server_address[1]}",
        }
        assert both(config)[0] == ["in-one"]
        server.shutdown()
    assert len(connections) >= 2
