"""The Helm chart, installed by real Helm, with each mode's processes run under their own token."""

import json
import signal

import pytest
import urllib3

from tests.harness import build, oracle, tools
from tests.harness.actors import Kubelets
from tests.harness.build import HOST, loners, namespace, nodes, pod, rules, term, weighted, workload
from tests.harness.control_plane import ControlPlane, answers
from tests.harness.extender import command
from tests.harness.guard import GuardProcess, evict
from tests.harness.helm import CHART, NAMESPACE, helm
from tests.harness.processes import free_port, wait_for
from tests.harness.tools import ROOT

pytestmark = pytest.mark.filterwarnings("ignore::urllib3.exceptions.InsecureRequestWarning")
LABEL = "affinity-extender/scheduling"
OURS, DEFAULT = "affinity-scheduler", "default-scheduler"


def install(plane, **values):
    done = helm(plane, "upgrade", "--install", "affinity", CHART, **values)
    assert done.returncode == 0, done.stderr
    (deployment,) = plane.client.call("GET", f"/apis/apps/v1/namespaces/{NAMESPACE}/deployments")["items"]
    return deployment


@pytest.fixture
def own_plane(tmp_path, request):
    """Helm will not take over what other tests have applied, so these get a control plane of their own."""
    with ControlPlane(tmp_path, admission=getattr(request, "param", False)) as plane:
        plane.client.create(namespace(NAMESPACE, **{"pod-security.kubernetes.io/enforce": "restricted"}))
        yield plane


@pytest.fixture
def run(own_plane, run_pod_on):
    return lambda deployment: run_pod_on(own_plane, deployment)


