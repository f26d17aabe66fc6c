"""--keep-spread and --ask-for-nodes, with real controllers and both schedulers."""

import os
import signal
import uuid
from collections import Counter

import pytest

from extender.model.objects import DELETION_COST, SAFE_TO_EVICT
from extender.planning.placeholders import LABEL
from tests.harness import build
from tests.harness.build import HOST, ZONE, named, nodes, pod, rules, spread, term, workload
from tests.harness.client import pod_path
from tests.harness.processes import stays, wait_for

DEPLOYMENT = "/apis/apps/v1/namespaces/default/deployments/web"
DEFAULT = "default-scheduler"


def running(client):
    return [each for each in client.items("Pod") if "deletionTimestamp" not in each["metadata"]]


def cost_of(pod):
    return pod["metadata"].get("annotations", {}).get(DELETION_COST)


def zone_of(pod):
    return int(pod["spec"]["nodeName"][1:]) % 3


def skew(client):
    counts = Counter(map(zone_of, running(client)))
    return max(counts.values()) - min(counts[zone] for zone in range(3))


def change(client, spec):
    generation = client.patch(DEPLOYMENT, {"spec": spec})["metadata"]["generation"]

    def is_done():
        deployment = client.call("GET", DEPLOYMENT)
        counts = {deployment["status"].get(each) for each in ("replicas", "updatedReplicas", "readyReplicas")}
        return deployment["status"]["observedGeneration"] == generation and counts == {
            deployment["spec"]["replicas"]
        }

    wait_for(is_done, timeout=120)


def is_ranked(client):
    ranks = {(zone_of(each), cost_of(each)) for each in running(client)}
    counts = Counter(map(zone_of, running(client)))
    return ranks == {(zone, str(-rank)) for zone, count in counts.items() for rank in range(count)}


def deploy(client, **options):
    template = pod("web", "web", topologySpreadConstraints=[spread("web")], **options)
    client.create(*nodes(9), workload("Deployment", template, 12))
    wait_for(lambda: client.call("GET", DEPLOYMENT)["status"].get("readyReplicas") == 12)


def test_every_scale_down_keeps_the_spread_and_a_quiet_cluster_gets_no_writes(
    stage, client, plane, proxy, kubelets
):
    stage.start("--keep-spread")
    plane.controller_manager()
    deploy(client)
    assert all(map(cost_of, running(client)))
    skews = []
    for size in range(3, 10):
        change(client, {"replicas": size})
        skews.append(skew(client))
        change(client, {"replicas": 12})
    assert max(skews) <= 1, skews
    assert proxy.count(r"^PATCH .*/pods/[^/]*$") == 0
    stays(lambda: proxy.count(r"^PATCH .*/pods/[^/]*$") == 0, 2)


def test_other_schedulers_pods_get_costs_and_another_persons_cost_stays(stage, client, plane, kubelets):
    plane.scheduler(plugin=True, name=DEFAULT)
    plane.controller_manager()
    deploy(client, schedulerName=DEFAULT)
    theirs = running(client)[0]["metadata"]["name"]
    client.patch(pod_path(theirs), {"metadata": {"annotations": {DELETION_COST: "0"}}})
    stage.start("--keep-spread", scheduler=False)
    wait_for(lambda: is_ranked(client))
    assert client.pod(theirs)["metadata"]["annotations"] == {DELETION_COST: "0"}
    change(client, {"replicas": 6})
    assert skew(client) == 0


@pytest.mark.parametrize(
    "flags", [["--keep-spread"], []] if os.environ.get("SPREAD_CYCLES") else [["--keep-spread"]]
)
def test_rolling_updates_keep_their_costs(stage, client, plane, kubelets, flags):
    """With SPREAD_CYCLES it measures, also without the flag. docs/operating.md has the figures."""
    stage.start(*flags)
    plane.controller_manager()
    deploy(client)
    after_updates, after_scale_downs = [], []
    for cycle in range(int(os.environ.get("SPREAD_CYCLES", 1))):
        change(client, {"replicas": 3 + cycle % 7})
        after_scale_downs.append(skew(client))
        change(client, {"replicas": 12})
        change(client, {"template": {"metadata": {"labels": {"cycle": str(cycle)}}}})
        after_updates.append(skew(client))
        wait_for(lambda: is_ranked(client) == bool(flags))
    print(f"\n{flags}: skew after scale-downs {after_scale_downs}, after rolling updates {after_updates}")


def placeholders(client):
    return [each for each in client.items("Pod") if LABEL in each["metadata"].get("labels", {})]


def waiting_pod(client, name, key):
    client.create(pod(name, "web", cpu="1", extra=rules(apart=[term("web", key, maxPerDomain=1)])))


def refused_placeholder(client):
    (placeholder,) = wait_for(lambda: placeholders(client))
    client.wait_refused(placeholder["metadata"]["name"], "nodes are available")
    return placeholder


