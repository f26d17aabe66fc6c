"""What lists and watches do to the cache, and when it can be trusted."""

import pytest

from extender.lifecycle import informers
from extender.lifecycle.context import Context, Settings
from extender.lifecycle.events import Observed, Prioritize, WatchFailed
from extender.lifecycle.freshness import Freshness
from extender.lifecycle.machine import handle
from extender.model.kinds import CORE
from tests.harness.build import READY, claim, known, namespace, node, nodes, term
from tests.harness.in_process import cache_of, read
from tests.harness.script import Script, version_of

CLAIMS = "persistentvolumeclaims"


@pytest.mark.parametrize(
    ("resource", "item", "key"),
    [
        ("pods", known("p", on="n0"), "p"),
        ("nodes", node("n0"), "n0"),
        ("namespaces", namespace("shop"), "shop"),
        (CLAIMS, claim("data"), ("default", "data")),
    ],
)
def test_each_kind_comes_and_goes_and_repeats_are_counted_as_skipped(resource, item, key):
    script = Script([])
    script.event(item)
    assert informers.keys(script.context, resource) == [key]
    script.event(item, deleted=True)
    script.event(item, deleted=True)
    assert informers.keys(script.context, resource) == []
    assert script.measured("events") == [
        (resource, result, 1) for result in ("applied", "applied", "skipped")
    ]


def test_lists_and_bookmarks_are_not_counted_as_events():
    script = Script([])
    for options in ({"listed": True}, {"partial": True}):
        script.send(Observed("pods", 5, [read(known("p", on="n0"))], **options))
    script.wait(1)
    assert (script.measured("events"), script.cache.objects.knows("PersistentVolumeClaim")) == ([], True)


def test_what_cannot_be_read_is_logged_and_counted_once_for_a_version():
    script = Script([])
    for _ in range(2):
        script.event(known("p", on="n0", labels={"a": [], "b": []}))
        script.event(node("n0", labels={"a": []}))
    assert script.measured("unreadable") == [("pods", 1), ("nodes", 1)]
    of_pod, of_node = script.warnings()
    assert of_pod.startswith("Cannot read all of pod default/p: metadata.labels.a")
    assert "; metadata.labels.b" in of_pod
    assert of_node.startswith("Cannot read all of node n0: metadata.labels.a")


def test_a_relist_passes_on_only_pods_that_differ_or_that_are_assumed():
    pods = [known("same", on="n0", status=READY), known("changed", on="n0"), known("bound")]
    script = Script([*nodes(1), *pods])
    script.allowed(pods[2])
    script.bind(pods[2], "n0")
    listed = [
        read(pods[0]),
        read(known("changed", "web", on="n0")),
        script.cache.pods["bound"],
        read(known("new")),
    ]
    assert informers.changes_among([*listed, "a node"], script.context) == [*listed[1:], "a node"]


@pytest.mark.parametrize(("scheduler", "logged"), [("affinity-scheduler", True), ("batch", False)])
def test_only_our_own_schedulers_pods_are_logged_as_they_go(scheduler, logged):
    pod = known("p", on="n0", schedulerName=scheduler)
    script = Script([*nodes(1), pod, known("pending")])
    script.event(pod, deleted=True)
    script.event(known("pending"), deleted=True)
    line = (
        "info",
        "Reset (pod_gone). Previously: Bound on n0",
        {"pod": "default/p", "uid": "p", "reason": "pod_gone"},
    )
    assert (script.logs, script.measured("resets")) == ([line] * logged, [("pod_gone", 1)] * logged)


def test_a_late_filter_for_a_pod_that_has_gone_or_is_bound_leaves_no_record():
    pods = [known(name, apart=[term("db")]) for name in ("gone", "bound")]
    script = Script([*nodes(1), *pods])
    script.event(pods[0], deleted=True)
    script.event(version_of(pods[1], 0, nodeName="n0"))
    assert ([script.allowed(pod) for pod in pods], script.records.by_uid) == ([["n0"], ["n0"]], {})


def test_it_is_ready_once_every_kind_is_listed_and_names_a_missing_right():
    context = Context(cache_of([]), Settings(), ("pods", CLAIMS), 0)
    reasons = [context.freshness.not_ready(0)]
    events = [Observed("pods", partial=True), Observed("pods", listed=True), WatchFailed(CLAIMS, 403)]
    for event in (*events, Observed(CLAIMS, listed=True)):
        handle(context, event, 1)
        reasons.append(context.freshness.not_ready(1))
    waiting = "the cache is not synced yet: waiting for {}"
    lacking = f"the extender lacks the right to list and watch {CLAIMS}"
    assert reasons == [waiting.format("pods"), waiting.format("pods"), waiting.format(CLAIMS), lacking, ""]


