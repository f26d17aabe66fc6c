"""The life cycle's transitions, one at a time, with the writes that can fail on the way."""

import pytest

from extender.lifecycle.bind.filtering import HELD_BACK
from extender.lifecycle.events import Bind, Filter, Observed, WatchFailed
from extender.lifecycle.requeue.waiting import NOMINATION_BUDGET
from extender.readers.kinds.budgets import read_budget
from tests.harness import build
from tests.harness.build import HOST, READY, ZONE, claim, known, mounts, nodes, term
from tests.harness.in_process import Rig, raw, read
from tests.harness.script import Script

LEAVING = {"deletionTimestamp": "2100-01-01T00:00:00Z"}
FAILED = {
    "conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "no"}]
}
A, B = (known(name, "db", apart=[term("db", ZONE)], volumes=mounts(name)) for name in "ab")
HIGH = known("high", "web", priority=10, apart=[term("db")], status=FAILED)
SAMPLE = [f"n{i}" for i in range(100)]


@pytest.fixture
def stateful():
    script = Script([*nodes(6), A, B, claim("a"), claim("b")])
    assert len(script.allowed(A)) == 6
    return script


@pytest.mark.parametrize(
    "announcement",
    [
        claim("a", selected="n0"),
        build.volume("pv", HOST, "n0", claimRef={"namespace": "default", "name": "a"}),
        A | {"status": {"nominatedNodeName": "n0"}},
    ],
    ids=["claim", "volume", "pod"],
)
def test_a_pod_is_held_back_until_the_others_node_is_announced(stateful, announcement):
    stateful.wait(60)
    assert stateful.allowed(B) == stateful.allowed(known("no-volume", "db")) == HELD_BACK
    assert len(stateful.allowed(known("unrelated"))) == 6
    stateful.event(announcement)
    stateful.wait(120)
    assert stateful.allowed(B) == ["n1", "n2", "n4", "n5"]


def test_a_failed_provisioning_frees_the_zone_but_not_the_pods_that_wait_for_the_next_choice(stateful):
    stateful.event(claim("a", selected="n0"))
    stateful.event(claim("a"))
    assert stateful.allowed(B) == HELD_BACK
    stateful.event(claim("a", selected="n1"))
    assert stateful.allowed(B) == ["n0", "n2", "n3", "n5"]


def test_a_pod_that_its_volume_ties_keeps_its_place_through_a_failed_bind(stateful):
    stateful.event(claim("a", selected="n0"))
    stateful.event(claim("a", selected="n0", volume="pv"))
    stateful.failing["CreateBinding"] = 429
    assert "429" in stateful.bind(A, "n0")
    assert stateful.allowed(B, ["n0", "n1"]) == ["n1"]


@pytest.mark.parametrize(
    "marked",
    [{"workloadRef": {"name": "w", "podGroup": "g"}}, {"labels": {"scheduling.x-k8s.io/pod-group": "g"}}],
)
def test_the_third_member_of_a_gang_is_refused_at_filter(marked):
    rig, members = Rig(nodes(2)), [known(f"m{i}", "job", apart=[term("job")], **marked) for i in range(8)]
    passed = [rig.allowed(each) for each in members]
    assert passed == [["n0"], ["n1"], *[[]] * 6]
    assert [rig.bind(members[i], passed[i][0]) for i in range(2)] == ["", ""]


def test_unmarked_replicas_that_are_filtered_before_any_bind_cannot_outnumber_the_nodes():
    script = Script(nodes(2), bind_wait=0.25)
    passed = []
    for i in range(3):
        passed.append(script.allowed(known(f"m{i}", "job", apart=[term("job")])))
        script.wait(1)
    assert passed == [["n0", "n1"], ["n0", "n1"], HELD_BACK]


def sampled(**options):
    pod = known("p", near=[term("db")], apart=[term("rival")], status=FAILED, **options)
    script = Script([*nodes(101), known("db", "db", on="n100"), pod])
    assert script.allowed(pod, SAMPLE) == []
    return script, pod


