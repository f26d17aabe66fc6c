"""The life cycle, the barrier, and what events do to both."""

import threading

import pytest

from extender.lifecycle.bind import offers
from extender.lifecycle.bind.offers import OFFER_LIFETIME
from extender.lifecycle.records import Why
from extender.lifecycle.requeue import searches, waiting
from extender.lifecycle.transitions import MoveCause
from tests.harness.build import known, namespace, node, nodes, rules, term, weighted
from tests.harness.in_process import Rig, read
from tests.harness.processes import wait_for

A, B = (known(name, "web", apart=[term("web")]) for name in "ab")


def on(pod, name):
    return pod | {"spec": pod["spec"] | {"nodeName": name}}


@pytest.fixture
def rig():
    return Rig([namespace("default"), *nodes(2), A])


def record(rig, name="a"):
    return rig.http.get(f"/explain/default/{name}").json["placement"]


def reset(rig, uid, why):
    rig.records.reset(rig.records.get(uid), why, MoveCause.REJECTED, rig.now)


def test_the_way_from_pending_to_bound(rig):
    assert record(rig) == {"state": "Pending", "lastReset": None}
    rig.filter(A)
    assert record(rig)["state"] == "Offered"
    rig.reserve(A, "n0")
    assert (record(rig)["state"], rig.allowed(B), rig.metric("reservations")) == ("Reserved on n0", ["n1"], 1)
    rig.event(on(A, "n0"))
    assert (record(rig)["state"], rig.allowed(B), rig.metric("reservations")) == ("Bound on n0", ["n1"], 0)


@pytest.mark.parametrize(
    ("begin", "end", "reason", "previously"),
    [
        (lambda rig: rig.filter(A), lambda rig: rig.wait(0), "offer_expired", "Offered"),
        (lambda rig: rig.filter(A), lambda rig: rig.bind(A, "unknown"), "bind_refused", "Offered"),
        (lambda rig: rig.filter(A), lambda rig: rig.filter(A, ["unknown"]), "refused_again", "Offered"),
        (
            lambda rig: rig.reserve(A, "n0"),
            lambda rig: reset(rig, "a", Why.BIND_FAILED),
            "bind_failed",
            "Reserved on n0",
        ),
        (
            lambda rig: rig.reserve(A, "n0"),
            lambda rig: rig.event(A, deleted=True),
            "pod_gone",
            "Reserved on n0",
        ),
        (
            lambda rig: rig.reserve(A, "n0"),
            lambda rig: rig.relist([]),
            "pod_gone",
            "Reserved on n0",
        ),
        (lambda rig: rig.bind(A, "n0"), lambda rig: rig.event(A, deleted=True), "pod_gone", "Bound on n0"),
        (
            lambda rig: rig.bind(A, "n0"),
            lambda rig: rig.event(on(A, "n0") | {"status": {"phase": "Failed"}}),
            "pod_gone",
            "Bound on n0",
        ),
    ],
)
def test_a_reset_leaves_nothing_behind_and_says_what_was(rig, begin, end, reason, previously):
    begin(rig)
    rig.now += OFFER_LIFETIME
    end(rig)
    assert record(rig)["lastReset"] == {"reason": reason, "previously": previously, "secondsAgo": 0}
    assert not (rig.records.offered or rig.records.reserved or rig.cache.assumed)
    assert rig.allowed(B) == ["n0", "n1"]
    assert rig.metric("resets_total") == rig.metric("resets_total", reason=reason) == 1


def test_no_timer_late_event_or_relist_clears_a_reservation(rig):
    rig.reserve(A, "n0")
    rig.now += 86400
    rig.wait(0)
    rig.event(A)
    rig.relist([[A]])
    assert rig.allowed(B) == ["n1"]
    rig.event(known("a", "db"))
    assert (rig.allowed(B), rig.allowed(known("c", near=[term("db")]))) == (["n0", "n1"], ["n0"])


def test_a_relist_shows_all_its_changes_at_once_and_keeps_a_newer_reservation(rig):
    def pages():
        yield [on(A, "n0")]
        rig.reserve(B, "n1")
        assert rig.cache.pods["a"].node == ""
        yield []

    rig.relist([[A]])
    rig.relist(pages())
    assert rig.allowed(known("c", "web")) == []


