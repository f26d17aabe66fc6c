"""Evictions of our own, and the scheduler's preemption: when victims go, and when they must not."""

from itertools import pairwise

import pytest

from extender.lifecycle.events import Tick
from extender.lifecycle.states import Pending
from extender.lifecycle.transitions import MoveCause
from extender.readers.kinds.budgets import read_budget
from tests.harness import build
from tests.harness.build import READY, ZONE, known, nodes, rules, term
from tests.harness.in_process import raw
from tests.harness.script import Script, version_of
from tests.lifecycle.test_transitions import FAILED, HIGH, LEAVING

INJECTED = "the API server answered {}: injected"


def db(name, node, **options):
    return known(name, "db", on=node, **{"status": READY} | options)


def budget(allowed, app="db", desired_healthy=0):
    status = {"disruptionsAllowed": allowed, "desiredHealthy": desired_healthy}
    return read_budget(raw(build.budget(app, status=status)))


def victims(script):
    return [each.victim.name for each in script.made("Evict")]


def refused(*items, count=1, pod=HIGH, **settings):
    script = Script([*nodes(count, zones=1), *items, pod], **{"preemption": "node"} | settings)
    assert script.allowed(pod) == []
    return script


def test_an_eviction_is_logged_recorded_and_followed_by_a_nomination():
    script = refused(db("db0", "n0"))
    script.wait(1)
    assert script.kinds()[:5] == ["ListBudgets", "CatchUp", "Evict", "RecordEvent", "Nominate"]
    event = script.made("RecordEvent")[0]
    assert (event.pod.name, event.reason) == ("db0", "Preempted")
    assert event.message == "Preempted by pod high on node n0, because of pod anti-affinity"
    about = {"pod": "default/db0", "uid": "db0", "preemptor": "default/high", "node": "n0"}
    assert script.logs == [("info", "Evicted", about)]
    assert (script.cache.holds["high"].node, list(script.context.ledger.going())) == ("n0", ["db0"])


def test_an_event_that_is_refused_names_the_right_that_it_needs():
    script = refused(db("db0", "n0"))
    script.failing["RecordEvent"] = [403]
    script.wait(1)
    assert script.warnings() == [
        f"Cannot record the eviction of default/db0 (needs create on events): {INJECTED.format(403)}"
    ]


@pytest.mark.parametrize(
    ("pod", "blocker", "settings"),
    [
        (HIGH, {}, {"preemption": "off"}),
        (HIGH, {}, {"read_only": True}),
        (HIGH, {"priority": 10}, {}),
        (version_of(HIGH, 0, preemptionPolicy="Never"), {}, {}),
        (version_of(HIGH, 0, nodeSelector={"no": "node"}), {}, {}),
    ],
)
def test_nothing_is_evicted_or_even_looked_into(pod, blocker, settings):
    script = refused(db("db0", "n0", **blocker), pod=pod, **settings)
    script.wait(10)
    assert set(script.kinds()) <= {"RecordEvent"}


@pytest.mark.parametrize(("mode", "expected"), [("node", []), ("domain", ["db1"])])
def test_only_domain_mode_reaches_a_node_that_was_not_offered(mode, expected):
    pod = known("high", priority=10, apart=[term("db", ZONE)], status=FAILED)
    script = Script([*nodes(2, zones=1), db("db1", "n1"), pod], preemption=mode)
    script.allowed(pod, ["n0"])
    script.wait(5)
    assert victims(script) == expected


def test_only_an_offered_node_is_cleared():
    script = Script([*nodes(2), db("db0", "n0"), db("db1", "n1"), HIGH], preemption="node")
    script.allowed(HIGH, ["n1"])
    script.wait(1)
    assert victims(script) == ["db1"]


def test_a_budget_is_looked_at_again_at_doubling_intervals_up_to_a_minute():
    script = refused(db("db0", "n0"))
    script.budgets = [budget(0)]
    script.wait(190, step=0.25)
    times = script.times("ListBudgets")
    assert [b - a for a, b in pairwise(times)] == [0.25, 0.5, 1, 2, 4, 8, 16, 32, 60, 60]
    assert victims(script) == []


def test_an_old_refusal_gets_a_wake_up_in_place_of_victims():
    script = refused(db("db0", "n0"))
    script.budgets = [budget(0)]
    script.wait(20)
    script.budgets = [budget(1)]
    script.wait(20)
    assert (victims(script), len(script.made("Wake"))) == ([], 1)
    script.allowed(HIGH)
    script.wait(0.6)
    assert victims(script) == ["db0"]


