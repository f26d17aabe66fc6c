"""What one tenant can make us compute. The benchmark times it; here the work is counted."""

import threading

import pytest

from extender.cache import index
from extender.cache.index import Index
from extender.engine.affinity import checks, filtering
from extender.engine.affinity.reasons import Reason
from extender.lifecycle import context
from extender.model.terms import MAX_POD_TERMS
from extender.readers.pods.objects import read_namespace
from extender.reports.pods import explain
from tests.harness import oracle
from tests.harness.build import ZONE, known, namespace, nodes, rules, term
from tests.harness.in_process import Rig, raw
from tests.harness.script import Script


def without(key):
    return {"matchExpressions": [{"key": key, "operator": "DoesNotExist"}]}


def but(value):
    return {"matchExpressions": [{"key": "app", "operator": "NotIn", "values": [value]}]}


@pytest.fixture
def matches(monkeypatch):
    """Counts how often a pod is held against a selection."""
    calls, selects = [], Index.selects
    monkeypatch.setattr(Index, "selects", lambda *arguments: calls.append(1) or selects(*arguments))
    return calls


def test_cost_is_linear_in_a_pods_terms(matches):
    def cost(terms):
        rig = Rig([*nodes(3), *(known(f"p{i}", "web", on="n0") for i in range(10))])
        matches.clear()
        rig.filter(known("big", near=[term(without(f"k{i}"), f"key{i}") for i in range(terms)]))
        return len(matches)

    assert 0 < cost(200) <= 4.5 * cost(50)


def test_a_newcomer_past_the_limits_is_refused_and_a_running_pods_anti_affinity_still_holds(matches):
    apart = [*(term(without(f"k{i}"), f"key{i}") for i in range(5000)), term("web", ZONE)]
    rig = Rig([*nodes(3), known("giant", on="n0", apart=apart, near=apart)])
    assert set(rig.refused(known("new", apart=apart[: MAX_POD_TERMS + 1])).values()) == {Reason.POD_LIMIT}
    assert rig.refused(known("w", "web")) == {"n0": oracle.EXISTING}
    report = rig.http.get("/violations").json
    assert "past the limits" in report["unreadable"][0]["problems"][0]
    assert len(matches) < 100
    assert len(rig.allowed(known("fits", apart=apart[:MAX_POD_TERMS]))) == 3


@pytest.mark.parametrize(("cap", "expected"), [(1000, set()), (1, {Reason.NAMESPACE_LIMIT})])
def test_more_caps_than_we_count_cost_their_own_namespace_only(matches, cap, expected):
    owners = [
        known(
            f"p{i}",
            on=f"n{i % 3}",
            ns="greedy",
            extra=rules(apart=[term(but(f"v{i}-{j}"), maxPerDomain=cap) for j in range(32)]),
        )
        for i in range(200)
    ]
    rig = Rig([namespace("greedy"), *nodes(3), *owners])
    assert (rig.refused(known("plain")), len(matches)) == ({}, 0)
    assert set(rig.refused(known("own", ns="greedy")).values()) == expected
    assert len(matches) < 4 * 200 * 32


def test_a_namespace_at_its_limit_may_add_replicas_but_no_new_term(monkeypatch):
    monkeypatch.setattr(filtering, "MAX_NAMESPACE_TERMS", 3)
    rig = Rig([*nodes(2), *(known(f"p{i}", on="n0", apart=[term(f"a{i}")]) for i in range(3))])
    assert set(rig.refused(known("new", apart=[term("other")])).values()) == {Reason.NAMESPACE_LIMIT}
    assert (
        rig.refused(known("replica", apart=[term("a0")]))
        == rig.refused(known("x", ns="b", apart=[term("other")]))
        == {}
    )