def test_a_node_that_a_rival_took_is_nominated_again_once_it_is_free():
    script, pod = sampled()
    script.wait(1)
    script.event(rival := known("rival", "rival", on="n100"))
    assert script.allowed(pod, ["n100"]) == script.allowed(pod, SAMPLE) == []
    script.wait(5)
    script.event(rival, deleted=True)
    script.wait(5)
    assert [each.nominate for each in script.made("Nominate")] == ["n100", "n100"]


def test_a_failed_withdrawal_is_made_again():
    script, pod = sampled()
    script.wait(1)
    script.allowed(pod, SAMPLE)
    script.failing["Withdraw"] = 500
    script.wait(3)
    script.failing.clear()
    assert script.cache.pods["p"].nominated == "n100"
    script.wait(3)
    assert script.cache.pods["p"].nominated == ""


def test_a_full_node_is_nominated_only_late_and_rarely_in_case_our_model_is_wrong():
    script, _ = sampled(cpu="100")
    script.wait(55)
    assert script.made("Nominate") == []
    script.wait(55)
    assert len(script.made("Nominate")) == len(script.made("Withdraw")) == 1


@pytest.fixture
def blocked():
    return Script(
        [*nodes(2), *(known(f"db{i}", "db", on=f"n{i}") for i in range(2)), HIGH], preemption="node"
    )


def evict_for_high(script):
    script.allowed(HIGH)
    script.wait(1)
    assert [each.victim.name for each in script.made("Evict")] == ["db0"]
    script.event(known("db0"), deleted=True)


def test_the_hold_outlasts_a_bind_that_fails(blocked):
    evict_for_high(blocked)
    blocked.failing["CreateBinding"] = 429
    assert blocked.allowed(HIGH) == ["n0"]
    assert "429" in blocked.bind(HIGH, "n0")
    assert blocked.allowed(known("replacement", "db")) == ["n1"]


def test_a_failed_nomination_after_an_eviction_costs_no_second_victim(blocked):
    blocked.failing = {"Nominate": 500}
    evict_for_high(blocked)
    blocked.wait(1)
    blocked.failing.clear()
    failed = len(blocked.made("Nominate"))
    blocked.wait(30)
    assert (failed, len(blocked.made("Nominate")), len(blocked.made("Evict"))) == (1, 2, 1)


def test_the_node_that_was_cleared_is_nominated_so_that_no_peer_takes_its_resources(blocked):
    evict_for_high(blocked)
    assert blocked.cache.pods["high"].nominated == "n0"


def test_a_preemptor_whose_cleared_node_was_taken_tries_again_within_a_second(blocked):
    blocked.allowed(HIGH)
    blocked.wait(0.2)
    blocked.event(known("db0"), deleted=True)
    blocked.event(known("rival", "db", on="n0", priority=10))
    blocked.wait(0.4)
    assert blocked.allowed(HIGH) == []
    blocked.wait(0.6)
    assert [each.victim.name for each in blocked.made("Evict")] == ["db0", "db1"]


@pytest.mark.parametrize("verb", ["filter", "preempt"])
@pytest.mark.parametrize("deleted", [True, False], ids=["deleted", "terminating"])
def test_a_pod_that_leaves_while_budgets_are_read_gets_no_victim_and_no_hold(blocked, verb, deleted):
    blocked.event(known("fill", on="n0"))
    blocked.stalled.add("ListBudgets")
    call = blocked.allowed(HIGH) if verb == "filter" else blocked.preempt(HIGH, n0=["fill"])
    blocked.wait(1)
    assert blocked.in_flight
    blocked.event(HIGH | {"metadata": HIGH["metadata"] | LEAVING}, deleted=deleted)
    blocked.resume()
    blocked.wait(5)
    assert verb == "filter" or blocked.replies[call] == {}
    assert (blocked.made("Evict"), blocked.cache.holds, blocked.context.records.by_uid) == ([], {}, {})


