"""The wire: forms, errors, limits and who may call."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from extender.web import wire
from tests.harness import oracle
from tests.harness.build import ZONE, known, namespace, node, nodes, pod, rules, term, weighted
from tests.harness.fuzz import damaged
from tests.harness.in_process import Rig

CLUSTER = [namespace("default"), *nodes(2), known("db", "db", on="n0")]
POD = known("new", "web", apart=[term("db", ZONE)], near=[weighted(5, term("db", ZONE))])


@pytest.fixture
def rig():
    return Rig(CLUSTER)


@pytest.mark.parametrize("keys", [("Pod", "NodeNames"), ("pod", "nodenames"), ("POD", "nodeNames")])
@pytest.mark.parametrize("content_type", [None, "application/x-www-form-urlencoded", "multipart/form-data"])
def test_the_names_form(rig, keys, content_type):
    body = json.dumps({keys[0]: POD, "Nodes": None, keys[1]: ["n1", "n0", "new"]})
    assert rig.http.post("/filter", data=body.encode("utf-8-sig"), content_type=content_type).json == {
        "Nodes": None,
        "NodeNames": ["n1"],
        "FailedNodes": {},
        "FailedAndUnresolvableNodes": {
            "n0": oracle.ANTI,
            "new": "node(s) were not yet known to affinity-extender",
        },
        "Error": "",
    }


def test_the_nodes_form_returns_whole_nodes_and_judges_uncached_by_their_labels(rig):
    offered = [node("n0", "stale"), node("n1", "z1"), node("near", "z0"), node("far", "z7") | {"future": [1]}]
    body = {"Pod": POD, "NodeNames": [], "nodes": {"Items": offered}}
    reply = rig.post("/filter", body)
    assert (reply["Nodes"], reply["NodeNames"]) == ({"items": [offered[1], offered[3]]}, None)
    assert reply["FailedAndUnresolvableNodes"] == {"n0": oracle.ANTI, "near": oracle.ANTI}
    assert rig.post("/prioritize", body) == [{"Host": "n0", "Score": 10}, {"Host": "near", "Score": 10}]


@pytest.mark.parametrize(
    ("path", "body", "named"),
    [
        ("/filter", b"", "body: empty"),
        ("/filter", b"{", "body"),
        ("/filter", b"[]", "body: Expected 'object'"),
        ("/filter", b'{"Pod": {"metadata": {"name": "\xff"}}, "NodeNames": []}', "UTF-8"),
        ("/filter", b'{"Pod": ' + b"[" * 900_000, "nested too deeply"),
        ("/filter", {"NodeNames": []}, "Pod: missing"),
        ("/filter", {"Pod": {"x": "x" * 2**22}, "NodeNames": []}, "Pod: larger than 4 MiB"),
        ("/filter", {"Pod": POD}, "NodeNames or Nodes: missing"),
        ("/filter", {"Pod": 3, "NodeNames": []}, "Pod: Expected 'object'"),
        ("/filter", {"Pod": POD, "NodeNames": ["a", 1]}, "NodeNames[1]"),
        ("/filter", {"Pod": POD, "NodeNames": ["a"] * 100_001}, "NodeNames: more than 100,000"),
        ("/filter", {"Pod": {"metadata": {"labels": {"a": 1}}}, "NodeNames": []}, "Pod.metadata.labels.a"),
        ("/prioritize", {"Pod": POD, "Nodes": {"items": [{}]}}, "Nodes.items[0]: metadata.name"),
        ("/bind", {"PodName": "a", "PodNamespace": "b", "PodUID": "c"}, "Node: missing"),
        ("/bind", {"PodName": "../x", "PodNamespace": "b", "PodUID": "c", "Node": "d"}, "PodName"),
        ("/preempt", {"Pod": POD}, "NodeNameToMetaVictims: missing"),
        ("/preempt", {"Pod": POD, "NodeNameToMetaVictims": {"n0": {"Pods": [{}]}}}, "n0.Pods[0].UID"),
        ("/explain", {"what": 1}, "expected a Pod"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_invalid_request_gets_400_and_the_field(rig, path, body, named):
    response = rig.http.post(path, data=body if isinstance(body, bytes) else json.dumps(body))
    assert response.status_code == 400
    assert named in response.json["Error"]


def test_what_cannot_be_decided_gets_an_error_and_no_guess(rig):
    assert list(rig.filter(pod("no-uid"))) == ["Error"]
    assert "uid" in rig.filter(pod("no-uid"))["Error"]
    assert "PodUID" in rig.bind(known("db", uid=""), "n0")
    assert "rules are unknown" in rig.bind(known("never-seen"), "n0")
    selecting = term("db", namespaceSelector={"matchLabels": {"team": "a"}})
    rig.event(known("x", "db", on="n1", ns="lost"))
    assert "Namespace lost" in rig.filter(known("new", apart=[selecting]))["Error"]


def test_too_many_values_are_refused_before_they_are_decoded(rig):
    body = b'{"Nodes": {"items": [' + b"{}," * wire.MAX_VALUES + b"{},{}]}}"
    assert "more than 5,000,000 values" in rig.http.post("/filter", data=body).json["Error"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "http://elsewhere.test"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://localhost:3000"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Host": "rebound.test:8888", "Origin": "http://rebound.test:8888"}, 403),
        ({"Origin": "http://localhost", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "[::1]:8888"}, 200),
    ],
)
def test_pages_of_other_origins_are_refused(rig, headers, status):
    assert rig.http.post("/filter", json={"Pod": POD, "NodeNames": []}, headers=headers).status_code == status
    assert rig.http.get("/violations", headers=headers).status_code == status


def test_wrong_routes_and_methods_answer_in_json(rig):
    assert [
        (each.status_code, list(each.json))
        for each in map(rig.http.get, ["/nothing", "/filter", "/explain/a/b"])
    ] == [
        (404, ["Error"]),
        (405, ["Error"]),
        (404, ["Error", "placement"]),
    ]


RICH = known(
    "rich",
    "web",
    apart=[
        term(
            {"matchExpressions": [{"key": "app", "operator": "In", "values": ["db"]}]}, namespaces=["default"]
        )
    ],
    near=[weighted(5, term("db", namespaceSelector={}, matchLabelKeys=["app"]))],
    extra=rules(apart=[term("web", maxPerDomain="50%")]),
    tolerations=[{"operator": "Exists"}],
    nodeSelector={"a": "b"},
    priority=3,
    meta={"resourceVersion": "7", "ownerReferences": [{"kind": "Job", "name": "j"}]},
    status={"conditions": [{"type": "PodScheduled", "status": "False"}], "nominatedNodeName": "n0"},
)
REQUESTS = [
    ("/filter", {"Pod": RICH, "NodeNames": ["n0", "n1"]}),
    ("/filter", {"Pod": RICH, "Nodes": {"items": [node("x", taints=[{"key": "a"}])]}}),
    ("/prioritize", {"Pod": RICH, "NodeNames": ["n0", "n1"]}),
    ("/bind", {"PodName": "db", "PodNamespace": "default", "PodUID": "db", "Node": "n0"}),
    (
        "/preempt",
        {"Pod": RICH, "NodeNameToMetaVictims": {"n0": {"Pods": [{"UID": "x"}], "NumPDBViolations": 0}}},
    ),
    ("/explain", RICH),
]


@pytest.mark.parametrize(("path", "valid"), REQUESTS, ids=[path for path, _ in REQUESTS])
def test_no_damaged_request_gets_a_server_error(path, valid):
    rig = Rig(CLUSTER, preemption="node")

    @given(damaged(valid))
    def check(body):
        response = rig.http.post(path, data=body)
        assert response.status_code in (200, 400)
        assert b"internal error" not in response.data

    check()


def test_no_annotation_gets_a_server_error(rig):
    @given(
        damaged(rules([weighted(1, term("a"), strict=True)], [term("b", maxPerDomain=1)]))
        | st.text().map(str.encode)
    )
    def check(text):
        assert rig.filter(known("p", extra=text.decode(errors="replace")))["Error"] == ""

    check()
