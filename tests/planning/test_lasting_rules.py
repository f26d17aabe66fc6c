"""Deletion costs, and placeholders for autoscalers."""

import random
from collections import Counter

import pytest
from msgspec.structs import replace

from extender.engine.deletion_cost import wrong_costs
from extender.model.objects import DELETION_COST, Annotations
from extender.planning.placeholders import plan_placeholders
from tests.harness.build import (
    HOST,
    ZONE,
    known,
    node,
    nodes,
    owned_by,
    replicas,
    rules,
    spread,
    term,
    weighted,
)
from tests.harness.in_process import cache_of, read, simulator_of
from tests.harness.script import Script

BY_ZONE_THEN_HOST = {"topologySpreadConstraints": [spread("web")], "apart": [weighted(1, term("web"))]}
BY_HOST_THEN_ZONE = {
    "topologySpreadConstraints": [spread("web", HOST)],
    "apart": [weighted(1, term("web", ZONE))],
}
REFUSED = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}


def patched(cache):
    """Makes the patches that are due, and says how many."""
    due = wrong_costs(cache, list(cache.pods.values()))
    for pod, cost in due:
        cache.put_pod(replace(pod, annotations=Annotations(deletion_cost=cost, cost_is_ours=True)))
    return len(due)


def skew(cache, pods, key, among):
    """Domains that have run out of pods cannot be helped."""
    domain_of = cache.topology.domain_of(key)
    kept, present = (
        Counter(domain_of[pod.node] for pod in pods),
        Counter(domain_of[pod.node] for pod in among),
    )
    with_more = [kept[domain] for domain in present if kept[domain] < present[domain]]
    return max(kept.values(), default=0) - min(with_more, default=len(among))


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize(("rule", "first"), [(BY_ZONE_THEN_HOST, ZONE), (BY_HOST_THEN_ZONE, HOST)])
def test_every_smaller_size_is_as_well_spread_as_it_can_be(seed, rule, first):
    rng = random.Random(seed)
    cache = cache_of([*nodes(9), *replicas(*(rng.randrange(9) for _ in range(14)), **rule)])
    patched(cache)
    cache.remove_pod(rng.choice(sorted(cache.pods)))
    patched(cache)
    assert patched(cache) == 0
    pods = sorted(cache.pods.values(), key=lambda pod: (-pod.annotations.deletion_cost, rng.random()))
    for size in range(1, len(pods)):
        assert skew(cache, pods[:size], first, pods) <= 1
        for zone in cache.topology.domains(ZONE).values() if first == ZONE else ():
            assert (
                skew(
                    cache,
                    [pod for pod in pods[:size] if pod.node in zone],
                    HOST,
                    [pod for pod in pods if pod.node in zone],
                )
                <= 1
            )


def test_a_gap_costs_one_patch_and_another_persons_cost_none():
    theirs = known(
        "theirs",
        "web",
        on="n0",
        meta=owned_by("ReplicaSet", "web") | {"annotations": {DELETION_COST: "7"}},
        topologySpreadConstraints=[spread("web")],
    )
    cache = cache_of([*nodes(3), theirs, *replicas(0, 0, 0, 0, topologySpreadConstraints=[spread("web")])])
    assert patched(cache) == 4
    cache.remove_pod("web-0")
    assert patched(cache) == 1
    assert sorted(pod.annotations.deletion_cost for pod in cache.pods.values()) == [-3, -2, -1, 7]


@pytest.mark.parametrize(("keep_spread", "costs"), [(True, [0, -1, 0]), (False, [None] * 3)])
def test_the_cost_goes_in_the_binding(keep_spread, costs):
    pods = [
        known(f"p{i}", "web", meta=owned_by("ReplicaSet", "web"), apart=[weighted(1, term("web", ZONE))])
        for i in range(3)
    ]
    script = Script([*nodes(3), *pods], keep_spread=keep_spread)
    for pod, name in zip(pods, ("n0", "n0", "n1"), strict=True):
        script.allowed(pod)
        script.bind(pod, name)
    assert [each.deletion_cost for each in script.made("CreateBinding")] == costs


def plan(items, most=20):
    return plan_placeholders(simulator_of(items), "pause", most)


def capped(key, most):
    return {"extra": rules(apart=[term("web", key, maxPerDomain=most)])}


@pytest.mark.parametrize(
    ("running", "waiting", "wanted"),
    [
        (replicas(0, 1, 2), capped(HOST, 1), 1),
        (replicas(0, 1), capped(HOST, 1), 0),  # A node is open.
        (replicas(0, 1, 2), capped(ZONE, 1), 1),  # Every zone is full, so it asks for a new one.
        (replicas(0, 1, 2), {"apart": [term("web")]}, 0),  # An autoscaler sees this by itself.
        (replicas(0, 1, 2), capped(HOST, 1) | {"cpu": "500"}, 0),
        (replicas(0, 1, 2, app="db", extra=rules(apart=[term("web")])), {}, 1),
    ],
)
def test_a_placeholder_is_made_only_where_a_new_node_would_help(running, waiting, wanted):
    assert len(plan([*nodes(3), *running, known("p", "web", status=REFUSED, **waiting)]).create) == wanted


def test_a_zone_rule_becomes_node_affinity():
    full = known("fill", on="n2", cpu="64")
    ((_, made),) = plan(
        [*nodes(3), full, *replicas(0, 1), known("p", "web", status=REFUSED, cpu="1", **capped(ZONE, 1))]
    ).create
    (only,) = made["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"][
        "nodeSelectorTerms"
    ]
    assert only["matchExpressions"] == [{"key": ZONE, "operator": "In", "values": ["z2"]}]
    assert made["spec"]["containers"][0]["resources"]["requests"] == {"cpu": "1"}


def test_placeholders_have_a_cap_and_go_once_they_have_a_node_or_no_pod():
    waiting = [known(f"p{i}", "web", status=REFUSED, **capped(HOST, 1)) for i in range(4)]
    cluster = [*nodes(1), *replicas(0)]
    first, _, third = (made for _, made in plan([*cluster, *waiting], most=3).create)
    again = plan([*cluster, waiting[0], first, third])
    assert (again.create, [each.annotations.placeholder_for for each in again.delete]) == ([], ["p2"])
    first["spec"]["nodeName"] = "n1"
    assert len(plan([*cluster, node("n1"), waiting[0], first]).delete) == 1


def test_placeholders_of_pods_that_must_be_apart_are_apart():
    waiting = [known(f"p{i}", "web", status=REFUSED, **capped(HOST, 1)) for i in range(2)]
    cluster = [*nodes(1), *replicas(0), *waiting]
    first, second = (made for _, made in plan(cluster).create)
    first["spec"]["nodeName"] = "new"
    simulator = simulator_of([*cluster, node("new"), node("newer"), first])
    assert simulator.placer.open_among(read(second), ["new", "newer"]) == ["newer"]


def test_a_placeholder_keeps_host_ports():
    waiting = known("p", "web", status=REFUSED, **capped(HOST, 1))
    waiting["spec"]["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 80}]
    ((_, made),) = plan([*nodes(1), *replicas(0), waiting]).create
    assert [port["hostPort"] for port in made["spec"]["containers"][0]["ports"]] == [80]
