"""Refused pods: which changes wake them, when a node is nominated, and what their Events say."""

from itertools import pairwise

import pytest

from extender.lifecycle import context
from extender.lifecycle.events import Filter, Tick
from extender.lifecycle.states import SearchedNodes
from extender.model.errors import ApiError
from tests.harness.build import HOST, ZONE, known, namespace, node, nodes, rules, term
from tests.harness.in_process import read
from tests.harness.script import Script, version_of
from tests.lifecycle.test_transitions import FAILED, LEAVING, SAMPLE, sampled

BLOCKER = known("db", "db", on="n0")
SHY = known("p", "web", apart=[term("db")], status=FAILED)
FOND = known("p", "web", near=[term("db", ZONE)], status=FAILED)
PLAIN = known("p", "web", status=FAILED)
REPELLER = known("db", "db", on="n0", apart=[term("web")])
TEAM = {"namespaceSelector": {"matchLabels": {"team": "a"}}}
TAINT = [{"key": "k", "effect": "NoSchedule"}]


def waiting(pod, *items, **settings):
    script = Script([node("n0", "z0"), *items, pod], **settings)
    assert script.allowed(pod, ["n0"]) == []
    script.wait(1)
    return script


def nominees(script):
    return [each.nominate for each in script.made("Nominate")]


def gone(item):
    return item, True


def comes(item):
    return item, False


CHANGES = {
    "the blocker goes": (SHY, [BLOCKER], gone(BLOCKER), True),
    "the blocker finishes": (SHY, [BLOCKER], comes(BLOCKER | {"status": {"phase": "Failed"}}), True),
    "the blocker is relabelled": (SHY, [BLOCKER], comes(known("db", "other", on="n0")), True),
    "the blocker is made again": (SHY, [BLOCKER], comes(known("db", "db", uid="new")), True),
    "the blocker terminates": (SHY, [BLOCKER], comes(known("db", "db", on="n0", meta=LEAVING)), False),
    "the repeller goes": (PLAIN, [REPELLER], gone(REPELLER), True),
    "the pod is relabelled": (PLAIN, [REPELLER], comes(known("p", "other", status=FAILED)), True),
    "a partner comes": (FOND, [], comes(BLOCKER), True),
    "a partner is made": (FOND, [], comes(known("db", "db")), False),
    "a node comes": (SHY, [BLOCKER], comes(node("n1")), True),
    "a tainted node comes": (SHY, [BLOCKER], comes(node("n1", taints=TAINT)), False),
    "a taint goes": (SHY, [BLOCKER, node("n1", taints=TAINT)], comes(node("n1")), True),
    "a cordon goes": (SHY, [BLOCKER, node("n1", unschedulable=True)], comes(node("n1")), True),
    "the partner's node joins the zone": (
        FOND,
        [node("n1", "z1", taints=TAINT), known("db", "db", on="n1")],
        comes(node("n1", "z0", taints=TAINT)),
        True,
    ),
    "the blocker's node goes": (
        known("p", apart=[term("db", ZONE)], status=FAILED),
        [node("n1", "z0"), known("db", "db", on="n1")],
        gone(node("n1")),
        True,
    ),
    "a node gets the pod's label": (
        version_of(SHY, 0, nodeSelector={"disk": "ssd"}),
        [BLOCKER, node("n1")],
        comes(node("n1", labels={"disk": "ssd"})),
        True,
    ),
    "the pod tolerates more": (
        SHY,
        [BLOCKER, node("n1", taints=TAINT)],
        comes(version_of(SHY, 0, tolerations=[{"operator": "Exists"}])),
        True,
    ),
    "the blocker's namespace is relabelled": (
        known("p", apart=[term("db", **TEAM)], status=FAILED),
        [namespace("default"), namespace("other", team="a"), known("db", "db", on="n0", ns="other")],
        comes(namespace("other", team="b")),
        True,
    ),
    "the partner's namespace is labelled": (
        known("p", near=[term("db", **TEAM)], status=FAILED),
        [namespace("default"), namespace("other"), known("db", "db", on="n0", ns="other")],
        comes(namespace("other", team="a")),
        True,
    ),
    "a share's total grows": (
        known("p", "db", extra=rules(apart=[term("db", maxPerDomain="1/2")]), status=FAILED),
        [BLOCKER],
        comes(known("third", "db")),
        True,
    ),
    "a nominated blocker goes": (
        SHY,
        [known("db", "db", status={"nominatedNodeName": "n0"})],
        comes(known("db", "db")),
        True,
    ),
}


