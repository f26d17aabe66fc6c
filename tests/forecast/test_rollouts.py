"""simulate, for each kind of workload."""

import json
from collections import Counter

import click
import pytest

from extender.cli.text import forecast_tables
from extender.reports.forecasts.resilience import apply_for_good
from tests.harness import build, full_cluster, in_process
from tests.harness.build import (
    ZONE,
    claim,
    known,
    named,
    node,
    nodes,
    owned_by,
    pod,
    rules,
    storage_class,
    term,
    workload,
)

INDEX = "apps.kubernetes.io/pod-index"
LONER = pod("web", "web", apart=[term("web")])
THREE = nodes(3)


def simulated(manifests, cluster=THREE):
    return in_process.simulated(in_process.simulator_of(cluster), manifests)


def outcome(manifests, cluster=THREE):
    report = simulated(manifests, cluster).workloads[0]
    return report.placeable, report.replicas, report.rollout_blocked


def argo(strategy):
    return workload("Rollout", LONER, 3, strategy=strategy) | {"apiVersion": "argoproj.io/v1alpha1"}


def cron_job(job):
    return job | {"kind": "CronJob", "spec": {"jobTemplate": {"spec": job["spec"]}}}


def daemons(**rolling):
    return workload("DaemonSet", LONER, None, updateStrategy={"rollingUpdate": rolling})


@pytest.mark.parametrize(
    ("manifests", "expected"),
    [
        ([workload("Deployment", pod("big", "big", cpu="500"), 1)], (0, 1, True)),
        ([daemons()], (3, 3, False)),
        ([daemons(maxSurge=1, maxUnavailable=0)], (3, 3, True)),
        ([cron_job(workload("Job", LONER, 4))], (3, 4, False)),
        (
            [workload("ReplicationController", LONER, 4, selector={"app": "web"}) | {"apiVersion": "v1"}],
            (3, 4, False),
        ),
        ([argo({"blueGreen": {}})], (3, 3, True)),
        ([argo({"canary": {"maxUnavailable": 1}})], (3, 3, False)),
        ([argo({"canary": {"maxUnavailable": 1, "trafficRouting": {}}})], (3, 3, True)),
        (
            [
                workload(
                    "Deployment", pod("c", "c", extra=rules(apart=[term("c", ZONE, maxPerDomain="1/4")])), 4
                )
            ],
            (3, 4, True),
        ),
        (
            [
                workload("ReplicaSet", pod("w", "w"), 9),
                named("LimitRange", "l", spec={"limits": [{"type": "Container", "default": {"cpu": "32"}}]}),
            ],
            (6, 9, False),
        ),
        (
            [
                workload("ReplicaSet", pod("w", "w", runtimeClassName="vm"), 9),
                named("RuntimeClass", "vm", "node.k8s.io/v1", overhead={"podFixed": {"cpu": "40"}}),
            ],
            (3, 9, False),
        ),
        (
            [
                workload(
                    "ReplicaSet",
                    pod("w", "w", hostNetwork=True, containers=[{"ports": [{"containerPort": 80}]}]),
                    4,
                )
            ],
            (3, 4, False),
        ),
    ],
)
def test_each_kind_and_what_admission_adds(manifests, expected):
    assert outcome(manifests) == expected


def test_an_unknown_kind_is_named_and_a_helm_test_is_left_out():
    clone_set = workload("CloneSet", LONER, 9) | {"apiVersion": "apps.kruise.io/v1alpha1"}
    hook = pod("test", cpu="500", meta={"annotations": {"helm.sh/hook": "test-success"}})
    report = simulated([clone_set, hook, named("Service", "web", spec={})])
    assert (report.workloads, [(each.kind, each.name) for each in report.not_judged]) == (
        [],
        [("CloneSet.apps.kruise.io", "web")],
    )


def members(name, *where, start=0, **options):
    return [
        known(
            f"{name}-{i}", name, on=on, labels={INDEX: str(i)}, meta=owned_by("StatefulSet", name), **options
        )
        for i, on in enumerate(where, start)
    ]


def test_stateful_sets_that_are_paired_by_ordinal_roll_out():
    paired = workload(
        "StatefulSet", pod("app", "app", near=[term("db", matchLabelKeys=[INDEX])], apart=[term("app")]), 3
    )
    assert outcome(
        [paired], [*THREE, *members("db", "n2", "n0", "n1"), *members("app", "n2", "n0", "n1")]
    ) == (3, 3, False)


