"""what-if, and repair's plan."""

from collections import Counter

import pytest
from msgspec.structs import replace

from extender.model.errors import InputError
from extender.planning.repair import Scope, plan_repair
from extender.readers.parts.selectors import parse_selector
from extender.reports.pods.violations import audit
from extender.simulator.core.options import Options
from extender.simulator.simulator import Simulator
from tests.harness import build
from tests.harness.build import (
    HOST,
    ZONE,
    budget,
    claim,
    known,
    mounts,
    nodes,
    owned_by,
    replicas,
    rules,
    spread,
    term,
    weighted,
)
from tests.harness.generate import NAMESPACES, NODES, Generator
from tests.harness.in_process import action_of, cache_of, simulator_of, what_if_of

APART = {"apart": [term("web")]}


def forecast(items, action, *names, each=None):
    cache = cache_of([*items, build.service("other")])
    before = dict(cache.pods), dict(cache.topology.nodes)
    report = what_if_of(Simulator(cache, Options()), action_of(action, *names), each_key=each).report()
    assert (cache.pods, cache.topology.nodes) == before
    return report.scenarios


VOLUME = [build.storage_class(), claim("data", volume="pv"), build.volume("pv", ZONE, "z0")]


@pytest.mark.parametrize(
    ("action", "items", "outcomes", "cure"),
    [
        ("drain", [*replicas(0, 0), budget("web", maxUnavailable=1)], ["moves", "moves"], None),
        (
            "drain",
            [*replicas(0, 1), budget("web", minAvailable="100%")],
            ["blocked"],
            "Let default/web allow one more",
        ),
        ("lose", [*replicas(0, 1), budget("web", minAvailable=2)], ["moves"], None),
        (
            "drain",
            [*replicas(0, 0, 1, 2, **APART), budget("web", minAvailable=3)],
            ["stranded", "blocked"],
            "2 more nodes like n0 in zone z0",
        ),
        (
            "drain",
            [*replicas(0, status={"phase": "Pending"}), budget("web", minAvailable=1)],
            ["moves"],
            None,
        ),
        ("drain", [known("bare", on="n0"), *replicas(0, app="agent", kind="DaemonSet")], ["lost"], None),
        (
            "drain",
            [known("static", on="n0", meta={"annotations": {"kubernetes.io/config.mirror": "x"}})],
            [],
            None,
        ),
        (
            "lose",
            [*VOLUME, *replicas(0, kind="StatefulSet", volumes=mounts("data"))],
            ["stranded"],
            "one more node like n0",
        ),
        ("lose", replicas(0, 1, 2, topologySpreadConstraints=[spread("web")]), ["stranded"], "like n0"),
        (
            "lose",
            replicas(0, 1, 2, topologySpreadConstraints=[spread("web", nodeTaintsPolicy="Honor")]),
            ["moves"],
            None,
        ),
        (
            "lose",
            [*replicas(0, cpu="60", priority=5), *replicas(1, 2, app="low", cpu="60")],
            ["moves", "stranded"],
            "one more node",
        ),
    ],
)
def test_what_if(action, items, outcomes, cure):
    (scenario,) = forecast([*nodes(3), *items], action, "n0")
    assert [each.outcome for each in scenario.pods] == outcomes
    assert scenario.ok == (set(outcomes) <= {"moves"})
    assert all(
        bool(each.to) == (each.outcome == "moves") and (each.reason or each.to) for each in scenario.pods
    )
    assert cure in scenario.cures[0] if cure else scenario.cures == []


def test_each_scenario_starts_from_today_and_counts_ready_replicas():
    items = [*nodes(6), *replicas(0, 3, nodeSelector={ZONE: "z0"}), budget("web", minAvailable=1)]
    lost, *others = forecast(items, "lose", each=ZONE)
    (web,) = lost.workloads
    assert (lost.nodes, web.ready_before, web.ready_after, web.under_budget) == (["n0", "n3"], 2, 0, True)
    assert [each.ok for each in others + forecast(items, "drain", each=HOST)] == [True] * 8


@pytest.mark.parametrize(
    ("names", "selector", "each", "named"),
    [
        (["n9"], None, None, "no node n9"),
        ([], "a=b", None, "no node matches the selector a=b"),
        ([], None, "rack", "the label rack"),
    ],
)
def test_nodes_that_do_not_exist_are_an_error(names, selector, each, named):
    with pytest.raises(InputError, match=named):
        what_if_of(
            simulator_of(nodes(1)),
            action_of("drain", *names),
            (),
            selector and parse_selector(selector),
            each,
        )


