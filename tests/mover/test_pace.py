"""Whom the mover waits for, and what counts as proof. n0 is being emptied."""

from math import inf

import pytest

from extender.model.moves import Claims, short_id
from extender.simulator.mover.goal import Consent, Goal
from extender.simulator.mover.steps import steps_back
from tests.harness import build
from tests.harness.build import budget, deployed, named, node, service, stateful
from tests.harness.in_process import simulator_of
from tests.mover.test_steps import (
    NOW,
    RECREATE,
    WEB,
    changed,
    decide,
    expect,
    failing,
    job,
    new,
    pods_in,
    released,
    rolling,
    rolling_out,
    scaled,
    waiting,
    warning,
)
from tests.mover.world import EPOCH, stamp

PARALLEL = {"podManagementPolicy": "Parallel"}
LEAVING = {"deletionTimestamp": stamp(NOW)}
LOST = node("n2", taints=[{"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule"}])
UNSCHEDULABLE = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
UNCORDONED = [{"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}]
RECOVERED = [{"name": "main", "state": {"running": {}}, "lastState": {"terminated": {"exitCode": 1}}}]
GIVEN_UP_AFTER = 340  # Twice the default start-up, and five minutes.


def starting(items, index, age, *, has_node=True, conditions=()):
    """That pod is someone else's, and not ready."""
    if not has_node:
        del pods_in(items)[index]["spec"]["nodeName"]
    status = {"phase": "Pending", "conditions": list(conditions)}
    return changed(items, index, metadata={"creationTimestamp": stamp(NOW - age)}, status=status)


def without(items, index):
    return [item for item in items if item is not pods_in(items)[index]]


def minimum(items, ready):
    for item in items:
        item["metadata"].setdefault("annotations", {})["affinity-extender/min-ready"] = ready
    return items


def paused(items):
    items[0]["spec"]["paused"] = True
    return items


def set_of(*where, **strategy):
    return stateful(*where, spec=PARALLEL | {"updateStrategy": strategy})


TWO_AT_ONCE = {"rollingUpdate": {"maxUnavailable": 2}}
BUSY = "wait is not available yet"
CASES = {
    "a young pod of someone else's is waited for": (starting(deployed(0, 1), 1, GIVEN_UP_AFTER - 1), [BUSY]),
    "but not for ever": (starting(deployed(0, 1), 1, GIVEN_UP_AFTER), ["release"]),
    "one with no place is, if it was made since the start": (
        starting(deployed(0, 1), 1, 100, has_node=False, conditions=[UNSCHEDULABLE]),
        [BUSY],
    ),
    "nor on a lost node": (starting(deployed(0, 2), 1, 5), ["release"]),
    "a set's pod that is leaving comes back": (changed(stateful(0, 1, 1), 2, metadata=LEAVING), [BUSY]),
    "a Deployment's does not": (changed(scaled(deployed(0, 1), 1), 1, metadata=LEAVING), ["release"]),
    "a Job has no pace": (job(0, 0), ["evict", "evict"]),
    "a rollout whose pod is starting is waited for": (
        starting(rolling_out(deployed(0, 1, 1)), 2, 5),
        ["wait middle of a rollout"],
    ),
    "one whose pod is stuck is not": (
        starting(rolling_out(deployed(0, 1, 1)), 2, 900),
        ["wait only 2 of its 3"],
    ),
    "no pod dips beside a released one that a budget keeps": (
        [*new(released(deployed(0, 0, 1, spec=rolling(1, 0))), 2), budget("web", minAvailable=3)],
        ["wait the budget web", "wait being moved"],
    ),
    "a set may state its maxUnavailable": (
        new(set_of(0, 0, 0, 1, 1, 1, **TWO_AT_ONCE), 5),
        ["evict", "evict", "wait"],
    ),
    "otherwise that is one": (new(set_of(0, 0, 1, 1, 1, 1), 5), ["evict", "wait"]),
    "as it is under OnDelete": (new(set_of(0, 0, 1, 1, 1, 1, type="OnDelete"), 5), ["evict", "wait"]),
    "a released pod may use maxUnavailable": (
        new(new(released(deployed(0, 1, 1, 1, spec=rolling(1, 1))), 2), 3, inf),
        ["evict"],
    ),
    "but not go below the minimum": (
        minimum(new(new(released(deployed(0, 1, 1, 1, spec=rolling(1, 1))), 2), 3, inf), "3"),
        ["wait its replacement"],
    ),
    "nor while another pod starts": (
        new(new(released(deployed(0, 1, 1, spec=rolling(1, 0))), 1), 2, inf),
        ["wait its replacement"],
    ),
    "a minimum that cannot be read allows no dip": (
        minimum(deployed(0, 1, 1, spec=RECREATE), "many"),
        ["wait many"],
    ),
    "a minimum of 0 accepts an empty Service": (minimum(deployed(0, spec=RECREATE), "0"), ["evict"]),
    "a Service that selects only this pod needs it": (
        [
            *changed(stateful(0, 1, 1), 0, metadata={"labels": {"app": "db", "role": "first"}}),
            service("first", selector={"role": "first"}),
        ],
        ["wait the Service first"],
    ),
    "and a replacement would not serve it": (
        [
            *changed(
                deployed(0, 1), 0, metadata={"labels": {"app": "web", "pod-template-hash": "h", "a": "b"}}
            ),
            service("first", selector={"a": "b"}),
        ],
        ["wait would not serve the Service first"],
    ),
    "no surge whose pod a budget would then keep": (
        [*deployed(0), budget("web", minAvailable=2)],
        ["wait the budget web"],
    ),
    "a paused rollout is not waited for": (
        paused(rolling_out(deployed(0, 1, 1))),
        ["evict middle of a rollout"],
    ),
    "a set that is being scaled down is": (
        scaled(stateful(0, 1, 1)[:1], 2) + stateful(0, 1, 1)[1:],
        ["wait down"],
    ),
    "a replacement must not return": (
        [*deployed(0, cpu="30", tolerations=UNCORDONED), *deployed(1, app="big", cpu="60")],
        ["wait n0"],
    ),
    "it may preempt a pod of negative priority": (
        [*deployed(0, cpu="40"), *deployed(1, app="low", cpu="40", priority=-1)],
        ["release"],
    ),
    "but not one of none": (
        [*deployed(0, cpu="40", priority=1), *deployed(1, app="low", cpu="40")],
        ["wait would preempt"],
    ),
    "a pod that would not be admitted again stays": (
        [*deployed(0, 1), named("ResourceQuota", "q", spec={"hard": {"pods": "1"}})],
        ["wait ResourceQuota q"],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_decisions(name):
    items, wanted = CASES[name]
    expect(decide(items, more_nodes=[LOST]).decisions, wanted)


def test_an_older_pod_with_no_place_is_not_waited_for():
    items = starting(deployed(0, 1), 1, 101, has_node=False, conditions=[UNSCHEDULABLE])
    expect(decide(items, looks_ahead=False).decisions, ["release"])


def test_a_released_pod_goes_once_its_workload_is_as_well_off_as_before():
    items = scaled(new(released(deployed(0, 1)), 1), 2)
    expect(decide(items, moved={WEB: 1}).decisions, ["evict"])


@pytest.mark.parametrize(
    "items",
    [
        starting(deployed(0, 0), 1, 5),
        starting(deployed(0, 0, nodeSelector={build.HOST: "n0"}), 1, 5, has_node=False),
    ],
)
def test_a_pod_that_can_only_start_on_the_emptied_node_is_not_waited_for(items):
    assert decide(items, looks_ahead=False).decisions[0].step == "release"


def claims_of(items, name):
    return frozenset({short_id(simulator_of(items).cache.pods[name])})


def test_a_release_that_is_claimed_uses_up_the_surge_for_other_pods_only():
    items = new(deployed(0, 1, 1), 2)
    expect(decide(items, claims=Claims(surges=claims_of(items, "web-1"))).decisions, ["wait being moved"])
    items = deployed(0, 1, 1)
    expect(decide(items, claims=Claims(surges=claims_of(items, "web-0"))).decisions, ["release"])


def test_an_eviction_that_is_claimed_does_not_wait_for_itself():
    items = stateful(0, 1, 1)
    expect(decide(items, claims=Claims(claims_of(items, "db-0"))).decisions, ["evict"])


def test_a_bare_replica_set_that_is_being_scaled_down_is_waited_for():
    replica_set = build.workload("ReplicaSet", build.pod("web", "web"), 2)
    expect(decide([replica_set, *build.replicas(0, 1, 1)]).decisions, ["wait scaled down"])


def test_without_looking_ahead_a_replacement_is_taken_to_find_a_place():
    expect(decide(stateful(0, 1, 1, cpu="30")).decisions, ["wait Insufficient cpu"])
    expect(decide(stateful(0, 1, 1, cpu="30"), looks_ahead=False).decisions, ["evict"])


def test_a_workload_must_get_back_the_pods_that_it_had_at_first_but_for_those_that_stay_down():
    (decision,) = decide(deployed(0)).decisions
    goal = Goal((), frozenset(), 0, moved={WEB: 5})
    assert (decision.available, goal.after(decision).moved) == (1, {WEB: 5})
    assert goal.after(decision._replace(stays_down=True)).moved == {WEB: 4}


def test_a_sets_refusal_is_a_failure_too():
    items = [*without(stateful(0, 1, 1), 2), warning("FailedCreate", "denied", "StatefulSet", "db")]
    assert "denied" in decide(items, moved={("default", "StatefulSet/db"): 3}).failure


def test_the_wait_for_someone_elses_pod_has_an_end():
    items = starting(deployed(0, 1), 1, 200)
    assert decide(items, moved={WEB: 1}).due == NOW - 200 + GIVEN_UP_AFTER


def test_a_workload_that_was_moved_waits_for_its_controller():
    items = without(deployed(0, 1, 1), 2)
    expect(decide(items).decisions, ["release"])
    expect(decide(items, moved={WEB: 2}).decisions, ["release"])
    expect(decide(items, moved={WEB: 3}).decisions, ["wait being moved"])


def test_an_outage_waits_until_every_workload_that_was_moved_has_its_pods():
    items = [*stateful(0), *changed(deployed(1, 1), 1, status=build.UNREADY)]
    consent = Consent(outages=frozenset({("default", "*")}))
    expect(decide(items, consent=consent, moved={WEB: 1}).decisions, ["evict"])
    expect(decide(items, consent=consent, moved={WEB: 2}).decisions, ["wait once the other pods"])


@pytest.mark.parametrize(("api_on", "wanted"), [(2, "wait no replacement has"), (1, "evict")])
def test_a_pool_is_proven_by_a_replacement_on_that_pool(api_on, wanted):
    """The set can only go to n2. One workload has proven n1, and another is still starting."""
    items = [
        *stateful(0, 2, 2, nodeSelector={"pool": "b"}),
        *new(deployed(1), 0),
        *new(deployed(api_on, app="api"), 0, inf),
    ]
    moved = {WEB: 1, ("default", "Deployment/api"): 1}
    expect(decide(items, more_nodes=[node("n2", labels={"pool": "b"})], moved=moved).decisions, [wanted])


def test_a_pod_that_is_leaving_or_being_evicted_is_not_given_back():
    assert decide(changed(failing(), 0, metadata=LEAVING), steps_back) == []
    assert decide(failing(), steps_back, claims=Claims(claims_of(failing(), "web-0"))) == []


@pytest.mark.parametrize("lacking", [0, 1])
def test_nor_is_one_whose_owners_are_not_known(lacking):
    items = new(released(deployed(0, 1)), 1)
    del items[lacking]
    expect(decide(items, steps_back), ["wait"])


def refused(items, message):
    items[1]["status"] = {"conditions": [{"type": "ReplicaFailure", "status": "True", "message": message}]}
    return items


@pytest.mark.parametrize(
    ("items", "words"),
    [
        ([*failing(phase="Pending"), warning("NetworkNotReady", "no plugin", at=EPOCH + 26)], "no plugin"),
        ([*failing(phase="Pending"), warning("Unhealthy", "probe failed")], ""),
        ([*failing(phase="Pending"), warning("FailedMount", 'secret "s" not found', name="other")], ""),
        ([*failing(), warning("FailedMount", 'secret "s" not found')], ""),
        ([*failing(), warning("OutOfcpu", "no room", name="api-h-x")], ""),
        ([*failing(), warning("Unhealthy", "probe failed", name="web-h-x")], ""),
        ([*failing(), warning("OutOfcpu", "no room", name="web-h-x", at=EPOCH)], "default/web-h-x away"),
        (refused(failing(), "denied"), ""),
        (new(deployed(0, 1, spec={"minReadySeconds": 500}), 1, containerStatuses=RECOVERED), ""),
        (refused(scaled(released(deployed(0)), 1), "exceeded quota"), "default/ReplicaSet/web-h cannot"),
        (refused(without(deployed(0, 1), 1), "exceeded quota"), ""),
        (refused(without(deployed(0, 1), 1), "denied"), "denied"),
        (
            new(
                new(deployed(0, 1, 1, spec={"minReadySeconds": 500}), 1),
                2,
                inf,
                containerStatuses=waiting("ErrImagePull"),
            ),
            "web-2 does not start on n1",
        ),
    ],
)
def test_only_its_own_replacements_failure_stops_a_workload(items, words):
    failure = decide(items, moved={WEB: 1}).failure
    assert (bool(failure), words in failure) == (bool(words), True), failure


def test_a_released_pod_moves_alone_also_before_its_replacement_is_made():
    items = scaled(released(deployed(0, 0, 1, spec=rolling(2, 0))), 3)
    expect(decide(items).decisions, ["wait its replacement", "wait being moved"])
