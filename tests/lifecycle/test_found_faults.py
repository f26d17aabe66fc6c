"""Each fault that was found in the life cycle, as the shortest script of events that shows it."""

from itertools import pairwise

import pytest

from extender.lifecycle import informers
from extender.lifecycle.events import Observed
from extender.lifecycle.states import Accepted
from extender.lifecycle.transitions import MoveCause
from extender.readers.storage import read_claim
from tests.harness.build import ZONE, claim, known, mounts, namespace, nodes, rules, term
from tests.harness.in_process import Rig, raw
from tests.harness.script import Script, version_of
from tests.lifecycle.test_evicting import budget, db
from tests.lifecycle.test_transitions import FAILED, HIGH, LEAVING, SAMPLE, evict_for_high, sampled

DB = known("db", "db", volumes=mounts("data"))
FRIEND = known("friend", near=[term("db")])


def test_the_old_annotation_of_a_bound_claim_places_no_pod_after_a_restart():
    script = Script([*nodes(3), DB, FRIEND, claim("data", selected="n0", volume="pv")])
    script.wait(1)
    assert script.cache.pods["db"].node == ""
    assert script.bind(FRIEND, "n0") != ""
    assert script.made("CreateBinding") == []


@pytest.mark.parametrize("status", [429, 500])
def test_a_nomination_that_fails_after_the_evictions_is_made_again(status):
    victims = [known(f"db{i}", "db", on=f"n{i}") for i in range(2)]
    script = Script([*nodes(2), *victims, HIGH], preemption="node")
    script.failing["Nominate"] = status
    evict_for_high(script)
    script.failing.clear()
    script.wait(5)
    assert script.cache.pods["high"].nominated == "n0"


@pytest.mark.parametrize("queued", ["Withdraw", "Nominate"])
def test_a_queued_write_leaves_a_newer_nomination_of_the_schedulers_alone(queued):
    script, pod = sampled()
    script.stalled.add(queued)
    script.wait(1)
    script.allowed(pod, SAMPLE)
    script.wait(3)
    assert script.in_flight
    script.event(pod | {"status": FAILED | {"nominatedNodeName": "n7"}})
    script.resume()
    assert script.cache.pods["p"].nominated == "n7"


def test_any_of_a_pods_claims_can_announce_its_node():
    first = known("a", "db", apart=[term("db", ZONE)], volumes=mounts("old", "new"))
    script = Script([*nodes(3), claim("new")])
    script.event(claim("old", selected="n1", volume="pv"))
    script.event(first)
    script.allowed(first)
    script.event(claim("new", selected="n0"))
    assert script.allowed(known("b", "db")) == ["n1", "n2"]


def test_a_change_to_a_claim_that_was_bound_before_the_offer_announces_nothing():
    pod = known("db", "db", volumes=mounts("old", "new"))
    script = Script([*nodes(3), pod, claim("new"), claim("old", selected="n1", volume="pv")])
    script.allowed(pod)
    script.event(claim("old", selected="n1", volume="pv", resources={"requests": {"storage": "2Gi"}}))
    assert script.cache.pods["db"].node == ""


def test_a_pod_is_not_bound_before_the_partner_that_waits_for_its_volume():
    script = Script([*nodes(3), DB, FRIEND, claim("data")])
    script.allowed(DB)
    script.event(claim("data", selected="n0"))
    assert script.allowed(FRIEND) == ["n0"]
    script.bind(FRIEND, "n0")
    script.wait(5)
    assert script.made("CreateBinding") == []
    assert script.bind(DB, "n0") == script.bind(FRIEND, "n0") == ""


@pytest.mark.parametrize(("status", "bound"), [(None, ["db", "friend"]), (403, ["db"])])
def test_a_pod_follows_a_partner_in_flight_only_if_that_binding_lands(status, bound):
    partner = known("db", "db")
    script = Script([*nodes(3), partner, FRIEND])
    script.stalled.add("CreateBinding")
    script.allowed(partner)
    script.bind(partner, "n0")
    script.allowed(FRIEND)
    script.bind(FRIEND, "n0")
    script.failing["CreateBinding"] = status
    script.resume()
    assert [each.pod.name for each in script.made("CreateBinding")] == bound


