"""What the simulator knows of controllers, and when it says that it does not know."""

import json
import pickle
import random

import pytest

from extender.forecast.scenario import Scenario
from extender.model.objects import MIN_READY
from extender.planning.commands import KubectlFlags
from extender.planning.repair import Scope, plan_repair
from extender.readers.parts.selectors import parse_selector
from extender.reports.cures.advisor import Advisor
from extender.reports.forecasts.resilience import Survey
from extender.reports.forecasts.resilience_cures import add_cures
from extender.reports.pods.pending import pending
from extender.simulator.core.options import Pool
from extender.simulator.core.owners import parse_owner
from tests.harness import build
from tests.harness.build import (
    HOST,
    UNREADY,
    ZONE,
    budget,
    claim,
    deployed,
    known,
    mounts,
    named,
    node,
    nodes,
    owned_by,
    pod,
    replicas,
    rules,
    term,
    weighted,
    workload,
)
from tests.harness.in_process import (
    action_of,
    cache_of,
    simulated,
    simulator_of,
    what_if_of,
)

APART = {"apart": [term("web")]}
CAPPED = {"extra": rules(apart=[term("web", maxPerDomain=1)])}


# With a Service in the input, a single replica that none selects may restart in peace.
UNRELATED = build.service("other")


def played(items, action, *names, options=None, manifests=(), **settings):
    simulator = simulator_of([*items, UNRELATED], **options or {})
    before = dict(simulator.cache.pods), dict(simulator.cache.topology.nodes)
    (scenario,) = what_if_of(simulator, action_of(action, *names, **settings), manifests).report().scenarios
    assert (simulator.cache.pods, simulator.cache.topology.nodes) == before
    return scenario


def job(**spec):
    return [workload("Job", pod("web", "web"), 1, **spec), *replicas(0, kind="Job")]


def disruption_rule(action):
    return {"rules": [{"action": action, "onPodConditions": [{"type": "DisruptionTarget"}]}]}


def quota(**hard):
    return named("ResourceQuota", "q", spec={"hard": hard})


OPERATED = replicas(0, meta=owned_by("Widget", "web", "example.test/v1"))
FOR_EVER = [{"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute"}]


@pytest.mark.parametrize(
    ("action", "items", "verdict", "outcomes", "words"),
    [
        ("drain", job(), "ok", ["moves"], ""),
        ("drain", job(backoffLimit=0), "not ok", ["lost"], "backoffLimit"),
        ("drain", job(backoffLimit=0, podFailurePolicy=disruption_rule("Ignore")), "ok", ["moves"], ""),
        (
            "lose",
            job(podFailurePolicy=disruption_rule("Ignore")),
            "not ok",
            ["stranded"],
            "stays Terminating",
        ),
        ("drain", replicas(0, kind="Job"), "unknown", ["unknown"], "add jobs to the input"),
        ("drain", OPERATED, "unknown", ["unknown"], "--owner Widget.example.test="),
        ("drain", replicas(1, meta=owned_by("Widget", "web", "example.test/v1")), "ok", [], ""),
        ("drain", replicas(0, volumes=mounts("absent")), "unknown", ["unknown"], "persistentvolumeclaims"),
        ("drain", replicas(0, schedulerName="batch"), "unknown", ["unknown"], "--scheduler-name batch"),
        ("drain", replicas(0, resourceClaims=[{"name": "gpu"}]), "unknown", ["unknown"], "Dynamic resource"),
        ("drain", replicas(0, 1, 2, **CAPPED), "not ok", ["stranded"], "maxPerDomain"),
        ("drain", replicas(0, 1, 2, schedulerName="default-scheduler", **CAPPED), "ok", ["moves"], ""),
        ("drain", replicas(0, 0), "not ok", ["moves", "moves"], "has an outage"),
        ("drain", [*replicas(0, 0), budget("web", maxUnavailable=1)], "ok", ["moves", "moves"], ""),
        (
            "drain",
            [*replicas(0, 1, status=UNREADY), budget("web", minAvailable=1)],
            "not ok",
            ["blocked"],
            "has 0",
        ),
        ("drain", [*deployed(0, 1), quota(pods="1")], "not ok", ["stranded"], "ResourceQuota q"),
        ("drain", [*deployed(0, 1), quota(pods="2")], "ok", ["moves"], ""),
        ("drain", [*deployed(0, 1), quota(cpu="9")], "not ok", ["stranded"], "must state requests.cpu"),
        ("lose", [*deployed(0, 1), quota(pods="2")], "ok", ["moves"], ""),
        ("lose", replicas(0, 1, tolerations=FOR_EVER), "not ok", ["stranded"], "for ever"),
        (
            "lose",
            [node("n3", "z0"), *replicas(0, 1, 2, apart=[term("web", ZONE)])],
            "not ok",
            ["stranded"],
            "anti-affinity",
        ),
    ],
)
def test_verdicts(action, items, verdict, outcomes, words):
    scenario = played([*nodes(3), *items], action, "n0")
    assert (scenario.verdict, [each.outcome for each in scenario.pods]) == (verdict, outcomes)
    assert scenario.ok == (verdict == "ok")
    assert words in " ".join(each.reason for each in scenario.workloads)


