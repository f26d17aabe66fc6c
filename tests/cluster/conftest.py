from functools import partial

import pytest

from tests.harness.actors import Kubelets, Provisioner
from tests.harness.control_plane import ControlPlane
from tests.harness.kubelet import RunningPod
from tests.harness.live import LiveCluster
from tests.harness.processes import wait_for
from tests.harness.proxy import Proxy
from tests.harness.stage import Stage


@pytest.fixture(scope="session")
def shared_plane(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("plane")) as plane:
        for name, value in (("high", 100), ("low", -10)):
            item = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name}}
            plane.client.create(item | {"value": value})
        plane.client.create(
            item | {"metadata": {"name": "polite"}, "value": 100, "preemptionPolicy": "Never"}
        )
        yield plane


@pytest.fixture
def plane(shared_plane):
    """The control plane, empty again after the test."""
    yield shared_plane
    while len(shared_plane.processes) > 2:
        shared_plane.processes.pop().stop()
    if not shared_plane.apiserver.alive:
        shared_plane.apiserver.start()
        shared_plane.wait_ready()
    shared_plane.client.clear()


@pytest.fixture
def client(plane):
    return plane.client


@pytest.fixture
def proxy(plane):
    with Proxy(plane) as proxy:
        yield proxy


@pytest.fixture
def stage(plane, proxy, start_extender):
    return Stage(plane, proxy, start_extender)


@pytest.fixture
def run_pod(plane, run_pod_on):
    return partial(run_pod_on, plane)


@pytest.fixture
def run_pod_on(tmp_path):
    pods = []

    def run(plane, deployment, **options):
        pods.append(RunningPod(plane, deployment, tmp_path / f"pod{len(pods)}", **options))
        pods[-1].start()
        wait_for(lambda: pods[-1].ready, "the pod to be ready", interval=0.2)
        return pods[-1]

    yield run
    for each in pods:
        each.stop()
        for container in each.containers.values():
            print(container.process.log[-3000:])


@pytest.fixture
def kubelets(client):
    with Kubelets(client) as kubelets, Provisioner(client):
        yield kubelets


@pytest.fixture
def live_cluster(plane):
    with LiveCluster(plane) as cluster:
        yield cluster
