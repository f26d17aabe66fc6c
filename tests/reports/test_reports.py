import pytest

from extender.cli.text import tables
from extender.model.errors import InputError
from extender.reports.pods.explain import explain
from extender.reports.pods.violations import audit
from extender.simulator.core.options import Options
from extender.simulator.simulator import Simulator
from tests.harness import in_process, oracle
from tests.harness.build import (
    REQUIRED,
    ZONE,
    known,
    namespace,
    node,
    nodes,
    pod,
    rules,
    term,
    weighted,
    workload,
)
from tests.harness.in_process import READER, cache_of, read

CLUSTER = [namespace("default"), namespace("shop", team="a"), *nodes(3)]


def explained(running, incoming, cluster=CLUSTER):
    return explain(cache_of(cluster + running), read(incoming), Options())


def test_explain_names_the_term_its_owner_the_blockers_and_the_score():
    running = [
        known("db", "db", on="n0"),
        known("shy", on="n1", apart=[term("web")]),
        known("c", "cache", on="n2"),
    ]
    report = explained(
        running, pod("p", "web", apart=[term("db")], near=[weighted(7, term("cache"))]), nodes(4)
    )
    own, theirs, best, other = report.nodes
    assert (own.reason, own.term.owner, [each.name for each in own.blockers]) == (oracle.ANTI, "pod", ["db"])
    assert (theirs.term.owner, theirs.blockers[0].uid, theirs.domain) == ("existing", "shy", "n1")
    assert (best.score, best.score_parts[0].weight, best.score_parts[0].pods, other.score) == (100, 7, 1, 0)
    assert explained([], pod("p", near=[term("db")])).nodes[0].missing == "a pod with app=db in default"


def test_explain_names_a_nominated_blocker_and_never_the_pod_itself():
    me, nominee = (
        known("me", "web", on="n0", apart=[term("web")]),
        known("next", "web", status={"nominatedNodeName": "n1"}),
    )
    assert [[each.name for each in found.blockers] for found in explained([me, nominee], me).nodes] == [
        [],
        ["next"],
        [],
    ]


@pytest.mark.parametrize(
    ("running", "options", "hint"),
    [
        (
            [],
            {"apart": [term("web", "zone")]},
            f"No node has the topologyKey zone, so the term has no effect. Did you mean {ZONE}?",
        ),
        ([], {"apart": [term(None)]}, "has no labelSelector"),
        ([known("db", "db", on="n0", ns="shop")], {"near": [term("db")]}, "only in another namespace: shop"),
        (
            [known("a", "a", on="n0"), known("b", "b", on="n0")],
            {"near": [term("a"), term("b")]},
            "no single pod",
        ),
        (
            [known("a", "a", on="n0", meta={"deletionTimestamp": "2020-01-01T00:00:00Z"})],
            {"apart": [term("a")]},
            "Stuck terminating",
        ),
        (
            [],
            {"extra": rules(apart=[term("a")]), "schedulerName": "default-scheduler"},
            "names the default scheduler",
        ),
        ([], {"extra": "nonsense: 1"}, "nonsense: unknown field"),
    ],
)
def test_the_usual_mistakes_are_pointed_out(running, options, hint):
    (found,) = explained(running, pod("p", **options)).hints
    assert hint in found


def test_a_sound_pod_gets_no_hint():
    assert (
        explained([known("db", "db", on="n0")], pod("p", near=[term("db")], apart=[term("db")])).hints == []
    )


def node_affinity(*terms):
    return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": list(terms)}}}}


@pytest.mark.parametrize(
    ("spec", "usable"),
    [
        ({}, ["big", "soft"]),
        ({"nodeSelector": {"cores": "64"}}, ["big"]),
        ({"tolerations": [{"operator": "Exists"}]}, ["big", "cordoned", "soft", "tainted"]),
        ({"tolerations": [{"key": "gpu", "value": "yes"}]}, ["big", "soft", "tainted"]),
        (
            {
                "tolerations": [
                    {"key": "gpu", "value": "no"},
                    {"key": "gpu", "operator": "Exists", "effect": "NoExecute"},
                ]
            },
            ["big", "soft"],
        ),
        (node_affinity({"matchExpressions": [{"key": "cores", "operator": "Gt", "values": ["8"]}]}), ["big"]),
        (
            node_affinity(
                {}, {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["soft"]}]}
            ),
            ["soft"],
        ),
    ],
)
def test_nodes_that_the_scheduler_rules_out_are_shown_as_such(spec, usable):
    cluster = [
        node("big", labels={"cores": "64"}),
        node("cordoned", unschedulable=True),
        node("soft", taints=[{"key": "gpu", "effect": "PreferNoSchedule"}]),
        node("tainted", taints=[{"key": "gpu", "value": "yes", "effect": "NoSchedule"}]),
    ]
    report = explained([], pod("p", **spec), cluster)
    assert [each.name for each in report.nodes if each.allowed] == usable
    assert all(each.ruled_out != each.allowed for each in report.nodes)


def test_five_thousand_nodes_fit_on_a_screen():
    running = [known(f"w{i}", "web", on=f"n{i}") for i in range(4000)]
    report = explained(running, pod("p", apart=[term("web")]), nodes(5000))
    lines = list(tables.explanation(report, wide=False))
    assert len(lines) < 24
    assert any("4000 nodes refused" in line for line in lines)