@pytest.mark.parametrize(("said", "outcomes"), [("replaces", ["moves"]), ("never", ["lost"]), ("node", [])])
def test_a_flag_settles_an_unknown_owner(said, outcomes):
    scenario = played(
        [*nodes(2), *OPERATED], "drain", "n0", options={"owners": parse_owner(f"Widget={said}")}
    )
    assert [each.outcome for each in scenario.pods] == outcomes


def test_a_deleted_node_frees_its_zone():
    items = [*nodes(4), *replicas(0, 1, 2, apart=[term("web", ZONE)])]
    assert [each.to for each in played(items, "lose", "n0", deleted=True).pods] == ["n3"]


def test_the_dip_shows_and_only_several_replicas_have_an_outage():
    scenario = played([*nodes(4), *replicas(0, 1, 2), *replicas(0, app="one")], "lose", "n0", "n1", "n2")
    figures = [
        (each.ready_before, each.ready_lowest, each.ready_after, each.verdict) for each in scenario.workloads
    ]
    assert figures == [(1, 0, 1, "ok"), (3, 0, 3, "not ok")]


def test_what_needs_luck_is_not_ok():
    """If the small pod takes the large node first, the large pod has none."""
    cluster = [node("n0", cpu="8"), node("n1", cpu="4"), node("n2", cpu="2")]
    scenario = played(
        [*cluster, *replicas(0, app="a", cpu="3500m"), *replicas(0, app="b", cpu="1")], "drain", "n0"
    )
    assert (scenario.verdict, scenario.decided_by_tie) == ("not ok", True)


def test_a_pod_that_is_pending_today_takes_the_room_that_a_new_node_brings():
    refused = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}
    items = [*nodes(1), *replicas(0, cpu="40"), known("waits", cpu="40", status=refused)]
    assert [each.outcome for each in played(items, "replace", "n0").pods] == ["stranded"]


def test_a_sidecar_that_a_webhook_added_is_added_again():
    *controllers, running = deployed(0, cpu="1")
    running["spec"]["containers"].append({"name": "proxy", "resources": {"requests": {"cpu": "2"}}})
    scenario = played([node("n0"), node("n1", cpu="2"), *controllers, running], "drain", "n0")
    assert "Insufficient cpu" in scenario.pods[0].reason