def test_selectors_are_read_as_kubectl_reads_them():
    assert (
        str(parse_selector(" a = 1,b!=2, c in (x, y),d notin (z),!e,f,g=="))
        == "a=1,b!=2,c in (x,y),d!=z,!e,f,g="
    )
    for bad in ("", "a in", "a=b=c", "a,", "(a)"):
        with pytest.raises(InputError):
            parse_selector(bad)


def repaired(items, **scope):
    """The plan, and the cache after it."""
    cache = cache_of([*items, build.service("other")])
    plan = plan_repair(Simulator(cache, Options()), Scope(bool, **scope))
    for move in plan.moves:
        cache.put_pod(replace(cache.pods[move.pod.uid], node=move.to))
    return plan, cache


LIKES_APART = {"apart": [weighted(100, term("web", ZONE))]}


@pytest.mark.parametrize(
    "options",
    [
        LIKES_APART,
        {"topologySpreadConstraints": [spread("web")]},
        {"topologySpreadConstraints": [spread("web", whenUnsatisfiable="ScheduleAnyway")]},
        {"extra": rules(apart=[term("web", ZONE, maxPerDomain="1/3")])},
    ],
)
def test_three_three_none_becomes_two_each_with_two_evictions(options):
    plan, cache = repaired([*nodes(6), *replicas(0, 0, 3, 1, 4, 4, **options)], preferred=True)
    assert (len(plan.moves), plan.unmendable) == (2, {})
    assert set(Counter(int(pod.node[1]) % 3 for pod in cache.pods.values()).values()) == {2}
    assert plan_repair(Simulator(cache, Options()), Scope(bool, preferred=True)).moves == []


@pytest.mark.parametrize(("where", "expected"), [((0, 0, 0, 1, 1, 1), True), ((0, 0, 1, 1, 2, 2), False)])
def test_violations_says_which_preferences_can_be_improved(where, expected):
    cache = cache_of([*nodes(3), *replicas(*where, **LIKES_APART)])
    found = audit(cache, preferred=Options()).violations
    assert [each.improvable for each in found] == [expected] * 6


@pytest.mark.parametrize(
    ("items", "reason"),
    [
        (replicas(0, 0, meta={}, **APART), "no controller"),
        (replicas(0, 0, 1, **APART), "would fit nowhere"),
        (replicas(0, 0, volumes=[{"name": "v", "emptyDir": {}}], **APART), "--delete-emptydir-data"),
        (replicas(0, 0, extra=rules(**APART), schedulerName="default-scheduler"), "default scheduler"),
        ([*replicas(0, 0, **APART), budget("web", minAvailable=2)], "the budget web"),
        (replicas(0, 0, volumes=mounts("unknown"), **APART), "volumes"),
    ],
)
def test_a_pod_stays_when_moving_it_is_unsafe_or_useless(items, reason):
    plan, _ = repaired([*nodes(2), *items])
    assert (plan.moves, [reason in each.reason for each in plan.unmendable.values()]) == ([], [True, True])


def test_the_other_party_moves_when_the_owner_of_the_rule_cannot():
    plan, _ = repaired([*nodes(2), known("bare", on="n0", **APART), *replicas(0)])
    assert [(each.pod.name, each.to) for each in plan.moves] == [("web-0", "n1")]


def test_repair_never_loops_and_never_makes_things_worse():
    moves = 0
    for seed in range(60):
        random = Generator(seed)
        pods = [
            random.pod(f"p{i}", random.choice(NODES), uid=f"u{i}", meta=owned_by("ReplicaSet", f"r{i}"))
            for i in range(10)
        ]
        cache = cache_of(
            [*map(random.namespace, NAMESPACES), *map(random.node, NODES), *pods, build.service("other")]
        )
        seen, broken = set(), len(audit(cache).violations)
        while step := plan_repair(
            Simulator(cache, Options()), Scope(bool, preferred=True, max_evictions=1)
        ).moves:
            cache.put_pod(replace(cache.pods[step[0].pod.uid], node=step[0].to))
            layout = tuple(pod.node for pod in cache.pods.values())
            assert layout not in seen
            assert broken >= (broken := len(audit(cache).violations))
            seen.add(layout)
        moves += len(seen)
    assert moves > 30
