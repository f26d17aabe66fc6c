"""One moment of a cluster, and what the guard answers for the first pod on n0."""

from math import inf

import pytest

from extender.model.guard import OPT_OUT
from extender.model.moves import Claims, short_id
from extender.model.objects import NODE_ENDS_AT
from extender.simulator.mover import guard
from extender.simulator.play import playing
from tests.harness import build
from tests.harness.build import deployed, named, node, service, stateful, term
from tests.harness.in_process import simulator_of
from tests.mover.test_pace import refused
from tests.mover.test_steps import (
    DATA,
    MARKED,
    NOW,
    RECREATE,
    changed,
    claim,
    failing,
    job,
    new,
    released,
    scaled,
    waiting,
)
from tests.mover.world import EPOCH, stamp

OLD = node("n0", unschedulable=True)
DISABLED = {OPT_OUT: "disabled"}
UNREACHABLE = [{"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule"}]


def ask(items, nodes=(OLD,), **question):
    simulator = simulator_of([*nodes, node("n1"), service("web"), service("db"), *items])
    simulator.cache.objects.taken_at = NOW
    pod = min(simulator.cache.on_node("n0"), key=str)
    with playing(simulator) as play:
        asked = guard.Question(pod, **{"asked_since": EPOCH, "held_until": inf} | question)
        return guard.answer(play, asked, NOW)


def in_words(answer):
    return answer.ruling, answer.step.step if answer.step else None


def labelled(items, kind):
    for item in items:
        if item["kind"] == kind:
            item["metadata"]["labels"] = item["metadata"].get("labels", {}) | DISABLED
    return items


def quota(pods):
    return named("ResourceQuota", "q", spec={"hard": {"pods": pods}}, status={"used": {"pods": "1"}})


def unplaced(items):
    unscheduled = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "no room"}
    del items[-1]["spec"]["nodeName"]
    return new(items, 1, inf, phase="Pending", conditions=[unscheduled])


def never_made():
    return scaled(released(deployed(0)), 1)