def test_an_upgrade_counts_evictions_and_names_lost_spread_and_a_local_volume():
    storage = [build.storage_class(), claim("data", volume="pv"), build.volume("pv", HOST, "n2")]
    database = replicas(2, app="db", kind="StatefulSet", volumes=mounts("data"))
    items = [
        node("n0", "z0"),
        node("n1", "z1", cpu="1"),
        node("n2", "z0"),
        *storage,
        *database,
        *replicas(0, 1),
    ]
    scenario = played(items, "replace", "n0", "n1", "n2", surge=0)
    web, db = scenario.workloads
    assert (scenario.finished, len(scenario.steps), web.ready_after, web.ready_lowest) == (True, 3, 2, 1)
    assert web.evictions > 2
    assert "were in 2" in played(items, "replace", "n1", surge=0).workloads[0].spread_lost[0]
    assert "the local volume pv" in db.reason


@pytest.mark.parametrize(
    ("surge", "parallel", "stuck_at"), [(1, 1, None), (0, 1, "n0"), (1, 2, "n1"), (2, 2, None)]
)
def test_an_upgrade_needs_surge_where_there_is_no_room(surge, parallel, stuck_at):
    items = [*nodes(2), *replicas(0, 0, 1, 1, cpu="30"), budget("web", maxUnavailable=1)]
    assert played(items, "replace", "n0", "n1", surge=surge, parallel=parallel).stuck_at == stuck_at


def test_a_copy_gets_its_daemons_first():
    agent = workload("DaemonSet", pod("agent", "agent", cpu="30"), None)
    scenario = played([*nodes(1), agent, *replicas(0, cpu="40")], "replace", "n0")
    assert [each.outcome for each in scenario.pods] == ["stranded"]


def test_manifests_are_applied_before_the_action():
    items = [*nodes(2), *deployed(0), budget("web", minAvailable=1)]
    second = [workload("Deployment", pod("web", "web"), 2)]
    assert (played(items, "drain", "n0").ok, played(items, "drain", "n0", manifests=second).ok) == (
        False,
        True,
    )


@pytest.mark.parametrize(
    ("action", "rule", "most", "asks", "added"),
    [
        ("drain", APART, None, False, 2),
        ("drain", APART, 1, False, 1),
        ("drain", CAPPED, None, False, 0),
        ("drain", CAPPED, None, True, 2),
        ("lose", APART, None, False, 0),
    ],
)
def test_pools_grow_as_an_autoscaler_would_let_them(action, rule, most, asks, added):
    options = {"pools": (Pool(parse_selector(f"{ZONE}=z0"), most),), "ask_for_nodes": asks}
    scenario = played([*nodes(4), *replicas(0, 1, 2, 3, **rule)], action, "n0", "n3", options=options)
    assert (scenario.nodes_added, scenario.ok) == (added, added == 2)


def operated(item):
    item["metadata"] |= owned_by("Widget", "w", "example.test/v1")
    return item


def with_one_unready(items):
    items[2]["status"] = UNREADY
    return items


@pytest.mark.parametrize(
    ("items", "first_cure"),
    [
        ([*with_one_unready(deployed(0, 1)), budget("web", minAvailable=2)], ["AlwaysAllow"]),
        ([*deployed(0), budget("web", minAvailable=1)], ["kubectl affinity drain n0 --apply"]),
        ([*deployed(0), budget("web", minAvailable=1), quota(pods="1")], ["--replicas=2", "Raise the quota"]),
        ([*deployed(0, 1), quota(pods="1")], ["patch resourcequota q"]),
        (deployed(0, 0), ["create pdb web"]),
        (
            [
                *deployed(0, 1, 2, **APART),
                budget("web", maxUnavailable=1),
                budget("web", minAvailable=1) | {"metadata": {"name": "b"}},
            ],
            ["delete pdb", "add one more node"],
        ),
        ([operated(deployed(0)[0]), *deployed(0)[1:], operated(budget("web", minAvailable=1))], None),
    ],
)
def test_cures(items, first_cure):
    scenario = played([*nodes(3), *items], "drain", "n0")
    if first_cure is None:
        assert [cure.commands for cure in scenario.remedies] == [["kubectl affinity drain n0 --apply"]]
    else:
        assert [each for each in first_cure if each.lower() not in scenario.cures[0].lower()] == []
        assert scenario.remedies[0].complete


