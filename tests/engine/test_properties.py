"""After any sequence of events, the index answers as a plain scan does."""

import json

import pytest
from msgspec.structs import replace

from extender.cache.cluster import Cache
from extender.cache.replica import apply_changes, take_changes
from extender.engine.affinity.filtering import judge
from extender.engine.affinity.scoring import Scoring, score
from extender.engine.budgets import Allowance
from extender.engine.victims import candidates, plan
from extender.lifecycle.records import Why
from extender.lifecycle.transitions import MoveCause
from tests.harness import oracle
from tests.harness.generate import NAMESPACES, NODES, Generator
from tests.harness.in_process import Rig, read


class History:
    """Keeps the server's truth as plain data, and tells the rig of each change."""

    def __init__(self, seed):
        self.random = Generator(seed)
        self.rig = Rig(cache=Cache(max_tallies=12 if seed % 2 else 4096))
        self.objects, self.reserved, self.policy, self.count = {}, {}, [], 0
        for item in [*map(self.random.namespace, NAMESPACES), *map(self.random.node, NODES[:4])]:
            self.put(item)

    def put(self, item, tell=True):
        self.objects[item["kind"], item["metadata"]["name"]] = item
        if tell:
            self.rig.event(item)

    def pods(self):
        return [item for (kind, _), item in self.objects.items() if kind == "Pod"]

    def new_pod(self, name, on=None, ns=None):
        self.count += 1
        return self.random.pod(name, on, ns, uid=f"u{self.count}", priority=self.random.randint(0, 2))

    def step(self):
        random = self.random
        move = random.choices(
            [
                self.create,
                self.change,
                self.delete,
                self.node,
                self.namespace,
                self.reserve,
                self.relist,
                self.reload,
            ],
            [8, 5, 2, 3, 2, 3, 1, 1],
        )[0]
        pods = self.pods()
        move(random.choice(pods) if pods else None)

    def create(self, _, tell=True):
        name = f"p{self.random.randrange(25)}"
        namesake = self.objects.get(("Pod", name))
        if namesake is None or namesake["metadata"]["uid"] not in self.reserved:
            namespace = namesake and namesake["metadata"]["namespace"]
            self.put(self.new_pod(name, self.random.choice([*NODES, None, None]), namespace), tell)

    def change(self, pod, tell=True):
        if pod is None:
            return
        pod, other = json.loads(json.dumps(pod)), self.new_pod("other")["metadata"]
        metadata, kind = pod["metadata"], self.random.randrange(5)
        if kind == 0:
            metadata["labels"] = other["labels"]
        elif kind == 1:
            metadata["annotations"] = other.get("annotations", {})
        elif kind == 2:
            metadata["deletionTimestamp"] = "2026-01-01T00:00:00Z"
        elif kind == 3:
            pod["status"] = {"phase": "Succeeded"}
            self.reserved.pop(metadata["uid"], None)
        else:
            pod["spec"].setdefault("nodeName", self.reserved.pop(metadata["uid"], self.random.choice(NODES)))
        self.put(pod, tell)

    def delete(self, pod, tell=True):
        if pod is not None:
            self.objects.pop(("Pod", pod["metadata"]["name"]), None)
            self.reserved.pop(pod["metadata"]["uid"], None)
            if tell:
                self.rig.event(pod, deleted=True)

    def node(self, _):
        node = self.random.node(self.random.choice(NODES))
        if self.random.chance(0.2):
            self.objects.pop(("Node", node["metadata"]["name"]), None)
            self.rig.event(node, deleted=True)
        else:
            self.put(node)

    def namespace(self, _):
        self.put(self.random.namespace(self.random.choice(NAMESPACES)))

    def reserve(self, pod):
        if pod is None or "nodeName" in pod["spec"] or "status" in pod:
            return
        uid, records = pod["metadata"]["uid"], self.rig.records
        if self.reserved.pop(uid, None):
            records.reset(records.get(uid), Why.BIND_FAILED, MoveCause.REJECTED, self.rig.now)
        elif "deletionTimestamp" not in pod["metadata"]:
            self.reserved[uid] = self.random.choice(NODES)
            self.rig.reserve(pod, self.reserved[uid])

    def relist(self, pod):
        self.random.choice([self.delete, self.change])(pod, tell=False)
        self.create(None, tell=False)
        self.rig.relist([pod] for pod in self.pods())

    def reload(self, _):
        self.policy = self.random.policy()
        self.rig.set_policy(self.policy)

    def world(self, without=()):
        def placed(item):
            node = self.reserved.get(item["metadata"].get("uid"))
            return item | {"spec": item["spec"] | {"nodeName": node}} if node else item

        items = [placed(item) for item in self.objects.values() if item["metadata"].get("uid") not in without]
        return oracle.World(items, self.policy)