@pytest.mark.parametrize(("key", "zone"), [(HOST, "z0"), (ZONE, "z2")])
def test_a_placeholder_gets_the_pod_a_node(stage, client, plane, key, zone):
    client.create(
        *nodes(3), pod("a", "web", on="n0"), pod("b", "web", on="n1"), pod("fill", on="n2", cpu="64")
    )
    waiting_pod(client, "p", key)
    client.label("/api/v1/namespaces/default", **{"pod-security.kubernetes.io/enforce": "restricted"})
    plane.scheduler(plugin=True, name=DEFAULT)
    stage.start("--ask-for-nodes")
    placeholder = refused_placeholder(client)
    assert (placeholder["spec"]["preemptionPolicy"], placeholder["spec"].get("volumes")) == ("Never", None)
    # The stand-in for an autoscaler: the first template whose labels the placeholder admits.
    required = placeholder["spec"]["affinity"].get("nodeAffinity", {}).get(build.REQUIRED)
    zones = required["nodeSelectorTerms"][0]["matchExpressions"][0]["values"] if required else ["z0"]
    client.create(build.node("new", zones[0]))
    assert (client.wait_node("p"), zones) == ("new", [zone])
    wait_for(lambda: not placeholders(client))
    assert client.world().broken() == []


def test_a_placeholder_goes_with_its_pod_or_with_us_and_a_refusal_is_an_event(stage, client, plane):
    client.create(*nodes(1), pod("a", "web", on="n0"))
    plane.scheduler(plugin=True, name=DEFAULT)
    extender = stage.start("--ask-for-nodes", "--max-placeholders=1")
    for name in ("p", "q"):
        waiting_pod(client, name, HOST)
    owner = refused_placeholder(client)["metadata"]["ownerReferences"][0]["name"]
    extender.stop()
    client.delete(owner)
    stage.restart_extender()
    wait_for(
        lambda: (
            [each["metadata"]["ownerReferences"][0]["name"] for each in placeholders(client)]
            == list({"p", "q"} - {owner})
        )
    )
    extender.stop(signal.SIGTERM)
    assert placeholders(client) == []
    client.create(
        named("LimitRange", "small", spec={"limits": [{"type": "Container", "max": {"cpu": "100m"}}]})
    )
    stage.restart_extender()
    (event,) = wait_for(
        lambda: client.call("GET", "/api/v1/events?fieldSelector=reason=PlaceholderRefused")["items"]
    )
    assert event["involvedObject"]["name"] != owner


def removable_nodes(client):
    """The stand-in for a scale-down. The stock scheduler says whether each node's pods fit on the others."""

    def would_move(resident):
        about, spec = resident["metadata"], resident["spec"]
        if about.get("annotations", {}).get(SAFE_TO_EVICT) == "false":
            return False
        name = f"trial-{uuid.uuid4().hex[:8]}"
        elsewhere = {"key": "metadata.name", "operator": "NotIn", "values": [spec["nodeName"]]}
        node_affinity = {build.REQUIRED: {"nodeSelectorTerms": [{"matchFields": [elsewhere]}]}}
        spec = spec | {"nodeName": None, "schedulerName": DEFAULT}
        spec["affinity"] = spec.get("affinity", {}) | {"nodeAffinity": node_affinity}
        client.create(pod(name, "trial") | {"spec": spec})
        wait_for(lambda: client.pod(name)["status"].get("conditions"))
        return "nodeName" in client.delete(name)["spec"]

    residents = [item for item in running(client) if "nodeName" in item["spec"]]
    kept = {resident["spec"]["nodeName"] for resident in residents if not would_move(resident)}
    return {node["metadata"]["name"] for node in client.items("Node")} - kept


def test_a_scale_down_leaves_the_node_that_we_asked_for_until_there_is_another(stage, client, plane):
    capped = {"extra": rules(apart=[term("web", HOST, maxPerDomain=1)])}
    client.create(*nodes(2), pod("a", "web", on="n0", **capped), pod("b", "web", on="n1", **capped))
    plane.scheduler(plugin=True, name=DEFAULT)
    assert removable_nodes(client) == {"n0", "n1"}  # The loop: neither pod could go to the other node.
    stage.start("--ask-for-nodes")
    waiting_pod(client, "p", HOST)
    refused_placeholder(client)
    client.create(build.node("new"))
    assert client.wait_node("p") == "new"
    wait_for(lambda: not placeholders(client) and removable_nodes(client) == set())
    stays(lambda: not placeholders(client), 2)
    client.create(build.node("spare"))
    wait_for(lambda: removable_nodes(client) == {"n0", "n1", "new", "spare"})


def test_a_pod_of_the_default_scheduler_gets_a_placeholder_that_goes_without_the_flag(stage, client):
    capped = {"extra": rules(apart=[term("web", HOST, maxPerDomain=1)]), "schedulerName": DEFAULT}
    client.create(*nodes(1), pod("a", "web", on="n0"), pod("p", "web", **capped))
    extender = stage.start("--ask-for-nodes", scheduler=False)
    stage.start_scheduler(name=DEFAULT)
    wait_for(lambda: placeholders(client))
    extender.stop()
    stage.start(scheduler=False)
    wait_for(lambda: not placeholders(client))