@pytest.mark.parametrize("labels", [{}, {"scheduling.x-k8s.io/pod-group": "g"}])
def test_a_pod_is_not_passed_while_its_last_bind_is_unsettled(labels):
    member = known("m", "job", apart=[term("job")], labels=labels)
    script = Script([*nodes(3), member])
    script.failing = {"CreateBinding": 500, "GetPod": 500}
    script.bind(member, script.allowed(member)[0])
    assert "not settled" in script.allowed(member)


def test_a_pod_that_came_and_went_while_the_watch_was_down_holds_nobody_back():
    unseen = known("unseen", "db", apart=[term("db")], volumes=mounts("data"))
    script = Script([*nodes(3), claim("data")])
    script.allowed(unseen)
    script.send(Observed("pods", script.version, removed=informers.keys(script.context, "pods"), listed=True))
    assert script.allowed(known("next", "db")) == ["n0", "n1", "n2"]


def test_a_move_outside_the_table_is_logged_and_counted_and_costs_one_bind(caplog):
    pod = known("a")
    rig = Rig([*nodes(1), pod])
    rig.allowed(pod)
    assert not rig.records.move(rig.records.get("a"), Accepted("n0", 0, 0), MoveCause.SUCCEEDED, rig.now)
    assert "Illegal move" in rig.bind(pod, "n0")
    assert "from Offered to Accepted when the write succeeds" in caplog.text
    assert (caplog.records[0].message, caplog.records[0].fields) == (
        "Illegal move",
        {"pod": "default/a", "uid": "a"},
    )
    assert rig.metric("illegal_moves_total") == 1
    assert rig.bind(pod, "n0") == ""


def test_a_nomination_that_no_scheduler_was_there_to_try_is_made_again():
    script, pod = sampled()
    script.wait(45)
    assert script.allowed(pod, SAMPLE) == []
    script.wait(2)
    assert [each.nominate for each in script.made("Nominate")] == ["n100", "n100"]


def test_a_pod_is_woken_when_a_namespaces_label_takes_it_out_of_a_policy():
    pod = known("web", "web", status=FAILED)
    script = Script([namespace("default", team="a"), *nodes(1), pod])
    team = {"matchLabels": {"team": "a"}}
    script.set_policy({"name": "p", "namespaceSelector": team, "rules": rules(near=[term("db")])})
    assert script.allowed(pod) == []
    script.wait(2)
    assert script.made("Wake") == []
    script.event(namespace("default", team="b"))
    script.wait(2)
    assert len(script.made("Wake")) == 1


def test_a_nominated_node_that_our_own_rules_refused_does_not_count_as_turned_down():
    script, pod = sampled()
    script.wait(1)
    script.event(rival := known("rival", "rival", on="n100"))
    assert script.allowed(pod, ["n100"]) == script.allowed(pod, SAMPLE) == []
    script.event(rival, deleted=True)
    script.event(pod)
    script.wait(5)
    assert [each.nominate for each in script.made("Nominate")] == ["n100", "n100"]


def test_a_nominated_node_that_had_lost_its_partner_does_not_count_as_turned_down():
    script, pod = sampled()
    script.wait(1)
    script.event(known("db", "db"), deleted=True)
    assert script.allowed(pod, ["n100"]) == script.allowed(pod, SAMPLE) == []
    script.event(known("next", "db", on="n100"))
    script.event(pod)
    script.wait(5)
    assert [each.nominate for each in script.made("Nominate")] == ["n100", "n100"]