@pytest.mark.parametrize("kind", ["ListBudgets", "CatchUp"])
def test_a_request_that_fails_is_logged_and_the_attempt_is_made_again(kind):
    script = refused(db("db0", "n0"))
    script.failing[kind] = [500]
    script.wait(0.2)
    assert (victims(script), script.warnings()) == (
        [],
        [f"Cannot preempt for default/high now: {INJECTED.format(500)}"],
    )
    script.wait(0.6)
    assert victims(script) == ["db0"]


def test_budgets_are_read_for_each_namespace_that_has_a_blocker():
    pod = known("high", priority=10, apart=[term("db", namespaces=["default", "other"])], status=FAILED)
    script = refused(db("db0", "n0"), db("db1", "n0", ns="other"), pod=pod)
    script.budgets = [budget(0)]
    script.wait(0.2)
    assert ([each.namespace for each in script.made("ListBudgets")], victims(script)) == (
        ["default", "other"],
        [],
    )


def blocker_leaves(script):
    script.event(db("db1", "n1"), deleted=True)


def blocker_arrives(script):
    script.event(db("late", "n0"))
    script.event(db("later", "n1"))


def pod_is_bound(script):
    script.on_server["high"], script.shows_writes = version_of(HIGH, 0, nodeName="n1"), False


def scheduler_preempts(script):
    script.event(known("fill", on="n1", meta=LEAVING))
    script.on_server["high"] = HIGH | {"status": FAILED | {"nominatedNodeName": "n1"}}


def cache_goes_stale(script):
    script.now += 31


@pytest.mark.parametrize(
    "meanwhile", [blocker_leaves, blocker_arrives, pod_is_bound, scheduler_preempts, cache_goes_stale]
)
def test_no_victim_goes_on_a_plan_that_is_out_of_date(meanwhile):
    script = refused(db("db0", "n0"), db("db1", "n1"), count=2)
    script.stalled.add("CatchUp")
    script.wait(0.2)
    assert script.state("high") == "Preempting"
    meanwhile(script)
    script.resume()
    assert (victims(script), script.state("high"), script.cache.holds) == ([], "Waiting", {})


def test_a_plan_that_was_out_of_date_is_made_anew():
    script = refused(db("db0", "n0"), db("db1", "n1"), count=2)
    script.stalled.add("CatchUp")
    script.wait(0.2)
    blocker_arrives(script)
    script.resume()
    script.wait(1)
    assert sorted(victims(script)) == ["db0", "late"]


@pytest.mark.parametrize(
    ("answers", "tries", "going", "state"),
    [
        ([404], ["a", "b"], ["a", "b"], "Cleared"),
        ([409], ["a", "b"], ["a", "b"], "Cleared"),
        ([429], ["a"], [], "Waiting"),
        ([None, 429], ["a", "b"], ["a"], "Cleared"),
        ([504], ["a", "a", "b"], ["a", "b"], "Cleared"),
        ([504, 429], ["a", "a"], ["a"], "Cleared"),
        ([504, 504, 504], ["a", "a", "a"], ["a"], "Cleared"),
    ],
)
def test_a_victim_is_refunded_only_if_no_eviction_can_have_landed(answers, tries, going, state):
    script = refused(db("a", "n0"), db("b", "n0"))
    script.failing["Evict"] = list(answers)
    script.stalled = {"Nominate"}
    script.wait(0.25, step=0.25)
    script.stalled.add("ListBudgets")
    while script.state("high") == "Evicting":
        script.wait(0.25, step=0.25)
    assert (victims(script), sorted(script.context.ledger.going())) == (tries, going)
    assert [at for each, at in zip(tries, script.times("Evict"), strict=True) if each == "a"] == [
        0.25 + 2 * i for i in range(tries.count("a"))
    ]
    assert (bool(script.made("Nominate")), bool(script.cache.holds)) == (state == "Cleared",) * 2
    assert len(script.warnings()) == (len(going) < 2)
    assert all(each.startswith("Cannot preempt for default/high now: the API") for each in script.warnings())


