"""A bind: its check, its Binding, and each way in which the server's answer can go."""

import pytest

from extender.lifecycle.bind.filtering import HELD_BACK
from extender.lifecycle.bind.partners import NOT_BOUND_YET
from extender.lifecycle.events import Bind, Filter, Observed, WatchFailed
from extender.model.errors import ApiError
from extender.model.objects import DELETION_COST
from tests.harness.build import ZONE, claim, known, mounts, nodes, owned_by, spread, term
from tests.harness.in_process import read
from tests.harness.script import Script, version_of
from tests.lifecycle.test_transitions import LEAVING

A, B = (known(name, "web", apart=[term("web")]) for name in "ab")
ABOUT_A = {"pod": "default/a", "uid": "a", "node": "n0"}
INJECTED = "the API server answered {}: injected"
GONE = "the pod is gone, or another pod has its name now"


@pytest.fixture
def script():
    script = Script([*nodes(2), A, B])
    assert script.allowed(A) == ["n0", "n1"]
    return script


def last_reset(script, uid="a"):
    reset = script.records.resets[uid]
    assert reset.at == script.now
    return reset.reason, next(
        message for _, message, _ in reversed(script.logs) if message.startswith("Reset")
    )


def test_the_first_bind_catches_up_and_names_the_version_that_it_saw(script):
    assert script.bind(A, "n0") == ""
    (binding,) = script.made("CreateBinding")
    assert script.kinds() == ["CatchUp", "CreateBinding"]
    assert (binding.pod.version, binding.node, binding.deletion_cost) == (101, "n0", None)
    assert script.logs == [("info", "Bound", ABOUT_A)]
    assert script.allowed(B) == ["n1"]


@pytest.mark.parametrize(
    ("pause", "fails", "again"), [(2.8, False, False), (3.2, False, True), (1, True, True)]
)
def test_it_catches_up_again_after_a_quiet_spell_or_a_failed_watch(script, pause, fails, again):
    script.bind(A, "n0")
    script.event(version_of(A, 0, nodeName="n0"))
    if fails:
        script.send(WatchFailed("pods", 0))
    script.wait(pause)
    script.allowed(B)
    assert script.bind(B, "n1") == ""
    assert len(script.made("CatchUp")) == 1 + again


def test_steady_binds_need_no_second_catch_up():
    script = Script(nodes(1))
    for i in range(5):
        script.event(pod := known(f"p{i}"))
        script.allowed(pod)
        assert script.bind(pod, "n0") == ""
        script.event(version_of(pod, 0, nodeName="n0"))
        script.wait(2)
    assert len(script.made("CatchUp")) == 1


def test_a_watch_that_does_not_show_the_catch_up_fails_the_bind_after_three_seconds(script):
    script.shows_writes = False
    call = script.start_bind(A, "n0")
    script.wait(2.8)
    assert call not in script.replies
    script.wait(0.4)
    error = "the cache has not caught up with the API server yet"
    assert (str(script.replies[call]), script.made("CreateBinding")) == (error, [])
    assert script.logs[-1] == ("warning", f"Not bound: {error}", ABOUT_A)
    assert script.records.resets["a"].reason == "bind_refused"
    assert f"Reset ({error}). Previously: Offered" in script.logs[0]
    assert script.context.freshness.lag(script.now) == pytest.approx(3.2)


@pytest.mark.parametrize(("node", "error"), [("n0", ""), ("n1", "the pod is already bound to n1")])
@pytest.mark.parametrize("shown_by", ["the watch", "the catch-up", "a read"])
def test_a_pod_that_has_a_node_is_not_bound_again(shown_by, node, error):
    script, bound = Script([*nodes(2), A]), version_of(A, 0, nodeName=node)
    if shown_by == "the watch":
        script.event(bound)
    else:
        script.on_server["a"], script.shows_writes = bound, False
    if shown_by == "the catch-up":
        script.allowed(A)
    assert script.bind(A, "n0") == error
    assert script.kinds() == {"the watch": [], "the catch-up": ["CatchUp"], "a read": ["GetPod"]}[shown_by]


