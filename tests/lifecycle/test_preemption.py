import pytest

from extender.engine.budgets import Allowance
from extender.engine.victims import candidates, plan
from extender.lifecycle.preempt.eviction import HOLD_LIFETIME
from extender.model.budgets import Budget
from extender.model.selectors import Selector
from tests.harness.build import READY, ZONE, known, nodes, rules, term
from tests.harness.in_process import Rig, cache_of, read

HIGH = known("high", "web", priority=10, apart=[term("db")])
LEAVING = {"deletionTimestamp": "2026-01-01T00:00:00Z"}


def preempt(rig, pod, **victims):
    meta = {
        node: {"Pods": [{"UID": uid} for uid in uids], "NumPDBViolations": 1}
        for node, uids in victims.items()
    }
    reply = rig.post("/preempt", {"Pod": pod, "NodeNameToVictims": None, "NodeNameToMetaVictims": meta})
    assert all(each["NumPDBViolations"] == 1 for each in reply["NodeNameToMetaVictims"].values())
    return {
        node: [each["UID"] for each in found["Pods"]]
        for node, found in reply["NodeNameToMetaVictims"].items()
    }


def cluster(**blocker):
    return [
        *nodes(3),
        known("fill0", on="n0"),
        known("db0", "db", on="n0", **blocker),
        known("db1", "db", on="n1"),
    ]


def test_nodes_where_a_rule_would_still_break_are_dropped():
    assert preempt(Rig(cluster()), HIGH, n0=["fill0"], n1=["db1"], n2=[], n9=["x"]) == {"n1": ["db1"]}


def test_a_node_is_dropped_when_the_victim_is_the_partner():
    assert preempt(Rig(cluster()), known("p", near=[term("db")]), n0=["fill0"], n1=["db1"]) == {
        "n0": ["fill0"]
    }


def test_victims_may_come_as_whole_pods():
    body = {"pod": HIGH, "nodeNameToVictims": {"n1": {"pods": [known("db1")]}}}
    assert Rig(cluster()).post("/preempt", body) == {
        "NodeNameToMetaVictims": {"n1": {"Pods": [{"UID": "db1"}], "NumPDBViolations": 0}}
    }


@pytest.mark.parametrize(
    ("mode", "blocker", "expected"),
    [
        ("node", {}, {"n0": ["fill0", "db0"]}),
        ("node", {"meta": LEAVING}, {"n0": ["fill0"]}),
        ("node", {"priority": 10}, {}),
        ("off", {}, {}),
    ],
)
def test_blockers_are_added_only_when_they_may_go(mode, blocker, expected):
    assert preempt(Rig(cluster(**blocker), preemption=mode), HIGH, n0=["fill0"]) == expected


def test_the_place_is_held_over_the_domain_and_no_second_set_goes_until_the_deadline():
    rig = Rig(
        [*nodes(4), known("fill", on="n0"), known("db", "db", on="n0"), known("x", on="n1")],
        preemption="node",
    )
    high = known("high", "web", priority=10, apart=[term("db", ZONE)])
    assert preempt(rig, high, n0=["fill"]) == {"n0": ["fill", "db"]}
    rig.event(known("db", "db", on="n0", meta=LEAVING))
    rig.now += 60
    assert preempt(rig, high, n1=["x"]) == {}
    assert rig.allowed(known("replacement", "db")) == ["n1", "n2"]
    assert len(rig.allowed(known("higher", "db", priority=11))) == 4
    assert rig.allowed(known("friend", near=[term("web")])) == []
    rig.now += HOLD_LIFETIME
    rig.wait(0)
    assert len(rig.allowed(known("replacement", "db"))) == 4


def test_no_second_set_goes_while_the_schedulers_own_victim_outlives_ours():
    rig = Rig(cluster(), preemption="node")
    assert preempt(rig, HIGH, n0=["fill0"]) == {"n0": ["fill0", "db0"]}
    rig.event(known("db0"), deleted=True)
    rig.event(known("fill0", on="n0", meta=LEAVING))
    rig.now += 60
    assert preempt(rig, HIGH, n1=["db1"]) == {}


def test_no_second_set_goes_when_the_last_victim_leaves_between_filter_and_preempt():
    rig = Rig([*cluster(), known("fill1", on="n1")], preemption="node")
    assert preempt(rig, HIGH, n0=["fill0"]) == {"n0": ["fill0", "db0"]}
    rig.now += 60
    rig.event(known("fill0"), deleted=True)
    assert rig.allowed(HIGH, ["n0"]) == []
    rig.event(known("db0"), deleted=True)
    assert preempt(rig, HIGH, n1=["fill1"]) == {}
    assert rig.records.get("high").search.wake_due(rig.now)
    # Asked again with no filter in between: n0 has filled up after all.
    assert preempt(rig, HIGH, n1=["fill1"]) == {"n1": ["fill1", "db1"]}


