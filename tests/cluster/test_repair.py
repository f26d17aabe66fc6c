"""`repair --apply` against real controllers."""

import json
import signal
import subprocess
import time
from collections import Counter

import pytest

from tests.harness import build
from tests.harness.build import HOST, ZONE, pod, term, weighted, workload
from tests.harness.extender import PROGRAM, command
from tests.harness.processes import clean_environment, wait_for


@pytest.fixture
def live(stage, plane, kubelets):
    stage.start()
    plane.controller_manager()
    return f"--kubeconfig={plane.kubeconfig}"


def ready(client):
    conditions = (each for pod in client.items("Pod") for each in pod["status"].get("conditions", ()))
    return sum((each["type"], each["status"]) == ("Ready", "True") for each in conditions)


def decayed(client):
    """Six replicas in two zones, and a third zone that has come back."""
    nodes = build.nodes(3)
    client.create(
        *nodes[:2], workload("Deployment", pod("web", "web", apart=[weighted(100, term("web", ZONE))]), 6)
    )
    wait_for(lambda: ready(client) == 6)
    client.create(nodes[2])
    assert Counter(client.placements().values()) == {"n0": 3, "n1": 3}


def start(live, *flags):
    words = [PROGRAM, "repair", "--preferred", "--apply", "-ojson", live, *flags]
    return subprocess.Popen(
        words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=clean_environment()
    )


def test_repair_evens_out_the_zones_and_a_second_run_has_nothing_to_do(live, client, proxy):
    decayed(client)
    plan = json.loads(command("repair", "--preferred", f"--kubeconfig={proxy.kubeconfig}", "-ojson").stdout)
    assert (len(plan["moves"]), proxy.count("eviction")) == (2, 0)
    client.create(build.budget("web", maxUnavailable=1))
    for flags, moves in ((["--max-evictions=1"], 1), ([], 1), ([], 0)):
        done = command("repair", "--preferred", "--apply", live, "-ojson", *flags)
        assert (done.returncode, [each["to"] for each in json.loads(done.stdout)["moves"]]) == (
            0,
            ["n2"] * moves,
        )
    assert Counter(client.placements().values()) == {"n0": 2, "n1": 2, "n2": 2}
    assert len(client.call("GET", "/api/v1/events?fieldSelector=reason=Repair")["items"]) == 2


def test_repair_reads_the_template_and_not_the_running_pod(live, client):
    decayed(client)
    (replica_set,) = client.call("GET", "/apis/apps/v1/namespaces/default/replicasets")["items"]
    client.call("DELETE", "/apis/apps/v1/namespaces/default/deployments/web")
    path = f"/apis/apps/v1/namespaces/default/replicasets/{replica_set['metadata']['name']}"
    client.patch(path, {"spec": {"template": {"spec": {"nodeSelector": {HOST: "n0"}}}}})
    assert json.loads(command("repair", "--preferred", "--apply", live, "-ojson").stdout)["moves"] == []


def test_runs_at_once_and_runs_that_follow_take_no_pod_while_none_turns_ready(live, client, kubelets):
    decayed(client)
    kubelets.starts = False
    runs = [start(live, "--timeout=3") for _ in range(3)]
    reports = [json.loads(each.communicate()[0]) for each in runs]
    assert [each["moves"] for each in reports] == [[]] * 3
    assert json.loads(start(live).communicate()[0])["moves"] == []
    wait_for(lambda: len(client.items("Pod")) == 6, "the replacements to be removed")
    assert ready(client) == 6


@pytest.mark.parametrize("ending", ["interrupted", "in time"])
def test_repair_ends_while_the_api_server_is_frozen_and_says_where_the_pod_is(
    live, client, plane, kubelets, ending
):
    decayed(client)
    kubelets.starts = False
    run = start(live, "--timeout=8" if ending == "in time" else "--timeout=600")
    assert "Starting a replacement" in run.stderr.readline()
    wait_for(lambda: "n2" in client.placements().values())
    plane.apiserver.child.send_signal(signal.SIGSTOP)
    frozen_at = time.monotonic()
    try:
        if ending == "interrupted":
            run.send_signal(signal.SIGINT)
        output, errors = run.communicate(timeout=120)
    finally:
        plane.apiserver.child.send_signal(signal.SIGCONT)
    report = json.loads(output)
    assert time.monotonic() - frozen_at < 60  # A request's own timeout is longer than this.
    assert (run.returncode, "Traceback" in errors) == (130 if ending == "interrupted" else 1, False)
    assert (bool(report["stopped"]), "cannot give default/web-" in errors) == (True, True)