@pytest.mark.parametrize("first", ["scheduler", "added", "evictor"])
@pytest.mark.parametrize("second", ["scheduler", "added", "evictor"])
def test_every_kind_of_victim_draws_on_one_ledger(first, second):
    running = [known(f"db{i}", "db", on=f"n{i}", status=READY) for i in range(4)]
    script = Script(
        [*nodes(4), *running, *(known(f"fill{i}", on=f"n{i}") for i in range(2))], preemption="node"
    )
    script.budgets = [
        read_budget(raw(build.budget("db", status={"disruptionsAllowed": 1, "desiredHealthy": 3})))
    ]

    def removes(way, i):
        pod = known(f"high{i}", priority=10, apart=[] if way == "scheduler" else [term("db")])
        if way != "evictor":
            return bool(script.preempt(pod, **{f"n{i}": [f"db{i}" if way == "scheduler" else f"fill{i}"]}))
        script.event(pod)
        script.allowed(pod, [f"n{i}"])
        script.wait(10)
        return f"db{i}" in [each.victim.name for each in script.made("Evict")]

    assert [removes(first, 0), removes(second, 1)] == [True, False]


def test_a_watch_that_talks_but_does_not_show_our_bind_is_stale():
    script = Script([*nodes(2), HIGH], max_staleness=10)
    script.allowed(HIGH)
    assert script.bind(HIGH, "n0") == ""
    script.wait(9)
    assert len(script.allowed(known("p"))) == 2
    script.wait(2)
    assert "behind our own writes" in script.allowed(known("p"))
    script.event(HIGH | {"spec": HIGH["spec"] | {"nodeName": "n0"}})
    assert len(script.allowed(known("p"))) == 2


@pytest.mark.parametrize(
    ("calls_for", "meanwhile", "hands_over"),
    [
        (20, WatchFailed("pods", 0), True),
        (10, WatchFailed("pods", 0), False),  # An outage: the scheduler has lost its Lease by then.
        (20, WatchFailed("pods", 403), False),
        (20, Observed("pods", partial=True), False),
    ],
    ids=["cut off", "outage", "no permission", "slow relist"],
)
def test_the_lease_is_given_up_only_when_the_other_pair_could_do_better(calls_for, meanwhile, hands_over):
    script, verdicts = Script(nodes(1)), []
    script.now += 31
    for second in range(60):
        script.now += 1
        script.send(meanwhile)
        if second < calls_for:
            assert "stale" in script.allowed(known("p"))
        verdicts.append(bool(script.context.freshness.should_hand_over(script.now)))
    assert (any(verdicts), verdicts[-1]) == (hands_over, False)


def test_a_refused_pod_gets_one_event_a_minute_that_names_no_other_namespace():
    pod = known("p", "web", apart=[term("db", namespaceSelector={})])
    others = [
        known("mine", "db", on="n0"),
        known("secret", "db", on="n1", ns="vault"),
        known("shy", on="n2", ns="vault", apart=[term("web", namespaceSelector={})]),
    ]
    script = Script([*nodes(3), *others, pod])
    for _ in range(70):
        script.allowed(pod)
        script.wait(1)
    first, second = script.made("RecordEvent")
    assert (first.count, second.count, first.message) == (1, 2, second.message)
    assert "anti-affinity to app=db in any namespace" in first.message
    assert "blocked by mine, pods of other namespaces" in first.message
    assert not any(word in first.message for word in ("secret", "vault", "shy"))


def test_nominations_stop_at_the_budget():
    pod = known("p", near=[term("db")], status=FAILED)
    script = Script([*nodes(130), *(known(f"db{i}", "db", on=f"n{i}") for i in range(100, 130)), pod])
    for _ in range(30):
        script.allowed(pod, SAMPLE)
        script.wait(1.4)
    assert (
        len({each.nominate for each in script.made("Nominate")})
        == len(script.made("Nominate"))
        == NOMINATION_BUDGET
    )


def test_no_pod_is_bound_before_the_watch_has_shown_all_that_is_older_than_it():
    script, shy = Script([*nodes(1), HIGH]), known("shy", apart=[term("db")], meta={"resourceVersion": "103"})
    script.allowed(HIGH)
    assert script.bind(HIGH, "n0") == ""
    script.call(Filter(read(shy), ["n0"]))
    bind = script.call(Bind("default", "shy", "shy", "n0"))
    script.event(known("db", "db", on="n0"))
    script.event(shy)
    assert "anti-affinity" in str(script.replies[bind])
