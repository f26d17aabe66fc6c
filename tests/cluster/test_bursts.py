import threading
from collections import Counter

from tests.harness import oracle
from tests.harness.build import ZONE, loners, nodes, pod, term, weighted, workload
from tests.harness.processes import wait_for
from tests.harness.proxy import after


def test_two_hundred_loners_on_two_hundred_nodes(stage, client):
    client.create(*nodes(200), *loners(200))
    extender = stage.start()
    assert len(set(client.wait_placed(200).values())) == 200
    client.create(*loners(1, start=200))
    client.wait_refused("web-200", oracle.ANTI)
    stage.ends_well(200)
    assert extender.metric("barrier_wait_seconds_count") > 0


def test_without_the_barrier_the_bind_check_alone_keeps_the_promise(stage, client, proxy):
    # Slow binds, and one more pod than nodes: the scheduler must pick some node twice.
    gate = threading.Event()
    proxy.fail("PATCH .*/status", after(gate), times=1e9)
    client.create(*nodes(20), *loners(21))
    extender = stage.start("--bind-wait=0")
    wait_for(lambda: extender.metric("requests_total", verb="filter", outcome="ok") >= 21)
    gate.set()
    stage.ends_well(20)
    assert extender.metric("resets_total", reason="bind_refused") > 0
    wait_for(lambda: "is refused: node(s) didn't match pod anti-affinity rules" in extender.log)


def test_friends_land_in_one_zone(stage, client):
    client.create(*nodes(12, zones=4), *(pod(f"p{i}", "web", near=[term("web", ZONE)]) for i in range(40)))
    stage.start()
    assert len({int(name[1:]) % 4 for name in client.wait_placed(40).values()}) == 1


def test_preferred_anti_affinity_spreads_against_the_pull_of_resources(stage, client):
    # Half of the nodes are busier, so that with no score from us they would get nothing.
    client.create(*nodes(20), *(pod(f"busy{i}", on=f"n{i}", cpu="20") for i in range(10)))
    client.create(*(pod(f"p{i}", "web", apart=[weighted(100, term("web"))]) for i in range(20)))
    stage.start("--bind-wait=5")
    assert set(Counter(node for name, node in client.wait_placed(30).items() if name[0] == "p").values()) == {
        1
    }


def test_a_deployment_rolls_out(stage, client, plane):
    client.create(*nodes(4))
    stage.start()
    plane.controller_manager()
    client.create(workload("Deployment", loners(1)[0], 3))

    def rolled_out(revision):
        world = client.world()
        assert world.broken() == []
        for each in world.counted:
            client.make_ready(each["metadata"]["name"])
        return [each["metadata"]["labels"].get("rev") for each in world.pods] == [revision] * 3 and len(
            world.counted
        ) == 3

    wait_for(lambda: rolled_out(None), interval=0.2)
    client.patch(
        "/apis/apps/v1/namespaces/default/deployments/web-0",
        {"spec": {"template": {"metadata": {"labels": {"rev": "2"}}}}},
    )
    wait_for(lambda: rolled_out("2"), interval=0.2)
    stage.ends_well(3)