def test_each_mode_in_turn_and_then_none(own_plane, run):
    plane, client = own_plane, own_plane.client
    for values, named in (
        ({"mode": "all"}, "mode"),
        ({"rooting": {}}, "rooting"),
        ({"routing__enabled": True}, "does not serve"),
    ):
        assert named in helm(plane, "install", "affinity", CHART, **values).stderr
    client.create(
        *nodes(3),
        {
            "apiVersion": "scheduling.k8s.io/v1",
            "kind": "PriorityClass",
            "metadata": {"name": "high"},
            "value": 9,
        },
    )

    watching = run(install(plane, mode="watch"))
    assert answers(f"http://{watching.ip}:8890/page/drain?node=n0")
    assert urllib3.request("POST", f"http://{watching.ip}:8888/bind", json={}).status == 404
    (role,) = [
        each
        for each in client.call("GET", "/apis/rbac.authorization.k8s.io/v1/clusterroles")["items"]
        if each["metadata"]["name"] == "affinity-extender"
    ]
    assert {verb for rule in role["rules"] for verb in rule["verbs"]} == {"get", "list", "watch"}
    assert "WARNING" not in watching.containers["extender"].process.log
    watching.stop()

    deployment = install(
        plane, mode="rules", policy=[{"name": "cap", "rules": rules(apart=[term("capped", maxPerDomain=1)])}]
    )
    scheduler = deployment["spec"]["template"]["spec"]["containers"][0]
    assert scheduler["image"].endswith(f":v{tools.VERSION}")
    scheduler["args"].append("--vmodule=schedule_one=10")
    running = run(deployment)
    client.create(*(pod(f"c{i}", "capped") for i in range(4)), *loners(3))
    client.wait_refused(
        wait_for(
            lambda: client.wait_placed(6) and next(n for n, at in client.placements().items() if not at)
        ),
        oracle.MAX,
    )
    client.create(pod("marked", on="n1", labels={"mark": "x"}))
    client.create(pod("later"))
    client.wait_node("later")  # A bind waits until the extender has seen every older pod.
    client.create(pod("friend", near=[weighted(9, term({"matchLabels": {"mark": "x"}}))]))
    assert client.wait_node("friend") == "n1"
    log = running.containers["scheduler"].process.log
    assert ('plugin="NodeResourcesFit"' in log, 'plugin="InterPodAffinity" node' in log) == (True, False)
    client.create(
        pod("urgent", apart=[term("web")], priorityClassName="high"),
        pod("urgent-capped", "capped", priorityClassName="high"),
    )
    assert all(map(client.wait_node, ("urgent", "urgent-capped")))
    running.stop(signal.SIGTERM)

    for kind in ("ServiceMonitor", "PrometheusRule"):
        plane.define("monitoring.coreos.com", kind, "Namespaced")
    extras = dict.fromkeys(
        [
            "repair__enabled",
            "keepSpread__enabled",
            "askForNodes__enabled",
            "networkPolicy__enabled",
            "monitoring__serviceMonitor__enabled",
            "monitoring__dashboard__enabled",
        ],
        True,
    )
    person = [{"kind": "User", "name": "person", "apiGroup": "rbac.authorization.k8s.io"}]
    running = run(
        install(
            plane,
            preemption="off",
            reports__subjects=person,
            drain__subjects=[person[0] | {"name": "drainer"}],
            forecasts={"owner": ["Widget=node"], "surge": 0},
            tolerations=[{"operator": "Exists"}],
            **extras,
        )
    )
    client.create(*loners(3, "db"))
    assert len(set(map(client.wait_node, ("db-0", "db-1", "db-2")))) == 3

    job = client.call("GET", f"/apis/batch/v1/namespaces/{NAMESPACE}/cronjobs/affinity-repair")["spec"][
        "jobTemplate"
    ]["spec"]["template"]
    assert client.call(
        "POST", f"/api/v1/namespaces/{NAMESPACE}/pods?dryRun=All", job | {"metadata": {"name": "p"}}
    )
    token = plane.kubectl(
        "create", "token", job["spec"]["serviceAccountName"], "-n", NAMESPACE
    ).stdout.strip()
    for user, words in (
        ({"token": token}, map(running.localised, job["spec"]["containers"][0]["args"])),
        ({"token": plane.token, "as": "person"}, ["simulate", "-f", ROOT / "examples/rules/strict.yaml"]),
    ):
        done = command(*words, f"--kubeconfig={plane.write_kubeconfig('user', user=user)}")
        assert (done.returncode, done.stderr) == (0, "")

    client.create(build.node("spare"), pod("bare", on="spare"))
    drainer = plane.write_kubeconfig("drainer", user={"token": plane.token, "as": "drainer"})
    done = command("drain", "spare", "--force", "--apply", f"--kubeconfig={drainer}")
    assert (done.returncode, "warning" in done.stderr, client.pod("bare")) == (0, False, None), done

    assert helm(plane, "uninstall", "affinity").returncode == 0
    kinds = (
        "deployments,clusterroles,clusterrolebindings,flowschemas,priorityclasses,"
        "cronjobs,configmaps,roles,rolebindings"
    )
    assert "affinity" not in plane.kubectl("get", kinds, "-A", "-oname").stdout