@pytest.mark.parametrize(("mode", "at_first"), [("node", {}), ("off", {"n0": ["new"]})])
def test_a_victim_that_the_watch_has_not_shown_cannot_be_judged_against_budgets(mode, at_first):
    script = Script([*nodes(1), HIGH], preemption=mode)
    assert script.preempt(HIGH, n0=["new"]) == at_first
    script.event(known("new", on="n0"))
    script.wait(6)
    assert len(script.made("Wake")) == (mode == "node")
    assert script.preempt(HIGH, n0=["new"]) == {"n0": ["new"]}


def test_a_refused_eviction_leaves_the_charge_of_another_preemptor_with_the_same_victim():
    second = known("second", "web", priority=10, apart=[term("db")], status=FAILED)
    third = known("third", priority=10, status=FAILED)
    script = Script([*nodes(2), db("db0", "n0"), db("db1", "n1"), HIGH, second, third], preemption="node")
    script.budgets = [budget(allowed=1, desired_healthy=1)]
    script.stalled = {"Evict"}
    assert script.allowed(HIGH, ["n0"]) == script.allowed(second, ["n0"]) == []
    script.wait(1)
    assert [each.victim.name for each in script.in_flight] == ["db0", "db0"]
    script.failing["Evict"] = [429]
    script.finish(script.in_flight.pop(0))
    assert script.preempt(third, n1=["db1"]) == {}


def with_a_late_bind():
    """The scheduler has given up a bind to n1, which waits here for the watch."""
    script = Script([*nodes(2), db("db0", "n0"), HIGH], preemption="node")
    script.stalled = {"CatchUp"}
    script.start_bind(HIGH, "n1")
    script.stalled.clear()
    assert script.allowed(HIGH, ["n0"]) == []
    return script


def test_nothing_is_evicted_for_a_pod_whose_bind_is_undecided():
    script = with_a_late_bind()
    script.wait(2)
    script.resume()
    assert (script.made("Evict"), script.state("high")) == ([], "Accepted")


def test_the_scheduler_gets_no_victim_for_a_pod_whose_bind_is_undecided():
    script = with_a_late_bind()
    assert script.preempt(HIGH, n0=["db0"]) == {}
    script.wait(6)
    assert len(script.made("Wake")) == 1


def test_the_undecided_bind_of_another_pod_holds_back_no_eviction():
    other = known("other")
    script = Script([*nodes(2), db("db0", "n0"), HIGH, other], preemption="node")
    script.stalled = {"CatchUp"}
    script.start_bind(other, "n1")
    assert script.preempt(HIGH, n0=["db0"]) == {"n0": ["db0"]}


def test_a_victim_that_left_before_its_eviction_was_refused_needs_no_refund():
    script = Script([*nodes(1), db("db0", "n0"), HIGH], preemption="node")
    script.stalled = {"Evict"}
    script.allowed(HIGH)
    script.wait(1)
    script.event(db("db0", "n0", meta=LEAVING))
    script.wait(1)
    script.failing["Evict"] = [429]
    script.resume()
    assert (script.state("high"), list(script.context.ledger.going())) == ("Waiting", [])


def test_the_eviction_goes_ahead_once_that_bind_has_failed():
    script = with_a_late_bind()
    script.wait(2)
    assert script.made("Evict") == []
    script.failing["CatchUp"] = [429]
    script.resume()
    script.wait(3)
    assert [each.victim.name for each in script.made("Evict")] == ["db0"]


@pytest.mark.parametrize(("by_an_extender", "state"), [("n1", "Offered"), ("n0", "Assumed")])
def test_only_the_schedulers_nomination_announces_a_node(by_an_extender, state):
    """After a hand-over, the other extender can still nominate a pod that it had refused."""
    script = Script([*nodes(2), claim("data"), DB])
    script.allowed(DB)
    mark = {"type": "affinity-extender/Nominated", "status": "True", "message": by_an_extender}
    script.event(DB | {"status": {"nominatedNodeName": "n1", "conditions": [mark]}})
    assert script.state("db") == state