def test_a_repeated_bind_succeeds_on_the_same_node_only(script):
    assert [script.bind(A, node) for node in ("n0", "n0", "n1")] == ["", "", "the pod is already bound to n0"]
    assert len(script.made("CreateBinding")) == 1


def test_a_repeat_that_waited_beside_the_first_sends_no_second_binding(script):
    script.shows_writes = False
    calls = [script.start_bind(A, "n0") for _ in range(2)]
    script.shows_writes = True
    script.wait(0.2)
    assert (script.replies[calls[0]], len(script.made("CreateBinding"))) == (None, 1)
    assert "not settled" in str(script.replies[calls[1]])


def test_a_bind_beside_one_in_flight_is_turned_away(script):
    script.stalled.add("CreateBinding")
    script.start_bind(A, "n0")
    assert script.bind(A, "n0") == "an earlier bind of the pod, to n0, is not settled yet"
    assert script.state("a") == "Binding"


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (
            Bind("default", "a", "", "n0"),
            "PodUID is empty, so the pod cannot be told from another of its name",
        ),
        (Bind("default", "b", "a", "n0"), "PodUID belongs to a pod of another name"),
        (Bind("default", "c", "c", "n0"), GONE),
        (
            Bind("default", "a", "a", "n9"),
            "node n9 is refused: node(s) were not yet known to affinity-extender",
        ),
    ],
)
def test_a_bind_that_names_the_wrong_thing(script, call, error):
    assert (str(script.call(call)), script.made("CreateBinding")) == (error, [])


def test_a_pod_that_was_never_filtered_is_read_and_checked():
    script = Script([*nodes(2), version_of(B, 5, nodeName="n0")])
    script.on_server["a"] = version_of(A, 7)
    assert script.bind(A, "n0") == "node n0 is refused: node(s) didn't match pod anti-affinity rules"
    assert script.state("a") is None
    assert script.bind(A, "n1") == ""


def test_a_refusal_names_the_rule_that_cannot_be_read():
    pod = known("p", extra="nonsense: 1")
    assert "rules cannot be read: annotation" in Script([*nodes(1), pod]).bind(pod, "n0")


@pytest.mark.parametrize("deleted", [True, False], ids=["deleted", "terminating"])
def test_a_pod_that_leaves_after_its_filter_is_not_bound(script, deleted):
    script.event(A | {"metadata": A["metadata"] | LEAVING}, deleted=deleted)
    assert script.bind(A, "n0") == (GONE if deleted else "the pod is gone, or is being deleted")


def test_a_snapshot_binds_in_memory_and_only_pods_that_it_knows():
    script = Script([*nodes(2), A], watched=())
    assert (
        script.bind(B, "n0")
        == "the pod is not in the snapshot and was not filtered, so its rules are unknown"
    )
    assert script.bind(A, "n0") == ""
    assert (script.cache.pods["a"].node, script.requests, script.records.by_uid) == ("n0", [], {})


def test_a_refused_binding_frees_the_node_and_asks_nothing_more(script):
    script.failing["CreateBinding"] = 403
    assert script.bind(A, "n0") == INJECTED.format(403)
    assert last_reset(script) == (
        "bind_failed",
        f"Reset ({INJECTED.format(403)}). Previously: Reserved on n0",
    )
    assert (script.kinds(), script.allowed(B)) == (["CatchUp", "CreateBinding"], ["n0", "n1"])


def test_a_conflict_that_no_rule_can_see_is_bound_on_the_newer_version(script):
    script.stalled.add("CreateBinding")
    call = script.start_bind(A, "n0")
    script.failing["CreateBinding"], script.on_server["a"] = [409], version_of(A, 200)
    script.resume()
    assert (script.replies[call], [each.pod.version for each in script.made("CreateBinding")]) == (
        None,
        [101, 200],
    )


def test_conflicts_end_after_four_bindings(script):
    script.stalled.add("CreateBinding")
    script.failing["CreateBinding"] = 409
    call = script.start_bind(A, "n0")
    while script.in_flight:
        script.on_server["a"] = version_of(A, 200 + len(script.requests))
        script.finish(script.in_flight.pop())
    assert (str(script.replies[call]), len(script.made("CreateBinding"))) == (INJECTED.format(409), 4)
    assert (script.made("Fence"), script.state("a")) == ([], None)


