"""`kubectl affinity drain` on real nodes. Downtime is requests that failed."""

import time

import pytest

from tests.harness.traffic import Traffic, server

OLD = ("old1", "old2")


def shop():
    return [
        *server("single", 1),
        *server("pair", 2),
        *server("dozen", 12),
        *server("members", 3, "StatefulSet", spec={"podManagementPolicy": "Parallel"}),
    ]


def on_old_pool(cluster, items):
    """The new pool joins only once everything runs on the old one."""
    cluster.add_nodes(*OLD, pool="old")
    cluster.run(*items)
    cluster.add_nodes("new1", "new2", pool="new")


def measure(cluster, line):
    items = shop()
    on_old_pool(cluster, items)
    with Traffic(cluster, "single", "pair", "dozen", "members") as traffic:
        began = time.monotonic()
        done = cluster.paste(line)
        seconds = time.monotonic() - began
        assert done.returncode == 0, done.stdout + done.stderr
        cluster.settle(*items)
    print(f"{line}: {traffic.failed.total()} of {traffic.sent} requests failed, in {seconds:.0f} s")
    assert cluster.pods_on(*OLD) == []
    return traffic.failed


@pytest.mark.accuracy
def test_kubectl_drain_fails_requests(cluster):
    assert measure(cluster, "kubectl drain -l pool=old").total() > 20