def test_an_earlier_attempts_announcement_that_arrives_late_moves_no_pod():
    script = Script([*nodes(2), claim("data"), DB])
    late = read_claim(raw(version_of(claim("data", selected="n0"), script.version + 1)))
    script.version += 1
    script.event(DB)
    assert script.allowed(DB, ["n1"]) == ["n1"]
    script.send(Observed("persistentvolumeclaims", late.version, [late]))
    assert script.allowed(known("rival", apart=[term("db")])) == ["n0"]


def test_no_victim_goes_for_a_node_that_a_blocker_took_while_it_was_asked_whether_there_are_budgets():
    script = Script([*nodes(1), known("fill", on="n0"), HIGH], preemption="node")
    script.stalled.add("ListBudgets")
    call = script.preempt(HIGH, n0=["fill"])
    script.event(db("late", "n0"))
    script.resume()
    assert script.replies[call] == {}


def test_a_half_cleared_node_stays_held_when_the_last_eviction_is_refused_twice():
    script = Script([*nodes(1), db("db0", "n0"), db("db1", "n0"), HIGH], preemption="node")
    script.failing["Evict"] = [None, *[429] * 99]
    assert script.allowed(HIGH) == []
    script.wait(0.2)
    script.event(db(script.made("Evict")[0].victim.name, "n0"), deleted=True)
    script.wait(5)
    assert len(script.made("Evict")) > 2
    assert script.allowed(known("newcomer", "db")) == []
    assert script.cache.holds["high"].node == "n0"


def test_an_eviction_that_is_always_refused_is_tried_less_and_less_often():
    script = Script([*nodes(1), db("db0", "n0"), HIGH], preemption="node")
    script.failing["Evict"] = 429
    assert script.allowed(HIGH) == []
    script.wait(10, step=0.25)
    times = script.times("Evict")
    assert [later - earlier for earlier, later in pairwise(times)] == [0.25, 0.5, 1, 2, 4]


def turn_down_the_nomination(script, pod):
    script.wait(1)
    assert script.allowed(pod, SAMPLE) == []
    script.wait(5)
    assert [each.nominate for each in script.made("Nominate")] == ["n100"]


@pytest.mark.parametrize("end", ["expires", "is deleted", "is filtered again", "is refused"])
def test_a_node_is_nominated_again_when_the_scheduler_gives_up_room_that_we_never_saw_taken(end):
    script, pod = sampled()
    script.event(other := known("other", "other", apart=[term("db", ZONE)]))
    assert script.allowed(other)
    turn_down_the_nomination(script, pod)
    if end == "is deleted":
        script.event(other, deleted=True)
    elif end == "is filtered again":
        assert script.allowed(other)
    elif end == "is refused":
        assert script.allowed(other, ["n100"]) == []
    script.wait(30 if end == "expires" else 2)
    assert [each.nominate for each in script.made("Nominate") if each.pod.uid == "p"] == ["n100", "n100"]


def test_a_node_is_nominated_again_when_a_bind_to_it_fails_before_the_reservation():
    script, pod = sampled()
    script.event(other := known("other", "other"))
    turn_down_the_nomination(script, pod)
    script.failing["CatchUp"] = 500
    assert script.bind(other, "n100") != ""
    script.wait(2)
    assert [each.nominate for each in script.made("Nominate")] == ["n100", "n100"]


@pytest.mark.parametrize("end", ["bound", "offered later"])
def test_an_offer_that_cannot_have_kept_the_room_gives_a_node_no_other_try(end):
    script, pod = sampled()
    script.event(other := known("other", "other"))
    if end == "bound":
        assert script.allowed(other)
    turn_down_the_nomination(script, pod)
    if end == "bound":
        assert script.bind(other, "n0") == ""
    else:
        assert script.allowed(other)
        script.event(other, deleted=True)
    script.wait(2)
    assert [each.nominate for each in script.made("Nominate")] == ["n100"]
