"""`snapshot` against a real API server, and the gauge of workloads at risk."""

import json

from tests.harness import build
from tests.harness.build import ZONE, budget, named, nodes, pod, workload
from tests.harness.extender import command
from tests.harness.processes import wait_for
from tests.harness.proxy import answer

SECRET = "hunter2"


def with_secrets(template):
    template["metadata"]["annotations"] = {"note": SECRET}
    template["spec"]["containers"][0] |= {
        "env": [{"name": "P", "value": SECRET}],
        "args": [SECRET],
        "command": [SECRET],
    }
    return template


def test_a_snapshot_has_no_secrets_and_gives_the_clusters_answers(plane, client, kubelets, write, tmp_path):
    plane.scheduler(plugin=True)
    plane.controller_manager("resourcequota")
    web = workload("Deployment", with_secrets(pod("web", "web", cpu="0.5")), 2)
    db = workload("StatefulSet", with_secrets(pod("db", "db")), 2, volumeClaimTemplates=[build.claim("data")])
    client.create(*nodes(3), build.storage_class(), budget("db", minAvailable=2), web, db)
    wait_for(lambda: plane.kubectl("get", "deploy,sts").stdout.count("2/2") == 2)
    client.create(named("ResourceQuota", "q", spec={"hard": {"pods": "4"}}))
    live, file = f"--kubeconfig={plane.kubeconfig}", tmp_path / "snapshot.json"
    assert command("snapshot", file, live).returncode == 0
    assert SECRET not in file.read_text()
    unchanged = write([web], "unchanged.json")
    web["spec"]["template"]["spec"]["containers"][0]["env"][0]["value"] = "another"
    statuses = []
    for words in (
        ["simulate", "-f", unchanged],
        ["simulate", "-f", write([web], "changed.json")],
        ["what-if", "replace"],
        ["what-if", "lose", "--each", ZONE],
        ["resilience"],
    ):
        from_cluster, from_file = (
            command(*words, "-ojson", source) for source in (live, f"--snapshot={file}")
        )
        with_no_flags = from_cluster.stdout.replace(f" --kubeconfig {plane.kubeconfig}", "")
        assert json.loads(with_no_flags) == json.loads(from_file.stdout)
        statuses.append(from_file.returncode)
    assert statuses == [0, 1, 1, 1, 0]


def test_a_snapshot_says_what_was_refused_and_a_drain_is_then_unknown(plane, client, proxy, tmp_path):
    replica_set = workload("ReplicaSet", pod("web", "web"), 1)
    client.create(
        *nodes(2), replica_set, pod("web-0", "web", on="n0", meta=build.owned_by("ReplicaSet", "web"))
    )
    client.make_ready("web-0")
    proxy.fail("GET .*poddisruptionbudgets", answer(403), times=1e9)
    done = command("snapshot", "-o", tmp_path / "s.json", f"--kubeconfig={proxy.kubeconfig}")
    assert "poddisruptionbudgets may not be listed" in done.stderr
    done = command("what-if", "drain", "n0", "-ojson", f"--snapshot={tmp_path / 's.json'}")
    assert (done.returncode, json.loads(done.stdout)["scenarios"][0]["verdict"]) == (1, "unknown")


def test_the_gauge_follows_the_cluster_in_read_only_mode(stage, client, proxy):
    def replica(name, node):
        client.create(pod(name, "web", on=node, meta=build.owned_by("ReplicaSet", "web")))
        client.make_ready(name)

    def at_risk():
        lines = extender.pool.request("GET", f"{extender.url}/metrics").data.decode().splitlines()
        return [line for line in lines if line.startswith("affinity_extender_workload_at_risk")]

    client.create(*nodes(6))
    replica("a", "n0")
    replica("b", "n3")
    extender = stage.start("--read-only", "--scheduler-version=v1.20.0", scheduler=False)
    (series,) = wait_for(at_risk)
    assert series.endswith(f'{{key="{ZONE}",namespace="default",workload="ReplicaSet/web"}} 1.0')
    replica("c", "n1")
    wait_for(lambda: not at_risk())
    assert proxy.count("^(POST|PATCH|PUT|DELETE)") == 0
    assert "v1.20.0 is too far from the API server" in extender.log