@pytest.mark.parametrize(("pod", "items", "change", "wakes"), CHANGES.values(), ids=CHANGES)
def test_a_change_wakes_the_pod_once_if_it_opens_a_node(pod, items, change, wakes):
    script = waiting(pod, *items)
    script.event(*change)
    assert script.made("Wake") == []
    script.wait(20)
    assert script.times("Wake") == ([1.2] if wakes else [])
    assert script.state("p") == ("Woken" if wakes else "Waiting")


def test_a_policy_that_goes_wakes_the_pod():
    script = Script([*nodes(1), PLAIN])
    script.set_policy({"name": "p", "rules": rules(near=[term("db")])})
    script.allowed(PLAIN)
    script.wait(1)
    script.set_policy()
    script.wait(1)
    assert script.times("Wake") == [1.2]


def test_a_new_node_that_takes_a_removed_ones_place_is_new_to_the_pod():
    script = waiting(SHY, BLOCKER, node("n1"), node("n2"))
    script.event(node("n1"), deleted=True)
    script.wait(1)
    assert script.made("Wake") == []
    script.event(node("n2"), deleted=True)
    script.event(node("n3"))
    script.wait(1)
    assert len(script.made("Wake")) == 1


def test_a_node_that_opens_and_closes_again_wakes_nobody():
    script = waiting(SHY, BLOCKER)
    script.event(BLOCKER, deleted=True)
    script.event(known("next", "db", on="n0"))
    script.wait(5)
    assert script.made("Wake") == []


def test_a_refusal_of_an_older_version_of_the_pod_is_followed_by_a_wake_up():
    script = Script([*nodes(1), BLOCKER, version_of(PLAIN, 50)])
    assert list(script.call(Filter(read(version_of(SHY, 40)), ["n0"]))) == ["n0"]
    script.wait(1)
    assert len(script.made("Wake")) == 1


@pytest.mark.parametrize(
    ("error", "times", "state"),
    [
        (500, [1.25, 3.25], "Woken"),
        (403, [1.25, 3.25], "Woken"),
        (409, [1.25, 1.75], "Woken"),
        (ApiError(429, "later", retry_after=7), [1.25, 8.25], "Woken"),
        (404, [1.25], None),
    ],
)
def test_a_wake_up_that_fails_is_made_again(error, times, state):
    script = waiting(SHY, BLOCKER)
    script.failing["Wake"] = [error]
    script.event(BLOCKER, deleted=True)
    script.wait(0.25, step=0.25)
    script.event(node("n0", "z0", labels={"any": "change"}, unschedulable=False))
    script.context.searches.concern(list(script.records.refused.values()))
    script.wait(10, step=0.25)
    assert (script.times("Wake"), script.state("p")) == (times, state)


def test_an_attempt_of_the_schedulers_settles_a_wake_up_that_is_owed():
    script = waiting(SHY, BLOCKER, node("n1", taints=TAINT))
    script.failing["Wake"] = [500]
    script.event(node("n1"))
    script.wait(0.4)
    assert (script.state("p"), script.allowed(SHY, ["n0"])) == ("WakeOwed", [])
    script.wait(10)
    assert (len(script.made("Wake")), script.state("p")) == (1, "Waiting")


def test_an_attempt_during_a_write_counts_as_the_answer_to_it():
    script = waiting(SHY, BLOCKER)
    script.stalled.add("Wake")
    script.event(node("n1"))
    script.wait(1)
    script.allowed(SHY, ["n0"])
    script.wait(1)
    script.resume()
    assert (len(script.made("Wake")), script.state("p")) == (1, "Waiting")


def test_a_write_that_ends_after_the_pod_has_passed_changes_nothing():
    script = waiting(SHY, BLOCKER)
    script.stalled.add("Wake")
    script.event(node("n1"))
    script.wait(1)
    assert script.allowed(SHY) == ["n1"]
    script.resume()
    assert script.state("p") == "Offered"


