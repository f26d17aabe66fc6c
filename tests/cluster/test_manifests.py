"""What is shipped, applied to the real API server and run as the kubelet would run it."""

import signal
import ssl

import pytest
import urllib3
import yaml

from tests.harness import oracle
from tests.harness.build import loners, nodes, pod, term
from tests.harness.control_plane import answers
from tests.harness.extender import scrape
from tests.harness.pki import Authority
from tests.harness.processes import stays, wait_for
from tests.harness.proxy import Proxy
from tests.harness.tools import ROOT

pytestmark = pytest.mark.filterwarnings("ignore::urllib3.exceptions.InsecureRequestWarning")
NAMESPACE = "affinity-system"
SERVICE = "affinity-extender.affinity-system.svc"


def apply(plane, path, name):
    done = plane.kubectl("apply", "--validate=strict", "--warnings-as-errors", "-k", ROOT / path)
    assert not done.stderr
    return plane.client.call("GET", f"/apis/apps/v1/namespaces/{NAMESPACE}/deployments/{name}")


def metric(running, name, **labels):
    return scrape(f"http://{running.ip}:8889", name, **labels)


@pytest.fixture
def leader(plane, client, run_pod):
    """The manifests' Deployment, and one pod of it that has the Lease."""
    deployment = apply(plane, "manifests", "affinity-scheduler")
    client.create(*nodes(60))
    running = run_pod(deployment)
    client.create(*loners(10))
    client.wait_placed(10)
    return deployment, running


def all_is_well(client):
    assert len(set(client.wait_placed(60, timeout=120).values())) == 60


@pytest.mark.parametrize(
    ("path", "name"), [("manifests", "affinity-scheduler"), ("manifests/standalone", "affinity-extender")]
)
def test_pod_security_admits_the_pods(plane, client, path, name):
    template = apply(plane, path, name)["spec"]["template"]
    body, url = template | {"metadata": {"name": "p"}}, f"/api/v1/namespaces/{NAMESPACE}/pods?dryRun=All"
    assert client.call("POST", url, body)["spec"]["priority"] == 1_000_000_000
    del body["spec"]["securityContext"]
    assert client.call("POST", url, body, tolerate=[403]) is None


def test_the_shipped_permissions_are_enough_to_preempt(leader, client):
    _, running = leader
    client.create(
        pod(
            "high",
            apart=[term("web")],
            priorityClassName="high",
            nodeSelector={"kubernetes.io/hostname": client.placements()["web-0"]},
        )
    )
    client.wait_node("high")
    assert client.pod("web-0") is None
    wait_for(
        lambda: client.call("GET", "/api/v1/events?fieldSelector=involvedObject.name=web-0,reason=Preempted")[
            "items"
        ]
    )
    assert all("forbidden" not in each.process.log for each in running.containers.values())


def test_the_leader_is_killed_in_mid_burst(leader, client, run_pod):
    deployment, first = leader
    second = run_pod(deployment)
    client.create(*loners(40, start=10))
    first.stop()
    client.create(*loners(10, start=50))
    all_is_well(client)
    assert metric(second, "requests_total", verb="bind", outcome="ok") >= 10


def test_a_scheduler_gives_up_the_lease_when_its_extender_stays_dead(leader, client, run_pod):
    deployment, first = leader
    second = run_pod(deployment)
    assert metric(second, "requests_total") == 0
    first.containers["extender"].crash_looping = True
    first.containers["extender"].process.stop()
    client.create(*loners(50, start=10))
    all_is_well(client)
    assert metric(second, "requests_total", verb="bind", outcome="ok") == 50


def test_a_standby_whose_watch_is_behind_binds_nothing_until_it_has_caught_up(leader, plane, client, run_pod):
    deployment, first = leader
    with Proxy(plane, tls=True, holds_only="affinity-extender/") as proxy:
        second = run_pod(deployment, api_port=proxy.server_port)
        proxy.flowing.clear()
        client.create(*loners(40, start=10))
        client.wait_placed(50)
        assert first.stop(signal.SIGTERM)[-1] == 0
        client.create(*loners(10, start=50))
        wait_for(lambda: "has not caught up" in second.containers["extender"].process.log)
        client.wait_placed(50)
        proxy.flowing.set()
        all_is_well(client)


