import signal

import pytest

from tests.harness import oracle
from tests.harness.build import ZONE, node, nodes, pod, rules, term, workload
from tests.harness.processes import stays, wait_for
from tests.harness.stage import settled

SLOW = {"terminationGracePeriodSeconds": 600}
BUDGET_PATH = "/apis/policy/v1/namespaces/default/poddisruptionbudgets/db"


def high(key="kubernetes.io/hostname", **options):
    return pod("high", "high", apart=[term("db", key)], **{"priorityClassName": "high"} | options)


def blockers(client, *where, **options):
    client.create(*(pod(f"db{i}", "db", on=name, **SLOW | options) for i, name in enumerate(where)))
    client.each(client.make_ready, [f"db{i}" for i in range(len(where))])


def budget(plane, unavailable, pods):
    controllers = plane.controller_manager()
    spec = {"minAvailable": pods - unavailable, "selector": {"matchLabels": {"app": "db"}}}
    plane.client.create(
        {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "db"}, "spec": spec}
    )
    wait_for(lambda: plane.client.call("GET", BUDGET_PATH)["status"]["currentHealthy"] == pods)
    return controllers


def leaving(client):
    return sorted(
        each["metadata"]["name"] for each in client.items("Pod") if "deletionTimestamp" in each["metadata"]
    )


def test_the_one_lowest_blocker_goes_and_gets_an_event(stage, client):
    client.create(*nodes(3), pod("lowest", "db", on="n1", priorityClassName="low"))
    blockers(client, "n0", "n2", "n2")
    stage.start("--preemption=node")
    (preemptor,) = client.create(high())
    assert client.wait_node("high") == "n1"
    assert (sorted(client.placements()), leaving(client)) == (["db0", "db1", "db2", "high"], [])
    (event,) = wait_for(
        lambda: client.call("GET", "/api/v1/events?fieldSelector=involvedObject.name=lowest")["items"]
    )
    assert event["reason"] == "Preempted"
    assert preemptor["metadata"]["uid"] in event["message"]
    record = stage.extender.get("/explain/default/lowest").json()["placement"]["lastReset"]
    assert record["previously"] == "Bound on n1"


def test_a_replica_sets_slow_victim_is_the_only_one_and_its_replacement_keeps_off(stage, client, plane):
    client.create(*nodes(3))
    extender = stage.start("--preemption=node")
    plane.controller_manager()
    client.create(workload("ReplicaSet", pod("db", "db", apart=[term("db")], **SLOW), 3))
    placed = client.wait_placed(3)
    client.each(client.make_ready, placed)
    client.create(high())
    (victim,) = wait_for(lambda: leaving(client))
    wait_for(lambda: extender.metric("waiting_pods") == 2, "the replacement to be refused")
    stays(lambda: leaving(client) == [victim], 8, "one victim")  # Longer than the pause between two plans.
    client.delete(victim)
    assert client.wait_node("high") == placed[victim]
    stage.ends_well(3)
    assert (leaving(client), extender.metric("preemption_holds")) == ([], 0)


@pytest.mark.parametrize(
    ("mode", "options"),
    [
        ("node", {"priorityClassName": None}),
        ("node", {"priorityClassName": "polite"}),
        ("off", {}),
        ("node", {"key": ZONE}),
    ],
    ids=["equal priority", "Never", "off", "beyond the node"],
)
def test_nothing_is_evicted(stage, client, proxy, mode, options):
    client.create(*nodes(2, zones=1), pod("bystander", on="n0", priorityClassName="low"))
    blockers(client, "n0", "n1")
    stage.start(f"--preemption={mode}")
    client.create(high(**options))
    client.wait_refused("high", oracle.ANTI)
    stays(lambda: proxy.writes == 0 and not leaving(client), 3)


def test_a_set_that_the_budget_will_not_let_go_is_not_begun_until_it_will(stage, client, plane, proxy):
    client.create(*nodes(2, zones=1))
    blockers(client, "n0", "n1")
    budget(plane, unavailable=1, pods=2)
    stage.start("--preemption=domain")
    client.create(high(ZONE))
    wait_for(lambda: proxy.count("poddisruptionbudgets") >= 2, "two attempts")
    assert (proxy.writes, leaving(client)) == (0, [])
    client.patch(BUDGET_PATH, {"spec": {"minAvailable": 0}})
    wait_for(lambda: leaving(client) == ["db0", "db1"])
    client.create(pod("replacement", "db"))
    client.each(client.delete, ["db0", "db1"])
    client.wait_node("high")
    client.wait_refused("replacement", oracle.EXISTING)


def test_a_terminating_blocker_counts_as_evicted_until_it_is_stuck(stage, client, proxy):
    client.create(*nodes(2))
    blockers(client, "n0", "n1")
    client.delete("db0", grace=600)
    stage.start("--preemption=node")
    client.create(high())
    wait_for(lambda: stage.extender.metric("preemption_holds") == 1)
    stays(lambda: proxy.writes == 0, 3)
    client.delete("high")
    # The server sets no deletion time in the past, so the proxy does.
    stuck = client.pod("db0")
    stuck["metadata"]["deletionTimestamp"] = "2020-01-01T00:00:00Z"
    wait_for(
        lambda: (
            proxy.inject("pods", {"type": "MODIFIED", "object": stuck})
            or "Stuck" in str(stage.extender.post("/explain", high())["hints"])
        )
    )
    client.create(high())
    wait_for(lambda: leaving(client) == ["db0", "db1"])