def test_nothing_is_written_while_the_cache_is_stale_or_the_server_is_read_only():
    stale, read_only = waiting(SHY, BLOCKER), waiting(SHY, BLOCKER, read_only=True)
    for script in (stale, read_only):
        script.event(BLOCKER, deleted=True)
    stale.now += 31
    stale.send(Tick())
    stale.wait(3, step=1)
    read_only.wait(40)
    assert (stale.times("Wake"), read_only.requests) == ([34], [])


def test_a_pod_that_the_scheduler_no_longer_asks_about_is_forgotten_after_fifteen_minutes():
    script = waiting(SHY, BLOCKER)
    script.wait(898, step=1)
    assert script.state("p") == "Waiting"
    script.wait(1, step=1)
    assert (script.state("p"), script.context.searches._by_term) == (None, {})


def refused_before(message="1 node(s) didn't match pod anti-affinity rules", **options):
    condition = FAILED["conditions"][0] | {"message": f"0/1 nodes are available: {message}."}
    status = {"conditions": [condition]} | options.pop("status", {})
    return known("p", apart=[term("db")], status=status, **options)


@pytest.mark.parametrize(
    ("pod", "items", "settings", "writes"),
    [
        (refused_before(), [], {}, ["Wake"]),
        (refused_before(), [known(name) for name in "aoqz"], {}, ["Wake"]),
        (refused_before(), [], {"read_only": True}, []),
        (refused_before(), [BLOCKER], {}, []),
        (refused_before("1 Insufficient cpu"), [], {}, []),
        (refused_before(schedulerName="batch"), [], {}, []),
        (refused_before(priority=10), [BLOCKER], {"preemption": "node"}, ["Wake"]),
        (refused_before(status={"nominatedNodeName": "n0"}), [BLOCKER], {}, ["Withdraw"]),
    ],
)
def test_pods_that_an_earlier_process_refused_are_adopted(pod, items, settings, writes):
    script = Script([*nodes(1), *items, pod], **settings)
    script.wait(5)
    assert script.kinds() == writes


@pytest.mark.parametrize(("state", "wakes"), [("Waiting", 0), ("Woken", 1)])
def test_a_selector_is_counted_in_steps_and_the_pod_then_gets_its_turn(monkeypatch, state, wakes):
    monkeypatch.setattr(context, "STEP_WORK", 1)
    pod = known("p", extra=rules(apart=[term("db")]), status=FAILED)
    script = waiting(pod, BLOCKER, known("cache", "cache", on="n0"))
    if state == "Woken":
        script.event(node("n1"))
        script.wait(0.4)
    script.stalled.add("Pause")
    script.event(known("p", extra=rules(apart=[term("cache")]), status=FAILED))
    script.wait(1)
    assert script.state("p") == "Counting"
    script.resume()
    script.wait(0.2)
    assert (script.state("p"), len(script.made("Wake"))) == (state, 2 * wakes)


def test_ninety_nine_offered_nodes_are_all_that_the_scheduler_has():
    pod = known("p", near=[term("db")], status=FAILED)
    script = Script([*nodes(101), known("db", "db", on="n100"), pod])
    script.allowed(pod, SAMPLE[:99])
    script.wait(70, step=1)
    assert script.requests == []


def hidden(count=2, pods=("p",), status=FAILED, **options):
    partners = [known(f"db{i}", "db", on=f"n{100 + i}") for i in range(count)]
    waiters = [known(name, near=[term("db")], status=status, **options) for name in pods]
    script = Script([*nodes(100 + count), *partners, *waiters])
    for pod in waiters:
        assert script.allowed(pod, SAMPLE) == []
    return script, waiters[0]


def test_two_pods_are_nominated_to_different_nodes():
    script, _ = hidden(pods="pq")
    script.stalled.add("Nominate")
    script.wait(1)
    assert sorted(nominees(script)) == ["n100", "n101"]


def test_a_node_that_is_turned_down_gives_way_to_the_next_and_the_last_is_withdrawn():
    script, pod = hidden()
    for _ in range(3):
        script.wait(2, step=0.25)
        script.allowed(pod, SAMPLE)
    assert (nominees(script), script.times("Nominate")) == (["n100", "n101"], [0.25, 3])
    assert (script.times("Withdraw"), script.cache.pods["p"].nominated) == ([4.25], "")
    assert (script.records.get("p").nominee, script.records.nominating) == ("", {})