@pytest.mark.parametrize("answer", [None, 504])
def test_no_more_victims_go_once_the_preemptor_has_gone(answer):
    script = refused(db("a", "n0"), db("b", "n0"))
    script.stalled.add("Evict")
    script.wait(0.2)
    script.event(HIGH, deleted=True)
    script.failing["Evict"] = answer
    script.resume()
    script.wait(5)
    assert (victims(script), list(script.context.ledger.going()), script.cache.holds) == (["a"], ["a"], {})


def test_four_pods_are_looked_into_at_once_and_each_gets_its_own_node():
    pods = [known(f"high{i}", priority=10, apart=[term("db")], status=FAILED) for i in range(6)]
    script = Script([*nodes(6), *(db(f"db{i}", f"n{i}") for i in range(6)), *pods], preemption="node")
    script.stalled.add("ListBudgets")
    for pod in pods:
        script.allowed(pod)
    script.wait(2)
    assert len(script.in_flight) == 4
    script.resume()
    script.wait(0.4)
    assert sorted(victims(script)) == [f"db{i}" for i in range(6)]


def test_a_long_search_lets_other_events_in_and_ends_at_fifty_plans():
    script = refused(*(db(f"db{i}", f"n{i}") for i in range(80)), count=80)
    script.stalled.add("CatchUp")
    script.wait(0.2)
    assert script.kinds() == ["ListBudgets", "Pause", "Pause", "CatchUp"]


@pytest.mark.parametrize(("seconds", "expected"), [(290, []), (310, ["db1"])])
def test_a_blocker_that_is_leaving_is_waited_for_until_it_is_five_minutes_late(seconds, expected):
    leaving = db("db0", "n0", meta={"deletionTimestamp": "2026-01-01T00:00:00Z"})
    script = refused(leaving, db("db1", "n1"), count=2)
    script.context.epoch = 1767225600 + seconds - script.now
    script.wait(1)
    assert (victims(script), script.cache.holds["high"].node) == (expected, "n1" if expected else "n0")


def test_an_equal_that_is_leaving_gives_no_claim_to_its_node():
    script = refused(db("db0", "n0", priority=10, meta=LEAVING), known("low", on="n0"))
    script.wait(2)
    assert script.cache.holds == {}


def test_a_victim_that_never_leaves_is_given_up_and_the_same_node_is_tried_again():
    script = refused(db("db0", "n0"), db("db1", "n1"), count=2, max_staleness=10)
    for _ in range(5):
        script.wait(9)
        script.allowed(HIGH)
    assert victims(script) == ["db0", "db0"]
    assert 40 <= script.times("Evict")[1] < 43


def test_the_ledger_forgets_a_victim_that_is_seen_leaving_but_nothing_while_the_cache_is_stale():
    script = refused(db("a", "n0"), db("b", "n0"))
    script.wait(1)
    script.event(db("a", "n0", meta=LEAVING))
    script.wait(0.2)
    script.now += 100
    script.send(Tick())
    assert list(script.context.ledger.going()) == ["b"]


LARGE = known("high", priority=10, cpu="40", apart=[term("db")], status=FAILED)


def cleared(*others):
    """The victim has gone from the one node, of 64 CPUs, and the nomination is not written yet."""
    script = refused(db("db0", "n0"), *others, pod=LARGE)
    script.stalled.add("Nominate")
    script.wait(1)
    script.event(db("db0", "n0"), deleted=True)
    return script


@pytest.mark.parametrize(
    ("rival", "allowed"),
    [
        ({"cpu": "25"}, []),
        ({"cpu": "25", "priority": 10}, []),
        ({"cpu": "24"}, ["n0"]),
        ({"cpu": "25", "priority": 11}, ["n0"]),
    ],
)
def test_the_cleared_room_is_kept_from_equal_and_lower_pods_before_the_nomination_lands(rival, allowed):
    script = cleared()
    assert script.allowed(known("rival", **rival)) == allowed
    assert script.allowed(LARGE) == ["n0"]


@pytest.mark.parametrize(
    ("item", "deleted"),
    [
        (LARGE, True),
        (known("small", on="n0", cpu="2", priority=20), True),
        (known("small", on="n0", cpu="1", priority=20), False),
        (build.node("n0", "z0", cpu="65"), False),
    ],
    ids=["the hold ends", "a pod leaves", "a pod shrinks", "the node grows"],
)
def test_a_pod_that_held_room_keeps_out_is_woken_once_there_is_room_for_it(item, deleted):
    rival = known("rival", cpu="23", status=FAILED)
    script = cleared(known("small", on="n0", cpu="2", priority=20), rival)
    assert script.allowed(rival) == []
    script.wait(2)
    assert script.state("rival") == "Waiting"
    script.event(item, deleted=deleted)
    script.wait(1)
    assert script.state("rival") == "Woken"
    assert script.allowed(rival) == ["n0"]


