"""Pods whose volumes are made after filter and before bind, when a refusal would come too late."""

from collections import Counter

import pytest

from extender.lifecycle.bind.partners import NOT_BOUND_YET
from tests.harness import build, oracle
from tests.harness.actors import Provisioner
from tests.harness.build import HOST, ZONE, claim, mounts, nodes, pod, rules, storage_class, term, workload
from tests.harness.processes import stays, wait_for


@pytest.fixture(autouse=True)
def cluster(plane, client):
    client.create(*nodes(9), storage_class())
    plane.controller_manager()


def databases(groups, size=3):
    names = [(f"db{group}", f"db{group}-{i}") for group in range(groups) for i in range(size)]
    pods = [pod(name, app, apart=[term(app, ZONE)], volumes=mounts(name)) for app, name in names]
    return [claim(name) for _, name in names], pods


def create(client, claims, pods):
    client.create(*claims)
    client.create(*pods)


def test_eight_groups_of_three_get_a_zone_each(stage, client):
    extender = stage.start()
    with Provisioner(client, delay=4):
        create(client, *databases(8))
        stage.ends_well(24)
    assert extender.metric("resets_total", reason="bind_refused") == 0


def test_pods_with_and_without_a_volume_keep_out_of_each_others_way(stage, client):
    stage.start()
    claims, pods = databases(6)
    for each in pods[::2]:
        del each["spec"]["volumes"]
    with Provisioner(client, delay=2):
        create(client, claims, pods)
        stage.ends_well(18)


def test_provisioning_outlasts_an_offer_and_holds_up_no_other_pod(stage, client):
    extender = stage.start()
    claims, pods = databases(1, size=4)
    with Provisioner(client, delay=3600) as provisioner:
        create(client, claims, pods[:3])
        wait_for(lambda: len(provisioner.selected_at) == 3)
        client.create(pods[3], pod("unrelated"))
        client.wait_node("unrelated")
        client.wait_refused("db0-3", oracle.ANTI)
        stays(lambda: extender.allowed(build.known("probe", "db0"), ["n0", "n1", "n2"]) == [], 33)
        provisioner.delay = 0
        stage.ends_well(4)
        assert len(provisioner.selected_at) == 3


def test_a_pod_is_not_bound_while_its_partner_waits_for_a_volume(stage, client):
    stage.start()
    with Provisioner(client, delay=3600) as provisioner:
        create(client, *databases(1, size=1))
        wait_for(lambda: provisioner.selected_at)
        client.create(pod("friend", near=[term("db0")]))
        client.wait_refused("friend", NOT_BOUND_YET)
        provisioner.delay = 0
        stage.ends_well(2)


def test_a_bound_claims_old_annotation_is_no_place_for_a_partner(stage, client):
    extender = stage.start(scheduler=False)
    client.create(build.volume("pv", ZONE, "z0"), claim("data", selected="n0", volume="pv"))
    _, friend = client.create(pod("db", "db", volumes=mounts("data")), pod("friend", near=[term("db")]))
    extender.stop()
    stage.restart_extender()
    assert extender.allowed(friend, ["n0", "n1"]) == []


def test_provisioning_fails_and_is_retried(stage, client):
    stage.start()
    with Provisioner(client, delay=1, failures=8) as provisioner:
        create(client, *databases(4))
        stage.ends_well(12)
    assert provisioner.failures == 0


def test_local_volumes_that_were_made_beforehand(stage, client):
    client.create(storage_class("local", "kubernetes.io/no-provisioner"))
    client.create(*(build.volume(f"pv{i}", HOST, f"n{i % 9}", "local") for i in range(36)))
    wait_for(lambda: all(each["status"]["phase"] == "Available" for each in client.items("PersistentVolume")))
    stage.start()
    claims, pods = databases(4)
    create(client, [claim(each["metadata"]["name"], "local") for each in claims], pods)
    stage.ends_well(12)


def test_generic_ephemeral_volumes(stage, client):
    stage.start()
    _, pods = databases(4)
    for each in pods:
        each["spec"]["volumes"] = [
            {"name": "v", "ephemeral": {"volumeClaimTemplate": {"spec": claim("")["spec"]}}}
        ]
    with Provisioner(client, delay=2):
        client.create(*pods)
        stage.ends_well(12)


def test_a_cap_counts_pods_whose_volumes_are_being_made(stage, client):
    stage.start()
    capped, names = rules(apart=[term("db", ZONE, maxPerDomain=4)]), [f"db{i}" for i in range(12)]
    with Provisioner(client, delay=2):
        create(
            client, map(claim, names), [pod(name, "db", extra=capped, volumes=mounts(name)) for name in names]
        )
        assert set(Counter(int(node[1:]) % 3 for node in client.wait_placed(12).values()).values()) == {4}


def test_parallel_stateful_sets(stage, client):
    stage.start()
    spec = {"podManagementPolicy": "Parallel", "volumeClaimTemplates": [claim("data")]}
    with Provisioner(client, delay=2):
        for app in ("a", "b", "c", "d"):
            client.create(workload("StatefulSet", pod(app, app, apart=[term(app, ZONE)]), 3, **spec))
        stage.ends_well(12)


def test_the_extender_restarts_while_volumes_are_being_made(stage, client):
    extender = stage.start()
    claims, pods = databases(5)
    with Provisioner(client, delay=3600) as provisioner:
        create(client, claims, pods[::3])
        wait_for(lambda: len(provisioner.selected_at) == 5)
        extender.stop()
        stage.restart_extender()
        client.create(*pods[1::3], *pods[2::3])
        wait_for(lambda: extender.metric("requests_total", verb="filter") >= 10)
        provisioner.delay = 1
        stage.ends_well(15)