@pytest.mark.parametrize(("partition", "start", "blocked"), [(0, 0, True), (1, 0, False), (1, 5, False)])
def test_an_update_stops_at_the_partition_and_each_pod_stays_with_its_volume(partition, start, blocked):
    storage = [storage_class()]
    for i in range(2):
        storage += [claim(f"data-db-{start + i}", volume=f"pv{i}"), build.volume(f"pv{i}", ZONE, f"z{i}")]
    spec = {
        "volumeClaimTemplates": [claim("data")],
        "updateStrategy": {"rollingUpdate": {"partition": partition}},
        "ordinals": {"start": start},
    }
    manifest = workload("StatefulSet", pod("db", "db", nodeSelector={ZONE: "z1"}), 2, **spec)
    assert outcome([manifest], [*THREE, *storage, *members("db", "n0", "n1", start=start)])[2] is blocked


def test_plain_replicas_are_spread_over_zones():
    cluster = [node(f"n{i:02}", f"z{min(i // 2, 2)}") for i in range(14)]
    (report,) = simulated([workload("Deployment", pod("w", "w"), 12)], cluster).workloads
    zones = Counter(
        min(int(name[1:]) // 2, 2) for name, count in report.placements.items() for _ in range(count)
    )
    assert min(zones[each] for each in range(3)) >= 3


def test_an_outcome_that_a_tie_decides_is_said_to_be_one():
    together = workload("ReplicaSet", pod("w", "w", near=[term("w", ZONE)], apart=[term("w")]), 2)
    (report,) = simulated([together], nodes(3, zones=2)).workloads
    assert report.decided_by_tie
    assert not simulated([together], nodes(4, zones=2)).workloads[0].decided_by_tie


def test_a_higher_priority_preempts():
    manifests = [
        pod("p", cpu="60", priorityClassName="high"),
        named("PriorityClass", "high", "scheduling.k8s.io/v1", value=10),
    ]
    report = simulated(manifests, [*nodes(1), known("low", on="n0", cpu="60")])
    assert (report.workloads[0].placeable, report.note) == (1, "These pods would be preempted: default/low.")


def test_every_node_of_a_large_cluster_is_found():
    assert outcome([workload("ReplicaSet", LONER, 301)], nodes(300)) == (300, 301, False)


def large_release():
    cluster = nodes(100, cpu=str(full_cluster.CORES))
    for cpu, where in full_cluster.scattered(100):
        cluster += build.deployed(*where, app=f"w{len(cluster)}-{int(cpu)}", cpu=str(cpu))
    deployments = [item for item in cluster if item["kind"] == "Deployment"]
    return cluster, json.loads(json.dumps(deployments).replace("example.test/pause", "example.test/next"))


def test_a_large_release_is_not_ok_by_the_luck_of_the_room_that_its_other_updates_free():
    cluster, updates = large_release()
    report = simulated(updates, cluster)
    largest = {workload.verdict for workload in report.workloads if workload.name.endswith("-4")}
    smallest = {workload.verdict for workload in report.workloads if workload.name.endswith("-0")}
    assert (largest, smallest, report.rests_on_sample) == ({"unknown"}, {"ok"}, False)


def test_nor_is_a_drain_that_follows_such_a_release():
    cluster, updates = large_release()
    simulator = in_process.simulator_of([*cluster, node("empty", cpu="100m")])
    report = in_process.what_if_of(simulator, in_process.action_of("drain", "empty"), updates).verdicts()
    (scenario,) = report.scenarios
    assert scenario.verdict == "unknown"
    assert "room that the other updates free" in scenario.unknown[0]


def test_nor_is_the_resilience_of_what_such_a_release_leaves():
    cluster, updates = large_release()
    simulator = in_process.simulator_of(cluster)
    _, scenario = in_process.asked(simulator, updates)
    assert "room that the other updates free" in "".join(apply_for_good(simulator, scenario))


def test_the_verdict_is_printed_before_cures_are_sought():
    printed = []
    report = simulated([workload("Deployment", LONER, 4)])
    for line in forecast_tables.simulation(report, False, lambda: printed.append("(the search)")):
        printed.append(click.unstyle(line))
    assert printed[0] == "simulate: not ok"
    assert printed.index("(the search)") < [line[:5] for line in printed].index("Cure:")
