"""Clients that are idle, slow or greedy keep nobody else out."""

import resource
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest
import urllib3
import yaml

from extender.web import wire
from tests.harness.build import known, nodes
from tests.harness.control_plane import answers
from tests.harness.extender import PROGRAM
from tests.harness.processes import Process, free_port, wait_for
from tests.harness.tools import ROOT

HALF_A_HEAD = b"POST /filter HTTP/1.1\r\nHost: loc"
HALF_A_BODY = b"POST /filter HTTP/1.1\r\nHost: localhost\r\nContent-Length: 10\r\n\r\n{"


@pytest.fixture
def snapshot(write):
    return f"--snapshot={write(nodes(1))}"


@pytest.mark.parametrize("sent", [b"", HALF_A_HEAD, HALF_A_BODY], ids=["idle", "half a head", "half a body"])
@pytest.mark.parametrize("port", ["port", "status_port"])
def test_more_connections_than_files_stop_neither_filter_nor_probes(start_extender, snapshot, port, sent):
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    extender = start_extender(snapshot, program=["sh", "-c", 'ulimit -n 1024; exec "$@"', "sh", PROGRAM])
    with ExitStack() as stack:
        for _ in range(1100):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", getattr(extender, port))))
            with suppress(ConnectionError):
                connection.sendall(sent)
        # Far below the 60 s after which the slow requests would end by themselves.
        assert answers(extender.status_url + "/readyz", timeout=30)
        reply = urllib3.request(
            "POST",
            extender.url + "/filter",
            json={"Pod": known("p"), "NodeNames": ["n0"]},
            timeout=30,
            retries=False,
        )
        assert reply.json()["NodeNames"] == ["n0"]


def test_a_head_that_does_not_end_is_hung_up_on(start_extender, snapshot):
    extender = start_extender(snapshot)
    with ExitStack() as stack:
        connections = [
            stack.enter_context(socket.create_connection(("127.0.0.1", port), 30))
            for port in (extender.port, extender.status_port)
        ]
        for connection in connections:
            connection.sendall(HALF_A_HEAD)
        assert [connection.recv(100) for connection in connections] == [b"", b""]


def greedy_bodies():
    count, pod = wire.MAX_VALUES - 10, b'{"Pod":{"metadata":{"uid":"u"}},'
    yield b"{" + b",".join(b'"%019d":0' % i for i in range(count)) + b"}"
    yield pod + b'"NodeNames":[' + b",".join([b'"%s"' % (b"n" * 23)] * count) + b"]}"
    labels = [b",".join(b'"k%d-%d":"v"' % (node, i) for i in range(49)) for node in range(100_000)]
    yield (
        pod
        + b'"Nodes":{"items":['
        + b",".join(
            b'{"metadata":{"name":"x%d","labels":{%s}}}' % each for each in enumerate(labels[:99_000])
        )
        + b"]}}"
    )
    yield (
        pod
        + b'"Nodes":{"items":['
        + b",".join(b'{"metadata":{"name":"x%d","labels":{%s}}}' % each for each in enumerate(labels[:8000]))
        + b"]}}"
    )


def test_the_largest_bodies_fit_the_manifests_memory_beside_the_largest_cache(start_extender, snapshot):
    deployment = yaml.safe_load((ROOT / "manifests/deployment.yaml").read_text())
    assert (
        deployment["spec"]["template"]["spec"]["initContainers"][0]["resources"]["limits"]["memory"] == "1Gi"
    )
    extender = start_extender(snapshot, env={"MALLOC_ARENA_MAX": "2"})
    before = extender.mebibytes()
    with ThreadPoolExecutor(2) as pool:
        statuses = list(
            pool.map(
                lambda body: urllib3.request("POST", extender.url + "/filter", body=body, timeout=120).status,
                greedy_bodies(),
            )
        )
    assert statuses == [400, 400, 400, 200]
    assert extender.mebibytes("VmHWM") - before < 1024 - 330


def test_a_malformed_log_call_costs_only_its_own_line(tmp_path):
    program = (
        "import logging\nfrom extender.telemetry import logs\nlogs.configure('text', "
        "'info')\nlogging.info('%d', 'x')\nlogging.info('still here')"
    )
    process = Process([sys.executable, "-c", program], tmp_path / "log")
    assert (process.child.wait(60), process.log.splitlines()[-1].endswith("INFO still here")) == (0, True)


def test_the_page_port_and_a_read_only_server_have_no_verbs(start_extender, snapshot):
    port = free_port()
    start_extender(snapshot, f"--page-port={port}")
    wait_for(lambda: answers(f"http://127.0.0.1:{port}/"))
    for url in (f"http://127.0.0.1:{port}", start_extender(snapshot, "--read-only").url):
        assert [urllib3.request("GET", url + path).status for path in ("/", "/violations", "/metrics")] == [
            200
        ] * 3
        assert {
            urllib3.request("POST", f"{url}/{verb}", json={}).status
            for verb in ("filter", "prioritize", "bind", "preempt")
        } == {404}