@pytest.mark.parametrize(("status", "at"), [({}, 1), (FAILED, 0.25)])
def test_a_nomination_waits_a_second_for_the_schedulers_own_write(status, at):
    script, _ = hidden(status=status)
    script.wait(2, step=0.25)
    assert script.times("Nominate") == [at]


def test_a_nomination_that_was_wiped_is_made_again_after_two_seconds():
    script, pod = hidden(count=1)
    script.wait(0.5, step=0.25)
    script.event(pod)
    script.wait(5, step=0.25)
    assert script.times("Nominate") == [0.25, 2.25]


def test_a_nomination_that_nobody_tries_gives_way_after_thirty_seconds():
    script, _ = hidden()
    script.wait(40, step=0.25)
    assert nominees(script) == ["n100", "n101"]
    assert 30 < script.times("Nominate")[1] < 33


def test_a_nominated_node_that_closes_is_withdrawn_at_once():
    script, _ = sampled()
    script.wait(1)
    script.event(node("n100", "z1", taints=TAINT))
    script.wait(0.2)
    assert script.times("Withdraw") == [1.2]


@pytest.mark.parametrize(("status", "nominee"), [(403, ""), (504, "n100")])
def test_a_nomination_with_no_answer_may_stand(status, nominee):
    script, _ = hidden(count=1)
    script.failing["Nominate"] = [status]
    script.wait(1, step=0.25)
    assert (script.records.get("p").nominee, script.state("p")) == (nominee, "WakeOwed")
    script.wait(2, step=0.25)
    assert (script.times("Nominate"), script.state("p")) == ([0.25, 2.25], "Nominated")


def test_an_attempt_during_a_nomination_counts_as_the_answer_to_it():
    script, pod = hidden()
    script.stalled.add("Nominate")
    script.wait(1)
    script.allowed(pod, SAMPLE)
    script.resume()
    assert script.state("p") == "Waiting"


def test_the_next_nomination_names_the_version_that_the_last_one_made():
    script, _ = hidden()
    script.shows_writes = False
    script.wait(1)
    assert script.records.get("p").pod.version == 101
    assert script.context.freshness.lag(script.now) == pytest.approx(0.8)


@pytest.mark.parametrize(
    ("change", "again"),
    [
        (gone(known("fill", on="n100")), True),
        (comes(node("n100", "z1", cpu="128")), True),
        (gone(known("hopeful")), True),
        (comes(known("hopeful", on="n0")), True),
        (comes(known("hopeful")), False),
        (comes(known("hopeful", on="n100")), False),
        (comes(known("fill", "relabelled", on="n100")), False),
        (gone(known("far", on="n0")), False),
    ],
)
def test_a_node_that_was_turned_down_gets_another_try_when_it_may_have_room(change, again):
    script, pod = hidden(count=1)
    hopeful = known("hopeful", status={"nominatedNodeName": "n100"})
    for item in (known("fill", on="n100"), known("far", on="n0"), hopeful):
        script.event(item)
    script.wait(1)
    script.allowed(pod, SAMPLE)
    script.wait(5)
    script.event(*change)
    script.wait(0.2)
    assert len(nominees(script)) == 1 + again


def test_past_the_budget_only_a_node_that_changed_is_tried_and_once_in_ten_seconds():
    script, pod = hidden(count=25)
    for _ in range(20):
        script.allowed(pod, SAMPLE)
        script.wait(1.5, step=0.25)
    script.allowed(pod, SAMPLE)
    script.event(node("n103", "z1", cpu="128"))
    script.wait(40, step=0.25)
    times = script.times("Nominate")
    assert (nominees(script)[20:], times[20] - times[19]) == (["n103"], 10)


def test_a_node_that_has_just_been_freed_is_tried_first():
    script, _ = hidden(count=3)
    script.event(node("n102", "z0", cpu="128"))
    script.failing["Nominate"] = [500]
    script.wait(3)
    assert nominees(script) == ["n102", "n102"]


def test_an_offered_node_that_opens_needs_only_a_wake_up():
    script, _ = hidden(count=1)
    script.event(known("near", "db", on="n0"))
    script.wait(0.2)
    assert script.kinds() == ["Wake"]


def test_no_nomination_replaces_the_schedulers_while_its_victims_are_leaving():
    script, _ = hidden(count=1, priority=10, status=FAILED | {"nominatedNodeName": "n0"})
    script.event(victim := known("victim", on="n0", meta=LEAVING))
    script.wait(10, step=0.25)
    script.event(victim, deleted=True)
    script.wait(3, step=0.25)
    assert script.times("Nominate") == [10.25]


