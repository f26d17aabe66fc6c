"""What the rules mean, case by case. n0 and n1 are in zone a, n2 and n3 in zone b, and n4 is in none."""

import json

import pytest

from extender.engine.affinity.scoring import Scoring
from extender.readers.pods.objects import PodReader
from tests.harness import oracle
from tests.harness.build import ZONE, known, namespace, node, rules, term, weighted
from tests.harness.in_process import Rig

CLUSTER = [
    namespace("default"),
    namespace("shop", team="a"),
    *map(node, ["n0", "n1", "n2", "n3"], "aabb"),
    node("n4"),
]
LEAVING = {"deletionTimestamp": "2026-01-01T00:00:00Z"}


def pods(app, *nodes, **options):
    return [known(f"{app}-{i}", app, on=on, **options) for i, on in enumerate(nodes)]


def near(app, **fields):
    return rules(near=[term(app, ZONE, **fields)])


def apart(app, **fields):
    return rules(apart=[term(app, ZONE, **fields)])


@pytest.mark.parametrize(
    ("running", "app", "extra", "allowed", "reason"),
    [
        (pods("web", "n0", "n1", "n2"), "web", apart("web", maxPerDomain=2), "234", oracle.MAX),
        (pods("db", "n0", "n1", "n2"), "web", apart("db", maxPerDomain=1), "234", oracle.MAX),
        (pods("db", "n0"), "web", apart("db", maxPerDomain=0), "234", oracle.MAX),
        ([], "web", apart("web", maxPerDomain=0), "4", oracle.MAX),
        (
            pods("web", "n0", "n0", "n2", "n2") + pods("db", "n1", extra=apart("web", maxPerDomain=2)),
            "web",
            None,
            "234",
            oracle.EXISTING_MAX,
        ),
        # Of three pods 34% is two, and of two it is one.
        (pods("web", "n0", None), "web", apart("web", maxPerDomain="34%"), "01234", None),
        (pods("web", "n0"), "web", apart("web", maxPerDomain="34%"), "234", oracle.MAX),
        (
            [*pods("web", "n0"), known("new", "web")],
            "web",
            apart("web", maxPerDomain="34%"),
            "234",
            oracle.MAX,
        ),
        (pods("db", "n0", "n1", "n2"), "web", near("db", minPerDomain=2), "01", oracle.MIN),
        (pods("db", "n0"), "web", near("db", minPerDomain=2), "", oracle.MIN),
        ([], "web", near("web", minPerDomain=3), "0123", oracle.MIN),
        (pods("web", "n0", "n1", "n2"), "web", near("web", minPerDomain=3), "01", oracle.MIN),
        (pods("db", "n0", "n1"), "web", near("db", match="all"), "01", oracle.ALL),
        (pods("db", "n0", "n2"), "web", near("db", match="all"), "", oracle.ALL),
        (pods("db", "n0", "n4"), "web", near("db", match="all"), "", oracle.ALL),
        ([], "web", near("db", match="all"), "", oracle.ALL),
        ([], "web", near("web", match="all"), "0123", oracle.ALL),
        (pods("db", "n0") + pods("web", "n0", extra=near("db", match="all")), "db", None, "01234", None),
        (pods("web", "n0", meta=LEAVING), "web", apart("web"), "234", oracle.ANTI),
        (
            pods("web", "n0", meta=LEAVING, extra=apart("web", ignoreTerminating=True)),
            "web",
            apart("web", ignoreTerminating=True),
            "01234",
            None,
        ),
        (pods("db", "n0", meta=LEAVING), "web", near("db", ignoreTerminating=True), "", oracle.AFFINITY),
        (
            pods("db", "n0", "n2") + pods("cache", "n3"),
            "web",
            rules(near=[term("db", ZONE), term("cache", ZONE)]),
            "23",
            oracle.AFFINITY,
        ),
        (
            pods("db", "n2"),
            "web",
            rules(near=[weighted(1, term("db", ZONE), strict=True)]),
            "23",
            oracle.STRICT,
        ),
        (
            pods("web", "n0", "n1", "n2", "n3", "n4", "n4"),
            "web",
            rules(apart=[weighted(1, term("web"), strict=True)]),
            "0123",
            oracle.STRICT,
        ),
        (pods("db", "n0") + pods("web", "n2"), "web", apart({}, matchLabelKeys=["app"]), "014", oracle.ANTI),
        (
            pods("db", "n0") + pods("web", "n2"),
            "web",
            apart({}, mismatchLabelKeys=["app", "absent"]),
            "234",
            oracle.ANTI,
        ),
    ],
)
def test_annotation_fields(running, app, extra, allowed, reason):
    reply = Rig(CLUSTER + running).filter(known("new", app, extra=extra))
    assert reply["NodeNames"] == [f"n{i}" for i in allowed]
    assert set(reply["FailedAndUnresolvableNodes"].values()) == ({reason} if reason else set())