@pytest.mark.parametrize("seed", range(40))
def test_verdicts_scores_and_violations_equal_a_plain_scan(seed):
    history = History(seed)
    cache, probes = history.rig.cache, [history.new_pod(f"probe{i}") for i in range(3)]
    for _ in range(120):
        history.step()
        world = history.world()
        assert cache.pods.keys() == {pod["metadata"]["uid"] for pod in world.pods}
        for pod in [*probes, *history.random.sample(world.pods, min(2, len(world.pods)))]:
            reasons = {node: world.reason(pod, node) for node in world.nodes}
            allowed = [node for node, reason in reasons.items() if not reason]
            sums = {node: world.own_sum(pod, node, strict_only=True) for node in allowed}
            reasons |= {node: oracle.STRICT for node in allowed if sums[node] < max(sums.values())}
            if pod["metadata"]["uid"] not in history.reserved:
                assert history.rig.refused(pod) == {
                    node: reason for node, reason in reasons.items() if reason
                }
            scores = score(cache, cache.with_policy(read(pod)), allowed, Scoring())
            assert dict.fromkeys(allowed, 0) | scores == world.scores(pod, allowed)
        staying = {
            pod["metadata"]["name"] for pod in world.counted if "deletionTimestamp" not in pod["metadata"]
        }
        assert {
            each.pod.name
            for each in history.rig.service.inspector.violations(namespace=None, preferred=False).violations
        } & staying == set(world.broken()) & staying

    for pod in history.pods():
        history.delete(pod)
    assert not (cache.pods or cache.owners or cache.by_node or cache.labels.by_namespace or cache.priorities)
    assert not any(tally.by_node or tally.total or tally.counted for tally in cache.tallies.values())


@pytest.mark.parametrize("seed", range(30))
def test_a_change_that_opens_a_node_reaches_the_waiting_pod(seed):
    history = History(1000 + seed)
    rig, opened = history.rig, 0
    pods = [history.new_pod(f"waiting{i}") for i in range(8)]
    for _ in range(150):
        waiters = rig.records.refused
        # No list has these pods, so each list ends them.
        pods = [
            history.new_pod("waiting") if pod["metadata"]["uid"] in rig.records.gone else pod for pod in pods
        ]
        for pod in pods:
            if pod["metadata"]["uid"] not in waiters:
                rig.filter(pod)
        history.step()
        world = history.world()
        for pod in pods:
            if record := waiters.get(pod["metadata"]["uid"]):
                if record.search.outdated:  # The index found it, which is all that a review goes by.
                    rig.context.searches.evaluate(record, record.search)
                allowed = any(not world.reason(pod, node) for node in world.nodes)
                assert bool(record.search.nodes.opened) == allowed
                if allowed:
                    opened += 1
                    rig.records.close(record.pod.uid, rig.now)
    assert opened


def test_a_plan_opens_its_node_with_lower_victims_and_none_to_spare():
    plans = 0
    for seed in range(200):
        history = History(2000 + seed)
        for _ in range(50):
            history.step()
        cache, pod = history.rig.cache, history.new_pod("preemptor")
        preemptor = cache.with_policy(replace(read(pod), priority=2))
        for node, uids in candidates(
            cache, preemptor, cache.topology.nodes, whole_domain=bool(seed % 2)
        ).items():
            if found := plan(cache, preemptor, node, uids, Allowance(cache, [])):
                plans += 1
                gone = {each.uid for each in found.victims + found.leaving}
                assert not history.world(gone).reason(pod, node)
                assert all(history.world(gone - {each.uid}).reason(pod, node) for each in found.victims)
                assert all(each.priority < 2 and (seed % 2 or each.node == node) for each in found.victims)
                assert not judge(cache, preemptor, [node]).allowed
    assert plans > 20


@pytest.mark.parametrize("seed", range(10))
def test_a_replica_that_starts_late_selects_the_same_pods(seed):
    history, replica = History(3000 + seed), Cache()
    cache, compared = history.rig.cache, 0
    for step in range(120):
        history.step()
        if step >= 60 and step % 5 == 0:
            apply_changes(replica, take_changes(cache))
            for term in list(cache.owners)[: step - 60]:
                ours, theirs = (
                    sorted(pod.uid for pod in each.selected(term.selection)) for each in (cache, replica)
                )
                assert ours == theirs
                compared += len(ours)
    assert compared