def message_for(pod, *items, count=1, policy=()):
    script = Script([*nodes(count), *items, pod])
    script.set_policy(*policy)
    assert script.allowed(pod) == []
    script.wait(1)
    (event,) = script.made("RecordEvent")
    assert (event.pod.uid, event.reason, event.warning, event.count) == ("p", "AffinityRefused", True, 1)
    return event.message


APART = f"required anti-affinity to app={{}} in default by {HOST}"


def test_the_event_names_up_to_three_blockers_on_the_refused_nodes():
    blockers = [known(name, "db", on="n0") for name in "abcd"]
    others = [known("pending", "db"), known("elsewhere", "db", on="n9")]
    start = f"1 node(s): {APART.format('db')}, blocked by"
    assert message_for(SHY, *blockers[:3], *others) == f"{start} a, b, c"
    assert message_for(SHY, *blockers) == f"{start} a, b, c, others"


def test_the_event_says_whose_rule_it_is():
    assert message_for(PLAIN, REPELLER) == f"1 node(s): other pods have {APART.format('web')}, blocked by db"
    assert (
        message_for(FOND)
        == f"1 node(s): required affinity to app=db in default by {ZONE}, which no pod there meets"
    )
    stranger = known("s", on="n0", ns="vault", apart=[term("web", namespaces=["default"])])
    unnamed = "1 node(s): an anti-affinity rule of a pod in another namespace, or of a nominated pod"
    assert message_for(PLAIN, stranger) == unnamed
    nominated = known("db", "db", status={"nominatedNodeName": "n0"})
    assert message_for(SHY, nominated) == f"1 node(s): {APART.format('db')}"
    entry = {"name": "x", "podSelector": {"matchLabels": {"app": "db"}}, "rules": rules(apart=[term("web")])}
    of_policy = "1 node(s): other pods have a rule of policy x, blocked by db"
    assert message_for(PLAIN, BLOCKER, policy=[entry]) == of_policy


def test_the_event_has_the_three_rules_that_refuse_the_most_nodes():
    pod = known("p", apart=[term(app) for app in "dcba"], status=FAILED)
    blockers = [known(f"{app}{i}", app, on=f"n{i}") for i, app in enumerate("abcdd")]
    parts = message_for(pod, *blockers, count=5).split("; ")
    assert [part.split()[-1] for part in parts] == ["d4", "a0", "b1"]
    assert parts[0] == f"2 node(s): {APART.format('d')}, blocked by d3, d4"


def test_an_event_needs_a_new_refusal_and_a_new_message_starts_a_new_count():
    script = waiting(SHY, BLOCKER)
    script.wait(100, step=1)
    script.event(known("next", "db", on="n0"))
    script.event(BLOCKER, deleted=True)
    script.wait(1)
    assert len(script.made("RecordEvent")) == 1
    script.allowed(SHY)
    script.wait(1)
    script.allowed(SHY)
    script.wait(70, step=1)
    assert [each.count for each in script.made("RecordEvent")] == [1, 1, 2]
    assert script.times("RecordEvent") == [0.2, 102.2, 163]


def test_events_of_many_pods_are_paced():
    pods = [known(f"p{i}", apart=[term("db")]) for i in range(10)]
    script = Script([*nodes(1), BLOCKER, *pods])
    for pod in pods:
        script.allowed(pod)
    script.wait(12, step=0.05)
    times = script.times("RecordEvent")
    assert len(times) == 10
    assert min(b - a for a, b in pairwise(times)) > 0.19


@pytest.mark.parametrize(("status", "second_at"), [(403, 601), (429, 61)])
def test_without_the_right_to_make_events_it_asks_once_in_ten_minutes(status, second_at):
    script = Script([*nodes(1), BLOCKER, SHY])
    script.failing["RecordEvent"] = [status]
    for _ in range(62):
        script.allowed(SHY)
        script.wait(10, step=1)
    assert script.times("RecordEvent")[:2] == [1, second_at]
    warning = (
        "Refused pods get no Event (needs create and patch on events): the API server answered 403: injected"
    )
    assert script.warnings() == [warning] * (status == 403)


