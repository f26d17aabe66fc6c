"""Ties, against an enumeration that shares no code with the simulator."""

import random
from functools import cache

import pytest

from tests.harness.build import deployed, node, service
from tests.harness.in_process import action_of, simulator_of, what_if_of

MEMORY = 256 * 2**30


def best_nodes(size, used, sizes):
    """Those with the highest of the scheduler's scores for room and for balance. Memory is not asked for."""
    scores = {}
    for index, (taken, whole) in enumerate(zip(used, sizes, strict=True)):
        if taken + size <= whole:
            scores[index] = (taken + size) / whole
    return [index for index, share in scores.items() if share == min(scores.values())]


def can_strand(pods, sizes):
    @cache
    def fails(left, used):
        for position, size in enumerate(left):
            choices = best_nodes(size, used, sizes)
            rest = left[:position] + left[position + 1 :]
            afters = (
                tuple(taken + size * (index == chosen) for index, taken in enumerate(used))
                for chosen in choices
            )
            if not choices or any(fails(rest, after) for after in afters):
                return True
        return False

    return fails(tuple(sorted(pods)), (0,) * len(sizes))


def is_ok(rng, pods, sizes, bystanders):
    items = [node("n0", cpu="999"), service("other")]
    items += [node(f"n{i}", cpu=str(size)) for i, size in enumerate(sizes, 1)]
    for size in pods:
        items += deployed(0, app=f"w{rng.randrange(10**9)}", cpu=str(size))
    if bystanders:
        apart = {"nodeSelector": {"pool": "far"}, "tolerations": [{"operator": "Exists", "key": "far"}]}
        items[0]["metadata"]["labels"]["pool"] = "far"
        items += [
            node(f"far{i}", labels={"pool": "far"}, taints=[{"key": "far", "effect": "NoSchedule"}])
            for i in range(3)
        ]
        for i in range(bystanders):
            items += deployed(0, app=f"b{i}", cpu="10m", **apart)
    (scenario,) = what_if_of(simulator_of(items), action_of("drain", "n0")).verdicts().scenarios
    return scenario.ok


@pytest.mark.parametrize(("bystanders", "clusters"), [(0, 100), (100, 8)])
def test_no_false_ok_with_up_to_eight_competing_pods_under_any_names(bystanders, clusters):
    rng = random.Random(bystanders)
    seen = []
    while len(seen) < clusters:
        pods = [rng.randint(1, 5) for _ in range(rng.randint(3, 8))]
        sizes = [rng.choice([6, 8, 10]) for _ in range(rng.randint(2, 4))]
        if 0.6 * sum(sizes) <= sum(pods) <= 0.95 * sum(sizes):
            seen.append((can_strand(pods, sizes), is_ok(rng, pods, sizes, bystanders)))
            assert seen[-1] != (True, True), (pods, sizes)
    safe = [verdict for strands, verdict in seen if not strands]
    assert 0 < len(safe) < clusters
    assert sum(safe) >= 0.8 * len(safe)
