"""Each of these tests runs in a pytest of its own, shut in with its whole cluster."""

import sys

import pytest

from tests.harness import shut_in
from tests.harness.real_nodes import RealCluster


@pytest.fixture
def cluster(request):
    if not shut_in.is_inside():
        yield None
        return
    with RealCluster(admission=getattr(request, "param", False)) as cluster:
        yield cluster
        print(cluster.plane.kubectl("get", "pods", "-A", "-owide").stdout)
        print(cluster.plane.kubectl("get", "events", "-A", "--field-selector=type=Warning").stdout[-4000:])


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if shut_in.is_inside():
        return None
    wanted = [name for marker in pyfuncitem.iter_markers("images") for name in marker.args]
    test = f"{pyfuncitem.path}::{pyfuncitem.name}"
    command = [sys.executable, "-m", "pytest", "-qs", "-pno:cacheprovider", "--tb=short", test]
    done = shut_in.run(command, wanted, capture_output=True, text=True, timeout=1500)
    print(done.stdout, done.stderr)
    if done.returncode:
        pytest.fail("it failed where it was shut in: see its output", pytrace=False)
    return True