def test_a_pod_that_other_pods_limits_keep_out_is_judged_again_every_thirty_seconds(monkeypatch):
    monkeypatch.setattr("extender.engine.affinity.filtering.MAX_NAMESPACE_TERMS", 1)
    hog = known("hog", on="n0", apart=[term("other")])
    script = waiting(SHY, hog)
    script.event(hog, deleted=True)
    script.wait(60)
    assert script.times("Wake") == [pytest.approx(30.3, abs=0.2)]


@pytest.mark.parametrize("pod", [SHY, known("p", extra="nonsense: 1", status=FAILED)])
def test_any_other_waiting_pod_is_not_looked_at_until_it_is_forgotten(pod):
    script = waiting(pod, BLOCKER)
    assert (script.records.get("p").due, script.records.get("p").search.outdated) == (1900, False)


def test_a_new_node_in_a_removed_ones_place_was_neither_offered_nor_tried():
    script, pod = hidden(count=1)
    script.wait(1)
    script.allowed(pod, SAMPLE)
    for name in ("n0", "n100"):
        script.event(node(name), deleted=True)
    search, sets = script.records.get("p").search, script.context.searches.sets
    for name in ("a", "b"):
        script.event(node(name))
    assert (sets.names(search.nodes.offered), search.nodes.tried, search.nodes.opened) == (
        set(SAMPLE[1:]),
        0,
        0,
    )


def test_room_on_one_node_that_was_turned_down_gives_no_other_a_second_try():
    script, pod = hidden()
    for _ in range(3):
        script.wait(2)
        script.allowed(pod, SAMPLE)
    script.event(node("n101", "z2", cpu="128"))
    for _ in range(3):
        script.wait(2)
        script.allowed(pod, SAMPLE)
    assert nominees(script) == ["n100", "n101", "n101"]


def test_a_refusal_while_our_nomination_does_not_show_turns_no_node_down():
    script, pod = hidden()
    script.wait(1)
    script.event(pod)
    script.allowed(pod, SAMPLE)
    script.wait(3)
    assert nominees(script) == ["n100", "n100"]


def test_a_pod_that_has_passed_is_no_longer_tracked():
    script, pod = hidden()
    script.allowed(pod, ["n100"])
    assert script.context.searches._hidden == {}


def test_a_name_that_is_no_node_is_in_no_set():
    sets = Script(nodes(3)).context.searches.sets
    assert (sets.names(sets.mask(["n0", "unknown"])), sets.mask(["unknown"])) == ({"n0"}, 0)


def test_the_agenda_stays_small_and_whole_when_a_review_is_moved_ever_earlier():
    script = waiting(SHY, BLOCKER)
    record = script.records.get("p")
    for step in range(3000):
        script.records.schedule(record, script.now + 50 - step / 100)
    assert len(script.records._agenda) < 1010
    assert script.records.next_due(script.now + 20) is None
    assert script.records.next_due(script.now + 21) is record


@pytest.mark.parametrize("change", [{"affinity": {}}, {"nodeSelector": {ZONE: "z0"}}])
def test_a_call_with_other_rules_than_the_watch_has_shown_outdates_the_search(change):
    script = waiting(SHY, BLOCKER)
    search = script.records.get("p").search
    script.records.open(read(version_of(SHY, 200)))
    assert not search.outdated
    script.records.open(read(version_of(SHY, 201, **change)))
    assert search.outdated


@pytest.mark.parametrize("app", ["a", "b"])
def test_each_of_two_refusing_terms_can_wake_the_pod(app):
    pod = known("shy", apart=[term("a"), term("b")], status=FAILED)
    script = Script([*nodes(2), known("a", "a", on="n0"), known("b", "b", on="n1"), pod])
    assert script.allowed(pod) == []
    script.event(known(app), deleted=True)
    script.wait(2)
    assert len(script.made("Wake")) == 1


def test_what_is_said_of_one_node_leaves_the_others_as_they_were():
    searched = SearchedNodes(allowed=0b111, offered=0b111, tried=0b111, opened=0b111, freed=0b100)
    searched.try_again(0b001)
    assert (searched.tried, searched.freed) == (0b110, 0b101)
    searched.forget(0b010)
    assert (searched.allowed, searched.offered, searched.tried, searched.opened) == (
        0b101,
        0b101,
        0b100,
        0b101,
    )