@pytest.mark.parametrize(
    ("status", "server_has", "writes", "error", "node", "detail"),
    [
        (409, version_of(known("a", "db"), 200), [], True, "", "the API server shows the pod unbound"),
        (409, version_of(A, 101), [], True, "", "the API server shows the pod unbound"),
        (409, None, [], True, "", GONE),
        (409, version_of(A, 200, nodeName="n0"), [], False, "n0", ""),
        (409, version_of(A, 200, nodeName="n1"), [], True, "n1", ""),
        (504, version_of(A, 200), ["Fence"], True, "", "the API server shows the pod unbound"),
        (504, None, [], True, "", GONE),
        (504, version_of(A, 200, nodeName="n0"), [], False, "n0", ""),
        (504, version_of(A, 200, nodeName="n1"), [], True, "n1", ""),
    ],
)
def test_after_a_conflict_or_no_answer_the_server_decides(
    script, status, server_has, writes, error, node, detail
):
    script.stalled.add("CreateBinding")
    call = script.start_bind(A, "n0")
    script.failing["CreateBinding"], script.on_server["a"] = status, server_has
    script.resume()
    assert script.kinds()[1:] == ["CreateBinding", "GetPod", *writes]
    assert str(script.replies[call]) == (INJECTED.format(status) if error else "None")
    assert (script.cache.pods["a"].node, script.state("a")) == (node, "Accepted" if node else None)
    if detail:
        assert last_reset(script) == ("bind_failed", f"Reset ({detail}). Previously: Reserved on n0")


def test_a_binding_that_lands_just_before_the_fence_counts(script):
    script.failing["CreateBinding"] = 504
    script.stalled.add("Fence")
    call = script.start_bind(A, "n0")
    script.on_server["a"], script.shows_writes = version_of(A, 200, nodeName="n0"), False
    script.resume()
    assert (script.replies[call], script.allowed(B)) == (None, ["n1"])


@pytest.mark.parametrize(("lands", "allowed"), [(True, ["n1"]), (False, ["n0", "n1"])])
def test_an_unknown_outcome_holds_the_node_and_is_asked_about_until_it_is_known(script, lands, allowed):
    script.failing = {"CreateBinding": 504, "GetPod": [500, 500, ApiError(429, "later", retry_after=3)]}
    assert script.bind(A, "n0") == INJECTED.format(504)
    script.wait(3.5, step=0.25)
    assert (script.state("a"), script.records.get("a").state.at, script.allowed(B)) == (
        "Unsettled",
        1000,
        ["n1"],
    )
    assert script.warnings()[1] == f"The bind of default/a is still not settled: {INJECTED.format(500)}"
    if lands:
        script.on_server["a"] = version_of(A, 200, nodeName="n0")
    script.wait(1, step=0.25)
    assert (script.times("GetPod"), len(script.made("Fence"))) == ([0, 0.5, 1, 4], int(not lands))
    assert script.allowed(B) == allowed


def test_a_bind_that_the_watch_never_shows_is_asked_about_every_thirty_seconds():
    script = Script([*nodes(2), A, B], max_staleness=500)
    script.allowed(A)
    script.bind(A, "n0")
    script.on_server["a"] = version_of(A, 200, nodeName="n0")
    script.records.schedule(script.records.get("a"), script.now + 5)
    script.wait(70, step=1)
    assert (script.times("GetPod"), script.allowed(B)) == ([30, 60], ["n1"])
    script.on_server["a"] = None
    script.wait(20, step=1)
    assert script.allowed(B) == ["n0", "n1"]


def test_an_answer_that_comes_after_the_pod_has_gone_changes_nothing(script):
    script.stalled.add("CreateBinding")
    script.start_bind(A, "n0")
    script.event(A, deleted=True)
    script.failing = {"CreateBinding": 504, "GetPod": 500}
    script.resume()
    assert (script.state("a"), script.allowed(B)) == (None, ["n0", "n1"])


