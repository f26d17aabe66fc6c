"""kube-scheduler, as far as an extender can tell. It never retries a parked pod on a timer."""

from collections import Counter

from extender.lifecycle.events import Bind, Filter, Preempt
from tests.harness.build import SELECTED_NODE, ZONE
from tests.harness.in_process import READER
from tests.simulation.server import leaving, raw

SLOTS = 3  # Pods to a node.
SAMPLE = 3


def priority(pod):
    return pod["spec"]["priority"]


class Scheduler:
    def __init__(self, world):
        self.world, self.server, self.clock, self.random = world, world.server, world.clock, world.random
        self.queue, self.parked, self.assumed, self.attempts = {}, {}, {}, Counter()
        self.current, self.changed_meanwhile = None, False

    def written(self, old, new):
        name = (old or new)["metadata"]["name"]
        if new is None or leaving(new) or "nodeName" in new["spec"]:
            for held in (self.queue, self.parked, self.assumed, self.attempts):
                held.pop(name, None)
            if new is None:
                self.room_made()
        elif old is None:
            self.activate(name)
        elif new["status"].get("touched") != old["status"].get("touched"):
            self.changed_meanwhile |= name == self.current
            if self.parked.pop(name, None) is not None:
                self.clock.after(0.5, self.activate, name)

    def room_made(self):
        """Only a pod that lacked room is sure to be retried. The rest depend on the extender."""
        self.changed_meanwhile = True
        for name, lacked_room in list(self.parked.items()):
            if lacked_room or (self.world.busy and self.random.random() < 0.1):
                del self.parked[name]
                self.clock.after(1, self.activate, name)

    def _pending(self, name):
        pod = self.server.pods.get(name)
        return pod if pod and not leaving(pod) and "nodeName" not in pod["spec"] else None

    def activate(self, name):
        if self._pending(name) and name not in self.assumed:
            self.queue[name] = None
            self.clock.after(0.001, self._next)

    def _occupants(self, node, pod):
        return [
            other
            for name, other in self.server.pods.items()
            if other is not pod
            and (
                (other["spec"].get("nodeName") or self.assumed.get(name)) == node
                or (
                    self._pending(name)
                    and name not in self.assumed
                    and other["status"].get("nominatedNodeName") == node
                    and priority(other) >= priority(pod)
                )
            )
        ]

    def reachable(self, pod):
        nodes, claim = self.world.nodes, self.server.claims.get(pod["metadata"]["name"])
        selected = claim and claim["metadata"]["annotations"].get(SELECTED_NODE)
        if not selected:
            return list(nodes)
        bound = "volumeName" in claim["spec"]
        return [
            name
            for name in nodes
            if name == selected or (bound and nodes[name][ZONE] == nodes[selected][ZONE])
        ]

    def feasible(self, pod):
        return [node for node in self.reachable(pod) if len(self._occupants(node, pod)) < SLOTS]

    def _next(self):
        if self.current or not self.queue:
            return
        name = max(self.queue, key=lambda each: priority(self.server.pods[each]))
        del self.queue[name]
        self.current, self.changed_meanwhile = name, False
        pod = self.server.pods[name]
        feasible = self.feasible(pod)
        sample = self.random.sample(feasible, min(SAMPLE, len(feasible)))
        nominated = pod["status"].get("nominatedNodeName")
        rounds = [[nominated]] * (nominated in feasible) + [sample] * bool(sample)
        self._filter(pod, rounds, "", len(feasible) < min(SAMPLE, len(self.reachable(pod))))

    def _filter(self, pod, rounds, message, saw_full):
        name = pod["metadata"]["name"]
        if not rounds:
            self._preempt(pod, message or "Too many pods", saw_full)
            return

        def answered(refused, error):
            if error:
                self._fail(name, str(error), parked=False)
            elif allowed := [node for node in rounds[0] if node not in refused]:
                self._assume(pod, self.random.choice(allowed))
            else:
                self._filter(pod, rounds[1:], ", ".join(sorted(set(refused.values()))), saw_full)

        self.world.call(Filter(READER.read(raw(pod)), rounds[0]), answered)

    def _preempt(self, pod, message, saw_full):
        name, nominated, victims = pod["metadata"]["name"], pod["status"].get("nominatedNodeName"), {}
        if nominated and any(
            leaving(each) and priority(each) < priority(pod) for each in self._occupants(nominated, pod)
        ):
            self._fail(name, message, lacked_room=True, nominate=None)
            return
        for node in self.reachable(pod):
            occupants = self._occupants(node, pod)
            lower = sorted(
                (each for each in occupants if priority(each) < priority(pod) and "nodeName" in each["spec"]),
                key=priority,
            )
            if 0 < (excess := len(occupants) - SLOTS + 1) <= len(lower):
                victims[node] = [each["metadata"]["uid"] for each in lower[:excess]]

        def answered(granted, error):
            node = self.random.choice(sorted(granted)) if granted else ""
            for victim in granted[node] if node else ():
                if victim in self.server.pods:
                    self.world.checks.removing(self.server.pods[victim])
                    self.server.terminate(victim)
            # A pod that preempts never is the one whose nomination a failure leaves standing.
            keeps = pod["spec"].get("preemptionPolicy") == "Never"
            self._fail(
                name,
                message,
                parked=not error,
                lacked_room=saw_full or bool(node),
                nominate=None if keeps else node,
            )

        if victims and pod["spec"].get("preemptionPolicy") != "Never":
            self.world.call(Preempt(READER.read(raw(pod)), victims), answered)
        else:
            answered({}, None)

    def _fail(self, name, message, parked=True, lacked_room=False, nominate=""):
        if self.assumed.pop(name, None):
            self.room_made()
        if pod := self._pending(name):
            failed = {"type": "PodScheduled", "status": "False", "message": message}
            status = {"conditions": [failed | {"reason": "Unschedulable" if parked else "SchedulerError"}]}
            if nominate is not None:
                status |= {"nominatedNodeName": nominate, "ours": False}
            if any(pod["status"].get(key) != value for key, value in status.items()):
                self.server.put_pod(pod, status=status)
            self.attempts[name] += 1
            if parked and not self.changed_meanwhile:
                self.parked[name] = lacked_room
            else:
                self.clock.after(min(2 ** (self.attempts[name] - 1), 10), self.activate, name)
        self._end_cycle(name)

    def _end_cycle(self, name):
        if self.current == name:
            self.current = None
            self.clock.after(0.001, self._next)

    def _assume(self, pod, node):
        name = pod["metadata"]["name"]
        if self._pending(name):
            self.world.checks.assuming(pod, node)
            self.assumed[name] = node
            self.clock.after(self.random.choice([0.005, 0.02, 0.6]), self._bind_volume, name, node)
        self._end_cycle(name)

    def _bind_volume(self, name, node):
        claim = self.server.claims.get(name)
        if claim and "volumeName" not in claim["spec"]:
            self.server.put_claim(name, selected=node)
            self.clock.after(self.random.choice([1, 4, 4, 45]), self._provisioned, name, node)
        else:
            self._bind(name, node)

    def _provisioned(self, name, node):
        if name not in self.server.claims:
            return
        if self.world.busy and self.random.random() < 0.15:
            self.server.put_claim(name)
            self._fail(name, "provisioning failed", parked=False)
        else:
            self.server.put_claim(name, selected=node, volume=f"pv-{name}")
            self.clock.after(self.random.random(), self._bind, name, node)

    def _bind(self, name, node):
        self.world.checks.asked_to_bind(name, node)
        self.world.call(
            Bind("default", name, name, node),
            lambda _, error: error and self._fail(name, str(error), parked=False),
        )