@pytest.mark.parametrize(("asked", "limit"), [(10, 10), (0.5, 2)])
def test_a_silent_watch_is_stale_after_the_limit_and_late_news_is_as_old_as_it_is_late(asked, limit):
    script = Script(nodes(1), max_staleness=asked)
    freshness, now = script.context.freshness, script.now
    script.send(Observed("nodes", age=1))
    stale = "the cache is stale: the nodes watch has been down for over --max-staleness"
    assert [freshness.not_ready(now + limit - 1 + more) for more in (0, 0.1)] == ["", stale]
    assert freshness.age(now + 1) == 2
    script.now += limit
    assert str(script.call(Prioritize(read(known("p")), ["n0"]))) == stale


def synced(**options):
    freshness = Freshness(CORE, 30, lambda: float("inf"), 0)
    for watch in freshness.watches.values():
        watch.synced = True
    for name, value in options.items():
        setattr(freshness.watches["pods"], name, value)
    return freshness


def test_the_lag_is_the_age_of_our_oldest_write_that_the_watch_has_not_shown():
    freshness = synced(version=5)
    for version, at in ((5, 0), (6, 1), (7, 2), (8, 3)):
        freshness.wrote(version, at)
    lags = [freshness.lag(10)]
    for resource, version in (("nodes", 9), ("pods", 6), ("pods", 0), ("pods", 8)):
        freshness.heard(resource, version, 10)
        lags.append(freshness.lag(10))
    assert lags == [9, 9, 8, 8, 0]


def test_a_watch_that_lags_is_not_caught_up_and_in_the_end_stale():
    freshness = synced()
    freshness.wrote(5, 0)
    freshness.mark_caught_up(2)
    assert [freshness.caught_up(now) for now in (2.9, 3)] == [True, False]
    for resource in CORE:
        freshness.heard(resource, 0, 29)
    behind = "the cache is stale: the pods watch is more than --max-staleness behind our own writes"
    assert ([freshness.not_ready(now) for now in (30, 31)], freshness.age(31)) == (["", behind], 31)


@pytest.mark.parametrize(
    ("calls", "now", "watch", "hands_over"),
    [
        ([40, 50, 55], 55, {}, True),
        ([40, 50, 54], 55, {}, False),
        ([40, 55, 60], 60, {}, False),
        ([40, 50, 55], 64, {}, True),
        ([40, 50, 55], 65, {}, False),
        ([40, 50, 55], 55, {"status": 401}, False),
        ([40, 50, 55], 55, {"listing_at": 50}, False),
        ([40, 50, 55], 55, {"listing_at": 50, "failed_at": 50}, True),
        ([40, 50, 55], 55, {"listing_at": 50, "synced": False}, True),
    ],
)
def test_the_lease_is_given_up_after_fifteen_seconds_of_calls_that_were_turned_away(
    calls, now, watch, hands_over
):
    freshness = synced(**watch)
    for at in calls:
        freshness.turned_away(at)
    assert bool(freshness.should_hand_over(now)) == hands_over


@pytest.mark.parametrize("mend", ["read", "deleted", "listed"])
def test_an_object_is_unreadable_until_it_is_read_or_gone(mend):
    script = Script([])
    key = ("default", "data")
    script.send(Observed("nodes", unreadable={("", "n0"): "a bad node"}))
    script.send(Observed(CLAIMS, unreadable={key: "a bad claim"}))
    script.event(claim("other"))
    assert sorted(script.cache.objects.unreadable.values()) == ["a bad claim", "a bad node"]
    version = script.cache.version
    if mend == "listed":
        script.send(Observed(CLAIMS, listed=True))
    else:
        script.event(claim("data"), deleted=mend == "deleted")
    assert script.cache.objects.unreadable == {("Node", ("", "n0")): "a bad node"}
    assert script.cache.version > version


def test_a_watch_is_broken_from_its_failure_until_it_is_heard_from():
    script = Script([])
    freshness = script.context.freshness
    assert not freshness.has_broken_watch()
    script.now += 1
    script.send(WatchFailed("nodes", 500))
    assert freshness.has_broken_watch()
    script.wait(0.2)
    assert not freshness.has_broken_watch()


def test_a_pod_that_is_deleted_between_filter_and_bind_counts_as_a_reset():
    script = Script([*nodes(2), pod := known("p")])
    script.allowed(pod)
    script.event(pod, deleted=True)
    assert script.measured("resets") == [("pod_gone", 1)]


def test_pods_are_adopted_only_once_the_cache_is_whole():
    context = Context(cache_of([]), Settings(), ("pods", CLAIMS), 0)
    adopted = []
    for event in (Observed("pods", listed=True), Observed(CLAIMS, listed=True), Observed("pods")):
        handle(context, event, 1)
        adopted.append(context.adopted)
    assert adopted == [False, False, True]