def test_violations():
    selecting = term("db", ZONE, namespaceSelector={"matchLabels": {"team": "a"}})
    cache = cache_of(
        [
            *CLUSTER,
            known("db", "db", on="n0", ns="shop"),
            known("too-near", on="n0", apart=[selecting]),
            known("too-far", on="n1", near=[selecting]),
            known("first", "first", on="n1", near=[term("first")]),
            known("wishful", on="n2", near=[weighted(1, selecting)], apart=[weighted(1, selecting)]),
            known("pending", apart=[selecting]),
        ]
    )
    found = [
        (each.pod.name, each.domain, each.others[0].name, each.other_count)
        for each in audit(cache).violations
    ]
    assert found == [("too-far", "z1", "db", 1), ("too-near", "z0", "db", 1)]
    assert [(each.pod.name, each.required) for each in audit(cache, preferred=Options()).violations][2:] == [
        ("wishful", False)
    ]
    assert audit(cache, namespace="shop").violations == []


def simulated(manifests, running=()):
    cache = cache_of(CLUSTER + list(running))
    before = dict(cache.pods)
    report = in_process.simulated(Simulator(cache, Options(READER)), manifests)
    assert cache.pods == before
    return report.workloads


def web(replicas, kind="Deployment", by_revision=False, **spec):
    keys = {"matchLabelKeys": ["pod-template-hash"]} if by_revision else {}
    return workload(kind, pod("web", "web", apart=[term("web", **keys)]), replicas, **spec)


def running_web(by_revision=False):
    labels = {"app": "web"} | ({"pod-template-hash": "old"} if by_revision else {})
    owner = {"ownerReferences": [{"kind": "ReplicaSet", "name": "web-old", "controller": True}]}
    return [
        known(
            f"web-old-{i}",
            "web",
            on=f"n{i}",
            labels={"pod-template-hash": "old"},
            apart=[term({"matchLabels": labels})],
            meta=owner,
        )
        for i in range(3)
    ]


def rolling(**settings):
    return {"strategy": {"rollingUpdate": settings}}


@pytest.mark.parametrize(
    ("manifest", "running", "placeable", "blocked"),
    [
        (web(2), [], 2, False),
        (web(3), [], 3, True),
        (web(4), [], 3, True),
        (web(0), [], 0, False),
        (web(3, **rolling(maxUnavailable=1)), [], 3, False),
        (web(3, **rolling(maxUnavailable="34%")), [], 3, False),
        (web(3, **rolling(maxUnavailable="33%")), [], 3, True),
        (web(3, **rolling(maxUnavailable="10%", maxSurge=0)), [], 3, False),
        (web(3, strategy={"type": "Recreate"}), [], 3, False),
        (web(3, by_revision=True), [], 3, False),
        (web(3), running_web(), 3, True),
        (web(2), running_web(), 2, False),
        (web(3, by_revision=True), running_web(), 3, True),
        (web(3, by_revision=True), running_web(by_revision=True), 3, False),
        (web(3, "StatefulSet"), [], 3, False),
        (web(5, "ReplicaSet"), [], 3, False),
        (web(5, "Job", completions=2), [], 2, False),
        (web(3, "ReplicaSet"), running_web(), 0, False),  # Another controller's pods.
        (pod("web-old-1", "web"), running_web(), 1, False),
        (
            workload("ReplicaSet", pod("c", "c", extra=rules(apart=[term("c", maxPerDomain=2)])), 9),
            [],
            6,
            False,
        ),
        (
            workload("ReplicaSet", pod("c", "c", extra=rules(apart=[term("c", maxPerDomain="25%")])), 8),
            [],
            6,
            False,
        ),
    ],
)
def test_simulate(manifest, running, placeable, blocked):
    (report,) = simulated([manifest], running)
    assert (report.placeable, report.rollout_blocked, sum(report.placements.values())) == (
        placeable,
        blocked,
        placeable,
    )
    assert bool(report.stopped_by) == (placeable < report.replicas)


def test_workloads_share_the_cluster_whatever_their_order():
    friend = workload("Deployment", pod("friend", "friend", near=[term("web")]), 2)
    first, second = simulated([friend, web(1)])
    assert (first.placeable, list(first.placements)) == (2, list(second.placements))


@pytest.mark.parametrize(
    ("spec", "named"),
    [
        (
            {"affinity": {"podAntiAfinity": {}}},
            "affinity.podAntiAfinity: unknown field (did you mean podAntiAffinity?)",
        ),
        ({"apart": [term("a", namespace=["b"])]}, "[0].namespace: unknown field"),
        ({"apart": [term("a", maxPerDomain=2)]}, "[0].maxPerDomain: unknown field"),
        (node_affinity({"matchExpresions": []}), "matchExpresions: unknown field"),
        ({"podAntiAffinity": {}}, "rules belong under spec.template.spec.affinity"),
        ({"extra": "podAfinity: {}"}, "podAfinity"),
    ],
)
def test_a_misspelt_field_in_a_manifest_is_an_error(spec, named):
    with pytest.raises(InputError, match="test: Deployment web: ") as error:
        simulated([workload("Deployment", pod("web", "web", **spec), 1)])
    assert named in str(error.value)