@pytest.mark.parametrize(("team", "refused"), [("a", ["n1", "n3"]), ("b", [])])
def test_other_events_get_their_turn_while_a_selector_is_counted_and_the_count_stays_exact(
    monkeypatch, team, refused
):
    for module in (index, context):
        monkeypatch.setattr(module, "STEP_WORK", 1)
    running = [known(f"db{i}", "db", on=f"n{i}") for i in range(3)]
    script = Script([namespace("default", team="a"), *nodes(4), *running])
    script.stalled.add("Pause")
    script.allowed(known("slow", apart=[term("db", namespaceSelector={"matchLabels": {"team": "a"}})]))
    assert (len(script.in_flight), len(script.allowed(known("plain", ns="other")))) == (1, 4)
    for gone in running[::2]:  # One has been counted, and one has not.
        script.event(gone, deleted=True)
    script.event(known("new", "db", on="n3"))
    script.cache.put_namespace(read_namespace(raw(namespace("default", team=team))))
    script.resume()
    assert [sorted(each) for each in script.replies.values()] == [[], refused]


def test_a_report_holds_up_no_verb_and_sees_one_state(monkeypatch):
    rig, started, go_on, answers = (
        Rig([*nodes(2), known("db", "db", on="n0")]),
        threading.Event(),
        threading.Event(),
        [],
    )
    judge, pod = explain.judge, known("p", apart=[term("db")])
    monkeypatch.setattr(
        explain, "judge", lambda *arguments: (started.set(), go_on.wait(60), judge(*arguments))[-1]
    )
    thread = threading.Thread(target=lambda: answers.append(rig.post("/explain", pod)))
    thread.start()
    started.wait(60)
    rig.event(known("db"), deleted=True)
    assert rig.allowed(pod) == ["n0", "n1"]
    go_on.set()
    thread.join(60)
    assert [each["blockerCount"] for each in answers[0]["nodes"]] == [1, 0]
    assert [each["blockerCount"] for each in rig.post("/explain", pod)["nodes"]] == [0, 0]


def test_caps_that_need_no_count_hide_no_other_rule(monkeypatch):
    monkeypatch.setattr(checks, "MAX_CAPS_ON_A_POD", 3)
    idle = [term("web", maxPerDomain=100 + i) for i in range(4)]
    owners = [
        known("first", on="n0", apart=[term("web")]),
        known("capped", on="n1", extra=rules(apart=idle)),
        known("last", on="n2", extra=rules(apart=[term("web")])),
    ]
    assert Rig([*nodes(4), *owners]).allowed(known("new", "web")) == ["n1", "n3"]


def test_past_the_limit_a_cap_that_is_reached_still_refuses(monkeypatch):
    monkeypatch.setattr(checks, "MAX_CAPS_ON_A_POD", 3)
    idle = [term("web", maxPerDomain=100 + i) for i in range(4)]
    owner = known("owner", on="n0", extra=rules(apart=[*idle, term("web", ZONE, maxPerDomain=2)]))
    webs = [known("web0", "web", on="n2"), known("web1", "web", on="n4")]
    assert Rig([*nodes(5, zones=2), owner, *webs]).allowed(known("new", "web")) == ["n1", "n3"]


def test_past_the_limit_the_pods_that_one_cap_leaves_out_still_fill_another(monkeypatch):
    monkeypatch.setattr(checks, "MAX_CAPS_ON_A_POD", 3)
    selectors = [{"matchExpressions": [{"key": "app", "operator": "NotIn", "values": ["owner", "old"]}]}] * 4
    idle = [term(selector, maxPerDomain=100 + i) for i, selector in enumerate(selectors)]
    not_owner = {"matchExpressions": [{"key": "app", "operator": "NotIn", "values": ["owner"]}]}
    owner = known("owner", "owner", on="n0", extra=rules(apart=[*idle, term(not_owner, maxPerDomain=2)]))
    old = [known(f"old{i}", "old", on="n0") for i in range(2)]
    assert Rig([*nodes(2), owner, *old]).allowed(known("new", "web")) == ["n1"]


def test_past_the_limit_a_domain_that_holds_exactly_its_cap_is_full(monkeypatch):
    monkeypatch.setattr(checks, "MAX_CAPS_ON_A_POD", 3)
    caps = [term("web", maxPerDomain=cap) for cap in (100, 101, 102, 103, 1)]
    owner = known("owner", "web", on="n0", extra=rules(apart=caps))
    assert Rig([*nodes(2), owner]).allowed(known("new", "web")) == ["n1"]