def test_two_equals_that_hold_one_node_do_not_keep_each_other_off_it():
    twins = [known(name, priority=10, cpu="40") for name in ("a", "b")]
    script = Script([*nodes(1), *twins])
    for name in ("a", "b"):
        script.cache.hold(script.cache.pods[name], "n0")
    assert script.allowed(twins[0]) == ["n0"]


def test_a_hold_ends_after_five_minutes():
    script = refused(db("db0", "n0"))
    script.wait(1)
    script.event(db("db0", "n0"), deleted=True)
    script.allowed(HIGH)
    script.wait(298, step=1)
    assert (script.state("high"), script.allowed(known("next", "db"))) == ("Pending", [])
    script.wait(2)
    assert (script.state("high"), script.cache.holds) == (None, {})


@pytest.mark.parametrize("change", ["the node goes", "the scheduler picks another"])
def test_a_cleared_node_that_is_no_longer_wanted_gets_a_wake_up_and_no_nomination(change):
    script = refused(db("db0", "n0"), db("db1", "n1"), count=2)
    script.stalled.add("Evict")
    script.wait(0.2)
    if change == "the node goes":
        script.event(build.node("n0"), deleted=True)
    else:
        script.event(known("fill", on="n1", meta=LEAVING))
        script.event(HIGH | {"status": FAILED | {"nominatedNodeName": "n1"}})
    script.resume()
    script.wait(0.6)
    assert (script.made("Nominate"), len(script.made("Wake"))) == ([], 1)


def fill(node, name=None, **options):
    return known(name or f"fill-{node}", "fill", on=node, status=READY, **options)


PLAIN = known("high", priority=10, status=FAILED)


def test_the_scheduler_keeps_its_choice_among_nodes_that_no_budget_covers():
    script = Script([*nodes(3), fill("n0"), fill("n1"), db("db2", "n2"), PLAIN], preemption="node")
    script.budgets = [budget(1)]
    reply = script.preempt(PLAIN, n0=["fill-n0"], n1=["fill-n1"], n2=["db2"])
    assert (reply, script.cache.holds) == ({"n0": ["fill-n0"], "n1": ["fill-n1"]}, {})


@pytest.mark.parametrize(
    ("on_n0", "on_n1", "chosen"),
    [
        ([5], [1, 1], "n1"),
        ([1, 1], [1], "n1"),
        ([3, 3], [3, 1], "n1"),
        ([1], [1], "n0"),
        ([1, 1, 1], [2], "n0"),
    ],
)
def test_under_a_budget_one_node_is_chosen_in_the_schedulers_order(on_n0, on_n1, chosen):
    pods = {
        node: [fill(node, f"{node}-{i}", priority=priority) for i, priority in enumerate(priorities)]
        for node, priorities in (("n0", on_n0), ("n1", on_n1))
    }
    script = Script([*nodes(2), *pods["n0"], *pods["n1"], PLAIN], preemption="node")
    script.budgets = [budget(9, "fill")]
    proposals = {node: [each["metadata"]["uid"] for each in pods[node]] for node in ("n1", "n0")}
    assert script.preempt(PLAIN, **proposals) == {chosen: proposals[chosen]}
    assert (script.cache.holds["high"].node, list(script.context.ledger.going())) == (
        chosen,
        proposals[chosen],
    )


@pytest.mark.parametrize(
    ("status", "pod", "reply", "wakes"),
    [(403, PLAIN, {"n0": ["fill-n0"]}, 0), (403, HIGH, {}, 0), (500, PLAIN, {}, 1)],
)
def test_budgets_that_cannot_be_read_stop_all_but_the_schedulers_own_choice(status, pod, reply, wakes):
    script = Script([*nodes(1), fill("n0"), db("db0", "n0"), pod], preemption="node")
    script.failing["ListBudgets"] = status
    assert script.preempt(pod, n0=["fill-n0"]) == reply
    script.wait(1)
    assert len(script.made("Wake")) == wakes
    assert script.warnings() == [
        "Budgets cannot be read for default/high (needs list on poddisruptionbudgets): "
        + INJECTED.format(status)
    ]