@pytest.mark.parametrize(("partners", "expected"), [(["n100"], {"n100": ["fill"]}), (["n100", "n101"], {})])
def test_no_victims_go_while_sampling_may_hide_a_node_with_room(partners, expected):
    rig = Rig([*nodes(102), known("fill", on="n100"), *(known(name, "db", on=name) for name in partners)])
    high = known("high", priority=10, near=[term("db")])
    assert rig.allowed(high, [f"n{i}" for i in range(100)]) == []
    assert preempt(rig, high, n100=["fill"]) == expected


@pytest.mark.parametrize(
    ("victim_gone", "taken", "expected"),
    [(False, False, {}), (True, False, {}), (True, True, {"n1": ["fill1"]})],
)
def test_a_second_set_goes_at_once_only_if_the_cleared_node_was_taken(victim_gone, taken, expected):
    rig = Rig([*nodes(2), *(known(f"fill{i}", on=f"n{i}", cpu="60") for i in range(2))])
    assert preempt(rig, known("high", priority=10, cpu="60"), n0=["fill0"]) == {"n0": ["fill0"]}
    if victim_gone:
        rig.event(known("fill0"), deleted=True)
    if taken:
        rig.event(known("peer", on="n0", priority=10, cpu="60"))
    nominated = known("high", priority=10, cpu="60", status={"nominatedNodeName": "n0"})
    assert preempt(rig, nominated, n1=["fill1"]) == expected


def test_a_repeated_preemption_waits_until_the_first_has_shown():
    rig = Rig(cluster())
    assert preempt(rig, HIGH, n1=["db1"]) == {"n1": ["db1"]}
    assert preempt(rig, HIGH, n0=["db0"]) == {}
    rig.wait(5)
    assert rig.records.get("high").search.wake_at == rig.now
    assert preempt(rig, HIGH, n0=["db0"]) == {"n0": ["db0"]}


def budget(app, allowed, **fields):
    return Budget("default", app, Selector.equal_to({"app": app}), allowed, **fields)


def victims(running, pod, budgets=()):
    cache, pod = cache_of([*nodes(1), *running]), read(pod)
    found = plan(
        cache, pod, "n0", candidates(cache, pod, ["n0"], whole_domain=True)["n0"], Allowance(cache, budgets)
    )
    return sorted(each.name for each in found.victims)


def test_under_a_cap_the_fewest_and_lowest_go_and_budgets_steer_the_choice():
    running = [known(f"p{i}", f"app{i}", on="n0", priority=i, status=READY) for i in range(3)]
    pod = known("high", priority=10, extra=rules(apart=[term({}, maxPerDomain=3)]))
    assert victims(running, pod) == ["p0"]
    assert victims(running, pod, [budget("app0", 0)]) == ["p1"]


def test_one_owner_of_a_cap_goes_rather_than_several_that_it_counts():
    owner = known("owner", on="n0", priority=5, extra=rules(apart=[term("web", maxPerDomain=1)]))
    assert victims([owner, *(known(f"w{i}", "web", on="n0") for i in range(3))], HIGH) == ["owner"]


@pytest.mark.parametrize(
    ("budgets", "expected"),
    [
        ([], True),
        ([budget("db", 2)], True),
        ([budget("db", 1)], False),
        ([budget("db", 5)] * 2, False),
        ([budget("x", 0)], True),
    ],
)
def test_victims_add_up_against_a_budget(budgets, expected):
    cache = cache_of([known(name, "db", status=READY) for name in "ab"])
    assert Allowance(cache, budgets).permits(cache.pods.values()) is expected


@pytest.mark.parametrize(
    ("status", "fields", "expected"),
    [
        (READY, {"desired_healthy": 2}, False),
        ({"phase": "Pending"}, {"desired_healthy": 3}, True),
        ({"phase": "Running"}, {"desired_healthy": 1}, True),
        ({"phase": "Running"}, {"desired_healthy": 2}, False),
        ({"phase": "Running"}, {"desired_healthy": 2, "always_allow_unhealthy": True}, True),
    ],
)
def test_readiness_counts_as_it_does_for_the_eviction_api(status, fields, expected):
    cache = cache_of([known("victim", "db", status=status), known("other", "db", status=READY)])
    assert Allowance(cache, [budget("db", 0, **fields)]).permits([cache.pods["victim"]]) is expected