def test_a_nomination_comes_before_an_eviction(stage, client, proxy):
    client.create(*nodes(600, zones=1), node("free", "z1"))
    blockers(client, "n0")
    stage.start("--preemption=domain", scheduler=False)
    stage.start_scheduler(percentageOfNodesToScore=1)
    client.create(*(high(ZONE) | {"metadata": {"name": f"high{i}"}} for i in range(5)))
    client.wait_placed(6)
    assert (proxy.count("eviction"), leaving(client)) == (0, [])
    assert stage.extender.metric("api_writes_total", kind="nominate") > 0


@pytest.mark.parametrize(
    ("step", "room"), [(40, True), (40, False), (10, False)], ids=["one has room", "all full", "sixty full"]
)
def test_the_scheduler_preempts_at_once_unless_a_hidden_node_has_room(stage, client, step, room):
    homes = [f"n{i}" for i in range(0, 600, step)]
    full = homes[room:]
    client.create(*nodes(600), *(pod(f"db-{name}", "db", on=name) for name in homes))
    client.create(*(pod(f"fill-{name}", on=name, cpu="60") for name in full))
    stage.start(scheduler=False)
    stage.start_scheduler(percentageOfNodesToScore=1)
    client.create(pod("plain"))  # Moves the sample off the first nodes.
    client.wait_node("plain")
    client.create(pod("high", near=[term("db")], priorityClassName="high", cpu="10"))
    assert client.wait_node("high", timeout=120) in (homes[:1] if room else homes)
    assert room or stage.extender.metric("api_writes_total", kind="nominate") == 0
    left = len(full) - (not room)
    stays(lambda: sum(name.startswith("fill") for name in client.placements()) == left, 1)


def test_a_cap_is_preempted_for_with_one_victim(stage, client):
    client.create(*nodes(1))
    blockers(client, "n0", "n0", "n0", terminationGracePeriodSeconds=0)
    stage.start("--preemption=node")
    client.create(
        pod("high", "db", priorityClassName="high", extra=rules(apart=[term("db", maxPerDomain=3)]))
    )
    client.wait_node("high")
    assert len(client.placements()) == 3


def test_the_schedulers_own_preemption_is_kept_off_a_forbidden_node(stage, client):
    client.create(
        *nodes(2), pod("cheap", on="n0", cpu="60", priorityClassName="low"), pod("dear", on="n1", cpu="60")
    )
    blockers(client, "n0", priorityClassName="high")
    stage.start()
    client.create(high(cpu="10"))
    assert client.wait_node("high") == "n1"
    assert sorted(client.placements()) == ["cheap", "db0", "high"]


def test_a_blocker_is_added_to_the_schedulers_victims_and_no_second_set_follows(stage, client):
    client.create(*nodes(2), *(pod(f"fill{i}", on=f"n{i}", cpu="60") for i in range(2)))
    blockers(client, "n0", "n1")
    extender = stage.start("--preemption=node")
    client.create(high(cpu="10"))
    wait_for(lambda: leaving(client) == ["db0"])

    def tried_again():
        client.create(pod("passing", on="n1", cpu="1"))
        client.delete("passing")  # An event on which the scheduler retries.
        return extender.metric("requests_total", verb="preempt", outcome="refused")

    wait_for(tried_again, interval=0.5)
    settled(lambda: extender.metric("requests_total"), quiet=6)
    assert (sorted(client.placements()), leaving(client)) == (["db0", "db1", "fill1", "high"], ["db0"])
    client.delete("db0")
    assert client.wait_node("high") == "n0"


def test_a_blocker_under_a_budget_is_not_added(stage, client, plane):
    client.create(*nodes(1), pod("fill", on="n0", cpu="60"))
    blockers(client, "n0")
    budget(plane, unavailable=0, pods=1)
    extender = stage.start("--preemption=node")
    client.create(high(cpu="10"))
    wait_for(lambda: extender.metric("requests_total", verb="preempt", outcome="refused"))
    client.wait_refused("high", "Insufficient cpu")
    assert (sorted(client.placements()), leaving(client)) == (["db0", "fill", "high"], [])


@pytest.mark.parametrize(
    "options", [{"cpu": "10"}, {"apart": [term("db")]}], ids=["the scheduler's", "mixed"]
)
def test_two_preemptors_share_one_budget_while_its_controller_is_paused(stage, client, plane, options):
    client.create(*nodes(4))
    blockers(client, "n0", "n1", "n2", "n3", cpu="60")
    controllers = budget(plane, unavailable=1, pods=4)
    stage.start("--preemption=node")
    controllers.child.send_signal(signal.SIGSTOP)
    client.create(
        pod("one", priorityClassName="high", cpu="60"),
        pod("two", priorityClassName="high", **options, nodeSelector={ZONE: "z1"}),
    )
    wait_for(lambda: leaving(client) and client.refusal("one") and client.refusal("two"))
    stays(lambda: len(leaving(client)) == 1, 4)
    controllers.child.send_signal(signal.SIGCONT)
    client.patch(BUDGET_PATH, {"spec": {"minAvailable": 0}})
    wait_for(
        lambda: client.each(client.delete, leaving(client)) is None or all(client.placements().values()),
        timeout=120,
    )