def test_a_bind_is_checked_again_also_after_its_offer_expired(rig):
    assert rig.allowed(A) == rig.allowed(B) == ["n0", "n1"]
    rig.now += OFFER_LIFETIME
    rig.wait(0)
    assert rig.bind(A, "n0") == rig.bind(A, "n0") == ""
    assert "already bound to n0" in rig.bind(A, "n1")
    assert "anti-affinity" in rig.bind(B, "n0")
    assert rig.bind(B, "n1") == ""


def test_a_bind_is_checked_against_the_newest_version_of_the_pod(rig):
    rig.bind(A, "n0")
    rig.filter(known("c", "db", meta={"resourceVersion": "5"}))
    rig.event(known("c", "web", meta={"resourceVersion": "6"}))
    assert "existing pods anti-affinity" in rig.bind(known("c"), "n0")


def test_status_noise_is_skipped(rig):
    rig.event(on(A, "n0"))
    rig.event(on(A, "n0") | {"status": {"phase": "Running", "podIP": "192.0.2.1"}})
    rig.event(
        node("n0", "z0")
        | {"status": node("n0")["status"] | {"conditions": [{"type": "Ready", "status": "True"}]}}
    )
    assert (rig.metric("events_total", result="applied"), rig.metric("events_total", result="skipped")) == (
        1,
        2,
    )


CAP = known("cap", on="n0", extra=rules(apart=[term("web", maxPerDomain=1)]))


@pytest.mark.parametrize(
    ("earlier", "later", "waits"),
    [
        (known("x", "db"), known("y", apart=[term("db")]), True),
        (known("x", near=[weighted(1, term("db"))]), known("y", "db"), True),
        (known("x", "web"), known("y", "web"), True),  # Through the cap.
        (known("x", "db", apart=[term("db")]), known("y", "db", ns="other"), False),
        (known("x", "db"), known("y", "db"), False),
        (A, A, False),
    ],
)
def test_the_barrier_is_for_pods_that_interact_and_runs_from_the_offer(earlier, later, waits):
    rig = Rig([*nodes(2), CAP], bind_wait=1)
    rig.filter(earlier)
    rig.wait(0.25)
    assert bool(offers.awaited(rig.context, read(later))) == waits
    rig.wait(0.75)
    assert offers.awaited(rig.context, read(later)) == []


def test_filter_waits_for_the_bind_and_then_sees_it():
    rig, answers = Rig(nodes(2), bind_wait=600), []
    rig.filter(A)
    thread = threading.Thread(target=lambda: answers.append(rig.allowed(B)))
    thread.start()
    wait_for(lambda: len(rig.context.procedures))
    rig.bind(A, "n0")
    thread.join(60)
    assert (answers, rig.metric("barrier_wait_seconds_count", outcome="ended")) == ([["n1"]], 1)


def test_waiting_pods_are_bounded_and_forgotten(monkeypatch):
    monkeypatch.setattr(waiting, "MAX_WAITING", 3)
    rig = Rig(nodes(1))
    for i in range(5):
        rig.filter(known(f"p{i}", near=[term(f"app{i}")]))
    assert list(rig.records.refused) == ["p2", "p3", "p4"]
    rig.now += waiting.FORGET_AFTER
    rig.wait(0)
    assert rig.metric("waiting_pods") == 0


def test_only_a_change_that_concerns_a_waiting_pod_has_it_judged_again(monkeypatch):
    rig, judged, judge = Rig(nodes(2)), [], searches.judge
    monkeypatch.setattr(searches, "judge", lambda *arguments: judged.append(1) or judge(*arguments))
    pod = known("w", near=[term("db")])
    rig.filter(pod)
    for item in (known("x", "web", on="n0"), known("y", "db"), node("n0", "z9"), namespace("default", a="b")):
        rig.event(item)
        rig.filter(pod)
    assert len(judged) == 1
    rig.event(known("y", "db", on="n1"))
    assert rig.records.get("w").search.outdated


def test_a_pod_whose_bind_is_unsettled_is_not_parked_and_a_bound_one_is_not_remembered(rig):
    rig.event(on(B, "n1"))
    rig.reserve(A, "n0")
    assert "not settled yet" in rig.filter(A, ["n1"])["Error"]
    assert rig.allowed(B, ["n0"]) == []
    assert rig.metric("waiting_pods") == 0


def test_a_metric_that_does_not_exist_is_not_read_as_zero(rig):
    with pytest.raises(LookupError):
        rig.metric("resets_total", reason="no_such_reason")