CASES = {
    "a single replica": (deployed(0), "held", "release", "is being started first"),
    "with no room, for an autoscaler to see": (deployed(0, cpu="65"), "held", "release", "started first"),
    "its replacement starts": (failing(), "held", None, "not available yet (web-1 is not ready)"),
    "its replacement has no node": (unplaced(failing()), "held", None, "(web-1 has no node: no room)"),
    "its replacement crashes": (
        failing(containerStatuses=waiting("CrashLoopBackOff")),
        "held",
        None,
        "CrashLoopBackOff",
    ),
    "its replacement is available": (new(released(deployed(0, 1)), 1), "passed", "evict", ""),
    "its replacement is about to be made": ([*never_made(), quota("2")], "held", None, "not available"),
    "it holds the last of its quota": ([*never_made(), quota("1")], "cannot_help", "evict", "its quota"),
    "unless its workload lacks another pod": (
        [*scaled(released(deployed(0)), 2), quota("1")],
        "held",
        None,
        "not available",
    ),
    "its ReplicaSet says so": (refused(never_made(), "exceeded quota"), "cannot_help", "evict", "its quota"),
    "its ReplicaSet is refused otherwise": (refused(never_made(), "denied"), "held", None, "denied"),
    "its replacement has the quota": ([*failing(), quota("1")], "held", None, "not available"),
    "scaled to zero": (scaled(new(released(deployed(0, 1)), 1), 0), "held", "give_back", "scaled to zero"),
    "a whole set": (stateful(0, 1, 1), "passed", "evict", ""),
    "a set whose pod is on its way back": (new(stateful(0, 1, 1), 2, inf), "held", None, "db-2 is not"),
    "a single StatefulSet pod": (stateful(0), "cannot_help", "evict", "only a Deployment's pod"),
    "a single Recreate pod": (deployed(0, spec=RECREATE), "cannot_help", "evict", "Recreate"),
    "a writer": ([*deployed(0, volumes=DATA), *claim("ReadWriteOnce")], "cannot_help", "evict", "write"),
    "a pinned pod": (deployed(0, nodeSelector={build.HOST: "n0"}), "cannot_help", "evict", "pinned to n0"),
    "a workload that cannot be read": (
        deployed(0, spec={"strategy": {"type": "Novel"}}),
        "cannot_help",
        "evict",
        "not known",
    ),
    "local data": (deployed(0, volumes=[{"name": "t", "emptyDir": {}}]), "held", "release", "first"),
    "a marked pod": (deployed(0, meta=dict(MARKED)), "held", "release", "first"),
    "an unready pod": (changed(deployed(0), 0, status=build.UNREADY), "ignored", None, ""),
    "no controller": ([build.known("bare", on="n0", status=build.READY)], "ignored", None, ""),
    "a Job": (job(0), "ignored", None, ""),
    "a pod that opts out": (labelled(deployed(0), "Pod"), "ignored", None, ""),
    "a workload that opts out": (labelled(deployed(0), "Deployment"), "ignored", None, ""),
    "a namespace that opts out": (
        [*deployed(0), build.namespace("default", **DISABLED)],
        "ignored",
        None,
        "",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_answers(name):
    items, ruling, step, words = CASES[name]
    answer = ask(items)
    assert in_words(answer) == (ruling, step)
    assert words in answer.why
    assert bool(answer.why) == bool(words)
    assert answer.step is None or answer.step.pod.node == "n0"
    if step == "evict":
        assert answer.step.available > 0  # Otherwise it would not be claimed.


def test_a_pod_on_a_lost_node_is_not_held():
    assert ask(deployed(0), [node("n0", unschedulable=True, taints=UNREACHABLE)]).ruling == "ignored"


def test_a_replacement_on_another_node_that_is_being_drained_proves_nothing():
    items = new(deployed(0, 0, 0, 2), 3)
    assert in_words(ask(items, [OLD, node("n2")])) == ("passed", "evict")
    assert in_words(ask(items, [OLD, node("n2", unschedulable=True)])) == ("held", "release")


def test_nor_does_one_that_is_older_than_the_request():
    assert in_words(ask(new(deployed(0, 0, 0, 1), 3), asked_since=EPOCH + 2)) == ("held", "release")


def test_only_a_commands_own_eviction_passes_unjudged():
    claimed = frozenset({short_id(simulator_of(deployed(0)).cache.pods["web-0"])})
    assert in_words(ask(deployed(0), claims=Claims(claimed, by_commands=claimed))) == ("passed", None)


def test_an_eviction_that_another_replica_has_let_pass_counts():
    items = stateful(0, 1, 1)
    claimed = frozenset({short_id(simulator_of(items).cache.pods["db-1"])})
    assert ask(items, claims=Claims(claimed)).ruling == "held"


def test_a_controller_is_given_time_to_replace_the_pod_that_went_last():
    items = scaled(deployed(0, 1, spec=RECREATE), 3)
    held = ask(items, lost_a_pod_at=NOW - 1)
    assert (held.ruling, held.due) == ("held", NOW - 1 + guard.SETTLES_IN)
    assert ask(items, lost_a_pod_at=NOW - guard.SETTLES_IN).ruling == "cannot_help"


def test_a_reason_against_a_surge_is_taken_from_the_caller():
    answer = ask(deployed(0), no_surge="it cannot be released")
    assert (answer.ruling, "it cannot be released" in answer.why) == ("cannot_help", True)


@pytest.mark.parametrize(
    ("items", "why"),
    [
        (deployed(0), "after 2 min, there is no time to start its replacement first"),
        (failing(), "after 2 min, its replacement is not available yet (web-1 is not ready)"),
    ],
)
def test_it_steps_aside_at_the_deadline_and_no_sooner(items, why):
    held = ask(items, held_until=NOW + 1, asked_since=NOW - 120)
    assert (held.ruling, held.due) == ("held", NOW + 1)
    answer = ask(items, held_until=NOW, asked_since=NOW - 120)
    assert (*in_words(answer), answer.why, answer.step.available) == ("stepped_aside", "evict", why, 1)


def ending(at):
    announced = node("n0")
    announced["metadata"]["annotations"] = {NODE_ENDS_AT: stamp(at)}
    return announced


@pytest.mark.parametrize(
    ("host", "claim_ends_at", "seconds"),
    [
        (OLD, 0, 600),
        (OLD, EPOCH + 100, 45),
        (OLD, EPOCH + 9000, 600),
        (ending(EPOCH + 200), 0, 145),
        (
            node("n0", taints=[{"key": "aws-node-termination-handler/spot-itn", "effect": "NoSchedule"}]),
            0,
            65,
        ),
    ],
)
def test_the_deadline_leaves_the_whole_grace_period(host, claim_ends_at, seconds):
    cache = simulator_of([host, *deployed(0, terminationGracePeriodSeconds=40)]).cache
    deadline = guard.deadline(cache.pods["web-0"], cache.topology.nodes["n0"], EPOCH, 600, claim_ends_at)
    assert deadline == EPOCH + seconds


BY_ZONE = term("web", build.ZONE)


def test_a_cluster_of_one_zone_has_none_left():
    cache = simulator_of([*build.nodes(2, zones=1), *deployed(0, apart=[BY_ZONE])]).cache
    assert build.ZONE in guard.no_domain_left(cache, cache.pods["web-0"], list(cache.pods.values()))


@pytest.mark.parametrize(
    ("items", "is_full"),
    [
        (deployed(0, 1, apart=[BY_ZONE]), True),
        (deployed(0, 1, apart=[term("web"), BY_ZONE]), True),
        (deployed(0, apart=[BY_ZONE]), False),
        (changed(deployed(0, 1, apart=[BY_ZONE]), 1, metadata={"deletionTimestamp": stamp(NOW)}), False),
        (deployed(0, 1, apart=[term("web")]), False),
        (deployed(0, 1, apart=[term("db", build.ZONE)]), False),
        (deployed(0, 1, apart=[term("web", "rack")]), False),
        (deployed(0, 1, near=[BY_ZONE]), False),
    ],
)
def test_only_a_domain_that_no_new_node_brings_can_be_used_up(items, is_full):
    cache = simulator_of([*build.nodes(2), *items]).cache
    assert bool(guard.no_domain_left(cache, cache.pods["web-0"], list(cache.pods.values()))) == is_full
