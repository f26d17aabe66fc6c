"""The serve command as a process, on a snapshot."""

import json
import os
import shutil
import signal
import socket
import ssl
from pathlib import Path

import pytest
import urllib3

from extender.web.wire import MAX_BODY_BYTES
from tests.harness.build import known, node, nodes, rules, term
from tests.harness.control_plane import answers
from tests.harness.extender import command
from tests.harness.pki import Authority
from tests.harness.processes import wait_for

A, B = (known(name, "web", apart=[term("web")]) for name in "ab")


@pytest.fixture
def snapshot(write):
    return f"--snapshot={write([*nodes(2), A, B])}"


def go_request(path, body, host="127.0.0.1"):
    data = json.dumps(body).encode()
    head = f"POST {path} HTTP/1.1\r\nHost: {host}\r\nUser-Agent: Go-http-client/1.1\r\n"
    head += f"Content-Length: {len(data)}\r\n"
    return f"{head}Content-Type: application/json\r\nAccept-Encoding: gzip\r\n\r\n".encode() + data


def read_reply(stream):
    status, headers = int(stream.readline().split()[1]), {}
    while line := stream.readline().strip():
        name, _, value = line.decode().partition(": ")
        headers[name] = value
    return status, stream.read(int(headers["Content-Length"])), "Server" not in headers