DB = known("db", "db", apart=[term("db", ZONE)], volumes=mounts("data"))
RIVAL = known("rival", "db")


@pytest.fixture
def tied():
    script = Script([*nodes(2), DB, claim("data")])
    script.allowed(DB)
    script.event(claim("data", selected="n0"))
    script.event(claim("data", selected="n0", volume="pv"))
    return script


@pytest.mark.parametrize("failing", [{"CreateBinding": 403}, {"CreateBinding": 504, "GetPod": [500]}])
def test_a_pod_that_its_volume_ties_keeps_its_place_for_one_more_offer(tied, failing):
    tied.failing = failing
    assert "injected" in tied.bind(DB, "n0")
    tied.wait(29)
    reset = tied.records.resets["db"]
    assert (tied.state("db"), reset.reason, reset.previously) == ("Assumed", "bind_failed", "Reserved on n0")
    assert any(text.startswith("Reset (the API server ") for _, text, _ in tied.logs)
    assert tied.allowed(RIVAL) == ["n1"]
    tied.wait(2)
    assert tied.allowed(RIVAL) == ["n0", "n1"]


def test_it_keeps_its_place_when_the_catch_up_fails_but_not_when_the_check_does(tied):
    tied.failing["CatchUp"] = [500]
    assert (tied.bind(DB, "n0"), tied.state("db")) == (INJECTED.format(500), "Assumed")
    tied.event(version_of(RIVAL, 0, nodeName="n0"))
    error = "node n0 is refused: node(s) didn't match pod anti-affinity rules"
    assert (tied.bind(DB, "n0"), tied.state("db")) == (error, None)
    assert last_reset(tied, "db") == ("bind_refused", f"Reset ({error}). Previously: Assumed on n0")


def test_a_terminating_pod_keeps_no_place(tied):
    tied.stalled.add("CreateBinding")
    tied.start_bind(DB, "n0")
    tied.event(DB | {"metadata": DB["metadata"] | LEAVING})
    assert tied.state("db") == "Binding"
    tied.failing["CreateBinding"] = 403
    tied.resume()
    assert tied.state("db") is None


def test_a_bind_with_no_offer_waits_for_a_rival_whose_volume_is_being_made():
    script = Script([*nodes(2), DB, RIVAL, claim("data")])
    script.allowed(DB)
    assert script.bind(RIVAL, "n0") == HELD_BACK


def test_a_bind_with_no_offer_does_not_wait_for_a_rival_that_can_be_refused(script):
    assert script.bind(B, "n0") == ""
    assert "anti-affinity" in script.bind(A, "n0")


FRIEND = known("friend", near=[term("db")])


def test_a_bind_waits_three_seconds_for_its_partner(tied):
    assert tied.allowed(FRIEND) == ["n0"]
    call = tied.start_bind(FRIEND, "n0")
    tied.wait(2.8)
    assert call not in tied.replies
    tied.wait(0.4)
    assert str(tied.replies[call]) == NOT_BOUND_YET


def test_a_bind_goes_on_as_soon_as_its_partner_is_bound(tied):
    tied.allowed(FRIEND)
    call = tied.start_bind(FRIEND, "n0")
    assert (tied.bind(DB, "n0"), tied.replies[call]) == ("", None)


def test_a_bind_does_not_wait_when_another_partner_is_bound(tied):
    tied.event(version_of(RIVAL, 0, nodeName="n1"))
    tied.allowed(FRIEND)
    assert tied.bind(FRIEND, "n1") == ""


@pytest.mark.parametrize(("other_is", "waits"), [("Assumed", False), ("Binding", True)])
def test_the_first_of_a_group_waits_only_for_a_binding_in_flight(other_is, waits):
    first, other = (known(name, "g", near=[term("g")], volumes=mounts(name)) for name in ("first", "other"))
    script = Script([*nodes(1), first, other, claim("first"), claim("other")])
    script.allowed(other)
    script.stalled.add("CreateBinding")
    if other_is == "Binding":
        script.start_bind(other, "n0")
    script.allowed(first)
    script.start_bind(first, "n0")
    assert (script.state("other"), script.state("first")) == (other_is, "Assumed" if waits else "Binding")


