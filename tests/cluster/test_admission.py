"""Pod Security and the node lifecycle controller, as the real ones have them."""

import json
import random

import pytest

from extender.inputs.export import cut_down
from extender.model.kinds import kind_named
from extender.model.pod_security import ENFORCE, enforced_among
from tests.harness import build, tools
from tests.harness.actors import Heartbeats
from tests.harness.in_process import action_of, read, simulator_of, what_if_of
from tests.harness.processes import wait_for
from tests.harness.stage import settled

RESTRICTED = {
    "allowPrivilegeEscalation": False,
    "runAsNonRoot": True,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}
OF_THE_CONTAINER = [
    {},
    {},
    {"allowPrivilegeEscalation": None},
    {"runAsNonRoot": None},
    {"runAsNonRoot": False},
    {"runAsUser": 0},
    {"seccompProfile": None},
    {"seccompProfile": {"type": "Unconfined"}},
    {"capabilities": {"drop": ["ALL"], "add": ["NET_BIND_SERVICE"]}},
    {"capabilities": {"drop": ["ALL"], "add": ["CHOWN"]}},
    {"capabilities": {"add": ["NET_ADMIN"]}},
    {"seLinuxOptions": {"user": "root"}},
    {"appArmorProfile": {"type": "Unconfined"}},
]
OF_THE_POD = [
    {},
    {},
    {},
    {"hostNetwork": True},
    {"hostPID": True},
    {"securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}},
    {"securityContext": {"sysctls": [{"name": "net.core.somaxconn", "value": "1"}]}},
    {"volumes": [{"name": "v", "hostPath": {"path": "/data"}}]},
    {"volumes": [{"name": "v", "nfs": {"server": "example.test", "path": "/"}}]},
    {"volumes": [{"name": "v", "secret": {"secretName": "s"}}]},
]


def test_the_verdict_in_a_snapshot_is_that_of_the_admission_plugin(client):
    rng = random.Random(0)
    levels = {"b": {ENFORCE: "baseline"}, "r": {ENFORCE: "restricted"}}
    levels["old"] = levels["r"] | {f"{ENFORCE}-version": "v1.18"}
    client.create(*(build.namespace(name, **labels) for name, labels in levels.items()))
    minor_version = int(tools.VERSION.split(".")[1])
    answers = set()
    for _ in range(300):
        namespace = rng.choice(list(levels))
        pod = build.pod("p", ns=namespace, **rng.choice(OF_THE_POD))
        pod["spec"]["containers"][0]["securityContext"] = RESTRICTED | rng.choice(OF_THE_CONTAINER)
        is_admitted = bool(client.call("POST", f"/api/v1/namespaces/{namespace}/pods?dryRun=All", pod, [403]))
        kept = cut_down(kind_named("Pod"), pod)
        assert "securityContext" not in json.dumps(kept)
        refusals = enforced_among(read(kept).needs.failed_security_checks, levels[namespace], minor_version)
        assert is_admitted == (not refusals), (pod, refusals)
        answers.add((namespace, is_admitted))
    assert len(answers) == 2 * len(levels)


@pytest.mark.parametrize(
    ("lost", "are_evicted"),
    [
        pytest.param(["n0"], True, marks=pytest.mark.accuracy),
        (["n0", "n1", "n2"], False),
        pytest.param(["n0", "n1", "n2", "n3", "n4"], True, marks=pytest.mark.accuracy),
    ],
    ids=["one node", "most of a zone", "a whole zone"],
)
def test_lost_nodes_are_emptied_only_where_the_real_controller_does_it(plane, client, lost, are_evicted):
    nodes = [build.node(f"n{i}", "a" if i < 5 else "b") for i in range(7)]
    for node in nodes:
        node["status"]["conditions"] = [{"type": "Ready", "status": "True"}]
    simulator = simulator_of([*nodes, *build.deployed(*range(7))])
    (scenario,) = what_if_of(simulator, action_of("lose", *lost)).verdicts().scenarios
    assert {pod.outcome for pod in scenario.pods} == {"moves" if are_evicted else "stranded"}

    def tainted(effect):
        found = [node for node in client.items("Node") if node["metadata"]["name"] in lost]
        return sum(
            any(taint["effect"] == effect for taint in node["spec"].get("taints", ())) for node in found
        )

    client.create(*nodes)
    with Heartbeats(client) as heartbeats:
        heartbeats.down.update(lost)
        quick = ["--node-monitor-period=1s", "--node-monitor-grace-period=6s", "--node-eviction-rate=10"]
        plane.controller_manager("node-lifecycle-controller", flags=quick)
        wait_for(lambda: tainted("NoSchedule") == len(lost), "the loss to be noticed")
        assert (settled(lambda: tainted("NoExecute")) == len(lost)) == are_evicted
