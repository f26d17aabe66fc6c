"""No ok without evidence, and no cure that does harm."""

import json

import pytest

from extender.model.objects import DO_NOT_DISRUPT, POD_MARKS, SAFE_TO_EVICT
from extender.reports.forecasts.what_if import mark_unknown
from tests.harness import build
from tests.harness.build import budget, deployed, named, nodes, service, spread, stateful, term
from tests.harness.extender import command
from tests.harness.guard import guard_webhook
from tests.harness.in_process import action_of, simulator_of, what_if_of
from tests.harness.tools import ROOT

GENTLE = {
    "containers": [
        {
            "name": "main",
            "image": "i",
            "readinessProbe": {},
            "lifecycle": {"preStop": {"sleep": {"seconds": 5}}},
        }
    ],
    "terminationGracePeriodSeconds": 30,
}
SCALER = {"scaleTargetRef": {"kind": "Deployment", "name": "web"}, "maxReplicas": 3}


def played(items, verb="drain", *names, trusted=(), **settings):
    simulator = simulator_of([*nodes(3), service("web"), *items], trusted=frozenset(trusted))
    return what_if_of(simulator, action_of(verb, *names or ["n0"], **settings)).report().scenarios[0]


@pytest.mark.parametrize(
    "broken",
    [
        service("other", selector={"app": 1}),
        budget("other", maxUnavailable="most"),
        named("ResourceQuota", "q", spec={"hard": {"pods": "many"}}),
        build.webhook("other", failurePolicy="Sometimes"),
    ],
    ids=lambda item: item["kind"],
)
def test_what_cannot_be_read_makes_a_good_drain_unknown(broken):
    assert played(deployed(0, 1)).verdict == "ok"
    scenario = played([*deployed(0, 1), broken])
    assert (scenario.verdict, "Nobody notices" in scenario.summary) == ("unknown", False)


def test_a_strategy_that_we_do_not_know_is_unknown():
    assert played(deployed(0, 1, spec={"strategy": {"type": "InPlace"}}), "paced").verdict == "unknown"


@pytest.mark.parametrize(
    ("lost", "bound", "state"),
    [
        (5, None, "ok"),
        (6, None, "overloaded"),
        (6, {"minAvailable": 4}, "ok"),
        (6, {"minAvailable": 9}, "overloaded"),
    ],
)
def test_a_workload_needs_half_of_its_replicas_unless_its_budget_allows_fewer(lost, bound, state):
    items = [*deployed(*[0] * lost, *[1] * (10 - lost)), *([budget("web", **bound)] if bound else [])]
    assert played(items, "lose").workloads[0].state == state


def test_nobody_notices_only_what_is_reachable_throughout():
    assert played(deployed(0, 1, **GENTLE)).summary == "Nobody notices."
    rough = played(deployed(0, 1))
    assert (rough.ok, "Requests may fail for default/Deployment/web" in rough.summary) == (True, True)
    assert "preStop sleep" in rough.cures[0]


@pytest.mark.parametrize(
    ("items", "trusted", "is_offered"),
    [
        (deployed(0), [], False),
        (deployed(0), ["web"], True),
        (deployed(0)[2:], ["web"], True),
        ([*deployed(0)[2:], *deployed(1, ns="other", uid="other")[2:]], ["web"], False),
        ([*deployed(0), budget("web", maxUnavailable=1)], [], True),
        ([*deployed(0), named("HorizontalPodAutoscaler", "h", "autoscaling/v2", spec=SCALER)], [], True),
        (deployed(0, topologySpreadConstraints=[spread("web")]), [], True),
        (deployed(0, apart=[term("web")]), [], True),
        (stateful(0, app="web"), ["web"], False),
        (deployed(0, spec={"strategy": {"type": "Recreate"}}), ["web"], False),
        ([*deployed(0, volumes=build.mounts("data")), build.claim("data", volume="pv")], ["web"], False),
    ],
)
def test_more_replicas_only_with_evidence(items, trusted, is_offered):
    assert any("2 replicas" in cure for cure in played(items, trusted=trusted).cures) == is_offered


@pytest.mark.parametrize(
    "before", [{}, {SAFE_TO_EVICT: "true"}, {DO_NOT_DISRUPT: "true"}, {DO_NOT_DISRUPT: "5m"}]
)
@pytest.mark.parametrize("overrides", [False, True])
def test_our_marks_never_cost_a_value_of_the_users(before, overrides):
    marked = before | POD_MARKS.put_on(before, overrides=overrides)
    after = marked | POD_MARKS.taken_off(marked)
    assert {key: value for key, value in after.items() if value is not None} == before


def test_a_typo_is_never_silent(write):
    question = ["what-if", "drain", "n0", "--no-budgets", f"--snapshot={write([*nodes(2), *deployed(0, 1)])}"]
    policy = write(
        "minReady:\n- {namespace: default, workload: Deployment/wbe, minReady: 2}\n", "policy.yaml"
    )
    assert "Deployment/wbe" in command(*question, f"--policy={policy}").stdout
    patch = named("Deployment", "web", "apps/v1", spec={"replicsa": 3})
    done = command(*question, "-f", write(json.dumps(patch), "patch.json"))
    assert (done.returncode, "replicsa" in done.stderr) == (2, True)