@pytest.mark.parametrize(("mode", "reply", "wakes"), [("node", {}, 1), ("off", {"n0": ["db0"]}, 0)])
def test_a_budget_that_refuses_brings_the_scheduler_back_later(mode, reply, wakes):
    script = Script([*nodes(1), db("db0", "n0"), PLAIN], preemption=mode)
    script.budgets = [budget(0)]
    assert script.preempt(PLAIN, n0=["db0"]) == reply
    script.wait(5)
    assert len(script.made("Wake")) == wakes


def test_a_node_is_judged_again_after_the_budgets_are_read():
    script = Script([*nodes(1), fill("n0"), HIGH], preemption="node")
    script.budgets = [budget(9)]
    script.stalled.add("ListBudgets")
    call = script.preempt(HIGH, n0=["fill-n0"])
    script.event(db("db0", "n0"))
    script.resume()
    assert script.replies[call] == {}


def test_blockers_are_added_on_the_node_alone_even_in_domain_mode():
    pod = known("high", priority=10, apart=[term("db", ZONE)])
    script = Script([*nodes(2, zones=1), fill("n0"), db("db1", "n1"), pod], preemption="domain")
    assert (script.preempt(pod, n0=["fill-n0"]), script.requests) == ({}, [])


def test_the_schedulers_victims_count_towards_a_cap():
    pod = known("high", priority=10, extra=rules(apart=[term("db", maxPerDomain=1)]))
    script = Script(
        [*nodes(1), db("a", "n0"), db("b", "n0", priority=1), db("c", "n0"), pod], preemption="node"
    )
    assert script.preempt(pod, n0=["b"]) == {"n0": ["b", "c"]}


def test_a_pod_whose_bind_is_under_way_gets_no_victims():
    script = Script([*nodes(1), fill("n0"), PLAIN], preemption="node")
    script.allowed(PLAIN)
    script.bind(PLAIN, "n0")
    assert (script.preempt(PLAIN, n0=["fill-n0"]), script.state("high")) == ({}, "Accepted")


def test_a_preemption_ends_an_offer():
    script = Script([*nodes(1), fill("n0"), PLAIN])
    script.allowed(PLAIN)
    script.preempt(PLAIN, n0=["fill-n0"])
    reset = script.records.resets["high"]
    assert (script.state("high"), reset.reason, reset.at) == ("Waiting", "refused_again", script.now)


@pytest.mark.parametrize(("victim_is_leaving", "wake_at"), [(False, 60), (True, 300)])
def test_a_pod_whose_victims_do_not_go_is_woken_in_the_end(victim_is_leaving, wake_at):
    script = Script([*nodes(1), fill("n0"), db("db0", "n0"), HIGH], preemption="node")
    assert script.preempt(HIGH, n0=["fill-n0"]) == {"n0": ["fill-n0", "db0"]}
    if victim_is_leaving:
        script.event(fill("n0", meta=LEAVING))
        script.event(db("db0", "n0", meta=LEAVING))
        script.send(Tick())
    assert script.preempt(HIGH, n0=["fill-n0"]) == {}
    script.wait(310, step=1)
    assert script.times("Wake") == [wake_at]


def test_a_second_preemption_within_five_seconds_is_put_off_and_not_forgotten():
    script = Script([*nodes(1), fill("n0"), PLAIN])
    assert [script.preempt(PLAIN, n0=["fill-n0"]) for _ in range(2)] == [{"n0": ["fill-n0"]}, {}]
    script.wait(5, step=1)
    assert (script.times("Wake"), script.preempt(PLAIN, n0=["fill-n0"])) == ([5], {"n0": ["fill-n0"]})


def test_no_eviction_of_ours_follows_the_schedulers_for_five_seconds():
    script = Script([*nodes(2), fill("n0"), db("db1", "n1"), HIGH], preemption="node")
    assert script.preempt(HIGH, n0=["fill-n0"]) == {"n0": ["fill-n0"]}
    script.event(db("db0", "n0", priority=10))
    script.allowed(HIGH)
    script.wait(7, step=0.25)
    assert script.times("Evict") == [5.25]


def test_an_eviction_that_is_refused_is_tried_again():
    script = refused(db("db0", "n0"))
    script.failing["Evict"] = [429]
    script.wait(1)
    assert (victims(script), script.made("Wake")) == (["db0", "db0"], [])