@pytest.mark.skipif(tools.VERSION < "1.34", reason="MutatingAdmissionPolicy is beta from Kubernetes 1.34")
@pytest.mark.parametrize("own_plane", [True], indirect=True)
def test_routing_and_backing_out_in_an_outage(own_plane, run):
    plane, client = own_plane, own_plane.client
    client.create(*nodes(6), namespace("other"))
    running = run(install(plane, routing__enabled=True))
    for name in ("default", NAMESPACE):
        plane.kubectl("label", "namespace", name, f"{LABEL}=enabled")
    plane.kubectl("label", "namespace", NAMESPACE, "pod-security.kubernetes.io/enforce-")

    def scheduler_of(**options):
        given = pod("p", **{"schedulerName": None} | options)
        return client.call(
            "POST", f"/api/v1/namespaces/{given['metadata']['namespace']}/pods?dryRun=All", given
        )["spec"]["schedulerName"]

    wait_for(lambda: scheduler_of() == OURS)
    left_alone = [
        {"ns": "other"},
        {"ns": NAMESPACE},
        {"on": "n0"},
        {"labels": {LABEL: "disabled"}},
        {"meta": build.owned_by("DaemonSet", "d")},
    ]
    assert [scheduler_of(**each) for each in [*left_alone, {"schedulerName": "batch"}]] == [DEFAULT] * 5 + [
        "batch"
    ]

    plane.scheduler(plugin=True, name=DEFAULT)
    # It runs outside the cluster here.
    plane.kubectl("scale", "deployment", OURS, "-n", NAMESPACE, "--replicas=0")
    plane.controller_manager()
    sets = {"routed": ("StatefulSet", None), "web": ("Deployment", None), "named": ("StatefulSet", OURS)}

    def placed():
        pods = [each for each in client.items("Pod") if each["metadata"]["namespace"] == "default"]
        return sum("nodeName" in each["spec"] for each in pods), len(pods)

    with Kubelets(client):
        client.create(
            *(
                workload(kind, pod(app, app, apart=[term(app)], schedulerName=name), 2)
                for app, (kind, name) in sets.items()
            )
        )
        wait_for(lambda: placed() == (6, 6))
        running.stop()
        for app, (kind, _) in sets.items():
            plane.kubectl("scale", kind, app, "--replicas=3")
        wait_for(lambda: placed() == (6, 9))

        # The steps of docs/deploying.md.
        plane.kubectl("label", "namespace", "default", f"{LABEL}-")
        wait_for(lambda: scheduler_of() == DEFAULT)
        plane.kubectl(
            "patch",
            "statefulset",
            "named",
            "-p",
            json.dumps({"spec": {"template": {"spec": {"schedulerName": DEFAULT}}}}),
        )
        wait_for(
            lambda: (
                client.call("GET", "/apis/apps/v1/namespaces/default/statefulsets/named")["status"][
                    "observedGeneration"
                ]
                == 3
            )
        )
        waiting = f"--field-selector=spec.schedulerName={OURS},spec.nodeName="
        plane.kubectl("delete", "pods", "-A", waiting)
        wait_for(
            lambda: (
                (client.pod("named-0") or {}).get("spec", {}).get("schedulerName") == DEFAULT
                and placed() == (9, 9)
            )
        )


def test_the_dashboards_queries_have_data_in_a_real_prometheus(stage, client, plane, write, tmp_path):
    program, port = tools.system("prometheus", package="prometheus"), free_port()
    policy = write(
        json.dumps([{"name": "try", "enforce": False, "rules": rules(apart=[term("web", HOST)])}]),
        "policy.json",
    )
    client.create(*nodes(2))
    extender = stage.start(f"--policy={policy}")
    guard = GuardProcess(plane).start().register()
    scraping = {
        "job_name": "extender",
        "scrape_interval": "1s",
        "static_configs": [
            {"targets": [f"127.0.0.1:{extender.status_port}", guard.status_url.removeprefix("http://")]}
        ],
    }
    config = write(json.dumps({"scrape_configs": [scraping]}), "prometheus.yml")
    plane.run(
        "prometheus",
        [
            program,
            f"--config.file={config}",
            f"--storage.tsdb.path={tmp_path / 'tsdb'}",
            f"--web.listen-address=127.0.0.1:{port}",
        ],
    )
    wait_for(lambda: answers(f"http://127.0.0.1:{port}/-/ready"))

    def values(expression):
        reply = urllib3.request(
            "GET",
            f"http://127.0.0.1:{port}/api/v1/query",
            fields={"query": expression.replace("$__rate_interval", "5m")},
        ).json()
        return [float(each["value"][1]) for each in reply["data"]["result"] if each["value"][1] != "NaN"]

    # A rate needs a scrape of each process from before its first call.
    wait_for(lambda: values("up") == [1, 1])
    client.create(*loners(3))
    evict(client, "no-such-pod")
    panels = {
        each["title"]: each["targets"][0]["expr"]
        for each in json.loads((CHART / "files/dashboard.json").read_text())["panels"]
    }
    for title, expression in panels.items():
        wait_for(lambda expression=expression: values(expression), title, interval=0.3)
    wait_for(
        lambda: values(panels["Waiting pods"]) == [1] and max(values(panels["Refused nodes"])) > 0,
        interval=0.3,
    )