def test_strict_does_not_refuse_a_bind():
    rig = Rig(CLUSTER + pods("db", "n2"))
    pod = known("new", extra=rules(near=[weighted(1, term("db"), strict=True)]))
    assert rig.allowed(pod) == ["n2"]
    assert rig.bind(pod, "n0") == ""


def test_match_label_keys_of_a_pod_from_the_server_are_not_merged_again():
    rig = Rig(CLUSTER + pods("web", "n0", labels={"rev": "1"}))
    pod = known("new", "web", labels={"rev": "2"}, apart=[term("web", matchLabelKeys=["rev"])])
    assert list(rig.refused(pod)) == ["n0"]
    del pod["metadata"]["uid"]
    assert all(each["allowed"] for each in rig.post("/explain", pod)["nodes"])


@pytest.mark.parametrize(
    ("options", "refused"),
    [({}, ["n0"]), ({"priority": 1}, ["n0"]), ({"priority": -1}, []), ({"schedulerName": "other"}, [])],
)
def test_a_nominated_pod_holds_one_node_against_equal_or_lower_priority(options, refused):
    nominee = known("nominee", "web", status={"nominatedNodeName": "n0"}, **options)
    assert list(Rig([*CLUSTER, nominee]).refused(known("new", apart=[term("web", ZONE)]))) == refused


def test_a_nominated_pod_blocks_by_its_own_terms_and_caps_but_is_no_partner():
    nominee = known("nominee", "web", status={"nominatedNodeName": "n0"}, apart=[term("db", ZONE)])
    rig = Rig([*CLUSTER, nominee, *pods("web", "n1")])
    assert rig.refused(known("a", "db")) == {"n0": oracle.EXISTING}
    assert rig.refused(known("b", "web", extra=apart("web", maxPerDomain=2))) == {"n0": oracle.MAX}
    assert rig.allowed(known("c", near=[term("web")])) == ["n1"]
    assert "n0" in rig.allowed(nominee)


@pytest.mark.parametrize(
    ("scoring", "best"),
    [(Scoring(), ["n1"]), (Scoring(100), ["n0"]), (Scoring(0), ["n1"]), (Scoring(1, True), [])],
)
def test_the_plugins_two_arguments(scoring, best):
    running = [known("a", on="n0", near=[term("web")]), known("b", on="n1", near=[weighted(50, term("web"))])]
    scores = Rig(CLUSTER + running, scoring=scoring).scores(known("new", "web"))
    assert [name for name, points in scores.items() if points == 10] == best


@pytest.mark.parametrize(
    ("annotation", "named"),
    [
        (apart("web", maxPerDomian=3), "[0].maxPerDomian: unknown field (did you mean maxPerDomain?)"),
        (apart("web", maxPerDomain=-1), "[0].maxPerDomain"),
        (apart("web", maxPerDomain=1.5), "[0].maxPerDomain"),
        (apart("web", maxPerDomain=True), "[0].maxPerDomain"),
        (apart("web", maxPerDomain="101%"), "[0].maxPerDomain"),
        (apart("web", minPerDomain=2), "minPerDomain: belongs on a required affinity term"),
        (near("web", maxPerDomain=2), "maxPerDomain: belongs on a required anti-affinity term"),
        (near("web", minPerDomain=0), "minPerDomain"),
        (near("web", match="most"), "match"),
        (near("web", strict=True), "strict: unknown field"),
        (near("web", ignoreTerminating="maybe"), "ignoreTerminating"),
        (near("a b"), "not a valid label value"),
        (near({"matchLabel": {}}), "labelSelector.matchLabel: unknown field"),
        (near({"matchExpressions": [{"key": "a", "operator": "In"}]}), "values"),
        (near("web", namespaces=["shop"]), "namespaces: reaches beyond"),
        (near("web", namespaceSelector={}), "namespaceSelector: reaches beyond"),
        (rules(near=[weighted(101, term("web"))]), "weight"),
        (rules(apart=[weighted(1, term("web", maxPerDomain=1))]), "podAffinityTerm.maxPerDomain"),
        (rules(near=[term("web", "")]), "topologyKey"),
        (rules(near=[term("web")] * 33), "more than 32 terms"),
        ({"nodeAffinity": {}}, "nodeAffinity: unknown field"),
        ({"podAffinity": {"required": []}}, "podAffinity.required: unknown field"),
        ("podAffinity: {}\npodAffinity: {}", "given twice"),
        ("podAffinity: [", "not valid YAML"),
        ("[" * 101 + "]" * 101, "nested more than 100"),
        ("#" * 20_000, "larger than 16 KiB"),
        ("just words", "Expected 'object'"),
    ],
    ids=lambda value: type(value).__name__,  # mutmut selects tests by name, so the names stay plain.
)
def test_a_bad_annotation_stops_its_own_pod_and_no_other(annotation, named):
    rig = Rig(CLUSTER, reader=PodReader())
    bad = known("bad", "web", extra=annotation)
    (reason,) = set(rig.refused(bad).values())
    assert rig.allowed(bad) == []
    assert "affinity-extender/rules" in reason
    assert named in reason
    rig.event(bad)
    assert named in rig.bind(bad, "n0")

    rig.event(known("bad", "web", on="n0", extra=annotation, apart=[term("db")]))
    assert rig.refused(known("plain", "web")) == {}
    assert rig.refused(known("other", "db")) == {"n0": oracle.EXISTING}
    assert named in rig.http.get("/violations").json["unreadable"][0]["problems"][0]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(apart("1.10", maxPerDomain=0), indent="\t"),
        "podAntiAffinity:\r\n  requiredDuringSchedulingIgnoredDuringExecution:\r\n"
        f"  - {{labelSelector: {{matchLabels: {{app: 1.10}}}}, topologyKey: {ZONE},"
        " namespaces: [default]}\r\n",
    ],
)
def test_an_annotation_as_people_type_it(text):
    assert Rig(CLUSTER + pods("1.10", "n0"), reader=PodReader()).allowed(known("new", extra=text)) == [
        "n2",
        "n3",
        "n4",
    ]


