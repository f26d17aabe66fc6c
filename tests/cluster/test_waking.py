"""No pod is left waiting. Left alone, kube-scheduler would retry these only after five minutes."""

from tests.harness import oracle
from tests.harness.build import ZONE, loners, namespace, node, nodes, pod, term
from tests.harness.client import pod_path
from tests.harness.processes import stays, wait_for
from tests.harness.stage import settled

TEAM_A = {"namespaceSelector": {"matchLabels": {"team": "a"}}}


def test_a_pod_is_woken_when_our_watch_shows_the_blocker_gone_late(stage, client, proxy):
    client.create(*nodes(1), *loners(1, on="n0"), *loners(1, start=1))
    extender = stage.start()
    client.wait_refused("web-1", oracle.ANTI)
    calls = settled(lambda: extender.metric("requests_total", verb="filter"))
    proxy.flowing.clear()
    client.delete("web-0")
    wait_for(lambda: extender.metric("requests_total", verb="filter") > calls, "the retry that we refuse")
    settled(lambda: extender.metric("requests_total", verb="filter"))
    assert not client.placements()["web-1"]
    proxy.flowing.set()
    client.wait_node("web-1")
    assert extender.metric("api_writes_total", kind="wake") == 1


def test_a_namespace_label_wakes_a_pod_also_one_refused_before_a_restart(stage, client):
    client.create(*nodes(1), namespace("one"), namespace("two"))
    client.create(pod("db", "one", on="n0", ns="one"), pod("db", "two", on="n0", ns="two"))
    client.create(*(pod(f"for-{app}", near=[term(app, **TEAM_A)]) for app in ("one", "two")))
    (foreign,) = client.create(pod("foreign", near=[term("two", **TEAM_A)], schedulerName="another"))
    condition = {
        "type": "PodScheduled",
        "status": "False",
        "message": f"0/1 nodes are available: 1 {oracle.AFFINITY}.",
    }
    foreign = client.patch(pod_path("foreign") + "/status", {"status": {"conditions": [condition]}})
    extender = stage.start()
    client.wait_refused("for-one", oracle.AFFINITY)
    client.label("/api/v1/namespaces/one", team="a")
    client.wait_node("for-one")

    settled(lambda: extender.metric("requests_total"))
    extender.stop()
    stage.restart_extender()
    wait_for(lambda: extender.metric("waiting_pods") == 1)
    client.label("/api/v1/namespaces/two", team="a")
    client.wait_node("for-two")
    assert client.pod("foreign")["metadata"]["resourceVersion"] == foreign["metadata"]["resourceVersion"]


def test_a_node_that_we_learn_of_late_wakes_a_pod(stage, client, proxy):
    extender = stage.start()
    proxy.flowing.clear()
    client.create(node("n0"), pod("p"))
    client.wait_refused("p", "not yet known")
    settled(lambda: extender.metric("requests_total"))
    proxy.flowing.set()
    client.wait_node("p")


def test_sampling_hides_no_node_among_two_thousand(stage, client):
    client.create(*nodes(2000), *(pod(f"db{i}", f"db{i}", on=f"n{i * 97}") for i in range(20)))
    extender = stage.start()
    client.create(*(pod(f"p{i}", near=[term(f"db{i}")]) for i in range(20)))
    placed = client.wait_placed(40)
    assert all(placed[f"p{i}"] == placed[f"db{i}"] for i in range(20))
    assert extender.metric("api_writes_total", kind="nominate") > 0


def test_a_pod_behind_thirty_full_nodes_is_nominated_to_the_one_with_room(stage, client):
    client.create(*nodes(1000), node("cordoned", unschedulable=True), pod("db-cordoned", "db", on="cordoned"))
    client.create(*(pod(f"db{i}", "db", on=f"n{i}", cpu="60") for i in range(30)))
    client.create(pod("db-roomy", "db", on="n500"), pod("extra", on="n500"))
    extender = stage.start(scheduler=False)
    stage.start_scheduler(percentageOfNodesToScore=1)
    client.create(pod("first", near=[term("db")], cpu="40"))
    assert client.wait_node("first") == "n500"
    nominations = extender.metric("api_writes_total", kind="nominate")
    assert nominations <= 2  # The scheduler's own write can wipe the first.

    client.create(pod("second", near=[term("db")], cpu="40", priorityClassName="polite"))
    client.wait_refused("second", oracle.AFFINITY)
    stays(
        lambda: extender.metric("api_writes_total", kind="nominate") == nominations,
        3,
        "no nomination in vain",
    )
    client.delete("first")
    assert client.wait_node("second") == "n500"


def test_five_hundred_pods_that_fit_nowhere_cost_no_writes(stage, client, proxy):
    client.create(
        *nodes(120),
        *(pod(f"p{i}", near=[term("absent", ZONE)], priorityClassName="high") for i in range(500)),
    )
    extender = stage.start("--preemption=domain")
    wait_for(lambda: extender.metric("waiting_pods") == 500, timeout=120, interval=0.5)
    calls = settled(lambda: extender.metric("requests_total", verb="filter"))
    client.create(pod("bystander", on="n0"))
    wait_for(lambda: extender.metric("requests_total", verb="filter") >= calls + 500, "the retries", 120, 0.5)
    calls = settled(lambda: extender.metric("requests_total", verb="filter"))
    stays(lambda: extender.metric("requests_total", verb="filter") == calls, 2, "no retry loop")
    assert proxy.writes == 0
