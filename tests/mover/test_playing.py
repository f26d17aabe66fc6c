"""The mover, played until nothing more happens. n0 is being emptied."""

from math import inf

import pytest

from extender.simulator.core import log
from extender.simulator.mover.goal import Consent
from extender.simulator.mover.playing import PlayedMover
from extender.simulator.play import playing
from tests.harness import build
from tests.harness.build import deployed, node, service, stateful
from tests.harness.in_process import simulator_of
from tests.mover.test_steps import NOW, RECREATE, changed, new, released, scaled
from tests.mover.world import stamp

ANY_OUTAGE = Consent(outages=frozenset({("default", "*")}))


def played(items, consent=Consent(), left_out=()):
    """The pods that wait, those that are left on n0, and the log."""
    simulator = simulator_of([node("n0", unschedulable=True), node("n1"), service("web"), *items])
    simulator.cache.objects.taken_at = NOW
    with playing(simulator) as play:
        mover = PlayedMover(play, sorted(simulator.cache.on_node("n0"), key=str), ["n0"], consent)
        mover.leave_out(left_out)
        waits = [decision.pod.name for decision in mover.run()]
        return waits, sorted(pod.name for pod in simulator.cache.on_node("n0")), list(play.log)


def entries(entries, kind):
    return [entry for entry in entries if isinstance(entry, kind)]


@pytest.mark.parametrize(
    "items",
    [
        deployed(0, 0, 0, 0, 0),
        deployed(0, 0, spec={"minReadySeconds": 500}),
        stateful(0, 0, 1),
        new(released(deployed(0, 1)), 1, inf),
        changed(stateful(0, 1, 1), 2, metadata={"deletionTimestamp": stamp(NOW)}),
        changed(deployed(0, 1, spec=RECREATE), 1, metadata={"deletionTimestamp": stamp(NOW)}),
        scaled(new(released(deployed(0, 1)), 1), 0),
    ],
    ids=[
        "surges",
        "minReadySeconds",
        "a set",
        "a start under way",
        "an end under way",
        "a replacement yet to be made",
        "scaled to zero",
    ],
)
def test_the_node_ends_empty(items):
    waits, left, _ = played(items)
    assert (waits, left) == ([], [])


def test_a_pod_that_may_not_go_waits_and_the_others_move():
    assert played([*deployed(0, spec=RECREATE), *deployed(0, app="api")])[:2] == (["web-0"], ["web-0"])


def test_a_pod_that_is_left_out_stays():
    assert played(deployed(0, 0), left_out={"web-1"})[:2] == ([], ["web-1"])


def test_a_pod_that_is_given_back_at_zero_is_noted_as_ending():
    _, _, written = played(scaled(new(released(deployed(0, 1)), 1), 0))
    assert [entry.pod.name for entry in entries(written, log.Ends)] == ["web-0"]


def test_a_pinned_pod_is_noted_as_staying_down():
    _, left, written = played(stateful(0, nodeSelector={build.HOST: "n0"}), ANY_OUTAGE)
    assert (left, [entry.pod.name for entry in entries(written, log.StaysDown)]) == ([], ["db-0"])


@pytest.mark.parametrize(
    ("items", "is_said"),
    [
        (deployed(0, 1, spec=RECREATE), True),
        (deployed(0, spec=RECREATE), False),
        (stateful(0, 1, 1), False),
        (deployed(0, 1), False),
    ],
)
def test_it_says_where_a_deployment_goes_one_pod_at_a_time(items, is_said):
    notes = [entry.text for entry in entries(played(items, ANY_OUTAGE)[2], log.Note)]
    assert any("One pod goes at a time" in note for note in notes) == is_said


@pytest.mark.parametrize(
    "status", [{"restartCount": 1}, {"state": {"waiting": {"reason": "ImagePullBackOff"}}}]
)
def test_a_replacement_that_is_failing_is_not_taken_to_start(status):
    items = new(released(deployed(0, 1)), 1, inf, containerStatuses=[{"name": "main"} | status])
    assert entries(played(items)[2], log.StartAwaited) == []


def test_a_played_surge_is_recorded_as_a_real_one_is():
    _, _, events = played(deployed(0))
    (release,) = entries(events, log.Released)
    (eviction,) = entries(events, log.Deleted)
    record = release.pod.annotations.release
    assert (record.available, record.at >= NOW, eviction.is_disruption) == (1, True, True)


@pytest.mark.parametrize(("seconds_ago", "is_doubted"), [(5, False), (3600, True)])
def test_a_controller_that_has_long_made_no_replacement_is_doubted(seconds_ago, is_doubted):
    slow = deployed(0, 1, spec=RECREATE, terminationGracePeriodSeconds=7200)
    items = changed(slow, 1, metadata={"deletionTimestamp": stamp(NOW - seconds_ago + 7200)})
    doubts = [entry.text for entry in entries(played(items)[2], log.Doubt)]
    assert any("has made no replacement for web-1" in doubt for doubt in doubts) == is_doubted


def test_a_pending_pod_starts_no_better_than_its_siblings_although_its_controller_is_not_listed():
    meta = build.owned_by("ReplicaSet", "web-h")
    crashing = {"phase": "Running", "conditions": [{"type": "Ready", "status": "False"}]}
    pods = [
        build.pod("web-0", "web", on="n1", meta=meta, status=crashing),
        build.pod("web-1", "web", meta=meta),
    ]
    simulator = simulator_of([node("n1"), *pods])
    with playing(simulator) as play:
        play.clock.settle()
        assert [(pod.node, pod.ready) for pod in simulator.cache.pods.values()] == [("n1", False)] * 2