def test_a_policy_binds_running_and_new_pods_across_namespaces_and_follows_labels():
    rig = Rig(CLUSTER + pods("db", "n0", ns="shop"), reader=PodReader())
    entry = {
        "name": "p",
        "namespaceSelector": {"matchLabels": {"team": "a"}},
        "rules": apart("web", namespaceSelector={}),
    }
    rig.set_policy([entry])
    assert rig.refused(known("new", "web")) == {"n0": oracle.EXISTING, "n1": oracle.EXISTING}
    rig.event(namespace("shop", team="b"))
    assert rig.refused(known("new", "web")) == {}


@pytest.mark.parametrize(
    "broken",
    [
        term({"matchExpressions": [{"key": "app", "operator": "Resembles"}]}),
        term({"matchLabels": 5}),
        {"topologyKey": 1},
        "text",
    ],
)
def test_an_unreadable_term_costs_only_itself(broken):
    running = known("odd", "odd", on="n0", apart=[broken, term("web")], priority="high", futureField={"a": 1})
    rig = Rig(CLUSTER)
    rig.event(running)
    assert rig.refused(known("a", "web")) == {"n0": oracle.EXISTING}
    assert rig.allowed(known("b", near=[term("odd")])) == ["n0"]
    assert rig.metric("unreadable_objects_total", resource="pods") == 1
    (reason,) = set(rig.refused(known("c", apart=[broken])).values())
    assert "spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[0]" in reason


def test_spec_affinity_never_gains_the_annotations_fields():
    assert list(
        Rig(CLUSTER + pods("web", "n0")).refused(known("new", "web", apart=[term("web", maxPerDomain=5)]))
    ) == ["n0"]


@pytest.mark.parametrize(
    ("share", "allowed"), [("1/3", ["n2", "n3", "n4"]), ("2/3", ["n0", "n1", "n2", "n3", "n4"])]
)
def test_a_third_of_three_is_one(share, allowed):
    assert (
        Rig(CLUSTER + pods("web", "n0", None)).allowed(
            known("new", "web", extra=apart("web", maxPerDomain=share))
        )
        == allowed
    )


def test_a_policy_that_is_not_enforced_refuses_nothing_and_is_reported():
    rig, new = Rig(CLUSTER + pods("web", "n0", "n1")), known("new", "web")
    rig.set_policy([{"name": "try", "enforce": False, "rules": apart("web")}])
    assert (rig.refused(new), set(rig.scores(new).values())) == ({}, {0})
    found = rig.http.get("/violations").json["violations"]
    assert [(each["enforced"], each["term"]["source"]) for each in found] == [(False, "policy try")] * 2
    assert [each["nodes"] for each in rig.post("/explain", new)["trials"]] == [["n0", "n1"]] * 2
    rig.set_policy([{"name": "try", "rules": apart("web")}])
    assert sorted(rig.refused(new)) == ["n0", "n1"]