@pytest.mark.parametrize("plugin", [False, True], ids=["plugin off", "plugin on"])
def test_the_standalone_form_over_mutual_tls(plane, client, run_pod, tmp_path, plugin):
    deployment, authority = apply(plane, "manifests/standalone", "affinity-extender"), Authority(tmp_path)
    cert, key = authority.issue("server", SERVICE)
    files = {"tls.crt": cert, "tls.key": key, "ca.crt": authority.cert}
    plane.kubectl("delete", "secret", "affinity-extender-tls", "-n", NAMESPACE, "--ignore-not-found")
    plane.kubectl(
        "create",
        "secret",
        "generic",
        "affinity-extender-tls",
        "-n",
        NAMESPACE,
        *(f"--from-file={n}={p}" for n, p in files.items()),
    )
    running, trusted = run_pod(deployment), authority.issue("client")

    text = (ROOT / "manifests/standalone/scheduler-config.yaml").read_text()
    config = yaml.safe_load(
        text.replace(f"//{SERVICE}", f"//{running.ip}").replace(
            "/etc/kubernetes/affinity-extender", str(tmp_path)
        )
    )
    if plugin:
        del config["profiles"][0]["plugins"]
    client.create(*nodes(60), *loners(60))
    plane.scheduler_from(config)
    all_is_well(client)
    client.create(*loners(1, start=60))
    client.wait_refused("web-60", oracle.ANTI)
    assert metric(running, "requests_total", verb="bind", outcome="ok") == 60

    def reaches(pair):
        context = ssl.create_default_context(cafile=authority.cert)
        if pair:
            context.load_cert_chain(*pair)
        with urllib3.PoolManager(ssl_context=context, server_hostname=SERVICE) as pool:
            return answers(f"https://{running.ip}:8888/readyz", pool)

    assert [reaches(trusted), reaches(None), reaches(Authority(tmp_path, "other").issue("stranger"))] == [
        True,
        False,
        False,
    ]


def test_an_outage_restarts_nothing_by_our_probes_and_a_cut_off_extender_hands_over(plane, client, run_pod):
    deployment = apply(plane, "manifests", "affinity-scheduler")
    deployment["spec"]["template"]["spec"]["initContainers"][0]["args"].append("--max-staleness=4")
    client.create(*nodes(60))
    with Proxy(plane, tls=True) as proxy:
        first = run_pod(deployment, api_port=proxy.server_port)
        client.create(*loners(10))
        client.wait_placed(10)
        scheduler, cut = first.containers["scheduler"], {"affinity-extender/", "kube-scheduler/"}

        def unreachable(exchange):
            exchange.hang_up() if any(
                each in exchange.headers["User-Agent"] for each in cut
            ) else exchange.relay()

        proxy.fail("", unreachable, times=1e9)
        proxy.cut_watches()
        wait_for(lambda: not first.containers["extender"].probe("readinessProbe"))
        wait_for(lambda: scheduler.restarts, "the scheduler to stop, as it does when its Lease runs out")
        stays(lambda: not scheduler.probe_kills, 18)

        cut.remove("kube-scheduler/")
        client.create(*loners(50, start=10))
        wait_for(lambda: metric(first, "requests_total", outcome="error"), "it to lead again", 120, 0.5)
        second = run_pod(deployment)
        all_is_well(client)
        assert scheduler.probe_kills
        assert metric(second, "requests_total", verb="bind", outcome="ok") == 50


def test_the_api_server_gives_us_the_stock_schedulers_priority(plane, client):
    apply(plane, "manifests", "affinity-scheduler")
    levels = {
        each["metadata"]["uid"]: each["metadata"]["name"]
        for each in client.call("GET", "/apis/flowcontrol.apiserver.k8s.io/v1/prioritylevelconfigurations")[
            "items"
        ]
    }
    token = plane.kubectl("create", "token", "affinity-extender", "-n", NAMESPACE).stdout.strip()

    def level(path):
        response = client.pool.request("GET", client.url + path, headers={"Authorization": f"Bearer {token}"})
        return levels[response.headers["X-Kubernetes-PF-PriorityLevel-UID"]]

    paths = ["/api/v1/pods", f"/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases/affinity-scheduler"]
    wait_for(lambda: list(map(level, paths)) == ["workload-high", "leader-election"])
