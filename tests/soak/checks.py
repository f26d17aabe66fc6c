"""The promise, checked against the server's truth by an oracle that shares no code with the product."""

from typing import NamedTuple

from extender.model.objects import PLACEHOLDER_FOR
from tests.harness.oracle import ANTI, EXISTING, EXISTING_MAX, MAX, World
from tests.soak.process import LATEST
from tests.soak.scheduler import GANG
from tests.soak.server import (
    MIN_AVAILABLE,
    healthy,
    is_ours,
    labels_of,
    leaving,
    name_of,
    node_of,
    priority,
    version_of,
    waiting,
)

_MAX_STALENESS = 30
_REPELLED = (ANTI, EXISTING, MAX, EXISTING_MAX)


class Broken(AssertionError):
    pass


def demand(condition, what):
    if not condition:
        raise Broken(what)


def on(pod, node):
    return pod | {"spec": pod["spec"] | {"nodeName": node}}


def refusal(pod, node, nodes, pods, policy):
    if node not in nodes:
        return "no such node"
    return World([*nodes.values(), *pods], policy).reason(pod, node)


class Knowledge(NamedTuple):
    """What a process had been told when it checked a bind."""

    nodes: dict
    pods: dict
    policy: list
    undeleted: list
    deleted_before: set


class Checks:
    def __init__(self, world):
        self.world, self.server, self.clock = world, world.server, world.clock
        self.deleted = set()
        self._landed = {}  # Each pod as it was when it was bound.
        self._checked = {}
        self._guarded_lost_at = 0
        self._sent_at = {}
        self._sent = {}  # For each pod, how many binds had been checked before its last.
        self._asked_at = {}
        self._cleared = {}  # For each preemptor, the node that its victims were evicted for, and when.
        self._passed = {}  # Each assumed pod, as the process that still leads passed it.
        self.server.watchers.append(self._written)

    def _written(self, resource, old, new):
        if resource == "nodes" or (resource == "pods" and old and new and labels_of(old) != labels_of(new)):
            self._cleared.clear()
            self._passed.clear()
        if resource == "pods" and new is None:
            self.deleted.add(name_of(old))
            if healthy(old) and labels_of(old).get("app") == "guarded":
                self._guarded_lost_at = self.clock.now
            self._cleared.pop(name_of(old), None)
        elif resource == "pods" and node_of(new):
            self._landed.setdefault(name_of(new), new)

    def _refusal(self, pod, node, pods):
        return refusal(pod, node, self.server.nodes, pods, self.world.policy)

    def process_ending(self, process):
        if process is self.world.processes[self.world.scheduler.pair]:
            self._cleared.clear()
            self._passed.clear()

    def sending(self, process, binding):
        self._sent_at[process] = self.clock.now
        if binding.call in self._checked:
            return
        for resource in ("pods", "nodes"):
            silence = self.clock.now - process.watches[resource].heard_at
            demand(silence <= _MAX_STALENESS, f"blind bind: {binding.pod.name}, with no news of {resource}")
        nodes, pods = dict(process.watches["nodes"].shown), dict(process.watches["pods"].shown)
        self._sent[binding.pod.name] = len(self._checked)
        undeleted = sorted(self.deleted - process.deleted)
        self._checked[binding.call] = Knowledge(nodes, pods, process.policy, undeleted, set(self.deleted))

    def has_binding_on_its_way(self, process):
        return self.clock.now - self._sent_at.get(process, 0) < LATEST

    def landing(self, binding, pod):
        name, node = name_of(pod), binding.node
        self.world.placements += 1
        if reason := self._refusal(pod, node, self.server.pods.values()):
            excused = self._is_excused(binding, pod, reason in _REPELLED)
            demand(excused, f"forbidden bind: {name} to {node}: {reason}")
        for preemptor, (held, at) in self._cleared.items():
            other = self.server.pods[preemptor]
            is_rival = preemptor != name and waiting(other) and priority(pod) <= priority(other)
            if is_rival and at < self._asked_at[name] < at + 290 and not self._refusal(other, held, []):
                views = (self.server.nodes, self._checked[binding.call].nodes)  # A node's labels may be news.
                taken = all(refusal(other, held, each, [on(pod, node)], []) in _REPELLED for each in views)
                demand(not taken, f"needless victims: {name} took the place of {preemptor}")

    def _is_excused(self, binding, pod, repelled):
        """Labels, deletions and other schedulers' pods count only once a watch has shown them.

        Our own Bindings always count, whichever process sent them. A pod that was never bound never does.
        """
        known = self._checked[binding.call]
        pods = []
        for name in (*self.server.pods, *known.undeleted, *sorted(self.deleted - known.deleted_before)):
            landed, shown = self._landed.get(name), known.pods.get(name)
            if landed and shown and version_of(shown) > version_of(landed):
                pods.append(shown)
            elif landed and (shown or is_ours(landed)):
                pods.append(landed)
        # A pod that was bound and deleted since can have been a partner, and repels nobody now.
        present = [each for each in pods if name_of(each) in self.server.pods]
        gone = [each for each in pods if name_of(each) not in self.server.pods]
        worlds = [pods, present, *([*present, each] for each in gone)]
        if not repelled:  # A Binding that was checked later can land first, and was checked against this one.
            mine = self._sent[name_of(pod)]
            worlds.append([each for each in pods if self._sent.get(name_of(each), 0) <= mine])
        return not all(refusal(pod, binding.node, known.nodes, each, known.policy) for each in worlds)

    def nominating(self, patch, pod):
        theirs = pod["status"].get("nominatedNodeName") and not pod["status"]["ours"]
        demand(
            not theirs or pod["status"]["nominatedNodeName"] == patch.pod.nominated, "a nomination is wiped"
        )

    def asked_to_bind(self, name, node):
        self._asked_at[name] = self.clock.now
        self._give_up_cleared_node(name, node)

    def given_up_call_arrives(self, name):
        """The extender takes it for the bind of the pod's newest attempt, which then has no record."""
        self._passed.pop(name, None)

    def _give_up_cleared_node(self, name, node):
        if self._cleared.get(name, (node,))[0] != node:
            del self._cleared[name]

    def assuming(self, pod, node):
        """No volume is made, and no gang let go, where the built-in plugin would refuse."""
        process = self.world.processes[self.world.scheduler.pair]
        assumed = self.world.scheduler.assumed
        tied = [on(each, assumed[name]) for name, each in self._passed.items() if name in assumed]
        tied = [each for each in tied if GANG in labels_of(each) or self.world.storage.unbound(each)]
        nodes = process.watches["nodes"].shown
        if nodes == self.server.nodes and node in nodes and not self._refusal(pod, node, []):
            stranded = refusal(pod, node, nodes, tied, []) in _REPELLED
            demand(not stranded, f"stranded by a volume or a gang: {name_of(pod)} on {node}")
        self._passed[name_of(pod)] = pod
        self._give_up_cleared_node(name_of(pod), node)

    def removing(self, victim):
        self.world.victims += 1
        # A pod that vanished with its node counts only once the budget and the watch have shown that.
        recent_loss = self.clock.now < self._guarded_lost_at + 60
        leader = self.world.processes[self.world.scheduler.pair]
        shown = leader.watches["pods"].shown.get(name_of(victim), victim)
        if healthy(victim) and healthy(shown) and victim in self.server.guarded() and not recent_loss:
            spare = sum(map(healthy, self.server.guarded())) > MIN_AVAILABLE
            demand(spare, f"budget overspent on {name_of(victim)}")

    def _preemptors(self, process, victim):
        records = process.context.records.preempting.values()
        return [each for each in records if each.hold and victim.uid in each.hold.victims]

    def evicting(self, process, victim):
        records = self._preemptors(process, victim)
        demand(records or victim.uid in self.deleted, f"needless victim: {victim.uid} has no preemptor")
        for record in records:
            shown = process.watches["pods"].shown.get(record.pod.uid)
            demand(shown and not leaving(shown), f"needless victim: {record.pod.uid} is leaving")
            demand(victim.priority < record.pod.priority, f"needless victim: {victim.uid} is no lower")

    def evicted(self, process, victim):
        scheduler = self.world.scheduler
        if process.alive and scheduler.leads and process is self.world.processes[scheduler.pair]:
            record, *others = self._preemptors(process, victim) or [None]
            if record and not others and record.pod.uid in self.server.pods:
                self._cleared[record.pod.uid] = record.hold.node, self.clock.now

    def after_step(self, process):
        for name, (node, _) in list(self._cleared.items()):
            record = process.context.records.get(name)
            if record and record.hold and record.hold.node != node:
                del self._cleared[name]

    def at_rest(self):
        pods = self.server.pods
        pending = {name: pod for name, pod in pods.items() if not node_of(pod) and is_ours(pod)}
        nominated = [
            on(pod, at) for pod in pending.values() if (at := pod["status"].get("nominatedNodeName"))
        ]
        for name, pod in pending.items():
            ours = pod["status"].get("nominatedNodeName") and pod["status"]["ours"]
            demand(not ours, f"a nomination of {name} is left over")
            ahead = [each for each in nominated if priority(each) >= priority(pod)]
            for node in self.world.scheduler.feasible(pod):
                refused = self._refusal(pod, node, pods.values())
                refused = refused or self._refusal(pod, node, [*pods.values(), *ahead])
                demand(refused, f"{name} waits though {node} is open")
        for name, pod in pods.items():
            wanted_by = pod["metadata"].get("annotations", {}).get(PLACEHOLDER_FOR)
            demand(not wanted_by or (wanted_by in pending and not node_of(pod)), f"{name} is left over")
        for process in self.world.processes:
            demand(process.context.records.by_uid.keys() <= pending.keys(), "a record is left over")

    def forgotten(self):
        for process in self.world.processes:
            context = process.context
            demand(not context.records.by_uid, "a record is never forgotten")
            demand(not (context.cache.assumed or context.cache.holds), "a reservation or a hold is left over")