def test_a_node_that_closes_for_good_while_budgets_are_read_gets_no_victim():
    script = refused(db("db0", "n0"))
    script.stalled.add("CatchUp")
    script.wait(0.2)
    script.event(db("peer", "n0", priority=20))
    script.resume()
    script.wait(2)
    assert victims(script) == []


def test_a_cleared_node_is_nominated_before_a_better_one_that_sampling_hid():
    script = Script([*nodes(102), *(db(f"db{i}", f"n{i}") for i in range(102)), HIGH], preemption="node")
    script.failing["Nominate"] = [403]
    script.allowed(HIGH, [f"n{i}" for i in range(1, 101)])
    script.wait(3)
    assert {each.nominate for each in script.made("Nominate")} == {script.cache.holds["high"].node}


def test_a_preemption_that_finds_no_node_brings_no_wake_up():
    script = Script([*nodes(1), fill("n0"), db("db0", "n0", priority=20), HIGH], preemption="node")
    assert script.preempt(HIGH, n0=["fill-n0"]) == {}
    script.wait(5)
    assert script.made("Wake") == []


def test_a_blocker_in_another_namespace_than_the_victim_has_its_budget_read():
    pod = known("high", priority=10, apart=[term("db", namespaces=["other"])])
    script = Script([*nodes(1), fill("n0"), db("db0", "n0", ns="other"), pod], preemption="node")
    script.preempt(pod, n0=["fill-n0"])
    assert [each.namespace for each in script.made("ListBudgets")] == ["default", "other"]


def test_a_node_where_the_blockers_are_not_enough_is_dropped():
    blockers = [db("low", "n0"), db("peer", "n0", priority=10)]
    script = Script([*nodes(1), fill("n0"), *blockers, HIGH], preemption="node")
    assert script.preempt(HIGH, n0=["fill-n0"]) == {}


def test_a_preemptor_counts_once_when_its_hold_becomes_its_place():
    script = cleared()
    assert script.bind(LARGE, "n0") == ""
    assert script.allowed(known("rival", cpu="24")) == ["n0"]
    assert script.cache.holds == {}


def test_a_grant_outlasts_the_pods_search():
    script = refused(db("db0", "n0"), preemption="off")
    record = script.records.get("high")
    record.granted_until = script.now + 5
    script.records.move(record, Pending(), MoveCause.EXPIRED, script.now)
    script.wait(4)
    assert script.state("high") == "Pending"
    script.wait(2)
    assert script.state("high") is None


BULKY = known("large", "web", priority=10, cpu="60", apart=[term("db")], status=FAILED)


def filler(priority=10):
    return known("rival", on="n0", cpu="60", priority=priority)


def taken_by(pod, *others, **settings):
    """The blocker leaves n0, and this pod has that node before the refused one is looked at."""
    script = refused(db("db0", "n0"), *others, count=1 + len(others), pod=BULKY, **settings)
    script.event(db("db0", "n0"), deleted=True)
    script.event(pod)
    script.wait(1)
    return script


def test_a_node_that_a_rival_has_taken_does_not_put_off_the_eviction_on_another():
    script = taken_by(filler(), db("db1", "n1"))
    assert (script.made("Wake"), victims(script)) == ([], ["db1"])


def test_the_pod_is_woken_once_that_rival_leaves():
    script = taken_by(filler(), preemption="off")
    assert script.made("Wake") == []
    script.event(filler(), deleted=True)
    script.wait(1)
    assert len(script.made("Wake")) == 1


def test_the_scheduler_gets_its_turn_where_it_could_preempt_the_rival():
    script = taken_by(filler(priority=5), db("db1", "n1"))
    assert (len(script.made("Wake")), victims(script)) == (1, [])


def test_no_blocker_is_evicted_from_a_node_that_has_filled_since_it_was_offered():
    script = refused(db("db0", "n0"), pod=BULKY)
    script.event(filler())
    script.wait(5)
    assert victims(script) == []


def test_a_resource_that_the_scheduler_may_be_told_to_ignore_keeps_no_pod_asleep():
    pod = known("odd", "web", apart=[term("db")], status=FAILED)
    pod["spec"]["containers"][0]["resources"] = {"requests": {"example.test/seats": "1"}}
    script = refused(db("db0", "n0"), pod=pod)
    script.event(db("db0", "n0"), deleted=True)
    script.wait(1)
    assert len(script.made("Wake")) == 1