def test_the_order_of_documents_changes_nothing():
    documents = [workload("Deployment", pod(name, name, cpu="40"), 2) for name in "abc"]
    answers = set()
    for seed in range(4):
        random.Random(seed).shuffle(documents)
        report = simulated(simulator_of(nodes(4)), documents)
        answers.add(
            json.dumps(sorted((each.name, each.placements, each.verdict) for each in report.workloads))
        )
    assert len(answers) == 1


def test_a_manifest_that_preempts_a_pod_for_good_is_not_ok_and_an_autoscaler_is_noted():
    scaler = named("HorizontalPodAutoscaler", "h", "autoscaling/v2")
    scaler["spec"] = {"scaleTargetRef": {"kind": "Deployment", "name": "p"}, "maxReplicas": 1}
    cluster = [*nodes(1), *replicas(0, cpu="60"), scaler]
    report = simulated(
        simulator_of(cluster), [workload("Deployment", pod("p", "p", cpu="20", priority=5), 3)]
    )
    assert (report.ok, report.workloads[0].ok, len(report.harmed)) == (False, True, 1)
    assert "overrides replicas: 3" in report.workloads[0].hints[0]


def asking(minimum):
    return {"meta": {"annotations": {MIN_READY: minimum}}}


@pytest.mark.parametrize(
    ("items", "verdict", "down_with", "cure"),
    [
        (deployed(0, 1), "dip", [], None),
        (deployed(0), "dip", [], None),
        (deployed(0, **asking("1"), **APART), "down", ["n0", "z0"], "Run 2 replicas"),
        (deployed(0, 3), "down", ["z0"], f"Spread Deployment/web over {ZONE}"),
        (deployed(0, 3, apart=[weighted(100, term("web", ZONE))]), "down", ["z0"], "kubectl affinity repair"),
        (deployed(0, 3, 1, **asking("majority")), "down", ["z0"], "Spread"),
        (deployed(0, 1, 2, **asking("60%")), "dip", [], None),
        (replicas(0, 1, kind="StatefulSet"), "degraded", [], None),
        (replicas(0, 1, meta=owned_by("Widget", "web", "example.test/v1")), "unknown", [], None),
    ],
)
def test_resilience_and_its_gauge(items, verdict, down_with, cure):
    simulator = simulator_of([*nodes(6), *items])
    survey = Survey(simulator, bool)
    report = survey.report()
    add_cures(survey, Advisor(simulator, Scenario(), KubectlFlags()))
    (own,) = report.workloads
    down = [each for each in own.failures if each.verdict == "down"]
    assert (own.verdict, [each.domain for each in down], report.ok) == (
        verdict,
        down_with,
        verdict in ("dip", "degraded"),
    )
    assert Survey(simulator, bool).at_risk() == {("default", own.workload, each.key) for each in down}
    assert cure is None or cure in down[-1].cures[0]


def test_a_workload_is_at_risk_from_the_replacement_that_would_preempt_it():
    items = [*nodes(2, zones=1), *replicas(0, app="vip", cpu="60", priority=9), *replicas(1, 1, cpu="30")]
    down = [each.domain for each in Survey(simulator_of(items), bool).report().workloads[0].failures]
    assert "n0" in down


@pytest.mark.parametrize("text", ["most", "-1", "101%", ""])
def test_a_minimum_that_cannot_be_read_costs_only_its_workload(text):
    items = [*nodes(2), *deployed(0, 1, **asking(text)), *deployed(0, 0, app="other")]
    other, web = Survey(simulator_of(items), bool).report().workloads
    assert (other.verdict, web.verdict) == ("down", "unknown")
    assert MIN_READY in web.notes[0]