def test_the_schedulers_requests_get_the_same_answers_on_the_quick_path(start_extender, snapshot):
    extender, body = start_extender(snapshot), {"Pod": A, "NodeNames": ["n0", "unknown"]}
    ordinary = extender.pool.request("POST", extender.url + "/filter", json=body).data
    request = go_request("/filter", body)
    with (
        socket.create_connection(("127.0.0.1", extender.port), 60) as connection,
        connection.makefile("rb") as stream,
    ):
        connection.sendall(request * 2 + b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert [read_reply(stream) for _ in range(3)] == [(200, ordinary, True)] * 2 + [(200, b"ok\n", False)]
        for byte in request:
            connection.sendall(bytes([byte]))
        assert read_reply(stream)[:2] == (200, ordinary)
        connection.sendall(go_request("/filter", {}))
        assert read_reply(stream) == (400, b'{"Error":"Pod: missing"}', True)
        connection.sendall(go_request("/filter", body, "rebound.test"))
        assert read_reply(stream)[0] == 403


def test_five_thousand_full_nodes_are_read_and_a_body_past_the_limit_is_not(start_extender, snapshot):
    extender = start_extender(snapshot)
    images = [{"names": [f"example.test/image-{i}@sha256:{'0' * 64}"] * 2, "sizeBytes": 1} for i in range(50)]
    items = [node(f"x{i}") | {"status": {"images": images}} for i in range(5000)]
    assert len(extender.post("/filter", {"Pod": A, "Nodes": {"items": items}})["Nodes"]["items"]) == 5000
    with (
        socket.create_connection(("127.0.0.1", extender.port), 60) as connection,
        connection.makefile("rb") as stream,
    ):
        connection.sendall(
            b"POST /filter HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % (MAX_BODY_BYTES * 8)
        )
        assert read_reply(stream)[:2] == (413, b'{"Error":"body: larger than the limit of 128 MiB"}')
    chunks = (b" " * 2**20 for _ in range(129))
    assert extender.pool.request("POST", extender.url + "/filter", body=chunks).status == 413


def test_nothing_starts_a_second_cache(start_extender, snapshot):
    extender = start_extender(snapshot, env={"WEB_CONCURRENCY": "4", "GUNICORN_CMD_ARGS": "--workers 4"})
    assert extender.bind(A, "n0") == ""
    for each in (signal.SIGHUP, signal.SIGTTIN, signal.SIGUSR2):
        extender.child.send_signal(each)
    assert extender.allowed(B, ["n0", "n1"]) == ["n1"]
    assert not any(path.read_text() for path in Path(f"/proc/{extender.child.pid}/task").glob("*/children"))
    assert extender.stop(signal.SIGTERM) == 0


def test_the_status_port_serves_only_status(start_extender, snapshot):
    extender = start_extender(snapshot)
    for path in ("/", "/filter", "/violations", "/page/summary", "/explain/default/a", "/static/page.js"):
        assert urllib3.request("GET", extender.status_url + path).status == 404
    assert all(answers(extender.status_url + path) for path in ("/healthz", "/readyz", "/leasez", "/metrics"))


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_flags_come_from_the_environment_and_a_name_cannot_forge_a_log_line(
    start_extender, write, log_format
):
    odd = known("a\nforged\x1b[2J", uid="u1")
    environment = {
        "AFFINITY_EXTENDER_SNAPSHOT": str(write([*nodes(1), odd])),
        "AFFINITY_EXTENDER_LOG_FORMAT": log_format,
    }
    extender = start_extender(env=environment)
    assert extender.bind(odd, "n0") == ""
    (line,) = wait_for(lambda: [line for line in extender.log.splitlines() if "forged" in line])
    if log_format == "json":
        assert (
            json.loads(line).items()
            >= {"message": "Bound", "pod": "default/a\nforged\x1b[2J", "uid": "u1", "node": "n0"}.items()
        )
    else:
        assert line.endswith(r"INFO Bound pod=default/a\nforged\x1b[2J uid=u1 node=n0")


def test_the_kubelets_variable_for_our_service_is_not_taken_for_a_flag(snapshot):
    done = command("serve", snapshot, "--policy=absent", AFFINITY_EXTENDER_PORT="tcp://127.0.0.1:8888")
    assert "absent: No such file" in done.stderr


def test_certificates_rotate_without_a_restart(start_extender, snapshot, tmp_path):
    old, new = Authority(tmp_path, "old"), Authority(tmp_path, "new")
    live = [tmp_path / name for name in ("tls.crt", "tls.key", "clients.crt")]

    def reaches(authority):
        cert, key = authority.issue("client")
        with urllib3.PoolManager(
            ca_certs=str(authority.cert), cert_file=str(cert), key_file=str(key)
        ) as pool:
            return answers(f"https://127.0.0.1:{extender.port}/healthz", pool)

    for source, target in zip([*old.issue("one"), old.cert], live, strict=True):
        shutil.copy(source, target)
    extender = start_extender(
        snapshot, f"--tls-cert={live[0]}", f"--tls-key={live[1]}", f"--client-ca={live[2]}"
    )
    assert (reaches(old), reaches(new)) == (True, False)
    cert, key = new.issue("two")
    os.replace(cert, live[0])
    assert reaches(old)  # The key does not fit yet.
    os.replace(key, live[1])
    shutil.copy(new.cert, live[2])
    assert (reaches(old), reaches(new)) == (False, True)
    with (
        socket.create_connection(("127.0.0.1", extender.port)) as plain,
        pytest.raises(ssl.SSLCertVerificationError),
    ):
        ssl.create_default_context(cafile=old.cert).wrap_socket(plain, server_hostname="127.0.0.1")


def test_the_violations_metric(start_extender, write):
    extender = start_extender(
        f"--snapshot={write([*nodes(1), *(known(n, 'w', on='n0', apart=[term('w')]) for n in 'ab')])}"
    )
    wait_for(lambda: extender.metric("violations") == 2)


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--host=0.0.0.0"], "give --tls-cert, --tls-key and --client-ca, or --insecure"),
        (["--host=::", "--tls-cert=a", "--tls-key=b"], "beyond loopback"),
        (["--client-ca=a"], "TLS needs both"),
        (["--tls-cert=absent", "--tls-key=absent"], "--tls-cert absent with --tls-key absent: No such file"),
        (["--kubeconfig=a"], "not both"),
        (["--bind-wait=nan"], "--bind-wait"),
        (["--policy=absent.yaml"], "absent.yaml: No such file"),
        (["--snapshot=absent.json"], "absent.json: No such file"),
    ],
)
def test_serve_refuses_to_start_and_says_why(snapshot, flags, named):
    done = command("serve", snapshot, *flags)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert named in done.stderr


def test_a_port_in_use_and_a_missing_cluster_are_named(snapshot):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert (
            "Address already in use" in command("serve", snapshot, f"--port={taken.getsockname()[1]}").stderr
        )
    assert "give --kubeconfig or --snapshot" in command("serve").stderr


def test_a_snapshot_from_standard_input_that_has_no_nodes_says_so(start_extender, write):
    with write([A]).open() as stdin:
        extender = start_extender("--snapshot=-", stdin=stdin)
    wait_for(lambda: "The snapshot has no nodes" in extender.log)
    assert extender.metric("cache_objects", kind="pods") == 1


def test_the_metric_for_rules_that_are_being_tried(start_extender, write):
    policy = write(
        json.dumps([{"name": "try", "enforce": False, "rules": rules(apart=[term("w")])}]), "policy.json"
    )
    extender = start_extender(
        f"--snapshot={write([*nodes(1), *(known(n, 'w', on='n0') for n in 'ab')])}", f"--policy={policy}"
    )
    wait_for(lambda: 'trial_violations{policy="try"} 2' in extender.get("/metrics").data.decode())
    assert extender.metric("violations") == 0