def test_a_bind_checks_the_later_of_the_filters_and_the_informers_version():
    script = Script([*nodes(2), version_of(known("a"), 50), version_of(B, 5, nodeName="n0")])
    script.call(Filter(read(version_of(A, 60)), ["n0", "n1"]))
    assert "anti-affinity" in script.bind(A, "n0")
    script.send(Observed("pods", 200, [read(version_of(known("a"), 200))]))
    script.version = 200
    assert script.bind(A, "n0") == ""


def test_bindings_in_flight_get_different_costs_and_another_persons_cost_stays():
    def replica(name, **meta):
        return known(
            name, "web", meta=owned_by("ReplicaSet", "web") | meta, topologySpreadConstraints=[spread("web")]
        )

    pods = [replica("a"), replica("b"), replica("c", annotations={DELETION_COST: "5"})]
    script = Script([*nodes(1), *pods], keep_spread=True)
    for pod in pods:
        script.allowed(pod)
        assert script.bind(pod, "n0") == ""
    assert [each.deletion_cost for each in script.made("CreateBinding")] == [0, -1, None]


def test_a_pod_that_its_volume_ties_keeps_its_place_when_an_unknown_outcome_turns_out_unbound(tied):
    tied.failing = {"CreateBinding": 504, "GetPod": 500}
    tied.bind(DB, "n0")
    tied.wait(2)
    tied.failing.clear()
    tied.wait(1)
    tied.event(DB)
    assert (tied.state("db"), tied.records.resets["db"].at) == ("Assumed", pytest.approx(1002.4, abs=0.3))


def test_a_pod_with_volumes_that_was_only_offered_keeps_no_place_after_a_failed_bind():
    script = Script([*nodes(2), DB, claim("data", volume="pv")])
    script.allowed(DB)
    script.failing["CreateBinding"] = 403
    script.bind(DB, "n0")
    assert script.state("db") is None


def test_a_partner_that_is_bound_is_enough_beside_one_in_flight(tied):
    tied.event(version_of(RIVAL, 0, nodeName="n1"))
    tied.stalled.add("CreateBinding")
    tied.start_bind(DB, "n0")
    tied.allowed(FRIEND)
    tied.start_bind(FRIEND, "n1")
    assert (tied.state("db"), tied.state("friend")) == ("Binding", "Binding")


def test_a_binding_in_flight_fills_the_gap_that_its_cost_says():
    def replica(name, cost=None, **options):
        notes = (
            {} if cost is None else dict.fromkeys((DELETION_COST, "affinity-extender/deletion-cost"), cost)
        )
        meta = owned_by("ReplicaSet", "web") | {"annotations": notes}
        return known(name, "web", meta=meta, topologySpreadConstraints=[spread("web")], **options)

    pods = [replica("a"), replica("b")]
    script = Script(
        [*nodes(1), replica("old", "0", on="n0"), replica("older", "-2", on="n0"), *pods], keep_spread=True
    )
    for pod in pods:
        script.allowed(pod)
        script.bind(pod, "n0")
    assert [each.deletion_cost for each in script.made("CreateBinding")] == [-1, -3]


def test_a_cost_that_someone_sets_in_mid_bind_is_not_overwritten():
    owner = owned_by("ReplicaSet", "web")
    rule = [spread("web", ZONE)]
    pod = known("a", "web", meta=owner, topologySpreadConstraints=rule)
    theirs = owner | {"annotations": {DELETION_COST: "5"}}
    script = Script([*nodes(1), pod], keep_spread=True)
    script.allowed(pod)
    script.failing["CreateBinding"] = [409]
    script.on_server["a"] = version_of(known("a", "web", meta=theirs, topologySpreadConstraints=rule), 500)
    script.context.freshness.mark_caught_up(script.now)
    assert script.bind(pod, "n0") == ""
    assert [each.deletion_cost for each in script.made("CreateBinding")] == [0, None]