def test_a_snapshot_of_format_4_opens_whole():
    done = command("what-if", "drain", "old", "-ojson", f"--snapshot={ROOT / 'tests/data/format-4.json'}")
    (scenario,) = json.loads(done.stdout)["scenarios"]
    states = {each["workload"]: each["state"] for each in scenario["workloads"]}
    assert (done.stderr, states) == ("", {"Deployment/exporter": "outage", "Deployment/web": "ok"})


def guard_in_cluster(patience=600, **options):
    return [guard_webhook(patience), service("guard"), *deployed(2, 2, app="guard", **options)]


@pytest.mark.parametrize(
    ("guard", "labels", "lowest"),
    [
        (guard_in_cluster(), {}, 1),
        (guard_in_cluster(), {"affinity-extender/guard": "disabled"}, 0),
        (guard_in_cluster(patience=0), {}, 0),
        (guard_in_cluster(patience=10), {}, 0),
        (guard_in_cluster(status=build.UNREADY), {}, 0),
    ],
    ids=["installed", "opted out", "audit", "out of patience", "not ready"],
)
def test_an_installed_guard_is_played_only_where_it_would_hold(guard, labels, lowest):
    items = deployed(0)
    items[0]["metadata"]["labels"] = labels
    scenario = played([*items, *guard])
    assert (scenario.workloads[0].ready_lowest, scenario.unknown) == (lowest, [])


@pytest.mark.parametrize("provider", ["eks", "gke", "aks", "karpenter", "kured"])
def test_the_guard_is_the_first_cure_of_an_upgrade_that_it_makes_ok(write, provider):
    snapshot = write([*nodes(3), *deployed(0), service("web")])
    question = ["what-if", "replace", f"--provider={provider}", "--no-budgets", f"--snapshot={snapshot}"]
    assert "Cure: Install the guard" in command(*question).stdout
    assert command(*question, "--guard").returncode == 0


def test_it_says_where_the_guard_cannot_help():
    (note,) = played(stateful(0, app="web"), guard=600).workloads[0].notes
    assert note.startswith("The guard cannot help")
    slow = deployed(
        0,
        spec={"minReadySeconds": 0},
        containers=[{"name": "c", "image": "i", "startupProbe": {"initialDelaySeconds": 200}}],
    )
    assert "Cluster Autoscaler gives up" in played(slow, guard=600).workloads[0].notes[0]


def test_a_pod_that_keeps_its_replacement_out_of_the_last_zone_is_not_waited_for():
    items = [build.node("n3", "z0"), *deployed(0, 1, 2, apart=[term("web", build.ZONE)])]
    scenario = played(items, guard=600)
    assert (scenario.ok, scenario.seconds < 10) == (True, True)


def test_no_row_says_ok_where_the_whole_answer_is_unknown():
    simulator = simulator_of([*nodes(2), *deployed(0, 1)])
    report = what_if_of(simulator, action_of("drain", "n0")).report()
    assert report.scenarios[0].workloads[0].state == "ok"
    mark_unknown(report, "the watch is down")
    assert report.scenarios[0].workloads[0].state == "unknown"


@pytest.mark.parametrize(("status", "ready_after"), [(build.UNREADY, 0), (build.READY, 2)])
def test_a_pending_pod_that_finds_room_starts_only_as_its_siblings_do(status, ready_after):
    items = deployed(0, 0, cpu="30", status=status, nodeSelector={build.ZONE: "z0"})
    del items[-1]["spec"]["nodeName"]
    unplaced = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    items[-1]["status"] = {"phase": "Pending", "conditions": [unplaced]}
    filler = build.known("filler", on="n0", cpu="30", status=build.READY)
    workloads = {each.workload: each for each in played([*items, filler], "replace").workloads}
    assert workloads["Deployment/web"].ready_after == ready_after


@pytest.mark.parametrize(("cpu", "names"), [("40", ["n0"]), ("1", ["n0", "n1"])], ids=["full", "every node"])
def test_a_drain_with_no_room_left_is_cured_by_a_node(write, cpu, names):
    snapshot = write([*nodes(2), *deployed(0, 1, cpu=cpu), service("web")])
    answer = command("drain", *names, "--no-budgets", f"--snapshot={snapshot}")
    assert "Cure: Add one more node like n" in answer.stdout


def test_the_guard_is_no_cure_for_the_harm_that_the_given_files_do(write):
    big = deployed(1, 2, app="big", cpu="40")
    snapshot = write([*nodes(3), *deployed(0), service("web"), *big])
    wanted = {"scaleTargetRef": {"kind": "Deployment", "name": "big"}, "minReplicas": 9, "maxReplicas": 9}
    scaler = write([named("HorizontalPodAutoscaler", "big", "autoscaling/v2", spec=wanted)], "scaler.json")
    answer = command("what-if", "replace", "--no-budgets", f"--snapshot={snapshot}", f"-f{scaler}", "-ojson")
    (scenario,) = json.loads(answer.stdout)["scenarios"]
    assert "harmed" in [blocker["outcome"] for blocker in scenario["blockers"]]
    assert not any(cure["complete"] and "guard" in cure["text"] for cure in scenario["remedies"])