@pytest.mark.parametrize(
    ("items", "reason"),
    [
        (deployed(0, 0, priority=2_000_000_000, **APART), "system-critical"),
        (deployed(0, 0, meta={"annotations": {"karpenter.sh/do-not-disrupt": "true"}}, **APART), "karpenter"),
        (replicas(0, 0, meta=owned_by("Widget", "web", "example.test/v1"), **APART), "--owner"),
        (with_one_unready(deployed(1, 0, 0, **APART)), "unready or on its way: web-0"),
        ([*deployed(0, 0, **APART), quota(pods="1")], "ResourceQuota q refuses"),
    ],
)
def test_repair_leaves_a_pod_that_may_not_come_back(items, reason):
    plan = plan_repair(simulator_of([*nodes(3), *items]), Scope(bool))
    assert (plan.moves, [reason in each.reason for each in plan.unmendable.values()]) == ([], [True, True])


@pytest.mark.parametrize(("image_size", "moves"), [(0, ["n1"]), (10**10, [])])
def test_repair_follows_a_preferred_node_only_if_the_whole_score_does(image_size, moves):
    preference = {"matchExpressions": [{"key": HOST, "operator": "In", "values": ["n1"]}]}
    affinity = {"nodeAffinity": {build.PREFERRED: [{"weight": 1, "preference": preference}]}}
    here, there = node("n0"), node("n1", cpu="1100m")
    here["status"] = here["status"] | {
        "images": [{"names": ["example.test/pause:latest"], "sizeBytes": image_size}]
    }
    there["status"] = {"allocatable": {"cpu": "1", "memory": "200Mi", "pods": "9"}}
    plan = plan_repair(
        simulator_of(
            [
                here,
                there,
                UNRELATED,
                *deployed(0, cpu="1", affinity=affinity, spec={"strategy": {"type": "Recreate"}}),
            ]
        ),
        Scope(bool, preferred=True),
    )
    assert [each.to for each in plan.moves] == moves


@pytest.mark.parametrize(
    ("items", "cause"),
    [
        (
            [known("db", "db", on="n0", cpu="64"), known("p", cpu="1", near=[term("db")])],
            "Where its affinity allows: Insufficient cpu",
        ),
        (
            [known("fill", on="n0", cpu="64"), known("p", cpu="1", near=[term("db")])],
            "node(s) didn't match pod affinity rules",
        ),
        (
            [known("other", on="n0"), known("p", meta={"creationTimestamp": "2020-01-01T00:00:00Z"})],
            "Its scheduler, affinity-scheduler, has not looked at it. "
            "Check that this scheduler runs. It has waited unseen for",
        ),
    ],
)
def test_a_pending_pod_is_summed_up_by_what_keeps_it_out(items, cause):
    cache = cache_of([*nodes(2), *items])
    assert pending(cache, cache.on_node("")).causes[0].cause.startswith(cause)


@pytest.mark.parametrize(("room", "verdict"), [("4", "unknown"), ("8", "ok")])
def test_a_pod_that_fits_and_is_pending_counts_only_if_it_could_take_the_room(room, verdict):
    refused = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}
    items = [node("n0", cpu="4"), node("n1", cpu=room), known("odd", cpu="3", status=refused)]
    scenario = played([*items, *replicas(0, cpu="3")], "drain", "n0")
    assert (scenario.verdict, ["default/odd" in each for each in scenario.unknown]) == (
        verdict,
        [True] * (verdict == "unknown"),
    )


def test_what_a_loss_does_comes_back_whole_from_a_worker_process():
    items = [
        *build.nodes(3, cpu="1"),
        *build.deployed(0, 0, cpu="400m"),
        build.budget("web", maxUnavailable=1),
    ]
    items += build.deployed(1, 2, app="filler", cpu="1")

    def through_a_pipe(play, domains):
        return (pickle.loads(pickle.dumps(play(domain))) for domain in domains)

    here = Survey(simulator_of(items), bool)
    there = Survey(simulator_of(items), bool)
    assert there.report(mapper=through_a_pipe) == here.report()
    (cause,) = {str(cause) for cause in there.worst["default", "Deployment/web"].causes}
    assert "Insufficient cpu" in cause
