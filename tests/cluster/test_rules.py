"""The annotation and the policy file on the real scheduler, with the examples that the docs show."""

import json
from collections import Counter

import pytest
import yaml

from tests.harness import oracle
from tests.harness.build import RULES, ZONE, loners, namespace, nodes, pod, rules, term
from tests.harness.client import pod_path
from tests.harness.processes import wait_for
from tests.harness.stage import settled
from tests.harness.tools import ROOT


def replicas(example, count, start=0):
    template = yaml.safe_load((ROOT / "examples" / "rules" / f"{example}.yaml").read_text())["spec"][
        "template"
    ]
    return [
        {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": template["metadata"] | {"name": f"p{i}"},
            "spec": template["spec"],
        }
        for i in range(start, start + count)
    ]


def spread(placed, zones=None):
    where = [node for name, node in placed.items() if name[0] == "p"]
    return Counter(f"z{int(node[1:]) % zones}" for node in where) if zones else Counter(where)


@pytest.mark.parametrize("plugin", [False, True], ids=["plugin off", "plugin on"])
def test_max_per_domain(stage, client, plugin):
    client.create(*nodes(10), *replicas("max-per-domain", 40))
    extender = stage.start(scheduler=False)
    stage.start_scheduler(plugin=plugin)
    wait_for(lambda: extender.metric("waiting_pods") == 10)
    placed = client.wait_placed(30)
    assert set(spread(placed).values()) == {3}
    client.wait_refused(next(name for name, node in client.placements().items() if not node), oracle.MAX)
    client.delete(next(iter(placed)))
    wait_for(lambda: extender.metric("waiting_pods") == 9)
    assert set(spread(client.wait_placed(30)).values()) == {3}


def test_a_share_grows_with_pods_that_the_scheduler_never_hears_of(stage, client):
    client.create(*nodes(4, zones=2), *replicas("max-share", 6))
    stage.start()
    assert spread(client.wait_placed(4), 2) == {"z0": 2, "z1": 2}
    settled(lambda: stage.extender.metric("requests_total"))
    client.create(pod("seventh", "checkout", schedulerName="other"))
    assert sorted(spread(client.wait_placed(6), 2).values()) == [3, 3]


def test_min_per_domain(stage, client):
    client.create(
        *nodes(4, zones=2),
        pod("c0", "cache", on="n0"),
        pod("c1", "cache", on="n1"),
        *replicas("min-per-domain", 4),
    )
    stage.start()
    client.wait_refused("p0", oracle.MIN)
    client.create(pod("c2", "cache", on="n3"))
    assert spread(client.wait_placed(7), 2) == {"z1": 4}


def test_match_all(stage, client):
    client.create(
        *nodes(4, zones=2),
        pod("c0", "cache", on="n0"),
        pod("c1", "cache", on="n1"),
        *replicas("match-all", 3),
    )
    stage.start()
    client.wait_refused("p0", oracle.ALL)
    client.delete("c1")
    assert spread(client.wait_placed(4), 2) == {"z0": 3}


def test_ignore_terminating(stage, client):
    client.create(*nodes(1), *replicas("ignore-terminating", 1))
    stage.start()
    client.wait_node("p0")
    client.create(*replicas("ignore-terminating", 1, start=1))
    client.wait_refused("p1", oracle.ANTI)
    client.delete("p0", grace=600)
    assert client.wait_placed(2) == {"p0": "n0", "p1": "n0"}


def test_strict_outvotes_other_scores_and_leaves_no_pod_pending(stage, client):
    shunned = {"taints": [{"key": "old", "effect": "PreferNoSchedule"}]}
    client.create(*nodes(1), *nodes(4, **shunned)[1:], *replicas("strict", 8))
    stage.start("--bind-wait=5")
    assert set(spread(client.wait_placed(8)).values()) == {2}


def test_two_partners(stage, client):
    client.create(
        *nodes(4, zones=2), pod("db", "db", on="n1"), pod("c0", "cache", on="n0"), pod("c1", "cache", on="n3")
    )
    client.create(*replicas("two-partners", 3))
    stage.start()
    assert spread(client.wait_placed(6)) == {"n3": 3}


def test_a_bad_annotation_is_named_in_the_condition_and_mending_it_places_the_pod(stage, client):
    client.create(
        *nodes(1), namespace("other"), pod("p", extra=rules(apart=[term("a", namespaces=["other"])]))
    )
    stage.start()
    client.wait_refused("p", "[0].namespaces: reaches beyond the pod's namespace")
    client.patch(pod_path("p"), {"metadata": {"annotations": {RULES: json.dumps(rules(apart=[term("a")]))}}})
    client.wait_node("p")


def test_the_policy_reloads_and_a_bad_file_keeps_the_last_good_one(stage, client, write):
    def policy(limit):
        return json.dumps([{"name": "cap", "rules": rules(apart=[term("web", ZONE, maxPerDomain=limit)])}])

    client.create(*nodes(6, zones=1), *loners(4))
    extender = stage.start(f"--policy={write(policy(2), 'policy.yaml')}")
    wait_for(lambda: extender.metric("waiting_pods") == 2)
    write("- name: [", "policy.yaml")
    wait_for(lambda: extender.metric("policy_valid") == 0 and "the last good one stays" in extender.log)
    client.create(*loners(1, start=4))
    client.wait_refused("web-4", oracle.MAX)
    client.wait_placed(2)
    write(policy(5), "policy.yaml")
    client.wait_placed(5)
    assert extender.metric("policy_valid") == 1


def test_kubectl_describe_shows_the_rule_and_the_blocker(stage, client, plane):
    client.create(*nodes(1), *loners(1, on="n0"), *loners(1, start=1))
    stage.start()
    wanted = "required anti-affinity to app=web in default by kubernetes.io/hostname, blocked by web-0"
    wait_for(lambda: wanted in plane.kubectl("describe", "pod", "web-1").stdout, interval=0.3)
